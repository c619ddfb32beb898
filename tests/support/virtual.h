/* Tests on the virtual clock. */
#ifndef MS_TESTS_VIRTUAL_H
#define MS_TESTS_VIRTUAL_H

#include "tests/support/harness.h"

#define TEST_EPOCH_NS INT64_C(1767225600000000000) /* 2026-01-01T00:00:00Z */

static inline ms_runtime_options virtual_options(unsigned workers, uint64_t seed) {
    ms_runtime_options options = test_options(workers);
    options.clock = MS_CLOCK_VIRTUAL;
    options.epoch.unix_ns = TEST_EPOCH_NS;
    options.seed = seed;
    return options;
}

static inline void start_virtual_runtime(unsigned workers, uint64_t seed) {
    const ms_runtime_options options = virtual_options(workers, seed);
    start_test_runtime(&options);
}

static inline int call_virtual_body(void *body) {
    (*(void (**)(void))body)();
    return MS_OK;
}

static inline void run_on_virtual_clocks(void (*body)(void)) {
    static const unsigned workers_and_seeds[][2] = {{0, 0}, {2, 0}, {8, 0}, {1, 1}, {1, 2}, {1, 3}};
    for (size_t i = 0; i < COUNT_OF(workers_and_seeds); i++) {
        CHECK(!has_unread_diagnostics());
        reset_logs();
        start_virtual_runtime(workers_and_seeds[i][0], workers_and_seeds[i][1]);
        test_workers = ms_runtime_workers(test_runtime);
        CHECK_OK(ms_run(test_runtime, call_virtual_body, &body));
        stop_test_runtime();
    }
}

/* Runs as a task on a virtual clock: with 1, 2 and 8 workers, and with three seeds. */
#define VIRTUAL_TEST(name)                                                                         \
    static void name##_body(void);                                                                 \
    TEST(name) {                                                                                   \
        run_on_virtual_clocks(name##_body);                                                        \
    }                                                                                              \
    static void name##_body(void)

/* The test runtime's time since it began. */
#define CHECK_TIME(duration) CHECK_EQ(ms_runtime_mark(test_runtime).ns, (duration).ns)

#endif
