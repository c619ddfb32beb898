/* ms_scheduler_until_drain(). */
#include "tests/support/caller.h"
#include "tests/support/fixtures.h"
#include "tests/support/virtual.h"

static ms_scheduler *open_draining(ms_duration drain) {
    ms_scheduler_options options = logging_options();
    options.drain = drain;
    return open_scheduler(&options);
}

/* One call of ms_scheduler_until_drain(). */
struct stay {
    ms_scheduler *scheduler;
    ms_operation_fn operation;
    void *arg;
};

static int stay(void *arg) {
    const struct stay *stay = arg;
    return ms_scheduler_until_drain(stay->scheduler, stay->operation, stay->arg);
}

static int shut_down(void *scheduler) {
    ms_scheduler_shutdown(scheduler);
    return MS_OK;
}

static ms_scheduler *open_draining_after(ms_duration delay) {
    ms_scheduler *scheduler = open_draining(ms_hours(1));
    CHECK_OK(ms_scheduler_after(scheduler, delay, shut_down, scheduler, NULL));
    return scheduler;
}

static int idle_then_work(void *scheduler) {
    CHECK_EQ(ms_scheduler_until_drain(scheduler, sleep_forever, NULL), MS_CLOSED);
    CHECK_FAILURE(ms_last_failure(), MS_CLOSED, ms_strerror(MS_CLOSED));
    CHECK_TIME(ms_seconds(5));
    CHECK(!ms_is_cancelled());
    return ms_sleep(ms_seconds(2));
}

VIRTUAL_TEST(the_drain_ends_an_idle_wait_at_once_and_lets_the_task_go_on) {
    ms_scheduler *scheduler = open_draining(ms_hours(1));
    MS_SCOPED(scheduler);
    for (int i = 0; i < 100; i++) {
        CHECK_OK(ms_scheduler_start(scheduler, idle_then_work, scheduler, NULL));
    }
    CHECK_OK(ms_sleep(ms_seconds(5)));
    CHECK_OK(ms_scheduler_close(scheduler));
    CHECK_TIME(ms_seconds(7));
    CHECK_EQ(ms_scheduler_count(scheduler).succeeded, 100);
}

VIRTUAL_TEST(a_result_other_than_cancelled_is_never_lost) {
    const int results[] = {MS_OK, 42, -EIO};
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        ms_scheduler *scheduler = open_draining_after(ms_seconds(1));
        MS_SCOPED(scheduler);
        struct probe probe = {.parks = true, .result = results[i], .text = "its own"};
        CHECK_EQ(ms_scheduler_until_drain(scheduler, probe_operation, &probe), results[i]);
        if (results[i]) CHECK_FAILURE(ms_last_failure(), results[i], "its own");
    }
    CHECK_TIME(ms_seconds(3));
}

VIRTUAL_TEST(unwinding_stops_at_the_call) {
    ms_scheduler *scheduler = open_draining_after(ms_seconds(1));
    MS_SCOPED(scheduler);
    struct probe probe = {.parks = true, .unwinds = true};
    CHECK_EQ(ms_scheduler_until_drain(scheduler, probe_operation, &probe), MS_CLOSED);
    CHECK_EQ(LOAD(&probe.ends), 1);
}

static int stay_in_a_group(ms_group *group, void *arg) {
    CHECK_OK(ms_group_try(group, sleep_forever, NULL));
    return stay(arg);
}

static int open_a_group(void *arg) {
    return ms_with_group(MS_FOREVER, stay_in_a_group, arg);
}

VIRTUAL_TEST(it_reaches_nested_calls_and_child_tasks) {
    ms_scheduler *scheduler = open_draining_after(ms_seconds(1));
    MS_SCOPED(scheduler);
    struct stay inner = {scheduler, sleep_forever, NULL};
    CHECK_EQ(ms_scheduler_until_drain(scheduler, open_a_group, &inner), MS_CLOSED);
    CHECK_TIME(ms_seconds(1));
}

static int sleep_shielded(void *duration) {
    return ms_shielded(sleep_for, duration);
}

VIRTUAL_TEST(a_shield_inside_holds_and_one_outside_does_not) {
    ms_scheduler *first = open_draining_after(ms_seconds(1));
    MS_SCOPED(first);
    CHECK_OK(ms_scheduler_until_drain(first, sleep_shielded, &(ms_duration){ms_seconds(2).ns}));
    CHECK_TIME(ms_seconds(2));
    ms_scheduler *second = open_draining_after(ms_seconds(1));
    MS_SCOPED(second);
    CHECK_EQ(ms_shielded(stay, &(struct stay){second, sleep_forever, NULL}), MS_CLOSED);
}

