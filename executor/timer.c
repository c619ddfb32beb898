#include "executor/timer.h"

#include "executor/steal.h"
#include "executor/wait.h"

static ms_runtime *runtime_of(struct timers *timers) {
    return CONTAINER(timers, ms_runtime, timers);
}

static void on_start(struct timers *timers) {
    ms__current()->lane = &runtime_of(timers)->timer_lane;
}

/* For the jobs that a stand-in has kept to itself; see idle.c. */
static void before_sleep(struct timers *timers) {
    ms_runtime *runtime = runtime_of(timers);
    if (LOAD(&runtime->sleeping) && ms__any_job(runtime)) ms__notify(runtime);
}

static void fire(unsigned kind, void *target) {
    switch ((enum timer_kind)kind) {
    case TIMER_SUBMITS_JOB: ms__fifo_push(&ms__current()->lane->ready, target); break;
    case TIMER_WAKES_STRAND: ms__time_out(target); break;
    case TIMER_RINGS_ALARM: ((struct alarm *)target)->ring(target); break;
    }
}

static void after_firing(void) {
    struct lane *lane = ms__current()->lane;
    if (ms__fifo_length(&lane->ready)) ms__announce(lane);
}

int ms__timer_thread_start(ms_runtime *runtime) {
    runtime->timers.on_start = on_start;
    runtime->timers.before_sleep = before_sleep;
    runtime->timers.fire = fire;
    runtime->timers.after_firing = after_firing;
    runtime->timers.cache = &runtime->timer_lane.small;
    return ms__timers_start(&runtime->timers);
}

/* That lane is for whoever holds the timers' lock. A worker warms the jobs that it takes from
 * there, as it does not those of its own queue. */
int64_t ms__stand_in(ms_runtime *runtime) {
    struct strand *strand = ms__current();
    struct lane *own = strand->lane;
    strand->lane = &runtime->timer_lane;
    const int64_t deadline = ms__timers_stand_in(&runtime->timers);
    strand->lane = own;
    return deadline;
}

void ms__armed_by_guest(ms_runtime *runtime, int64_t deadline) {
    if (runtime->timers.clock.is_virtual) {
        ms__virtual_poke(runtime);
    } else if (ms__timers_want_stand_in(&runtime->timers, deadline)) {
        ms__notify(runtime);
    }
}

void ms__chore_init(struct chore *chore, ms_runtime *runtime, void (*ring)(struct alarm *alarm)) {
    chore->alarm.ring = ring;
    ms__timers_add_inbox(&runtime->timers, &chore->inbox);
}

void ms__chore_arm(struct chore *chore, ms_runtime *runtime, int64_t delay) {
    ms__timer_arm(&runtime->timers, &chore->inbox, &chore->timers[chore->turn++ % 2],
                  ms__clock_deadline(&runtime->timers.clock, delay), TIMER_RINGS_ALARM,
                  &chore->alarm);
}

static void expire(struct alarm *alarm) {
    struct timeout *timeout = CONTAINER(alarm, struct timeout, alarm);
    STORE(&timeout->expired, true);
    ms__scope_cancel(timeout->scope);
}

bool ms__timeout_reserve(struct timeout *timeout, ms_runtime *runtime, struct scope *scope,
                         int64_t delay) {
    *timeout = (struct timeout){.alarm = {expire}, .scope = scope, .runtime = runtime};
    if (delay == 0 || delay == NO_DEADLINE) return true;
    struct strand *strand = ms__current();
    struct lane *lane = ms__lane_enter(strand, runtime);
    timeout->timer = ms__timer_take(&lane->small);
    ms__lane_leave(strand, lane);
    return timeout->timer;
}

void ms__timeout_start(struct timeout *timeout, int64_t delay) {
    if (delay == 0) expire(&timeout->alarm);
    if (!timeout->timer) return;
    struct strand *strand = ms__current();
    struct lane *lane = ms__lane_enter(strand, timeout->runtime);
    ms__arm_after(lane, timeout->timer, delay, TIMER_RINGS_ALARM, &timeout->alarm);
    ms__lane_leave(strand, lane);
}

void ms__timeout_drop(struct timeout *timeout) {
    if (!timeout->timer) return;
    struct strand *strand = ms__current();
    struct lane *lane = ms__lane_enter(strand, timeout->runtime);
    ms__timer_drop(lane, timeout->timer);
    ms__lane_leave(strand, lane);
    timeout->timer = NULL;
}
