/* A bad argument gives the documented error, runs no callback and loses nothing. */
#include "tests/support/fixtures.h"

static void check_untouched(const struct probe *probe) {
    CHECK_EQ(probe->runs + probe->dones + probe->releases, 0);
}

TEST(bad_runtime_options_are_refused) {
    ms_runtime_options bad[6] = {{0}};
    for (size_t i = 1; i < COUNT_OF(bad); i++) bad[i] = test_options(1);
    bad[1].struct_size++;
    bad[2].workers = MS_MAX_WORKERS + 1;
    bad[3].stack_size = MS_MAX_STACK_SIZE + 1;
    bad[4].close_warning = ms_nanos(-1);
    bad[5].clock = (ms_clock_kind)2;
    ms_runtime *runtime = NULL;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_EQ(ms_runtime_create(&bad[i], &runtime), -EINVAL);
    CHECK(runtime == NULL);
    CHECK_EQ(ms_runtime_create(NULL, NULL), -EINVAL);
    CHECK_EQ(ms_runtime_default(NULL), -EINVAL);
}

RUNTIME_TEST(bad_scheduler_options_are_refused) {
    ms_scheduler *scheduler = NULL;
    ms_scheduler_options options = {.limit = 1};
    CHECK_EQ(ms_scheduler_open(test_runtime, &options, &scheduler), -EINVAL);
    options = logging_options();
    options.limit = 0;
    CHECK_EQ(ms_scheduler_open(test_runtime, &options, &scheduler), MS_INVALID_INPUT);
    CHECK_EQ(ms_scheduler_open(test_runtime, NULL, NULL), MS_INVALID_INPUT);
    CHECK(scheduler == NULL);
}

static int open_with_negative_drain(void *unused) {
    (void)unused;
    ms_scheduler_options options = logging_options();
    options.drain = ms_nanos(-1);
    return ms_scheduler_open(test_runtime, &options, &(ms_scheduler *){NULL});
}

static int open_with_negative_timeout(void *unused) {
    (void)unused;
    return ms_group_open(test_runtime, ms_nanos(-1), &(ms_group *){NULL});
}

static int never_called(ms_group *group, void *unused) {
    (void)group, (void)unused;
    FAIL("the body ran");
    return MS_OK;
}

static int scope_with_negative_timeout(void *unused) {
    return ms_with_group(ms_nanos(INT64_MIN), never_called, unused);
}

RUNTIME_TEST(a_negative_drain_or_group_timeout_faults_at_open) {
    CHECK_FAULTS(open_with_negative_drain, NULL, "negative");
    CHECK_FAULTS(open_with_negative_timeout, NULL, "negative");
    CHECK_FAULTS(scope_with_negative_timeout, NULL, "negative");
    if (test_in_task) return;
    CHECK_EQ(open_with_negative_drain(NULL), MS_CRASHED);
    CHECK_EQ(open_with_negative_timeout(NULL), MS_CRASHED);
    CHECK_EQ(diagnostics_with("negative"), 2);
}

