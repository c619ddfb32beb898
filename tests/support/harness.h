/* Declares tests. The harness supplies main(), which runs them under cmocka with a watchdog.
 *
 *     RUNTIME_TEST(a_result_comes_back) { CHECK_EQ(ms_run(test_runtime, succeed, NULL), MS_OK); }
 *
 * `--test_filter='a_result*'`, or the same pattern as the program's argument, picks tests. */
#ifndef MS_TESTS_HARNESS_H
#define MS_TESTS_HARNESS_H

#include "tests/support/check.h"
#include "tests/support/child.h"
#include "tests/support/handshake.h"
#include "tests/support/logs.h"

#include <mstasks.h>

/* Runs once on the main thread, with no runtime. */
#define TEST(name) TEST_ON(name, 0)
/* Runs with a fresh `test_runtime` of 1, 2 and 8 workers, both as a task and on a plain thread. */
#define RUNTIME_TEST(name) TEST_ON(name, ANY_WORKERS | FROM_TASK | FROM_THREAD)
#define TASK_TEST(name) TEST_ON(name, ANY_WORKERS | FROM_TASK)
#define THREAD_TEST(name) TEST_ON(name, ANY_WORKERS | FROM_THREAD)
/* Runs as a task that no other runs beside, so that the order of events is fixed. */
#define SERIAL_TEST(name) TEST_ON(name, ONE_WORKER | FROM_TASK | NO_SPARES)

/* Runs for each pair of a worker count and a caller in `settings`. */
#define TEST_ON(name, settings)                                                                    \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void) {                               \
        register_test(#name, name, settings);                                                      \
    }                                                                                              \
    static void name(void)

enum {
    ONE_WORKER = 1,
    TWO_WORKERS = 2,
    EIGHT_WORKERS = 8,
    SEVERAL_WORKERS = TWO_WORKERS | EIGHT_WORKERS,
    ANY_WORKERS = ONE_WORKER | SEVERAL_WORKERS,
    FROM_TASK = 16,
    FROM_THREAD = 32,
    NO_SPARES = 64,       /* no spare worker starts, even if the kernel stalls one */
    BOTH_BACK_ENDS = 128, /* once with each `test_backend`, which test_options() passes on */
    ON_EPOLL = 256,
    ON_IO_URING = 512,
};

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* The running test's runtime, which the watchdog dumps and the harness destroys. A TEST may set it.
 */
extern ms_runtime *test_runtime;
extern unsigned test_workers;
extern bool test_in_task;
extern ms_io_backend test_backend;

void register_test(const char *name, void (*body)(void), unsigned settings);

/* The default options, with the diagnostics captured. */
ms_runtime_options test_options(unsigned workers);
/* Makes `test_runtime`. */
void start_test_runtime(const ms_runtime_options *options);
/* Destroys `test_runtime`, if there is one. */
void stop_test_runtime(void);
/* Destroys the default runtime, which an earlier test may have started. */
void stop_default_runtime(void);

/* `count`, made smaller under a sanitizer and divided by $MSTASKS_TEST_SLOWDOWN, which is for
 * emulators. At least 1. */
size_t scaled(size_t count);
/* Whether a sanitizer or an emulator distorts memory use, signals and thread counts. */
bool instrumented(void);
bool emulated(void);

/* Restarts the watchdog with more time than its usual minute. */
void allow_seconds(unsigned seconds);
/* Ends the test, which is reported as skipped. */
#define SKIP(reason)                                                                               \
    do {                                                                                           \
        skip_because(reason);                                                                      \
        return;                                                                                    \
    } while (0)
void skip_because(const char *reason);

/* The next number of the sequence that the first `*state` seeds. */
uint64_t next_random(uint64_t *state);

#endif
