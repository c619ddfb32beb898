/* Scheduler: after, every and restart. */
#include "tests/support/fixtures.h"

/* Checks that each run begins a full `wait` after the one before it ended. */
struct ticker {
    ms_duration wait, interval;
    ms_duration work;
    unsigned fails_at; /* the run that returns an error */
    ms_mark since;
    unsigned runs;
};

static int tick(void *arg) {
    struct ticker *ticker = arg;
    const ms_duration due = ticker->runs && ticker->interval.ns ? ticker->interval : ticker->wait;
    const unsigned run = ++ticker->runs;
    CHECK_GE(ms_clock_elapsed_since(ticker->since).ns, due.ns);
    pass_time(ticker->work);
    CHECK_EQ(ticker->runs, run);
    ticker->since = ms_clock_mark();
    return run == ticker->fails_at ? ms_fail(-EIO, "run %u", run) : MS_OK;
}

RUNTIME_TEST(after_runs_once_and_not_before_its_delay) {
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    for (int64_t millis = 0; millis <= 4; millis += 2) {
        struct ticker ticker = {.wait = ms_millis(millis), .since = ms_clock_mark()};
        ms_id id = 0;
        CHECK_OK(ms_scheduler_after(scheduler, ticker.wait, tick, &ticker, &id));
        CHECK_EQ(final_status(scheduler, id), MS_STATUS_SUCCEEDED);
        CHECK_EQ(ticker.runs, 1);
    }
}

RUNTIME_TEST(cancelling_during_the_wait_prevents_the_call) {
    struct probe probe = {0};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    const ms_id ids[] = {schedule_after(scheduler, ms_hours(1), &probe),
                         schedule_every(scheduler, ms_hours(1), &probe),
                         schedule_after(scheduler, MS_FOREVER, &probe)};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        ms_scheduler_cancel(scheduler, ids[i]);
        CHECK_EQ(final_status(scheduler, ids[i]), MS_STATUS_CANCELLED);
    }
    CHECK_EQ(probe.runs, 0);
}

RUNTIME_TEST(every_waits_before_each_run_never_overlaps_and_stops_at_an_error) {
    struct ticker ticker = {ms_millis(1), .work = ms_millis(3), .fails_at = 4,
                            .since = ms_clock_mark()};
    ms_scheduler *scheduler = open_scheduler(NULL);
    ms_id id = 0;
    CHECK_OK(ms_scheduler_every(scheduler, ticker.wait, tick, &ticker, &id));
    CHECK_EQ(final_status(scheduler, id), MS_STATUS_FAILED);
    pass_time(ms_millis(3));
    ms_scheduler_destroy(scheduler);
    CHECK_EQ(ticker.runs, 4);
    CHECK_TEXT(events(), "Failed(run 4)");
}

RUNTIME_TEST(submit_takes_a_first_delay_apart_from_the_interval) {
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    const int64_t millis[][3] = {{5, 1, 5}, {1, 4, 1}, {0, 3, 3}}; /* delay, interval, first wait */
    for (size_t i = 0; i < COUNT_OF(millis); i++) {
        ms_start_options options = MS_START_OPTIONS_INIT;
        options.delay = ms_millis(millis[i][0]);
        options.interval = ms_millis(millis[i][1]);
        struct ticker ticker = {ms_millis(millis[i][2]), options.interval, .fails_at = 2,
                                .since = ms_clock_mark()};
        ms_id id = 0;
        CHECK_OK(ms_scheduler_submit(scheduler, &options, tick, &ticker, &id));
        CHECK_EQ(final_status(scheduler, id), MS_STATUS_FAILED);
    }
}

RUNTIME_TEST(a_fault_stops_a_repeating_operation) {
    struct probe probe = {.fault = "boom"};
    ms_scheduler *scheduler = open_scheduler(NULL);
    CHECK_EQ(final_status(scheduler, schedule_every(scheduler, ms_nanos(1), &probe)),
             MS_STATUS_CRASHED);
    ms_scheduler_destroy(scheduler);
    CHECK_EQ(probe.runs, 1);
    CHECK_TEXT(events(), "Crashed(boom)");
}

