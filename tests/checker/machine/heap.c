#include "tests/checker/machine/heap.h"

#include "tests/checker/machine/races.h"
#include "tests/checker/machine/report.h"
#include "tests/checker/machine/threads.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum { PAGE = 4096, JUNK = 0xA5, MOST_JUNK = 8192 };

char *heap;
bool live_granules[HEAP_SIZE / GRANULE];
static size_t used;

void heap_reset(void) {
    /* Aligned to its size, so that slabs fall in the same places in every process. */
    if (!heap) heap = aligned_alloc(HEAP_SIZE, HEAP_SIZE);
    if (!heap) convict(UNCHECKABLE, "out of memory");
    memset(live_granules, 0, howmany(used, GRANULE));
    used = 0;
}

static void mark(const void *address, size_t size, bool live) {
    memset(&live_granules[((const char *)address - heap) / GRANULE], live, howmany(size, GRANULE));
}

/* A dead granule comes before each block, and holds its size. */
static size_t *size_of(void *block) {
    return (size_t *)block - 1;
}

void *heap_take(size_t size, size_t alignment) {
    const size_t start = roundup(used + GRANULE, MAX(alignment, GRANULE));
    used = start + roundup(size, GRANULE);
    if (used > HEAP_SIZE) convict(UNCHECKABLE, "the modelled heap is full");
    *size_of(heap + start) = size;
    mark(heap + start, size, true);
    return heap + start;
}

static void release(const void *address, size_t size, const void *code) {
    if (!heap_is_live(address)) {
        blame(code, NULL);
        convict(USE_AFTER_FREE, "thread %u frees memory that is not allocated", running);
    }
    check_release(address, size, code);
    mark(address, size, false);
}

void model_retire(const void *address, size_t size) {
    release(address, size, CALLER);
}

void model_revive(const void *address, size_t size) {
    mark(address, size, true);
}

void *model_aligned_alloc(size_t alignment, size_t size) {
    return memset(heap_take(size, alignment), JUNK, MIN(size, MOST_JUNK));
}

void *model_malloc(size_t size) {
    return model_aligned_alloc(GRANULE, size);
}

void *model_calloc(size_t count, size_t size) {
    return memset(heap_take(count * size, GRANULE), 0, count * size);
}

/* What strdup() and asprintf() return is libc's. */
void model_free(void *block) {
    if (heap_contains(block)) {
        release(block, *size_of(block), CALLER);
    } else {
        free(block);
    }
}

void *model_realloc(void *block, size_t size) {
    void *moved = model_malloc(size);
    if (block) memcpy(moved, block, MIN(size, *size_of(block)));
    model_free(block);
    return moved;
}

void *model_reallocarray(void *block, size_t count, size_t size) {
    return model_realloc(block, count * size);
}

void *model_mmap(void *hint, size_t size, int protection, int flags, int file, off_t offset) {
    (void)hint, (void)protection, (void)file, (void)offset;
    return memset(heap_take(size, PAGE), 0, flags & MAP_STACK ? 0 : size);
}

int model_munmap(void *address, size_t size) {
    release(address, size, CALLER);
    return 0;
}
