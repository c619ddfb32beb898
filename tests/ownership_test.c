/* Groups and schedulers belong to the scope that opens them; ms_with_group() and ms_run(). */
#include "tests/support/fixtures.h"

struct nest {
    unsigned depth; /* atomic; levels still to open */
    struct probe leaf;
};

static int open_level(void *arg);

static int fill_group(ms_group *group, void *nest) {
    return ms_group_try(group, open_level, nest);
}

static int open_level(void *arg) {
    struct nest *nest = arg;
    const unsigned depth = FETCH_SUB(&nest->depth, 1);
    if (depth == 0) return probe_operation(&nest->leaf);
    if (depth % 4 == 0) return ms_with_group(MS_FOREVER, fill_group, nest);
    if (depth % 4 == 1) return ms_with_timeout(ms_hours(1), open_level, nest);
    if (depth % 4 == 2) return ms_run(NULL, open_level, nest);
    ms_scheduler_options options = logging_options();
    options.drain = MS_FOREVER;
    ms_scheduler *scheduler = open_scheduler(&options);
    MS_SCOPED(scheduler);
    CHECK_OK(ms_scheduler_start(scheduler, open_level, nest, NULL));
    return ms_sleep(MS_FOREVER);
}

RUNTIME_TEST(cancellation_reaches_through_any_depth_of_owners_and_joins_them) {
    struct nest nest = {(unsigned)scaled(2000) + 8, {.parks = true, .lingers = true}};
    ms_group *group = open_group();
    MS_SCOPED(group);
    CHECK_OK(fill_group(group, &nest));
    await_runs(&nest.leaf, 1);
    ms_group_cancel(group);
    CHECK_EQ(ms_group_join(group), MS_CANCELLED);
    CHECK_EQ(nest.leaf.ends, 1);
    CHECK_TEXT(events(), "");
}

static int cancel_over_a_scheduler(ms_group *group, void *unused) {
    (void)unused;
    struct probe probe = {.parks = true};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    const ms_id ids[] = {schedule_running(scheduler, &probe),
                         schedule_every(scheduler, ms_hours(1), &probe)};
    ms_group_cancel(group);
    for (int i = 0; i < 2; i++) CHECK_EQ(final_status(scheduler, ids[i]), MS_STATUS_CANCELLED);
    CHECK_EQ(ms_scheduler_start(scheduler, succeed, NULL, NULL), MS_CLOSED);
    return MS_OK;
}

RUNTIME_TEST(a_parents_cancel_cancels_accepted_work_and_stops_admission) {
    CHECK_EQ(ms_with_group(MS_FOREVER, cancel_over_a_scheduler, NULL), MS_CANCELLED);
}

static int open_owners_and_start(void *probe) {
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    CHECK_EQ(ms_scheduler_start(scheduler, probe_operation, probe, NULL), MS_CLOSED);
    ms_group *group = open_group();
    MS_SCOPED(group);
    CHECK_EQ(ms_task_join(spawn(group, probe), NULL), MS_CANCELLED);
    return ms_run(test_runtime, probe_operation, probe);
}

RUNTIME_TEST(an_owner_opened_in_a_cancelled_scope_runs_nothing) {
    struct probe probe = {0};
    CHECK_EQ(run_cancelled(open_owners_and_start, &probe), MS_CANCELLED);
    CHECK_EQ(probe.runs, 0);
}

struct owners {
    ms_scheduler *scheduler;
    ms_group *group;
    ms_id id;
    ms_task *task;
    struct probe probe;
};

static int submit_to_both(void *arg) {
    struct owners *owners = arg;
    owners->id = schedule_running(owners->scheduler, &owners->probe);
    owners->task = spawn_running(owners->group, &owners->probe);
    return MS_OK;
}

RUNTIME_TEST(work_belongs_to_its_owner_and_not_to_whoever_submitted_it) {
    struct owners owners = {open_scheduler(NULL), open_group(), .probe = {.gated = true}};
    MS_SCOPED(owners.scheduler);
    MS_SCOPED(owners.group);
    CHECK_OK(run_cancelled(submit_to_both, &owners));
    gate_open(&owners.probe.gate);
    CHECK_EQ(final_status(owners.scheduler, owners.id), MS_STATUS_SUCCEEDED);
    CHECK_OK(ms_task_join(owners.task, NULL));
}

