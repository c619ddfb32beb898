/* What the statistics and the metrics share. */
#ifndef MS_API_INSPECT_STATS_H
#define MS_API_INSPECT_STATS_H

#include "executor/worker.h"

/* The ready jobs that a worker has, but for those in its mailbox. */
uint64_t ms__queue_depth(const struct worker *worker);

#endif