RUNTIME_TEST(a_repeating_operation_is_running_until_it_is_cancelled) {
    struct probe probe = {0};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    const ms_id id = schedule_every(scheduler, ms_micros(50), &probe);
    WAIT_UNTIL(!CHECK_EQ(ms_scheduler_status(scheduler, id), MS_STATUS_RUNNING) ||
               LOAD(&probe.runs) > 5);
    ms_scheduler_cancel(scheduler, id);
    CHECK_EQ(final_status(scheduler, id), MS_STATUS_CANCELLED);
    const unsigned runs = probe.runs;
    pass_time(ms_millis(1));
    CHECK_EQ(probe.runs, runs);
}

static int log_number(void *number) {
    log_event("%d", *(int *)number);
    return MS_OK;
}

SERIAL_TEST(delayed_operations_run_in_the_order_of_their_deadlines) {
    static int numbers[] = {1, 2, 3, 4, 5};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    for (int i = 0; i < 5; i++) {
        CHECK_OK(
            ms_scheduler_after(scheduler, ms_millis(1 + i / 2), log_number, &numbers[i], NULL));
    }
    WAIT_UNTIL(ms_scheduler_count(scheduler).succeeded == 5);
    CHECK_TEXT(events(), "1 2 3 4 5");
}

RUNTIME_TEST(far_timers_neither_fire_nor_disturb_near_ones) {
    const ms_duration far[] = {ms_hours(INT64_C(24) * 3653), ms_nanos(INT64_MAX - 1), MS_FOREVER};
    struct probe never = {0};
    struct probe near = {0};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    for (size_t i = 0; i < COUNT_OF(far); i++) {
        const ms_id ids[] = {schedule_after(scheduler, far[i], &never),
                             schedule_every(scheduler, far[i], &never)};
        final_status(scheduler, schedule_after(scheduler, ms_millis(1), &near));
        for (int j = 0; j < 2; j++)
            CHECK_EQ(ms_scheduler_status(scheduler, ids[j]), MS_STATUS_RUNNING);
    }
    CHECK_EQ(near.runs, COUNT_OF(far));
    CHECK_EQ(never.runs, 0);
}

THREAD_TEST(an_earlier_timer_fires_while_the_timer_thread_sleeps_towards_an_hour) {
    struct probe probe = {0};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    schedule_after(scheduler, ms_hours(1), &probe);
    for (int i = 0; i < 5; i++) {
        pass_time(ms_millis(2));
        CHECK_EQ(final_status(scheduler, schedule_after(scheduler, ms_millis(1), &probe)),
                 MS_STATUS_SUCCEEDED);
    }
}

RUNTIME_TEST(restart_cancels_and_joins_then_runs_again_under_a_fresh_id) {
    struct probe probe = {.parks = true, .lingers = true};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    const ms_id old = schedule_after(scheduler, ms_nanos(0), &probe);
    await_runs(&probe, 1);
    ms_id fresh = 0;
    CHECK_OK(ms_scheduler_restart(scheduler, old, &fresh));
    CHECK_EQ(LOAD(&probe.ends), 1);
    CHECK_EQ(ms_scheduler_status(scheduler, old), MS_STATUS_CANCELLED);
    await_runs(&probe, 2);
    ms_scheduler_cancel(scheduler, old);
    CHECK_EQ(ms_scheduler_status(scheduler, fresh), MS_STATUS_RUNNING);
    ms_scheduler_cancel(scheduler, fresh);
    CHECK_EQ(final_status(scheduler, fresh), MS_STATUS_CANCELLED);
}

