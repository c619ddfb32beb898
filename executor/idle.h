/* Putting workers to sleep and waking them; idle.c has the protocol. */
#ifndef MS_EXECUTOR_IDLE_H
#define MS_EXECUTOR_IDLE_H

#include "executor/runtime.h"

/* Gives the one that it has woken, or NULL. */
struct worker *ms__wake_any_worker(ms_runtime *runtime);

/* The same for a job in that lane's queue. */
void ms__wake_for(struct lane *lane);

static inline bool ms__needs_waking(const ms_runtime *runtime) {
    return UNLIKELY(LOAD(&runtime->sleeping) && !LOAD(&runtime->searching));
}

/* Follows every push of a job that others may take, and an ms__bias_fence() of the lane. */
static inline void ms__notify(ms_runtime *runtime) {
    if (ms__needs_waking(runtime)) ms__wake_any_worker(runtime);
}

void ms__end_nap(ms_runtime *runtime);

/* Comes before the notice, for work that is in no worker's queue. */
static inline void ms__note_injected(ms_runtime *runtime) {
    if (!LOAD(&runtime->has_injected)) STORE(&runtime->has_injected, true);
    if (UNLIKELY(LOAD(&runtime->napping))) ms__end_nap(runtime);
}

/* The fence and the notice for pushes to a lane's queue. */
static inline void ms__announce(struct lane *lane) {
    ms__bias_fence(&lane->bias);
    ms_runtime *runtime = lane->runtime;
    if (UNLIKELY(!lane->worker)) ms__note_injected(runtime);
    if (ms__needs_waking(runtime)) ms__wake_for(lane);
}

/* Between these two, the fibers that a lane's holder resumes share one fence and one notice. */
static inline void ms__bulk_begin(struct lane *lane) {
    lane->in_bulk = true;
}

static inline void ms__bulk_end(struct lane *lane) {
    lane->in_bulk = false;
    ms__announce(lane);
}

/* Follows a push to that worker's mailbox. False if it was awake. */
bool ms__wake_worker(struct worker *worker);

void ms__stop_workers(ms_runtime *runtime);

/* Searches and sleeps until it has a job. NULL once the runtime stops. */
struct job *ms__await_job(struct worker *worker);

#endif
