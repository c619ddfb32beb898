/* A runtime's edge-triggered epoll sets, opened on first use and polled by the workers.
 *
 * Each worker has a set, or with many workers shares one with a few others. A descriptor is in the
 * set of the worker that mostly waits on it, so that its task, and the kernel's state for it, stay
 * in one cache. A worker polls its own set when it runs out of jobs, and on its fair turn if nobody
 * has for a while. Any worker may poll any set, so one that a task holds keeps nothing from the
 * others: an idle worker polls them all, and a busy one those that have been left for longer. One
 * sleeping worker, the watcher, sleeps on all the sets; idle.c sees to it that there is one.
 *
 * An event carries a descriptor number, which leads through a table to the endpoints that have it
 * now. So one that arrives after a close is at worst a needless try for another endpoint. */
#ifndef MS_EXECUTOR_IO_REACTOR_H
#define MS_EXECUTOR_IO_REACTOR_H

#include "executor/io/io.h"
#include "executor/worker.h"

/* Each set adds to the cost of the watcher's sleep. */
enum { MOST_SETS = 8, SLOT_TABLES = 25, LOAD_SCALE = 4 };

struct event_set {
    OWN_LINE int64_t polled_at; /* atomic; on the system's clock */
    unsigned load;              /* atomic; about LOAD_SCALE times the events of a recent poll */
    struct lock telling;        /* see slots.h */
};

struct reactor {
    ms_runtime *runtime;
    unsigned set_count;
    int epolls[MOST_SETS];
    int doorbell;                     /* an eventfd that wakes the watcher */
    struct batches *batches;          /* NULL on the epoll back end */
    struct slot *tables[SLOT_TABLES]; /* atomic; each is twice the size of the one before */

    OWN_LINE struct worker *watcher; /* atomic */
    OWN_LINE unsigned leavers; /* atomic; endpoints that have left their slots but still use it */
    struct event_set sets[MOST_SETS];
};

/* The set of a lane's holder. */
static inline unsigned ms__set_of(const struct reactor *reactor, const struct lane *lane) {
    const unsigned index = lane ? lane->index : 0;
    return LIKELY(index < reactor->set_count) ? index : index % reactor->set_count;
}

/* Opens the runtime's reactor unless it has one. Returns MS_OK or a negated errno. */
int ms__reactor_open(ms_runtime *runtime);

/* Once the workers have ended. Those who wait through it, from outside, try again elsewhere. */
void ms__reactor_close(ms_runtime *runtime);

/* All under the endpoint's lock. A move that fails leaves it where it is. */
int ms__reactor_add(ms_runtime *runtime, struct endpoint *endpoint);
void ms__reactor_move(struct endpoint *endpoint, unsigned set);
void ms__reactor_remove(struct endpoint *endpoint);

/* Whether any operation is enlisted. It looks at every endpoint. */
bool ms__reactor_has_waiters(ms_runtime *runtime);

/* As ms__endpoint_rouse(), for every endpoint that the runtime watches. */
void ms__reactor_rouse(ms_runtime *runtime);

enum sets { OWN_SET, OTHER_SETS };

bool ms__reactor_poll(struct reactor *reactor, struct worker *worker, enum sets which);
void ms__reactor_poll_if_due(struct reactor *reactor, struct worker *worker);

/* Completes operations that are ready, without waiting. True if there were any events. */
static inline bool ms__poll_sockets(struct worker *worker, enum sets which) {
    struct reactor *reactor = LOAD(&worker->lane.runtime->reactor);
    return reactor && ms__reactor_poll(reactor, worker, which);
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
