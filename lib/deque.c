#include "lib/deque.h"

#include <sys/param.h>

static uint64_t with_top(uint64_t ends, uint16_t top) {
    return (ends & ~((uint64_t)UINT16_MAX << 32)) | (uint64_t)top << 32;
}

void ms__deque_init(struct deque *deque) {
    /* All three counters wrap at once, in every test, rather than after a month in a server. */
    deque->ends = UINT64_MAX;
    deque->spill_count = 0;
    ms__backlog_init(&deque->spilled);
}

static unsigned take_from_slots(struct deque *deque, struct link **links, unsigned most,
                                bool share) {
    uint64_t ends = LOAD(&deque->ends);
    for (;;) {
        const unsigned span = ms__deque_span(ends);
        const unsigned count = MIN(most, share ? span - span / 2 : span);
        if (count == 0) return 0;
        const uint16_t top = ms__deque_top(ends);
        for (unsigned i = 0; i < count; i++) {
            links[i] = LOAD_RELAXED(&deque->slots[(top + i) % DEQUE_SIZE]);
        }
        for (const uint32_t version = (uint32_t)ends; (uint32_t)ends == version;) {
            const uint64_t taken = ms__deque_next_version(with_top(ends, (uint16_t)(top + count)));
            if (CAS(&deque->ends, &ends, taken)) return count;
        }
    }
}

unsigned ms__deque_take(struct deque *deque, struct link **links, unsigned most, bool share) {
    const unsigned count = ms__backlog_take(&deque->spilled, links, most);
    return count ? count : take_from_slots(deque, links, most, share);
}

void ms__deque_spill(struct deque *deque) {
    struct link *links[BATCH_SIZE];
    const unsigned count = take_from_slots(deque, links, BATCH_SIZE, false);
    COUNT(&deque->spill_count, count);
    if (count) ms__backlog_push(&deque->spilled, links, count);
}
