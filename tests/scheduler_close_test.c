/* Scheduler: close, the drain and shutdown. */
#include "tests/support/fixtures.h"

static ms_scheduler *open_draining(ms_duration drain) {
    ms_scheduler_options options = logging_options();
    options.drain = drain;
    return open_scheduler(&options);
}

static int close_scheduler(void *scheduler) {
    return ms_scheduler_close(scheduler);
}

RUNTIME_TEST(close_cancels_at_once_by_default_and_joins_cleanups) {
    struct probe running = {.parks = true, .lingers = true};
    struct probe waiting = {0};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    const ms_id ids[] = {schedule_running(scheduler, &running),
                         schedule_after(scheduler, ms_hours(1), &waiting),
                         schedule_every(scheduler, ms_hours(1), &waiting)};
    CHECK_OK(ms_scheduler_close(scheduler));
    CHECK_EQ(running.ends, 1);
    CHECK_EQ(waiting.runs, 0);
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        CHECK_EQ(ms_scheduler_status(scheduler, ids[i]), MS_STATUS_CANCELLED);
    }
}

static void check_refuses_everything(ms_scheduler *scheduler, ms_id restartable) {
    struct probe probe = {0};
    const ms_start_options options = probe_options();
    CHECK_EQ(ms_scheduler_start(scheduler, probe_operation, &probe, NULL), MS_CLOSED);
    CHECK_EQ(ms_scheduler_after(scheduler, ms_nanos(0), probe_operation, &probe, NULL), MS_CLOSED);
    CHECK_EQ(ms_scheduler_every(scheduler, ms_nanos(1), probe_operation, &probe, NULL), MS_CLOSED);
    CHECK_EQ(ms_scheduler_submit(scheduler, &options, probe_operation, &probe, NULL), MS_CLOSED);
    CHECK_EQ(ms_scheduler_restart(scheduler, restartable, NULL), MS_CLOSED);
    CHECK_EQ(probe.runs + probe.dones + probe.releases, 0);
}

RUNTIME_TEST(a_closing_or_closed_scheduler_admits_nothing_and_the_drain_lets_work_finish) {
    struct probe probe = {.gated = true};
    ms_scheduler *scheduler = open_draining(MS_FOREVER);
    MS_SCOPED(scheduler);
    const ms_id id = schedule_after(scheduler, ms_nanos(0), &probe);
    ms_scheduler_shutdown(scheduler);
    check_refuses_everything(scheduler, id);
    gate_open(&probe.gate);
    CHECK_OK(ms_scheduler_close(scheduler));
    check_refuses_everything(scheduler, id);
    CHECK_EQ(ms_scheduler_status(scheduler, id), MS_STATUS_SUCCEEDED);
    CHECK_EQ(probe.cancelled_runs, 0);
}

RUNTIME_TEST(what_outlasts_the_drain_is_cancelled_and_not_before) {
    struct probe probe = {.parks = true};
    ms_scheduler *scheduler = open_draining(ms_millis(5));
    MS_SCOPED(scheduler);
    const ms_id ids[] = {schedule(scheduler, &probe),
                         schedule_after(scheduler, ms_hours(1), &probe)};
    const ms_mark before = ms_clock_mark();
    CHECK_OK(ms_scheduler_close(scheduler));
    CHECK_GE(ms_clock_elapsed_since(before).ns, ms_millis(5).ns);
    for (int i = 0; i < 2; i++)
        CHECK_EQ(ms_scheduler_status(scheduler, ids[i]), MS_STATUS_CANCELLED);
}

RUNTIME_TEST(a_delayed_operation_whose_time_comes_in_the_drain_still_runs) {
    struct probe probe = {0};
    ms_scheduler *scheduler = open_draining(ms_hours(1));
    MS_SCOPED(scheduler);
    const ms_id id = schedule_after(scheduler, ms_millis(3), &probe);
    CHECK_OK(ms_scheduler_close(scheduler));
    CHECK_EQ(ms_scheduler_status(scheduler, id), MS_STATUS_SUCCEEDED);
}

RUNTIME_TEST(a_repeating_operation_between_runs_ends_as_the_drain_begins) {
    struct probe probe = {0};
    ms_scheduler *scheduler = open_draining(ms_hours(1));
    MS_SCOPED(scheduler);
    const ms_id id = schedule_every(scheduler, ms_minutes(30), &probe);
    CHECK_OK(ms_scheduler_every(scheduler, ms_minutes(30), probe_operation, &probe, NULL));
    CHECK_OK(ms_scheduler_close(scheduler));
    CHECK_EQ(ms_scheduler_status(scheduler, id), MS_STATUS_CANCELLED);
    CHECK_EQ(probe.runs, 0);
}

RUNTIME_TEST(a_repeating_operation_finishes_its_run_in_the_drain_and_starts_no_other) {
    struct probe probe = {.gated = true};
    ms_scheduler *scheduler = open_draining(ms_hours(1));
    MS_SCOPED(scheduler);
    schedule_every(scheduler, ms_nanos(1), &probe);
    await_runs(&probe, 1);
    ms_scheduler_shutdown(scheduler);
    gate_open(&probe.gate);
    CHECK_OK(ms_scheduler_close(scheduler));
    CHECK_EQ(probe.runs, 1);
    CHECK_EQ(probe.cancelled_runs, 0);
}

RUNTIME_TEST(shutdown_alone_ends_the_drain_on_time) {
    struct probe probe = {.parks = true};
    ms_scheduler *scheduler = open_draining(ms_millis(1));
    MS_SCOPED(scheduler);
    const ms_id id = schedule(scheduler, &probe);
    ms_scheduler_shutdown(scheduler);
    ms_scheduler_shutdown(scheduler);
    CHECK_EQ(final_status(scheduler, id), MS_STATUS_CANCELLED);
}