RUNTIME_TEST(restart_keeps_the_delay_and_the_repeat_mode) {
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    for (unsigned repeats = 0; repeats < 2; repeats++) {
        struct ticker ticker = {ms_millis(2), .fails_at = 3, .since = ms_clock_mark()};
        ms_id id = 0;
        CHECK_OK((repeats ? ms_scheduler_every : ms_scheduler_after)(scheduler, ticker.wait, tick,
                                                                     &ticker, &id));
        const ms_status status = final_status(scheduler, id);
        ticker.runs = 0;
        ticker.since = ms_clock_mark();
        CHECK_OK(ms_scheduler_restart(scheduler, id, &id));
        CHECK_EQ(final_status(scheduler, id), status);
        CHECK_EQ(ticker.runs, repeats ? 3 : 1);
    }
}

RUNTIME_TEST(a_finished_schedule_restarts_and_its_old_id_keeps_its_status) {
    struct probe probes[] = {{.result = MS_OK}, {.result = -EIO}, {.fault = "x"}};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        const ms_id old = schedule_after(scheduler, ms_nanos(0), &probes[i]);
        const ms_status status = final_status(scheduler, old);
        CHECK_OK(ms_scheduler_restart(scheduler, old, NULL));
        CHECK_OK(ms_scheduler_restart(scheduler, old, NULL));
        await_runs(&probes[i], 3);
        CHECK_EQ(ms_scheduler_status(scheduler, old), status);
    }
}

RUNTIME_TEST(an_immediate_operation_cannot_restart_and_is_left_alone) {
    struct probe probe = {.gated = true};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    ms_id ids[2] = {schedule(scheduler, &probe)};
    const ms_start_options options = MS_START_OPTIONS_INIT;
    CHECK_OK(ms_scheduler_submit(scheduler, &options, probe_operation, &probe, &ids[1]));
    for (int i = 0; i < 2; i++)
        CHECK_EQ(ms_scheduler_restart(scheduler, ids[i], NULL), MS_INVALID_INPUT);
    gate_open(&probe.gate);
    for (int i = 0; i < 2; i++) {
        CHECK_EQ(final_status(scheduler, ids[i]), MS_STATUS_SUCCEEDED);
        CHECK_EQ(ms_scheduler_restart(scheduler, ids[i], NULL), MS_INVALID_INPUT);
    }
}

RUNTIME_TEST(at_a_full_limit_only_an_unfinished_operation_restarts) {
    struct probe probe = {.parks = true};
    ms_scheduler *scheduler = open_limited_scheduler(1);
    MS_SCOPED(scheduler);
    for (int hours = 0; hours <= 1; hours++) {
        const ms_id first = schedule_after(scheduler, ms_hours(hours), &probe);
        ms_id id = first;
        for (int i = 0; i < 20; i++) CHECK_OK(ms_scheduler_restart(scheduler, id, &id));
        CHECK_EQ(ms_scheduler_restart(scheduler, first, NULL), MS_FULL);
        ms_scheduler_cancel(scheduler, id);
        final_status(scheduler, id);
    }
}

RUNTIME_TEST(a_running_operation_restarts_with_no_history) {
    struct probe probe = {.parks = true};
    ms_scheduler_options options = logging_options();
    options.history_limit = 0;
    ms_scheduler *scheduler = open_scheduler(&options);
    MS_SCOPED(scheduler);
    ms_id id = schedule_after(scheduler, ms_nanos(0), &probe);
    for (unsigned runs = 1; runs <= 3; runs++) {
        await_runs(&probe, runs);
        CHECK_OK(ms_scheduler_restart(scheduler, id, &id));
    }
}

static int restart_a_lingering_operation(void *scheduler) {
    static struct probe probe;
    probe = (struct probe){.parks = true, .lingers = true};
    const ms_id id = schedule_after(scheduler, ms_nanos(0), &probe);
    await_runs(&probe, 1);
    CHECK_OK(ms_scheduler_restart(scheduler, id, NULL));
    CHECK_EQ(LOAD(&probe.ends), 1);
    return MS_OK;
}

RUNTIME_TEST(a_cancelled_caller_still_starts_and_restarts) {
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    CHECK_OK(run_cancelled(restart_a_lingering_operation, scheduler));
}
