/* Sleeping on a word. Neither call changes errno. */
#ifndef MS_LIB_FUTEX_H
#define MS_LIB_FUTEX_H

#include "lib/base.h"

#define NO_DEADLINE INT64_MAX

/* Sleeps while `*word` is `expected`, until a wake, a signal or `deadline` on CLOCK_MONOTONIC.
 * False means that the deadline has passed. */
bool ms__futex_wait(uint32_t *word, uint32_t expected, int64_t deadline);

/* Wakes one sleeper. The word may have been freed: the kernel does not touch it. */
void ms__futex_wake(uint32_t *word);

#endif
