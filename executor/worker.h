/* A thread that runs jobs; worker.c says how it moves between them. */
#ifndef MS_EXECUTOR_WORKER_H
#define MS_EXECUTOR_WORKER_H

#include "executor/idle.h"
#include "executor/inspect/counters.h"
#include "executor/shuffle.h"
#include "lib/deque.h"

/* Only the worker touches a field, unless its comment says otherwise. */
struct worker {
    struct lane lane;
    struct deque children;
    struct backlog mailbox; /* its pinned fibers, woken elsewhere */

    OWN_LINE unsigned ticks; /* atomic; how many jobs it has begun */
    struct fiber *fiber;     /* atomic; the one that it runs, or NULL */
    struct counters counters;

    OWN_LINE struct strand **running; /* the thread's current-strand pointer */
    int *errno_address;
    struct fiber *departed; /* the fiber that it has just left, and why */
    enum departure { FINISHED, PARKING, YIELDING, QUEUED } departure;
    struct job *held_over; /* a task that got no stack, for `home` to deal with */
    /* Counts of the running task's owner that no task holds; see owner.h. */
    struct owner *credit_owner;
    uint64_t credits;
    bool about_to_pick; /* it will itself take the next child that is pushed */
    bool resumes_in_bulk;
    bool left_a_job;
    bool work_is_sparse;
    unsigned fair_turn_mask; /* 0 with a seed, when every turn is drawn from `shuffle` */
    unsigned victim;
    struct context home; /* the thread's own stack, where it searches and sleeps */
    /* These three belong to whoever has leased the lane. */
    unsigned idle_fiber_count;
    struct link *idle_fibers;
    struct pool_cache fiber_records;

    OWN_LINE struct lock fork_lock; /* see fork.c */
    struct fiber *forker;           /* atomic; changed under `fork_lock` */

    OWN_LINE unsigned ticks_observed; /* atomic; by thieves */
    uint32_t roused;                  /* atomic; the futex that it sleeps on */
    bool off_duty;                    /* atomic; see spares.h */
    struct vitals vitals;
    struct shuffle shuffle;
    pthread_t thread;
    void *signal_stack;
};

static inline struct worker *ms__worker_of(const struct fiber *fiber) {
    return CONTAINER(fiber->strand.lane, struct worker, lane);
}

void ms__worker_init(struct worker *worker, ms_runtime *runtime, unsigned index);
int ms__worker_start(struct worker *worker);

/* What every fiber runs; `arg` is the fiber. */
void ms__fiber_main(void *arg);

/* Queues a job behind those that are ready. */
static inline void ms__submit(struct lane *lane, struct job *job) {
    ms__fifo_push(&lane->ready, &job->link);
    ms__fence(); /* the push before the read of the counts; see idle.c */
    ms__notify(lane->runtime);
}

/* Queues a job that the caller is likely to wait for. A worker runs its newest child first. */
static ALWAYS_INLINE void ms__submit_child(struct lane *lane, struct job *job) {
    if (!lane->worker) {
        ms__submit(lane, job);
        return;
    }
    struct link *link = &job->link;
    ms__deque_push(&lane->worker->children, &link, 1);
    ms__notify(lane->runtime);
}

/* Leaves the calling fiber until its wait is resolved, and returns as ms__wait(). */
int ms__park(struct fiber *fiber, int64_t deadline);

/* Makes a parked fiber run again. Any thread. */
void ms__resume(struct fiber *fiber);

/* Between these two, the fibers that the worker resumes share one fence and one notice. */
static inline void ms__bulk_begin(struct worker *worker) {
    worker->resumes_in_bulk = true;
}

static inline void ms__bulk_end(struct worker *worker) {
    worker->resumes_in_bulk = false;
    ms__fence();
    ms__notify(worker->lane.runtime);
}

void ms__yield(struct fiber *fiber);

#endif
