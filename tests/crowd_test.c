/* Cancelling a group of so many parked tasks that the workers wake them a batch at a time. */
#include "tests/support/fixtures.h"
#include "tests/support/virtual.h"

#include <sys/syscall.h>
#include <unistd.h>

enum { CROWD = 1200 }; /* several batches */

struct crowd {
    ms_operation_fn wait;
    void *arg;
    ms_group *group;
    unsigned arrived, cancelled; /* atomic */
};

static int wait_to_be_cancelled(void *arg) {
    struct crowd *crowd = arg;
    FETCH_ADD(&crowd->arrived, 1);
    CHECK_EQ(crowd->wait(crowd->arg), MS_CANCELLED);
    FETCH_ADD(&crowd->cancelled, 1);
    return MS_CANCELLED;
}

static void gather_with(struct crowd *crowd, const ms_start_options *options) {
    if (!crowd->group) crowd->group = open_group();
    for (int i = 0; i < CROWD; i++)
        CHECK_OK(ms_group_try_with(crowd->group, options, wait_to_be_cancelled, crowd));
    WAIT_UNTIL(LOAD(&crowd->arrived) == CROWD);
}

static void gather(struct crowd *crowd) {
    gather_with(crowd, NULL);
}

static void join_crowd(struct crowd *crowd) {
    CHECK_EQ(ms_group_join(crowd->group), MS_CANCELLED);
    CHECK_EQ(crowd->cancelled, CROWD);
    ms_group_destroy(crowd->group);
}

static void cancel_and_join(struct crowd *crowd) {
    ms_group_cancel(crowd->group);
    join_crowd(crowd);
}

static int receive(void *channel) {
    int item;
    return ms_channel_recv(channel, &item, MS_FOREVER);
}

static int receive_in_a_call(void *channel) {
    return ms_with_timeout(ms_hours(1), receive, channel);
}

static int receive_in_two_calls(void *channel) {
    return ms_with_timeout(MS_FOREVER, receive_in_a_call, channel);
}

RUNTIME_TEST(no_task_of_a_cancelled_crowd_takes_an_item) {
    ms_channel *channel;
    CHECK_OK(ms_channel_create(sizeof(int), 0, &channel));
    const ms_operation_fn waits[] = {receive, receive_in_a_call, receive_in_two_calls};
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        struct crowd crowd = {.wait = waits[i], .arg = channel};
        gather(&crowd);
        await_parked(CROWD);
        ms_group_cancel(crowd.group);
        CHECK_EQ(ms_channel_send(channel, &(int){1}, ms_nanos(0)), -ETIMEDOUT);
        join_crowd(&crowd);
    }
    ms_channel_destroy(channel);
}

static unsigned slept_through; /* atomic */

static int sleep_until_mark(void *mark) {
    if (ms_sleep_until(*(ms_mark *)mark) == MS_OK) FETCH_ADD(&slept_through, 1);
    return sleep_forever(NULL);
}

/* The timer thread comes first, as the only worker is held. A slow machine needs a later deadline
 * to cancel before it. */
SERIAL_TEST(a_deadline_that_passes_after_the_cancel_does_not_hide_it) {
    bool was_in_time = false;
    for (ms_duration delay = ms_millis(20); !was_in_time; delay.ns *= 2) {
        slept_through = 0;
        ms_mark deadline = {ms_clock_mark().ns + delay.ns};
        struct crowd crowd = {.wait = sleep_until_mark, .arg = &deadline};
        gather(&crowd);
        ms_group_cancel(crowd.group);
        was_in_time = ms_clock_mark().ns < deadline.ns;
        SPIN_UNTIL(ms_clock_mark().ns > deadline.ns + ms_millis(20).ns);
        join_crowd(&crowd);
    }
    CHECK_EQ(slept_through, 0);
}

static void check_a_yield_follows_the_crowd(void) {
    ms_duration hour = ms_hours(1);
    struct crowd crowd = {.wait = sleep_for, .arg = &hour};
    gather(&crowd);
    ms_group_cancel(crowd.group);
    ms_yield_now();
    if (test_workers == 1) CHECK_EQ(crowd.cancelled, CROWD);
    join_crowd(&crowd);
}

