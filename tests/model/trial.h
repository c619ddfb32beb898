/* One trial of a seed's programs. One runs at a time. A trial that fails, hangs or crashes prints
 * its seed; one that fails also gives false. */
#ifndef MS_TESTS_MODEL_TRIAL_H
#define MS_TESTS_MODEL_TRIAL_H

#include "tests/support/harness.h"

/* Runs a program on a fresh virtual clock, and compares all that it does with the model. The seed
 * also picks the number of workers and the order of ready tasks. */
bool try_against_model(uint64_t seed);

/* Runs several programs at once, and may cancel them from the calling thread. */
bool try_on_threads(ms_runtime *runtime, uint64_t seed);

/* The options for that runtime. */
ms_runtime_options trial_options(unsigned workers);

/* The number in an environment variable, or `fallback` if it is not set. */
uint64_t setting(const char *variable, uint64_t fallback);

#endif
