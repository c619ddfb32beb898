/* An operation's memory: a stack of frames, and above them the state of the source in progress.
 *
 * A frame holds an effect that a callback returned, or a saved outcome, and where to go on after
 * it. The memory is the operation's own room until that is outgrown. It then moves, which only
 * happens while no source is in progress, and is kept until the operation completes. */
#ifndef MS_API_EFFECT_MEMORY_H
#define MS_API_EFFECT_MEMORY_H

#include "api/effect/program.h"

/* The room runs on past the struct in a sized operation. */
static inline char *ms__room_of(ms_operation *operation) {
    return (char *)operation + offsetof(ms_operation, private_room);
}

static inline void *ms__state_of(const ms_operation *operation) {
    return operation->private_memory + operation->private_used;
}

/* It corrects `private_next` and the frames, but no other pointer into the memory. */
bool ms__memory_grow(ms_operation *operation, size_t size);

/* Makes `size` bytes free above the frames. False if memory has run out. */
static inline bool ms__memory_reserve(ms_operation *operation, size_t size) {
    return size <= operation->private_capacity - operation->private_used ||
           ms__memory_grow(operation, size);
}

/* Drops every frame, and gives back what was allocated. */
void ms__memory_release(ms_operation *operation);

/* Pushes a copy of `bytes`, with `private_next` as the place to go on. Returns the copy, or NULL.
 */
void *ms__frame_push(ms_operation *operation, const void *bytes, size_t size);

/* Pops a frame, whose bytes are then at ms__state_of(), and returns its place to go on. */
const struct step *ms__frame_pop(ms_operation *operation);

/* Leaves the frames that have only their END to run, so that a chain of lets does not pile up. */
static inline void ms__frames_leave_finished(ms_operation *operation) {
    while (operation->private_used && ms__step_at(operation->private_next, 0)->opcode == STEP_END) {
        operation->private_next = ms__frame_pop(operation);
    }
}

#endif
