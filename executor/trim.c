#include "executor/trim.h"

#include "executor/timer.h"
#include "executor/worker.h"

enum { ROUND_NS = 1000000000, STEP_NS = 200000, SLEEPER_KEEPS = 4 };
enum { IDLE, ARMED, ARMED_AND_ASKED_AGAIN };

/* By whoever moved `state` from IDLE, or by the alarm. */
static void arm(ms_runtime *runtime, int64_t delay) {
    ms__chore_arm(&runtime->trim.chore, runtime, delay);
}

void ms__trim_later(void *arg) {
    ms_runtime *runtime = arg;
    uint32_t *state = &runtime->trim.state;
    if (LOAD(state) == ARMED_AND_ASKED_AGAIN) return;
    if (EXCHANGE(state, ARMED_AND_ASKED_AGAIN) == IDLE) arm(runtime, ROUND_NS);
}

static void flush(struct pool_cache *cache) {
    ms__pool_flush(cache, cache->count);
}

/* A cached record keeps its whole slab mapped. A busy lane's caches turn over by themselves. */
static void flush_if_free(struct lane *lane) {
    uint32_t lease = LANE_FREE;
    if (!CAS(&lane->lease, &lease, LANE_TRIMMING)) return;
    flush(&lane->tasks);
    flush(&lane->small);
    if (lane->worker) {
        flush(&lane->worker->fiber_records);
        ms__fibers_flush(lane->worker, SLEEPER_KEEPS);
    }
    STORE(&lane->lease, LANE_FREE);
}

/* True if the next round may find something to free. */
static bool age(ms_runtime *runtime) {
    for (unsigned i = 0; i < ms__worker_threads(runtime); i++)
        flush_if_free(&runtime->workers[i].lane);
    for (struct lane *lane = &runtime->timer_lane; (lane = LOAD(&lane->next));) flush_if_free(lane);
    flush(&runtime->timer_lane.tasks);
    flush(&runtime->timer_lane.small);
    flush(&runtime->trim.fiber_records);
    (void)EXCHANGE(&runtime->trim.state, ARMED);
    bool any = ms__fibers_age(runtime);
    any |= ms__pool_age(&runtime->task_pool);
    any |= ms__pool_age(&runtime->small_pool);
    any |= ms__pool_age(&runtime->fiber_pool);
    return any;
}

static void ring(struct alarm *alarm) {
    ms_runtime *runtime = CONTAINER(alarm, ms_runtime, trim.chore.alarm);
    if (ms__fibers_trim(runtime) || ms__pool_trim(&runtime->task_pool) ||
        ms__pool_trim(&runtime->small_pool) || ms__pool_trim(&runtime->fiber_pool)) {
        arm(runtime, STEP_NS);
        return;
    }
    uint32_t state = ARMED;
    if (age(runtime) || !CAS(&runtime->trim.state, &state, IDLE)) arm(runtime, ROUND_NS);
}

void ms__trim_init(ms_runtime *runtime) {
    ms__chore_init(&runtime->trim.chore, runtime, ring);
    /* Its timer would move a virtual clock. */
    if (runtime->timers.clock.is_virtual) runtime->trim.state = ARMED_AND_ASKED_AGAIN;
    ms__pool_cache_init(&runtime->trim.fiber_records, &runtime->fiber_pool);
}

void ms__trim_everything(ms_runtime *runtime) {
    STORE(&runtime->trim.state, ARMED_AND_ASKED_AGAIN);
    for (unsigned i = 0; i < ms__worker_threads(runtime); i++)
        ms__fibers_flush(&runtime->workers[i], 0);
    ms__fibers_age(runtime);
    while (ms__fibers_trim(runtime)) continue;
}
