/* Which job a worker runs next.
 *
 * It prefers its newest child, which keeps a tree of tasks depth-first, and then the oldest of its
 * other jobs. So that nothing starves, on fixed turns it serves the other queues first. */
#ifndef MS_EXECUTOR_STEAL_H
#define MS_EXECUTOR_STEAL_H

#include "executor/worker.h"

enum { FAIR_TURN = 32, RARE_TURN = 1024 };

struct job *ms__fair_job(struct worker *worker);
struct job *ms__remaining_job(struct worker *worker);

static ALWAYS_INLINE struct link *ms__pop_own(struct worker *worker, bool alone) {
    struct link *link = ms__deque_pop(&worker->children, NULL, alone);
    return link ? link : ms__fifo_pop(&worker->lane.ready, alone);
}

static inline bool ms__is_fair_turn(const struct worker *worker) {
    return UNLIKELY(!(worker->ticks & worker->fair_turn_mask));
}

/* A job from the worker's own queues, or NULL. */
static ALWAYS_INLINE struct job *ms__own_job(struct worker *worker) {
    if (ms__is_fair_turn(worker)) {
        struct job *job = ms__fair_job(worker);
        if (job) return job;
    }
    struct link *link;
    if (LIKELY(ms__bias_begin(&worker->lane.bias))) {
        link = ms__pop_own(worker, true);
        ms__bias_end(&worker->lane.bias, true);
    } else {
        link = ms__pop_own(worker, false);
    }
    return LIKELY(link) ? (struct job *)link : ms__remaining_job(worker);
}

/* The same with no call, and so NULL unless the worker has its queues to itself. */
static ALWAYS_INLINE struct job *ms__nearest_job(struct worker *worker) {
    if (ms__is_fair_turn(worker) || !ms__bias_begin(&worker->lane.bias)) return NULL;
    struct link *link = ms__deque_pop(&worker->children, NULL, true);
    if (!link) link = ms__fifo_pop_ring(&worker->lane.ready, true);
    ms__bias_end(&worker->lane.bias, true);
    return (struct job *)link;
}

/* Takes a batch from another thread, returns its first job and queues the rest. It may be NULL with
 * `left_a_job` set, if a worker passes jobs to itself that are better left to it for now. */
struct job *ms__steal(struct worker *worker);

/* Whether the worker may have ready jobs that are not in its one queue. */
static inline bool ms__has_work_to_gather(const struct worker *worker) {
    return ms__is_fair_turn(worker) || UNLIKELY(ms__deque_length(&worker->children)) ||
           UNLIKELY(!ms__backlog_is_empty(&worker->mailbox)) ||
           UNLIKELY(LOAD(&worker->lane.runtime->has_injected));
}

/* False if ms__gather_for_yield() would find nothing to do. */
static inline bool ms__must_gather(const struct worker *worker) {
    return ms__has_work_to_gather(worker) || UNLIKELY(!ms__fifo_length(&worker->lane.ready));
}

/* Moves everything that is ready for this worker into its one queue. It may give a job to run
 * first, for which the queue's order does not matter. */
struct job *ms__gather_for_yield(struct worker *worker, struct job *yielder);

/* Whether any queue has a job, apart from the mailboxes and that worker's queues. */
bool ms__any_job_but(ms_runtime *runtime, const struct worker *left_out);

static inline bool ms__any_job(ms_runtime *runtime) {
    return ms__any_job_but(runtime, NULL);
}

#endif
