/* Finds data races and uses of freed memory. "Happens before" is C11's, from the orderings that the
 * source asks for, so a missing acquire or release shows even though the machine is TSO. */
#ifndef MS_TESTS_CHECKER_MACHINE_RACES_H
#define MS_TESTS_CHECKER_MACHINE_RACES_H

#include "tests/checker/machine/search.h"

/* For each thread, its latest moment that is known to have come before. */
struct history {
    moment of[MOST_THREADS];
};

/* By synchronisation, and by any chain of steps on common locations. */
extern struct history synchronised[MOST_THREADS], dependent[MOST_THREADS];

static inline void merge(struct history *into, const struct history *from) {
    for (unsigned i = 0; i < MOST_THREADS; i++) {
        into->of[i] = from->of[i] > into->of[i] ? from->of[i] : into->of[i];
    }
}

enum access_flags { READ = 0, WRITE = 1, ATOMIC = 2 };

/* Also puts back the static variables that the last run wrote. */
void races_reset(void);

/* The running thread takes a step. */
void advance_clocks(moment now);
void inherit_clocks(unsigned heir, unsigned from);

void check_access(const void *address, size_t size, unsigned flags, const void *code);
/* To free memory is to write all of it. */
void check_release(const void *address, size_t size, const void *code);

#endif
