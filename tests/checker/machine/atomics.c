#include "tests/checker/machine/atomics.h"

#include "tests/checker/machine/races.h"
#include "tests/checker/machine/threads.h"

#include <string.h>

enum { TABLE_SIZE = 1 << 11 };

struct location {
    const void *address;
    unsigned run;
    moment last_write;
    struct history released; /* what an acquiring load of its value learns */
    struct history written;  /* what the last write depended on */
    struct history read;     /* what the reads since then depended on */
    struct history readers;  /* those reads themselves */
};

struct store {
    void *address;
    unsigned size;
    moment when;
    bool overtaken;
    uint64_t value, replaced;
    struct history released, depended;
    struct location before;
};

static struct buffer {
    unsigned count;
    bool hidden;
    struct store stores[BUFFER_SIZE]; /* oldest first */
} buffers[MOST_THREADS];

static struct location locations[TABLE_SIZE];
static unsigned run, location_count;

void atomics_reset(void) {
    run++;
    location_count = 0;
    for (unsigned i = 0; i < MOST_THREADS; i++) buffers[i].count = buffers[i].hidden = 0;
}

static struct location *location_of(const void *address) {
    unsigned slot = (uintptr_t)address * UINT64_C(0x9E3779B97F4A7C15) >> 40 & (TABLE_SIZE - 1);
    for (; locations[slot].run == run; slot = (slot + 1) % TABLE_SIZE) {
        if (locations[slot].address == address) return &locations[slot];
    }
    if (++location_count == TABLE_SIZE / 2) convict(UNCHECKABLE, "too many atomic locations");
    locations[slot] = (struct location){.address = address, .run = run};
    return &locations[slot];
}

uint64_t peek(const void *address, unsigned size) {
    switch (size) {
    case 1: return *(const uint8_t *)address;
    case 2: return *(const uint16_t *)address;
    case 4: return *(const uint32_t *)address;
    default: return *(const uint64_t *)address;
    }
}

static void poke(void *address, unsigned size, uint64_t value) {
    switch (size) {
    case 1: *(uint8_t *)address = value; break;
    case 2: *(uint16_t *)address = value; break;
    case 4: *(uint32_t *)address = value; break;
    default: *(uint64_t *)address = value;
    }
}

static void contest(moment earlier, const struct history *known) {
    if (earlier > known->of[path[earlier].thread]) path[earlier].contested = true;
}

/* `known` is what the step depends on, which grows by what it finds here. */
static void depend(struct location *location, bool writes, moment now, struct history *known) {
    const unsigned thread = path[now].thread;
    if (path[location->last_write].thread != thread) path[location->last_write].observed = true;
    contest(location->last_write, known);
    merge(known, &location->written);
    if (!writes) {
        location->readers.of[thread] = now;
        merge(&location->read, known);
        return;
    }
    for (unsigned i = 0; i < MOST_THREADS; i++) contest(location->readers.of[i], known);
    merge(known, &location->read);
    location->last_write = now;
    location->written = *known;
    location->read = location->readers = (struct history){0};
}

void note_dependence(const void *address, bool writes, moment now) {
    if (now) depend(location_of(address), writes, now, &dependent[running]);
}

static bool acquires(int order) {
    return order != __ATOMIC_RELAXED && order != __ATOMIC_RELEASE;
}

static bool releases(int order) {
    return order >= __ATOMIC_RELEASE;
}

/* The read of a load or of a failed swap, or the whole of an update but for the new value. */
static uint64_t observe(const void *address, unsigned size, bool writes, int order, moment now,
                        const void *code) {
    const uint64_t value = peek(address, size);
    note_read(address, size, value);
    if (now) {
        struct location *location = location_of(address);
        path[now].value = value;
        depend(location, writes, now, &dependent[running]);
        if (acquires(order)) merge(&synchronised[running], &location->released);
        if (writes && releases(order)) merge(&location->released, &synchronised[running]);
    }
    check_access(address, size, ATOMIC | writes, code);
    return value;
}

uint64_t atomic_read(const void *address, unsigned size, int order, const void *code) {
    const moment now = take_step(LOADS, address, code);
    struct buffer *buffer = &buffers[running];
    if (buffer->count) buffer->stores[buffer->count - 1].overtaken = true;
    return observe(address, size, false, order, now, code);
}

static void land(struct store *store) {
    struct location *location = location_of(store->address);
    store->before = *location;
    store->replaced = peek(store->address, store->size);
    poke(store->address, store->size, store->value);
    location->released = store->released;
    struct history known = store->depended;
    depend(location, true, store->when, &known);
}

static void keep_newest(struct buffer *buffer, unsigned count) {
    memmove(buffer->stores, buffer->stores + buffer->count - count, count * sizeof *buffer->stores);
    buffer->count = count;
}

void atomic_write(void *address, unsigned size, uint64_t value, int order, const void *code) {
    const moment now = take_step(order == __ATOMIC_SEQ_CST ? UPDATES : STORES, address, code);
    check_access(address, size, ATOMIC | WRITE, code);
    if (!now) {
        poke(address, size, value);
        return;
    }
    path[now].value = value;
    struct buffer *buffer = &buffers[running];
    if (buffer->count == BUFFER_SIZE) keep_newest(buffer, BUFFER_SIZE - 1);
    struct store *store = &buffer->stores[buffer->count++];
    *store = (struct store){address, size, now, .value = value, .depended = dependent[running]};
    if (releases(order)) store->released = synchronised[running];
    land(store);
    if (order == __ATOMIC_SEQ_CST) drain_buffer(running);
}

uint64_t atomic_update(void *address, unsigned size, enum update update, uint64_t operand,
                       int order, const void *code) {
    const moment now = take_step(UPDATES, address, code);
    drain_buffer(running);
    const uint64_t old = observe(address, size, true, order, now, code);
    const uint64_t results[] = {[REPLACE] = operand,
                                [ADD] = old + operand,
                                [SUBTRACT] = old - operand,
                                [AND] = old & operand,
                                [OR] = old | operand};
    poke(address, size, results[update]);
    return old;
}

uint64_t atomic_swap_if(void *address, unsigned size, uint64_t expected, uint64_t value, int order,
                        int failure_order, const void *code) {
    const moment now = take_step(UPDATES, address, code);
    drain_buffer(running);
    const bool swaps = peek(address, size) == expected;
    const uint64_t old = observe(address, size, swaps, swaps ? order : failure_order, now, code);
    if (swaps) poke(address, size, value);
    return old;
}

void list_buffered_stores(struct point *point) {
    const struct buffer *buffer = &buffers[running];
    point->overtaken = point->buffered_count = buffer->count;
    for (unsigned i = 0; i < buffer->count; i++) {
        const unsigned age = buffer->count - 1 - i;
        point->buffered[age] = buffer->stores[i].when;
        if (buffer->stores[i].overtaken) point->overtaken = age;
    }
}

void hide_stores(unsigned thread, unsigned count) {
    struct buffer *buffer = &buffers[thread];
    keep_newest(buffer, count);
    buffer->hidden = true;
    for (struct store *store = buffer->stores + count; store-- > buffer->stores;) {
        store->value = peek(store->address, store->size); /* a plain store may have followed */
        poke(store->address, store->size, store->replaced);
        *location_of(store->address) = store->before;
    }
}

void reveal_stores(unsigned thread) {
    struct buffer *buffer = &buffers[thread];
    for (unsigned i = 0; buffer->hidden && i < buffer->count; i++) land(&buffer->stores[i]);
    buffer->hidden = false;
}

void drain_buffer(unsigned thread) {
    reveal_stores(thread);
    buffers[thread].count = 0;
}
