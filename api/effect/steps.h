/* Carries out an operation's steps. Both calls run users' code, and so may fault. */
#ifndef MS_API_EFFECT_STEPS_H
#define MS_API_EFFECT_STEPS_H

#include "api/effect/trampoline.h"

/* Runs the trampoline's operation until it completes, waits for a source, or is queued. */
void ms__steps_run(struct trampoline *trampoline);

/* Completes it with the trampoline's outcome, skipping the steps that are left. */
void ms__steps_abandon(struct trampoline *trampoline);

#endif
