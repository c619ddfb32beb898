/* Cancellation as running code sees it: timeouts, shields and unwinding. */
#include "tests/support/fixtures.h"

static int check_stays_cancelled(void *unused) {
    (void)unused;
    for (int i = 0; i < 2; i++) {
        CHECK_EQ(ms_sleep(MS_FOREVER), MS_CANCELLED);
        CHECK_EQ(ms_sleep(ms_hours(1)), MS_CANCELLED);
        CHECK_EQ(ms_sleep(ms_nanos(0)), MS_CANCELLED);
        CHECK_EQ(ms_sleep_until((ms_mark){INT64_MAX}), MS_CANCELLED);
        ms_yield_now();
        CHECK(ms_is_cancelled());
    }
    return MS_OK;
}

RUNTIME_TEST(cancellation_stays_set_and_ends_every_wait_at_once) {
    CHECK_OK(run_cancelled(check_stays_cancelled, NULL));
    CHECK(!ms_is_cancelled());
    ms_check_cancelled();
}

RUNTIME_TEST(with_timeout_gives_the_result_of_an_operation_that_is_in_time) {
    CHECK_OK(ms_with_timeout(ms_hours(1), succeed, NULL));
    CHECK_EQ(ms_with_timeout(MS_FOREVER, fail_with_eio, NULL), -EIO);
    CHECK_EQ(ms_with_timeout(ms_nanos(INT64_MAX - 1), probe_operation,
                             &(struct probe){.result = MS_CANCELLED}),
             MS_CANCELLED);
}

RUNTIME_TEST(a_timeout_is_cancelled_inside_and_timeout_outside) {
    struct probe probes[] = {{.parks = true, .result = MS_CANCELLED},
                             {.parks = true, .unwinds = true}};
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        const ms_mark before = ms_clock_mark();
        CHECK_EQ(ms_with_timeout(ms_millis(2), probe_operation, &probes[i]), MS_TIMEOUT);
        CHECK_GE(ms_clock_elapsed_since(before).ns, ms_millis(2).ns);
        CHECK_FAILURE(ms_last_failure(), MS_TIMEOUT, "task execution: operation timed out");
        CHECK_EQ(probes[i].ends, 1);
        CHECK(!ms_is_cancelled());
    }
}

RUNTIME_TEST(a_success_or_an_error_after_the_timeout_is_not_lost) {
    CHECK_OK(ms_with_timeout(ms_micros(1), probe_operation, &(struct probe){.parks = true}));
    CHECK_EQ(ms_with_timeout(ms_micros(1), probe_operation,
                             &(struct probe){.parks = true, .result = -EIO}),
             -EIO);
}

RUNTIME_TEST(a_zero_timeout_does_not_run_the_operation) {
    unsigned runs = 0;
    CHECK_EQ(ms_with_timeout(ms_nanos(0), count_run, &runs), MS_TIMEOUT);
    CHECK_EQ(runs, 0);
}

static int spin_until_cancelled(void *unused) {
    (void)unused;
    SPIN_UNTIL(ms_is_cancelled());
    return MS_CANCELLED;
}

RUNTIME_TEST(a_timeout_arrives_though_its_task_never_leaves_the_worker) {
    CHECK_EQ(ms_with_timeout(ms_millis(1), spin_until_cancelled, NULL), MS_TIMEOUT);
}

struct inner {
    ms_duration timeout;
    struct probe probe;
};

static int call_inner(void *arg) {
    struct inner *inner = arg;
    const int result = ms_with_timeout(inner->timeout, probe_operation, &inner->probe);
    log_event("%s", result == MS_TIMEOUT     ? "timeout"
                    : result == MS_CANCELLED ? "cancelled"
                                             : "other");
    return result == MS_TIMEOUT ? MS_OK : result;
}

RUNTIME_TEST(an_inner_timeout_leaves_the_outer_scope_running) {
    CHECK_OK(ms_with_timeout(ms_hours(1), call_inner,
                             &(struct inner){ms_millis(1), {.parks = true, .unwinds = true}}));
    CHECK_TEXT(events(), "timeout");
}

RUNTIME_TEST(an_outer_timeout_is_a_cancel_to_the_inner_scope) {
    CHECK_EQ(ms_with_timeout(ms_millis(1), call_inner,
                             &(struct inner){ms_hours(1), {.parks = true, .result = MS_CANCELLED}}),
             MS_TIMEOUT);
    CHECK_TEXT(events(), "cancelled");
}

