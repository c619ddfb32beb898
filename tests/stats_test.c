/* A runtime's statistics, and a scheduler's. */
#include "tests/support/fixtures.h"
#include "tests/support/virtual.h"

static ms_runtime_stats stats(void) {
    ms_runtime_stats read = MS_RUNTIME_STATS_INIT;
    REQUIRE_OK(ms_runtime_read_stats(test_runtime, &read));
    return read;
}

THREAD_TEST(tasks_are_counted_as_they_begin_park_wake_and_finish) {
    enum { SLEEPERS = 100 };
    ms_group *group = open_group();
    for (int i = 0; i < SLEEPERS; i++) CHECK_OK(ms_group_try(group, sleep_forever, NULL));
    WAIT_UNTIL(stats().tasks_parked == SLEEPERS && stats().tasks_running == 0);
    ms_runtime_stats now = stats();
    CHECK_EQ(now.workers, test_workers);
    CHECK_EQ(now.tasks_begun, SLEEPERS);
    CHECK_EQ(now.stacks_in_use, SLEEPERS);
    CHECK_EQ(now.tasks_ready + now.wakes + now.tasks_finished + now.stacks_idle, 0);
    WAIT_UNTIL(stats().sleeps > 0);
    ms_group_destroy(group);
    now = stats();
    CHECK_EQ(now.tasks_finished, SLEEPERS);
    CHECK_EQ(now.parks, SLEEPERS);
    CHECK_EQ(now.wakes, SLEEPERS);
    CHECK_EQ(now.tasks_parked + now.stacks_in_use, 0);
    CHECK_GE(now.stacks_idle, 1);
}

enum { BEYOND_A_QUEUE = 5000 };

static void *start_many(void *group) {
    for (int i = 0; i < BEYOND_A_QUEUE; i++) CHECK_OK(ms_group_try(group, succeed, NULL));
    return NULL;
}

SERIAL_TEST(queue_depths_are_exact_beyond_the_size_of_a_queue) {
    ms_group *group = open_group();
    MS_SCOPED(group);
    start_many(group);
    run_on_threads(1, start_many, group);
    const ms_runtime_stats now = stats();
    CHECK_EQ(now.tasks_running, 1);
    CHECK_EQ(now.tasks_ready, 2 * BEYOND_A_QUEUE);
    CHECK_EQ(now.tasks_injected, BEYOND_A_QUEUE);
    CHECK_EQ(now.deepest_queue, BEYOND_A_QUEUE);
    CHECK_OK(ms_group_join(group));
    CHECK_EQ(stats().tasks_ready, 0);
}

static void *cancel_group(void *group) {
    ms_group_cancel(group);
    return NULL;
}

SERIAL_TEST(a_pinned_task_that_another_thread_woke_is_ready) {
    struct probe probe = {.parks = true};
    ms_start_options pinned = MS_START_OPTIONS_INIT;
    pinned.pinned = true;
    ms_group *group = open_group();
    CHECK_OK(ms_group_submit(group, &pinned, probe_task, &probe, NULL));
    await_parked(1);
    run_on_threads(1, cancel_group, group);
    CHECK_EQ(stats().tasks_ready, 1);
    ms_group_destroy(group);
    CHECK_EQ(stats().tasks_ready, 0);
}

TEST_ON(a_child_that_another_worker_takes_is_a_steal, TWO_WORKERS | FROM_TASK) {
    const uint64_t before = stats().steals;
    struct probe probe = {0};
    ms_group *group = open_group();
    MS_SCOPED(group);
    spawn(group, &probe);
    SPIN_UNTIL(LOAD(&probe.ends));
    CHECK_EQ(stats().steals, before + 1);
}

static int compute_and_watch(void *unused) {
    (void)unused;
    const ms_duration before = stats().busy_time;
    compute_for(ms_millis(5));
    CHECK_GE(stats().busy_time.ns - before.ns, ms_millis(5).ns);
    return MS_OK;
}

static bool busy_time_stands_still(void) {
    const ms_duration before = stats().busy_time;
    pass_time(ms_millis(1));
    return stats().busy_time.ns == before.ns;
}

THREAD_TEST(busy_time_grows_while_a_task_runs_and_only_then) {
    CHECK_OK(ms_run(test_runtime, compute_and_watch, NULL));
    WAIT_UNTIL(busy_time_stands_still());
    CHECK_GE(stats().busy_time.ns, ms_millis(5).ns);
}

