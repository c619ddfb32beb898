/* The leaves of a cancelled group, against the workers that wake them. */
#include "tests/checker/scenarios/stage.h"

static uint32_t begun;

static int wait_briefly(void *unused) {
    (void)unused;
    return ms_sleep(ms_nanos(1));
}

/* Two tasks have waited in it and ended, so that it has branches and the next is a leaf. */
static ms_group *open_large_group(unsigned workers) {
    start_runtime(workers);
    ms_group *group = open_group(MS_FOREVER);
    for (int i = 0; i < 2; i++) EXPECT_OK(ms_group_try(group, wait_briefly, NULL));
    EXPECT_OK(ms_sleep(SOON));
    return group;
}

static void start_and_await(ms_group *group, ms_operation_fn operation, void *arg) {
    EXPECT_OK(ms_group_try(group, operation, arg));
    await_flag(&begun);
}

static void join_and_destroy(ms_group *group) {
    EXPECT(ms_group_join(group) == MS_CANCELLED);
    ms_group_destroy(group);
}

static int sleep_long(void *unused) {
    (void)unused;
    raise_flag(&begun);
    EXPECT(ms_sleep(TOO_LATE) == MS_CANCELLED && ms_is_cancelled());
    return MS_CANCELLED;
}

static void cancel_a_leaf(ms_group *group, ms_operation_fn operation, void *arg) {
    begin_exploring();
    start_and_await(group, operation, arg);
    ms_group_cancel(group);
    join_and_destroy(group);
}

SCENARIO(sweep_reaches_a_leaf_that_is_parking, .preemptions = 2) {
    cancel_a_leaf(open_large_group(2), sleep_long, NULL);
}

static int sleep_long_in_a_call(void *unused) {
    EXPECT_OK(wait_briefly(unused));
    raise_flag(&begun);
    return ms_with_timeout(MS_FOREVER, sleep_long, unused);
}

SCENARIO(sweep_loses_no_leaf_that_makes_a_call, .preemptions = 2) {
    cancel_a_leaf(open_large_group(1), sleep_long_in_a_call, NULL);
}

static int sleep_long_in_a_body(ms_group *group, void *unused) {
    (void)group;
    return sleep_long(unused);
}

static int become_a_parent(void *unused) {
    EXPECT_OK(wait_briefly(unused));
    raise_flag(&begun);
    return ms_with_group(MS_FOREVER, sleep_long_in_a_body, unused);
}

static int become_a_parent_in_a_call(void *unused) {
    return ms_with_timeout(MS_FOREVER, become_a_parent, unused);
}

SCENARIO(sweep_loses_no_leaf_that_opens_a_group, .preemptions = 2) {
    cancel_a_leaf(open_large_group(1), become_a_parent_in_a_call, NULL);
}

static int sleep_and_leave_a_job(void *other_group) {
    static int runs;
    const int result = sleep_long(NULL);
    EXPECT_OK(ms_group_try(other_group, count_run, &runs));
    return result;
}

/* The worker has the other job first, and only then looks for more leaves. */
SCENARIO(sweep_outlives_its_group, .preemptions = 2) {
    ms_group *group = open_large_group(1);
    ms_group *other = open_group(MS_FOREVER);
    cancel_a_leaf(group, sleep_and_leave_a_job, other);
    EXPECT_OK(ms_group_join(other));
}

static int receive_nothing(void *channel) {
    int item;
    raise_flag(&begun);
    EXPECT(ms_channel_recv(channel, &item, MS_FOREVER) == MS_CANCELLED);
    return MS_CANCELLED;
}

SCENARIO(sweep_is_not_overtaken_by_a_later_send, .preemptions = 2) {
    ms_group *group = open_large_group(1);
    ms_channel *channel;
    EXPECT_OK(ms_channel_create(sizeof(int), 0, &channel));
    begin_exploring();
    start_and_await(group, receive_nothing, channel);
    ms_group_cancel(group);
    EXPECT(ms_channel_send(channel, &(int){1}, ms_nanos(0)) == -ETIMEDOUT);
    join_and_destroy(group);
}

static int receive_or_see_the_cancel(void *channel) {
    int item;
    raise_flag(&begun);
    const int result = ms_channel_recv(channel, &item, MS_FOREVER);
    EXPECT(result == MS_OK || ms_is_cancelled());
    return result;
}

static int receive_in_a_call(void *channel) {
    return ms_with_timeout(MS_FOREVER, receive_or_see_the_cancel, channel);
}

static void *try_to_send(void *channel) {
    (void)!ms_channel_send(channel, &(int){1}, ms_nanos(0));
    return NULL;
}

SCENARIO(sweep_leaves_a_call_uncancelled_until_it_can_see_that, .preemptions = 2) {
    start_runtime(1);
    ms_scheduler *scheduler = open_scheduler(NULL);
    for (int i = 0; i < 2; i++) EXPECT_OK(ms_scheduler_start(scheduler, wait_briefly, NULL, NULL));
    EXPECT_OK(ms_sleep(SOON));
    ms_channel *channel;
    EXPECT_OK(ms_channel_create(sizeof(int), 0, &channel));
    ms_id id;
    EXPECT_OK(ms_scheduler_start(scheduler, receive_in_a_call, channel, &id));
    EXPECT_OK(ms_sleep(SOON));
    begin_exploring();
    const pthread_t sender = spawn(try_to_send, channel);
    ms_scheduler_cancel(scheduler, id);
    join(sender);
    ms_scheduler_destroy(scheduler);
}
