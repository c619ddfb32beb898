#include "executor/line.h"

bool ms__line_pass_on(struct line *line, struct ticket **held, int result) {
    struct ticket *ticket = ms__line_claim(line);
    if (!ticket) return false;
    if (*held) ms__wait_resolve((*held)->strand, result);
    *held = ticket;
    return true;
}

void ms__line_claim_some(struct line *line, size_t most, struct line *claimed) {
    for (struct ticket *ticket; most && (ticket = ms__line_claim(line)); most--) {
        TAILQ_INSERT_TAIL(claimed, ticket, peers);
    }
}

void ms__line_resolve_all(struct line *claimed, int result) {
    for (struct ticket *ticket = TAILQ_FIRST(claimed), *next; ticket; ticket = next) {
        next = TAILQ_NEXT(ticket, peers);
        ms__wait_resolve(ticket->strand, result);
    }
}

__attribute__((flatten)) void ms__line_wake(struct line *line, size_t most, struct lock *lock) {
    struct line claimed = TAILQ_HEAD_INITIALIZER(claimed);
    ms__line_claim_some(line, most, &claimed);
    ms__unlock(lock);
    ms__line_resolve_all(&claimed, MS_OK);
}

int ms__line_wait(struct line *line, struct lock *lock, unsigned flags, int64_t deadline,
                  const char *where) {
    struct strand *strand = ms__current();
    /* Linking takes the tree's locks, which a canceller may hold while it wants this one. */
    if ((flags & WAIT_CANCELLABLE) && strand->scope && !strand->scope->linked &&
        strand->scope->kind == SCOPE_TASK) {
        ms__unlock(lock);
        ms__scope_link(strand->scope);
        ms__lock(lock);
        ms__forget_awaited(strand);
        return MS_OK;
    }
    struct ticket ticket;
    ms__wait_begin(strand, flags, where);
    ms__line_join(line, &ticket, strand, NULL);
    ms__unlock(lock);
    const int result = ms__wait(strand, deadline);
    ms__lock(lock);
    ms__line_leave(line, &ticket);
    return result;
}

bool ms__line_has_other(const struct line *line, const struct strand *strand) {
    const struct ticket *ticket = TAILQ_FIRST(line);
    while (ticket && ticket->strand == strand) ticket = TAILQ_NEXT(ticket, peers);
    return ticket;
}
