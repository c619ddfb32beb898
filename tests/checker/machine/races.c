#include "tests/checker/machine/races.h"

#include "tests/checker/machine/heap.h"
#include "tests/checker/machine/report.h"
#include "tests/checker/machine/threads.h"

#include <string.h>
#include <sys/param.h>

enum { WORD = 8, REMEMBERED = 4, TABLE_SIZE = 1 << 14 };

struct access {
    const void *code;
    moment when; /* the thread's next step is at or after this; 0 in an unused entry */
    uint8_t thread, bytes, flags;
};

/* The last few accesses to one word. */
struct cell {
    uintptr_t word;
    uint8_t saved_bytes; /* in static memory: those that the run has written */
    char saved[WORD];
    struct access accesses[REMEMBERED];
};

struct history synchronised[MOST_THREADS], dependent[MOST_THREADS];

static uint16_t table[TABLE_SIZE]; /* indices into `cells`, from 1 */
static struct cell cells[TABLE_SIZE / 2];
static uint16_t slots[TABLE_SIZE / 2];
static unsigned cell_count;

/* From the linker. */
extern char __data_start[], _end[];

static bool is_static(const void *address) {
    return (uintptr_t)address - (uintptr_t)__data_start < (uintptr_t)_end - (uintptr_t)__data_start;
}

void races_reset(void) {
    for (; cell_count; cell_count--) {
        const struct cell *cell = &cells[cell_count];
        table[slots[cell_count]] = 0;
        for (unsigned i = 0; cell->saved_bytes >> i; i++) {
            if (cell->saved_bytes >> i & 1) ((char *)(cell->word * WORD))[i] = cell->saved[i];
        }
    }
    memset(synchronised, 0, sizeof synchronised);
    memset(dependent, 0, sizeof dependent);
}

void advance_clocks(moment now) {
    synchronised[running].of[running] = dependent[running].of[running] = now;
}

void inherit_clocks(unsigned heir, unsigned from) {
    merge(&synchronised[heir], &synchronised[from]);
    merge(&dependent[heir], &dependent[from]);
}

static unsigned slot_of(uintptr_t word) {
    unsigned slot = word * UINT64_C(0x9E3779B97F4A7C15) >> 40 & (TABLE_SIZE - 1);
    while (table[slot] && cells[table[slot]].word != word) slot = (slot + 1) % TABLE_SIZE;
    return slot;
}

static struct cell *cell_of(uintptr_t word) {
    const unsigned slot = slot_of(word);
    if (!table[slot]) {
        if (++cell_count == TABLE_SIZE / 2) convict(UNCHECKABLE, "too much memory is in use");
        table[slot] = cell_count;
        slots[cell_count] = slot;
        cells[cell_count] = (struct cell){.word = word};
    }
    return &cells[table[slot]];
}

static void record(struct cell *cell, struct access access) {
    struct access *spare = NULL;
    struct access *oldest = cell->accesses;
    for (struct access *old = cell->accesses; old < cell->accesses + REMEMBERED; old++) {
        if (old->thread == running || old->when <= synchronised[running].of[old->thread]) {
            /* It can go if whatever would race with it will race with the new one. */
            const bool is_covered = !(old->bytes & ~access.bytes) &&
                                    !(old->flags & ~access.flags & WRITE) &&
                                    !(access.flags & ~old->flags & ATOMIC);
            if (is_covered) *old = (struct access){0};
        } else if ((old->bytes & access.bytes) && ((old->flags | access.flags) & WRITE) &&
                   !(old->flags & access.flags & ATOMIC)) {
            blame(old->code, access.code);
            convict(DATA_RACE, "nothing orders thread %u's %s before thread %u's %s", old->thread,
                    old->flags & WRITE ? "write" : "read", running,
                    access.flags & WRITE ? "write" : "read");
        }
        if (!old->when) spare = old;
        if (old->when < oldest->when) oldest = old;
    }
    *(spare ? spare : oldest) = access;
}

static struct access access_now(unsigned bytes, unsigned flags, const void *code) {
    /* An atomic access is the step itself. */
    const moment when = synchronised[running].of[running] + !(flags & ATOMIC);
    return (struct access){code, when, running, bytes, flags};
}

static void save(const char *address, size_t size) {
    for (const char *byte = address; byte < address + size; byte++) {
        struct cell *cell = cell_of((uintptr_t)byte / WORD);
        const unsigned index = (uintptr_t)byte % WORD;
        if (!(cell->saved_bytes >> index & 1)) cell->saved[index] = *byte;
        cell->saved_bytes |= 1U << index;
    }
}

void check_access(const void *address, size_t size, unsigned flags, const void *code) {
    const bool in_heap = heap_contains(address);
    if (!in_heap && !is_static(address)) return;
    if (!in_heap && (flags & WRITE)) save(address, size);
    if (!exploring) return;
    if (in_heap && !heap_is_live(address)) {
        blame(code, NULL);
        convict(USE_AFTER_FREE, "thread %u uses memory that is not allocated", running);
    }
    for (uintptr_t at = (uintptr_t)address, end = at + size; at < end;) {
        const unsigned count = MIN(end - at, WORD - at % WORD);
        record(cell_of(at / WORD), access_now(((1U << count) - 1) << at % WORD, flags, code));
        at += count;
    }
}

void check_release(const void *address, size_t size, const void *code) {
    const uintptr_t first = (uintptr_t)address / WORD;
    const size_t words = size / WORD;
    const struct access access = access_now(UINT8_MAX, WRITE, code);
    if (words < cell_count) {
        for (uintptr_t word = first; word < first + words; word++) {
            const unsigned index = table[slot_of(word)];
            if (index) record(&cells[index], access);
        }
        return;
    }
    for (unsigned index = 1; index <= cell_count; index++) {
        if (cells[index].word - first < words) record(&cells[index], access);
    }
}
