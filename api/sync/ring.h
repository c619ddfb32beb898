/* A channel's buffer: a queue of fixed-size items that doubles when it is full. Unlike ck_ring it
 * grows and has any exact length; the channel's lock guards it. */
#ifndef MS_API_SYNC_RING_H
#define MS_API_SYNC_RING_H

#include "lib/base.h"

#include <string.h>

/* Zeros, but for `item_size`, is an empty one. */
struct ring {
    size_t length, oldest, slots;
    size_t item_size;
    char *bytes;
};

/* Adds slots to a full ring that has fewer than `most`. False if memory has run out. */
bool ms__ring_grow(struct ring *ring, size_t most);

/* Most items are a pointer or a number, which are not worth a call. */
static inline void ms__ring_copy(const struct ring *ring, void *to, const void *from) {
    if (LIKELY(ring->item_size == sizeof(uint64_t))) {
        memcpy(to, from, sizeof(uint64_t));
    } else if (ring->item_size == sizeof(uint32_t)) {
        memcpy(to, from, sizeof(uint32_t));
    } else {
        memcpy(to, from, ring->item_size);
    }
}

/* The ring has a free slot. */
static inline void ms__ring_push(struct ring *ring, const void *item) {
    size_t slot = ring->oldest + ring->length++;
    if (slot >= ring->slots) slot -= ring->slots;
    ms__ring_copy(ring, ring->bytes + slot * ring->item_size, item);
}

/* The ring is not empty. The item stays where it is until the next push. */
static inline void *ms__ring_pop(struct ring *ring) {
    void *item = ring->bytes + ring->oldest * ring->item_size;
    if (++ring->oldest == ring->slots) ring->oldest = 0;
    ring->length--;
    return item;
}

#endif
