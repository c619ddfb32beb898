/* A worker's thread, and its loop on the thread's own stack. */
#include "executor/worker.h"

#include "executor/depart.h"
#include "executor/overflow.h"
#include "executor/steal.h"
#include "lib/thread.h"

#include <errno.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

void ms__worker_init(struct worker *worker, ms_runtime *runtime, unsigned index) {
    memset(worker, 0, sizeof *worker);
    runtime->workers_initialised++;
    ms__lane_init(&worker->lane, runtime, index);
    worker->lane.worker = worker;
    worker->lane.bias = ms__bias_make(runtime->can_fence_others);
    worker->victim = index;
    worker->ticks = 1;
    worker->fair_turn_mask = runtime->settings.seed ? 0 : FAIR_TURN - 1;
    ms__deque_init(&worker->children);
    ms__backlog_init(&worker->mailbox);
    ms__pool_cache_init(&worker->fiber_records, &runtime->fiber_pool);
}

static void become_busy(struct worker *worker) {
    ms__toggle_busy(&worker->counters);
    if (worker->lane.runtime->settings.watchdog) ms__watchdog_wake(worker->lane.runtime);
}

static struct job *idle_until_job(struct worker *worker) {
    if (ms__is_tracing(worker->lane.runtime)) ms__trace_run(&worker->lane, NULL);
    ms__share_spare_fibers(worker);
    ms__toggle_busy(&worker->counters);
    struct job *job = ms__await_job(worker);
    if (job) become_busy(worker);
    return job;
}

static void *run_worker(void *arg) {
    struct worker *worker = arg;
    struct strand *strand = ms__current();
    strand->lane = &worker->lane;
    worker->running = (struct strand **)&ms__running;
    worker->errno_address = &errno;
    STORE(&worker->vitals.thread_id, gettid());
    prctl(PR_SET_TIMERSLACK, 1UL); /* it stands in for the timer thread */
    ms__context_of_thread(&worker->home);
    ms__overflow_enter_thread(worker);
    become_busy(worker);
    for (;;) {
        if (worker->held_over) ms__finish_unrun(worker->held_over, strand);
        worker->held_over = NULL;
        struct job *job = ms__own_job(worker);
        if (!job) {
            ms__account_for(worker, NULL);
            job = idle_until_job(worker);
        }
        if (!job) break;
        const struct arrival next = ms__arrival_for(worker, job);
        if (next.fiber) ms__switch_to(worker, &worker->home, next);
    }
    ms__overflow_leave_thread();
    return NULL;
}

int ms__worker_start(struct worker *worker) {
    char name[sizeof "ms-worker-4294967295"];
    (void)snprintf(name, sizeof name, "ms-worker-%u", worker->lane.index);
    if (!ms__overflow_prepare(worker)) return -ENOMEM;
    return ms__thread_start(&worker->thread, name, run_worker, worker);
}
