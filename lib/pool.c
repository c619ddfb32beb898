#include "lib/pool.h"

#include "lib/leaks.h"

#include <sys/mman.h>
#include <sys/param.h>

enum {
    SLAB_SIZE = 2 << 20, /* one huge page */
    SMALL_SLABS = 4,
    SMALLEST_OBJECT = 32,
    WORD_BITS = 64,
    TRIM_BATCH = 2,
};

/* It starts its own aligned mapping, and takes the place of the first objects. */
struct slab {
    LIST_ENTRY(slab) all;
    TAILQ_ENTRY(slab) with_room; /* linked while `used` is below `capacity` */
    uint32_t used, capacity;
    uint32_t first_free_word; /* no word before it has a clear bit */
    bool stayed_empty;
    uint64_t taken[SLAB_SIZE / SMALLEST_OBJECT / WORD_BITS];
};

void ms__pool_init(struct pool *pool, uint32_t object_size, void (*on_surplus)(void *), void *arg) {
    *pool = (struct pool){.object_size = object_size, .on_surplus = on_surplus, .surplus_arg = arg};
    pool->reciprocal = UINT32_MAX / object_size + 1;
    pool->small_slabs = SMALL_SLABS;
    TAILQ_INIT(&pool->with_room);
}

void ms__pool_cache_init(struct pool_cache *cache, struct pool *pool) {
    cache->pool = pool;
    cache->object_size = pool->object_size;
    cache->count = 0;
}