SERIAL_TEST(a_yield_lets_a_cancelled_crowd_run_first) {
    check_a_yield_follows_the_crowd();
}

VIRTUAL_TEST(a_cancelled_crowd_leaves_no_timer_and_takes_no_time) {
    const ms_mark before = ms_clock_mark();
    check_a_yield_follows_the_crowd();
    CHECK_EQ(ms_clock_elapsed_since(before).ns, 0);
    CHECK_OK(ms_sleep(ms_hours(2)));
    ms_runtime_stats stats = MS_RUNTIME_STATS_INIT;
    CHECK_OK(ms_runtime_read_stats(test_runtime, &stats));
    CHECK_EQ(stats.timers_fired, 1);
}

enum { PAIRS = 64, MOST_CROWDS = 12 };

static int send_until_cancelled(void *channel) {
    while (ms_channel_send(channel, &(int){1}, MS_FOREVER) == MS_OK) continue;
    return MS_CANCELLED;
}

static unsigned items_received;

static int receive_until_cancelled(void *channel) {
    while (receive(channel) == MS_OK) items_received++;
    return MS_CANCELLED;
}

static void *sleep_and_count(void *count) {
    CHECK_EQ(sleep_forever(NULL), MS_CANCELLED);
    FETCH_ADD((unsigned *)count, 1);
    return NULL;
}

/* Each pair keeps one job in the worker's queue, and none yields. */
static void check_pace_beside_busy_pairs(int crowd_count) {
    ms_group *crowds[MOST_CROWDS];
    unsigned ended = 0;
    for (int i = 0; i < crowd_count; i++) {
        crowds[i] = open_group();
        for (int j = 0; j < CROWD / crowd_count; j++)
            CHECK_OK(ms_group_start(crowds[i], sleep_and_count, &ended, NULL));
    }
    ms_channel *channels[PAIRS];
    ms_group *pairs = open_group();
    for (int i = 0; i < PAIRS; i++) {
        CHECK_OK(ms_channel_create(sizeof(int), 0, &channels[i]));
        CHECK_OK(ms_group_try(pairs, send_until_cancelled, channels[i]));
        CHECK_OK(ms_group_try(pairs, receive_until_cancelled, channels[i]));
    }
    ms_yield_now();
    items_received = 0;
    for (int i = 0; i < crowd_count; i++) ms_group_cancel(crowds[i]);
    for (int i = crowd_count; i-- > 0;) {
        CHECK_EQ(ms_group_join(crowds[i]), MS_CANCELLED);
        ms_group_destroy(crowds[i]);
    }
    CHECK_EQ(ended, CROWD);
    CHECK_LE(items_received, CROWD);
    ms_group_destroy(pairs);
    for (int i = 0; i < PAIRS; i++) ms_channel_destroy(channels[i]);
}

SERIAL_TEST(a_busy_worker_ends_a_cancelled_crowd_within_about_as_many_other_jobs) {
    check_pace_beside_busy_pairs(1);
}

SERIAL_TEST(a_busy_worker_ends_many_small_crowds_at_the_same_pace) {
    check_pace_beside_busy_pairs(MOST_CROWDS);
}

static int wait_in_a_call(void *unused) {
    return ms_with_timeout(ms_hours(1), sleep_forever, unused);
}

static int start_sleeper(ms_group *group, void *unused) {
    return ms_group_try(group, sleep_forever, unused);
}

static int wait_in_a_group(void *unused) {
    return ms_with_group(MS_FOREVER, start_sleeper, unused);
}

static void sleep_in_a_half(void *result) {
    *(int *)result = sleep_forever(NULL);
}

static int wait_in_a_fork(void *unused) {
    (void)unused;
    int results[2] = {MS_OK, MS_OK};
    CHECK_OK(ms_parallel_invoke(sleep_in_a_half, &results[0], sleep_in_a_half, &results[1]));
    CHECK_EQ(results[0], results[1]);
    return results[0];
}

