/* The runtime's own recurring work, which needs no memory to be scheduled. */
#ifndef MS_EXECUTOR_CHORE_H
#define MS_EXECUTOR_CHORE_H

#include "executor/lane.h"

struct chore {
    struct alarm alarm;
    /* A timer cannot be armed again from its own callback, so two take turns. */
    struct timer timers[2];
    unsigned turn;
    struct timer_inbox inbox;
};

void ms__chore_init(struct chore *chore, ms_runtime *runtime, void (*ring)(struct alarm *alarm));

/* It is not armed now. `ring` may call this. */
void ms__chore_arm(struct chore *chore, ms_runtime *runtime, int64_t delay);

#endif
