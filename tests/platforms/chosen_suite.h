/* Forced into suites that may share a program: only the one that $MSTASKS_SUITE names registers. */
#ifndef MS_TESTS_CHOSEN_SUITE_H
#define MS_TESTS_CHOSEN_SUITE_H

#include "tests/support/harness.h"

#include <stdlib.h>
#include <string.h>

static inline bool is_chosen_suite(const char *file) {
    const char *chosen = getenv("MSTASKS_SUITE"); /* NOLINT(concurrency-mt-unsafe) */
    return !chosen || strcmp(chosen, file) == 0;
}

#define register_test(...) (is_chosen_suite(__BASE_FILE__) ? register_test(__VA_ARGS__) : (void)0)

#endif