RUNTIME_TEST(a_refused_operation_gets_no_id_and_takes_no_capacity) {
    struct probe probe = {0};
    ms_id id = 0;
    ms_scheduler *scheduler = open_limited_scheduler(1);
    MS_SCOPED(scheduler);
    const int results[] = {
        ms_scheduler_start(scheduler, NULL, NULL, &id),
        ms_scheduler_after(scheduler, ms_nanos(0), NULL, NULL, &id),
        ms_scheduler_every(scheduler, ms_nanos(1), NULL, NULL, &id),
        ms_scheduler_submit(scheduler, NULL, NULL, NULL, &id),
        ms_scheduler_after(scheduler, ms_nanos(-1), probe_operation, &probe, &id),
        ms_scheduler_after(scheduler, ms_nanos(INT64_MIN), probe_operation, &probe, &id),
        ms_scheduler_every(scheduler, ms_nanos(0), probe_operation, &probe, &id),
        ms_scheduler_every(scheduler, ms_nanos(-1), probe_operation, &probe, &id),
        ms_scheduler_start(NULL, probe_operation, &probe, &id),
        ms_scheduler_after(NULL, ms_nanos(0), probe_operation, &probe, &id),
        ms_scheduler_every(NULL, ms_nanos(1), probe_operation, &probe, &id),
        ms_scheduler_submit(NULL, NULL, probe_operation, &probe, &id),
        ms_scheduler_restart(NULL, 1, &id),
        ms_scheduler_close(NULL),
    };
    for (size_t i = 0; i < COUNT_OF(results); i++) CHECK_EQ(results[i], MS_INVALID_INPUT);
    CHECK_EQ(id, 0);
    CHECK_EQ(ms_scheduler_count(scheduler).running, 0);
    CHECK_OK(ms_scheduler_start(scheduler, succeed, NULL, NULL));
    CHECK_OK(ms_scheduler_close(scheduler));
    check_untouched(&probe);
}

RUNTIME_TEST(bad_start_options_are_refused_without_a_release) {
    enum {
        NO_INIT,
        STACK,
        DELAY,
        INTERVAL,
        WAIT,
        FOR_BOTH,
        RESULT = FOR_BOTH,
        LATER,
        REPEATS,
        COUNT
    };
    ms_start_options bad[COUNT];
    for (int i = 0; i < COUNT; i++) bad[i] = probe_options();
    bad[NO_INIT].struct_size = 0;
    bad[STACK].stack_size = SIZE_MAX;
    bad[DELAY].delay = bad[INTERVAL].interval = bad[WAIT].admission_wait = ms_nanos(-1);
    bad[RESULT].release_result = increment;
    bad[LATER].delay = bad[REPEATS].interval = ms_nanos(1);

    struct probe probe = {0};
    ms_scheduler *scheduler = open_scheduler(NULL);
    ms_group *group = open_group();
    for (int i = 0; i <= RESULT; i++) {
        CHECK_EQ(ms_scheduler_submit(scheduler, &bad[i], probe_operation, &probe, NULL),
                 i == NO_INIT ? -EINVAL : MS_INVALID_INPUT);
    }
    for (int i = 0; i < COUNT; i++) {
        if (i != RESULT)
            CHECK_EQ(ms_group_submit(group, &bad[i], probe_task, &probe, NULL), -EINVAL);
    }
    CHECK_OK(ms_group_join(group));
    ms_group_destroy(group);
    ms_scheduler_destroy(scheduler);
    check_untouched(&probe);
}

RUNTIME_TEST(bad_group_calls_are_refused_and_leave_the_group_usable) {
    struct probe probe = {0};
    ms_task *task = NULL;
    ms_group *group = open_group();
    MS_SCOPED(group);
    const int results[] = {
        ms_group_open(test_runtime, MS_FOREVER, NULL),
        ms_with_group(MS_FOREVER, NULL, NULL),
        ms_group_set_limit(group, 0),
        ms_group_start(group, NULL, NULL, &task),
        ms_group_try(group, NULL, NULL),
        ms_group_submit(group, NULL, NULL, NULL, &task),
        ms_group_next(group, NULL),
        ms_group_set_limit(NULL, 1),
        ms_group_start(NULL, probe_task, &probe, &task),
        ms_group_try(NULL, probe_operation, &probe),
        ms_group_submit(NULL, NULL, probe_task, &probe, &task),
        ms_group_next(NULL, &task),
        ms_group_join(NULL),
        ms_group_wait(NULL),
        ms_group_close(NULL),
        ms_task_join(NULL, NULL),
    };
    for (size_t i = 0; i < COUNT_OF(results); i++) CHECK_EQ(results[i], -EINVAL);
    CHECK(task == NULL);
    CHECK_OK(ms_group_submit(group, NULL, identity, NULL, NULL));
    CHECK_OK(ms_group_join(group));
    check_untouched(&probe);
}

