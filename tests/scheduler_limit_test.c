/* Scheduler: the admission limit and the history limit. */
#include "tests/support/fixtures.h"

RUNTIME_TEST(a_full_scheduler_refuses_at_once_and_runs_nothing) {
    struct probe holder = {.parks = true};
    struct probe refused = {0};
    const ms_start_options options = probe_options();
    ms_scheduler *scheduler = open_limited_scheduler(2);
    schedule_running(scheduler, &holder);
    schedule(scheduler, &holder);
    CHECK_EQ(ms_scheduler_start(scheduler, probe_operation, &refused, NULL), MS_FULL);
    CHECK_EQ(ms_scheduler_after(scheduler, ms_nanos(0), probe_operation, &refused, NULL), MS_FULL);
    CHECK_EQ(ms_scheduler_every(scheduler, ms_nanos(1), probe_operation, &refused, NULL), MS_FULL);
    CHECK_EQ(ms_scheduler_submit(scheduler, &options, probe_operation, &refused, NULL), MS_FULL);
    ms_scheduler_destroy(scheduler);
    CHECK_EQ(refused.runs + refused.dones + refused.releases, 0);
}

RUNTIME_TEST(a_waiting_operation_holds_capacity_until_it_is_cancelled) {
    struct probe probe = {0};
    ms_scheduler *scheduler = open_limited_scheduler(1);
    MS_SCOPED(scheduler);
    for (int i = 0; i < 4; i++) {
        const ms_id id = (i % 2 ? schedule_after : schedule_every)(scheduler, ms_hours(1), &probe);
        CHECK_EQ(ms_scheduler_status(scheduler, id), MS_STATUS_RUNNING);
        CHECK_EQ(ms_scheduler_start(scheduler, succeed, NULL, NULL), MS_FULL);
        ms_scheduler_cancel(scheduler, id);
        CHECK_EQ(final_status(scheduler, id), MS_STATUS_CANCELLED);
    }
}

RUNTIME_TEST(capacity_is_free_by_the_time_a_final_status_shows) {
    struct probe probe = {0};
    ms_scheduler *scheduler = open_limited_scheduler(1);
    MS_SCOPED(scheduler);
    for (size_t i = scaled(500); i; i--) {
        CHECK_EQ(final_status(scheduler, schedule(scheduler, &probe)), MS_STATUS_SUCCEEDED);
    }
}

RUNTIME_TEST(a_closed_scheduler_says_closed_rather_than_full) {
    struct probe probe = {.gated = true};
    ms_scheduler *scheduler = open_limited_scheduler(1);
    MS_SCOPED(scheduler);
    schedule_running(scheduler, &probe);
    ms_scheduler_shutdown(scheduler);
    CHECK_EQ(ms_scheduler_start(scheduler, succeed, NULL, NULL), MS_CLOSED);
    gate_open(&probe.gate);
}

struct contest {
    ms_scheduler *scheduler;
    unsigned accepted; /* atomic */
};

static void *contend(void *arg) {
    struct contest *contest = arg;
    for (int i = 0; i < 200; i++) {
        const int result = ms_scheduler_after(contest->scheduler, ms_hours(1), succeed, NULL, NULL);
        if (result == MS_OK) increment(&contest->accepted);
        CHECK(result == MS_OK || result == MS_FULL);
    }
    return NULL;
}

THREAD_TEST(racing_submitters_get_exactly_the_limit) {
    struct contest contest = {open_limited_scheduler(501), 0};
    MS_SCOPED(contest.scheduler);
    run_on_threads(4, contend, &contest);
    CHECK_EQ(contest.accepted, 501);
}

static int submit_waiting(ms_scheduler *scheduler, ms_duration wait) {
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.admission_wait = wait;
    return ms_scheduler_submit(scheduler, &options, succeed, NULL, NULL);
}

static int submit_patiently(void *scheduler) {
    return submit_waiting(scheduler, MS_FOREVER);
}

RUNTIME_TEST(an_admission_wait_takes_each_place_that_frees) {
    ms_scheduler *scheduler = open_limited_scheduler(1);
    MS_SCOPED(scheduler);
    ms_group *group = open_group();
    MS_SCOPED(group);
    for (int i = 0; i < 50; i++) CHECK_OK(ms_group_try(group, submit_patiently, scheduler));
    for (int i = 0; i < 50; i++) CHECK_OK(submit_patiently(scheduler));
    CHECK_OK(ms_group_join(group));
    WAIT_UNTIL(ms_scheduler_count(scheduler).succeeded == 100);
}

RUNTIME_TEST(an_admission_wait_ends_with_full_cancelled_or_closed) {
    struct probe holder = {.gated = true};
    ms_scheduler *scheduler = open_limited_scheduler(1);
    MS_SCOPED(scheduler);
    schedule_running(scheduler, &holder);
    const ms_mark before = ms_clock_mark();
    CHECK_EQ(submit_waiting(scheduler, ms_millis(2)), MS_FULL);
    CHECK_GE(ms_clock_elapsed_since(before).ns, ms_millis(2).ns);
    CHECK_EQ(ms_with_timeout(ms_millis(1), submit_patiently, scheduler), MS_TIMEOUT);

    ms_group *group = open_group();
    MS_SCOPED(group);
    CHECK_OK(ms_group_try(group, submit_patiently, scheduler));
    await_parked(1);
    ms_scheduler_shutdown(scheduler);
    CHECK_EQ(ms_group_join(group), MS_CLOSED);
    gate_open(&holder.gate);
}