static struct slab *map_slab(uint32_t object_size, bool huge) {
    char *mapping = mmap(NULL, (size_t)2 * SLAB_SIZE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return NULL;
    /* The higher of two fits adjoins the previous slab, and the kernel merges their mappings. */
    const size_t before = SLAB_SIZE - (uintptr_t)mapping % SLAB_SIZE;
    munmap(mapping, before);
    if (before < SLAB_SIZE) munmap(mapping + before + SLAB_SIZE, SLAB_SIZE - before);

    struct slab *slab = (void *)(mapping + before);
    madvise(slab, SLAB_SIZE, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    ms__leaks_scan(slab, SLAB_SIZE);
    const uint32_t header_objects = (uint32_t)howmany(sizeof *slab, object_size);
    for (uint32_t i = 0; i < header_objects; i++) {
        slab->taken[i / WORD_BITS] |= UINT64_C(1) << i % WORD_BITS;
    }
    slab->capacity = SLAB_SIZE / object_size - header_objects;
    return slab;
}

static void unmap_slab(struct slab *slab) {
    ASAN_UNPOISON_MEMORY_REGION(slab, SLAB_SIZE);
    ms__leaks_stop_scanning(slab, SLAB_SIZE);
    munmap(slab, SLAB_SIZE);
}

/* Fills the cache from its far end, so that it gives out the lowest address first. */
static void take_from_slab(struct pool_cache *cache, struct slab *slab) {
    const uint32_t count = MIN(POOL_CACHE_SIZE / 2, slab->capacity - slab->used);
    uint32_t left = count;
    for (uint32_t word = slab->first_free_word; left; word++) {
        char *base = (char *)slab + (size_t)word * WORD_BITS * cache->object_size;
        uint64_t clear = ~slab->taken[word];
        for (; clear && left; clear &= clear - 1) {
            cache->objects[--left] = base + (size_t)__builtin_ctzll(clear) * cache->object_size;
        }
        slab->taken[word] = ~clear;
        slab->first_free_word = word;
    }
    slab->used += count;
    slab->stayed_empty = false;
    cache->count = count;
}

/* Another core may have the objects in its cache. Here their misses overlap; later, an atomic step
 * would wait for each. It takes a store: processors drop prefetches that come in a crowd. */
static void take_ownership(const struct pool_cache *cache) {
    for (uint32_t i = cache->count; i-- > 0;) {
        ASAN_UNPOISON_MEMORY_REGION(cache->objects[i], cache->object_size);
        *(volatile char *)cache->objects[i] = 0;
        ASAN_POISON_MEMORY_REGION(cache->objects[i], cache->object_size);
    }
}

bool ms__pool_refill(struct pool_cache *cache) {
    struct pool *pool = cache->pool;
    ms__lock(&pool->lock);
    struct slab *slab = TAILQ_FIRST(&pool->with_room);
    if (!slab) {
        const bool huge = pool->slab_count >= pool->small_slabs;
        ms__unlock(&pool->lock);
        slab = map_slab(pool->object_size, huge);
        if (!slab) return false;
        ms__lock(&pool->lock);
        LIST_INSERT_HEAD(&pool->slabs, slab, all);
        TAILQ_INSERT_TAIL(&pool->with_room, slab, with_room);
        pool->slab_count++;
        pool->free_count += slab->capacity;
    }
    take_from_slab(cache, slab);
    pool->free_count -= cache->count;
    if (slab->used == slab->capacity) TAILQ_REMOVE(&pool->with_room, slab, with_room);
    ms__unlock(&pool->lock);
    take_ownership(cache);
    return true;
}

static uint32_t index_at(const struct pool *pool, uintptr_t offset) {
    return (uint32_t)(offset * pool->reciprocal >> 32);
}

static struct slab *slab_of(void *object) {
    return (void *)((char *)object - (uintptr_t)object % SLAB_SIZE);
}

static uint32_t word_of(const struct pool *pool, const void *object) {
    return index_at(pool, (uintptr_t)object % SLAB_SIZE) / WORD_BITS;
}

/* Objects that were freed in no order each have a word of their own, which another core may hold.
 */
static ALWAYS_INLINE void prefetch_words(const struct pool *pool, void *const *objects,
                                         uint32_t count) {
    if (slab_of(objects[0]) == slab_of(objects[count / 2])) return;
    for (uint32_t i = 0; i < count; i++)
        PREFETCH(&slab_of(objects[i])->taken[word_of(pool, objects[i])]);
}

/* Frees objects for as long as they share a word of the bitmap with the first, and returns how
 * many.
 */
static uint32_t give_neighbours(struct pool *pool, void *const *objects, uint32_t most) {
    struct slab *slab = slab_of(objects[0]);
    const uint32_t word = word_of(pool, objects[0]);
    const uintptr_t start = (uintptr_t)word * WORD_BITS * pool->object_size;
    const uintptr_t span = MIN((uintptr_t)WORD_BITS * pool->object_size, SLAB_SIZE - start);
    const uintptr_t first = (uintptr_t)slab + start;
    uint64_t freed = 0;
    uint32_t count = 0;
    for (uintptr_t offset; count < most && (offset = (uintptr_t)objects[count] - first) < span;
         count++) {
        freed |= UINT64_C(1) << index_at(pool, offset);
    }
    slab->taken[word] &= ~freed;
    slab->first_free_word = MIN(slab->first_free_word, word);
    if (slab->used == slab->capacity) TAILQ_INSERT_TAIL(&pool->with_room, slab, with_room);
    slab->used -= count;
    return count;
}

void ms__pool_flush(struct pool_cache *cache, uint32_t count) {
    if (count == 0) return;
    struct pool *pool = cache->pool;
    prefetch_words(pool, cache->objects, count);
    ms__lock(&pool->lock);
    for (uint32_t done = 0; done < count;)
        done += give_neighbours(pool, cache->objects + done, count - done);
    pool->free_count += count;
    const bool surplus = pool->free_count * cache->object_size > SLAB_SIZE;
    ms__unlock(&pool->lock);
    cache->count -= count;
    memmove(cache->objects, cache->objects + count, cache->count * sizeof *cache->objects);
    if (surplus) pool->on_surplus(pool->surplus_arg);
}

bool ms__pool_age(struct pool *pool) {
    bool any = false;
    struct slab *slab;
    ms__lock(&pool->lock);
    TAILQ_FOREACH(slab, &pool->with_room, with_room) {
        slab->stayed_empty = slab->used == 0;
        any |= slab->stayed_empty;
    }
    ms__unlock(&pool->lock);
    return any;
}

static struct slab *unlink_stale_slab(struct pool *pool) {
    struct slab *slab;
    ms__lock(&pool->lock);
    TAILQ_FOREACH(slab, &pool->with_room, with_room) {
        if (!slab->stayed_empty) continue;
        TAILQ_REMOVE(&pool->with_room, slab, with_room);
        LIST_REMOVE(slab, all);
        pool->slab_count--;
        pool->free_count -= slab->capacity;
        break;
    }
    ms__unlock(&pool->lock);
    return slab;
}

bool ms__pool_trim(struct pool *pool) {
    for (int i = 0; i < TRIM_BATCH; i++) {
        struct slab *slab = unlink_stale_slab(pool);
        if (!slab) return false;
        unmap_slab(slab);
    }
    return true;
}

void ms__pool_destroy(struct pool *pool) {
    for (struct slab *slab = LIST_FIRST(&pool->slabs), *next; slab; slab = next) {
        next = LIST_NEXT(slab, all);
        unmap_slab(slab);
    }
}
