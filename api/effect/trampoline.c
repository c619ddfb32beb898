#include "api/effect/trampoline.h"

#include "api/effect/steps.h"
#include "executor/diagnostics.h"
#include "executor/unwind.h"

#include <stdlib.h>
#include <sys/param.h>

bool ms__trampoline_hop(struct trampoline *trampoline, ms_trampoline limits) {
    const uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (!trampoline->outermost) {
        trampoline->outermost = trampoline;
        trampoline->limits = limits;
        trampoline->origin = here;
    }
    struct trampoline *outermost = trampoline->outermost;
    const uintptr_t distance = MAX(here, outermost->origin) - MIN(here, outermost->origin);
    trampoline->rounds_left = MS_REPEAT_INLINE_ROUNDS - 1;
    if (trampoline->depth < outermost->limits.max_depth &&
        distance < outermost->limits.max_stack_bytes) {
        trampoline->depth++;
        return true;
    }
    ms_operation *operation = trampoline->operation;
    operation->private_queued = NULL;
    *(outermost->first ? &outermost->last->private_queued : &outermost->first) = operation;
    outermost->last = operation;
    return false;
}

static int run_steps(void *arg) {
    struct trampoline *trampoline = arg;
    ms__steps_run(trampoline);
    trampoline->operation = NULL;
    return MS_OK;
}

static int abandon_steps(void *trampoline) {
    ms__steps_abandon(trampoline);
    return MS_OK;
}

/* The shield and the landing keep the operation apart from whoever happens to be running it:
 * neither that one's cancellation nor this one's fault unwinds the other. */
static void run_guarded(struct trampoline *trampoline, ms_operation_fn run) {
    struct call shield;
    trampoline->phase = RUNNING;
    ms__call_enter(&shield, trampoline->strand, SCOPE_SHIELD, NULL);
    const struct ending ending = ms__call_run(&shield, true, run, trampoline);
    if (LIKELY(ending.how != FAULTED)) return;
    const char *text = ms__fault_text(ending.fault);
    ms__diagnose(ms__runtime_of(trampoline->strand), "fault while running an effect: %s", text);
    if (trampoline->operation) {
        if (run == run_steps)
            trampoline->outcome = (struct outcome){MS_CRASHED, ms_pointer((void *)text)};
        run_guarded(trampoline, abandon_steps);
    }
    free(ending.fault);
}

/* False if the queue is empty. */
static bool take_queued(struct trampoline *trampoline) {
    ms_operation *operation = trampoline->first;
    if (!operation) return false;
    trampoline->first = operation->private_queued;
    operation->private_kind = NULL;
    trampoline->operation = operation;
    trampoline->outcome = (struct outcome){.result = MS_OK};
    trampoline->rounds_left = MS_REPEAT_INLINE_ROUNDS - 1;
    trampoline->depth = 1;
    return true;
}

void ms__trampoline_run(ms_operation *operation, struct outcome outcome) {
    struct strand *strand = ms__current();
    struct trampoline *outer = strand->trampoline;
    struct trampoline trampoline = {.strand = strand,
                                    .operation = operation,
                                    .outcome = outcome,
                                    .depth = outer ? outer->depth : 0,
                                    .outermost = outer ? outer->outermost : NULL};
    strand->trampoline = &trampoline;
    do {
        run_guarded(&trampoline, run_steps);
    } while (take_queued(&trampoline));
    strand->trampoline = outer;
}
