#include "tests/model/trial.h"

#include "tests/model/model.h"
#include "tests/model/run.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PROGRAMS_AT_ONCE = 4, LATEST_CANCEL_NS = 400000 };

static char advice[96];

static void print_advice(void) {
    const ssize_t written = write(STDERR_FILENO, advice, strlen(advice));
    (void)written;
}

static void print_advice_and_die(int number) {
    print_advice();
    (void)raise(number);
}

__attribute__((weak)) void __sanitizer_set_death_callback(void (*callback)(void));

static void begin_trial(uint64_t seed) {
    (void)snprintf(advice, sizeof advice, "Replay the last program with MSTASKS_SEED=%ju\n",
                   (uintmax_t)seed);
    const struct sigaction action = {.sa_handler = print_advice_and_die,
                                     .sa_flags = (int)(SA_RESETHAND | SA_ONSTACK)};
    sigaction(SIGABRT, &action, NULL);
    if (__sanitizer_set_death_callback) {
        __sanitizer_set_death_callback(print_advice);
    } else {
        sigaction(SIGSEGV, &action, NULL);
    }
}

static bool end_trial(struct program **programs, size_t count) {
    for (size_t i = 0; i < count; i++) {
        CHECK_EQ(programs[i]->exits, programs[i]->entries);
        CHECK_EQ(programs[i]->returned, programs[i]->lent);
    }
    CHECK_EQ(EXCHANGE(&missing_reports, 0), 0);
    const bool passed = take_failures() == 0;
    for (size_t i = 0; i < count; i++) {
        if (!passed) print_program(programs[i]);
        free(programs[i]);
    }
    if (!passed) FAIL("%s", advice);
    return passed;
}

static void judge_diagnostic(const char *line, void *unused) {
    (void)unused;
    if (strstr(line, "its report could not be queued")) {
        FETCH_SUB(&missing_reports, 1);
    } else if (!strstr(line, " faults")) { /* of a fault that another one hides */
        FAIL("%s", line);
    }
}

ms_runtime_options trial_options(unsigned workers) {
    ms_runtime_options options = test_options(workers);
    options.diagnostics = judge_diagnostic;
    return options;
}

static int run_program(void *program) {
    run_step(((struct program *)program)->steps);
    return MS_OK;
}

bool try_against_model(uint64_t seed) {
    static const unsigned workers[] = {1, 1, 1, 1, 1, 1, 2, 3};
    static struct trace actual, expected;
    begin_trial(seed);
    struct program *program = generate_program(seed);
    program->trace = &actual;
    actual.count = expected.count = 0;
    predict(&expected, program->steps, 0, NEVER);

    ms_runtime_options options = trial_options(workers[seed % COUNT_OF(workers)]);
    options.clock = MS_CLOCK_VIRTUAL;
    options.seed = options.workers == 1 && seed % 2 ? seed : 0;
    start_test_runtime(&options);
    CHECK_OK(ms_run(test_runtime, run_program, program));
    stop_test_runtime();
    check_same_events(&actual, &expected);
    return end_trial(&program, 1);
}

bool try_on_threads(ms_runtime *runtime, uint64_t seed) {
    begin_trial(seed);
    struct program *programs[PROGRAMS_AT_ONCE];
    for (size_t i = 0; i < PROGRAMS_AT_ONCE; i++) {
        programs[i] = generate_program(next_random(&seed));
    }
    ms_group *group = NULL;
    REQUIRE_OK(ms_group_open(runtime, MS_FOREVER, &group));
    for (size_t i = 0; i < PROGRAMS_AT_ONCE; i++) {
        CHECK_OK(ms_group_try(group, run_program, programs[i]));
    }
    const bool cancels = next_random(&seed) % 2;
    if (cancels) {
        CHECK_OK(ms_sleep(ms_nanos((int64_t)(next_random(&seed) % LATEST_CANCEL_NS))));
        ms_group_cancel(group);
    }
    CHECK_EQ(ms_group_join(group), cancels ? MS_CANCELLED : MS_OK);
    ms_group_destroy(group);
    return end_trial(programs, PROGRAMS_AT_ONCE);
}

uint64_t setting(const char *variable, uint64_t fallback) {
    const char *text = secure_getenv(variable);
    if (!text || !*text) return fallback;
    char *end;
    const uint64_t number = strtoull(text, &end, 10);
    if (*end || *text == '-') {
        FAIL("%s is \"%s\", which is not a number", variable, text);
        abort();
    }
    return number;
}
