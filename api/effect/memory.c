#include "api/effect/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* It follows a frame's bytes. */
struct __attribute__((aligned(16), may_alias)) trailer {
    const void *resume;
    uint32_t base; /* where the frame begins */
};

static struct trailer *trailer_below(char *memory, uint32_t top) {
    return (struct trailer *)(void *)(memory + top) - 1;
}

static void give_back(ms_operation *operation, char *memory, size_t size) {
    const ms_allocator *allocator = ms_operation_environment(operation)->allocator;
    if (memory == ms__room_of(operation)) return;
    if (allocator) {
        allocator->release(allocator->arg, memory, size);
    } else {
        free(memory);
    }
}

/* Makes a position in the operation's frames the same one in their copy at `memory`. */
static void relocate(const ms_operation *operation, const void **position, const char *memory) {
    const uintptr_t offset = (uintptr_t)*position - (uintptr_t)operation->private_memory;
    if (offset < operation->private_used) *position = memory + offset;
}

bool ms__memory_grow(ms_operation *operation, size_t size) {
    if (size > UINT32_MAX / 2 || operation->private_capacity > UINT32_MAX / 2) return false;
    char *old = operation->private_memory;
    const uint32_t old_capacity = operation->private_capacity;
    const uint32_t capacity = MAX(operation->private_used + (uint32_t)size, 2 * old_capacity);
    const ms_allocator *allocator = ms_operation_environment(operation)->allocator;
    char *memory = allocator ? allocator->allocate(allocator->arg, capacity) : malloc(capacity);
    if (!memory) return false;
    memcpy(memory, old, operation->private_used);
    relocate(operation, &operation->private_next, memory);
    for (uint32_t top = operation->private_used; top; top = trailer_below(memory, top)->base) {
        relocate(operation, &trailer_below(memory, top)->resume, memory);
    }
    operation->private_memory = memory;
    operation->private_capacity = capacity;
    give_back(operation, old, old_capacity);
    return true;
}

void ms__memory_release(ms_operation *operation) {
    char *memory = operation->private_memory;
    operation->private_memory = ms__room_of(operation);
    operation->private_used = 0;
    give_back(operation, memory, operation->private_capacity);
}

void *ms__frame_push(ms_operation *operation, const void *bytes, size_t size) {
    const size_t frame_size = roundup(size, sizeof(struct trailer)) + sizeof(struct trailer);
    if (!ms__memory_reserve(operation, frame_size)) return NULL;
    void *copy = memcpy(ms__state_of(operation), bytes, size);
    const uint32_t base = operation->private_used;
    operation->private_used += (uint32_t)frame_size;
    *trailer_below(operation->private_memory, operation->private_used) =
        (struct trailer){operation->private_next, base};
    return copy;
}

const struct step *ms__frame_pop(ms_operation *operation) {
    const struct trailer *trailer =
        trailer_below(operation->private_memory, operation->private_used);
    operation->private_used = trailer->base;
    return trailer->resume;
}
