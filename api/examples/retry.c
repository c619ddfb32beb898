/* Retries a flaky call with back-off, and tests an hour of that on the virtual clock. */
#include <mstasks.h>

struct service {
    int failures_left;
    int calls;
};

/* A failing call hangs, as a dead peer does. */
static int call_service(void *arg) {
    struct service *service = arg;
    service->calls++;
    return ms_sleep(service->failures_left-- > 0 ? MS_FOREVER : ms_millis(20));
}

/* The code under test. It knows nothing of the clock that it runs on. */
static int call_with_retries(void *service) {
    for (ms_duration pause = ms_seconds(1);; pause = ms_duration_mul(pause, 2)) {
        int code = ms_with_timeout(ms_seconds(5), call_service, service);
        if (code != MS_TIMEOUT) return code;
        code = ms_sleep(ms_duration_compare(pause, ms_minutes(5)) < 0 ? pause : ms_minutes(5));
        if (code != MS_OK) return code;
    }
}

static int test(void *arg) {
    (void)arg;
    struct service recovers = {.failures_left = 3};
    ms_mark start = ms_clock_mark();
    MS_EXPECT(call_with_retries(&recovers) == MS_OK);
    MS_EXPECT(ms_clock_elapsed_since(start).ns == ms_millis(3 * 5000 + 7000 + 20).ns);

    struct service stays_down = {.failures_left = 1000};
    start = ms_clock_mark();
    MS_EXPECT(ms_with_timeout(ms_hours(1), call_with_retries, &stays_down) == MS_TIMEOUT);
    MS_EXPECT(ms_clock_elapsed_since(start).ns == ms_hours(1).ns);
    MS_EXPECT(stays_down.calls == 19);
    return MS_OK;
}

int main(void) {
    ms_runtime_options options = MS_RUNTIME_OPTIONS_INIT;
    options.clock = MS_CLOCK_VIRTUAL;
    ms_runtime *runtime;
    if (ms_runtime_create(&options, &runtime) != MS_OK) return 1;
    MS_SCOPED(runtime);

    const ms_mark start = ms_clock_mark();
    if (ms_run(runtime, test, NULL) != MS_OK) {
        fprintf(stderr, "%s\n", ms_last_failure()->message);
        return 1;
    }
    printf("%.0f virtual seconds took %.2f ms\n", (double)ms_runtime_mark(runtime).ns / 1e9,
           (double)ms_clock_elapsed_since(start).ns / 1e6);
    return 0;
}
