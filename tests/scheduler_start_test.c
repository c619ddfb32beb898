/* Scheduler: admission, ids, statuses and cancellation. */
#include "tests/support/fixtures.h"

#include <stdlib.h>

RUNTIME_TEST(start_runs_the_operation_in_the_background) {
    struct probe probe = {.gated = true};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    const ms_id id = schedule_running(scheduler, &probe);
    CHECK_EQ(ms_scheduler_status(scheduler, id), MS_STATUS_RUNNING);
    gate_open(&probe.gate);
    CHECK_EQ(final_status(scheduler, id), MS_STATUS_SUCCEEDED);
    CHECK_EQ(probe.runs, 1);
}

RUNTIME_TEST(the_final_status_says_how_the_operation_ended) {
    struct probe probes[] = {
        {.result = -EIO}, {.result = 7}, {.result = MS_CANCELLED}, {.fault = "x"}};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        CHECK_EQ(final_status(scheduler, schedule(scheduler, &probes[i])),
                 probes[i].fault ? MS_STATUS_CRASHED : MS_STATUS_FAILED);
    }
}

RUNTIME_TEST(a_fault_or_an_error_disturbs_no_other_operation) {
    struct probe bystander = {.gated = true};
    struct probe faulty = {.fault = "boom"};
    struct probe failing = {.result = -EIO};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    const ms_id id = schedule_running(scheduler, &bystander);
    final_status(scheduler, schedule(scheduler, &faulty));
    final_status(scheduler, schedule(scheduler, &failing));
    gate_open(&bystander.gate);
    CHECK_EQ(final_status(scheduler, id), MS_STATUS_SUCCEEDED);
}

RUNTIME_TEST(by_default_there_is_no_cap_on_admission_or_history) {
    enum { COUNT = 5000 };
    static ms_id ids[COUNT];
    struct probe probe = {0};
    ms_scheduler *scheduler = NULL;
    REQUIRE_OK(ms_scheduler_open(test_runtime, NULL, &scheduler));
    MS_SCOPED(scheduler);
    for (int i = 0; i < COUNT; i++) ids[i] = schedule_after(scheduler, ms_hours(1), &probe);
    CHECK_EQ(ms_scheduler_count(scheduler).running, COUNT);
    CHECK_OK(ms_scheduler_close(scheduler));
    for (int i = 0; i < COUNT; i++) {
        CHECK_EQ(ms_scheduler_status(scheduler, ids[i]), MS_STATUS_CANCELLED);
    }
}

RUNTIME_TEST(an_operation_runs_though_nobody_keeps_its_id) {
    unsigned runs = 0;
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    CHECK_OK(ms_scheduler_start(scheduler, count_run, &runs, NULL));
    CHECK_OK(ms_scheduler_after(scheduler, ms_micros(100), count_run, &runs, NULL));
    CHECK_OK(ms_scheduler_submit(scheduler, NULL, count_run, &runs, NULL));
    WAIT_UNTIL(LOAD(&runs) == 3);
    CHECK_OK(ms_scheduler_every(scheduler, ms_micros(100), count_run, &runs, NULL));
    WAIT_UNTIL(LOAD(&runs) >= 6);
}

struct own_id {
    ms_scheduler *scheduler;
    ms_id id;
};

static int check_own_id(void *arg) {
    const struct own_id *own = arg;
    return ms_scheduler_status(own->scheduler, own->id) == MS_STATUS_RUNNING ? MS_OK : -ESRCH;
}

RUNTIME_TEST(the_id_is_stored_before_the_operation_runs) {
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    for (int i = 0; i < 100; i++) {
        struct own_id own = {scheduler, 0};
        CHECK_OK(i % 2 ? ms_scheduler_start(scheduler, check_own_id, &own, &own.id)
                       : ms_scheduler_after(scheduler, ms_nanos(0), check_own_id, &own, &own.id));
        CHECK_EQ(final_status(scheduler, own.id), MS_STATUS_SUCCEEDED);
    }
}

