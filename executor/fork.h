/* The slow paths of fork-join; fork.c has the protocol, and <mstasks/parallel.h> the fast path. */
#ifndef MS_EXECUTOR_FORK_H
#define MS_EXECUTOR_FORK_H

#include "executor/fiber.h"

/* The floor that a fiber starts with. */
unsigned ms__fork_floor(const ms_runtime *runtime);

/* Makes all of the calling fiber's forks public, as it is about to leave its worker. */
void ms__fork_suspend(struct fiber *fiber);

/* For unwinding: withdraws or waits for the strand's forks until `depth` are left. */
void ms__fork_abandon(struct strand *strand, unsigned depth);

/* Whether some worker has private forks, or would keep its next one private. */
bool ms__any_private_fork(ms_runtime *runtime);

/* For a worker that is about to sleep: makes other workers' private forks public. True if it has
 * got jobs that way. */
bool ms__fork_raid(struct worker *thief);

#endif
