/* The executor's uses of the timer thread. */
#ifndef MS_EXECUTOR_TIMER_H
#define MS_EXECUTOR_TIMER_H

#include "executor/runtime.h"

/* What a timer does to its target when it fires. */
enum timer_kind { TIMER_SUBMITS_JOB = TIMER_HANDS_OVER, TIMER_WAKES_STRAND, TIMER_RINGS_ALARM };

int ms__timer_thread_start(ms_runtime *runtime);

/* The runtime's clock for a fiber, else the system's. */
static inline const struct clock *ms__clock_of(const struct strand *strand) {
    static const struct clock system;
    return strand->is_fiber ? &strand->lane->runtime->timers.clock : &system;
}

/* As ms__timers_stand_in(), by an idle worker. What it fires goes to the timer thread's queue. */
int64_t ms__stand_in(ms_runtime *runtime);

/* A worker looks at the timers before it sleeps. Any other thread has to say that it armed one. */
void ms__armed_by_guest(ms_runtime *runtime, int64_t deadline);

static inline void ms__arm(struct lane *lane, struct timer *timer, int64_t deadline,
                           enum timer_kind kind, void *target) {
    ms__timer_arm(&lane->runtime->timers, &lane->inbox, timer, deadline, kind, target);
    if (!lane->worker) ms__armed_by_guest(lane->runtime, deadline);
}

/* Arms a timer for `delay` from now. */
static inline void ms__arm_after(struct lane *lane, struct timer *timer, int64_t delay,
                                 enum timer_kind kind, void *target) {
    ms__arm(lane, timer, ms__clock_deadline(&lane->runtime->timers.clock, delay), kind, target);
}

static inline bool ms__disarm(struct lane *lane, struct timer *timer) {
    return ms__timer_disarm(&lane->runtime->timers, &lane->inbox, timer);
}

/* Frees a timer in any state. It will not touch its target again. */
static inline void ms__timer_drop(struct lane *lane, struct timer *timer) {
    if (!ms__disarm(lane, timer)) ms__pool_give(&lane->small, timer);
}

/* Cancels a scope at some later time. All zeros is one that has no timer. */
struct timeout {
    struct alarm alarm;
    struct scope *scope;
    ms_runtime *runtime;
    struct timer *timer;
    bool expired; /* atomic; set before the cancel */
};

/* Takes the timer now, so that starting cannot fail. `delay` only says whether one is needed. */
bool ms__timeout_reserve(struct timeout *timeout, ms_runtime *runtime, struct scope *scope,
                         int64_t delay);
/* At most once. A zero delay cancels before it returns. */
void ms__timeout_start(struct timeout *timeout, int64_t delay);
/* Afterwards the timeout does nothing more. */
void ms__timeout_drop(struct timeout *timeout);

#endif
