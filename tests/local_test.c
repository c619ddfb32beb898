/* Task-local data and pinning. */
#include "tests/support/harness.h"

#include <unistd.h>

static void wait_and_log(void *text) {
    CHECK_OK(ms_sleep(ms_micros(50)));
    log_text(text);
}

static ms_local first = MS_LOCAL_INIT(wait_and_log), second = MS_LOCAL_INIT(wait_and_log);
static ms_local plain = MS_LOCAL_INIT(NULL);

TEST(bad_arguments_are_refused) {
    CHECK_EQ(ms_local_set(NULL, "value"), -EINVAL);
    CHECK(!ms_local_get(NULL));
    CHECK_EQ(ms_pinned(NULL, NULL), -EINVAL);
}

static int keep_own_value(void *value) {
    CHECK(!ms_local_get(&plain));
    CHECK_OK(ms_local_set(&plain, value));
    CHECK_OK(ms_sleep(ms_micros((intptr_t)value % 3 * 50)));
    CHECK(ms_local_get(&plain) == value);
    return MS_OK;
}

static int start_keepers(ms_group *group, void *arg) {
    (void)arg;
    for (intptr_t i = 1; i <= 100; i++) CHECK_OK(ms_group_try(group, keep_own_value, (void *)i));
    return MS_OK;
}

TASK_TEST(each_task_starts_with_none_and_keeps_its_own_across_waits) {
    CHECK_OK(ms_local_set(&plain, "parent"));
    for (int round = 0; round < 2; round++)
        CHECK_OK(ms_with_group(MS_FOREVER, start_keepers, NULL));
    CHECK_TEXT(ms_local_get(&plain), "parent");
}

static void *set_both(void *ending) {
    MS_DEFER(log_text, "cleanup");
    CHECK_OK(ms_local_set(&first, "first"));
    CHECK_OK(ms_local_set(&second, "second"));
    if (ending) ((void (*)(void))ending)();
    return NULL;
}

static void fault(void) {
    ms_fault("broken");
}

static void unwind_when_cancelled(void) {
    log_event("ready");
    CHECK_EQ(ms_sleep(MS_FOREVER), MS_CANCELLED);
    ms_check_cancelled();
}

static void log_done(ms_id id, ms_status status, void *arg) {
    (void)id, (void)status, (void)arg;
    log_event("done");
    CHECK_OK(ms_local_set(&first, "late"));
}

static void check_ending(void (*ending)(void), int result, const char *expected) {
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.on_done = log_done;
    ms_group *group;
    REQUIRE_OK(ms_group_open(test_runtime, MS_FOREVER, &group));
    MS_SCOPED(group);
    CHECK_OK(ms_group_submit(group, &options, set_both, (void *)ending, NULL));
    if (result == MS_CANCELLED) {
        WAIT_UNTIL(has_event("ready"));
        ms_group_cancel(group);
    }
    CHECK_EQ(ms_group_join(group), result);
    CHECK_TEXT(events(), expected);
}

RUNTIME_TEST(values_are_released_after_the_cleanups_and_before_the_task_is_finished) {
    check_ending(NULL, MS_OK, "cleanup second first done late");
}

RUNTIME_TEST(values_are_released_after_a_fault) {
    check_ending(fault, MS_CRASHED, "cleanup second first done late");
}

RUNTIME_TEST(values_are_released_shielded_after_a_cancel) {
    check_ending(unwind_when_cancelled, MS_CANCELLED, "ready cleanup second first done late");
}

TEST(a_threads_values_are_released_when_it_ends) {
    join_thread(start_thread(set_both, NULL));
    CHECK_TEXT(events(), "cleanup second first");
    CHECK(!ms_local_get(&first));
}

TEST(replacing_a_value_releases_it) {
    char one[] = "one", two[] = "two";
    CHECK_OK(ms_local_set(&first, one));
    CHECK_OK(ms_local_set(&first, one));
    CHECK_TEXT(events(), "");
    CHECK_OK(ms_local_set(&first, two));
    CHECK_OK(ms_local_set(&first, NULL));
    CHECK_TEXT(events(), "one two");
    CHECK(!ms_local_get(&first));
}

static void set_another_and_fault(void *text) {
    CHECK_TEXT(ms_local_get(&first), "first");
    CHECK_OK(ms_local_set(&second, text));
    ms_fault("broken");
}

