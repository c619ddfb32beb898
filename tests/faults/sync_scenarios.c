/* Channels, locks, fork-join and effects. */
#include "tests/faults/scenario.h"

#include <mstasks/effect.h>

enum { ITEMS = 6, ITEM_SIZE = 128 };

struct conveyor {
    ms_channel *channel;
    int sent, received;
};

static int produce(void *arg) {
    struct conveyor *conveyor = arg;
    MS_DEFER(ms_channel_close, conveyor->channel);
    for (; conveyor->sent < ITEMS; conveyor->sent++) {
        const char item[ITEM_SIZE] = {(char)conveyor->sent};
        TRY(ms_channel_send(conveyor->channel, item, ms_hours(1)));
    }
    return MS_OK;
}

static int consume_within(struct conveyor *conveyor, ms_duration timeout) {
    char item[ITEM_SIZE] = "";
    ms_case cases[MS_SELECT_INLINE_CASES + 1] = {ms_case_recv(conveyor->channel, item)};
    for (;;) {
        const int result =
            ms_select(cases, timeout.ns ? COUNT_OF(cases) : 1, timeout, &(size_t){0});
        if (result != MS_OK) return result == MS_END_OF_STREAM ? MS_OK : result;
        CHECK_EQ(item[0], conveyor->received++);
    }
}

static int consume(void *conveyor) {
    return consume_within(conveyor, ms_hours(1));
}

SCENARIO(channel, ANYWHERE) {
    struct conveyor conveyor = {0};
    TRY(ms_channel_create(ITEM_SIZE, 3, &conveyor.channel));
    MS_SCOPED(conveyor.channel);
    TRY(ms_channel_fd(conveyor.channel, &(int){0}));
    const int result = run_both(consume, produce, &conveyor);
    ms_channel_close(conveyor.channel);
    CHECK_OK(consume_within(&conveyor, ms_nanos(0)));
    CHECK_EQ(conveyor.received, result == MS_OK ? ITEMS : conveyor.sent);
    return result;
}

struct locks {
    ms_mutex mutex;
    ms_semaphore *semaphore;
};

static int take_both_locks(void *arg) {
    struct locks *locks = arg;
    {
        MS_SCOPED_LOCK(locked, &locks->mutex, ms_hours(1));
        TRY(locked);
        TRY(ms_sleep(ms_micros(20)));
    }
    TRY(ms_semaphore_acquire(locks->semaphore, ms_hours(1)));
    MS_DEFER(ms_semaphore_release, locks->semaphore);
    return ms_sleep(ms_micros(50));
}

SCENARIO(locks, IN_TASK | ON_VIRTUAL_CLOCK) {
    struct locks locks = {0};
    TRY(ms_semaphore_create(1, &locks.semaphore));
    MS_SCOPED(locks.semaphore);
    const int result = run_both(take_both_locks, take_both_locks, &locks);
    CHECK_OK(ms_mutex_lock(&locks.mutex, ms_nanos(0)));
    CHECK_OK(ms_semaphore_acquire(locks.semaphore, ms_nanos(0)));
    CHECK_EQ(ms_semaphore_acquire(locks.semaphore, ms_nanos(0)), -ETIMEDOUT);
    return result;
}

/* One piece yields and one computes, so that forks are both published and raided. */
static void visit_range(size_t lo, size_t hi, void *visits) {
    if (lo == 0 && ms_runtime_workers(NULL) > 1) compute_for(ms_micros(200));
    if (lo == 17) ms_yield_now();
    while (lo < hi) increment((unsigned *)visits + lo++);
}

SCENARIO(fork_join, ANYWHERE) {
    unsigned visits[32] = {0};
    TRY(ms_parallel_for(0, COUNT_OF(visits), visit_range, visits));
    for (size_t i = 0; i < COUNT_OF(visits); i++) CHECK_EQ(visits[i], 1);
    return MS_OK;
}

static bool is_third_round(void *rounds) {
    return ++*(int *)rounds == 3;
}

/* Each level is built at run time, and together they outgrow the operation's room. */
static ms_effect nest(void *levels) {
    if ((*(int *)levels)-- == 0) return ms_schedule(NULL);
    return ms_sequence(ms_let(ms_just(), nest, levels), ms_just());
}

static void fault_in_callback(void *unused) {
    (void)unused;
    ms_fault("on purpose");
}

SCENARIO(effects, ANYWHERE) {
    int rounds = 0;
    int levels = 40;
    const ms_effect pause = ms_timer(NULL, ms_micros(20));
    TRY(ms_sync_wait(ms_repeat_until(ms_then(pause, is_third_round, &rounds)), NULL, NULL));
    CHECK_EQ(rounds, 3);
    TRY(ms_sync_wait(ms_let(ms_just(), nest, &levels), NULL, NULL));
    CHECK_EQ(levels, -1);
    return MS_OK;
}

SCENARIO(faulting_effect, ON_VIRTUAL_CLOCK) {
    const ms_effect effect = ms_then(ms_schedule(NULL), fault_in_callback, NULL);
    TRY_FOR(MS_CRASHED, ms_sync_wait(effect, NULL, NULL));
    return MS_OK;
}
