/* The promises that every wait for a channel, a completion, a select, a mutex or a semaphore keeps.
 * Each is dressed as something to take, which starts out taken and which a give makes available. */
#include "tests/support/caller.h"
#include "tests/support/harness.h"

#include <stdlib.h>

static const ms_duration at_once = {0};

static void *create_channel(void) {
    ms_channel *channel;
    REQUIRE_OK(ms_channel_create(1, 1, &channel));
    return channel;
}

static int send_byte(void *channel, ms_duration timeout) {
    return ms_channel_send(channel, "x", timeout);
}

static int receive_byte(void *channel, ms_duration timeout) {
    char byte = 0;
    const int result = ms_channel_recv(channel, &byte, timeout);
    CHECK_EQ(byte, result == MS_OK ? 'x' : 0);
    return result;
}

static int select_byte(void *channel, ms_duration timeout) {
    char bytes[2] = {0};
    const ms_case cases[] = {ms_case_recv(channel, &bytes[0]), ms_case_recv(channel, &bytes[1])};
    size_t chosen;
    const int result = ms_select(cases, 2, timeout, &chosen);
    CHECK_EQ(chosen < 2, result == MS_OK);
    for (size_t i = 0; i < 2; i++) CHECK_EQ(bytes[i], i == chosen ? 'x' : 0);
    return result;
}

static void give_byte(void *channel) {
    CHECK_OK(send_byte(channel, at_once));
}

static void give_room(void *channel) {
    CHECK_OK(receive_byte(channel, at_once));
}

static void *create_full_channel(void) {
    void *channel = create_channel();
    give_byte(channel);
    return channel;
}

static void destroy_channel(void *channel) {
    ms_channel_destroy(channel);
}

static void *create_semaphore(void) {
    ms_semaphore *semaphore;
    REQUIRE_OK(ms_semaphore_create(0, &semaphore));
    return semaphore;
}

static int acquire(void *semaphore, ms_duration timeout) {
    return ms_semaphore_acquire(semaphore, timeout);
}

static void release(void *semaphore) {
    CHECK_OK(ms_semaphore_release(semaphore));
}

static void destroy_semaphore(void *semaphore) {
    ms_semaphore_destroy(semaphore);
}

static void *create_mutex(void) {
    ms_mutex *mutex = calloc(1, sizeof *mutex);
    REQUIRE_OK(ms_mutex_lock(mutex, at_once));
    return mutex;
}

static int lock(void *mutex, ms_duration timeout) {
    return ms_mutex_lock(mutex, timeout);
}

static void unlock(void *mutex) {
    CHECK_OK(ms_mutex_unlock(mutex));
}

static void *create_completion(void) {
    ms_completion *completion;
    REQUIRE_OK(ms_completion_create(&completion));
    return completion;
}

static int await(void *completion, ms_duration timeout) {
    return ms_completion_await(completion, timeout, NULL);
}

static void complete(void *completion) {
    CHECK(ms_completion_complete(completion, NULL));
}

static void destroy_completion(void *completion) {
    ms_completion_destroy(completion);
}

static const struct kind {
    const char *call;
    void *(*create)(void);
    int (*take)(void *object, ms_duration timeout);
    ms_action_fn give, destroy;
    bool lasts; /* one give serves every take */
} kinds[] = {
    {"ms_channel_recv", create_channel, receive_byte, give_byte, destroy_channel, false},
    {"ms_channel_send", create_full_channel, send_byte, give_room, destroy_channel, false},
    {"ms_select", create_channel, select_byte, give_byte, destroy_channel, false},
    {"ms_semaphore_acquire", create_semaphore, acquire, release, destroy_semaphore, false},
    {"ms_mutex_lock", create_mutex, lock, unlock, free, false},
    {"ms_completion_await", create_completion, await, complete, destroy_completion, true},
};

static const struct kind *kind;
static void *object;

