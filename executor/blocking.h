/* Threads for calls that block. They start on demand, up to a limit, and end when long idle.
 *
 * Most calls end sooner than a sleeping thread can wake. So only one idle thread at a time is on
 * its way to the queue, and one that takes an errand sends for the next if any is left. */
#ifndef MS_EXECUTOR_BLOCKING_H
#define MS_EXECUTOR_BLOCKING_H

#include "executor/lane.h"

struct errand {
    /* On a plain thread. The record is its to free. */
    void (*run)(struct errand *errand);
    STAILQ_ENTRY(errand) later;
};

struct blocking_pool {
    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t has_errand, has_no_thread;
    STAILQ_HEAD(, errand) errands;
    size_t errand_count; /* atomic */
    unsigned threads, idle_threads;
    bool is_attended; /* an idle thread will look at `errands` before it sleeps */
    struct lingering lingering;
    bool stopping;
    /* A thread that ends joins the one that ended before it. */
    bool has_unjoined;
    pthread_t unjoined;
};

void ms__blocking_init(struct blocking_pool *pool);

enum { POOL_IS_BUSY = 1 }; /* beside the results, which are not positive */

/* Returns MS_OK, or -EAGAIN if there is no thread and none can be started. Unless the errand
 * `may_queue`, it returns POOL_IS_BUSY where no thread can take it at once. */
int ms__errand_submit(ms_runtime *runtime, struct errand *errand, bool may_queue);

/* The number of threads now. */
unsigned ms__blocking_threads(struct blocking_pool *pool);

/* Runs the errands that are left, and joins every thread. */
void ms__blocking_stop(struct blocking_pool *pool);
/* Once the runtime has no thread left: the others look at the pool until they end. */
void ms__blocking_destroy(struct blocking_pool *pool);

#endif
