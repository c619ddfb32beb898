#include "api/inspect/stats.h"

#include "api/runtime.h"

#include <errno.h>
#include <mstasks/inspect.h>
#include <sys/param.h>

_Static_assert(MS_LATENESS_BUCKETS == LATENESS_BUCKETS, "the header states the timers' buckets");

uint64_t ms__queue_depth(const struct worker *worker) {
    return ms__fifo_depth(&worker->lane.ready) + ms__deque_depth(&worker->children) +
           LOAD_RELAXED(&worker->shuffle.count);
}

struct tally {
    ms_runtime_stats *stats;
    uint64_t mailed, mail_taken;
};

static void add_lane(struct tally *tally, const struct lane *lane) {
    tally->stats->wakes += LOAD_RELAXED(&lane->wakes);
    tally->mailed += LOAD_RELAXED(&lane->mailed);
}

static void add_worker(struct tally *tally, struct worker *worker) {
    ms_runtime_stats *stats = tally->stats;
    struct counters *counters = &worker->counters;
    const uint64_t depth = ms__queue_depth(worker);
    add_lane(tally, &worker->lane);
    tally->mail_taken += LOAD_RELAXED(&worker->mailbox.taken);
    stats->tasks_running += LOAD_RELAXED(&worker->fiber) != NULL;
    stats->tasks_ready += depth;
    stats->deepest_queue = MAX(stats->deepest_queue, depth);
    stats->tasks_finished += LOAD_RELAXED(&counters->finished);
    stats->tasks_begun += LOAD_RELAXED(&counters->begun);
    stats->parks += LOAD_RELAXED(&counters->parks);
    stats->steals += LOAD_RELAXED(&counters->steals);
    stats->sleeps += LOAD_RELAXED(&counters->sleeps);
    stats->busy_time.ns += ms__busy_time(counters);
}

static void add_tasks(ms_runtime_stats *stats, ms_runtime *runtime) {
    struct tally tally = {.stats = stats};
    for (struct lane *lane = &runtime->timer_lane; lane; lane = LOAD(&lane->next)) {
        add_lane(&tally, lane);
        stats->tasks_injected += ms__fifo_depth(&lane->ready);
    }
    const unsigned threads = ms__worker_threads(runtime);
    for (unsigned i = 0; i < threads; i++) add_worker(&tally, &runtime->workers[i]);
    stats->spare_workers = threads - runtime->worker_count;
    stats->tasks_ready += stats->tasks_injected + ms__surplus(tally.mailed, tally.mail_taken);
    stats->tasks_parked = ms__surplus(stats->parks, stats->wakes);
    stats->stacks_in_use = ms__surplus(stats->tasks_begun, stats->tasks_finished);
    stats->stacks_idle = ms__surplus(LOAD_RELAXED(&runtime->fiber_count), stats->stacks_in_use);
}

static void add_timers(ms_runtime_stats *stats, const struct lateness *lateness) {
    for (size_t i = 0; i < LATENESS_BUCKETS; i++) {
        stats->timer_lateness[i] = LOAD_RELAXED(&lateness->buckets[i]);
        stats->timers_fired += stats->timer_lateness[i];
    }
    stats->total_timer_lateness.ns = (int64_t)MIN(LOAD_RELAXED(&lateness->total), INT64_MAX);
}

static void add_blocking_pool(ms_runtime_stats *stats, struct blocking_pool *pool) {
    pthread_mutex_lock(&pool->mutex);
    stats->blocking_threads = pool->threads;
    stats->blocking_queued = pool->errand_count;
    pthread_mutex_unlock(&pool->mutex);
}

int ms_runtime_read_stats(ms_runtime *runtime, ms_runtime_stats *stats) {
    if (!stats || stats->struct_size != sizeof *stats) return -EINVAL;
    const int error = ms__runtime_resolve(&runtime);
    if (error) return error;
    *stats = (ms_runtime_stats){.struct_size = sizeof *stats, .workers = runtime->worker_count};
    add_tasks(stats, runtime);
    add_timers(stats, &runtime->timers.lateness);
    add_blocking_pool(stats, &runtime->blocking);
    return MS_OK;
}
