/* A task's beginning, waits and end, against a cancel. */
#include "tests/checker/scenarios/stage.h"

static int runs, dones;
static ms_status told;

static void note_done(ms_id id, ms_status status, void *arg) {
    (void)id, (void)arg;
    dones++;
    told = status;
}

static void cancel_an_operation(ms_operation_fn operation, ms_duration delay) {
    start_runtime(1);
    ms_scheduler *scheduler = open_scheduler(NULL);
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.delay = delay;
    options.on_done = note_done;
    ms_id id;
    begin_exploring();
    EXPECT_OK(ms_scheduler_submit(scheduler, &options, operation, &runs, &id));
    ms_scheduler_cancel(scheduler, id);
    const bool was_in_time = ms_scheduler_status(scheduler, id) != MS_STATUS_SUCCEEDED;
    while (ms_scheduler_status(scheduler, id) == MS_STATUS_RUNNING) ms_yield_now();
    EXPECT_OK(ms_scheduler_close(scheduler));
    EXPECT(dones == 1 && told == ms_scheduler_status(scheduler, id));
    EXPECT(was_in_time ? told == MS_STATUS_CANCELLED && runs <= 1 : runs == 1);
    note_outcome(runs + 2 * was_in_time);
}

/* It is cancelled before it begins, while it runs, or too late. */
SCENARIO(task_a_cancel_decides_the_status_or_finds_one, .preemptions = 3, .outcomes = 3) {
    cancel_an_operation(count_run, ms_nanos(0));
}

SCENARIO(task_a_cancel_meets_the_timer, .preemptions = 3, .outcomes = 3) {
    cancel_an_operation(count_run, SOON);
}

SCENARIO(task_a_cancel_ends_its_wait, .preemptions = 3, .outcomes = 1) {
    cancel_an_operation(sleep_until_cancelled, ms_nanos(0));
}

static int sleep_in_a_child(ms_group *group, void *unused) {
    return ms_group_try(group, sleep_until_cancelled, unused);
}

static uint32_t begun;

static int open_an_inner_group(void *unused) {
    raise_flag(&begun);
    return ms_with_group(MS_FOREVER, sleep_in_a_child, unused);
}

static int sleep_in_an_inner_call(void *unused) {
    raise_flag(&begun);
    return ms_with_timeout(MS_FOREVER, sleep_until_cancelled, unused);
}

static void *cancel_once_begun(void *group) {
    await_flag(&begun);
    ms_group_cancel(group);
    return NULL;
}

/* The group is freed while its canceller may still be on the way out. */
static void cancel_a_tree(ms_operation_fn operation) {
    start_runtime(1);
    ms_group *group = open_group(MS_FOREVER);
    const pthread_t canceller = spawn(cancel_once_begun, group);
    begin_exploring();
    EXPECT_OK(ms_group_try(group, operation, NULL));
    EXPECT(ms_group_join(group) == MS_CANCELLED);
    ms_group_destroy(group);
    join(canceller);
}

SCENARIO(task_a_cancel_reaches_a_call_that_is_linking, .preemptions = 2) {
    cancel_a_tree(sleep_in_an_inner_call);
}

/* The call watches the scheduler's flag, which this cancel does not set. */
SCENARIO(task_a_cancel_by_id_reaches_a_call_that_is_linking, .preemptions = 2) {
    start_runtime(1);
    ms_scheduler_options options = MS_SCHEDULER_OPTIONS_INIT;
    options.drain = MS_FOREVER;
    ms_scheduler *scheduler = open_scheduler(&options);
    begin_exploring();
    ms_id id;
    EXPECT_OK(ms_scheduler_start(scheduler, sleep_in_an_inner_call, NULL, &id));
    await_flag(&begun);
    ms_scheduler_cancel(scheduler, id);
    ms_scheduler_destroy(scheduler);
}

SCENARIO(task_a_cancel_reaches_a_group_that_is_linking, .preemptions = 2) {
    cancel_a_tree(open_an_inner_group);
}

/* The third task links to a branch, which the second has made. */
SCENARIO(task_cancel_all_reaches_every_earlier_operation, .preemptions = 2) {
    start_runtime(2);
    ms_scheduler *scheduler = open_scheduler(NULL);
    EXPECT_OK(ms_scheduler_start(scheduler, sleep_until_cancelled, NULL, NULL));
    begin_exploring();
    for (int i = 0; i < 2; i++) {
        EXPECT_OK(ms_scheduler_start(scheduler, sleep_until_cancelled, NULL, NULL));
    }
    ms_scheduler_cancel_all(scheduler);
    while (ms_scheduler_count(scheduler).cancelled < 3) EXPECT_OK(ms_sleep(SOON));
}

SCENARIO(task_a_group_times_out_as_it_finishes, .preemptions = 2, .outcomes = 2) {
    start_runtime(1);
    ms_group *group = open_group(SOON);
    begin_exploring();
    EXPECT_OK(ms_group_try(group, count_run, &runs));
    const int result = ms_group_join(group);
    EXPECT(result == MS_OK ? runs == 1 : result == MS_TIMEOUT);
    ms_group_destroy(group);
    note_outcome(result == MS_OK);
}

static void *return_arg(void *arg) {
    runs++;
    return arg;
}

SCENARIO(task_a_handle_is_joined_as_it_finishes, .preemptions = 2) {
    start_runtime(2);
    ms_group *group = open_group(MS_FOREVER);
    ms_task *task;
    void *value;
    begin_exploring();
    EXPECT_OK(ms_group_start(group, return_arg, &runs, &task));
    EXPECT_OK(ms_task_join(task, &value));
    EXPECT(value == &runs && runs == 1);
    ms_task_release(task);
    ms_group_destroy(group);
}

SCENARIO(task_a_restart_replaces_a_repeating_operation, .preemptions = 2) {
    start_runtime(1);
    ms_scheduler *scheduler = open_scheduler(NULL);
    ms_id id;
    ms_id fresh;
    begin_exploring();
    EXPECT_OK(ms_scheduler_every(scheduler, SOON, raise_flag_in_task, &begun, &id));
    await_flag(&begun);
    EXPECT_OK(ms_scheduler_restart(scheduler, id, &fresh));
    EXPECT(ms_scheduler_status(scheduler, id) == MS_STATUS_CANCELLED);
    EXPECT_OK(ms_scheduler_close(scheduler));
    EXPECT(ms_scheduler_count(scheduler).cancelled == 2);
    ms_scheduler_destroy(scheduler);
}

static ms_group *inner_group;

static int leave_a_group_open(void *unused) {
    (void)unused;
    inner_group = open_group(MS_FOREVER);
    return raise_flag_in_task(&begun);
}

SCENARIO(task_its_end_closes_a_group_that_another_destroys, .preemptions = 2) {
    start_runtime(1);
    ms_group *group = open_group(MS_FOREVER);
    begin_exploring();
    EXPECT_OK(ms_group_try(group, leave_a_group_open, NULL));
    await_flag(&begun);
    ms_group_destroy(inner_group);
    ms_group_destroy(group);
}
