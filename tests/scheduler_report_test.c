/* Scheduler: the reporter and its queue. */
#include "tests/support/fixtures.h"

struct inbox {
    ms_scheduler *scheduler;
    bool gated; /* the reporter passes `gate` first */
    struct gate gate;
    void (*extra)(struct inbox *inbox, const ms_failure *failure);
    bool busy;
    unsigned count;
    ms_failure last;
};

static void receive(const ms_failure *failure, void *arg) {
    struct inbox *inbox = arg;
    CHECK(!inbox->busy);
    inbox->busy = true;
    if (inbox->gated) gate_pass(&inbox->gate);
    ms_yield_now();
    inbox->last = *failure;
    inbox->count++;
    inbox->busy = false;
    if (inbox->extra) inbox->extra(inbox, failure);
}

static void open_inbox(struct inbox *inbox, size_t limit) {
    ms_scheduler_options options = MS_SCHEDULER_OPTIONS_INIT;
    options.limit = limit;
    options.reporter = receive;
    options.reporter_arg = inbox;
    inbox->scheduler = open_scheduler(&options);
}

static ms_id run_to_end(ms_scheduler *scheduler, ms_operation_fn operation, void *arg) {
    ms_id id = 0;
    REQUIRE_OK(ms_scheduler_start(scheduler, operation, arg, &id));
    final_status(scheduler, id);
    return id;
}

static void log_message(struct inbox *inbox, const ms_failure *failure) {
    (void)inbox;
    log_event("%s", failure->message);
}

static void check_report(struct probe probe, ms_status status, int cause, const char *message) {
    struct inbox inbox = {.extra = log_message};
    open_inbox(&inbox, MS_UNBOUNDED);
    run_to_end(inbox.scheduler, succeed, NULL);
    const ms_id id = run_to_end(inbox.scheduler, probe_operation, &probe);
    ms_scheduler_destroy(inbox.scheduler);
    CHECK_EQ(inbox.count, 1);
    CHECK_EQ(inbox.last.status, status);
    CHECK_EQ(inbox.last.operation, id);
    CHECK_EQ(inbox.last.cause, cause);
    CHECK_TEXT(events(), message);
}

RUNTIME_TEST(an_error_is_reported_unchanged_with_its_id) {
    check_report((struct probe){.result = -EIO}, MS_STATUS_FAILED, -EIO, ms_strerror(-EIO));
}

RUNTIME_TEST(a_domain_error_is_reported_with_its_text) {
    check_report((struct probe){.result = 42, .text = "no stock"}, MS_STATUS_FAILED, 42,
                 "no stock");
}

RUNTIME_TEST(a_fault_is_reported_as_crashed_with_its_text) {
    check_report((struct probe){.fault = "100% \"bad\""}, MS_STATUS_CRASHED, MS_CRASHED,
                 "100% \"bad\"");
}

static int fail_with_name(void *name) {
    return ms_fail(-EIO, "%s", (const char *)name);
}

RUNTIME_TEST(reports_come_in_completion_order) {
    struct probe first_started = {.gated = true, .result = -EIO, .text = "d"};
    struct inbox inbox = {.gated = true, .extra = log_message};
    open_inbox(&inbox, MS_UNBOUNDED);
    const ms_id id = schedule_running(inbox.scheduler, &first_started);
    run_to_end(inbox.scheduler, fail_with_name, "a");
    run_to_end(inbox.scheduler, crash, "b");
    run_to_end(inbox.scheduler, fail_with_name, "c");
    gate_open(&first_started.gate);
    final_status(inbox.scheduler, id);
    gate_open(&inbox.gate);
    ms_scheduler_destroy(inbox.scheduler);
    CHECK_TEXT(events(), "a b c d");
}

RUNTIME_TEST(with_no_limit_every_report_queues_and_they_come_one_at_a_time) {
    const size_t count = scaled(5000);
    struct inbox inbox = {.gated = true};
    open_inbox(&inbox, MS_UNBOUNDED);
    for (size_t i = 0; i < count; i++)
        CHECK_OK(ms_scheduler_start(inbox.scheduler, fail_with_eio, NULL, NULL));
    WAIT_UNTIL(ms_scheduler_count(inbox.scheduler).failed == count);
    gate_open(&inbox.gate);
    CHECK_OK(ms_scheduler_close(inbox.scheduler));
    CHECK_EQ(inbox.count, count);
    ms_scheduler_destroy(inbox.scheduler);
}