static void count_range(size_t lo, size_t hi, void *counter) {
    (void)lo, (void)hi;
    increment(counter);
}

static void count_fold(size_t lo, size_t hi, void *accumulator, void *counter) {
    (void)accumulator;
    count_range(lo, hi, counter);
}

static void count_combine(void *left, const void *right, void *counter) {
    (void)left, (void)right;
    increment(counter);
}

RUNTIME_TEST(bad_scope_and_fork_calls_are_refused) {
    unsigned runs = 0;
    int sum = 5;
    const int results[] = {
        ms_run(test_runtime, NULL, NULL),
        ms_shielded(NULL, NULL),
        ms_with_timeout(MS_FOREVER, NULL, NULL),
        ms_with_timeout(ms_nanos(-1), count_run, &runs),
        ms_parallel_invoke(NULL, NULL, increment, &runs),
        ms_parallel_invoke(increment, &runs, NULL, NULL),
        ms_parallel_for(0, 1, NULL, NULL),
        ms_parallel_for(2, 1, count_range, &runs),
        ms_parallel_reduce(2, 1, &sum, sizeof sum, count_fold, count_combine, &runs),
        ms_parallel_reduce(0, 9, NULL, sizeof sum, count_fold, count_combine, &runs),
        ms_parallel_reduce(0, 9, &sum, 0, count_fold, count_combine, &runs),
        ms_parallel_reduce(0, 9, &sum, MS_MAX_ACCUMULATOR_SIZE + 1, count_fold, count_combine,
                           &runs),
        ms_parallel_reduce(0, 9, &sum, sizeof sum, NULL, count_combine, &runs),
        ms_parallel_reduce(0, 9, &sum, sizeof sum, count_fold, NULL, &runs),
    };
    for (size_t i = 0; i < COUNT_OF(results); i++) CHECK_EQ(results[i], -EINVAL);
    CHECK_EQ(runs, 0);
    CHECK_EQ(sum, 5);
}

RUNTIME_TEST(calls_with_no_error_to_give_ignore_null) {
    ms_runtime_destroy(NULL);
    ms_runtime_dump(test_runtime, NULL);
    ms_scheduler_cancel(NULL, 1);
    ms_scheduler_cancel_all(NULL);
    ms_scheduler_shutdown(NULL);
    ms_scheduler_destroy(NULL);
    ms_group_cancel(NULL);
    ms_group_fail(NULL, -EIO);
    ms_group_destroy(NULL);
    ms_task_release(NULL);
    CHECK_EQ(ms_scheduler_status(NULL, 1), MS_STATUS_UNKNOWN);
    CHECK_EQ(ms_scheduler_count(NULL).running, 0);
    CHECK(ms_group_failure(NULL) == NULL);
    CHECK_EQ(ms_task_id(NULL), 0);
}

RUNTIME_TEST(huge_limits_and_durations_mean_what_they_say) {
    struct probe probe = {0};
    ms_scheduler_options options = logging_options();
    options.limit = options.history_limit = SIZE_MAX - 1;
    options.drain = ms_nanos(INT64_MAX - 1);
    ms_scheduler *scheduler = open_scheduler(&options);
    MS_SCOPED(scheduler);
    const ms_id id = schedule_after(scheduler, ms_millis(1), &probe);
    CHECK_OK(ms_scheduler_close(scheduler));
    CHECK_EQ(ms_scheduler_status(scheduler, id), MS_STATUS_SUCCEEDED);

    ms_group *group = NULL;
    REQUIRE_OK(ms_group_open(test_runtime, options.drain, &group));
    MS_SCOPED(group);
    CHECK_OK(ms_group_set_limit(group, SIZE_MAX - 1));
    spawn(group, &(struct probe){.lingers = true});
    CHECK_OK(ms_group_join(group));
}
