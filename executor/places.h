/* An exact limit on unfinished work. Taking and giving a place is lock-free while nobody waits. */
#ifndef MS_EXECUTOR_PLACES_H
#define MS_EXECUTOR_PLACES_H

#include "executor/line.h"

struct places {
    size_t used;  /* atomic */
    size_t limit; /* atomic */
    size_t
        waiting; /* atomic; a waiter counts itself and then tries, a giver gives and then looks */
    struct lock lock;
    bool closed; /* under `lock` */
    struct line waiters;
    const struct owner *owner;
};

void ms__places_init(struct places *places, const struct owner *owner, size_t limit);
void ms__places_set_limit(struct places *places, size_t limit);

/* Waits up to `patience` for a place. Returns MS_OK, MS_FULL, MS_CANCELLED or -ENOMEM, or MS_CLOSED
 * if it would have had to wait after ms__places_close(). */
int ms__places_take(struct places *places, int64_t patience, const char *where);
void ms__places_give(struct places *places);
void ms__places_close(struct places *places);

#endif
