/* Taking a fiber off its worker, and bringing it back; depart.h has the protocol. */
#ifndef MS_EXECUTOR_PARK_H
#define MS_EXECUTOR_PARK_H

#include "executor/idle.h"
#include "executor/inspect/trace.h"

/* Leaves the calling fiber until its wait is resolved, and returns as ms__wait(). */
int ms__park(struct strand *strand, int64_t deadline);

static inline void ms__note_wakes(struct lane *lane, struct link *const *links, unsigned count) {
    COUNT(&lane->wakes, count);
    for (unsigned i = 0; i < count && ms__is_tracing(lane->runtime); i++)
        ms__trace_wake(lane, ms__fiber_at(links[i]));
}

void ms__resume_in_full(struct strand *waker, struct fiber *fiber);

static ALWAYS_INLINE void ms__queue_resumed(struct lane *lane, struct fiber *fiber) {
    ms__fifo_push(&lane->ready, &fiber->job.link);
    if (LIKELY(!lane->in_bulk)) ms__announce(lane);
}

/* Makes a parked fiber run again. `waker` is the caller, on any thread. */
static ALWAYS_INLINE void ms__resume(struct strand *waker, struct strand *parked) {
    struct fiber *fiber = ms__fiber_of(parked);
    struct lane *lane = waker->lane;
    if (UNLIKELY(!lane) || UNLIKELY(lane->runtime != parked->lane->runtime) ||
        UNLIKELY(fiber->is_pinned) || UNLIKELY(parked->resume_first) ||
        UNLIKELY(ms__is_tracing(lane->runtime))) {
        ms__resume_in_full(waker, fiber);
    } else {
        COUNT(&lane->wakes, 1);
        ms__queue_resumed(lane, fiber);
    }
}

/* Lets the jobs that are ready for the calling fiber's worker run first. */
void ms__yield(struct strand *strand);

#endif
