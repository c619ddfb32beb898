/* Events that arrive together. Each round shifts them against each other by a random moment. */
#include "tests/support/fixtures.h"

static uint64_t seeds; /* atomic */

static ms_duration a_moment(void) {
    uint64_t random = FETCH_ADD(&seeds, 1);
    return ms_nanos(1 + (int64_t)(next_random(&random) % 100000));
}

static int sleep_a_moment(void *unused) {
    (void)unused;
    return ms_sleep(a_moment());
}

static void wait_with_a_timeout(void *unused) {
    const int result = ms_with_timeout(a_moment(), sleep_a_moment, unused);
    CHECK(result == MS_OK || result == MS_TIMEOUT || (result == MS_CANCELLED && ms_is_cancelled()));
}

/* A second wake of the first wait would end the next one early. */
static int wait_and_wait_again(void *unused) {
    CHECK_OK(ms_parallel_invoke(wait_with_a_timeout, unused, wait_with_a_timeout, unused));
    const ms_mark before = ms_clock_mark();
    pass_time(ms_micros(100));
    CHECK_GE(ms_clock_elapsed_since(before).ns, ms_micros(100).ns);
    return MS_OK;
}

RUNTIME_TEST(a_timeout_a_cancel_and_the_awaited_event_wake_a_task_once) {
    for (size_t round = scaled(100) + 10; round; round--) {
        ms_group *group = NULL;
        REQUIRE_OK(ms_group_open(test_runtime, ms_duration_mul(a_moment(), 3), &group));
        MS_SCOPED(group);
        for (int i = 0; i < 8; i++) CHECK_OK(ms_group_try(group, wait_and_wait_again, NULL));
        sleep_a_moment(NULL);
        if (round % 2) ms_group_cancel(group);
        const int result = ms_group_join(group);
        CHECK(result == MS_TIMEOUT || result == (round % 2 ? MS_CANCELLED : MS_OK));
    }
}

struct market {
    ms_scheduler *scheduler;
    struct probe probe;
    unsigned submitted, restarted; /* atomic */
    ms_id latest;                  /* atomic */
};

/* False once the scheduler has closed. */
static bool use_somehow(struct market *market, uint64_t choice) {
    ms_id id = LOAD(&market->latest);
    int result = MS_OK;
    if (choice % 8 < 4) {
        ms_start_options options = probe_options();
        if (choice % 8 == 1) options.delay = a_moment();
        if (choice % 8 == 2) options.interval = a_moment();
        if (choice % 8 == 3) options.admission_wait = a_moment();
        result = ms_scheduler_submit(market->scheduler, &options, succeed, &market->probe, &id);
        if (result == MS_OK) increment(&market->submitted);
    } else if (choice % 8 == 4) {
        result = ms_scheduler_restart(market->scheduler, id, &id);
        if (result == MS_OK) increment(&market->restarted);
    } else if (choice % 128 == 5) {
        ms_scheduler_cancel_all(market->scheduler);
    } else {
        ms_scheduler_cancel(market->scheduler, id);
        CHECK(ms_scheduler_status(market->scheduler, id) != MS_STATUS_FAILED);
    }
    STORE(&market->latest, id);
    CHECK(result == MS_OK || result == MS_FULL || result == MS_CLOSED ||
          result == MS_INVALID_INPUT);
    return result != MS_CLOSED;
}

static void *use_then_close(void *arg) {
    struct market *market = arg;
    uint64_t random = FETCH_ADD(&seeds, 1);
    for (int i = 0; i < 200 && use_somehow(market, next_random(&random)); i++) {
        if (i % 16 == 0) ms_yield_now();
    }
    CHECK_OK(ms_scheduler_close(market->scheduler));
    CHECK_EQ(ms_scheduler_count(market->scheduler).running, 0);
    return NULL;
}