static int wait_on_the_blocking_pool(void *unused) {
    return ms_blocking(sleep_forever, unused);
}

static int wait_plainly_and_then(void *wait) {
    const int result = ms_sleep(ms_nanos(1));
    CHECK(result == MS_OK || result == MS_CANCELLED);
    return (*(ms_operation_fn *)wait)(NULL);
}

static int in_a_call_wait_plainly_and_then(void *wait) {
    return ms_with_timeout(MS_FOREVER, wait_plainly_and_then, wait);
}

static int in_two_calls_wait_plainly_and_then(void *wait) {
    return ms_with_timeout(ms_hours(1), in_a_call_wait_plainly_and_then, wait);
}

static void check_cancel_reaches_what_is_opened(ms_operation_fn first_wait) {
    ms_operation_fn waits[] = {wait_in_a_call, wait_in_a_group, wait_in_a_fork,
                               wait_on_the_blocking_pool};
    for (size_t i = 0; i < 2 * COUNT_OF(waits); i++) {
        struct crowd crowd = {.wait = first_wait, .arg = &waits[i / 2]};
        gather(&crowd);
        if (i % 2) pass_time(ms_millis(10));
        cancel_and_join(&crowd);
    }
}

RUNTIME_TEST(a_cancel_reaches_what_the_tasks_of_a_crowd_open_after_their_first_wait) {
    check_cancel_reaches_what_is_opened(wait_plainly_and_then);
}

RUNTIME_TEST(a_cancel_reaches_what_the_tasks_of_a_crowd_open_inside_calls) {
    check_cancel_reaches_what_is_opened(in_two_calls_wait_plainly_and_then);
}

static int time_out_and_sleep(void *unused) {
    const int result = ms_with_timeout(ms_millis(1), wait_in_a_call, unused);
    CHECK(result == MS_TIMEOUT || ms_is_cancelled());
    return sleep_forever(unused);
}

RUNTIME_TEST(a_timeout_in_a_crowd_ends_only_its_own_calls) {
    struct crowd crowd = {.wait = time_out_and_sleep};
    gather(&crowd);
    pass_time(ms_millis(10));
    CHECK_EQ(LOAD(&crowd.cancelled), 0);
    cancel_and_join(&crowd);
}

static int sees_cancel(void *unused) {
    (void)unused;
    return ms_is_cancelled() ? MS_CANCELLED : MS_OK;
}

static int look_in_a_call(void *unused) {
    return ms_with_timeout(ms_hours(1), sees_cancel, unused);
}

static int look_in_a_body(ms_group *group, void *unused) {
    (void)group;
    return sees_cancel(unused);
}

static int look_in_a_group(void *unused) {
    return ms_with_group(MS_FOREVER, look_in_a_body, unused);
}

/* The yield lets the other half begin as a task of its own. */
static void yield_in_a_half(void *unused) {
    (void)unused;
    ms_yield_now();
}

static void look_in_a_half(void *result) {
    *(int *)result = sees_cancel(NULL);
}

static int look_in_a_fork(void *unused) {
    int result = MS_OK;
    CHECK_OK(ms_parallel_invoke(yield_in_a_half, unused, look_in_a_half, &result));
    return result;
}

struct lookout {
    ms_operation_fn look;
    bool is_ready; /* atomic */
};

static int look_once_cancelled(void *arg) {
    struct lookout *lookout = arg;
    CHECK_OK(look_in_a_group(NULL));
    STORE(&lookout->is_ready, true);
    while (!ms_is_cancelled()) ms_yield_now();
    CHECK_EQ(lookout->look(NULL), MS_CANCELLED);
    return MS_CANCELLED;
}

