/* Strands that wait in order, to be handed what they wait for.
 *
 * A waiter lists a ticket under the object's lock, and parks. Whoever has something to give takes
 * the first ticket off, claims its strand, and only then hands over; it resolves the wait after it
 * has left the lock. A ticket whose strand cannot be claimed, because a timeout, a cancel or
 * another case of a select has won, is passed over. So nothing is given to a wait that fails.
 *
 * A waiter that was served does not touch the object again, and neither does its waker once it has
 * unlocked, so either may free it. Any other waiter takes the lock to withdraw its ticket.
 *
 * No object's lock is taken under another's or under the cancellation tree's, so a wait may begin
 * under it. */
#ifndef MS_API_SYNC_LINE_H
#define MS_API_SYNC_LINE_H

#include "executor/wait.h"

#include <errno.h>
#include <mstasks/time.h>

/* It lasts as long as the wait. */
struct ticket {
    TAILQ_ENTRY(ticket) peers; /* under the lock; the winner's once `served` */
    struct strand *strand;
    void *item;  /* what it gives, or where it takes */
    bool listed; /* under the lock */
    bool served; /* written by the wait's winner */
};

TAILQ_HEAD(line, ticket);

/* MS_OK if a call with this timeout may go on. */
static inline int ms__may_wait(const struct strand *strand, ms_duration timeout) {
    if (UNLIKELY(timeout.ns <= 0)) return timeout.ns ? -EINVAL : MS_OK;
    return UNLIKELY(ms__strand_cancelled(strand)) ? MS_CANCELLED : MS_OK;
}

static inline int64_t ms__deadline_of(const struct strand *strand, ms_duration timeout) {
    return LIKELY(timeout.ns == NO_DEADLINE) ? NO_DEADLINE : ms__deadline_for(strand, timeout.ns);
}

static inline void ms__line_join(struct line *line, struct ticket *ticket, struct strand *strand,
                                 void *item) {
    ticket->strand = strand;
    ticket->item = item;
    ticket->listed = true;
    ticket->served = false;
    TAILQ_INSERT_TAIL(line, ticket, peers);
}

static inline void ms__line_leave(struct line *line, struct ticket *ticket) {
    if (!ticket->listed) return;
    TAILQ_REMOVE(line, ticket, peers);
    ticket->listed = false;
}

/* The first ticket whose wait the caller has won, and must resolve; or NULL. */
static inline struct ticket *ms__line_claim(struct line *line) {
    for (struct ticket *ticket; (ticket = TAILQ_FIRST(line));) {
        ms__line_leave(line, ticket);
        if (UNLIKELY(!ms__wait_claim(ticket->strand))) continue;
        ticket->served = true;
        return ticket;
    }
    return NULL;
}

/* Claims the whole line, and lists the tickets won in `claimed`. */
void ms__line_claim_all(struct line *line, struct line *claimed);
void ms__line_resolve_all(struct line *claimed, int result);

/* Whether the line has a ticket that is not `strand`'s. */
bool ms__line_has_other(const struct line *line, const struct strand *strand);

#endif
