/* Jobs that have waited in a long queue are cold. Their cache misses, and the page walks for their
 * stacks, overlap only if a tight loop makes them for many jobs at once. */
#ifndef MS_EXECUTOR_WARM_H
#define MS_EXECUTOR_WARM_H

#include "executor/fiber.h"

/* The caller has taken the jobs from a queue, so nobody else can run them. */
void ms__prefetch_jobs(struct link *const *links, unsigned count);
/* The same for a sweep's fibers, whose records are in the cache. */
void ms__prefetch_swept(struct link *const *links, unsigned count);

/* A sweep's batch is larger than the nearest cache, so each fiber that arrives fetches the records
 * and the frames of others that soon will. If it was not swept, these are bad guesses. */
static ALWAYS_INLINE void ms__prefetch_followers(const struct fiber *fiber) {
    ms__fiber_prefetch(LOAD_RELAXED(&fiber->ahead));
    const char *frames = (char *)fiber->job.link.next;
    if (!frames) return;
    PREFETCH(frames);
    PREFETCH(frames + CACHE_LINE);
}

/* A backlog's `look_ahead`. */
void ms__prefetch_next_fibers(const struct link *link);

#endif
