/* The one way to wait, for fibers and plain threads: a deadline, cancellation, and one winning
 * wake.
 *
 *     ms__wait_begin(strand, ...);
 *     show the strand to whoever will wake it;
 *     result = ms__wait(strand, deadline);
 *     if it was not that waker who won, take the strand back from it;
 *
 * The strand's `wait` word goes from OPEN to CLAIMED, by the one CAS that wins, and then to
 * DONE. Between the two the winner may touch the waiter's memory. Apart from that, the strand adds
 * PARKED just before it leaves its worker, or sleeps on the futex. Whoever comes second of PARKED
 * and DONE makes the strand run again, so no wake is lost. */
#ifndef MS_EXECUTOR_WAIT_H
#define MS_EXECUTOR_WAIT_H

#include "executor/park.h"
#include "executor/scope.h"
#include "executor/virtual.h"
#include "lib/futex.h"

#include <errno.h>

enum wait_flags {
    WAIT_SHIELDED = 0,
    WAIT_CANCELLABLE = 1,
    /* The waker is the waiter's child. Resuming it before older work keeps a tree of joins
     * depth-first, so that it holds few stacks. */
    WAIT_JOIN = 2,
};

/* The word's bits, beside WAIT_CANCELLABLE. The highest count the shields around the wait. A wait
 * of a leaf may still be open after its cancel; see sweep.h. */
enum {
    WAIT_OPEN = 2,
    WAIT_CLAIMED = 4,
    WAIT_DONE = 8,
    WAIT_PARKED = 16,
    WAIT_OF_LEAF = 32,
    WAIT_SHIELDS_SHIFT = 16
};

/* `where` names the public call, for dumps. */
static inline void ms__wait_begin(struct strand *strand, unsigned flags, const char *where) {
    uint32_t word = WAIT_OPEN | (flags & WAIT_CANCELLABLE);
    struct scope *scope = strand->scope;
    if ((flags & WAIT_CANCELLABLE) && LIKELY(scope)) {
        if (UNLIKELY(scope->linked != LINKED) && ms__scope_link_to_wait(scope))
            word |= WAIT_OF_LEAF;
        word |= (uint32_t)scope->shields << WAIT_SHIELDS_SHIFT;
    }
    strand->resume_first = flags & WAIT_JOIN;
    STORE_RELAXED(&strand->where, where);
    STORE(&strand->wait, word);
}

/* Says what the strand's next wait is for. */
static inline void ms__will_await(struct strand *strand, enum awaited_kind kind, uint64_t awaited) {
    strand->awaited_kind = kind;
    strand->awaited = awaited;
}

/* Returns the winner's result: its own, MS_CANCELLED, -ETIMEDOUT, or -ENOMEM if no timer could be
 * had. `deadline` is on the strand's clock. */
int ms__wait(struct strand *strand, int64_t deadline);

int ms__suspend_in_full(struct strand *strand, int64_t deadline);

/* Whether ms__suspend_in_full() would do no more than ms__park(). */
static inline bool ms__only_parks(const struct strand *strand) {
    return LIKELY(strand->is_fiber) && LIKELY(!LOAD_RELAXED(&ms__virtual_runtimes));
}

/* As ms__wait(), but it leaves the worker even if the wait is over already. */
static inline int ms__suspend(struct strand *strand, int64_t deadline) {
    return ms__only_parks(strand) ? ms__park(strand, deadline)
                                  : ms__suspend_in_full(strand, deadline);
}

static inline void ms__forget_awaited(struct strand *strand) {
    strand->awaited_kind = AWAITS_UNKNOWN;
    strand->awaits_nobody = false;
}

/* As ms__wait_end(), but with no call of `on_failure`. */
static inline int ms__wait_take_result(struct strand *strand) {
    const int result = strand->wait_result;
    if (result != MS_OK) strand->wait_result = MS_OK;
    strand->on_failure = NULL;
    ms__forget_awaited(strand);
    return result;
}

/* The last step of ms__wait(). For a strand that has only yielded it gives MS_OK. */
static inline int ms__wait_end(struct strand *strand) {
    int (*on_failure)(struct strand *, int) = strand->on_failure;
    const int result = ms__wait_take_result(strand);
    return UNLIKELY(result != MS_OK) && on_failure ? on_failure(strand, result) : result;
}

/* Wins the wait if the word's bits in `mask` are `wanted`. */
static inline bool ms__wait_claim_if(struct strand *strand, uint32_t mask, uint32_t wanted) {
    for (uint32_t word = LOAD(&strand->wait); LIKELY((word & mask) == wanted);) {
        if (LIKELY(CAS(&strand->wait, &word, (word & WAIT_PARKED) | WAIT_CLAIMED))) return true;
    }
    return false;
}

