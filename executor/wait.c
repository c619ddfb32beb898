#include "executor/wait.h"

#include "executor/timer.h"
#include "executor/worker.h"

bool ms__wait_claim_leaf(struct strand *strand) {
    const uint32_t bits = WAIT_OPEN | WAIT_OF_LEAF;
    if (!ms__wait_claim_if(strand, bits, bits)) return false;
    if (LIKELY(!ms__scope_cancelled(&ms__fiber_of(strand)->scope))) return true;
    /* A cancel of this task alone may not have reached the call that it waits in. */
    if (!ms__strand_cancelled(strand)) return true;
    ms__wait_resolve(strand, MS_CANCELLED);
    return false;
}

void ms__interrupt(struct strand *strand, unsigned shields) {
    if (ms__wait_claim_to_cancel(strand, shields)) ms__wait_resolve(strand, MS_CANCELLED);
}

bool ms__interrupt_with(struct strand *strand, int result) {
    const uint32_t bits = WAIT_OPEN | WAIT_CANCELLABLE;
    if (!ms__wait_claim_if(strand, bits, bits)) return false;
    ms__wait_resolve(strand, ms__strand_cancelled(strand) ? MS_CANCELLED : result);
    return true;
}

void ms__wait_resolve(struct strand *strand, int result) {
    ms__wait_resolve_by(ms__current(), strand, result);
}

bool ms__wake(struct strand *strand, int result) {
    return ms__wake_by(ms__current(), strand, result);
}

void ms__time_out(struct strand *strand) {
    if (ms__wait_claim(strand)) ms__wait_resolve(strand, ms__result_at_deadline(strand));
}

bool ms__wait_is_open(const struct strand *strand) {
    return LOAD(&strand->wait) & WAIT_OPEN;
}

bool ms__is_waiting(const struct strand *strand) {
    return (LOAD(&strand->wait) & (WAIT_OPEN | WAIT_PARKED)) == (WAIT_OPEN | WAIT_PARKED) &&
           (!strand->is_fiber ||
            ms__context_is_saved(&CONTAINER(strand, struct fiber, strand)->context));
}

int64_t ms__deadline_for(const struct strand *strand, int64_t delay) {
    return ms__clock_deadline(ms__clock_of(strand), delay);
}

static bool is_done(const void *strand) {
    return LOAD(&((const struct strand *)strand)->wait) == WAIT_DONE;
}

static int block_thread(struct strand *strand, int64_t deadline) {
    const int64_t began = ms__system_time(CLOCK_MONOTONIC);
    struct lingering *lingering = &((struct thread_strand *)strand)->lingering;
    if (ms__may_linger(lingering) && !strand->awaits_nobody)
        ms__linger(lingering, is_done, strand, began, deadline);
    ms__wait_mark_parked(strand);
    ms__wait_notice_cancel(strand);
    for (uint32_t word; (word = LOAD(&strand->wait)) != WAIT_DONE;) {
        if (ms__futex_wait(&strand->wait, word, deadline)) continue;
        ms__time_out(strand);
        deadline = NO_DEADLINE;
    }
    ms__note_wait(lingering, began);
    return ms__wait_end(strand);
}

int ms__suspend_in_full(struct strand *strand, int64_t deadline) {
    struct watcher watcher;
    const bool is_watched = LOAD_RELAXED(&ms__virtual_runtimes);
    if (is_watched) ms__watch_begin(&watcher, strand, deadline);
    const int result =
        strand->is_fiber ? ms__park(strand, deadline) : block_thread(strand, deadline);
    if (is_watched) ms__watch_end(&watcher);
    return result;
}

int ms__wait(struct strand *strand, int64_t deadline) {
    ms__wait_notice_cancel(strand);
    return LOAD(&strand->wait) == WAIT_DONE ? ms__wait_end(strand) : ms__suspend(strand, deadline);
}
