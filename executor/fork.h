/* The slow paths of fork-join; fork.c has the protocol, and <mstasks/parallel.h> the fast path. */
#ifndef MS_EXECUTOR_FORK_H
#define MS_EXECUTOR_FORK_H

#include "executor/fiber.h"

/* Makes all of the calling fiber's forks public, as it is about to leave its worker or its scope.
 */
void ms__fork_publish(struct fiber *fiber);

/* For unwinding: withdraws or waits for the strand's forks that are newer than `kept`. */
void ms__fork_abandon(struct strand *strand, const struct ms_private_fork *kept);

bool ms__any_private_fork(ms_runtime *runtime);

/* Has that worker make its private forks public, at its next fork or join. */
void ms__fork_ask(struct worker *victim);

/* For a worker that is about to sleep: makes other workers' private forks public. True if it has
 * got jobs that way. */
bool ms__fork_raid(struct worker *thief);

#endif
