/* The mutex. waiting_test.c has what it shares with the other waits. */
#include "tests/support/caller.h"
#include "tests/support/harness.h"

static ms_mutex mutex = MS_MUTEX_INIT;

static bool is_free(void) {
    MS_SCOPED_LOCK(code, &mutex, ms_nanos(0));
    return code == MS_OK;
}

static int unlock(void *arg) {
    (void)arg;
    return ms_mutex_unlock(&mutex);
}

static int lock_and_log(void *text) {
    MS_SCOPED_LOCK(code, &mutex, MS_FOREVER);
    if (code == MS_OK) log_text(text);
    return code;
}

static void unlock_needlessly(void) {
    CHECK_EQ(unlock(NULL), MS_CRASHED);
    CHECK(is_free());
}

TEST(bad_calls_from_a_thread_are_refused) {
    CHECK_EQ(ms_mutex_lock(NULL, MS_FOREVER), -EINVAL);
    CHECK_EQ(ms_mutex_unlock(NULL), -EINVAL);
    const struct child child = pass_in_child(unlock_needlessly);
    CHECK_CONTAINS(child.output, "ms_mutex_unlock: it is not locked");
}

THREAD_TEST(unlocking_a_free_mutex_faults_the_task) {
    CHECK_EQ(ms_run(test_runtime, unlock, NULL), MS_CRASHED);
    CHECK_FAILURE(ms_last_failure(), MS_CRASHED, "ms_mutex_unlock: it is not locked");
    CHECK(is_free());
}

RUNTIME_TEST(it_is_held_across_a_wait_and_unlocked_on_another_thread) {
    CHECK_OK(ms_mutex_lock(&mutex, MS_FOREVER));
    CHECK_OK(ms_sleep(ms_micros(100)));
    CHECK(!is_free());
    struct caller caller;
    caller_start(&caller, 1, unlock, NULL);
    CHECK_OK(caller_join(&caller));
    CHECK(is_free());
}

static int fault_under_the_lock(void *arg) {
    (void)arg;
    MS_SCOPED_LOCK(code, &mutex, MS_FOREVER);
    CHECK(code == MS_OK && !is_free());
    ms_fault("broken");
}

static int unwind_under_the_lock(ms_group *group, void *arg) {
    (void)arg;
    MS_SCOPED_LOCK(code, &mutex, MS_FOREVER);
    ms_group_cancel(group);
    ms_check_cancelled();
    FAIL("it did not unwind");
    return code;
}

RUNTIME_TEST(unwinding_releases_a_scoped_lock) {
    CHECK_EQ(ms_run(test_runtime, fault_under_the_lock, NULL), MS_CRASHED);
    CHECK(is_free());
    CHECK_EQ(ms_with_group(MS_FOREVER, unwind_under_the_lock, NULL), MS_CANCELLED);
    CHECK(is_free());
}

TEST(a_scoped_lock_that_failed_unlocks_nothing) {
    ms_mutex *next = &mutex;
    MS_SCOPED_LOCK(code, next++, MS_FOREVER);
    CHECK(code == MS_OK && next == &mutex + 1);
    CHECK(!is_free());
    CHECK(!is_free());
}

/* On one worker the waiter runs only during the yield, and so always finds the mutex taken again.
 */
SERIAL_TEST(a_holder_that_relocks_at_once_starves_nobody) {
    CHECK_OK(ms_mutex_lock(&mutex, MS_FOREVER));
    struct caller first, second;
    caller_start(&first, 0, lock_and_log, "first");
    caller_start(&second, 0, lock_and_log, "second");
    for (int round = 0; round < 20; round++) {
        CHECK_OK(ms_mutex_unlock(&mutex));
        CHECK_OK(ms_mutex_lock(&mutex, MS_FOREVER));
        ms_yield_now();
    }
    CHECK_TEXT(events(), "first second");
    CHECK_OK(ms_mutex_unlock(&mutex));
    CHECK_OK(caller_join(&first));
    CHECK_OK(caller_join(&second));
}

SERIAL_TEST(a_waiter_that_is_woken_loses_and_is_cancelled_strands_nobody) {
    CHECK_OK(ms_mutex_lock(&mutex, MS_FOREVER));
    struct caller first, second;
    caller_start(&first, 0, lock_and_log, "first");
    caller_start(&second, 0, lock_and_log, "second");
    CHECK_OK(ms_mutex_unlock(&mutex));
    CHECK_OK(ms_mutex_lock(&mutex, ms_nanos(0)));
    caller_cancel(&first);
    CHECK_EQ(caller_join(&first), MS_CANCELLED);
    CHECK_OK(ms_mutex_unlock(&mutex));
    CHECK_OK(caller_join(&second));
}

static void *log_child(void *arg) {
    (void)arg;
    log_event("child");
    return NULL;
}

static void yield_and_log(void *text) {
    ms_yield_now();
    log_text(text);
}

static int join_under_the_lock(ms_group *unrelated, void *arg) {
    (void)arg;
    MS_SCOPED_LOCK(code, &mutex, MS_FOREVER);
    ms_group *group;
    REQUIRE_OK(ms_group_open(NULL, MS_FOREVER, &group));
    MS_SCOPED(group);
    CHECK_OK(ms_group_start(group, log_child, NULL, NULL));
    CHECK_OK(ms_group_try(unrelated, lock_and_log, "foreign"));
    CHECK_OK(ms_group_join(group));
    CHECK_OK(ms_group_try(unrelated, lock_and_log, "foreign"));
    CHECK_OK(ms_parallel_invoke(yield_and_log, "half", yield_and_log, "half"));
    return code;
}

TASK_TEST(a_task_joins_while_it_holds_a_lock_that_a_ready_task_wants) {
    CHECK_OK(ms_with_group(MS_FOREVER, join_under_the_lock, NULL));
    CHECK_TEXT(events(), "child half half foreign foreign");
}

static size_t total; /* under the mutex */

static int add_under_the_lock(void *rounds) {
    for (size_t round = 0; round < (size_t)rounds; round++) {
        MS_SCOPED_LOCK(code, &mutex, MS_FOREVER);
        if (code != MS_OK) return code;
        const size_t before = total;
        if (round % 256 == 0) ms_yield_now();
        total = before + 1;
    }
    return MS_OK;
}

RUNTIME_TEST(tasks_and_threads_exclude_each_other) {
    const size_t rounds = scaled(20000);
    struct caller callers[8];
    total = 0;
    CHECK_OK(ms_mutex_lock(&mutex, MS_FOREVER));
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        caller_start(&callers[i], i, add_under_the_lock, (void *)rounds);
    CHECK_OK(ms_mutex_unlock(&mutex));
    for (size_t i = 0; i < COUNT_OF(callers); i++) CHECK_OK(caller_join(&callers[i]));
    CHECK_EQ(total, COUNT_OF(callers) * rounds);
}
