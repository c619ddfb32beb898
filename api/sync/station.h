/* What channels, completions and semaphores have in common: a lock, a line of those who wait to
 * take and one of those who wait to give, and the steps of a call that may wait. */
#ifndef MS_API_SYNC_STATION_H
#define MS_API_SYNC_STATION_H

#include "api/sync/line.h"

enum side { TAKERS, GIVERS };

/* The first member of its object. `lock` guards all of that. */
struct station {
    struct lock lock;
    struct line lines[2];
    void (*watch)(struct station *station); /* or NULL; called before each unlock */
};

enum { NOT_READY = 1 }; /* beside the results, which are not positive */

/* One thing to do at a station. Both functions are called under its lock. */
struct action {
    enum side side;
    /* Does it now, or returns NOT_READY. If that serves a waiter, it sets `*served`. */
    int (*attempt)(struct station *station, void *item, struct ticket **served);
    /* False only if `strand` would have to wait. It changes nothing. For ms_select(). */
    bool (*looks_ready)(const struct station *station, const struct strand *strand);
};

extern const struct action ms__sending, ms__receiving, ms__awaiting;

/* An object of `size` bytes, zeroed but for its station; or NULL. */
void *ms__station_create(size_t size);

/* For a destroy: true if nobody waits. Otherwise see ms__misuse(). */
bool ms__station_check_deserted(struct station *station, const char *where);

static inline void ms__station_unlock(struct station *station) {
    if (UNLIKELY(station->watch)) station->watch(station);
    ms__unlock(&station->lock);
}

/* Unlocks, and then wakes `served` unless that is NULL. */
static inline void ms__station_leave(struct station *station, const struct ticket *served) {
    ms__station_unlock(station);
    if (served) ms__wait_resolve(served->strand, MS_OK);
}

/* For a ticket whose wait has ended without its being served. */
void ms__station_withdraw(struct station *station, enum side side, struct ticket *ticket);

/* The whole of a public call. Inline, so that the attempt is too. */
static inline __attribute__((always_inline)) int ms__perform(struct station *station,
                                                             const struct action *action,
                                                             void *item, ms_duration timeout,
                                                             const char *where) {
    struct strand *strand = ms__current();
    int result = ms__may_wait(strand, timeout);
    if (result) return result;
    struct ticket *served = NULL;
    ms__lock(&station->lock);
    result = action->attempt(station, item, &served);
    if (result != NOT_READY || timeout.ns == 0) {
        ms__station_leave(station, served);
        return result == NOT_READY ? -ETIMEDOUT : result;
    }
    struct ticket ticket;
    ms__will_await(strand, AWAITS_OBJECT, (uintptr_t)station);
    ms__wait_begin(strand, WAIT_CANCELLABLE, where);
    ms__line_join(&station->lines[action->side], &ticket, strand, item);
    ms__station_unlock(station);
    result = ms__wait(strand, ms__deadline_of(strand, timeout));
    if (UNLIKELY(!ticket.served)) ms__station_withdraw(station, action->side, &ticket);
    return result;
}

#endif
