/* How a worker moves from job to job.
 *
 * A fiber whose task has finished calls the next task at once, with no switch. A fiber that parks
 * or yields switches straight to the next one. Only when its queues are empty does a worker go back
 * to `home`, its thread's own stack, to search and sleep.
 *
 * Nothing is left to do after a switch. The fiber that leaves shows itself to others first, as
 * queued, parked or idle; a worker that finds its context not yet saved queues it again. It also
 * ends the wait of the fiber that arrives, and hands it the result. So a public call can end in the
 * switch, which then returns straight to the program: that spares a mispredicted return and a cold
 * stack frame for each function of the library in between. */
#ifndef MS_EXECUTOR_DEPART_H
#define MS_EXECUTOR_DEPART_H

#include "executor/fork.h"
#include "executor/inspect/trace.h"
#include "executor/owner.h"
#include "executor/steal.h"
#include "executor/timer.h"

/* Who runs next, and what its switch returns to it. No fiber means `home`. */
struct arrival {
    struct fiber *fiber;
    int result;
};

/* Passes a pinned fiber to its own worker. */
void ms__send_home(struct lane *lane, struct fiber *fiber);

/* For a fiber that cannot run yet. */
void ms__queue_again(struct worker *worker, struct job *job);

/* Gives a task that got no stack back to its owner. */
void ms__finish_unrun(struct task *task, struct strand *strand);

/* Hands back the credits of the last task's owner, unless the next one shares it. */
static inline void ms__account_for(struct worker *worker, struct owner *owner) {
    if (LIKELY(worker->credit_owner == owner)) return;
    struct owner *previous = worker->credit_owner;
    const uint64_t credits = worker->credits;
    worker->credit_owner = owner;
    worker->credits = 0;
    if (UNLIKELY(credits)) ms__owner_retire(previous, &worker->lane, credits);
}

static inline unsigned ms__stack_class_of(const struct worker *worker, const struct task *task) {
    return task->traits ? task->traits->stack_class : worker->lane.runtime->default_stack_class;
}

/* The fiber that will begin `task` here, or NULL if no stack can be had. */
struct fiber *ms__fiber_for(struct worker *worker, struct task *task);

/* Readies `job`, which may be NULL, to run here. */
static ALWAYS_INLINE struct arrival ms__arrival_for(struct worker *worker, struct job *job) {
    if (UNLIKELY(!job)) return (struct arrival){0};
    COUNT(&worker->ticks, 1);
    if (UNLIKELY(job->role))
        return (struct arrival){ms__fiber_for(worker, (struct task *)job), MS_OK};
    struct fiber *fiber = CONTAINER(job, struct fiber, job);
    if (UNLIKELY(!ms__context_is_saved(&fiber->context)) || UNLIKELY(LOAD(&fiber->frozen))) {
        ms__queue_again(worker, job);
        return (struct arrival){0};
    }
    if (UNLIKELY(fiber->is_pinned && ms__worker_of(fiber) != worker)) {
        ms__send_home(&worker->lane, fiber);
        return (struct arrival){0};
    }
    ms__account_for(worker, fiber->owner);
    if (ms__is_tracing(worker->lane.runtime)) ms__trace_run(&worker->lane, fiber);
    if (UNLIKELY(fiber->timer)) {
        ms__timer_drop(&worker->lane, fiber->timer);
        fiber->timer = NULL;
    }
    return (struct arrival){fiber, ms__wait_end(&fiber->strand)};
}

/* Whether ms__arrival_for() would make no call for `job`, and so do no more than the next. A path
 * that makes none before its switch needs no frame, which spares a yield up to a third of its time.
 */
static ALWAYS_INLINE bool ms__arrives_plainly(const struct worker *worker, const struct job *job) {
    const struct fiber *fiber = CONTAINER(job, struct fiber, job);
    return LIKELY(!job->role) && LIKELY(ms__context_is_saved(&fiber->context)) &&
           LIKELY(!LOAD(&fiber->frozen)) && LIKELY(!fiber->is_pinned) &&
           LIKELY(fiber->owner == worker->credit_owner) && !ms__is_tracing(worker->lane.runtime) &&
           LIKELY(!fiber->timer) &&
           (fiber->strand.wait_result == MS_OK || !fiber->strand.on_failure);
}

static ALWAYS_INLINE struct arrival ms__plain_arrival(struct worker *worker, struct job *job) {
    struct fiber *fiber = CONTAINER(job, struct fiber, job);
    COUNT(&worker->ticks, 1);
    return (struct arrival){fiber, ms__wait_take_result(&fiber->strand)};
}

/* Gives the worker to `fiber`, or else to `home`, whose context the caller then switches to. */
static ALWAYS_INLINE struct context *ms__hand_over(struct worker *worker, struct fiber *fiber) {
    struct context *to = &worker->home;
    struct strand *strand = NULL;
    if (LIKELY(fiber)) {
        to = &fiber->context;
        strand = &fiber->strand;
        STORE_RELAXED(&strand->lane, &worker->lane);
        *worker->errno_address = fiber->saved_errno;
    }
    STORE(&worker->fiber, fiber);
    *worker->running = strand;
    return to;
}

/* Returns the result that `from` arrives with, on whichever worker resumes it. */
static ALWAYS_INLINE int ms__switch_to(struct worker *worker, struct context *from,
                                       struct arrival next) {
    /* One call, so that tasks which wait alike have one backtrace and fold in a dump. */
    return ms__context_switch(from, ms__hand_over(worker, next.fiber), next.result);
}

/* If memory has run out, the wait is over. */
void ms__arm_wake(struct fiber *fiber, int64_t deadline);

/* As ms__park(), for a caller that then saves its registers once less. */
static ALWAYS_INLINE int ms__park_inline(struct strand *strand, int64_t deadline) {
    struct fiber *fiber = ms__fiber_of(strand);
    struct worker *worker = ms__worker_of(fiber);
    fiber->saved_errno = *worker->errno_address;
    if (UNLIKELY(deadline != NO_DEADLINE)) ms__arm_wake(fiber, deadline);
    COUNT(&worker->counters.parks, 1);
    if (UNLIKELY(!LOAD_RELAXED(&fiber->has_age))) ms__note_age(fiber);
    struct job *job = ms__own_job(worker);
    if (UNLIKELY(strand->forks.top)) ms__fork_publish(fiber);
    const struct arrival next = ms__arrival_for(worker, job);
    if (LIKELY(ms__wait_mark_parked(strand))) {
        ms__wait_notice_cancel(strand);
    } else {
        ms__resume_in_full(strand, fiber);
    }
    return ms__switch_to(worker, &fiber->context, next);
}

#endif
