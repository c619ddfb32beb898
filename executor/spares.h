/* Workers that stand in for those that a task holds in the kernel.
 *
 * While no worker is idle, a chore looks at them all every few milliseconds. One that has used no
 * CPU since the last look, and that the kernel shows as asleep, gets a spare. The spare is an
 * ordinary worker until it runs out of work after the other has moved on. Its thread then stays,
 * off duty, for the next time and for any task that is pinned to it. */
#ifndef MS_EXECUTOR_SPARES_H
#define MS_EXECUTOR_SPARES_H

#include "executor/chore.h"

enum { MOST_SPARES = 1024 };

struct spares {
    struct chore chore;
    bool watching;    /* atomic; the chore is armed */
    struct lock lock; /* held while a spare starts, and to see that none will */
};

/* What the chore knows of one worker. */
struct vitals {
    pid_t thread_id; /* atomic */
    unsigned ticks;
    int64_t cpu_time;
    bool has_spare;          /* for as long as `ticks` stays the same */
    struct worker *covers;   /* atomic; in a spare: who it stands in for, */
    unsigned ticks_of_cover; /* atomic; and that worker's ticks at the time */
};

void ms__spares_init(ms_runtime *runtime);

/* Says that the last idle worker has taken a job. */
void ms__spares_watch(ms_runtime *runtime);

/* Whether this is a spare that nobody needs any more. */
bool ms__spare_is_surplus(const struct worker *worker);

#endif
