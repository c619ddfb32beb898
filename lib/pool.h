/* A pool of equal objects, which one thread may allocate and another free.
 *
 * Each thread works from a cache of its own and trades half of it at a time with the pool. The pool
 * keeps a bitmap for each slab and hands out free objects in address order, so a stream of objects
 * stays sequential in memory however they were freed, and a slab that empties can be unmapped. */
#ifndef MS_LIB_POOL_H
#define MS_LIB_POOL_H

#include "lib/lock.h"

#include <sys/queue.h>

#ifdef UNDER_ASAN
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#endif

enum { POOL_CACHE_SIZE = 256 };

struct pool {
    OWN_LINE struct lock lock; /* guards the lists and counts */
    LIST_HEAD(, slab) slabs;
    TAILQ_HEAD(, slab) with_room;
    size_t slab_count;
    size_t free_count;
    uint32_t object_size;
    uint32_t reciprocal;  /* of that; it divides offsets in a slab exactly */
    uint32_t small_slabs; /* it uses huge pages only beyond these, so a small pool stays small */
    void (*on_surplus)(void *arg); /* called when a trim might give memory back */
    void *surplus_arg;
};

/* One thread at a time. */
struct pool_cache {
    struct pool *pool;
    uint32_t object_size;
    uint32_t count;
    void *objects[POOL_CACHE_SIZE];
};

/* `object_size` is a multiple of 32. Objects are aligned to its largest factor up to a page. */
void ms__pool_init(struct pool *pool, uint32_t object_size, void (*on_surplus)(void *), void *arg);
/* Frees every object, returned or not. */
void ms__pool_destroy(struct pool *pool);
/* Unmaps a few slabs that have been empty since ms__pool_age(). True if more of them are left. */
bool ms__pool_trim(struct pool *pool);
/* Notes which slabs are empty now. True if any could be trimmed later. */
bool ms__pool_age(struct pool *pool);

void ms__pool_cache_init(struct pool_cache *cache, struct pool *pool);
bool ms__pool_refill(struct pool_cache *cache);
/* Returns the cache's `count` oldest objects to the pool. */
void ms__pool_flush(struct pool_cache *cache, uint32_t count);

/* NULL if memory has run out. */
static inline void *ms__pool_take(struct pool_cache *cache) {
    if (UNLIKELY(cache->count == 0) && !ms__pool_refill(cache)) return NULL;
    const uint32_t index = --cache->count;
    ASAN_UNPOISON_MEMORY_REGION(cache->objects[index], cache->object_size);
    return cache->objects[index];
}

static inline void ms__pool_give(struct pool_cache *cache, void *object) {
    if (UNLIKELY(cache->count == POOL_CACHE_SIZE)) ms__pool_flush(cache, POOL_CACHE_SIZE / 2);
    ASAN_POISON_MEMORY_REGION(object, cache->object_size);
    cache->objects[cache->count++] = object;
}

#endif