/* A test that runs for each kind, with a fresh `object`. It may destroy that and leave NULL. */
#define EACH_KIND(name, settings)                                                                  \
    static void name##_once(void);                                                                 \
    TEST_ON(name, settings) {                                                                      \
        for_each_kind(name##_once);                                                                \
    }                                                                                              \
    static void name##_once(void)

enum {
    EVERYWHERE = ANY_WORKERS | FROM_TASK | FROM_THREAD,
    IN_A_RACE = TWO_WORKERS | FROM_TASK | FROM_THREAD
};

static void for_each_kind(void (*body)(void)) {
    for (kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        object = kind->create();
        body();
        kind->destroy(object);
        if (take_failures()) FAIL("that was for %s", kind->call);
    }
}

static int take_within(void *timeout) {
    return kind->take(object, timeout ? *(ms_duration *)timeout : MS_FOREVER);
}

static void check_exactly_one_is_there(void) {
    CHECK_OK(kind->take(object, at_once));
    CHECK_EQ(kind->take(object, at_once), kind->lasts ? MS_OK : -ETIMEDOUT);
}

EACH_KIND(a_zero_timeout_is_a_try_and_a_negative_one_is_refused, EVERYWHERE) {
    CHECK_EQ(kind->take(object, at_once), -ETIMEDOUT);
    kind->give(object);
    CHECK_EQ(kind->take(object, ms_nanos(-1)), -EINVAL);
    check_exactly_one_is_there();
}

EACH_KIND(a_wait_times_out_no_earlier_than_asked_and_takes_nothing, EVERYWHERE) {
    const ms_mark start = ms_clock_mark();
    CHECK_EQ(kind->take(object, ms_millis(1)), -ETIMEDOUT);
    CHECK_GE(ms_clock_elapsed_since(start).ns, ms_millis(1).ns);
    kind->give(object);
    check_exactly_one_is_there();
}

EACH_KIND(a_scopes_timeout_ends_a_wait, EVERYWHERE) {
    CHECK_EQ(ms_with_timeout(ms_micros(200), take_within, NULL), MS_TIMEOUT);
}

static int take_while_cancelled(ms_group *group, void *arg) {
    (void)arg;
    ms_group_cancel(group);
    CHECK_EQ(kind->take(object, MS_FOREVER), MS_CANCELLED);
    kind->give(object);
    CHECK_EQ(kind->take(object, MS_FOREVER), MS_CANCELLED);
    CHECK_EQ(kind->take(object, ms_nanos(1)), MS_CANCELLED);
    check_exactly_one_is_there();
    return MS_OK;
}

EACH_KIND(a_cancelled_caller_can_only_try, EVERYWHERE) {
    CHECK_EQ(ms_with_group(MS_FOREVER, take_while_cancelled, NULL), MS_CANCELLED);
}

static int take_shielded(void *timeout) {
    return ms_shielded(take_within, timeout);
}

EACH_KIND(a_shielded_wait_outlasts_a_cancel, EVERYWHERE) {
    struct caller caller;
    caller_start(&caller, 0, take_shielded, NULL);
    caller_cancel(&caller);
    CHECK(caller_waits(&caller));
    kind->give(object);
    CHECK_OK(caller_join(&caller));
}

EACH_KIND(a_wait_that_was_served_succeeds_despite_a_cancel, EVERYWHERE) {
    struct caller caller;
    caller_start(&caller, 0, take_within, NULL);
    kind->give(object);
    caller_cancel(&caller);
    CHECK_OK(caller_join(&caller));
}

EACH_KIND(a_cancelled_waiter_is_passed_over, EVERYWHERE) {
    struct caller first, second;
    caller_start(&first, 0, take_within, NULL);
    caller_start(&second, 1, take_within, NULL);
    caller_cancel(&first);
    kind->give(object);
    CHECK_EQ(caller_join(&first), MS_CANCELLED);
    CHECK_OK(caller_join(&second));
}

EACH_KIND(waiters_are_served_in_the_order_they_came, EVERYWHERE) {
    if (kind->lasts) return;
    struct caller callers[4];
    for (size_t i = 0; i < COUNT_OF(callers); i++) caller_start(&callers[i], i, take_within, NULL);
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        CHECK(caller_waits(&callers[i]));
        kind->give(object);
        CHECK_OK(caller_join(&callers[i]));
    }
}

EACH_KIND(a_dump_names_the_call_that_waits, ONE_WORKER | FROM_TASK) {
    struct caller caller;
    caller_start(&caller, 0, take_within, NULL);
    char text[1024] = "";
    FILE *stream = fmemopen(text, sizeof text - 1, "w");
    ms_runtime_dump(test_runtime, stream);
    fclose(stream);
    CHECK_CONTAINS(text, kind->call);
    caller_cancel(&caller);
    CHECK_EQ(caller_join(&caller), MS_CANCELLED);
}

static int give(void *target) {
    kind->give(target);
    return MS_OK;
}

