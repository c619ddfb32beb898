#include "lib/stacks.h"

#include "lib/valgrind.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#endif

enum { CHUNK_TARGET_SIZE = 32 << 20, CHUNK_MOST_STACKS = 64, NO_SUCH_ADVICE = -1 };

struct stack_chunk {
    LIST_ENTRY(stack_chunk) peers; /* in `with_room` or in `full` */
    char *mapping;
    uint64_t free;
    uint64_t guarded; /* atomic; a guard is installed on first use and stays */
    bool advice_is_heard;
    unsigned valgrind_ids[]; /* one for each stack, under Valgrind only */
};

/* An odd number of pages, or the stacks' tops would crowd into a few sets of the TLB. */
static size_t stride(const struct stacks *stacks) {
    return (stacks->size + STACK_GUARD_SIZE) | (size_t)getpagesize();
}

static size_t stacks_per_chunk(const struct stacks *stacks) {
    return MIN(CHUNK_MOST_STACKS, howmany(CHUNK_TARGET_SIZE, stride(stacks)));
}

static uint64_t all_free(const struct stacks *stacks) {
    return UINT64_MAX >> (CHUNK_MOST_STACKS - stacks_per_chunk(stacks));
}

/* Valgrind takes a switch to a stack that it was not told of for a huge frame. */
static size_t valgrind_id_count(const struct stacks *stacks) {
    return RUNNING_ON_VALGRIND ? stacks_per_chunk(stacks) : 0;
}

static struct stack_chunk *map_chunk(const struct stacks *stacks) {
    const size_t ids = valgrind_id_count(stacks);
    struct stack_chunk *chunk = malloc(sizeof *chunk + ids * sizeof *chunk->valgrind_ids);
    if (!chunk) return NULL;
    const size_t size = stride(stacks) * stacks_per_chunk(stacks);
    char *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (mapping == MAP_FAILED) {
        free(chunk);
        return NULL;
    }
    madvise(mapping, size, MADV_NOHUGEPAGE);
    /* qemu-user reports success for any advice, even nonsense, and installs no guard. */
    const bool is_heard = madvise(mapping, 0, NO_SUCH_ADVICE) != 0;
    *chunk = (struct stack_chunk){
        .mapping = mapping, .free = all_free(stacks), .advice_is_heard = is_heard};
    for (size_t i = 0; i < ids; i++) {
        char *top = mapping + (i + 1) * stride(stacks);
        chunk->valgrind_ids[i] = VALGRIND_STACK_REGISTER(top - stacks->size, top - 1);
        (void)VALGRIND_MAKE_MEM_NOACCESS(top - stride(stacks), stride(stacks));
    }
    return chunk;
}

static void unmap_chunk(const struct stacks *stacks, struct stack_chunk *chunk) {
    const size_t ids = valgrind_id_count(stacks);
    for (size_t i = 0; i < ids; i++) VALGRIND_STACK_DEREGISTER(chunk->valgrind_ids[i]);
    munmap(chunk->mapping, stride(stacks) * stacks_per_chunk(stacks));
    free(chunk);
}

/* A guard region costs no mapping. It is refused before Linux 6.13, in locked memory, and by a
 * sandbox that does not know the advice. */
static bool install_guard(const struct stack_chunk *chunk, char *guard) {
    return (chunk->advice_is_heard && madvise(guard, STACK_GUARD_SIZE, MADV_GUARD_INSTALL) == 0) ||
           mprotect(guard, STACK_GUARD_SIZE, PROT_NONE) == 0;
}

bool ms__stack_take(struct stacks *stacks, struct stack *stack) {
    ms__lock(&stacks->lock);
    struct stack_chunk *chunk = LIST_FIRST(&stacks->with_room);
    if (!chunk) {
        ms__unlock(&stacks->lock);
        chunk = map_chunk(stacks);
        if (!chunk) return false;
        ms__lock(&stacks->lock);
        LIST_INSERT_HEAD(&stacks->with_room, chunk, peers);
    }
    const unsigned index = (unsigned)__builtin_ctzll(chunk->free);
    const uint64_t bit = UINT64_C(1) << index;
    chunk->free &= ~bit;
    if (!chunk->free) {
        LIST_REMOVE(chunk, peers);
        LIST_INSERT_HEAD(&stacks->full, chunk, peers);
    }
    ms__unlock(&stacks->lock);

    char *guard = chunk->mapping + index * stride(stacks);
    *stack = (struct stack){guard + STACK_GUARD_SIZE, chunk};
    (void)VALGRIND_MAKE_MEM_UNDEFINED(stack->bottom, stacks->size);
    if (LOAD(&chunk->guarded) & bit) return true;
    if (!install_guard(chunk, guard)) {
        ms__stacks_give(stacks, stack, 1);
        return false;
    }
    FETCH_OR(&chunk->guarded, bit);
    return true;
}

/* Returns `count` neighbours of one chunk. MADV_DONTNEED leaves the guards between them. */
static void give_run(struct stacks *stacks, struct stack first, size_t count) {
    struct stack_chunk *chunk = first.chunk;
    const size_t index = (size_t)(first.bottom - chunk->mapping) / stride(stacks);
    madvise(first.bottom, count * stride(stacks) - STACK_GUARD_SIZE, MADV_DONTNEED);

    ms__lock(&stacks->lock);
    if (!chunk->free) {
        LIST_REMOVE(chunk, peers);
        LIST_INSERT_HEAD(&stacks->with_room, chunk, peers);
    }
    chunk->free |= UINT64_MAX >> (CHUNK_MOST_STACKS - count) << index;
    const bool unused = chunk->free == all_free(stacks);
    if (unused) LIST_REMOVE(chunk, peers);
    ms__unlock(&stacks->lock);
    if (unused) unmap_chunk(stacks, chunk);
}

static int by_address(const void *left, const void *right) {
    const uintptr_t a = (uintptr_t)((const struct stack *)left)->bottom;
    const uintptr_t b = (uintptr_t)((const struct stack *)right)->bottom;
    return (a > b) - (a < b);
}

void ms__stacks_give(struct stacks *stacks, struct stack *list, size_t count) {
    qsort(list, count, sizeof *list, by_address);
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && list[end].chunk == list[first].chunk; end++) {
            if (list[end].bottom != list[end - 1].bottom + stride(stacks)) break;
        }
        give_run(stacks, list[first], end - first);
    }
}
