/* ms_start_options, for groups and schedulers. */
#include "tests/support/fixtures.h"

#include <string.h>
#include <unistd.h>

static void check_told_once(const struct probe *probe, ms_id id, ms_status status) {
    CHECK_EQ(probe->dones, 1);
    CHECK_EQ(probe->done_id, id);
    CHECK_EQ(probe->done_status, status);
    CHECK_EQ(probe->releases, 1);
}

RUNTIME_TEST(a_scheduler_calls_on_done_and_release_once_however_the_operation_ends) {
    struct probe probes[] = {
        {0}, {.result = -EIO}, {.fault = "x"}, {.parks = true, .lingers = true}, {0}};
    const ms_status statuses[] = {MS_STATUS_SUCCEEDED, MS_STATUS_FAILED, MS_STATUS_CRASHED,
                                  MS_STATUS_CANCELLED, MS_STATUS_CANCELLED};
    ms_id ids[COUNT_OF(probes)];
    ms_start_options options = probe_options();
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    for (int i = 0; i < 5; i++) {
        options.delay = ms_hours(i == 4);
        CHECK_OK(ms_scheduler_submit(scheduler, &options, probe_operation, &probes[i], &ids[i]));
        if (i < 3) WAIT_UNTIL(LOAD(&probes[i].releases));
    }
    CHECK_OK(ms_scheduler_close(scheduler));
    for (int i = 0; i < 5; i++) check_told_once(&probes[i], ids[i], statuses[i]);
}

RUNTIME_TEST(a_group_calls_on_done_and_release_before_the_join_returns) {
    struct probe probes[] = {{.lingers = true}, {.fault = "x"}, {0}};
    const ms_status statuses[] = {MS_STATUS_SUCCEEDED, MS_STATUS_CRASHED, MS_STATUS_CANCELLED};
    const ms_start_options options = probe_options();
    ms_group *group = open_group();
    MS_SCOPED(group);
    for (int i = 0; i < 3; i++) {
        ms_task *task = NULL;
        CHECK_OK(ms_group_submit(group, &options, probe_task, &probes[i], &task));
        CHECK_EQ(ms_task_join(task, NULL), i ? MS_CRASHED : MS_OK);
        check_told_once(&probes[i], ms_task_id(task), statuses[i]);
    }
}

RUNTIME_TEST(on_done_comes_once_for_each_id_and_release_once_for_them_all) {
    struct probe probe = {0};
    ms_start_options options = probe_options();
    options.interval = ms_micros(50);
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    ms_id id = 0;
    CHECK_OK(ms_scheduler_submit(scheduler, &options, probe_operation, &probe, &id));
    await_runs(&probe, 3);
    CHECK_EQ(LOAD(&probe.dones), 0);
    CHECK_OK(ms_scheduler_restart(scheduler, id, &id));
    CHECK_EQ(LOAD(&probe.dones), 1);
    ms_scheduler_cancel(scheduler, id);
    WAIT_UNTIL(LOAD(&probe.dones) == 2);
    CHECK_EQ(LOAD(&probe.releases), 0);
    CHECK_OK(ms_scheduler_close(scheduler));
    CHECK_EQ(probe.dones, 2);
    CHECK_EQ(probe.done_id, id);
    CHECK_EQ(probe.releases, 1);
}

static void check_status_and_wait(ms_id id, ms_status status, void *scheduler) {
    CHECK_EQ(ms_scheduler_status(scheduler, id), status);
    CHECK_OK(ms_sleep(ms_millis(1)));
    log_event("done");
}

static void wait_then_log(void *unused) {
    (void)unused;
    CHECK_OK(ms_sleep(ms_millis(1)));
    log_event("released");
}

RUNTIME_TEST(callbacks_see_the_final_status_and_may_wait_though_cancelled) {
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.on_done = check_status_and_wait;
    options.release = wait_then_log;
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    CHECK_OK(ms_scheduler_submit(scheduler, &options, sleep_forever, scheduler, NULL));
    CHECK_OK(ms_scheduler_close(scheduler));
    CHECK_TEXT(events(), "done released");
}

