/* One edge-triggered epoll set for each runtime, opened on first use and polled by the workers.
 *
 * All workers share it, so a worker that one task holds keeps nothing from the others. A worker
 * polls when it runs out of jobs, and on its fair turn if nobody has for a while. One sleeping
 * worker, the watcher, sleeps on the set; idle.c sees to it that there is one.
 *
 * An event carries a descriptor number, which leads through a table to the endpoints that have it
 * now. So one that arrives after a close is at worst a needless try for another endpoint. */
#ifndef MS_EXECUTOR_IO_REACTOR_H
#define MS_EXECUTOR_IO_REACTOR_H

#include "executor/io/io.h"
#include "executor/worker.h"

enum { SLOT_TABLES = 25 };

struct reactor {
    ms_runtime *runtime;
    int epoll;
    int doorbell;                     /* an eventfd that wakes the watcher */
    struct batches *batches;          /* NULL on the epoll back end */
    struct slot *tables[SLOT_TABLES]; /* atomic; each is twice the size of the one before */

    OWN_LINE struct worker *watcher; /* atomic */
    int64_t polled_at;               /* atomic; on the system's clock */
};

/* Opens the runtime's reactor unless it has one. Returns MS_OK or a negated errno. */
int ms__reactor_open(ms_runtime *runtime);

/* Once the workers have ended. Those who wait through it, from outside, try again elsewhere. */
void ms__reactor_close(ms_runtime *runtime);

/* Both under the endpoint's lock. */
int ms__reactor_add(ms_runtime *runtime, struct endpoint *endpoint);
void ms__reactor_remove(struct endpoint *endpoint);

/* Whether any operation is enlisted. It looks at every endpoint. */
bool ms__reactor_has_waiters(ms_runtime *runtime);

/* As ms__endpoint_rouse(), for every endpoint that the runtime watches. */
void ms__reactor_rouse(ms_runtime *runtime);

bool ms__reactor_poll(struct reactor *reactor, struct worker *worker);
void ms__reactor_poll_if_due(struct reactor *reactor, struct worker *worker);

/* Completes operations that are ready, without waiting. True if there were any events. */
static inline bool ms__poll_sockets(struct worker *worker) {
    struct reactor *reactor = LOAD(&worker->lane.runtime->reactor);
    return reactor && ms__reactor_poll(reactor, worker);
}

/* The same, for a worker that has other things to do. */
static inline void ms__poll_sockets_if_due(struct worker *worker) {
    struct reactor *reactor = LOAD(&worker->lane.runtime->reactor);
    if (reactor) ms__reactor_poll_if_due(reactor, worker);
}

/* For the watcher: sleeps until the doorbell rings, or until `deadline` on the system's clock, or
 * unless `ignores_events` until there are events. False means one of the last two, or
 * that it could not tell. */
bool ms__reactor_sleep(struct reactor *reactor, int64_t deadline, bool ignores_events);
void ms__reactor_ring(struct reactor *reactor);

#endif
