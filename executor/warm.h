/* Jobs that have waited in a long queue are cold. Their cache misses, and the page walks for their
 * stacks, overlap only if a tight loop makes them for many jobs at once. */
#ifndef MS_EXECUTOR_WARM_H
#define MS_EXECUTOR_WARM_H

#include "lib/backlog.h"

/* The caller has taken the jobs from a queue, so nobody else can run them. */
void ms__prefetch_jobs(struct link *const *links, unsigned count);
/* The same for jobs that are all fibers, whose links are in the cache. */
void ms__prefetch_fibers(struct link *const *links, unsigned count);

/* A backlog's `look_ahead`. */
void ms__prefetch_next_fibers(const struct link *link);

#endif
