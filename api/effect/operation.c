/* The two ways into an operation: its start, and the completion of one of its sources. */
#include "api/effect/memory.h"
#include "api/effect/trampoline.h"
#include "executor/unwind.h"

#include <sys/param.h>

int ms_private_effect_start(ms_operation *operation, size_t size,
                            const struct ms_private_program *program, const ms_receiver *receiver) {
    if (!operation || size < sizeof *operation || !receiver || !receiver->complete) return -EINVAL;
    const ms_allocator *allocator = receiver->environment.allocator;
    if (allocator && !(allocator->allocate && allocator->release)) return -EINVAL;
    const int error = ms__program_error(program);
    if (error) return error;
    operation->private_receiver = *receiver;
    operation->private_next = program->words;
    operation->private_kind = NULL;
    operation->private_memory = ms__room_of(operation);
    operation->private_used = 0;
    operation->private_capacity =
        (uint32_t)MIN(size - offsetof(ms_operation, private_room), UINT32_MAX);
    ms__trampoline_run(operation, (struct outcome){.result = MS_OK});
    return MS_OK;
}

/* A completion from inside the source's start is left for the starter to find on its own stack. Any
 * other takes the operation over, so the two never share a word, and neither needs an atomic. */
void ms_complete(ms_operation *operation, int result, ms_value value) {
    const struct outcome outcome = {result, result == MS_OK ? value : MS_NO_VALUE};
    struct trampoline *trampoline = ms__current()->trampoline;
    const bool running_here = trampoline && operation && trampoline->operation == operation;
    if (running_here && trampoline->phase == STARTING_SOURCE) {
        trampoline->phase = COMPLETED_INLINE;
        trampoline->outcome = outcome;
    } else if (operation && !running_here && operation->private_kind) {
        ms__trampoline_run(operation, outcome);
    } else {
        ms__misuse(NULL, "ms_complete", "the operation is not waiting for a completion");
    }
}