static int set_faulty(void *arg) {
    static ms_local faulty = MS_LOCAL_INIT(set_another_and_fault);
    CHECK_OK(ms_local_set(&first, "first"));
    return ms_local_set(&faulty, arg);
}

RUNTIME_TEST(a_release_may_use_other_keys_and_its_fault_skips_none) {
    CHECK_OK(ms_run(test_runtime, set_faulty, "added"));
    CHECK_TEXT(events(), "added first");
    CHECK_EQ(diagnostics_with("releasing task-local data: broken"), 1);
}

static void await_other_half(void *text) {
    WAIT_UNTIL(has_event(text));
}

static void use_inherited(void *text) {
    CHECK_TEXT(ms_local_get(&plain), "forker");
    CHECK_OK(ms_local_set(&first, "added"));
    log_text(text);
}

/* The first half waits for the second, which so cannot run inline. */
static void fork_again(void *text) {
    CHECK_OK(ms_parallel_invoke(await_other_half, text, use_inherited, text));
}

static void *fork_twice(void *arg) {
    CHECK_OK(ms_local_set(&plain, "forker"));
    CHECK_OK(ms_parallel_invoke(await_other_half, "stolen", fork_again, "stolen"));
    CHECK_TEXT(ms_local_get(&first), "added");
    log_event("joined");
    return arg;
}

static int start_forker(ms_group *group, void *arg) {
    return ms_group_start(group, fork_twice, arg, NULL);
}

TASK_TEST(a_stolen_half_shares_the_forkers_data) {
    CHECK_OK(ms_with_group(MS_FOREVER, start_forker, NULL));
    CHECK_TEXT(events(), "stolen joined added");
    CHECK_OK(ms_with_group(MS_FOREVER, start_keepers, NULL));
}

TEST(the_halves_of_a_plain_threads_fork_share_its_data) {
    join_thread(start_thread(fork_twice, NULL));
    CHECK_TEXT(events(), "stolen joined added");
    CHECK_OK(ms_with_group(MS_FOREVER, start_keepers, NULL));
}

static int wander(void *thread) {
    for (int round = 0; round < 20; round++) {
        CHECK_OK(ms_sleep(ms_micros(round % 2 * 20)));
        CHECK_EQ(gettid(), (intptr_t)thread);
    }
    return -EIO;
}

static int wander_nested(void *arg) {
    (void)arg;
    void *thread = (void *)(intptr_t)gettid();
    CHECK_EQ(ms_pinned(wander, thread), -EIO);
    return wander(thread);
}

static int pin_and_wander(void *arg) {
    CHECK_EQ(ms_pinned(wander_nested, arg), -EIO);
    return MS_OK;
}

static int start_wanderers(ms_group *group, void *arg) {
    for (int i = 0; i < 20; i++) CHECK_OK(ms_group_try(group, pin_and_wander, arg));
    return pin_and_wander(arg);
}

RUNTIME_TEST(a_pinned_task_stays_on_its_thread_until_the_outermost_scope_ends) {
    CHECK_OK(ms_with_group(MS_FOREVER, start_wanderers, NULL));
}

static int unwind(void *group) {
    ms_group_cancel(group);
    ms_check_cancelled();
    return MS_OK;
}

static int pin_and_unwind(ms_group *group, void *arg) {
    (void)arg;
    return ms_pinned(unwind, group);
}

static bool has_moved; /* atomic */

static int hold_the_worker(void *thread) {
    if (gettid() == (intptr_t)thread) SPIN_UNTIL(LOAD(&has_moved));
    return MS_OK;
}

/* It would hang if the task could run only on the worker that its child holds. */
static int get_pushed_off(ms_group *group, void *arg) {
    (void)arg;
    const intptr_t thread = gettid();
    while (gettid() == thread) {
        CHECK_OK(ms_group_try(group, hold_the_worker, (void *)thread));
        ms_yield_now();
    }
    STORE(&has_moved, true);
    return MS_OK;
}

TEST_ON(unwinding_ends_a_pin_scope, TWO_WORKERS | FROM_TASK) {
    CHECK_EQ(ms_with_group(MS_FOREVER, pin_and_unwind, NULL), MS_CANCELLED);
    CHECK_OK(ms_with_group(MS_FOREVER, get_pushed_off, NULL));
}