static int by_value(const void *left, const void *right) {
    return (*(const ms_id *)left > *(const ms_id *)right) -
           (*(const ms_id *)left < *(const ms_id *)right);
}

RUNTIME_TEST(ids_are_never_zero_and_never_reused) {
    enum { ROUNDS = 4, EACH = 1500 };
    static ms_id ids[ROUNDS * EACH];
    struct probe probe = {0};
    ms_scheduler_options options = logging_options();
    options.history_limit = 0;
    for (ms_id *id = ids; id < ids + COUNT_OF(ids);) {
        ms_scheduler *scheduler = open_scheduler(&options);
        MS_SCOPED(scheduler);
        ms_group *group = open_group();
        MS_SCOPED(group);
        for (int i = 0; i < EACH; i++) {
            *id++ = i % 3 ? schedule(scheduler, &probe) : ms_task_id(spawn(group, &probe));
        }
    }
    qsort(ids, COUNT_OF(ids), sizeof *ids, by_value);
    CHECK(ids[0] != 0);
    for (size_t i = 1; i < COUNT_OF(ids); i++) CHECK(ids[i - 1] != ids[i]);
}

RUNTIME_TEST(an_id_that_this_scheduler_did_not_issue_is_unknown_and_harmless) {
    struct probe probe = {0};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    ms_scheduler *other = open_scheduler(NULL);
    MS_SCOPED(other);
    const ms_id own = schedule_after(scheduler, ms_hours(1), &probe);
    const ms_id foreign = schedule_after(other, ms_hours(1), &probe);
    const ms_id unknown[] = {0, foreign, own + 1, own - 1, own + (UINT64_C(1) << 40), UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(unknown); i++) {
        CHECK_EQ(ms_scheduler_status(scheduler, unknown[i]), MS_STATUS_UNKNOWN);
        CHECK_EQ(ms_scheduler_restart(scheduler, unknown[i], NULL), MS_INVALID_INPUT);
        ms_scheduler_cancel(scheduler, unknown[i]);
    }
    CHECK_EQ(ms_scheduler_status(scheduler, own), MS_STATUS_RUNNING);
    CHECK_EQ(ms_scheduler_status(other, foreign), MS_STATUS_RUNNING);
}

RUNTIME_TEST(cancel_does_not_wait_and_wins_over_a_later_success) {
    struct probe probe = {.gated = true};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    const ms_id id = schedule_running(scheduler, &probe);
    ms_scheduler_cancel(scheduler, id);
    ms_scheduler_cancel(scheduler, id);
    CHECK_EQ(ms_scheduler_status(scheduler, id), MS_STATUS_RUNNING);
    gate_open(&probe.gate);
    CHECK_EQ(final_status(scheduler, id), MS_STATUS_CANCELLED);
    CHECK_EQ(probe.cancelled_runs, 1);
}

static ms_status status_after_cancel(struct probe probe) {
    struct probe bystander = {.parks = true};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    schedule_running(scheduler, &bystander);
    probe.parks = true;
    const ms_id id = schedule_running(scheduler, &probe);
    ms_scheduler_cancel(scheduler, id);
    const ms_status status = final_status(scheduler, id);
    CHECK_EQ(probe.ends, 1);
    CHECK_EQ(LOAD(&bystander.ends), 0);
    return status;
}

RUNTIME_TEST(a_cancelled_operation_wakes_and_is_not_reported) {
    CHECK_EQ(status_after_cancel((struct probe){.result = MS_CANCELLED}), MS_STATUS_CANCELLED);
    CHECK_EQ(status_after_cancel((struct probe){.unwinds = true}), MS_STATUS_CANCELLED);
    CHECK_TEXT(events(), "");
}

RUNTIME_TEST(an_error_after_a_cancel_leaves_it_cancelled_and_is_reported) {
    CHECK_EQ(status_after_cancel((struct probe){.result = -EIO, .text = "late"}),
             MS_STATUS_CANCELLED);
    CHECK_CONTAINS(events(), "(late)");
}

