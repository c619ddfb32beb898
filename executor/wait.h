/* The one way to wait, for fibers and plain threads: a deadline, cancellation, and one winning
 * wake.
 *
 *     ms__wait_begin(strand, ...);
 *     show the strand to whoever will wake it;
 *     result = ms__wait(strand, deadline);
 *     if it was not that waker who won, take the strand back from it;
 *
 * The strand's `wait` word goes from WAITING to CLAIMED, by the one CAS that wins, and then to
 * DONE. Between the two the winner may touch the waiter's memory. Apart from that, the strand adds
 * PARKED once its context is saved, or before it sleeps on the futex. Whoever comes second of
 * PARKED and DONE makes the strand run again, so no wake is lost and no half-saved context is
 * resumed. */
#ifndef MS_EXECUTOR_WAIT_H
#define MS_EXECUTOR_WAIT_H

#include "executor/scope.h"
#include "lib/futex.h"

enum wait_flags {
    WAIT_SHIELDED = 0,
    WAIT_CANCELLABLE = 1,
    /* The waker is the waiter's child. Resuming it before older work keeps a tree of joins
     * depth-first, so that it holds few stacks. */
    WAIT_JOIN = 2,
};

/* `where` names the public call, for dumps. */
void ms__wait_begin(struct strand *strand, unsigned flags, const char *where);

/* Says what the strand's next wait is for. */
static inline void ms__will_await(struct strand *strand, enum awaited_kind kind, uint64_t awaited) {
    strand->awaited_kind = kind;
    strand->awaited = awaited;
}

/* Returns the winner's result: its own, MS_CANCELLED, -ETIMEDOUT, or -ENOMEM if no timer could be
 * had. `deadline` is on the strand's clock. */
int ms__wait(struct strand *strand, int64_t deadline);

/* The last step of ms__wait(). */
static inline int ms__wait_end(struct strand *strand) {
    strand->awaited_runtime = NULL;
    strand->awaited_kind = AWAITS_UNKNOWN;
    strand->awaits_nobody = false;
    return strand->wait_result;
}

/* True for the one caller that wins the strand's wait, which must then resolve it. */
bool ms__wait_claim(struct strand *strand);
void ms__wait_resolve(struct strand *strand, int result);

static inline bool ms__wake(struct strand *strand, int result) {
    if (!ms__wait_claim(strand)) return false;
    ms__wait_resolve(strand, result);
    return true;
}

/* Ends a cancellable wait that is behind exactly this many shields. */
void ms__interrupt(struct strand *strand, unsigned shields);

/* Ends a cancellable wait with `result`, whatever shields it. False if there is none. */
bool ms__interrupt_with(struct strand *strand, int result);

/* Ends the strand's own wait if it has been cancelled. A canceller sets the scope's flag and then
 * reads the wait word, so the strand calls this after a full fence, on its way to parking. */
void ms__wait_notice_cancel(struct strand *strand);

/* Called for a fiber once its context is saved. False if it has been woken meanwhile. */
bool ms__wait_mark_parked(struct strand *strand);

/* Whether it has begun a wait that nobody has won yet. */
bool ms__wait_is_open(const struct strand *strand);

/* Whether it has parked, and nobody has won its wait yet. */
bool ms__is_waiting(const struct strand *strand);

/* The time `delay`, which is not negative, from now on the strand's clock. */
int64_t ms__deadline_for(const struct strand *strand, int64_t delay);

/* Strands that wait, first come first served, for a condition that one lock guards. */
TAILQ_HEAD(waitlist, waiter);

/* Releases `lock`, waits, and takes it again. MS_OK means that the condition may have changed. */
int ms__waitlist_wait(struct waitlist *list, struct lock *lock, unsigned flags, int64_t deadline,
                      const char *where);
/* Under the lock. False if nobody was waiting. */
bool ms__waitlist_wake_one(struct waitlist *list);
void ms__waitlist_wake_all(struct waitlist *list);

#endif
