/* A first-in, first-out queue with one producer and many consumers, which is never full.
 *
 * What does not fit the ring goes to a backlog, and the producer keeps to the backlog until that is
 * empty. So everything in the ring is older than everything in the backlog. */
#ifndef MS_LIB_FIFO_H
#define MS_LIB_FIFO_H

#include "lib/backlog.h"

enum { FIFO_RING_SIZE = 2048 };

struct fifo {
    OWN_LINE ck_ring_t ring;
    bool overflowed;         /* producer: the backlog may have entries */
    uint64_t overflow_count; /* atomic; by the producer: how many ever went to the backlog */
    /* Optional. Sees each batch on its way from the backlog to the ring. */
    void (*on_refill)(struct link *const *links, unsigned count);
    struct backlog overflow;
    ck_ring_buffer_t slots[FIFO_RING_SIZE];
};

void ms__fifo_init(struct fifo *fifo);

/* Takes up to `most` of the oldest entries, and if `share` only half of a short queue. */
unsigned ms__fifo_take(struct fifo *fifo, struct link **links, unsigned most, bool share);

/* Producer only. */
void ms__fifo_push_many(struct fifo *fifo, struct link *const *links, unsigned count);
void ms__fifo_push_overflow(struct fifo *fifo, struct link *link);
struct link *ms__fifo_pop_overflow(struct fifo *fifo);
/* Stores to the lines of that many free slots, which consumers may have in their caches, so that
 * the misses overlap. */
void ms__fifo_own_next_slots(struct fifo *fifo, unsigned most);

/* Exact up to the ring's size. */
static inline unsigned ms__fifo_length(const struct fifo *fifo) {
    return LIKELY(ms__backlog_is_empty(&fifo->overflow)) ? ck_ring_size(&fifo->ring)
                                                         : FIFO_RING_SIZE;
}

/* The whole length, for statistics. */
static inline uint64_t ms__fifo_depth(const struct fifo *fifo) {
    const uint64_t taken = LOAD_RELAXED(&fifo->overflow.taken);
    return ck_ring_size(&fifo->ring) + ms__surplus(LOAD_RELAXED(&fifo->overflow_count), taken);
}

/* Producer only. */
static inline void ms__fifo_push(struct fifo *fifo, struct link *link) {
    if (UNLIKELY(fifo->overflowed) ||
        UNLIKELY(!ck_ring_enqueue_spmc(&fifo->ring, fifo->slots, link))) {
        ms__fifo_push_overflow(fifo, link);
    }
}

/* As ms__fifo_pop(), but it leaves the backlog. */
static ALWAYS_INLINE struct link *ms__fifo_pop_ring(struct fifo *fifo, bool alone) {
    void *link;
    const bool any = LIKELY(alone) ? ck_ring_dequeue_spsc(&fifo->ring, fifo->slots, &link)
                                   : ck_ring_dequeue_spmc(&fifo->ring, fifo->slots, &link);
    return any ? link : NULL;
}

/* Producer only. If it is `alone`, no consumer is at work, nor will be until it returns. */
static ALWAYS_INLINE struct link *ms__fifo_pop(struct fifo *fifo, bool alone) {
    struct link *link = ms__fifo_pop_ring(fifo, alone);
    return !link && UNLIKELY(fifo->overflowed) ? ms__fifo_pop_overflow(fifo) : link;
}

/* A push and a pop, by a producer that is alone. NULL, and nothing is done, unless the ring has
 * entries and room, and the backlog has none. */
static ALWAYS_INLINE struct link *ms__fifo_trade(struct fifo *fifo, struct link *link) {
    const unsigned head = LOAD_RELAXED(&fifo->ring.c_head), tail = LOAD_RELAXED(&fifo->ring.p_tail);
    if (UNLIKELY(tail - head - 1 >= FIFO_RING_SIZE - 2) || UNLIKELY(fifo->overflowed)) return NULL;
    struct link *oldest = LOAD_RELAXED(&fifo->slots[head % FIFO_RING_SIZE].value);
    STORE_RELAXED(&fifo->slots[tail % FIFO_RING_SIZE].value, link);
    STORE(&fifo->ring.p_tail, tail + 1);
    STORE(&fifo->ring.c_head, head + 1);
    return oldest;
}

#endif
