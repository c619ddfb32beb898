/* TaskGroup: faults, errors, the timeout, their precedence, and close. */
#include "tests/support/fixtures.h"
#include "tests/support/virtual.h"

#include <stdlib.h>

RUNTIME_TEST(a_fault_cancels_the_siblings_and_every_join_gives_it_after_their_cleanups) {
    struct probe sibling = {.parks = true, .lingers = true};
    struct probe faulty = {.fault = "index 7 of 3"};
    ms_group *group = open_group();
    MS_SCOPED(group);
    ms_task *sibling_task = spawn_running(group, &sibling);
    ms_task *task = spawn(group, &faulty);
    void *value = NULL;
    CHECK_EQ(ms_task_join(task, &value), MS_CRASHED);
    CHECK_EQ(sibling.ends, 1);
    CHECK_EQ(ms_task_join(sibling_task, &value), MS_CRASHED);
    CHECK(value == NULL);
    for (int i = 0; i < 2; i++) {
        CHECK_EQ(ms_group_join(group), MS_CRASHED);
        const ms_failure *failure = i ? ms_last_failure() : ms_group_failure(group);
        CHECK_FAILURE(failure, MS_CRASHED, "index 7 of 3");
        CHECK_EQ(failure->status, MS_STATUS_CRASHED);
        CHECK_EQ(failure->operation, ms_task_id(task));
    }
}

/* `late` ends only once `early` has stopped the group. */
static void check_outcome(struct probe early, struct probe late, int result, const char *message) {
    ms_group *group = open_group();
    MS_SCOPED(group);
    late.parks = true;
    CHECK_OK(ms_group_try(group, probe_operation, &late));
    await_runs(&late, 1);
    CHECK_OK(ms_group_try(group, probe_operation, &early));
    CHECK_EQ(ms_group_join(group), result);
    CHECK_FAILURE(ms_last_failure(), result, message);
}

RUNTIME_TEST(among_faults_the_first_is_kept_and_the_rest_are_logged) {
    check_outcome((struct probe){.fault = "first"}, (struct probe){.fault = "second"}, MS_CRASHED,
                  "first");
    CHECK_EQ(diagnostics_with("second"), 1);
}

RUNTIME_TEST(try_keeps_the_first_error_with_its_text_and_cancels_the_rest) {
    check_outcome((struct probe){.result = 9, .text = "first"},
                  (struct probe){.result = -EIO, .text = "second"}, 9, "first");
}

RUNTIME_TEST(a_fault_outranks_an_error_in_either_order) {
    const struct probe fault = {.fault = "fault"};
    const struct probe error = {.result = -EIO};
    check_outcome(error, fault, MS_CRASHED, "fault");
    check_outcome(fault, error, MS_CRASHED, "fault");
}

RUNTIME_TEST(a_fault_or_an_error_outranks_an_earlier_cancel) {
    struct probe probes[] = {{.parks = true, .fault = "x", .result = MS_CRASHED},
                             {.parks = true, .result = -EIO},
                             {.parks = true, .result = MS_CANCELLED},
                             {.parks = true, .unwinds = true, .result = MS_CANCELLED}};
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        ms_group *group = open_group();
        MS_SCOPED(group);
        CHECK_OK(ms_group_try(group, probe_operation, &probes[i]));
        await_runs(&probes[i], 1);
        ms_group_cancel(group);
        CHECK_EQ(ms_group_join(group), probes[i].result);
    }
}

RUNTIME_TEST(the_timeout_cancels_running_tasks_and_join_gives_timeout) {
    struct probe probe = {.parks = true, .lingers = true};
    ms_group *group = open_expired_group(&probe);
    MS_SCOPED(group);
    CHECK_EQ(ms_group_join(group), MS_TIMEOUT);
    CHECK_EQ(probe.ends, 1);
    CHECK_FAILURE(ms_last_failure(), MS_TIMEOUT, "task execution: operation timed out");
    CHECK_EQ(ms_last_failure()->status, MS_STATUS_CANCELLED);
    CHECK_EQ(ms_last_failure()->operation, 0);
}

RUNTIME_TEST(a_fault_outranks_the_timeout) {
    struct probe probe = {.parks = true, .fault = "late"};
    ms_group *group = open_expired_group(&probe);
    MS_SCOPED(group);
    CHECK_EQ(ms_group_join(group), MS_CRASHED);
}

RUNTIME_TEST(the_timeout_outranks_a_cancel_and_a_later_error) {
    struct probe probe = {.parks = true, .gated = true};
    ms_group *group = open_expired_group(&probe);
    MS_SCOPED(group);
    ms_group_cancel(group);
    ms_group_fail(group, -EIO);
    gate_open(&probe.gate);
    CHECK_EQ(run_cancelled(join_group, group), MS_TIMEOUT);
}

