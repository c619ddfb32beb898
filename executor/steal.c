#include "executor/steal.h"

#include "executor/fork.h"
#include "executor/idle.h"
#include "executor/io/reactor.h"
#include "executor/warm.h"

#include <sys/param.h>

struct batch {
    unsigned count;
    struct link *links[BATCH_SIZE];
};

/* Nobody could see the jobs in transit, so sleepers are told again. */
static void queue_ready(struct worker *worker, struct link *const *links, unsigned count) {
    if (count == 0) return;
    ms__fifo_push_many(&worker->lane.ready, links, count);
    ms__announce(&worker->lane);
}

static struct job *keep_ready(struct worker *worker, const struct batch *batch) {
    if (batch->count == 0) return NULL;
    ms__prefetch_jobs(batch->links, batch->count);
    queue_ready(worker, batch->links + 1, batch->count - 1);
    return (struct job *)batch->links[0];
}

static struct job *keep_children(struct worker *worker, const struct batch *batch) {
    ms__prefetch_jobs(batch->links, batch->count);
    if (batch->count > 1) {
        ms__push_children(worker, batch->links + 1, batch->count - 1);
        ms__notify(worker->lane.runtime);
    }
    return batch->count ? (struct job *)batch->links[0] : NULL;
}

static NOINLINE void empty_mailbox(struct worker *worker) {
    struct batch batch;
    while ((batch.count = ms__backlog_take(&worker->mailbox, batch.links, BATCH_SIZE))) {
        ms__fifo_push_many(&worker->lane.ready, batch.links, batch.count);
    }
}

static NOINLINE bool queue_swept(struct worker *worker) {
    worker->swept_count = ms__sweep(&worker->lane, worker->swept);
    worker->swept_at = worker->ticks;
    queue_ready(worker, worker->swept, worker->swept_count);
    return worker->swept_count;
}

/* Queues a batch of the fibers that a cancel has left to the workers. False if there is none. */
static bool take_swept(struct worker *worker) {
    return ms__has_sweeps(worker->lane.runtime) && queue_swept(worker);
}

/* Takes one batch from each lane that has no worker. True if one of them may have more. */
static bool take_injected(struct worker *worker) {
    bool more = false;
    struct lane *lane = &worker->lane.runtime->timer_lane;
    do {
        if (!ms__fifo_length(&lane->ready)) continue;
        struct batch batch;
        batch.count = ms__fifo_take(&lane->ready, batch.links, BATCH_SIZE, false);
        ms__prefetch_jobs(batch.links, batch.count);
        queue_ready(worker, batch.links, batch.count);
        more |= batch.count == BATCH_SIZE || !ms__backlog_is_empty(&lane->ready.overflow);
    } while ((lane = LOAD(&lane->next)));
    return more;
}

static unsigned take_any(struct worker *worker, struct link **links) {
    unsigned count = ms__fifo_take(&worker->lane.ready, links, BATCH_SIZE, false);
    if (!count) count = ms__deque_take(&worker->children, links, BATCH_SIZE, false);
    return count;
}

static NOINLINE struct job *shuffled_job(struct worker *worker) {
    struct batch batch;
    empty_mailbox(worker);
    while (take_injected(worker) || take_swept(worker)) continue;
    while (ms__shuffle_reserve(&worker->shuffle, BATCH_SIZE) &&
           (batch.count = take_any(worker, batch.links))) {
        for (unsigned i = 0; i < batch.count; i++) {
            ms__shuffle_add(&worker->shuffle, (struct job *)batch.links[i]);
        }
    }
    return ms__shuffle_draw(&worker->shuffle);
}

/* Whether the victim has begun no job since a thief last asked. */
static bool is_stuck(struct worker *victim) {
    const unsigned ticks = LOAD_RELAXED(&victim->ticks);
    if (LOAD_RELAXED(&victim->ticks_observed) == ticks) return true;
    STORE_RELAXED(&victim->ticks_observed, ticks);
    return false;
}

/* A victim that is about to run up to `spared` jobs is left to it, with its warm cache. One
 * that has private forks runs those first. */
static struct job *steal_from(struct worker *worker, struct worker *victim, unsigned spared) {
    const unsigned children = ms__deque_length(&victim->children);
    const unsigned ready = ms__fifo_length(&victim->lane.ready);
    if (victim == worker) return NULL;
    if (children + ready == 0) {
        ms__fork_ask(victim);
        /* It may be just between two jobs, and a thief's sleep would end its privacy. */
        worker->left_a_job |= ms__bias_is_private(&victim->lane.bias) && !is_stuck(victim);
        return NULL;
    }
    if (children + ready <= spared && !LOAD(&victim->forker) && !is_stuck(victim)) {
        worker->left_a_job = true;
        return NULL;
    }
    if (!ms__bias_visit(&victim->lane.bias)) {
        worker->left_a_job = true;
        return NULL;
    }
    struct batch batch;
    batch.count = ready ? ms__fifo_take(&victim->lane.ready, batch.links, BATCH_SIZE, true) : 0;
    const bool are_children = batch.count == 0;
    if (are_children)
        batch.count = ms__deque_take(&victim->children, batch.links, BATCH_SIZE, true);
    ms__bias_leave(&victim->lane.bias);
    COUNT(&worker->counters.steals, batch.count);
    worker->haul = batch.count;
    return are_children ? keep_children(worker, &batch) : keep_ready(worker, &batch);
}

static struct worker *next_victim(struct worker *worker) {
    ms_runtime *runtime = worker->lane.runtime;
    if (++worker->victim >= ms__worker_threads(runtime)) worker->victim = 0;
    return &runtime->workers[worker->victim];
}

