/* A work-stealing deque that is never full. The owner pushes and pops the newest entry; thieves
 * take the oldest, in batches, which a Chase-Lev deque cannot offer.
 *
 * Both ends and a version share one word, so each operation is one atomic step and needs no fence.
 * A thief copies its batch and then claims it with a CAS. The version changes whenever the oldest
 * BATCH_SIZE slots might, that is on a steal and on a pop that reaches them, so a copy made under
 * the same version is still right. When the slots fill, the oldest batch spills to a backlog. */
#ifndef MS_LIB_DEQUE_H
#define MS_LIB_DEQUE_H

#include "lib/backlog.h"

enum { DEQUE_SIZE = 2048 };

/* The word is bottom:16, top:16, version:32, from its high end. */
#define DEQUE_BOTTOM_ONE (UINT64_C(1) << 48)

struct deque {
    OWN_LINE uint64_t ends; /* atomic */
    uint64_t spill_count;   /* atomic; by the owner: how many have ever spilled */
    struct backlog spilled;
    struct link *slots[DEQUE_SIZE]; /* atomic */
};

void ms__deque_init(struct deque *deque);

/* Takes up to `most` (at most BATCH_SIZE) of the oldest entries, oldest first, and if `share` only
 * half of a short deque. Any thread. */
unsigned ms__deque_take(struct deque *deque, struct link **links, unsigned most, bool share);

void ms__deque_spill(struct deque *deque);

static inline uint16_t ms__deque_bottom(uint64_t ends) {
    return (uint16_t)(ends >> 48);
}

static inline uint16_t ms__deque_top(uint64_t ends) {
    return (uint16_t)(ends >> 32);
}

static inline unsigned ms__deque_span(uint64_t ends) {
    return (uint16_t)(ms__deque_bottom(ends) - ms__deque_top(ends));
}

static inline uint64_t ms__deque_next_version(uint64_t ends) {
    return (ends & ~(uint64_t)UINT32_MAX) | (uint32_t)(ends + 1);
}

/* Each steal changes it, and each pop from a short deque by an owner that is not alone. */
static inline uint32_t ms__deque_version(const struct deque *deque) {
    return (uint32_t)LOAD_RELAXED(&deque->ends);
}

/* Exact up to the deque's size. */
static inline unsigned ms__deque_length(const struct deque *deque) {
    return LIKELY(ms__backlog_is_empty(&deque->spilled)) ? ms__deque_span(LOAD(&deque->ends))
                                                         : DEQUE_SIZE;
}

/* The whole length, for statistics. */
static inline uint64_t ms__deque_depth(const struct deque *deque) {
    const uint64_t taken = LOAD_RELAXED(&deque->spilled.taken);
    return ms__deque_span(LOAD(&deque->ends)) +
           ms__surplus(LOAD_RELAXED(&deque->spill_count), taken);
}

/* Owner only: pushes at most BATCH_SIZE entries. It is a full fence, unless the owner says that it
 * is `alone`: that no thief is at work, nor will be until it returns. */
static ALWAYS_INLINE void ms__deque_push(struct deque *deque, struct link *const *links,
                                         unsigned count, bool alone) {
    const uint64_t ends = LOAD(&deque->ends);
    if (UNLIKELY(ms__deque_span(ends) + count > DEQUE_SIZE)) ms__deque_spill(deque);
    for (unsigned i = 0; i < count; i++) {
        STORE_RELAXED(&deque->slots[(ms__deque_bottom(ends) + i) % DEQUE_SIZE], links[i]);
    }
    if (alone) {
        COUNT(&deque->ends, count * DEQUE_BOTTOM_ONE);
    } else {
        FETCH_ADD(&deque->ends, count * DEQUE_BOTTOM_ONE);
    }
}

/* Owner only: the newest entry that has not spilled, provided that it is `wanted` or that is NULL.
 */
static inline struct link *ms__deque_pop(struct deque *deque, const struct link *wanted,
                                         bool alone) {
    uint64_t ends = LOAD_RELAXED(&deque->ends);
    for (;;) {
        if (ms__deque_bottom(ends) == ms__deque_top(ends)) return NULL;
        const unsigned span = ms__deque_span(ends);
        uint64_t popped = ends - DEQUE_BOTTOM_ONE;
        struct link *link = LOAD_RELAXED(&deque->slots[ms__deque_bottom(popped) % DEQUE_SIZE]);
        if (wanted && link != wanted) return NULL;
        if (alone) {
            STORE_RELAXED(&deque->ends, popped);
            return link;
        }
        if (span <= BATCH_SIZE) popped = ms__deque_next_version(popped);
        if (CAS(&deque->ends, &ends, popped)) return link;
    }
}

#endif
