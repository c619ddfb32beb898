/* A thread that runs jobs; depart.h says how it moves between them. */
#ifndef MS_EXECUTOR_WORKER_H
#define MS_EXECUTOR_WORKER_H

#include "executor/idle.h"
#include "executor/inspect/counters.h"
#include "executor/shuffle.h"
#include "lib/deque.h"

/* Only the worker touches a field, unless its comment says otherwise. */
struct worker {
    struct lane lane;
    struct deque children;  /* under the lane's bias, like its queue */
    struct backlog mailbox; /* its pinned fibers, woken elsewhere */

    OWN_LINE unsigned ticks; /* atomic; how many jobs it has begun */
    struct fiber *fiber;     /* atomic; the one that it runs, or NULL */
    struct counters counters;

    OWN_LINE struct strand **running; /* the thread's current-strand pointer */
    int *errno_address;
    struct task *held_over; /* one that got no stack, for `home` to deal with */
    /* Counts of the running task's owner that no task holds; see owner.h. */
    struct owner *credit_owner;
    uint64_t credits;
    bool about_to_pick; /* it will itself take the next child that is pushed */
    bool left_a_job;
    bool work_is_sparse;            /* atomic */
    unsigned fair_turn_mask;        /* 0 with a seed, when every turn is drawn from `shuffle` */
    unsigned haul, hauled_at;       /* how many jobs its last search took, and at which tick */
    unsigned swept_count, swept_at; /* the same for its last batch from sweep.h */
    bool is_quick;                  /* with the last timers that it fired */
    int64_t fired_at;               /* when it did, if it has not been idle since; else 0 */
    unsigned victim;
    unsigned bias_reviewed_at; /* in ticks */
    struct context home;       /* the thread's own stack, where it searches and sleeps */
    /* These four belong to whoever has leased the lane. */
    unsigned idle_fiber_count;
    struct link *idle_fibers;
    struct fiber *last_idle_fiber; /* of those, if there are any */
    struct pool_cache fiber_records;

    OWN_LINE struct lock fork_lock; /* see fork.c */
    struct fiber *forker;           /* atomic; cleared under `fork_lock` */

    OWN_LINE unsigned ticks_observed; /* atomic; by thieves */
    uint32_t roused;                  /* atomic; the futex that it sleeps on */
    bool off_duty;                    /* atomic; see spares.h */
    struct vitals vitals;
    struct shuffle shuffle;
    pthread_t thread;
    void *signal_stack;
    struct link *swept[SWEEP_SIZE]; /* scratch space, which would cost a task's stack a page */
};

static inline struct worker *ms__worker_of(const struct fiber *fiber) {
    return CONTAINER(fiber->strand.lane, struct worker, lane);
}

enum { WORKER_KEEPS = 64 };

/* At each fair turn, and before it sleeps. That spares ms__fiber_give() a call on a cold stack. */
static inline void ms__share_spare_fibers(struct worker *worker) {
    if (worker->idle_fiber_count > WORKER_KEEPS) ms__fibers_flush(worker, 0);
}

static inline void ms__keep_fiber(struct worker *worker, struct fiber *fiber) {
    if (UNLIKELY(worker->idle_fiber_count++ == 0)) worker->last_idle_fiber = fiber;
    fiber->job.link.next = worker->idle_fibers;
    worker->idle_fibers = &fiber->job.link;
}

/* Yields may have taken all of the fair turns, so there is a limit here too. */
static inline bool ms__may_keep_fiber(const struct worker *worker, const struct fiber *fiber) {
    return fiber->stack_class == worker->lane.runtime->default_stack_class &&
           worker->idle_fiber_count < 2 * WORKER_KEEPS;
}

/* By the fiber itself, as its last step before it leaves the worker. */
static inline void ms__fiber_give(struct worker *worker, struct fiber *fiber) {
    if (LIKELY(ms__may_keep_fiber(worker, fiber))) {
        ms__keep_fiber(worker, fiber);
    } else {
        ms__fiber_give_in_full(worker, fiber);
    }
}

void ms__worker_init(struct worker *worker, ms_runtime *runtime, unsigned index);
int ms__worker_start(struct worker *worker);

/* What every fiber runs; `arg` is the fiber. */
void ms__fiber_main(void *arg);

/* Queues a job behind those that are ready. */
static inline void ms__submit(struct lane *lane, struct job *job) {
    ms__fifo_push(&lane->ready, &job->link);
    if (!lane->worker && UNLIKELY(++lane->submits % SUBMIT_STRETCH == 0)) ms__begin_stretch(lane);
    ms__announce(lane);
}

/* It is also as good as the ms__bias_fence() that a notice needs. */
static ALWAYS_INLINE void ms__push_children(struct worker *worker, struct link *const *links,
                                            unsigned count) {
    const bool alone = ms__bias_begin(&worker->lane.bias);
    ms__deque_push(&worker->children, links, count, alone);
    ms__bias_end(&worker->lane.bias, alone);
}

static ALWAYS_INLINE void ms__push_child(struct worker *worker, struct link *link) {
    ms__push_children(worker, &link, 1);
}

/* As ms__deque_pop(). */
static inline struct link *ms__pop_child(struct worker *worker, const struct link *wanted) {
    const bool alone = ms__bias_begin(&worker->lane.bias);
    struct link *link = ms__deque_pop(&worker->children, wanted, alone);
    ms__bias_end(&worker->lane.bias, alone);
    return link;
}

/* Queues a job that the caller is likely to wait for. A worker runs its newest child first. */
static ALWAYS_INLINE void ms__submit_child(struct lane *lane, struct job *job) {
    if (!lane->worker) {
        ms__submit(lane, job);
        return;
    }
    ms__push_child(lane->worker, &job->link);
    ms__notify(lane->runtime);
}

#endif