THREAD_TEST(close_may_race_with_any_call_and_each_accepted_operation_ends_once) {
    const size_t histories[] = {MS_UNBOUNDED, 0, 3};
    for (size_t round = 0; round < scaled(60) + 12; round++) {
        ms_scheduler_options options = logging_options();
        options.limit = round % 2 ? 6 : MS_UNBOUNDED;
        options.history_limit = histories[round % 3];
        options.drain = round % 4 < 2 ? a_moment() : ms_nanos(0);
        struct market market = {.scheduler = open_scheduler(&options)};
        MS_SCOPED(market.scheduler);
        ms_group *users = open_group();
        MS_SCOPED(users);
        const pthread_t thread = start_thread(use_then_close, &market);
        for (int i = 0; i < 3; i++) CHECK_OK(ms_group_start(users, use_then_close, &market, NULL));
        use_then_close(&market);
        join_thread(thread);
        CHECK_OK(ms_group_join(users));
        const ms_scheduler_counts counts = ms_scheduler_count(market.scheduler);
        CHECK_EQ(counts.succeeded + counts.cancelled, market.submitted + market.restarted);
        CHECK_EQ(market.probe.dones, market.submitted + market.restarted);
        CHECK_EQ(market.probe.releases, market.submitted);
    }
}

RUNTIME_TEST(a_cancel_that_races_with_the_end_leaves_one_status_for_good) {
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    for (size_t round = scaled(200) + 10; round; round--) {
        struct probe probe = {0};
        const ms_id id = schedule_after(scheduler, a_moment(), &probe);
        sleep_a_moment(NULL);
        ms_scheduler_cancel(scheduler, id);
        const bool in_time = ms_scheduler_status(scheduler, id) != MS_STATUS_SUCCEEDED;
        CHECK_EQ(final_status(scheduler, id), in_time ? MS_STATUS_CANCELLED : MS_STATUS_SUCCEEDED);
        CHECK(probe.runs == 1 || (in_time && probe.runs == 0));
    }
}

struct harvest {
    ms_group *group;
    unsigned started, values; /* atomic */
};

static void *start_and_drop_handles(void *arg) {
    struct harvest *harvest = arg;
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.release_result = increment;
    for (size_t i = 0; i < scaled(2000); i++) {
        ms_task *task = NULL;
        REQUIRE_OK(ms_group_submit(harvest->group, &options, identity, &harvest->values, &task));
        increment(&harvest->started);
        if (i % 64 == 0 && CHECK_OK(ms_task_join(task, &(void *){NULL})))
            increment(&harvest->values);
        if (i % 2) ms_task_release(task);
    }
    return NULL;
}

THREAD_TEST(threads_may_start_join_and_release_in_one_group_and_no_value_is_lost) {
    struct harvest harvest = {.group = open_group()};
    run_on_threads(4, start_and_drop_handles, &harvest);
    CHECK_OK(ms_group_join(harvest.group));
    ms_group_destroy(harvest.group);
    CHECK_EQ(harvest.values, harvest.started);
}

static int run_a_sleeper(void *unused) {
    return ms_run(NULL, sleep_forever, unused);
}

RUNTIME_TEST(a_cancel_reaches_tasks_and_groups_that_are_just_beginning) {
    for (size_t round = scaled(50) + 5; round; round--) {
        ms_group *group = open_group();
        MS_SCOPED(group);
        for (int i = 0; i < 100; i++)
            CHECK_OK(ms_group_try(group, i % 2 ? run_a_sleeper : sleep_forever, NULL));
        sleep_a_moment(NULL);
        ms_group_cancel(group);
        CHECK_EQ(ms_group_join(group), MS_CANCELLED);
    }
}

THREAD_TEST(a_runtime_may_be_destroyed_as_work_arrives_and_workers_fall_asleep) {
    const ms_runtime_options runtime_options = test_options(test_workers);
    const ms_start_options options = probe_options();
    for (size_t round = scaled(60) + 5; round; round--) {
        struct probe probe = {0};
        ms_group *group = open_group();
        for (int i = 0; i < 3; i++) {
            CHECK_OK(ms_group_submit(group, &options, identity, &probe, NULL));
            compute_for(ms_nanos(a_moment().ns / 4));
        }
        stop_test_runtime();
        CHECK_EQ(probe.releases, 3);
        start_test_runtime(&runtime_options);
    }
}
