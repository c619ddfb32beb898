#include "executor/places.h"

#include "executor/owner.h"

#include <errno.h>

void ms__places_init(struct places *places, const struct owner *owner, size_t limit) {
    *places = (struct places){.limit = limit, .owner = owner};
    TAILQ_INIT(&places->waiters);
}

static bool try_take(struct places *places) {
    for (size_t used = LOAD(&places->used); used < LOAD(&places->limit);) {
        if (CAS(&places->used, &used, used + 1)) return true;
    }
    return false;
}

int ms__places_take(struct places *places, int64_t patience, const char *where) {
    if (try_take(places)) return MS_OK;
    if (patience == 0) return MS_FULL;
    const int64_t deadline = ms__deadline_for(ms__current(), patience);
    int result = MS_OK;
    ms__lock(&places->lock);
    FETCH_ADD(&places->waiting, 1);
    while (result == MS_OK && !try_take(places)) {
        result = places->closed ? MS_CLOSED
                                : ms__owner_wait(places->owner, &places->waiters, &places->lock,
                                                 WAIT_CANCELLABLE, deadline, where);
    }
    FETCH_SUB(&places->waiting, 1);
    ms__unlock(&places->lock);
    return result == -ETIMEDOUT ? MS_FULL : result;
}

void ms__places_give(struct places *places) {
    FETCH_SUB(&places->used, 1);
    if (!LOAD(&places->waiting)) return;
    ms__lock(&places->lock);
    ms__line_wake(&places->waiters, 1, &places->lock);
}

void ms__places_set_limit(struct places *places, size_t limit) {
    ms__lock(&places->lock);
    STORE(&places->limit, limit);
    ms__line_wake(&places->waiters, WHOLE_LINE, &places->lock);
}

void ms__places_close(struct places *places) {
    ms__lock(&places->lock);
    places->closed = true;
    ms__line_wake(&places->waiters, WHOLE_LINE, &places->lock);
}
