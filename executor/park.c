#include "executor/park.h"

#include "executor/depart.h"

#include <errno.h>

void ms__send_home(struct lane *lane, struct fiber *fiber) {
    struct worker *home = ms__worker_of(fiber);
    struct link *link = &fiber->job.link;
    COUNT(&lane->mailed, 1);
    ms__backlog_push(&home->mailbox, &link, 1);
    ms__wake_worker(home);
}

NOINLINE void ms__queue_again(struct worker *worker, struct job *job) {
    ms__submit(&worker->lane, job);
}

void ms__resume_in_full(struct strand *waker, struct fiber *fiber) {
    struct lane *lane = ms__lane_enter(waker, fiber->strand.lane->runtime);
    struct worker *worker = lane->worker;
    ms__note_wakes(lane, &(struct link *){&fiber->job.link}, 1);
    if (fiber->is_pinned && ms__worker_of(fiber) != worker) {
        ms__send_home(lane, fiber);
    } else if (!fiber->strand.resume_first) {
        ms__queue_resumed(lane, fiber);
    } else if (worker && worker->about_to_pick) {
        worker->about_to_pick = false;
        ms__push_child(worker, &fiber->job.link);
    } else {
        ms__submit_child(lane, &fiber->job);
    }
    ms__lane_leave(waker, lane);
}

NOINLINE void ms__arm_wake(struct fiber *fiber, int64_t deadline) {
    struct strand *strand = &fiber->strand;
    fiber->timer = ms__timer_take(&strand->lane->small);
    if (fiber->timer) {
        ms__arm(strand->lane, fiber->timer, deadline, TIMER_WAKES_STRAND, strand);
    } else {
        ms__wake(strand, -ENOMEM);
    }
}

int ms__park(struct strand *strand, int64_t deadline) {
    return ms__park_inline(strand, deadline);
}

/* Queues the fiber behind some other job, and takes the oldest. If there is none, a thief has seen
 * the push. */
static ALWAYS_INLINE struct job *rotate(struct lane *lane, struct fiber *fiber) {
    const bool alone = ms__bias_begin(&lane->bias);
    ms__fifo_push(&lane->ready, &fiber->job.link);
    struct link *oldest = ms__fifo_pop(&lane->ready, alone);
    ms__bias_end(&lane->bias, alone);
    if (UNLIKELY(!alone))
        ck_pr_fence_atomic_load(); /* the push before the read of the counts; see idle.c */
    ms__notify(lane->runtime);
    return (struct job *)oldest;
}

/* Gives the job to run in the fiber's place, having queued the fiber; or else the fiber's own. */
static NOINLINE struct job *gather_and_rotate(struct worker *worker, struct fiber *fiber) {
    struct job *job = ms__gather_for_yield(worker, &fiber->job);
    if (job) {
        ms__submit(&worker->lane, &fiber->job);
        return job;
    }
    return ms__fifo_length(&worker->lane.ready) ? rotate(&worker->lane, fiber) : &fiber->job;
}

static NOINLINE void yield_in_full(struct worker *worker, struct fiber *fiber) {
    if (UNLIKELY(fiber->strand.forks.top)) ms__fork_publish(fiber);
    struct job *job =
        ms__must_gather(worker) ? gather_and_rotate(worker, fiber) : rotate(&worker->lane, fiber);
    if (UNLIKELY(job == &fiber->job)) {
        COUNT(&worker->counters.lone_yields, 1);
        *worker->errno_address = fiber->saved_errno;
        return;
    }
    ms__switch_to(worker, &fiber->context, ms__arrival_for(worker, job));
}

static NOINLINE void notify_and_switch(struct worker *worker, struct fiber *fiber,
                                       struct job *job) {
    ms__notify(worker->lane.runtime);
    ms__switch_to(worker, &fiber->context, ms__arrival_for(worker, job));
}

/* The usual case makes no call but its last; see ms__arrives_plainly(). */
void ms__yield(struct strand *strand) {
    struct fiber *fiber = ms__fiber_of(strand);
    struct worker *worker = ms__worker_of(fiber);
    struct lane *lane = &worker->lane;
    fiber->saved_errno = *worker->errno_address;
    if (UNLIKELY(strand->forks.top) || ms__has_work_to_gather(worker) ||
        !ms__bias_begin(&lane->bias)) {
        yield_in_full(worker, fiber);
        return;
    }
    struct job *job = (struct job *)ms__fifo_trade(&lane->ready, &fiber->job.link);
    ms__bias_end(&lane->bias, true);
    if (UNLIKELY(!job)) {
        yield_in_full(worker, fiber);
    } else if (ms__needs_waking(lane->runtime) || UNLIKELY(!ms__arrives_plainly(worker, job))) {
        notify_and_switch(worker, fiber, job);
    } else {
        ms__switch_to(worker, &fiber->context, ms__plain_arrival(worker, job));
    }
}
