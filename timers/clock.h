/* A runtime's time, in nanoseconds: the system's, or a virtual one that moves only when told. */
#ifndef MS_TIMERS_CLOCK_H
#define MS_TIMERS_CLOCK_H

#include "lib/atomic.h"
#include "lib/futex.h"

#include <time.h>

/* All zeros is the system clock. */
struct clock {
    bool is_virtual;
    int64_t virtual_now; /* atomic; starts at 0 */
    int64_t epoch;       /* the wall time at virtual 0 */
};

static inline int64_t ms__system_time(clockid_t which) {
    struct timespec now;
    clock_gettime(which, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* `delay` is not negative. A sum past the end of time is NO_DEADLINE. */
static inline int64_t ms__later(int64_t time, int64_t delay) {
    int64_t sum;
    return __builtin_add_overflow(time, delay, &sum) ? NO_DEADLINE : sum;
}

static inline int64_t ms__clock_now(const struct clock *clock) {
    return clock->is_virtual ? LOAD(&clock->virtual_now) : ms__system_time(CLOCK_MONOTONIC);
}

static inline int64_t ms__clock_wall(const struct clock *clock) {
    return clock->is_virtual ? ms__later(clock->epoch, ms__clock_now(clock))
                             : ms__system_time(CLOCK_REALTIME);
}

static inline int64_t ms__clock_deadline(const struct clock *clock, int64_t delay) {
    return delay == NO_DEADLINE ? NO_DEADLINE : ms__later(ms__clock_now(clock), delay);
}

#endif
