/* One wait against a wake, a timeout and a cancel. */
#include "executor/wait.h"

#include "tests/checker/scenarios/stage.h"

static ms_channel *channel;
static uint32_t receiving;
static int received = 1, sent = 1; /* no result is positive */

static int receive(void *timeout) {
    int item = 0;
    raise_flag(&receiving);
    received = ms_channel_recv(channel, &item, *(ms_duration *)timeout);
    EXPECT(received == MS_OK ? item == 7 : received == -ETIMEDOUT || received == MS_CANCELLED);
    return MS_OK;
}

static void *offer_an_item(void *unused) {
    await_flag(&receiving);
    sent = ms_channel_send(channel, &(int){7}, ms_nanos(0));
    return unused;
}

static void race_for_a_fiber(unsigned workers, ms_duration timeout) {
    start_runtime(workers);
    ms_group *group = open_group(MS_FOREVER);
    EXPECT_OK(ms_channel_create(sizeof(int), 0, &channel));
    const pthread_t sender = spawn(offer_an_item, NULL);
    begin_exploring();
    EXPECT_OK(ms_group_try(group, receive, &timeout));
    await_flag(&receiving);
    ms_group_cancel(group);
    ms_group_destroy(group);
    join(sender);
    EXPECT(received <= 0 && (sent == MS_OK) == (received == MS_OK));
}

SCENARIO(wait_a_fiber_has_one_winner, .preemptions = 2) {
    race_for_a_fiber(1, SOON);
}

SCENARIO(wait_a_fiber_resumes_on_any_worker, .preemptions = 2) {
    race_for_a_fiber(2, MS_FOREVER);
}

static struct strand *waiter;
static bool woke, interrupted;

static void *wake(void *unused) {
    woke = ms__wake(waiter, MS_OK);
    return unused;
}

static void *interrupt(void *unused) {
    interrupted = ms__interrupt_with(waiter, MS_CANCELLED);
    return unused;
}

static void race_for_a_thread(int64_t delay) {
    waiter = ms__current();
    begin_exploring();
    ms__wait_begin(waiter, WAIT_CANCELLABLE, __func__);
    const pthread_t rivals[] = {spawn(wake, NULL), spawn(interrupt, NULL)};
    const int result = ms__wait(waiter, ms__deadline_for(waiter, delay));
    join(rivals[0]);
    join(rivals[1]);
    EXPECT(woke == (result == MS_OK) && interrupted == (result == MS_CANCELLED));
    note_outcome(woke + 2 * interrupted);
}

SCENARIO(wait_a_thread_has_one_winner, .preemptions = 4, .free_picks = ANY_NUMBER, .outcomes = 3) {
    race_for_a_thread(SOON.ns);
}

SCENARIO(wait_a_thread_misses_no_wake, .preemptions = 4, .free_picks = ANY_NUMBER, .outcomes = 2) {
    race_for_a_thread(NO_DEADLINE);
}

static void *cancel(void *scope) {
    ms__scope_cancel(scope);
    return NULL;
}

static int sleep_under_a_canceller(void *unused) {
    const pthread_t canceller = spawn(cancel, ms__current()->scope);
    const int result = sleep_until_cancelled(unused);
    join(canceller);
    return result;
}

SCENARIO(wait_a_thread_misses_no_cancel, .preemptions = 4, .free_picks = ANY_NUMBER) {
    begin_exploring();
    EXPECT(ms_with_timeout(MS_FOREVER, sleep_under_a_canceller, NULL) == MS_CANCELLED);
}

static int yield_and_count(void *runs) {
    ms_yield_now();
    return count_run(runs);
}

SCENARIO(wait_a_yielder_is_stolen_as_it_leaves, .preemptions = 2) {
    start_runtime(2);
    ms_group *group = open_group(MS_FOREVER);
    int runs[2] = {0, 0};
    begin_exploring();
    for (int i = 0; i < 2; i++) EXPECT_OK(ms_group_try(group, yield_and_count, &runs[i]));
    EXPECT_OK(ms_group_join(group));
    EXPECT(runs[0] == 1 && runs[1] == 1);
}

/* A stack of another size is shared as its task ends. */
SCENARIO(wait_a_finished_fiber_is_reused_as_it_leaves, .preemptions = 2) {
    start_runtime(2);
    ms_group *group = open_group(MS_FOREVER);
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.stack_size = 64 << 10;
    static uint32_t ran[2];
    begin_exploring();
    for (int i = 0; i < 2; i++) {
        EXPECT_OK(ms_group_try_with(group, &options, raise_flag_in_task, &ran[i]));
        await_flag(&ran[i]);
    }
}
