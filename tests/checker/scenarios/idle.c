/* Workers that go to sleep, against those who have work for them. */
#include "executor/lane.h"
#include "tests/checker/scenarios/stage.h"

static uint32_t first_ran, second_ran, third_ran;

/* The second start meets the worker anywhere on its way back to sleep. */
static void submit_twice(unsigned workers) {
    start_runtime(workers);
    ms_scheduler *scheduler = open_scheduler(NULL);
    begin_exploring();
    EXPECT_OK(ms_scheduler_start(scheduler, raise_flag_in_task, &first_ran, NULL));
    await_flag(&first_ran);
    EXPECT_OK(ms_scheduler_start(scheduler, raise_flag_in_task, &second_ran, NULL));
    await_flag(&second_ran);
}

SCENARIO(idle_one_worker_misses_no_job, .preemptions = 3, .free_picks = ANY_NUMBER) {
    submit_twice(1);
}

SCENARIO(idle_two_workers_miss_no_job, .preemptions = 2) {
    submit_twice(2);
}

/* After a long sleep one worker is woken and the other nudged. Either may get the job. */
SCENARIO(idle_a_nudged_worker_leaves_the_counts_right, .preemptions = 2) {
    start_runtime(2);
    ms_scheduler *scheduler = open_scheduler(NULL);
    EXPECT_OK(ms_sleep(SOON));
    EXPECT_OK(ms_scheduler_start(scheduler, raise_flag_in_task, &first_ran, NULL));
    EXPECT_OK(ms_sleep(SOON));
    begin_exploring();
    EXPECT_OK(ms_scheduler_start(scheduler, raise_flag_in_task, &second_ran, NULL));
    await_flag(&second_ran);
    EXPECT_OK(ms_scheduler_start(scheduler, raise_flag_in_task, &third_ran, NULL));
    await_flag(&third_ran);
}

static int hold_the_worker(void *flag) {
    await_flag(flag);
    return MS_OK;
}

/* Nobody is woken for the second job while the first one's worker still searches. */
SCENARIO(idle_the_last_searcher_wakes_another, .preemptions = 2) {
    start_runtime(2);
    ms_group *group = open_group(MS_FOREVER);
    begin_exploring();
    EXPECT_OK(ms_group_try(group, hold_the_worker, &second_ran));
    EXPECT_OK(ms_group_try(group, raise_flag_in_task, &second_ran));
    await_flag(&second_ran);
}

static int start_a_child_and_hold_the_worker(void *group) {
    EXPECT_OK(ms_group_try(group, raise_flag_in_task, &first_ran));
    return hold_the_worker(&first_ran);
}

SCENARIO(idle_a_busy_workers_child_is_stolen, .preemptions = 2) {
    start_runtime(2);
    ms_group *group = open_group(MS_FOREVER);
    begin_exploring();
    EXPECT_OK(ms_group_try(group, start_a_child_and_hold_the_worker, group));
    await_flag(&first_ran);
}

static void go_private(void) {
    for (int i = 0; i < 2; i++) ms__bias_review(&ms__current()->lane->bias);
}

static int go_private_and_start_a_child(void *group) {
    go_private();
    raise_flag(&second_ran);
    return start_a_child_and_hold_the_worker(group);
}

/* The other worker goes back to sleep just as the child is pushed. */
SCENARIO(idle_a_private_workers_child_is_stolen, .preemptions = 2) {
    start_runtime(2);
    ms_group *group = open_group(MS_FOREVER);
    EXPECT_OK(ms_group_try(group, hold_the_worker, &second_ran));
    begin_exploring();
    EXPECT_OK(ms_group_try(group, go_private_and_start_a_child, group));
    await_flag(&first_ran);
}

static int await_completion(void *completion) {
    raise_flag(&first_ran);
    EXPECT_OK(ms_completion_await(completion, MS_FOREVER, NULL));
    return raise_flag_in_task(&second_ran);
}

