/* Guarded stacks of one size, cut from mappings of up to 64. */
#ifndef MS_LIB_STACKS_H
#define MS_LIB_STACKS_H

#include "lib/lock.h"

#include <sys/queue.h>

enum { STACK_GUARD_SIZE = 64 << 10 };

struct stacks {
    struct lock lock; /* guards the list and its chunks' masks */
    LIST_HEAD(, stack_chunk) with_room;
    LIST_HEAD(, stack_chunk) full; /* so that a leak checker can reach them */
    size_t size;                   /* a multiple of the page size */
};

struct stack {
    char *bottom; /* the guard is just below it */
    struct stack_chunk *chunk;
};

/* False if memory, address space or mappings have run out. */
bool ms__stack_take(struct stacks *stacks, struct stack *stack);

/* Returns stacks, and their memory to the kernel. Neighbours that follow each other in `list`,
 * which is sorted here, share one system call. */
void ms__stacks_give(struct stacks *stacks, struct stack *list, size_t count);

#endif
