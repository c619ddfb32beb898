/* An unbounded queue of intrusive links. A push is wait-free, from any thread; takers take turns.
 *
 * A producer swaps itself in as the tail and then links its predecessor. Between the two steps the
 * queue is not empty, but a take stops short of the gap. */
#ifndef MS_LIB_BACKLOG_H
#define MS_LIB_BACKLOG_H

#include "lib/lock.h"

/* The most entries that move between two queues at once. */
enum { BATCH_SIZE = 128 };

struct link {
    struct link *next; /* atomic */
};

struct backlog {
    OWN_LINE struct link *tail; /* atomic; &head when empty */
    OWN_LINE struct link head;
    struct lock taking;
    /* Optional. Fetches a link that will follow soon after this one, if it can guess. */
    void (*look_ahead)(const struct link *link);
    uint64_t taken; /* atomic; ever, under `taking` */
};

static inline void ms__backlog_init(struct backlog *backlog) {
    *backlog = (struct backlog){.tail = &backlog->head};
}

static inline bool ms__backlog_is_empty(const struct backlog *backlog) {
    return LOAD(&backlog->tail) == &backlog->head;
}

/* `count` is at least 1. */
static inline void ms__backlog_push(struct backlog *backlog, struct link *const *links,
                                    unsigned count) {
    for (unsigned i = 1; i < count; i++) STORE_RELAXED(&links[i - 1]->next, links[i]);
    STORE_RELAXED(&links[count - 1]->next, NULL);
    struct link *previous = EXCHANGE(&backlog->tail, links[count - 1]);
    STORE(&previous->next, links[0]);
}

/* Takes up to `most` of the oldest links. */
unsigned ms__backlog_take(struct backlog *backlog, struct link **links, unsigned most);

#endif
