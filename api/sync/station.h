/* What channels, completions and semaphores have in common: a lock, a line of those who wait to
 * take and one of those who wait to give, and the steps of a call that may wait.
 *
 * A waiter that was served does not touch the object again, and neither does its waker once it has
 * unlocked, so either may free it. Any other waiter takes the lock to withdraw its ticket.
 *
 * No object's lock is taken under another's or under the cancellation tree's, so a wait may begin
 * under it. */
#ifndef MS_API_SYNC_STATION_H
#define MS_API_SYNC_STATION_H

#include "api/timeout.h"
#include "executor/depart.h"
#include "executor/line.h"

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

static inline void ms__station_show(struct station *station) {
    if (UNLIKELY(station->watch)) station->watch(station);
}

static inline void ms__station_unlock(struct station *station) {
    ms__station_show(station);
    ms__unlock(&station->lock);
}

/* Unlocks, and then wakes `served` unless that is NULL. `strand` is the caller's. */
static inline void ms__station_leave(struct station *station, struct strand *strand,
                                     const struct ticket *served) {
    ms__station_unlock(station);
    if (served) ms__wait_resolve_by(strand, served->strand, MS_OK);
}

/* For a ticket whose wait has ended without its being served. */
void ms__station_withdraw(struct station *station, struct line *line, struct ticket *ticket);

int ms__station_give_up(struct strand *strand, int result);

/* Under the lock, which it releases: waits in line, and returns as ms__wait(). */
static ALWAYS_INLINE int ms__station_wait(struct station *station, enum side side, void *item,
                                          struct strand *strand, ms_duration timeout,
                                          const char *where) {
    strand->line = &station->lines[side];
    ms__will_await(strand, AWAITS_OBJECT, (uintptr_t)station);
    strand->on_failure = ms__station_give_up;
    ms__line_join(strand->line, &strand->ticket, strand, item);
    ms__wait_begin(strand, WAIT_CANCELLABLE, where);
    ms__station_unlock(station);
    const int64_t deadline = ms__deadline_of(strand, timeout);
    return ms__only_parks(strand) ? ms__park_inline(strand, deadline)
                                  : ms__suspend_in_full(strand, deadline);
}

/* The whole of a public call, which is NOINLINE. Inline, so that the attempt is too. */
static ALWAYS_INLINE int ms__station_perform(struct station *station, const struct action *action,
                                             void *item, ms_duration timeout, const char *where) {
    struct strand *strand = ms__current_on_entry();
    int result = ms__may_wait(strand, timeout);
    if (UNLIKELY(result)) return result;
    struct ticket *served = NULL;
    ms__lock(&station->lock);
    result = action->attempt(station, item, &served);
    if (result == NOT_READY && LIKELY(timeout.ns)) {
        return ms__station_wait(station, action->side, item, strand, timeout, where);
    }
    ms__station_leave(station, strand, served);
    return result == NOT_READY ? -ETIMEDOUT : result;
}

#endif
