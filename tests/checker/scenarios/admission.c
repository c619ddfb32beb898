/* Starts against a close or a join, and against a limit. */
#include "tests/checker/scenarios/stage.h"

static ms_scheduler *scheduler;
static int runs[3], results[2];

static void open_draining(unsigned workers, size_t limit) {
    start_runtime(workers);
    ms_scheduler_options options = MS_SCHEDULER_OPTIONS_INIT;
    options.drain = TOO_LATE;
    options.limit = limit;
    scheduler = open_scheduler(&options);
}

/* With a drain, all that was accepted runs, and it has by the time that the close returns. */
static void expect_accepted_ran(const int *runs_at_close, unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        EXPECT(results[i] == MS_OK || results[i] == MS_CLOSED);
        EXPECT(runs_at_close[i] == (results[i] == MS_OK) && runs[i] == runs_at_close[i]);
    }
}

static int start_two(void *unused) {
    (void)unused;
    for (int i = 0; i < 2; i++)
        results[i] = ms_scheduler_start(scheduler, count_run, &runs[i], NULL);
    return MS_OK;
}

static void *start_two_on_a_thread(void *unused) {
    start_two(unused);
    return NULL;
}

SCENARIO(admission_a_threads_start_is_refused_or_joined, .preemptions = 2, .outcomes = 3) {
    open_draining(1, MS_UNBOUNDED);
    begin_exploring();
    const pthread_t starter = spawn(start_two_on_a_thread, NULL);
    EXPECT_OK(ms_scheduler_close(scheduler));
    const int runs_at_close[] = {runs[0], runs[1]};
    join(starter);
    expect_accepted_ran(runs_at_close, 2);
    note_outcome(runs[0] + runs[1]);
}

SCENARIO(admission_a_start_on_credit_is_refused_or_joined, .preemptions = 2, .outcomes = 3) {
    open_draining(2, MS_UNBOUNDED);
    begin_exploring();
    EXPECT_OK(ms_scheduler_start(scheduler, start_two, NULL, NULL));
    ms_scheduler_destroy(scheduler);
    expect_accepted_ran(runs, 2);
    note_outcome(runs[0] + runs[1]);
}

static int start_siblings(void *group) {
    for (int i = 0; i < 3; i++) EXPECT_OK(ms_group_try(group, count_run, &runs[i]));
    return MS_OK;
}

SCENARIO(admission_a_wait_covers_siblings_started_on_credit, .preemptions = 2) {
    start_runtime(2);
    ms_group *group = open_group(MS_FOREVER);
    begin_exploring();
    EXPECT_OK(ms_group_try(group, start_siblings, group));
    EXPECT_OK(ms_group_wait(group));
    EXPECT(runs[0] == 1 && runs[1] == 1 && runs[2] == 1);
    ms_group_destroy(group);
}

/* With one place, all operations can share a plain counter. */
static void *start_when_there_is_room(void *result) {
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.admission_wait = MS_FOREVER;
    *(int *)result = ms_scheduler_submit(scheduler, &options, count_run, runs, NULL);
    return NULL;
}

SCENARIO(admission_a_freed_place_finds_its_waiter, .preemptions = 2) {
    open_draining(2, 1);
    begin_exploring();
    const pthread_t rival = spawn(start_when_there_is_room, &results[0]);
    start_when_there_is_room(&results[1]);
    join(rival);
    EXPECT_OK(ms_scheduler_close(scheduler));
    EXPECT(results[0] == MS_OK && results[1] == MS_OK && runs[0] == 2);
}

static int hold_the_place(void *flag) {
    await_flag(flag);
    return MS_OK;
}

SCENARIO(admission_a_close_ends_the_wait_for_a_place, .preemptions = 3, .free_picks = ANY_NUMBER) {
    static uint32_t refused;
    open_draining(1, 1);
    EXPECT_OK(ms_scheduler_start(scheduler, hold_the_place, &refused, NULL));
    begin_exploring();
    const pthread_t waiter = spawn(start_when_there_is_room, &results[0]);
    ms_scheduler_shutdown(scheduler);
    join(waiter);
    EXPECT(results[0] == MS_CLOSED);
}

static void *close_too(void *unused) {
    EXPECT_OK(ms_scheduler_close(scheduler));
    EXPECT(runs[0] == 1);
    return unused;
}

SCENARIO(admission_two_closers_both_wait, .preemptions = 2) {
    open_draining(1, MS_UNBOUNDED);
    begin_exploring();
    EXPECT_OK(ms_scheduler_start(scheduler, count_run, runs, NULL));
    const pthread_t closer = spawn(close_too, NULL);
    close_too(NULL);
    join(closer);
    ms_scheduler_destroy(scheduler);
}