RUNTIME_TEST(check_cancelled_unwinds_to_the_outermost_cancelled_call) {
    struct inner inner = {ms_hours(1), {.parks = true, .unwinds = true}};
    CHECK_EQ(ms_with_timeout(ms_millis(1), call_inner, &inner), MS_TIMEOUT);
    CHECK_EQ(inner.probe.ends, 1);
    CHECK_TEXT(events(), "");
}

RUNTIME_TEST(check_cancelled_unwinds_to_the_base_of_a_cancelled_task) {
    struct inner inner = {ms_hours(1), {.parks = true, .unwinds = true}};
    ms_group *group = open_group();
    MS_SCOPED(group);
    CHECK_OK(ms_group_try(group, call_inner, &inner));
    await_runs(&inner.probe, 1);
    ms_group_cancel(group);
    CHECK_EQ(ms_group_join(group), MS_CANCELLED);
    CHECK_EQ(inner.probe.ends, 1);
    CHECK_TEXT(events(), "");
}

static int outlast_the_timeout(void *unused) {
    pass_time(ms_millis(2));
    return sleep_forever(unused);
}

static int time_out_too(void *unused) {
    return ms_with_timeout(ms_micros(1), outlast_the_timeout, unused);
}

RUNTIME_TEST(an_inner_timeout_does_not_hide_an_outer_cancel) {
    CHECK_EQ(run_cancelled(time_out_too, NULL), MS_CANCELLED);
}

static int work_undisturbed(void *unused) {
    CHECK_OK(ms_sleep(ms_millis(3)));
    CHECK(!ms_is_cancelled());
    ms_check_cancelled();
    CHECK_OK(ms_run(test_runtime, succeed, NULL));
    CHECK_EQ(ms_with_timeout(ms_micros(1), sleep_forever, unused), MS_TIMEOUT);
    return -EDOM;
}

static int shield_the_work(void *unused) {
    CHECK_EQ(ms_shielded(work_undisturbed, unused), -EDOM);
    return sleep_forever(unused);
}

RUNTIME_TEST(a_shield_holds_off_an_earlier_or_a_later_cancel_until_it_ends) {
    CHECK_EQ(run_cancelled(shield_the_work, NULL), MS_CANCELLED);
    CHECK_EQ(ms_with_timeout(ms_millis(1), shield_the_work, NULL), MS_TIMEOUT);
}

static int crash_under_a_timeout(void *text) {
    (void)!ms_with_timeout(ms_millis(1), crash, text);
    log_event("went on");
    return MS_OK;
}

RUNTIME_TEST(a_fault_passes_through_scopes_to_the_tasks_base) {
    CHECK_FAULTS(crash_under_a_timeout, "deep", "deep");
    pass_time(ms_millis(2)); /* the abandoned timeout must not fire */
    CHECK_TEXT(events(), "");
}

THREAD_TEST(on_a_plain_thread_a_fault_unwinds_to_the_outermost_call) {
    CHECK_EQ(ms_shielded(crash_under_a_timeout, "deep"), MS_CRASHED);
    CHECK_FAILURE(ms_last_failure(), MS_CRASHED, "deep");
    CHECK_TEXT(events(), "");
}

static int wake_and_look(void *unused) {
    CHECK_EQ(sleep_forever(unused), MS_CANCELLED);
    CHECK(ms_is_cancelled());
    return MS_CANCELLED;
}

/* The cancel reaches this body only after all the tasks, which are newer. */
static int wait_behind_a_crowd(ms_group *group, void *count) {
    for (size_t i = *(size_t *)count; i; i--) CHECK_OK(ms_group_try(group, sleep_forever, NULL));
    return ms_with_timeout(MS_FOREVER, wake_and_look, NULL);
}

static int open_a_crowded_group(void *count) {
    return ms_with_group(MS_FOREVER, wait_behind_a_crowd, count);
}

TEST_ON(a_wait_ends_as_cancelled_only_once_its_own_scope_is, SEVERAL_WORKERS | FROM_THREAD) {
    size_t count = 100 + scaled(1000);
    for (int round = 0; round < 10; round++) {
        ms_group *outer = open_group();
        MS_SCOPED(outer);
        CHECK_OK(ms_group_try(outer, open_a_crowded_group, &count));
        await_parked(count + 1);
        ms_group_cancel(outer);
        CHECK_EQ(ms_group_join(outer), MS_CANCELLED);
    }
}
