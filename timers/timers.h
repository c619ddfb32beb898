/* Timers that any thread arms and cancels without a lock, and the thread that fires them.
 *
 * Only the holder of `lock` touches the wheel. Everyone else pushes onto the two stacks of an
 * inbox, one for armed timers and one for cancelled ones. A timer's state word says who owns the
 * record:
 *
 *     IDLE --arm--> ARMED --due--> FIRING --callback returned--> IDLE    the user frees it
 *                     `----disarm--> CANCELLED                           the holder frees it
 *
 * The holder takes every cancelled stack before any armed one, so a cancelled timer has left its
 * inbox by the time it is freed.
 *
 * No timer is missed: the thread publishes `wake_at` and then empties the inboxes once more, while
 * a user pushes and then reads `wake_at`. A user wakes the thread only for an earlier deadline, or
 * for every TIMER_INBOX_BATCH messages, which bounds both the garbage and the thread's next chore.
 *
 * Once a timer has fired the thread rests for a millisecond, because a wake-up costs as much as a
 * hundred timers. Meanwhile a thread with nothing else to do may stand in for it, and sleep until
 * the exact deadline. The thread never relies on that, so two rests are the most that a timer can
 * lose. Timers that are dense enough to come a rest apart are left to the thread.
 *
 * A virtual clock has no thread. Its user jumps from deadline to deadline instead. */
#ifndef MS_TIMERS_TIMERS_H
#define MS_TIMERS_TIMERS_H

#include "lib/pool.h"
#include "timers/clock.h"
#include "timers/wheel.h"

#include <pthread.h>

enum { TIMER_INBOX_BATCH = 8192 };

/* A state word's low bits. Below TIMER_KINDS they are an armed timer's kind, beside its target. */
enum {
    TIMER_KINDS = 4,
    TIMER_FIRING = TIMER_KINDS,
    TIMER_IDLE,
    TIMER_CANCELLED,
    TIMER_TAG_MASK = 7
};

/* A timer of this kind is idle before its callback, which so has the target to itself. */
enum { TIMER_HANDS_OVER = 0 };

struct timer {
    union {
        ck_stack_entry_t in_inbox;
        struct wheel_entry in_wheel;
    };
    uintptr_t state; /* atomic; a cancelled timer's is also the link to the next one */
};

struct timer_inbox {
    OWN_LINE ck_stack_t armed;
    struct timer *cancelled; /* atomic */
    unsigned messages;       /* atomic, and only a hint: how many since the last look */
    OWN_LINE struct timer_inbox *next;
    struct timer *to_free; /* under the lock */
};

enum { LATENESS_BUCKETS = 8 };

/* How late timers have fired. All atomic, and written under the lock. */
struct lateness {
    uint64_t buckets[LATENESS_BUCKETS];
    uint64_t total;
};

/* The most nanoseconds for any bucket but the last. */
static inline int64_t ms__lateness_bound(unsigned bucket) {
    return INT64_C(16000) << 2 * bucket;
}

struct timers {
    struct clock clock;
    /* On the timer thread. The second follows any change to `wake_at`. */
    void (*on_start)(struct timers *timers);
    void (*before_sleep)(struct timers *timers);
    /* Both run on whichever thread has the lock, and must not wait for a task. `after_firing`
     * follows every so many calls of `fire`, and the last. */
    void (*fire)(unsigned kind, void *target);
    void (*after_firing)(void);
    struct timer_inbox *inboxes; /* atomic; only grows */

    OWN_LINE int64_t wake_at; /* atomic; 0 while the thread is awake, resting or being woken */
    int64_t stand_in_at;      /* atomic; when a stand-in will next look */
    uint32_t wakes;           /* atomic; the futex */
    bool stopping;            /* atomic */
    bool are_dense;           /* atomic; the thread's next batch is a whole rest after its last */

    OWN_LINE struct lock lock; /* guards the rest */
    bool has_fired, has_freed; /* since the thread last planned its sleep */
    int64_t next_batch_at;     /* dense timers wait until then, to share a wake-up */
    struct pool_cache *cache;  /* for the records that the holder frees */
    struct lateness lateness;
    pthread_t thread;
    struct wheel wheel;
};

/* The caller fills in `clock`, the callbacks and `cache`; the rest is zero. */
int ms__timers_start(struct timers *timers);
void ms__timers_stop(struct timers *timers);

void ms__timers_add_inbox(struct timers *timers, struct timer_inbox *inbox);

/* An idle timer, or NULL if memory has run out. */
static inline struct timer *ms__timer_take(struct pool_cache *cache) {
    struct timer *timer = ms__pool_take(cache);
    if (timer) timer->state = TIMER_IDLE;
    return timer;
}

/* `timer` is idle, and `target` is aligned to 8 bytes. */
void ms__timer_arm(struct timers *timers, struct timer_inbox *inbox, struct timer *timer,
                   int64_t deadline, unsigned kind, void *target);

/* True if the timer was armed: it will not fire, and the record is no longer the caller's. False if
 * it is idle; a callback that had not been handed its target has returned. */
bool ms__timer_disarm(struct timers *timers, struct timer_inbox *inbox, struct timer *timer);

/* As ms__timer_disarm() for a caller that has the lock, but the record stays the caller's. False,
 * and nothing is done, if the timer is not in the wheel. */
static inline bool ms__timer_withdraw(struct timers *timers, struct timer *timer) {
    if (!timer->in_wheel.previous) return false;
    ms__wheel_remove(&timers->wheel, &timer->in_wheel);
    return true;
}

/* Whether the thread will call `before_sleep` again within a rest. */
static inline bool ms__timers_are_active(const struct timers *timers) {
    return !LOAD(&timers->wake_at);
}

/* Whether a deadline that was just armed will be exact only if some thread stands in. */
bool ms__timers_want_stand_in(struct timers *timers, int64_t deadline);

/* Fires what is due while the thread rests. Returns when the caller should call again, or
 * NO_DEADLINE. A caller that stops waiting for that time says so with ms__timers_stand_down(). */
int64_t ms__timers_stand_in(struct timers *timers);
void ms__timers_stand_down(struct timers *timers, int64_t promised);

enum jump { JUMPED, NOTHING_BY_THEN, NOTHING_EVER };

/* Moves a virtual clock to the earliest live deadline, unless that is after `limit`, and fires the
 * timers that have it. */
enum jump ms__timers_jump(struct timers *timers, int64_t limit);

#endif