VIRTUAL_TEST(a_virtual_clock_fires_every_timer_on_time) {
    for (int i = 0; i < 3; i++) CHECK_OK(ms_sleep(ms_hours(1)));
    const ms_runtime_stats now = stats();
    CHECK_EQ(now.timers_fired, 3);
    CHECK_EQ(now.timer_lateness[0], 3);
    CHECK_EQ(now.total_timer_lateness.ns, 0);
}

TEST_ON(a_real_timer_is_late_by_what_its_bucket_says, ANY_WORKERS | FROM_TASK | NO_SPARES) {
    CHECK_OK(ms_sleep(ms_millis(1)));
    WAIT_UNTIL(stats().total_timer_lateness.ns > 0);
    const ms_runtime_stats now = stats();
    const ms_duration total_after = stats().total_timer_lateness;
    int64_t least = 0;
    for (int i = 1; i < MS_LATENESS_BUCKETS; i++)
        least += (int64_t)now.timer_lateness[i] * ms_micros(4 << 2 * i).ns;
    CHECK_GE(now.timers_fired, 1);
    CHECK_LE(least, total_after.ns);
}

static int block_at_gate(void *probe) {
    return ms_blocking(probe_operation, probe);
}

TEST(blocking_calls_that_have_no_thread_are_counted) {
    ms_runtime_options options = test_options(1);
    options.blocking_threads = 1;
    start_test_runtime(&options);
    struct probe probe = {.gated = true};
    ms_group *group = open_group();
    MS_SCOPED(group);
    for (int i = 0; i < 3; i++) CHECK_OK(ms_group_try(group, block_at_gate, &probe));
    gate_await_arrivals(&probe.gate, 1);
    await_parked(3);
    CHECK_EQ(stats().blocking_threads, 1);
    CHECK_EQ(stats().blocking_queued, 2);
    gate_open(&probe.gate);
}

static void report_at_gate(const ms_failure *failure, void *gate) {
    (void)failure;
    gate_pass(gate);
}

RUNTIME_TEST(a_scheduler_counts_its_rejections_and_queued_reports) {
    struct gate gate = {0};
    ms_scheduler_options options = MS_SCHEDULER_OPTIONS_INIT;
    options.limit = 1;
    options.reporter = report_at_gate;
    options.reporter_arg = &gate;
    ms_scheduler *scheduler = open_scheduler(&options);
    MS_SCOPED(scheduler);
    for (int i = 0; i < 2; i++)
        final_status(scheduler, schedule(scheduler, &(struct probe){.result = -EIO}));
    CHECK_EQ(ms_scheduler_count(scheduler).queued_reports, 2);
    gate_open(&gate);
    ms_id id = 0;
    CHECK_OK(ms_scheduler_after(scheduler, ms_hours(1), succeed, NULL, &id));
    CHECK_EQ(ms_scheduler_start(scheduler, succeed, NULL, NULL), MS_FULL);
    CHECK_EQ(ms_scheduler_start(scheduler, NULL, NULL, NULL), MS_INVALID_INPUT);
    CHECK_OK(ms_scheduler_close(scheduler));
    CHECK_EQ(ms_scheduler_start(scheduler, succeed, NULL, NULL), MS_CLOSED);
    CHECK_EQ(ms_scheduler_restart(scheduler, id, NULL), MS_CLOSED);
    CHECK_EQ(ms_scheduler_count(scheduler).rejected, 3);
    CHECK_EQ(ms_scheduler_count(scheduler).queued_reports, 0);
}

RUNTIME_TEST(bad_arguments_and_a_full_stream_give_errors) {
    CHECK_EQ(ms_runtime_read_stats(test_runtime, NULL), -EINVAL);
    CHECK_EQ(ms_runtime_read_stats(test_runtime, &(ms_runtime_stats){0}), -EINVAL);
    CHECK_EQ(ms_runtime_write_metrics(test_runtime, NULL), -EINVAL);
    char little[16];
    FILE *full = fmemopen(little, sizeof little, "w");
    MS_DEFER(fclose, full);
    CHECK_EQ(ms_runtime_write_metrics(test_runtime, full), -EIO);
    CHECK_EQ(ms_runtime_trace_stop(test_runtime, full), -EINVAL);
    CHECK_EQ(ms_runtime_trace_start(test_runtime, SIZE_MAX), -ENOMEM);
    CHECK_OK(ms_runtime_trace_start(test_runtime, 1));
    CHECK_EQ(ms_runtime_trace_start(test_runtime, 1), -EALREADY);
    clearerr(full);
    CHECK_EQ(ms_runtime_trace_stop(test_runtime, full), -EIO);
    CHECK_OK(ms_runtime_trace_start(test_runtime, 0));
}
