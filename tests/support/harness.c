#include "tests/support/harness.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#if defined(UNDER_TSAN)
#define SANITIZER_SLOWDOWN 50
#elif defined(UNDER_ASAN)
#define SANITIZER_SLOWDOWN 10
#else
#define SANITIZER_SLOWDOWN 1
#endif

enum { MOST_CASES = 2048, WATCHDOG_SECONDS = 60 };

struct test_case {
    char name[160];
    void (*body)(void);
    unsigned workers;
    unsigned settings; /* with one caller */
};

ms_runtime *test_runtime;
unsigned test_workers;
bool test_in_task;
ms_io_backend test_backend;

static struct test_case cases[MOST_CASES];
static struct CMUnitTest units[MOST_CASES];
static size_t case_count;
static const char *skip_reason;

/* cmocka's handlers for these longjmp, which is wrong on any thread but its own. */
static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS};
static struct sigaction first_actions[COUNT_OF(fatal_signals)];

static size_t slowdown(void) {
    const char *text = getenv("MSTASKS_TEST_SLOWDOWN"); /* NOLINT(concurrency-mt-unsafe) */
    const size_t factor = text ? strtoul(text, NULL, 10) : 1;
    return SANITIZER_SLOWDOWN * (factor ? factor : 1);
}

size_t scaled(size_t count) {
    return (count + slowdown() - 1) / slowdown();
}

bool instrumented(void) {
    return slowdown() > 1;
}

bool emulated(void) {
    return slowdown() > SANITIZER_SLOWDOWN;
}

uint64_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    const uint64_t mixed = (*state ^ *state >> 32) * 0x9e3779b97f4a7c15U;
    return mixed ^ mixed >> 29;
}

/* Not safe in a handler, but the process is lost anyway, and a second alarm ends a stuck dump. */
static void report_hang(int signal) {
    (void)signal;
    alarm(5);
    (void)fprintf(stderr, "The test hangs. Events: %s\n", events());
    print_diagnostics();
    if (test_runtime) ms_runtime_dump(test_runtime, stderr);
    abort();
}

void allow_seconds(unsigned seconds) {
    const struct sigaction action = {.sa_handler = report_hang,
                                     .sa_flags = (int)(SA_RESETHAND | SA_NODEFER)};
    sigaction(SIGALRM, &action, NULL);
    alarm(seconds);
}

void skip_because(const char *reason) {
    skip_reason = reason;
}

ms_runtime_options test_options(unsigned workers) {
    ms_runtime_options options = MS_RUNTIME_OPTIONS_INIT;
    options.workers = workers;
    options.io_backend = test_backend;
    options.diagnostics = capture_diagnostic;
    return options;
}

void start_test_runtime(const ms_runtime_options *options) {
    REQUIRE_OK(ms_runtime_create(options, &test_runtime));
}

void stop_test_runtime(void) {
    ms_runtime_destroy(test_runtime);
    test_runtime = NULL;
}

void stop_default_runtime(void) {
    ms_runtime *runtime = NULL;
    REQUIRE_OK(ms_runtime_default(&runtime));
    ms_runtime_destroy(runtime);
}

static int call_body(void *test) {
    ((struct test_case *)test)->body();
    return MS_OK;
}

static void run_body(struct test_case *test) {
    test_workers = test->workers;
    test_in_task = test->settings & FROM_TASK;
    test_backend = test->settings & ON_EPOLL      ? MS_IO_EPOLL
                   : test->settings & ON_IO_URING ? MS_IO_URING
                                                  : MS_IO_FASTEST;
    if (test->workers) {
        ms_runtime_options options = test_options(test->workers);
        if (test->settings & NO_SPARES) options.spare_workers = MS_NO_SPARE_WORKERS;
        start_test_runtime(&options);
    }
    if (!test_in_task) {
        test->body();
    } else if (ms_run(test_runtime, call_body, test) != MS_OK) {
        FAIL("the test's task ended early: %s", ms_last_failure()->message);
    }
    stop_test_runtime();
}

static void run_case(void **state) {
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
        sigaction(fatal_signals[i], &first_actions[i], NULL);
    }
    skip_reason = NULL;
    reset_logs();
    allow_seconds(WATCHDOG_SECONDS);
    run_body(*state);
    alarm(0);
    if (has_unread_diagnostics()) FAIL("the test expected no diagnostics");
    if (take_failures()) {
        print_diagnostics();
        fail();
    }
    if (skip_reason) {
        print_message("Skipped: %s\n", skip_reason);
        skip();
    }
}

static void add_case(const char *name, void (*body)(void), unsigned workers, unsigned settings) {
    REQUIRE(case_count < MOST_CASES);
    struct test_case *test = &cases[case_count];
    *test = (struct test_case){.body = body, .workers = workers, .settings = settings};
    const char *backend = settings & ON_EPOLL      ? "/epoll"
                          : settings & ON_IO_URING ? "/io_uring"
                                                   : "";
    if (workers) {
        (void)snprintf(test->name, sizeof test->name, "%s/%u/%s%s", name, workers,
                       settings & FROM_TASK ? "task" : "thread", backend);
    } else {
        (void)snprintf(test->name, sizeof test->name, "%s%s", name, backend);
    }
    units[case_count++] =
        (struct CMUnitTest){.name = test->name, .test_func = run_case, .initial_state = test};
}

void register_test(const char *name, void (*body)(void), unsigned settings) {
    if (settings & BOTH_BACK_ENDS) {
        register_test(name, body, (settings & ~BOTH_BACK_ENDS) | ON_EPOLL);
        register_test(name, body, (settings & ~BOTH_BACK_ENDS) | ON_IO_URING);
        return;
    }
    if (!(settings & ANY_WORKERS)) add_case(name, body, 0, settings);
    for (unsigned workers = ONE_WORKER; workers <= EIGHT_WORKERS; workers *= 2) {
        if (!(settings & workers)) continue;
        if (settings & FROM_TASK) add_case(name, body, workers, settings & ~FROM_THREAD);
        if (settings & FROM_THREAD) add_case(name, body, workers, settings & ~FROM_TASK);
    }
}

int main(int argc, char **argv) {
    /* NOLINTNEXTLINE(concurrency-mt-unsafe) */
    const char *filter = argc > 1 ? argv[1] : getenv("TESTBRIDGE_TEST_ONLY");
    if (filter) cmocka_set_test_filter(filter);
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
        sigaction(fatal_signals[i], NULL, &first_actions[i]);
    }
    return _cmocka_run_group_tests(program_invocation_short_name, units, case_count, NULL, NULL) !=
           0;
}
