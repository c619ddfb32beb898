/* dladdr() knows only exported names, so this reads the symbol tables in the modules' files. */
#include "lib/symbols.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Sorted by address. */
struct range {
    struct symbol **first, **end;
};

struct module {
    const struct dl_phdr_info *loaded;
    const char *name;
    char *file; /* mapped, or NULL */
    size_t size;
};

static struct symbol **first_from(struct range range, uintptr_t address) {
    while (range.first < range.end) {
        struct symbol **middle = range.first + (range.end - range.first) / 2;
        if ((*middle)->address < address) {
            range.first = middle + 1;
        } else {
            range.end = middle;
        }
    }
    return range.first;
}

static struct range within(struct range range, const struct module *module, uintptr_t offset,
                           size_t size) {
    const uintptr_t start = module->loaded->dlpi_addr + offset;
    return (struct range){first_from(range, start), first_from(range, start + size)};
}

/* `function` may be empty. A compiler's suffix, such as ".constprop.0", is left out. */
static void name_all(struct range range, const struct module *module, const char *function) {
    for (struct symbol **each = range.first; each < range.end; each++) {
        struct symbol *symbol = *each;
        if (symbol->text) continue;
        if (asprintf(&symbol->text, "%.*s%s(%s+%#zx)", (int)strcspn(function, "."), function,
                     *function ? " " : "", module->name,
                     symbol->address - module->loaded->dlpi_addr) < 0) {
            symbol->text = NULL;
        }
    }
}

/* NULL if the file is too short. */
static const void *part_of(const struct module *module, size_t offset, size_t size) {
    return offset <= module->size && size <= module->size - offset ? module->file + offset : NULL;
}

static bool has_at(const struct module *module, size_t offset, const void *bytes, size_t size) {
    const void *part = part_of(module, offset, size);
    return part && memcmp(part, bytes, size) == 0;
}

/* An upgrade may have replaced the file. Its notes hold the build's id. */
static bool is_what_was_loaded(const struct module *module, const Elf64_Ehdr *header) {
    const struct dl_phdr_info *loaded = module->loaded;
    const Elf64_Phdr *segments = loaded->dlpi_phdr;
    bool same = has_at(module, header->e_phoff, segments, loaded->dlpi_phnum * sizeof *segments);
    for (const Elf64_Phdr *each = segments; same && each < segments + loaded->dlpi_phnum; each++) {
        const void *bytes = (const void *)(loaded->dlpi_addr + each->p_vaddr);
        same = each->p_type != PT_NOTE || has_at(module, each->p_offset, bytes, each->p_filesz);
    }
    return same;
}

static void read_table(struct range range, const struct module *module, const Elf64_Shdr *table,
                       const Elf64_Shdr *strings) {
    const Elf64_Sym *entries = part_of(module, table->sh_offset, table->sh_size);
    const char *names = part_of(module, strings->sh_offset, strings->sh_size);
    if (!entries || !names || strings->sh_size == 0 || names[strings->sh_size - 1]) return;
    for (size_t i = 0; i < table->sh_size / sizeof *entries; i++) {
        const Elf64_Sym *entry = &entries[i];
        if (ELF64_ST_TYPE(entry->st_info) != STT_FUNC || entry->st_name >= strings->sh_size)
            continue;
        name_all(within(range, module, entry->st_value, entry->st_size), module,
                 names + entry->st_name);
    }
}

static void read_tables(struct range range, const struct module *module) {
    const Elf64_Ehdr *header = part_of(module, 0, sizeof *header);
    if (!header || !is_what_was_loaded(module, header)) return;
    const Elf64_Shdr *sections =
        part_of(module, header->e_shoff, header->e_shnum * sizeof *sections);
    for (size_t i = 0; sections && i < header->e_shnum; i++) {
        const Elf64_Shdr *section = &sections[i];
        const bool is_table = section->sh_type == SHT_SYMTAB || section->sh_type == SHT_DYNSYM;
        if (is_table && section->sh_link < header->e_shnum)
            read_table(range, module, section, &sections[section->sh_link]);
    }
}

static void name_from_file(struct range range, struct module *module, const char *path) {
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    struct stat status;
    module->size = fstat(file, &status) ? 0 : (size_t)status.st_size;
    module->file = mmap(NULL, module->size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (module->file == MAP_FAILED) return;
    read_tables(range, module);
    munmap(module->file, module->size);
}

static int visit_module(struct dl_phdr_info *loaded, size_t size, void *all) {
    (void)size;
    const bool is_program = !*loaded->dlpi_name;
    struct module module = {.loaded = loaded,
                            .name = is_program ? program_invocation_short_name
                                               : basename(loaded->dlpi_name)};
    for (size_t i = 0; i < loaded->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &loaded->dlpi_phdr[i];
        const struct range range =
            within(*(struct range *)all, &module, segment->p_vaddr, segment->p_memsz);
        if (segment->p_type != PT_LOAD || range.first == range.end) continue;
        name_from_file(range, &module, is_program ? "/proc/self/exe" : loaded->dlpi_name);
        name_all(range, &module, "");
    }
    return 0;
}

static int by_address(const void *left, const void *right) {
    const uintptr_t a = (*(struct symbol *const *)left)->address;
    const uintptr_t b = (*(struct symbol *const *)right)->address;
    return (a > b) - (a < b);
}

void ms__symbols_name(struct symbol **symbols, size_t count) {
    qsort(symbols, count, sizeof *symbols, by_address);
    dl_iterate_phdr(visit_module, &(struct range){symbols, symbols + count});
}
