/* Many parked tasks: sleepers and cancel. */
#include "benchmarks/measure.h"

#include <stdatomic.h>

static _Atomic int64_t started, finished;
static double page_tables_at_peak;

/* Says why the group ended otherwise, which is most likely that stacks ran out. */
static void expect_of_group(int code, int expected) {
    if (code != expected) quit(EXIT_WRONG_RESULT, code ? ms_last_failure()->message : "no failure");
}

/* Sleeps until all have started, so that all are alive at once. */
static void *sleeper(void *n) {
    if (++started == (intptr_t)n) page_tables_at_peak = status_bytes("VmPTE:");
    do {
        if (ms_sleep(ms_seconds(1)) != MS_OK) return NULL;
    } while (started < (intptr_t)n);
    finished++;
    return NULL;
}

static int start_sleepers(ms_group *group, void *n) {
    for (intptr_t i = 0; i < (intptr_t)n; i++) require(ms_group_start(group, sleeper, n, NULL));
    return MS_OK;
}

static int64_t sleep_all(ms_runtime *runtime, int64_t n) {
    (void)runtime;
    const int64_t before = cpu_time();
    expect_of_group(ms_with_group(MS_FOREVER, start_sleepers, (void *)n), MS_OK);
    return cpu_time() - before;
}

struct figures run_sleepers(ms_runtime *runtime, int64_t n) {
    const double resident = status_bytes("VmRSS:"), page_tables = status_bytes("VmPTE:");
    const int64_t used = in_task(sleep_all, runtime, n);
    check(finished == n);
    return (struct figures){
        .value = (status_bytes("VmHWM:") - resident) / (double)n,
        .cpu_ns = (double)used / (double)n,
        .page_tables = (page_tables_at_peak - page_tables) / (double)n,
    };
}

static int64_t cancelled_at;

static void *await_cancel(void *index) {
    started++;
    if (ms_sleep(ms_hours(1)) == MS_CANCELLED) fill_slot(index);
    return NULL;
}

static int park_then_cancel(ms_group *group, void *n) {
    for (intptr_t i = 0; i < (intptr_t)n; i++) {
        require(ms_group_start(group, await_cancel, (void *)i, NULL));
    }
    int code = MS_OK;
    while (code == MS_OK && started < (intptr_t)n) code = ms_sleep(ms_millis(1));
    if (code == MS_OK) code = ms_sleep(ms_millis(100));
    cancelled_at = now();
    ms_group_cancel(group);
    return code;
}

static int64_t cancel(ms_runtime *runtime, int64_t n) {
    (void)runtime;
    create_slots(n);
    started = 0;
    expect_of_group(ms_with_group(MS_FOREVER, park_then_cancel, (void *)n), MS_CANCELLED);
    const int64_t took = now() - cancelled_at;
    check_slots(n);
    return took;
}

struct figures run_cancel(ms_runtime *runtime, int64_t n) {
    return second_pass(IN_TASK, cancel, runtime, n, n);
}
