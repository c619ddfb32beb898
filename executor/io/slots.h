/* The reactor's table from a descriptor number to its endpoints. A number has several while
 * ms_poll() waits on it more than once.
 *
 * An endpoint's lock comes before a slot's. Going the other way, one only tries the endpoint's
 * lock; an endpoint cannot be freed while it is in a locked slot, nor while its own lock is held.
 *
 * A poll only reads a slot, since its neighbours may be other workers'. It holds a set's `telling`
 * instead, and whoever takes an endpoint out of a slot then passes through each of those locks. */
#ifndef MS_EXECUTOR_IO_SLOTS_H
#define MS_EXECUTOR_IO_SLOTS_H

#include "executor/io/reactor.h"

struct slot {
    struct lock lock;       /* for changes to the rest */
    unsigned set;           /* that it is in, while it has endpoints */
    struct endpoint *first; /* atomic */
};

enum { FIRST_TABLE_SHIFT = 8 };

static inline size_t ms__table_size(unsigned table) {
    return (size_t)1 << (FIRST_TABLE_SHIFT + table);
}

static inline unsigned ms__table_of(int fd) {
    return (unsigned)(63 - FIRST_TABLE_SHIFT - __builtin_clzll((size_t)fd + ms__table_size(0)));
}

/* Its table exists. */
static inline struct slot *ms__slot_of(struct reactor *reactor, int fd) {
    const unsigned table = ms__table_of(fd);
    return &LOAD(&reactor->tables[table])[(size_t)fd + ms__table_size(0) - ms__table_size(table)];
}

#endif
