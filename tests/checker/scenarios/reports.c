/* Failures against the task that delivers them, and against the close. */
#include "tests/checker/scenarios/stage.h"

static ms_scheduler *scheduler;
static int reports; /* plain, so two reporters at once are a race */
static uint32_t all_reported;
static ms_id id;

static void report(const ms_failure *failure, void *unused) {
    (void)unused;
    EXPECT(failure->cause == -EIO);
    EXPECT(ms_scheduler_status(scheduler, failure->operation) == MS_STATUS_FAILED);
    if (++reports == 2) raise_flag(&all_reported);
}

static int fail(void *unused) {
    (void)unused;
    return -EIO;
}

/* One operation is listed from the start, and the other only once it has failed. */
static void fail_twice(void) {
    start_runtime(2);
    ms_scheduler_options options = MS_SCHEDULER_OPTIONS_INIT;
    options.drain = TOO_LATE;
    options.reporter = report;
    scheduler = open_scheduler(&options);
    begin_exploring();
    EXPECT_OK(ms_scheduler_start(scheduler, fail, NULL, &id));
    EXPECT_OK(ms_scheduler_start(scheduler, fail, NULL, NULL));
}

SCENARIO(reports_come_one_at_a_time_and_none_is_left, .preemptions = 2) {
    fail_twice();
    await_flag(&all_reported);
}

SCENARIO(reports_are_joined_by_the_close, .preemptions = 2) {
    fail_twice();
    ms_scheduler_destroy(scheduler);
    EXPECT(reports == 2);
}