/* The lookout sees the group's flag at once, but the canceller reaches it after all the others. */
THREAD_TEST(what_a_task_opens_once_it_has_seen_a_cancel_is_cancelled_too) {
    const ms_operation_fn looks[] = {look_in_a_call, look_in_a_group, look_in_a_fork};
    for (size_t i = 0; i < COUNT_OF(looks); i++) {
        struct crowd crowd = {.wait = wait_in_a_group, .group = open_group()};
        struct lookout lookout = {.look = looks[i]};
        CHECK_OK(ms_group_try(crowd.group, look_once_cancelled, &lookout));
        WAIT_UNTIL(LOAD(&lookout.is_ready));
        gather(&crowd);
        cancel_and_join(&crowd);
    }
}

/* They have no ids, so only the tree leads to them. */
RUNTIME_TEST(cancel_all_reaches_a_crowd_with_and_without_inner_scopes) {
    struct crowd crowds[] = {
        {.wait = sleep_forever}, {.wait = wait_in_a_call}, {.wait = wait_in_a_group}};
    ms_scheduler *scheduler = open_scheduler(NULL);
    for (size_t i = 0; i < COUNT_OF(crowds); i++) {
        for (int j = 0; j < CROWD; j++)
            CHECK_OK(ms_scheduler_start(scheduler, wait_to_be_cancelled, &crowds[i], NULL));
        WAIT_UNTIL(LOAD(&crowds[i].arrived) == CROWD);
    }
    ms_scheduler_cancel_all(scheduler);
    WAIT_UNTIL(ms_scheduler_count(scheduler).running == 0);
    ms_scheduler_destroy(scheduler);
    for (size_t i = 0; i < COUNT_OF(crowds); i++) CHECK_EQ(crowds[i].cancelled, CROWD);
}

static int acquire(void *semaphore) {
    return ms_semaphore_acquire(semaphore, MS_FOREVER);
}

static int acquire_in_a_call(void *semaphore) {
    return ms_with_timeout(ms_hours(1), acquire, semaphore);
}

/* Every other task makes a call inside its shield. */
static int acquire_behind_a_shield(void *semaphore) {
    static unsigned turn; /* atomic */
    (void)!ms_sleep(ms_nanos(1));
    CHECK_OK(ms_shielded(FETCH_ADD(&turn, 1) % 2 ? acquire : acquire_in_a_call, semaphore));
    return sleep_forever(NULL);
}

RUNTIME_TEST(the_shielded_waits_of_a_cancelled_crowd_go_on) {
    ms_semaphore *semaphore;
    CHECK_OK(ms_semaphore_create(CROWD, &semaphore));
    for (int i = 0; i < CROWD; i++) CHECK_OK(acquire(semaphore));
    struct crowd crowd = {.wait = acquire_behind_a_shield, .arg = semaphore};
    gather(&crowd);
    pass_time(ms_millis(5));
    ms_group_cancel(crowd.group);
    pass_time(ms_millis(5));
    CHECK_EQ(LOAD(&crowd.cancelled), 0);
    for (int i = 0; i < CROWD; i++) CHECK_OK(ms_semaphore_release(semaphore));
    join_crowd(&crowd);
    ms_semaphore_destroy(semaphore);
}

static int sleep_on_one_thread(void *unused) {
    const long thread = syscall(SYS_gettid);
    const int result = sleep_forever(unused);
    CHECK_EQ(syscall(SYS_gettid), thread);
    return result;
}

RUNTIME_TEST(the_pinned_tasks_of_a_cancelled_crowd_wake_on_their_own_threads) {
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.pinned = true;
    struct crowd crowd = {.wait = sleep_on_one_thread};
    gather_with(&crowd, &options);
    cancel_and_join(&crowd);
}

RUNTIME_TEST(crowds_that_are_cancelled_together_all_end) {
    struct crowd crowds[3];
    for (size_t i = 0; i < COUNT_OF(crowds); i++) {
        crowds[i] = (struct crowd){.wait = sleep_forever};
        gather(&crowds[i]);
    }
    for (size_t i = 0; i < COUNT_OF(crowds); i++) ms_group_cancel(crowds[i].group);
    for (size_t i = COUNT_OF(crowds); i-- > 0;) join_crowd(&crowds[i]);
}