static int leave_both_open(void *arg) {
    struct owners *owners = arg;
    owners->scheduler = open_scheduler(NULL);
    owners->group = open_group();
    return submit_to_both(owners);
}

RUNTIME_TEST(an_owner_left_open_is_closed_when_its_scope_ends_and_its_handle_stays_valid) {
    for (int in_task = 0; in_task <= 1; in_task++) {
        struct owners owners = {.probe = {.parks = true, .lingers = true}};
        CHECK_OK(in_task ? ms_run(test_runtime, leave_both_open, &owners)
                         : ms_with_timeout(ms_hours(1), leave_both_open, &owners));
        CHECK_EQ(owners.probe.ends, 2);
        CHECK_EQ(ms_scheduler_status(owners.scheduler, owners.id), MS_STATUS_CANCELLED);
        CHECK_EQ(ms_scheduler_start(owners.scheduler, succeed, NULL, NULL), MS_CLOSED);
        CHECK_EQ(ms_task_join(owners.task, NULL), MS_CANCELLED);
        if (in_task) continue; /* the runtime frees them */
        ms_scheduler_destroy(owners.scheduler);
        ms_group_destroy(owners.group);
    }
    CHECK_EQ(diagnostics_with("scheduler was still open"), 2);
    CHECK_EQ(diagnostics_with("group was still open"), 2);
}

static int leave_idle_owners_open(void *probe) {
    ms_scheduler *scheduler = open_scheduler(NULL);
    final_status(scheduler, schedule(scheduler, probe));
    return ms_task_join(spawn(open_group(), probe), NULL);
}

RUNTIME_TEST(an_idle_owner_left_open_is_closed_without_a_diagnostic) {
    CHECK_OK(ms_run(test_runtime, leave_idle_owners_open, &(struct probe){0}));
    CHECK_EQ(diagnostics_with(""), 0);
}

static int leave_a_crashed_group(void *scoped) {
    ms_group *group = open_group();
    MS_DEFER(ms_group_destroy, scoped ? group : NULL);
    CHECK_OK(ms_group_try(group, crash, "unobserved"));
    WAIT_UNTIL(ms_group_failure(group));
    return MS_OK;
}

RUNTIME_TEST(the_end_of_a_scope_raises_a_fault_that_no_join_observed) {
    CHECK_FAULTS(leave_a_crashed_group, "scoped", "unobserved");
    CHECK_FAULTS(leave_a_crashed_group, NULL, "unobserved");
    CHECK_LE(diagnostics_with("still open"), 1); /* the task may not have finished yet */
}

static int open_detached(void *arg) {
    struct owners *owners = arg;
    ms_scheduler_options options = logging_options();
    options.detached = true;
    owners->scheduler = open_scheduler(&options);
    owners->id = schedule_running(owners->scheduler, &owners->probe);
    return MS_OK;
}

RUNTIME_TEST(a_detached_scheduler_outlives_the_scope_that_opened_it) {
    struct owners owners = {.probe = {.gated = true}};
    CHECK_OK(run_cancelled(open_detached, &owners));
    MS_SCOPED(owners.scheduler);
    gate_open(&owners.probe.gate);
    CHECK_EQ(final_status(owners.scheduler, owners.id), MS_STATUS_SUCCEEDED);
}

static int fault_over_a_child(void *unused) {
    (void)unused;
    struct probe child = {.parks = true, .lingers = true};
    MS_DEFER(log_text, "outer");
    ms_group *group = open_group();
    MS_SCOPED(group);
    spawn_running(group, &child);
    ms_fault("parent");
}

RUNTIME_TEST(a_fault_joins_a_scoped_group_while_the_locals_are_alive) {
    CHECK_FAULTS(fault_over_a_child, NULL, "parent");
    CHECK_TEXT(events(), "outer");
}

/* The first probe is a task, and the second the body. */
static int start_then_act(ms_group *group, void *arg) {
    struct probe *probes = arg;
    CHECK_OK(ms_group_try(group, probe_operation, &probes[0]));
    WAIT_UNTIL(LOAD(&probes[0].runs) || ms_is_cancelled());
    return probe_operation(&probes[1]);
}