static void fault_on_done(ms_id id, ms_status status, void *unused) {
    (void)id, (void)status, (void)unused;
    ms_fault("bad on_done");
}

static void fault_on_release(void *unused) {
    (void)unused;
    ms_fault("bad release");
}

RUNTIME_TEST(a_fault_in_a_callback_goes_to_the_diagnostics_and_changes_no_result) {
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.on_done = fault_on_done;
    options.release = fault_on_release;
    ms_scheduler *scheduler = open_scheduler(NULL);
    ms_id id = 0;
    CHECK_OK(ms_scheduler_submit(scheduler, &options, succeed, NULL, &id));
    CHECK_EQ(final_status(scheduler, id), MS_STATUS_SUCCEEDED);
    options.delay = ms_hours(1);
    CHECK_OK(ms_scheduler_submit(scheduler, &options, succeed, NULL, &id));
    ms_scheduler_destroy(scheduler);

    options.delay = ms_hours(0);
    options.release_result = fault_on_release;
    ms_group *group = open_group();
    MS_SCOPED(group);
    CHECK_OK(ms_group_submit(group, &options, identity, NULL, NULL));
    CHECK_OK(ms_group_join(group));
    CHECK_EQ(diagnostics_with("bad on_done"), 3);
    CHECK_EQ(diagnostics_with("bad release"), 4);
}

static void close_own_scheduler(void *scheduler) {
    ms_scheduler_close(scheduler);
}

RUNTIME_TEST(a_callback_that_closes_its_own_scheduler_faults) {
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.release = close_own_scheduler;
    ms_scheduler *scheduler = open_scheduler(NULL);
    for (int hours = 0; hours <= 1; hours++) {
        options.delay = ms_hours(hours);
        CHECK_OK(ms_scheduler_submit(scheduler, &options, succeed, scheduler, &(ms_id){0}));
    }
    ms_scheduler_destroy(scheduler);
    CHECK_EQ(diagnostics_with("ms_scheduler_close"), 2);
}

static void *give_value_once_cancelled(void *value) {
    log_event("began");
    CHECK_EQ(ms_sleep(MS_FOREVER), MS_CANCELLED);
    return value;
}

RUNTIME_TEST(release_result_gets_exactly_the_values_that_no_join_handed_out) {
    enum {
        TAKEN,
        JOINED_FOR_NOTHING,
        NO_HANDLE,
        RELEASED_EARLY,
        RELEASED_LATE,
        TOO_LATE,
        UNRUN,
        COUNT
    };
    unsigned releases[COUNT] = {0};
    ms_task *tasks[COUNT];
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.release_result = increment;
    ms_group *group = open_group();
    for (int i = 0; i < UNRUN; i++) {
        CHECK_OK(ms_group_submit(group, &options,
                                 i == TOO_LATE ? give_value_once_cancelled : identity, &releases[i],
                                 i == NO_HANDLE ? NULL : &tasks[i]));
    }
    ms_task_release(tasks[RELEASED_EARLY]);
    CHECK_OK(ms_task_join(tasks[TAKEN], &(void *){NULL}));
    CHECK_OK(ms_task_join(tasks[JOINED_FOR_NOTHING], NULL));
    CHECK_OK(ms_task_join(tasks[RELEASED_LATE], NULL));
    ms_task_release(tasks[RELEASED_LATE]);
    WAIT_UNTIL(has_event("began") && LOAD(&releases[NO_HANDLE]) && LOAD(&releases[RELEASED_EARLY]));
    ms_group_cancel(group);
    CHECK_OK(ms_group_submit(group, &options, identity, &releases[UNRUN], &tasks[UNRUN]));
    ms_group_destroy(group);
    for (int i = 0; i < COUNT; i++) CHECK_EQ(releases[i], i != TAKEN && i != UNRUN);
}

RUNTIME_TEST(a_name_is_copied_and_stays_text_in_the_dump) {
    char name[] = "fetch\n%s";
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.name = name;
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    CHECK_OK(ms_scheduler_submit(scheduler, &options, sleep_forever, NULL, NULL));
    memset(name, 'x', strlen(name));
    await_parked(1);
    CHECK_EQ(count_in_dump("\"fetch\\n%s\" is parked in ms_sleep,"), 1);
    CHECK_OK(ms_scheduler_close(scheduler));
    CHECK_EQ(count_in_dump("fetch"), 0);
}