static void *sleep_shielded(void *duration) {
    CHECK_OK(ms_shielded(sleep_for, duration));
    return NULL;
}

VIRTUAL_TEST(a_timeout_outranks_a_cancel_that_has_cut_other_tasks_short_already) {
    ms_group *group = NULL;
    REQUIRE_OK(ms_group_open(test_runtime, ms_seconds(10), &group));
    MS_SCOPED(group);
    ms_duration durations[] = {ms_seconds(2), ms_seconds(3), ms_seconds(20)};
    for (size_t i = 0; i < COUNT_OF(durations); i++)
        CHECK_OK(ms_group_start(group, sleep_shielded, &durations[i], NULL));
    CHECK_OK(ms_sleep(ms_seconds(1)));
    ms_group_cancel(group);
    CHECK_EQ(ms_group_join(group), MS_TIMEOUT);
}

static int fail_then_outlast_the_timeout(ms_group *group, void *unused) {
    (void)unused;
    ms_group_fail(group, -EIO);
    const int result = ms_group_failure(group)->cause;
    pass_time(ms_millis(12));
    log_event("%d", result);
    return MS_CANCELLED;
}

RUNTIME_TEST(an_error_stands_against_a_later_timeout) {
    /* On a busy machine the timeout may come first; then that is the answer throughout. */
    const int result = ms_with_group(ms_millis(10), fail_then_outlast_the_timeout, NULL);
    CHECK(result == -EIO || result == MS_TIMEOUT);
    CHECK_EQ(strtol(events(), NULL, 10), result);
}

RUNTIME_TEST(the_timeout_counts_from_the_first_start) {
    ms_group *group = NULL;
    REQUIRE_OK(ms_group_open(test_runtime, ms_millis(4), &group));
    MS_SCOPED(group);
    pass_time(ms_millis(5));
    const ms_mark first_start = ms_clock_mark();
    /* Later starts do not move it, or this would never end. */
    WAIT_UNTIL(!CHECK_OK(ms_group_try(group, sleep_forever, NULL)) || ms_group_failure(group));
    CHECK_GE(ms_clock_elapsed_since(first_start).ns, ms_millis(4).ns);
    CHECK_EQ(ms_group_join(group), MS_TIMEOUT);
}

RUNTIME_TEST(a_timeout_that_finds_no_task_running_is_no_failure) {
    struct probe probe = {0};
    ms_group *group = NULL;
    REQUIRE_OK(ms_group_open(test_runtime, ms_millis(5), &group));
    MS_SCOPED(group);
    const int in_time = ms_task_join(spawn(group, &probe), NULL);
    pass_time(ms_millis(7));
    CHECK_EQ(ms_group_join(group), in_time);
}

RUNTIME_TEST(with_a_zero_timeout_no_task_runs) {
    struct probe probe = {0};
    ms_group *group = NULL;
    REQUIRE_OK(ms_group_open(test_runtime, ms_nanos(0), &group));
    MS_SCOPED(group);
    CHECK_OK(ms_group_start(group, probe_task, &probe, NULL));
    CHECK_OK(ms_group_try(group, probe_operation, &probe));
    CHECK_EQ(ms_task_join(spawn(group, &probe), NULL), MS_TIMEOUT);
    CHECK_EQ(ms_group_join(group), MS_TIMEOUT);
    CHECK_EQ(probe.runs, 0);
}

RUNTIME_TEST(a_task_without_a_handle_gives_the_join_its_timeout_or_its_fault) {
    struct probe probes[] = {{.parks = true, .result = MS_TIMEOUT},
                             {.parks = true, .fault = "late", .result = MS_CRASHED}};
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        int result = MS_OK;
        /* On a slow machine the timeout may come before the task begins. */
        for (ms_duration timeout = ms_millis(1); !probes[i].runs; timeout.ns *= 2) {
            ms_group *group = NULL;
            REQUIRE_OK(ms_group_open(test_runtime, timeout, &group));
            MS_SCOPED(group);
            CHECK_OK(ms_group_start(group, probe_task, &probes[i], NULL));
            result = ms_group_join(group);
        }
        CHECK_EQ(result, probes[i].result);
        if (probes[i].fault) CHECK(ms_last_failure()->operation != 0);
    }
}

RUNTIME_TEST(only_a_value_committed_before_the_stop_stays_readable) {
    struct probe early = {0};
    struct probe late = {.gated = true};
    ms_group *group = open_group();
    MS_SCOPED(group);
    ms_task *early_task = spawn(group, &early);
    ms_task *late_task = spawn_running(group, &late);
    CHECK_OK(ms_task_join(early_task, NULL));
    ms_group_cancel(group);
    gate_open(&late.gate);
    for (int i = 0; i < 2; i++) {
        void *value = NULL;
        CHECK_EQ(ms_task_join(late_task, &value), MS_CANCELLED);
        CHECK(value == NULL);
        CHECK_OK(ms_task_join(early_task, &value));
        CHECK(value == &early);
        CHECK_OK(ms_group_close(group));
    }
}

