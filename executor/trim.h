/* Gives idle stacks and records back to the kernel.
 *
 * It runs on the timer thread, once a second while there is anything to give and never otherwise.
 * Each round frees what has been idle since the round before, in steps short enough not to hold up
 * timers. */
#ifndef MS_EXECUTOR_TRIM_H
#define MS_EXECUTOR_TRIM_H

#include "executor/chore.h"

struct trim {
    struct chore chore;
    uint32_t state; /* atomic */
    struct pool_cache fiber_records;
};

void ms__trim_init(ms_runtime *runtime);

/* Says that something has fallen idle in the runtime `arg`. Any thread. */
void ms__trim_later(void *arg);

/* Frees every fiber, once the runtime's threads have ended. */
void ms__trim_everything(ms_runtime *runtime);

#endif
