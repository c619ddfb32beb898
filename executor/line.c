#include "api/sync/line.h"

void ms__line_claim_all(struct line *line, struct line *claimed) {
    TAILQ_INIT(claimed);
    for (struct ticket *ticket; (ticket = ms__line_claim(line));) {
        TAILQ_INSERT_TAIL(claimed, ticket, peers);
    }
}

void ms__line_resolve_all(struct line *claimed, int result) {
    for (struct ticket *ticket = TAILQ_FIRST(claimed), *next; ticket; ticket = next) {
        next = TAILQ_NEXT(ticket, peers);
        ms__wait_resolve(ticket->strand, result);
    }
}

bool ms__line_has_other(const struct line *line, const struct strand *strand) {
    const struct ticket *ticket = TAILQ_FIRST(line);
    while (ticket && ticket->strand == strand) ticket = TAILQ_NEXT(ticket, peers);
    return ticket;
}