/* If the leaf has been cancelled, it ends the wait so, and gives false. */
bool ms__wait_claim_leaf(struct strand *strand);

/* True for the one caller that wins the strand's wait, which must then resolve it. */
static inline bool ms__wait_claim(struct strand *strand) {
    return LIKELY(ms__wait_claim_if(strand, WAIT_OPEN | WAIT_OF_LEAF, WAIT_OPEN)) ||
           ms__wait_claim_leaf(strand);
}

/* The same for a cancellable wait that is behind exactly this many shields. */
static inline bool ms__wait_claim_to_cancel(struct strand *strand, unsigned shields) {
    return ms__wait_claim_if(strand, ~(uint32_t)(WAIT_PARKED | WAIT_OF_LEAF),
                             WAIT_OPEN | WAIT_CANCELLABLE | shields << WAIT_SHIELDS_SHIFT);
}

/* The first step of resolving. True if the strand has parked, so that the caller must resume it. */
static inline bool ms__wait_conclude(struct strand *strand, int result) {
    strand->wait_result = result;
    /* Once it is claimed and parked, nobody else writes the word. */
    if (UNLIKELY(!(LOAD(&strand->wait) & WAIT_PARKED)))
        return EXCHANGE(&strand->wait, WAIT_DONE) & WAIT_PARKED;
    STORE(&strand->wait, WAIT_DONE);
    return true;
}

/* Claims a leaf's wait and concludes it as cancelled, in one step if it has parked. */
static inline bool ms__wait_cancel_leaf(struct strand *strand) {
    uint32_t word = WAIT_OPEN | WAIT_CANCELLABLE | WAIT_OF_LEAF | WAIT_PARKED;
    if (UNLIKELY(!CAS(&strand->wait, &word, WAIT_DONE)))
        return ms__wait_claim_to_cancel(strand, 0) && ms__wait_conclude(strand, MS_CANCELLED);
    strand->wait_result = MS_CANCELLED;
    return true;
}

void ms__wait_resolve(struct strand *strand, int result);

/* The same, for a caller that knows its own strand. */
static inline void ms__wait_resolve_by(struct strand *waker, struct strand *strand, int result) {
    const bool is_fiber = strand->is_fiber;
    if (UNLIKELY(!ms__wait_conclude(strand, result))) return;
    if (LIKELY(is_fiber)) {
        ms__resume(waker, strand);
    } else {
        ms__futex_wake(&strand->wait);
    }
}

/* Claims and resolves. False if another has won. */
bool ms__wake(struct strand *strand, int result);

static inline bool ms__wake_by(struct strand *waker, struct strand *strand, int result) {
    if (UNLIKELY(!ms__wait_claim(strand))) return false;
    ms__wait_resolve_by(waker, strand, result);
    return true;
}

/* A sleep has then succeeded. */
static inline int ms__result_at_deadline(const struct strand *strand) {
    return strand->awaits_nobody ? MS_OK : -ETIMEDOUT;
}

/* Claims and resolves with that. */
void ms__time_out(struct strand *strand);

/* Ends a cancellable wait that is behind exactly this many shields. */
void ms__interrupt(struct strand *strand, unsigned shields);

/* Ends a cancellable wait, whatever shields it, with `result` unless it has been cancelled. False
 * if there is none. */
bool ms__interrupt_with(struct strand *strand, int result);

/* Ends the strand's own wait if it has been cancelled. A canceller sets the scope's flag and then
 * reads the wait word, so the strand calls this once it has marked itself parked. */
static inline void ms__wait_notice_cancel(struct strand *strand) {
    if (UNLIKELY(ms__strand_cancelled(strand)) && (LOAD(&strand->wait) & WAIT_CANCELLABLE)) {
        ms__wake(strand, MS_CANCELLED);
    }
}

/* It is a full fence. False, and no fence, if the strand has been woken meanwhile. */
static inline bool ms__wait_mark_parked(struct strand *strand) {
    for (uint32_t word = LOAD(&strand->wait); LIKELY(word != WAIT_DONE);) {
        if (LIKELY(CAS(&strand->wait, &word, word | WAIT_PARKED))) return true;
    }
    return false;
}

/* Whether it has begun a wait that nobody has won yet. */
bool ms__wait_is_open(const struct strand *strand);

/* Whether it has parked, and nobody has won its wait yet. */
bool ms__is_waiting(const struct strand *strand);

/* The time `delay`, which is not negative, from now on the strand's clock. */
int64_t ms__deadline_for(const struct strand *strand, int64_t delay);

#endif