SCENARIO(idle_a_pinned_task_wakes_its_own_worker, .preemptions = 2) {
    start_runtime(2);
    ms_scheduler *scheduler = open_scheduler(NULL);
    ms_completion *completion;
    EXPECT_OK(ms_completion_create(&completion));
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.pinned = true;
    begin_exploring();
    EXPECT_OK(ms_scheduler_submit(scheduler, &options, await_completion, completion, NULL));
    await_flag(&first_ran);
    ms_completion_complete(completion, NULL);
    await_flag(&second_ran);
}

static ms_completion *gate;

static int go_private_and_yield(void *flag) {
    await_flag(&first_ran);
    go_private();
    ms_yield_now();
    return raise_flag_in_task(flag);
}

static int start_a_yielder_and_later_hold_the_worker(void *group) {
    EXPECT_OK(ms_group_try(group, go_private_and_yield, &second_ran));
    EXPECT_OK(ms_completion_await(gate, MS_FOREVER, NULL));
    return hold_the_worker(&second_ran);
}

/* Nobody but its own worker is told of a pinned task. */
SCENARIO(idle_a_task_that_yields_to_a_pinned_one_is_stolen, .preemptions = 2) {
    start_runtime(2);
    ms_group *group = open_group(MS_FOREVER);
    EXPECT_OK(ms_completion_create(&gate));
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.pinned = true;
    EXPECT_OK(ms_group_try_with(group, &options, start_a_yielder_and_later_hold_the_worker, group));
    begin_exploring();
    ms_completion_complete(gate, NULL);
    raise_flag(&first_ran);
    await_flag(&second_ran);
}

SCENARIO(idle_shutdown_reaches_every_thread, .preemptions = 2) {
    start_runtime(2);
    int runs = 0;
    begin_exploring();
    EXPECT_OK(ms_run(runtime, count_run, &runs));
    EXPECT(runs == 1);
    ms_runtime_destroy(runtime);
}

static void *complete_once_awaited(void *completion) {
    await_flag(&first_ran);
    ms_completion_complete(completion, NULL);
    return NULL;
}

SCENARIO(idle_shutdown_waits_for_a_foreign_waker, .preemptions = 2) {
    start_runtime(1);
    ms_completion *completion;
    EXPECT_OK(ms_completion_create(&completion));
    spawn(complete_once_awaited, completion);
    begin_exploring();
    EXPECT_OK(ms_run(runtime, await_completion, completion));
    ms_runtime_destroy(runtime);
}

/* A stack of another size is shared when its task ends, which calls for a trim a second later. */
SCENARIO(idle_a_sleeper_wakes_while_it_is_trimmed, .preemptions = 1, .free_picks = 1) {
    start_runtime(1);
    ms_scheduler *scheduler = open_scheduler(NULL);
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.stack_size = 64 << 10;
    EXPECT_OK(ms_scheduler_submit(scheduler, &options, raise_flag_in_task, &first_ran, NULL));
    begin_exploring();
    EXPECT_OK(ms_sleep(ms_seconds(1)));
    EXPECT_OK(ms_scheduler_submit(scheduler, &options, raise_flag_in_task, &second_ran, NULL));
    await_flag(&second_ran);
}

static int sleep_twice(void *unused) {
    (void)unused;
    EXPECT_OK(ms_sleep(SOON));
    raise_flag(&first_ran);
    return ms_sleep(ms_micros(100));
}

/* The second sleep falls in the timer thread's rest, so the worker sleeps with a deadline. */
SCENARIO(idle_a_timed_sleep_ends_once, .preemptions = 2) {
    start_runtime(1);
    ms_group *group = open_group(MS_FOREVER);
    begin_exploring();
    EXPECT_OK(ms_group_try(group, sleep_twice, NULL));
    await_flag(&first_ran);
    EXPECT_OK(ms_group_try(group, raise_flag_in_task, &second_ran));
    EXPECT_OK(ms_group_join(group));
    EXPECT_OK(ms_scheduler_start(open_scheduler(NULL), raise_flag_in_task, &third_ran, NULL));
    await_flag(&third_ran);
}
