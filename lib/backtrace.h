/* The calls that suspended contexts are in. Contexts with the same calls share one record. */
#ifndef MS_LIB_BACKTRACE_H
#define MS_LIB_BACKTRACE_H

#include "lib/context.h"
#include "lib/symbols.h"

enum { MOST_FRAMES = 64, MOST_PATTERNS = 64 };

struct backtrace {
    struct backtrace *older;
    uint64_t mark; /* the caller's; 0 at first */
    bool is_cut;   /* there are more than MOST_FRAMES */
    size_t count;
    struct symbol frames[]; /* innermost first; each address is inside its call instruction */
};

/* One thread at a time. */
struct backtraces {
    struct backtrace *newest;
    void *tree;
    size_t pattern_count; /* ever made */
    struct pattern *patterns[MOST_PATTERNS];
};

/* It loads libc's unwinder, so that no later call has to. */
void ms__backtraces_init(struct backtraces *backtraces);
void ms__backtraces_free(struct backtraces *backtraces);

/* `context` stays suspended meanwhile, and its stack ends at `top`. NULL if memory has run out. */
struct backtrace *ms__backtrace_of(struct backtraces *backtraces, const struct context *context,
                                   const void *top);

/* Gives every frame so far its text. */
void ms__backtraces_name(struct backtraces *backtraces);

#endif
