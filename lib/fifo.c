#include "lib/fifo.h"

#include <limits.h>
#include <sys/param.h>

enum { SLOTS_PER_LINE = CACHE_LINE / sizeof(ck_ring_buffer_t) };

void ms__fifo_init(struct fifo *fifo) {
    ck_ring_init(&fifo->ring, FIFO_RING_SIZE);
    /* The indices wrap at once, in every test, rather than after a month in a server. */
    fifo->ring.c_head = fifo->ring.p_tail = UINT_MAX - 2;
    fifo->overflowed = false;
    fifo->overflow_count = 0;
    fifo->on_refill = NULL;
    ms__backlog_init(&fifo->overflow);
}

/* How many of `wanted` slots from `tail` on are free. */
static unsigned free_slots(const struct fifo *fifo, unsigned tail, unsigned wanted) {
    const unsigned room = FIFO_RING_SIZE - 1 - (tail - LOAD(&fifo->ring.c_head));
    return MIN(wanted, room);
}

void ms__fifo_own_next_slots(struct fifo *fifo, unsigned most) {
    const unsigned tail = LOAD_RELAXED(&fifo->ring.p_tail);
    for (unsigned i = free_slots(fifo, tail, most); i > 0; i -= MIN(i, SLOTS_PER_LINE))
        STORE_RELAXED(&fifo->slots[(tail + i - 1) % FIFO_RING_SIZE].value, NULL);
}

/* As ck_ring's single-producer enqueue, with one store of the tail for the batch. */
static unsigned fill_ring(struct fifo *fifo, struct link *const *links, unsigned count) {
    const unsigned tail = LOAD_RELAXED(&fifo->ring.p_tail);
    const unsigned done = free_slots(fifo, tail, count);
    for (unsigned i = 0; i < done; i++)
        STORE_RELAXED(&fifo->slots[(tail + i) % FIFO_RING_SIZE].value, links[i]);
    STORE(&fifo->ring.p_tail, tail + done);
    return done;
}

void ms__fifo_push_many(struct fifo *fifo, struct link *const *links, unsigned count) {
    const unsigned done = ms__backlog_is_empty(&fifo->overflow) ? fill_ring(fifo, links, count) : 0;
    fifo->overflowed = done < count || !ms__backlog_is_empty(&fifo->overflow);
    if (done == count) return;
    COUNT(&fifo->overflow_count, count - done);
    ms__backlog_push(&fifo->overflow, links + done, count - done);
}

void ms__fifo_push_overflow(struct fifo *fifo, struct link *link) {
    ms__fifo_push_many(fifo, &link, 1);
}

struct link *ms__fifo_pop_overflow(struct fifo *fifo) {
    struct link *links[BATCH_SIZE];
    const unsigned count = ms__backlog_take(&fifo->overflow, links, BATCH_SIZE);
    fifo->overflowed = !ms__backlog_is_empty(&fifo->overflow);
    if (count == 0) return NULL;
    if (fifo->on_refill) fifo->on_refill(links, count);
    fill_ring(fifo, links + 1, count - 1);
    return links[0];
}

/* ck_ring dequeues one entry for each CAS, on a line that the producer reads for each entry. This
 * is its many-consumer protocol with one CAS for the batch. */
static unsigned take_from_ring(struct fifo *fifo, struct link **links, unsigned most, bool share) {
    unsigned head = LOAD(&fifo->ring.c_head);
    for (;;) {
        const unsigned length = LOAD(&fifo->ring.p_tail) - head;
        const unsigned count = MIN(most, share ? length - length / 2 : length);
        for (unsigned i = 0; i < count; i++) {
            links[i] = LOAD_RELAXED(&fifo->slots[(head + i) % FIFO_RING_SIZE].value);
        }
        if (count == 0 || CAS(&fifo->ring.c_head, &head, head + count)) return count;
    }
}

unsigned ms__fifo_take(struct fifo *fifo, struct link **links, unsigned most, bool share) {
    /* Read first: an overflow that begins after the ring is seen empty is behind a full ring. */
    const bool overflowed = !ms__backlog_is_empty(&fifo->overflow);
    const unsigned count = take_from_ring(fifo, links, most, share);
    return count || !overflowed ? count : ms__backlog_take(&fifo->overflow, links, most);
}
