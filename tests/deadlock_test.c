/* How the virtual clock gives up: on a deadlock, and at its limit. */
#include "tests/support/virtual.h"

#include <unistd.h>

static ms_mutex mutexes[2] = {MS_MUTEX_INIT, MS_MUTEX_INIT};

static void *lock_both(void *first) {
    MS_DEFER(log_text, "cleaned");
    MS_SCOPED_LOCK(outer, &mutexes[(intptr_t)first], MS_FOREVER);
    CHECK_OK(ms_sleep(ms_seconds(1)));
    MS_SCOPED_LOCK(inner, &mutexes[1 - (intptr_t)first], MS_FOREVER);
    return NULL;
}

static int start_lockers(ms_group *group, void *arg) {
    (void)arg;
    ms_start_options options = MS_START_OPTIONS_INIT;
    for (intptr_t i = 0; i < 2; i++) {
        options.name = i ? "right" : "left";
        REQUIRE_OK(ms_group_submit(group, &options, lock_both, (void *)i, NULL));
    }
    return MS_OK;
}

static int deadlock_and_claim_success(void *arg) {
    CHECK_EQ(ms_with_group(MS_FOREVER, start_lockers, arg), MS_CANCELLED);
    return MS_OK;
}

static void check_report(const char *heading) {
    CHECK_GE(diagnostics_with(heading), 1);
    diagnostics_with("");
}

TEST(a_deadlock_names_who_waits_for_what_and_joins_them) {
    for (unsigned workers = 1; workers <= 2; workers++) {
        reset_logs();
        start_virtual_runtime(workers, 0);
        CHECK_EQ(ms_run(test_runtime, deadlock_and_claim_success, NULL), MS_DEADLOCK);
        CHECK_FAILURE(ms_last_failure(), MS_DEADLOCK, "task execution: deadlock");
        CHECK_TEXT(events(), "cleaned cleaned");
        CHECK_EQ(diagnostics_with("\"left\" is parked in ms_mutex_lock"), 1);
        CHECK_EQ(diagnostics_with("\"right\" is parked in ms_mutex_lock"), 1);
        check_report("deadlock");
        CHECK_OK(ms_runtime_advance(test_runtime, ms_seconds(1)));
        CHECK_TIME(ms_seconds(2));
        stop_test_runtime();
    }
}

static int sleep_forever(void *arg) {
    (void)arg;
    return ms_sleep(MS_FOREVER);
}

static int sleep_shielded(void *arg) {
    return ms_shielded(sleep_forever, arg);
}

TEST(a_deadlock_ends_shielded_waits_too) {
    const ms_runtime_options options = virtual_options(1, 0);
    CHECK_EQ(ms_explore(&options, 1, sleep_shielded, NULL, NULL), MS_DEADLOCK);
    check_report("ms_sleep");
}

TEST(a_close_that_can_never_end_is_a_deadlock_and_spares_idle_schedulers) {
    start_virtual_runtime(1, 0);
    ms_scheduler_options options = MS_SCHEDULER_OPTIONS_INIT;
    options.drain = MS_FOREVER;
    ms_scheduler *stuck, *idle;
    REQUIRE_OK(ms_scheduler_open(test_runtime, &options, &stuck));
    REQUIRE_OK(ms_scheduler_open(test_runtime, NULL, &idle));
    REQUIRE_OK(ms_scheduler_start(stuck, sleep_forever, NULL, NULL));
    CHECK_EQ(ms_scheduler_close(stuck), MS_DEADLOCK);
    CHECK_OK(ms_scheduler_start(idle, sleep_forever, NULL, NULL));
    CHECK_OK(ms_scheduler_close(idle));
    check_report("deadlock");
}

TEST(the_only_thread_is_told_when_no_task_will_wake_it) {
    if (instrumented()) {
        skip_because("the process has threads that the library does not know");
        return;
    }
    start_virtual_runtime(1, 0);
    ms_completion *never;
    REQUIRE_OK(ms_completion_create(&never));
    MS_SCOPED(never);
    CHECK_EQ(ms_completion_await(never, ms_millis(2), NULL), -ETIMEDOUT);
    CHECK_EQ(ms_completion_await(never, MS_FOREVER, NULL), MS_DEADLOCK);
    check_report("deadlock");
}