RUNTIME_TEST(a_fault_after_a_cancel_makes_it_crashed) {
    CHECK_EQ(status_after_cancel((struct probe){.fault = "late"}), MS_STATUS_CRASHED);
    CHECK_TEXT(events(), "Crashed(late)");
}

SERIAL_TEST(an_operation_cancelled_in_the_queue_does_not_run) {
    struct probe probe = {0};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    const ms_id id = schedule(scheduler, &probe);
    ms_scheduler_cancel(scheduler, id);
    CHECK_EQ(final_status(scheduler, id), MS_STATUS_CANCELLED);
    CHECK_EQ(probe.runs, 0);
}

RUNTIME_TEST(cancelling_a_finished_operation_changes_nothing) {
    struct probe probe = {0};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    const ms_id ids[] = {schedule(scheduler, &probe),
                         schedule_after(scheduler, ms_nanos(1), &probe)};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        final_status(scheduler, ids[i]);
        ms_scheduler_cancel(scheduler, ids[i]);
        CHECK_EQ(ms_scheduler_status(scheduler, ids[i]), MS_STATUS_SUCCEEDED);
    }
}

RUNTIME_TEST(cancel_all_cancels_what_was_accepted_and_stays_open) {
    struct probe parked = {.parks = true};
    struct probe idle = {0};
    struct probe later = {.gated = true};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    for (uint64_t round = 1; round <= 2; round++) {
        schedule_running(scheduler, &parked);
        schedule_every(scheduler, ms_hours(1), &idle);
        for (int i = 0; i < 99; i++) {
            CHECK_OK(ms_scheduler_start(scheduler, sleep_forever, NULL, NULL));
            CHECK_OK(ms_scheduler_after(scheduler, ms_hours(1), probe_operation, &idle, NULL));
        }
        ms_scheduler_cancel_all(scheduler);
        WAIT_UNTIL(ms_scheduler_count(scheduler).cancelled == 200 * round);
    }
    const ms_id id = schedule_running(scheduler, &later);
    gate_open(&later.gate);
    CHECK_EQ(final_status(scheduler, id), MS_STATUS_SUCCEEDED);
    CHECK_EQ(idle.runs, 0);
}

/* So many that each worker keeps a list of its own. */
RUNTIME_TEST(cancel_all_reaches_hundreds_of_parked_operations) {
    enum { OPERATIONS = 200 };
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    struct probe probe = {.parks = true};
    for (int i = 0; i < OPERATIONS; i++)
        CHECK_OK(ms_scheduler_start(scheduler, probe_operation, &probe, NULL));
    await_runs(&probe, OPERATIONS);
    ms_scheduler_cancel_all(scheduler);
    WAIT_UNTIL(ms_scheduler_count(scheduler).cancelled == OPERATIONS);
    CHECK_EQ(LOAD(&probe.ends), OPERATIONS);
}

RUNTIME_TEST(counts_tell_how_many_operations_have_each_status) {
    struct probe probes[] = {{.result = MS_OK}, {.result = -EIO}, {.fault = "x"}};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    for (int i = 0; i < 6; i++)
        final_status(scheduler, schedule(scheduler, &probes[i < 3 ? 0 : i < 5 ? 1 : 2]));
    for (int i = 0; i < 4; i++) schedule_after(scheduler, ms_hours(1), &probes[0]);
    WAIT_UNTIL(ms_scheduler_count(scheduler).running == 4);
    CHECK_OK(ms_scheduler_close(scheduler));
    const ms_scheduler_counts counts = ms_scheduler_count(scheduler);
    CHECK_EQ(counts.running, 0);
    CHECK_EQ(counts.succeeded, 3);
    CHECK_EQ(counts.failed, 2);
    CHECK_EQ(counts.crashed, 1);
    CHECK_EQ(counts.cancelled, 4);
}