struct job *ms__steal(struct worker *worker) {
    if (UNLIKELY(!worker->fair_turn_mask)) return shuffled_job(worker);
    struct lane *lane = &worker->lane.runtime->timer_lane;
    do {
        struct batch batch;
        batch.count = ms__fifo_take(&lane->ready, batch.links, BATCH_SIZE, false);
        worker->haul = batch.count;
        if (batch.count) return keep_ready(worker, &batch);
    } while ((lane = LOAD(&lane->next)));
    for (unsigned i = 0; i < ms__worker_threads(worker->lane.runtime); i++) {
        struct job *job = steal_from(worker, next_victim(worker), 1);
        if (job) return job;
    }
    return NULL;
}

/* Helps a worker that one long task holds, for when no worker is idle to do so. */
static struct job *rescue(struct worker *worker) {
    return steal_from(worker, next_victim(worker), UINT32_MAX);
}

/* Ending a worker's privacy interrupts all the others, so more of them wait longer for it. */
static void review_bias(struct worker *worker) {
    const unsigned period = RARE_TURN * howmany(worker->lane.runtime->worker_count, 2);
    if (worker->ticks - worker->bias_reviewed_at < period) return;
    worker->bias_reviewed_at = worker->ticks;
    ms__bias_review(&worker->lane.bias);
}

struct job *ms__fair_job(struct worker *worker) {
    ms__share_spare_fibers(worker);
    if (worker->ticks % FAIR_TURN == 0) ms__poll_sockets_if_due(worker);
    if (UNLIKELY(!worker->fair_turn_mask)) return shuffled_job(worker);
    const bool rare = worker->ticks % RARE_TURN == 0;
    if (!ms__backlog_is_empty(&worker->mailbox)) empty_mailbox(worker);
    /* Each look costs a producer cache misses, and one whose jobs are running now will get another.
     */
    const bool is_hauling = worker->ticks - worker->hauled_at <= worker->haul;
    if (rare || (!is_hauling && ms__fifo_length(&worker->lane.ready) < FAIR_TURN))
        take_injected(worker);
    /* One for each job that it runs, so that they are still in the cache when their turn comes. */
    if (worker->ticks - worker->swept_at >= worker->swept_count) take_swept(worker);
    if (rare) {
        struct link *oldest;
        review_bias(worker);
        if (worker->ticks % (2 * RARE_TURN) == 0) {
            struct job *job = rescue(worker);
            if (job) return job;
        } else if (ms__deque_take(&worker->children, &oldest, 1, false)) {
            return (struct job *)oldest;
        }
    }
    return (struct job *)ms__fifo_pop(&worker->lane.ready, false);
}

static NOINLINE struct job *take_spilled(struct worker *worker) {
    struct batch batch;
    batch.count = ms__backlog_take(&worker->children.spilled, batch.links, BATCH_SIZE);
    return keep_children(worker, &batch);
}

struct job *ms__remaining_job(struct worker *worker) {
    if (!ms__backlog_is_empty(&worker->mailbox)) {
        empty_mailbox(worker);
        return (struct job *)ms__fifo_pop(&worker->lane.ready, false);
    }
    if (!ms__backlog_is_empty(&worker->children.spilled)) return take_spilled(worker);
    return take_swept(worker) ? (struct job *)ms__fifo_pop(&worker->lane.ready, false) : NULL;
}

static NOINLINE void queue_children(struct worker *worker) {
    struct batch batch;
    while ((batch.count = ms__deque_take(&worker->children, batch.links, BATCH_SIZE, false))) {
        queue_ready(worker, batch.links, batch.count);
    }
}

struct job *ms__gather_for_yield(struct worker *worker, struct job *yielder) {
    /* A task that yields with nothing else to run makes no ticks. */
    if (UNLIKELY(LOAD_RELAXED(&worker->lane.runtime->reactor)) &&
        (worker->ticks % FAIR_TURN == 0 || !ms__fifo_length(&worker->lane.ready))) {
        ms__poll_sockets_if_due(worker);
    }
    if (UNLIKELY(!worker->fair_turn_mask)) {
        struct job *job = shuffled_job(worker);
        worker->shuffle.yielder = job ? yielder : NULL;
        return job;
    }
    if (ms__deque_length(&worker->children)) queue_children(worker);
    if (!ms__backlog_is_empty(&worker->mailbox)) empty_mailbox(worker);
    /* A producer pushes and then sets this unless it is set, so the look that follows misses none.
     */
    bool *has_injected = &worker->lane.runtime->has_injected;
    if (LOAD(has_injected) && EXCHANGE(has_injected, false)) {
        while (take_injected(worker) || take_swept(worker)) continue;
    }
    if (UNLIKELY(worker->ticks % RARE_TURN == 0)) {
        review_bias(worker);
        struct job *job = rescue(worker);
        if (job) return job;
    }
    return ms__fifo_length(&worker->lane.ready) ? NULL : ms__steal(worker);
}

bool ms__any_job_but(ms_runtime *runtime, const struct worker *left_out) {
    if (ms__has_sweeps(runtime)) return true;
    const struct lane *lane = &runtime->timer_lane;
    do {
        if (ms__fifo_length(&lane->ready)) return true;
    } while ((lane = LOAD(&lane->next)));
    for (unsigned i = 0; i < ms__worker_threads(runtime); i++) {
        const struct worker *worker = &runtime->workers[i];
        if (worker == left_out) continue;
        if (ms__deque_length(&worker->children) || ms__fifo_length(&worker->lane.ready))
            return true;
    }
    return false;
}
