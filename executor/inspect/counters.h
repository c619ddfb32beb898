/* Statistics that one thread writes and any may read, so that counting takes no atomic step. */
#ifndef MS_EXECUTOR_INSPECT_COUNTERS_H
#define MS_EXECUTOR_INSPECT_COUNTERS_H

#include "timers/clock.h"

/* A worker's. All atomic. */
struct counters {
    uint64_t begun, finished, parks;
    uint64_t lone_yields; /* with nothing else to run */
    uint64_t steals, sleeps;
    /* Twice the time that it has been busy. While it is, that is less the time when it began, and
     * odd. One word, so that a reader needs no lock. */
    int64_t busy;
    int64_t busy_reported; /* by readers: the most that any has seen */
};

static inline bool ms__is_busy(const struct counters *counters) {
    return LOAD(&counters->busy) & 1;
}

/* By the worker, when it begins to be busy and when it stops. */
static inline void ms__toggle_busy(struct counters *counters) {
    const int64_t step = 2 * ms__system_time(CLOCK_MONOTONIC) - 1;
    STORE(&counters->busy, counters->busy + (counters->busy & 1 ? step : -step));
}

/* It never falls, though the worker may have read the clock and not yet stored it. */
static inline int64_t ms__busy_time(struct counters *counters) {
    const int64_t word = LOAD(&counters->busy);
    const int64_t time = word & 1 ? (word - 1) / 2 + ms__system_time(CLOCK_MONOTONIC) : word / 2;
    int64_t reported = LOAD(&counters->busy_reported);
    while (reported < time && !CAS(&counters->busy_reported, &reported, time)) continue;
    return reported < time ? time : reported;
}

#endif