RUNTIME_TEST(the_limit_bounds_queued_reports_and_the_rest_go_to_the_diagnostics) {
    struct inbox inbox = {.gated = true, .extra = log_message};
    open_inbox(&inbox, 2);
    char *const names[] = {"delivered", "queued", "queued", "overflow", "overflow"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        run_to_end(inbox.scheduler, fail_with_name, names[i]);
    gate_open(&inbox.gate);
    ms_scheduler_destroy(inbox.scheduler);
    CHECK_TEXT(events(), "delivered queued queued");
    CHECK_EQ(diagnostics_with("overflow"), 2);
}

static void use_the_scheduler(struct inbox *inbox, const ms_failure *failure) {
    CHECK_EQ(final_status(inbox->scheduler, failure->operation), MS_STATUS_FAILED);
    ms_scheduler_cancel(inbox->scheduler, failure->operation);
    run_to_end(inbox->scheduler, succeed, NULL);
    log_event("done");
}

RUNTIME_TEST(the_reporter_finds_the_capacity_free_and_may_use_its_scheduler) {
    struct inbox inbox = {.extra = use_the_scheduler};
    open_inbox(&inbox, 1);
    MS_SCOPED(inbox.scheduler);
    run_to_end(inbox.scheduler, fail_with_eio, NULL);
    WAIT_UNTIL(has_event("done"));
}

static void sleep_then_log(struct inbox *inbox, const ms_failure *failure) {
    CHECK_OK(ms_sleep(ms_millis(2)));
    CHECK(!ms_is_cancelled());
    log_message(inbox, failure);
}

RUNTIME_TEST(close_joins_the_reporter_and_does_not_cancel_it) {
    struct probe failing_on_close = {.parks = true, .result = -EIO, .text = "second"};
    struct inbox inbox = {.extra = sleep_then_log};
    open_inbox(&inbox, MS_UNBOUNDED);
    MS_SCOPED(inbox.scheduler);
    schedule_running(inbox.scheduler, &failing_on_close);
    run_to_end(inbox.scheduler, fail_with_name, "first");
    CHECK_OK(ms_scheduler_close(inbox.scheduler));
    CHECK_TEXT(events(), "first second");
}

RUNTIME_TEST(with_no_reporter_each_failure_is_one_line_of_diagnostics) {
    const ms_scheduler_options options = MS_SCHEDULER_OPTIONS_INIT;
    ms_scheduler *scheduler = open_scheduler(&options);
    run_to_end(scheduler, fail_with_name, "two\nlines\x1b %s");
    run_to_end(scheduler, crash, "boom");
    ms_scheduler_destroy(scheduler);
    CHECK_EQ(diagnostics_with("two\\nlines\\x1b %s"), 1);
    CHECK_EQ(diagnostics_with("boom"), 1);
    CHECK_EQ(diagnostics_with(""), 2);
}

static void fail_with_default_options(void) {
    ms_scheduler *scheduler = NULL;
    REQUIRE_OK(ms_scheduler_open(NULL, NULL, &scheduler));
    run_to_end(scheduler, fail_with_name, "disk full");
    ms_scheduler_destroy(scheduler);
}

TEST(the_default_diagnostics_are_standard_error) {
    stop_default_runtime();
    CHECK_CONTAINS(pass_in_child(fail_with_default_options).output, "disk full\n");
}

static void check_reporter_faults(void (*extra)(struct inbox *, const ms_failure *),
                                  const char *text) {
    struct inbox inbox = {.extra = extra};
    open_inbox(&inbox, MS_UNBOUNDED);
    for (int i = 0; i < 2; i++) run_to_end(inbox.scheduler, fail_with_eio, NULL);
    WAIT_UNTIL(diagnostics_with(text) == 2);
    run_to_end(inbox.scheduler, succeed, NULL);
    ms_scheduler_destroy(inbox.scheduler);
}

static void fault(struct inbox *inbox, const ms_failure *failure) {
    (void)inbox, (void)failure;
    ms_fault("bad reporter");
}

RUNTIME_TEST(a_reporter_fault_goes_to_the_diagnostics_and_reports_go_on) {
    check_reporter_faults(fault, "bad reporter");
}

static void close_own(struct inbox *inbox, const ms_failure *failure) {
    (void)failure;
    ms_scheduler_close(inbox->scheduler);
}

RUNTIME_TEST(a_reporter_that_closes_its_scheduler_faults) {
    check_reporter_faults(close_own, "ms_scheduler_close");
}

static void restart_own(struct inbox *inbox, const ms_failure *failure) {
    FAIL("restart gave %d", ms_scheduler_restart(inbox->scheduler, failure->operation, NULL));
}

RUNTIME_TEST(a_reporter_that_restarts_faults) {
    check_reporter_faults(restart_own, "ms_scheduler_restart");
}

static void shut_down_own(struct inbox *inbox, const ms_failure *failure) {
    (void)failure;
    ms_scheduler_shutdown(inbox->scheduler);
}

RUNTIME_TEST(a_reporter_may_shut_its_scheduler_down) {
    struct probe probe = {.parks = true};
    struct inbox inbox = {.extra = shut_down_own};
    open_inbox(&inbox, MS_UNBOUNDED);
    MS_SCOPED(inbox.scheduler);
    const ms_id id = schedule(inbox.scheduler, &probe);
    run_to_end(inbox.scheduler, fail_with_eio, NULL);
    CHECK_EQ(final_status(inbox.scheduler, id), MS_STATUS_CANCELLED);
}

static int fail_with_detail(void *detail) {
    return ms_fail_with(-EIO, detail, log_text);
}

static void log_detail(struct inbox *inbox, const ms_failure *failure) {
    (void)inbox;
    log_event("report:%s", (const char *)failure->detail);
}

RUNTIME_TEST(a_detail_is_released_after_its_report_or_its_overflow) {
    struct inbox inbox = {.gated = true, .extra = log_detail};
    open_inbox(&inbox, 1);
    char *const details[] = {"a", "b", "c"};
    for (size_t i = 0; i < COUNT_OF(details); i++)
        run_to_end(inbox.scheduler, fail_with_detail, details[i]);
    WAIT_UNTIL(has_event("c"));
    gate_open(&inbox.gate);
    ms_scheduler_destroy(inbox.scheduler);
    CHECK_TEXT(events(), "c report:a a report:b b");
    CHECK_EQ(diagnostics_with(ms_strerror(-EIO)), 1);
}
