/* Where operations run: one record on the stack for each start or completion that is in progress.
 *
 * A strand's records nest, and `strand->trampoline` is the innermost. The first of them to hop
 * becomes the outermost: its limits hold for all inside it, and it runs what they queue before it
 * returns. A hop is always the last thing that its frame does, so one that is allowed inline need
 * not recurse: it only counts a level. All of this is the strand's own, and so needs no atomic and
 * follows a task from thread to thread. */
#ifndef MS_API_EFFECT_TRAMPOLINE_H
#define MS_API_EFFECT_TRAMPOLINE_H

#include "api/effect/program.h"
#include "executor/strand.h"

struct trampoline {
    struct strand *strand;
    /* The one that it runs; NULL once that is queued, waiting for a source, or at its receiver. */
    ms_operation *operation;
    struct outcome outcome;
    enum { RUNNING, STARTING_SOURCE, COMPLETED_INLINE } phase;
    unsigned rounds_left; /* that may begin before the next hop */
    unsigned depth;
    struct trampoline *outermost; /* NULL before the first hop */

    /* The outermost's only. */
    ms_trampoline limits;
    uintptr_t origin;
    ms_operation *first, *last;
};

/* Runs `operation` from its next step, and any that are queued meanwhile if the queue is its own.
 */
void ms__trampoline_run(ms_operation *operation, struct outcome outcome);

/* True if the operation may go on inline. Otherwise it has been queued, to go on at its next step.
 */
bool ms__trampoline_hop(struct trampoline *trampoline, ms_trampoline limits);

#endif