VIRTUAL_TEST(the_callers_own_cancellation_is_not_taken_for_the_drain) {
    ms_scheduler *scheduler = open_draining(ms_hours(1));
    MS_SCOPED(scheduler);
    struct stay call = {scheduler, sleep_forever, NULL};
    CHECK_EQ(ms_with_timeout(ms_seconds(1), stay, &call), MS_TIMEOUT);
    struct probe probe = {.result = MS_CANCELLED};
    CHECK_EQ(ms_scheduler_until_drain(scheduler, probe_operation, &probe), MS_CANCELLED);
    ms_scheduler_shutdown(scheduler);
    CHECK_EQ(run_cancelled(stay, &call), MS_CANCELLED);
}

VIRTUAL_TEST(a_call_that_has_returned_or_faulted_is_out_of_the_drains_reach) {
    ms_scheduler *scheduler = open_draining_after(ms_seconds(1));
    MS_SCOPED(scheduler);
    CHECK_OK(ms_scheduler_until_drain(scheduler, succeed, NULL));
    CHECK_FAULTS(stay, (&(struct stay){scheduler, crash, "broken"}), "broken");
    CHECK_OK(ms_sleep(ms_seconds(2)));
}

RUNTIME_TEST(after_the_drain_has_begun_nothing_runs) {
    ms_scheduler *scheduler = open_draining(ms_hours(1));
    MS_SCOPED(scheduler);
    unsigned runs = 0;
    CHECK_EQ(ms_scheduler_until_drain(NULL, count_run, &runs), MS_INVALID_INPUT);
    CHECK_EQ(ms_scheduler_until_drain(scheduler, NULL, NULL), MS_INVALID_INPUT);
    ms_scheduler_cancel_all(scheduler);
    CHECK_OK(ms_scheduler_until_drain(scheduler, count_run, &runs));
    ms_scheduler_shutdown(scheduler);
    CHECK_EQ(ms_scheduler_until_drain(scheduler, count_run, &runs), MS_CLOSED);
    CHECK_EQ(runs, 1);
}

RUNTIME_TEST(it_ends_the_waits_of_other_tasks_and_threads_even_with_no_drain_time) {
    ms_scheduler *scheduler = open_draining(ms_nanos(0));
    MS_SCOPED(scheduler);
    struct stay call = {scheduler, sleep_forever, NULL};
    struct caller callers[4];
    for (size_t i = 0; i < COUNT_OF(callers); i++) caller_start(&callers[i], i, stay, &call);
    CHECK_OK(ms_scheduler_close(scheduler));
    for (size_t i = 0; i < COUNT_OF(callers); i++) CHECK_EQ(caller_join(&callers[i]), MS_CLOSED);
}

static int lend_a_scheduler(void *place) {
    ms_scheduler *scheduler = open_draining(ms_hours(1));
    STORE((ms_scheduler **)place, scheduler);
    WAIT_UNTIL(!LOAD((ms_scheduler **)place));
    ms_scheduler_destroy(scheduler);
    return MS_OK;
}

RUNTIME_TEST(a_scheduler_that_is_cancelled_with_its_scope_ends_it_too) {
    ms_scheduler *scheduler = NULL;
    ms_group *group = open_group();
    MS_SCOPED(group);
    CHECK_OK(ms_group_try(group, lend_a_scheduler, &scheduler));
    WAIT_UNTIL(LOAD(&scheduler));
    struct caller caller;
    caller_start(&caller, 0, stay, &(struct stay){scheduler, sleep_forever, NULL});
    ms_group_cancel(group);
    CHECK_EQ(caller_join(&caller), MS_CLOSED);
    STORE(&scheduler, NULL);
}

static int come_and_go(void *scheduler) {
    for (int i = 0; i < 20; i++) {
        if (ms_scheduler_until_drain(scheduler, sleep_for, &(ms_duration){0})) break;
        CHECK_OK(ms_sleep(ms_nanos(1)));
    }
    return ms_scheduler_until_drain(scheduler, sleep_forever, NULL) != MS_CLOSED;
}

TEST_ON(no_call_that_races_with_the_drain_is_missed_or_cancelled_late,
        SEVERAL_WORKERS | FROM_THREAD) {
    for (size_t round = 0; round < scaled(500); round++) {
        ms_scheduler *scheduler = open_draining(MS_FOREVER);
        MS_SCOPED(scheduler);
        for (int i = 0; i < 8; i++) {
            CHECK_OK(ms_scheduler_start(scheduler, come_and_go, scheduler, NULL));
        }
        compute_for(ms_micros((int64_t)round % 100 * 3));
        CHECK_OK(ms_scheduler_close(scheduler));
        CHECK_EQ(ms_scheduler_count(scheduler).succeeded, 8);
    }
}
