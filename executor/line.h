/* Strands that wait in order, for something that one lock guards.
 *
 * A waiter lists a ticket under the lock, and parks. Whoever has something to give takes the first
 * ticket off, claims its strand, and only then hands over. A ticket whose strand cannot be claimed,
 * because a timeout, a cancel or another case of a select has won, is passed over. So nothing is
 * given to a wait that fails.
 *
 * The giver had better resolve the wait after it has left the lock. A thread that it wakes may take
 * its CPU, and would otherwise find the lock held for a time slice. */
#ifndef MS_EXECUTOR_LINE_H
#define MS_EXECUTOR_LINE_H

#include "executor/wait.h"

TAILQ_HEAD(line, ticket);

#define WHOLE_LINE SIZE_MAX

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

/* For a ticket that the caller has claimed, or NULL. */
static inline void ms__ticket_resolve(const struct ticket *ticket, int result) {
    if (ticket) ms__wait_resolve(ticket->strand, result);
}

/* Claims up to `most` tickets in turn into `*held`, and resolves each one that was there. The last
 * is for after the unlock. It is one pass, since they may be many and cold. False if none waited.
 */
bool ms__line_pass_on(struct line *line, size_t most, struct ticket **held, int result);

/* Under `lock`, which it releases: ends that many waits with MS_OK. */
void ms__line_wake(struct line *line, size_t most, struct lock *lock);

/* Releases `lock`, waits, and takes it again. MS_OK means that what it guards may have changed. */
int ms__line_wait(struct line *line, struct lock *lock, unsigned flags, int64_t deadline,
                  const char *where);

/* Whether the line has a ticket that is not `strand`'s. */
bool ms__line_has_other(const struct line *line, const struct strand *strand);

#endif