EACH_KIND(a_task_of_another_runtime_ends_a_wait, TWO_WORKERS | FROM_TASK) {
    const ms_runtime_options options = test_options(1);
    ms_runtime *other;
    REQUIRE_OK(ms_runtime_create(&options, &other));
    MS_SCOPED(other);
    struct caller caller;
    caller_start(&caller, 0, take_within, NULL);
    CHECK_OK(ms_run(other, give, object));
    CHECK_OK(caller_join(&caller));
}

static int destroy(void *target) {
    kind->destroy(target);
    return MS_OK;
}

EACH_KIND(destroying_under_a_waiter_faults_and_frees_nothing, ONE_WORKER | FROM_TASK) {
    if (kind->destroy == free) return;
    struct caller caller;
    caller_start(&caller, 0, take_within, NULL);
    CHECK_EQ(ms_run(test_runtime, destroy, object), MS_CRASHED);
    CHECK_CONTAINS(ms_last_failure()->message, "still waits");
    kind->give(object);
    CHECK_OK(caller_join(&caller));
}

static void *offered; /* atomic */

static void *give_each_offer(void *rounds) {
    for (size_t round = 0; round < (size_t)rounds; round++) {
        void *target;
        SPIN_UNTIL((target = EXCHANGE(&offered, NULL)));
        kind->give(target);
    }
    return NULL;
}

/* The sanitizers report a waker that touches the object too late. */
EACH_KIND(a_waiter_may_destroy_the_object_while_its_waker_is_still_inside, IN_A_RACE) {
    enum { ROUNDS = 100 };
    const pthread_t giver = start_thread(give_each_offer, (void *)ROUNDS);
    for (int round = 0; round < ROUNDS; round++) {
        STORE(&offered, object);
        if (round % 2) SPIN_UNTIL(!LOAD(&offered));
        CHECK_OK(kind->take(object, MS_FOREVER));
        kind->destroy(object);
        object = kind->create();
    }
    join_thread(giver);
}

static void *cancel_caller(void *caller) {
    caller_cancel(caller);
    return NULL;
}

EACH_KIND(a_timeout_a_cancel_and_the_event_together_have_one_winner, IN_A_RACE) {
    uint64_t seed = 1;
    for (int round = 0; round < 30; round++) {
        ms_duration timeout = ms_micros(1 + (int64_t)(next_random(&seed) % 300));
        const ms_mark due =
            ms_mark_add(ms_clock_mark(), ms_micros((int64_t)(next_random(&seed) % 300)));
        struct caller caller;
        caller_start(&caller, 0, take_within, &timeout);
        const pthread_t canceller = start_thread(cancel_caller, &caller);
        while (ms_clock_mark().ns < due.ns) continue;
        kind->give(object);
        join_thread(canceller);
        const int result = caller_join(&caller);
        CHECK(result == MS_OK || result == -ETIMEDOUT || result == MS_CANCELLED);
        CHECK_EQ(kind->take(object, at_once), result || kind->lasts ? MS_OK : -ETIMEDOUT);
        kind->destroy(object);
        object = kind->create();
    }
}

static size_t turns;       /* guarded by the object alone */
static size_t turns_taken; /* atomic */

static int take_turns(void *first_seed) {
    uint64_t seed = (uintptr_t)first_seed;
    size_t own_turns = 0;
    for (int round = 0; round < 100; round++) {
        ms_duration timeout = ms_micros((int64_t)(next_random(&seed) % 100));
        const ms_duration limit = ms_micros(1 + (int64_t)(next_random(&seed) % 100));
        const int result = ms_with_timeout(limit, take_within, &timeout);
        if (result == -ETIMEDOUT || result == MS_TIMEOUT || !CHECK_OK(result)) continue;
        const size_t before = turns;
        CHECK_OK(ms_sleep(ms_micros((int64_t)(next_random(&seed) % 40) - 30)));
        turns = before + 1;
        own_turns++;
        kind->give(object);
    }
    FETCH_ADD(&turns_taken, own_turns);
    return MS_OK;
}

EACH_KIND(a_storm_of_timeouts_and_cancels_neither_loses_nor_doubles, ANY_WORKERS | FROM_THREAD) {
    if (kind->lasts) return;
    turns = turns_taken = 0;
    struct caller callers[8];
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        caller_start(&callers[i], i, take_turns, (void *)(i + 1));
        if (i == 0) kind->give(object);
    }
    for (size_t i = 0; i < COUNT_OF(callers); i++) CHECK_OK(caller_join(&callers[i]));
    CHECK_EQ(turns, turns_taken);
    CHECK_GE(turns, 1);
    check_exactly_one_is_there();
}