RUNTIME_TEST(a_start_in_a_stopped_group_succeeds_and_its_handle_gives_the_failure) {
    const int results[] = {MS_CANCELLED, -EIO, MS_CRASHED};
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        struct probe probe = {0};
        ms_group *group = open_group();
        MS_SCOPED(group);
        if (results[i] == MS_CANCELLED) ms_group_cancel(group);
        if (results[i] == -EIO) ms_group_fail(group, -EIO);
        if (results[i] == MS_CRASHED) {
            ms_task *task = spawn(group, &(struct probe){.fault = "x"});
            CHECK_EQ(ms_task_join(task, NULL), MS_CRASHED);
        }
        CHECK_EQ(ms_task_join(spawn(group, &probe), NULL), results[i]);
        CHECK_EQ(probe.runs, 0);
    }
}

RUNTIME_TEST(fail_stops_the_group_with_its_code_and_text_and_ignores_ok) {
    struct probe probe = {.parks = true};
    ms_group *group = open_group();
    MS_SCOPED(group);
    ms_group_fail(group, MS_OK);
    spawn_running(group, &probe);
    CHECK(ms_group_failure(group) == NULL);
    ms_group_fail(group, ms_fail(-EDOM, "out of %s", "range"));
    ms_group_fail(group, -EIO);
    CHECK_FAILURE(ms_group_failure(group), -EDOM, "out of range");
    CHECK_EQ(ms_group_join(group), -EDOM);
}

RUNTIME_TEST(the_answer_is_frozen_after_a_join) {
    ms_group *group = open_group();
    MS_SCOPED(group);
    CHECK_OK(ms_group_try(group, succeed, NULL));
    CHECK_OK(ms_group_join(group));
    ms_group_cancel(group);
    ms_group_fail(group, -EIO);
    CHECK_OK(run_cancelled(join_group, group));
    CHECK_OK(ms_group_close(group));
    CHECK_OK(ms_group_join(group));
}

RUNTIME_TEST(close_cancels_and_every_closer_waits) {
    struct probe probe = {.parks = true, .gated = true, .lingers = true};
    ms_group *group = open_group();
    MS_SCOPED(group);
    ms_task *task = spawn_running(group, &probe);
    ms_group *first_closer = open_group();
    MS_SCOPED(first_closer);
    CHECK_OK(ms_group_try(first_closer, close_group, group));
    gate_await_arrivals(&probe.gate, 1);
    gate_open(&probe.gate);
    CHECK_OK(run_cancelled(close_group, group));
    CHECK_EQ(probe.ends, 1);
    CHECK_EQ(ms_task_join(task, NULL), MS_CANCELLED);
    CHECK_EQ(ms_group_join(group), MS_CANCELLED);
    CHECK_OK(ms_group_join(first_closer));
}

static ms_group *open_crashed_group(void) {
    ms_group *group = open_group();
    CHECK_OK(ms_group_try(group, crash, "unobserved"));
    WAIT_UNTIL(ms_group_failure(group));
    return group;
}

RUNTIME_TEST(close_raises_a_fault_that_no_join_observed_once) {
    ms_group *group = open_crashed_group();
    MS_SCOPED(group);
    CHECK_FAULTS(close_group, group, "unobserved");
    CHECK_OK(ms_group_close(group));
}

THREAD_TEST(on_a_plain_thread_close_gives_crashed_for_an_unobserved_fault) {
    ms_group *group = open_crashed_group();
    MS_SCOPED(group);
    CHECK_EQ(ms_group_close(group), MS_CRASHED);
    CHECK_EQ(diagnostics_with("unobserved"), 1);
}

RUNTIME_TEST(a_cancelled_closer_only_logs_an_unobserved_fault) {
    ms_group *group = open_crashed_group();
    MS_SCOPED(group);
    CHECK_OK(run_cancelled(close_group, group));
    CHECK_EQ(diagnostics_with("unobserved"), 1);
}

RUNTIME_TEST(close_raises_no_error_and_no_timeout) {
    struct probe probe = {.parks = true};
    ms_group *expired = open_expired_group(&probe);
    MS_SCOPED(expired);
    CHECK_OK(ms_group_close(expired));
    ms_group *failed = open_group();
    MS_SCOPED(failed);
    ms_group_fail(failed, -EIO);
    CHECK_OK(ms_group_close(failed));
}