static void *linger(void *unused) {
    usleep(50000);
    return unused;
}

TEST(a_thread_is_told_once_the_last_other_one_has_ended_without_waking_it) {
    if (instrumented()) SKIP("the process has threads that the library does not know");
    start_virtual_runtime(1, 0);
    ms_completion *never;
    REQUIRE_OK(ms_completion_create(&never));
    MS_SCOPED(never);
    const pthread_t bystander = start_thread(linger, NULL);
    CHECK_EQ(ms_completion_await(never, MS_FOREVER, NULL), MS_DEADLOCK);
    join_thread(bystander);
    check_report("deadlock");
}

static void *complete_soon(void *completion) {
    usleep(10000);
    ms_completion_complete(completion, NULL);
    return NULL;
}

static int await(void *completion) {
    return ms_completion_await(completion, MS_FOREVER, NULL);
}

TEST(a_task_that_another_thread_wakes_is_no_deadlock) {
    start_virtual_runtime(1, 0);
    ms_completion *completion;
    REQUIRE_OK(ms_completion_create(&completion));
    MS_SCOPED(completion);
    const pthread_t thread = start_thread(complete_soon, completion);
    CHECK_OK(ms_run(test_runtime, await, completion));
    join_thread(thread);
}

static int count_run(void *runs) {
    ++*(size_t *)runs;
    return MS_OK;
}

static int forget_an_every(void *runs) {
    ms_scheduler *scheduler;
    REQUIRE_OK(ms_scheduler_open(NULL, NULL, &scheduler));
    MS_SCOPED(scheduler);
    REQUIRE_OK(ms_scheduler_every(scheduler, ms_seconds(1), count_run, runs, NULL));
    return ms_sleep(MS_FOREVER);
}

TEST(a_forgotten_every_fails_at_the_time_limit) {
    ms_runtime_options options = virtual_options(1, 0);
    options.time_limit = ms_hours(1);
    start_test_runtime(&options);
    size_t runs = 0;
    CHECK_EQ(ms_run(test_runtime, forget_an_every, &runs), MS_TIME_LIMIT);
    CHECK_EQ(runs, 3600);
    CHECK_TIME(ms_hours(1));
    CHECK_EQ(ms_runtime_advance(test_runtime, ms_hours(2)), MS_TIME_LIMIT);
    check_report("reached its limit");
}

TEST(a_forgotten_every_fails_with_default_options_too) {
    if (instrumented()) {
        skip_because("twenty million jumps take too long here");
        return;
    }
    allow_seconds(300);
    start_virtual_runtime(1, 0);
    size_t runs = 0;
    CHECK_EQ(ms_run(test_runtime, forget_an_every, &runs), MS_TIME_LIMIT);
    CHECK_EQ(runs, 20000000);
    check_report("reached its limit");
}

static void *await_without_end(void *completion) {
    CHECK_OK(ms_completion_await(completion, MS_FOREVER, NULL));
    return NULL;
}

/* That wait makes an idle worker count the process's threads. ThreadSanitizer sees if it does so
 * with a part of the runtime that has already gone. */
TEST(a_runtime_may_be_destroyed_while_it_looks_for_a_deadlock) {
    ms_completion *completion = NULL;
    REQUIRE_OK(ms_completion_create(&completion));
    MS_SCOPED(completion);
    start_virtual_runtime(1, 0);
    ms_runtime *first = test_runtime; /* a wait is watched only if some virtual clock exists */
    MS_SCOPED(first);
    const pthread_t waiter = start_thread(await_without_end, completion);
    for (int round = 0; round < 200; round++) {
        start_virtual_runtime(1, 0);
        if (round % 2) CHECK_OK(ms_runtime_advance(test_runtime, ms_nanos(0)));
        stop_test_runtime();
    }
    ms_completion_complete(completion, NULL);
    join_thread(waiter);
}
