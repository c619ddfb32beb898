#include "executor/runtime.h"

#include "executor/idle.h"
#include "executor/io/reactor.h"
#include "executor/overflow.h"
#include "executor/owner.h"
#include "executor/timer.h"
#include "executor/worker.h"

#include <errno.h>
#include <stdlib.h>

_Static_assert(sizeof(struct timer) == SMALL_RECORD_SIZE, "timers come from the small pool");

static void free_runtime(ms_runtime *runtime) {
    /* A waker on another thread may still be leaving its lane. */
    for (struct lane *lane = &runtime->timer_lane; (lane = LOAD(&lane->next));) {
        for (unsigned round = 0; !ms__lane_try_lease(lane);) ms__back_off(&round);
    }
    ms__reactor_close(runtime);
    ms__trim_everything(runtime);
    for (struct lane *lane = runtime->timer_lane.next, *next; lane; lane = next) {
        next = lane->next;
        free(lane);
    }
    for (unsigned i = 0; i < runtime->workers_initialised; i++) {
        free(runtime->workers[i].signal_stack);
        free(runtime->workers[i].shuffle.entries);
    }
    ms__pool_destroy(&runtime->task_pool);
    ms__pool_destroy(&runtime->small_pool);
    ms__pool_destroy(&runtime->fiber_pool);
    ms__blocking_destroy(&runtime->blocking);
    pthread_mutex_destroy(&runtime->diagnostics_mutex);
    free(runtime);
}

static ms_runtime *make_runtime(const struct runtime_settings *settings) {
    /* The workers follow it. A spare that never starts is never touched, and so costs no memory. */
    const size_t most_workers = (size_t)settings->workers + settings->spare_workers;
    ms_runtime *runtime =
        aligned_alloc(CACHE_LINE, sizeof *runtime + most_workers * sizeof(struct worker));
    if (!runtime) return NULL;
    memset(runtime, 0, offsetof(ms_runtime, timers.wheel.slots));
    struct worker *workers = (void *)(runtime + 1);
    runtime->timers.clock = settings->clock;
    runtime->settings = *settings;
    runtime->workers = workers;
    runtime->worker_count = runtime->worker_threads = settings->workers;
    runtime->lane_count = settings->workers + 1;
    runtime->default_stack_class = ms__stack_class_for(settings->stack_size);
    runtime->can_fence_others = ms__fence_others_prepare();
    runtime->serial = ms__take_id_block();
    pthread_mutex_init(&runtime->diagnostics_mutex, NULL);
    ms__pool_init(&runtime->task_pool, TASK_RECORD_SIZE, ms__trim_later, runtime);
    ms__pool_init(&runtime->small_pool, SMALL_RECORD_SIZE, ms__trim_later, runtime);
    ms__pool_init(&runtime->fiber_pool, sizeof(struct fiber), ms__trim_later, runtime);
    runtime->fiber_pool.small_slabs = 1; /* whose fibers have ten times as much in stacks */
    ms__fibers_init(runtime);
    TAILQ_INIT(&runtime->sweeps.owners);
    ms__trim_init(runtime);
    ms__spares_init(runtime);
    ms__blocking_init(&runtime->blocking);
    ms__lane_init(&runtime->timer_lane, runtime, settings->workers);
    for (unsigned i = 0; i < settings->workers; i++) ms__worker_init(&workers[i], runtime, i);
    return runtime;
}

static void stop_threads(ms_runtime *runtime, unsigned started_workers) {
    ms__lock(&runtime->spares.lock);
    ms__stop_workers(runtime);
    started_workers += ms__worker_threads(runtime) - runtime->worker_count;
    ms__unlock(&runtime->spares.lock);
    for (unsigned i = 0; i < started_workers; i++) pthread_join(runtime->workers[i].thread, NULL);
    ms__timers_stop(&runtime->timers);
}

static int start_threads(ms_runtime *runtime) {
    int error = ms__timer_thread_start(runtime);
    for (unsigned i = 0; !error && i < runtime->worker_count; i++) {
        error = ms__worker_start(&runtime->workers[i]);
        if (error) stop_threads(runtime, i);
    }
    return error;
}

int ms__runtime_start(const struct runtime_settings *settings, ms_runtime **started) {
    ms_runtime *runtime = make_runtime(settings);
    if (!runtime) return -ENOMEM;
    ms__overflow_watch();
    int error = ms__lane_add_guest(runtime) ? start_threads(runtime) : -ENOMEM;
    if (error) {
        free_runtime(runtime);
        return error;
    }
    ms__virtual_enrol(runtime);
    error = ms__inspection_start(runtime);
    if (error) {
        ms__runtime_stop(runtime);
        return error;
    }
    *started = runtime;
    return MS_OK;
}

void ms__runtime_stop(ms_runtime *runtime) {
    ms__owners_destroy_all(runtime);
    ms__blocking_stop(&runtime->blocking);
    ms__virtual_withdraw(runtime);
    stop_threads(runtime, runtime->worker_count);
    ms__inspection_stop(runtime);
    free_runtime(runtime);
}
