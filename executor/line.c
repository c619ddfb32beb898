#include "executor/line.h"

bool ms__line_pass_on(struct line *line, size_t most, struct ticket **held, int result) {
    size_t count = 0;
    for (struct ticket *ticket; count < most && (ticket = ms__line_claim(line)); count++) {
        ms__ticket_resolve(*held, result);
        *held = ticket;
    }
    return count;
}

__attribute__((flatten)) void ms__line_wake(struct line *line, size_t most, struct lock *lock) {
    struct ticket *last = NULL;
    ms__line_pass_on(line, most, &last, MS_OK);
    ms__unlock(lock);
    ms__ticket_resolve(last, MS_OK);
}

int ms__line_wait(struct line *line, struct lock *lock, unsigned flags, int64_t deadline,
                  const char *where) {
    struct strand *strand = ms__current();
    /* Linking takes the tree's locks, which a canceller may hold while it wants this one. */
    if ((flags & WAIT_CANCELLABLE) && strand->scope && !strand->scope->linked &&
        strand->scope->kind == SCOPE_TASK) {
        ms__unlock(lock);
        ms__scope_link_to_wait(strand->scope);
        ms__lock(lock);
        ms__forget_awaited(strand);
        return MS_OK;
    }
    ms__wait_begin(strand, flags, where);
    ms__line_join(line, &strand->ticket, strand, NULL);
    ms__unlock(lock);
    const int result = ms__wait(strand, deadline);
    ms__lock(lock);
    ms__line_leave(line, &strand->ticket);
    return result;
}

bool ms__line_has_other(const struct line *line, const struct strand *strand) {
    const struct ticket *ticket = TAILQ_FIRST(line);
    while (ticket && ticket->strand == strand) ticket = TAILQ_NEXT(ticket, peers);
    return ticket;
}
