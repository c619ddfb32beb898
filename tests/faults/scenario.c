#include "tests/faults/scenario.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SCENARIOS = 64 };

bool is_limited;

static struct scenario scenarios[MOST_SCENARIOS];
static size_t scenario_count;

void register_scenario(const char *name, int (*body)(void), unsigned places) {
    for (unsigned place = IN_TASK; place <= ON_PLAIN_THREAD; place *= 2) {
        REQUIRE(scenario_count < MOST_SCENARIOS);
        if (!(places & place)) continue;
        scenarios[scenario_count++] = (struct scenario){name, body, place};
        if (instrumented()) return;
    }
}

void for_each_scenario(bool (*test)(const struct scenario *scenario)) {
    const char *chosen = secure_getenv("MSTASKS_SCENARIO");
    for (size_t i = 0; i < scenario_count; i++) {
        if (chosen && strcmp(chosen, scenarios[i].name) != 0) continue;
        printf("%s/%u ", scenarios[i].name, scenarios[i].place);
        (void)fflush(stdout); /* for a run that crashes or hangs */
        allow_seconds(60);
        if (!test(&scenarios[i])) break;
    }
    printf("\n");
}

bool is_in_trouble(void) {
    return is_limited || failed_call();
}

int cause_of(int result) {
    const ms_failure *failure = result == MS_CRASHED ? ms_last_failure() : NULL;
    return failure ? failure->cause : result;
}

int unless_it_is(int expected, int result) {
    CHECK(result != MS_OK);
    return result == expected ? MS_OK : result;
}

struct both {
    ms_operation_fn first, second;
    void *arg;
};

static int start_both(ms_group *group, void *arg) {
    const struct both *both = arg;
    TRY(ms_group_try(group, both->first, both->arg));
    return ms_group_try(group, both->second, both->arg);
}

int run_both(ms_operation_fn first, ms_operation_fn second, void *arg) {
    return cause_of(ms_with_group(MS_FOREVER, start_both, &(struct both){first, second, arg}));
}

static int call_body(void *scenario) {
    return ((const struct scenario *)scenario)->body();
}

static void ignore_diagnostic(const char *line, void *unused) {
    (void)unused;
    CHECK(strncmp(line, "mstasks: ", strlen("mstasks: ")) == 0);
}

static int create_runtime(const struct scenario *scenario) {
    if (scenario->place == ON_PLAIN_THREAD) return ms_runtime_default(&test_runtime);
    ms_runtime_options options = test_options(scenario->place == IN_TASK ? 2 : 1);
    options.diagnostics = ignore_diagnostic;
    options.io_backend = scenario->place == WITH_IO_URING ? MS_IO_URING : MS_IO_EPOLL;
    if (scenario->place == ON_VIRTUAL_CLOCK) {
        options.clock = MS_CLOCK_VIRTUAL;
        options.seed = 1;
    }
    return ms_runtime_create(&options, &test_runtime);
}

static int run_in_place(const struct scenario *scenario, const struct plan *plan) {
    TRY(create_runtime(scenario));
    if (plan) begin_injection(*plan);
    if (scenario->place == ON_PLAIN_THREAD) return scenario->body();
    return cause_of(ms_run(test_runtime, call_body, (void *)scenario));
}

int run_scenario(const struct scenario *scenario, const struct plan *plan) {
    const int result = run_in_place(scenario, plan);
    stop_test_runtime();
    CHECK_OK(ms_shielded(succeed, NULL)); /* the thread lets go of its last failure */
    return result;
}

bool conclude(const struct scenario *scenario, const char *format, ...) {
    if (take_failures() == 0) return true;
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    FAIL("in %s/%u, %s", scenario->name, scenario->place, text);
    return false;
}

bool sweep(const struct scenario *scenario, enum resource resource, bool lasts, unsigned *runs) {
    const struct holdings before = holdings();
    for (struct plan plan = {resource, 1, lasts};; plan.first++, ++*runs) {
        const int result = run_scenario(scenario, &plan);
        end_injection();
        if (result != MS_OK && !was_injected(-result)) {
            FAIL("no call failed with this: %s", ms_strerror(result));
        }
        check_no_leak(before);
        const char *call = failed_call();
        if (!conclude(scenario, "when call %u failed (%s)%s", plan.first, call ? call : "none",
                      lasts ? ", and those after it" : "")) {
            return false;
        }
        if (!call) return true;
    }
}
