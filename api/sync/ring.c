#include "api/sync/ring.h"

#include <stdlib.h>
#include <sys/param.h>

enum { FIRST_BYTES = 256 };

bool ms__ring_grow(struct ring *ring, size_t most) {
    const size_t size = ring->item_size;
    const size_t slots = MIN(most, ring->slots ? 2 * ring->slots : howmany(FIRST_BYTES, size));
    char *bytes = reallocarray(ring->bytes, slots, size);
    if (!bytes) return false;
    if (ring->oldest) {
        /* The items wrap, so those before the wrap move to the new end. */
        const size_t moved = ring->slots - ring->oldest;
        memmove(bytes + (slots - moved) * size, bytes + ring->oldest * size, moved * size);
        ring->oldest = slots - moved;
    }
    ring->bytes = bytes;
    ring->slots = slots;
    return true;
}
