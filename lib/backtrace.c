/* libc's unwinder needs no frame pointers, but takes a microsecond for each frame. So each stack
 * that it unwinds leaves a pattern: the places in it that hold those return addresses. The first
 * address fixes the size of its frame and so the place of the second, and so on; a stack that has
 * them all in the same places is in the same calls. */
#include "lib/backtrace.h"

#include "lib/valgrind.h"

#include <execinfo.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

/* For ms__context_unwind() itself, and a sanitizer's wrapper of backtrace(). */
enum { OWN_FRAMES = 4, MOST_PLACES = 2 * MOST_FRAMES };

struct stack_view {
    const uintptr_t *words;
    size_t count;
};

struct pattern {
    struct backtrace *backtrace;
    size_t count;
    struct {
        size_t index;
        uintptr_t word;
    } places[MOST_PLACES];
};

void ms__backtraces_init(struct backtraces *backtraces) {
    *backtraces = (struct backtraces){0};
    void *address;
    backtrace(&address, 1);
}

static void free_backtrace(void *arg) {
    struct backtrace *backtrace = arg;
    for (size_t i = 0; i < backtrace->count; i++) free(backtrace->frames[i].text);
    free(backtrace);
}

void ms__backtraces_free(struct backtraces *backtraces) {
    tdestroy(backtraces->tree, free_backtrace);
    for (size_t i = 0; i < MOST_PATTERNS; i++) free(backtraces->patterns[i]);
}

static int by_calls(const void *left, const void *right) {
    const struct backtrace *a = left;
    const struct backtrace *b = right;
    if (a->count != b->count) return a->count < b->count ? -1 : 1;
    return memcmp(a->frames, b->frames, a->count * sizeof *a->frames);
}

/* Takes `made`, and gives the one record with its calls. */
static struct backtrace *share(struct backtraces *backtraces, struct backtrace *made) {
    struct backtrace **found = tsearch(made, &backtraces->tree, by_calls);
    if (!found || *found != made) {
        free(made);
        return found ? *found : NULL;
    }
    made->older = backtraces->newest;
    return backtraces->newest = made;
}

static struct backtrace *unwind(const struct context *context) {
    void *addresses[OWN_FRAMES + MOST_FRAMES + 1];
    const int found =
        ms__context_unwind(addresses, OWN_FRAMES + MOST_FRAMES + 1, context->stack_pointer);
    void **first = addresses;
    while (first < addresses + found && *first++ != ms__context_unwinding) continue;
    const size_t depth = (size_t)(addresses + found - first);
    const size_t count = depth > MOST_FRAMES ? MOST_FRAMES : depth;
    struct backtrace *made = malloc(sizeof *made + count * sizeof *made->frames);
    if (!made) return NULL;
    *made = (struct backtrace){.is_cut = count < depth, .count = count};
    for (size_t i = 0; i < count; i++)
        made->frames[i] = (struct symbol){(uintptr_t)first[i] - 1, NULL};
    return made;
}

/* The stack has a sanitizer's red zones, words never written, and buffers that a waker is filling.
 */
static NOINLINE __attribute__((no_sanitize("address", "thread"))) uintptr_t
word_at(struct stack_view stack, size_t index) {
    uintptr_t word = stack.words[index];
    (void)VALGRIND_MAKE_MEM_DEFINED(&word, sizeof word);
    return word;
}

static bool matches(const struct pattern *pattern, struct stack_view stack) {
    for (size_t i = pattern->count; i--;) {
        const size_t index = pattern->places[i].index;
        if (index >= stack.count || word_at(stack, index) != pattern->places[i].word) return false;
    }
    return true;
}

/* A stale copy of an address cannot be told from the live one, so it notes both. False if one is
 * missing, as a signed return address is. */
static bool find_places(struct pattern *pattern, struct stack_view stack) {
    const struct backtrace *backtrace = pattern->backtrace;
    size_t in_order = 0;
    for (size_t index = 0; index < stack.count; index++) {
        const uintptr_t word = word_at(stack, index);
        size_t frame = 0;
        while (frame < backtrace->count && backtrace->frames[frame].address != word - 1) frame++;
        if (frame == backtrace->count) continue;
        if (pattern->count == MOST_PLACES) return false;
        pattern->places[pattern->count].index = index;
        pattern->places[pattern->count++].word = word;
        in_order += in_order < backtrace->count && backtrace->frames[in_order].address == word - 1;
    }
    return in_order == backtrace->count;
}

static void learn(struct backtraces *backtraces, struct backtrace *backtrace,
                  struct stack_view stack) {
    struct pattern *pattern = malloc(sizeof *pattern);
    if (!pattern) return;
    pattern->backtrace = backtrace;
    pattern->count = 0;
    if (!find_places(pattern, stack)) {
        free(pattern);
        return;
    }
    struct pattern **oldest = &backtraces->patterns[backtraces->pattern_count++ % MOST_PATTERNS];
    free(*oldest);
    *oldest = pattern;
}

struct backtrace *ms__backtrace_of(struct backtraces *backtraces, const struct context *context,
                                   const void *top) {
    const uintptr_t *words = context->stack_pointer;
    const struct stack_view stack = {words, (size_t)((const uintptr_t *)top - words)};
    for (size_t i = 0; i < MOST_PATTERNS && backtraces->patterns[i]; i++) {
        if (matches(backtraces->patterns[i], stack)) return backtraces->patterns[i]->backtrace;
    }
    struct backtrace *backtrace = unwind(context);
    if (backtrace) backtrace = share(backtraces, backtrace);
    if (backtrace) learn(backtraces, backtrace, stack);
    return backtrace;
}

void ms__backtraces_name(struct backtraces *backtraces) {
    size_t count = 0;
    for (struct backtrace *each = backtraces->newest; each; each = each->older)
        count += each->count;
    struct symbol **symbols = count ? calloc(count, sizeof *symbols) : NULL;
    if (!symbols) return;
    struct symbol **end = symbols;
    for (struct backtrace *each = backtraces->newest; each; each = each->older) {
        for (size_t i = 0; i < each->count; i++) *end++ = &each->frames[i];
    }
    ms__symbols_name(symbols, count);
    free(symbols);
}