static ms_scheduler *open_with_history(size_t history_limit) {
    ms_scheduler_options options = logging_options();
    options.history_limit = history_limit;
    return open_scheduler(&options);
}

/* Returns once the operation has had its turn in the history. */
static ms_id run_to_end(ms_scheduler *scheduler, ms_duration delay) {
    struct probe probe = {0};
    ms_start_options options = probe_options();
    options.release = NULL;
    options.delay = delay;
    ms_id id = 0;
    REQUIRE_OK(ms_scheduler_submit(scheduler, &options, probe_operation, &probe, &id));
    WAIT_UNTIL(LOAD(&probe.dones));
    return id;
}

RUNTIME_TEST(a_history_of_zero_forgets_an_operation_when_it_ends) {
    struct probe probe = {.gated = true};
    ms_scheduler *scheduler = open_with_history(0);
    MS_SCOPED(scheduler);
    const ms_id ids[] = {schedule(scheduler, &probe),
                         schedule_after(scheduler, ms_nanos(1), &probe)};
    await_runs(&probe, 2);
    for (int i = 0; i < 2; i++) CHECK_EQ(ms_scheduler_status(scheduler, ids[i]), MS_STATUS_RUNNING);
    gate_open(&probe.gate);
    for (int i = 0; i < 2; i++) {
        CHECK_EQ(final_status(scheduler, ids[i]), MS_STATUS_UNKNOWN);
        CHECK_EQ(ms_scheduler_restart(scheduler, ids[i], NULL), MS_INVALID_INPUT);
    }
}

RUNTIME_TEST(the_history_keeps_only_the_most_recent) {
    enum { KEPT = 3, COUNT = 40 };
    ms_id ids[COUNT];
    ms_scheduler *scheduler = open_with_history(KEPT);
    MS_SCOPED(scheduler);
    for (int i = 0; i < COUNT; i++) {
        ids[i] = run_to_end(scheduler, ms_nanos(i % 2));
        for (int j = 0; j <= i; j++) {
            CHECK_EQ(ms_scheduler_status(scheduler, ids[j]),
                     i - j < KEPT ? MS_STATUS_SUCCEEDED : MS_STATUS_UNKNOWN);
        }
    }
    CHECK_EQ(ms_scheduler_restart(scheduler, ids[1], NULL), MS_INVALID_INPUT);
}

RUNTIME_TEST(eviction_goes_by_finishing_order_and_spares_running_operations) {
    struct probe slow = {.gated = true};
    ms_scheduler *scheduler = open_with_history(1);
    MS_SCOPED(scheduler);
    const ms_id first = schedule_running(scheduler, &slow);
    for (size_t i = scaled(5000); i; i--)
        CHECK_OK(ms_scheduler_start(scheduler, succeed, NULL, &(ms_id){0}));
    WAIT_UNTIL(ms_scheduler_count(scheduler).running == 1);
    const ms_id last = run_to_end(scheduler, ms_nanos(0));
    CHECK_EQ(ms_scheduler_status(scheduler, first), MS_STATUS_RUNNING);
    gate_open(&slow.gate);
    CHECK(final_status(scheduler, first) != MS_STATUS_CANCELLED);
    CHECK_OK(ms_scheduler_close(scheduler));
    CHECK_EQ(ms_scheduler_status(scheduler, first), MS_STATUS_SUCCEEDED);
    CHECK_EQ(ms_scheduler_status(scheduler, last), MS_STATUS_UNKNOWN);
}

RUNTIME_TEST(an_operation_whose_id_nobody_got_takes_no_place_in_the_history) {
    ms_scheduler *scheduler = open_with_history(1);
    MS_SCOPED(scheduler);
    const ms_id id = run_to_end(scheduler, ms_nanos(0));
    CHECK_OK(ms_scheduler_start(scheduler, succeed, NULL, NULL));
    CHECK_OK(ms_scheduler_after(scheduler, ms_nanos(1), succeed, NULL, NULL));
    WAIT_UNTIL(ms_scheduler_count(scheduler).succeeded == 3);
    CHECK_OK(ms_scheduler_close(scheduler));
    CHECK_EQ(ms_scheduler_status(scheduler, id), MS_STATUS_SUCCEEDED);
}

RUNTIME_TEST(a_restartable_operation_is_released_when_its_last_id_leaves_the_history) {
    struct probe probe = {0};
    ms_start_options options = probe_options();
    options.delay = ms_nanos(1);
    ms_scheduler *scheduler = open_with_history(2);
    ms_id id = 0;
    CHECK_OK(ms_scheduler_submit(scheduler, &options, probe_operation, &probe, &id));
    WAIT_UNTIL(LOAD(&probe.dones) == 1);
    CHECK_OK(ms_scheduler_restart(scheduler, id, &id));
    WAIT_UNTIL(LOAD(&probe.dones) == 2);
    run_to_end(scheduler, ms_nanos(0));
    CHECK_EQ(LOAD(&probe.releases), 0);
    run_to_end(scheduler, ms_nanos(0));
    WAIT_UNTIL(LOAD(&probe.releases));
    ms_scheduler_destroy(scheduler);
    CHECK_EQ(probe.releases, 1);
}