static void *use_a_mebibyte(void *unused) {
    volatile char buffer[1 << 20];
    for (size_t i = 0; i < sizeof buffer; i += 4096) buffer[i] = 1;
    ms_yield_now();
    CHECK_EQ(buffer[0], 1);
    return unused;
}

RUNTIME_TEST(a_task_gets_the_stack_size_that_it_asks_for) {
    const size_t sizes[] = {(1 << 20) + 1, 4 << 20, scaled(MS_MAX_STACK_SIZE)};
    ms_group *group = open_group();
    MS_SCOPED(group);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        ms_start_options options = MS_START_OPTIONS_INIT;
        options.stack_size = 1;
        CHECK_OK(ms_group_submit(group, &options, identity, NULL, NULL));
        options.stack_size = sizes[i];
        CHECK_OK(ms_group_submit(group, &options, use_a_mebibyte, NULL, NULL));
    }
    CHECK_OK(ms_group_join(group));
}

static void yield(void *unused) {
    (void)unused;
    ms_yield_now();
}

static void *stay_on_one_thread(void *unused) {
    const pid_t thread = gettid();
    for (int i = 0; i < 40; i++) {
        if (i % 4 == 0) ms_yield_now();
        if (i % 4 == 1) CHECK_OK(ms_sleep(ms_micros(20)));
        if (i % 4 == 2) CHECK_OK(ms_run(NULL, succeed, NULL));
        if (i % 4 == 3) CHECK_OK(ms_parallel_invoke(yield, NULL, yield, NULL));
        CHECK_EQ(gettid(), thread);
    }
    return unused;
}

RUNTIME_TEST(a_pinned_task_stays_on_its_thread_through_every_kind_of_wait) {
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.pinned = true;
    ms_group *group = open_group();
    MS_SCOPED(group);
    for (int i = 0; i < 16; i++)
        CHECK_OK(ms_group_submit(group, &options, stay_on_one_thread, NULL, NULL));
    CHECK_OK(ms_group_join(group));
}

static int fail_with_own_text(void *text) {
    return ms_fail(-EIO, "%s", (char *)text);
}

RUNTIME_TEST(a_try_with_options_fails_the_group_and_releases_what_never_ran) {
    ms_group *group;
    REQUIRE_OK(ms_group_open(test_runtime, MS_FOREVER, &group));
    MS_SCOPED(group);
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.release = options.release_result = log_text;
    CHECK_EQ(ms_group_try_with(group, &options, fail_with_own_text, "refused"), -EINVAL);
    options.release_result = NULL;
    CHECK_EQ(ms_group_try_with(group, &options, NULL, "refused"), -EINVAL);
    CHECK_OK(ms_group_try_with(group, &options, fail_with_own_text, "ran"));
    WAIT_UNTIL(has_event("ran"));
    CHECK_OK(ms_group_try_with(group, &options, fail_with_own_text, "unrun"));
    CHECK_EQ(ms_group_join(group), -EIO);
    CHECK_FAILURE(ms_last_failure(), -EIO, "ran");
    CHECK_TEXT(events(), "ran unrun");
}

static void fork_on_done(ms_id id, ms_status status, void *count) {
    (void)id, (void)status;
    CHECK_OK(ms_parallel_invoke(increment, count, increment, count));
}

/* With one worker, the second task gets the stack that the first has just left. */
SERIAL_TEST(a_callback_that_forks_leaves_nothing_to_the_next_task_on_its_stack) {
    unsigned count = 0;
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.on_done = fork_on_done;
    ms_group *first = open_group();
    MS_SCOPED(first);
    CHECK_OK(ms_group_try_with(first, &options, succeed, &count));
    CHECK_OK(ms_group_wait(first));
    CHECK_EQ(count, 2);
    struct probe probe = {.parks = true};
    ms_group *second = open_group();
    MS_SCOPED(second);
    spawn(second, &probe);
    await_parked(1);
    ms_group_cancel(second);
    CHECK_EQ(ms_group_join(second), MS_CANCELLED);
}