static int shut_down(void *scheduler) {
    ms_scheduler_shutdown(scheduler);
    return ms_sleep(MS_FOREVER);
}

RUNTIME_TEST(an_operation_may_shut_its_scheduler_down) {
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    ms_id id = 0;
    CHECK_OK(ms_scheduler_start(scheduler, shut_down, scheduler, &id));
    CHECK_EQ(final_status(scheduler, id), MS_STATUS_CANCELLED);
}

struct closing {
    ms_scheduler *scheduler;
    struct probe probe;
};

static int close_and_check_joined(void *arg) {
    struct closing *closing = arg;
    CHECK_OK(ms_scheduler_close(closing->scheduler));
    CHECK_EQ(LOAD(&closing->probe.ends), 1);
    return MS_OK;
}

RUNTIME_TEST(every_closer_waits_for_the_first_close_to_complete) {
    struct closing closing = {open_scheduler(NULL), {.parks = true, .lingers = true}};
    MS_SCOPED(closing.scheduler);
    schedule_running(closing.scheduler, &closing.probe);
    ms_group *group = open_group();
    MS_SCOPED(group);
    for (int i = 0; i < 4; i++) CHECK_OK(ms_group_try(group, close_and_check_joined, &closing));
    close_and_check_joined(&closing);
    CHECK_OK(ms_group_join(group));
    close_and_check_joined(&closing);
}

RUNTIME_TEST(a_cancelled_closer_allows_the_drain_and_still_waits) {
    struct closing closing = {open_draining(ms_millis(5)), {.parks = true, .lingers = true}};
    MS_SCOPED(closing.scheduler);
    schedule_running(closing.scheduler, &closing.probe);
    const ms_mark before = ms_clock_mark();
    CHECK_OK(run_cancelled(close_and_check_joined, &closing));
    CHECK_GE(ms_clock_elapsed_since(before).ns, ms_millis(5).ns);
}

RUNTIME_TEST(close_waits_for_an_operation_that_ignores_cancellation) {
    struct closing closing = {open_scheduler(NULL), {.parks = true, .gated = true}};
    MS_SCOPED(closing.scheduler);
    schedule_running(closing.scheduler, &closing.probe);
    ms_group *group = open_group();
    MS_SCOPED(group);
    CHECK_OK(ms_group_try(group, close_and_check_joined, &closing));
    gate_await_arrivals(&closing.probe.gate, 1);
    WAIT_UNTIL(count_in_dump("parked in ms_scheduler_close"));
    gate_open(&closing.probe.gate);
    CHECK_OK(ms_group_join(group));
}

static int destroy_scheduler(void *scheduler) {
    ms_scheduler_destroy(scheduler);
    return MS_OK;
}

static int restart_a_sibling(void *scheduler) {
    ms_id id = 0;
    CHECK_OK(ms_scheduler_after(scheduler, ms_hours(1), succeed, NULL, &id));
    return ms_scheduler_restart(scheduler, id, NULL);
}

static void check_own_operation_faults(ms_operation_fn operation, const char *call) {
    ms_scheduler *scheduler = open_scheduler(NULL);
    ms_id id = 0;
    CHECK_OK(ms_scheduler_start(scheduler, operation, scheduler, &id));
    CHECK_EQ(final_status(scheduler, id), MS_STATUS_CRASHED);
    CHECK_OK(ms_scheduler_start(scheduler, succeed, NULL, NULL));
    ms_scheduler_destroy(scheduler);
    CHECK_CONTAINS(events(), call);
}

RUNTIME_TEST(an_operation_that_closes_destroys_or_restarts_its_scheduler_faults) {
    check_own_operation_faults(close_scheduler, "ms_scheduler_close");
    check_own_operation_faults(destroy_scheduler, "ms_scheduler_destroy");
    check_own_operation_faults(restart_a_sibling, "ms_scheduler_restart");
}

static int close_in_a_shield(void *scheduler) {
    return ms_shielded(close_scheduler, scheduler);
}

static int close_from_a_descendant(void *scheduler) {
    ms_group *group = open_group();
    MS_SCOPED(group);
    CHECK_OK(ms_group_try(group, close_in_a_shield, scheduler));
    CHECK_EQ(ms_group_join(group), MS_CRASHED);
    ms_fault("%s", ms_last_failure()->message);
}

RUNTIME_TEST(a_descendant_of_an_operation_cannot_close_the_scheduler_either) {
    check_own_operation_faults(close_from_a_descendant, "ms_scheduler_close");
}

static void close_hung_scheduler(void) {
    struct probe probe = {.parks = true, .gated = true};
    ms_start_options named = MS_START_OPTIONS_INIT;
    named.name = "stubborn";
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    CHECK_OK(ms_scheduler_submit(scheduler, &named, probe_operation, &probe, NULL));
    await_runs(&probe, 1);
    ms_group *group = open_group();
    MS_SCOPED(group);
    CHECK_OK(ms_group_try(group, close_scheduler, scheduler));
    WAIT_UNTIL(diagnostics_with("\"stubborn\""));
    CHECK_EQ(LOAD(&probe.ends), 0);
    gate_open(&probe.gate);
    CHECK_OK(ms_group_join(group));
}

TEST(a_close_that_waits_long_names_its_tasks_and_keeps_waiting) {
    ms_runtime_options options = test_options(2);
    options.close_warning = ms_millis(2);
    start_test_runtime(&options);
    close_hung_scheduler();
    CHECK_GE(diagnostics_with("keeps waiting"), 1);
    CHECK_GE(diagnostics_with(", 1 unfinished, cancelled"), 1);
    diagnostics_with("| ");
}