static int with_probes(ms_duration timeout, struct probe task, struct probe body) {
    struct probe probes[] = {task, body};
    probes[0].lingers = true;
    const int result = ms_with_group(timeout, start_then_act, probes);
    CHECK_EQ(probes[0].ends, probes[0].runs);
    return result;
}

RUNTIME_TEST(with_group_waits_for_its_tasks) {
    CHECK_OK(with_probes(MS_FOREVER, (struct probe){0}, (struct probe){0}));
}

RUNTIME_TEST(an_error_from_the_body_fails_the_group) {
    CHECK_EQ(with_probes(MS_FOREVER, (struct probe){.parks = true},
                         (struct probe){.result = -EIO, .text = "body"}),
             -EIO);
    CHECK_FAILURE(ms_last_failure(), -EIO, "body");
}

RUNTIME_TEST(a_tasks_failure_cancels_the_body) {
    const struct probe body = {.parks = true, .unwinds = true};
    CHECK_EQ(with_probes(MS_FOREVER, (struct probe){.result = -EIO}, body), -EIO);
    CHECK_EQ(with_probes(MS_FOREVER, (struct probe){.fault = "task"}, body), MS_CRASHED);
    CHECK_FAILURE(ms_last_failure(), MS_CRASHED, "task");
    CHECK(!ms_is_cancelled());
}

static int sleep_in_body(ms_group *group, void *unused) {
    (void)group;
    return sleep_forever(unused);
}

RUNTIME_TEST(the_timeout_of_with_group_covers_the_body) {
    const ms_mark before = ms_clock_mark();
    CHECK_EQ(ms_with_group(ms_millis(2), sleep_in_body, NULL), MS_TIMEOUT);
    CHECK_GE(ms_clock_elapsed_since(before).ns, ms_millis(2).ns);
}

static int fault_in_the_body(void *unused) {
    (void)unused;
    return with_probes(MS_FOREVER, (struct probe){.parks = true}, (struct probe){.fault = "body"});
}

RUNTIME_TEST(a_fault_in_the_body_joins_the_tasks_and_goes_on_in_the_caller) {
    CHECK_FAULTS(fault_in_the_body, NULL, "body");
    if (!test_in_task) CHECK_EQ(fault_in_the_body(NULL), MS_CRASHED);
}

static int join_in_the_body(ms_group *group, void *probe) {
    void *value = NULL;
    CHECK_OK(ms_task_join(spawn(group, probe), &value));
    CHECK(value == probe);
    return ms_group_join(group);
}

RUNTIME_TEST(the_body_may_join_its_tasks_and_its_group) {
    CHECK_OK(ms_with_group(MS_FOREVER, join_in_the_body, &(struct probe){0}));
}

static int fail_inside_then_cancel_outside(ms_group *outer, void *unused) {
    (void)unused;
    struct probe probe = {.parks = true};
    ms_group *expired = open_expired_group(&probe);
    MS_SCOPED(expired);
    ms_group *failed = open_group();
    MS_SCOPED(failed);
    ms_group_fail(failed, -EIO);
    CHECK(!ms_is_cancelled());
    ms_group_cancel(outer);
    CHECK_EQ(ms_group_join(expired), MS_TIMEOUT);
    CHECK_EQ(ms_group_join(failed), -EIO);
    CHECK(ms_is_cancelled());
    return ms_sleep(MS_FOREVER);
}

RUNTIME_TEST(an_inner_failure_or_timeout_does_not_swallow_the_outer_cancellation) {
    CHECK_EQ(ms_with_group(MS_FOREVER, fail_inside_then_cancel_outside, NULL), MS_CANCELLED);
}

static int run_on_test_runtime(void *probe) {
    return ms_run(test_runtime, probe_operation, probe);
}

RUNTIME_TEST(the_task_of_run_is_cancelled_with_its_caller_and_keeps_a_late_success) {
    struct probe probes[] = {{.parks = true, .unwinds = true, .lingers = true}, {.parks = true}};
    for (int i = 0; i < 2; i++) {
        const int result = ms_with_timeout(ms_millis(3), run_on_test_runtime, &probes[i]);
        CHECK_EQ(result, i == 1 && probes[i].runs ? MS_OK : MS_TIMEOUT);
        CHECK_EQ(probes[i].ends, probes[i].runs);
    }
}
