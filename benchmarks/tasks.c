/* Starting and switching tasks: spawn, submit, yield and wake. */
#include "benchmarks/measure.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

enum { YIELDERS = 100 };

static void *child(void *index) {
    fill_slot(index);
    return NULL;
}

static int start_children(ms_group *group, void *n) {
    for (intptr_t i = 0; i < (intptr_t)n; i++) {
        require(ms_group_start(group, child, (void *)i, NULL));
    }
    return MS_OK;
}

static int64_t spawn(ms_runtime *runtime, int64_t n) {
    (void)runtime;
    create_slots(n);
    const int64_t start = now();
    require(ms_with_group(MS_FOREVER, start_children, (void *)n));
    const int64_t took = now() - start;
    check_slots(n);
    return took;
}

struct figures run_spawn(ms_runtime *runtime, int64_t n) {
    return second_pass(IN_TASK, spawn, runtime, n, n);
}

static int64_t submit(ms_runtime *runtime, int64_t n) {
    create_slots(n);
    const int64_t start = now();
    ms_scheduler *scheduler = open_draining(runtime);
    for (intptr_t i = 0; i < n; i++) {
        require(ms_scheduler_start(scheduler, fill_slot, (void *)i, NULL));
    }
    ms_scheduler_destroy(scheduler);
    const int64_t took = now() - start;
    check_slots(n);
    return took;
}

struct figures run_submit(ms_runtime *runtime, int64_t n) {
    return second_pass(ON_PLAIN_THREAD, submit, runtime, n, n);
}

static _Atomic int64_t yields;

static void *yielder(void *n) {
    int64_t count = 0;
    for (; count < (intptr_t)n; count++) ms_yield_now();
    yields += count;
    return NULL;
}

static int start_yielders(ms_group *group, void *n) {
    for (int i = 0; i < YIELDERS; i++) require(ms_group_start(group, yielder, n, NULL));
    return MS_OK;
}

static int64_t yield(ms_runtime *runtime, int64_t n) {
    (void)runtime;
    yields = 0;
    const int64_t start = now();
    require(ms_with_group(MS_FOREVER, start_yielders, (void *)n));
    check(yields == YIELDERS * n);
    return now() - start;
}

struct figures run_yield(ms_runtime *runtime, int64_t n) {
    return second_pass(IN_TASK, yield, runtime, n, YIELDERS * n);
}

static int64_t *sent;

static int record_latency(void *index) {
    slots[(intptr_t)index] = now() - sent[(intptr_t)index];
    return MS_OK;
}

static void nap(int64_t nanoseconds) {
    nanosleep(&(struct timespec){.tv_nsec = nanoseconds}, NULL);
}

struct figures run_wake(ms_runtime *runtime, int64_t n) {
    create_slots(n);
    sent = allocate(n, sizeof *sent);
    MS_DEFER(free, sent);
    nap(100 * MILLISECOND);
    const int64_t before = cpu_time();
    ms_scheduler *scheduler = open_draining(runtime);
    for (intptr_t i = 0; i < n; i++) {
        nap(MILLISECOND);
        sent[i] = now();
        require(ms_scheduler_start(scheduler, record_latency, (void *)i, NULL));
    }
    ms_scheduler_destroy(scheduler);
    return latency_of_slots(n, cpu_time() - before);
}
