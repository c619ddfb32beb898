/* The memory of one run. No address is given out twice, so a stale pointer always shows. */
#ifndef MS_TESTS_CHECKER_MACHINE_HEAP_H
#define MS_TESTS_CHECKER_MACHINE_HEAP_H

#include "tests/checker/checker.h"

enum { HEAP_SIZE = 32 << 20, GRANULE = 32 };

extern char *heap;
extern bool live_granules[HEAP_SIZE / GRANULE];

void heap_reset(void);
void *heap_take(size_t size, size_t alignment);

static inline bool heap_contains(const void *address) {
    return (uintptr_t)address - (uintptr_t)heap < HEAP_SIZE;
}

static inline bool heap_is_live(const void *address) {
    return live_granules[((const char *)address - heap) / GRANULE];
}

#endif
