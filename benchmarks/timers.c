/* Delayed operations: timer_churn, timer_fire and timer_late. */
#include "benchmarks/measure.h"

#include <stdatomic.h>
#include <stdlib.h>

struct half {
    ms_scheduler *scheduler;
    int64_t begin, end;
};

static _Atomic uint64_t fired;

static int count_firing(void *arg) {
    (void)arg;
    fired++;
    return MS_OK;
}

static int arm_then_cancel(void *arg) {
    const struct half half = *(struct half *)arg;
    ms_id *ids = (ms_id *)slots;
    for (int64_t i = half.begin; i < half.end; i++) {
        const ms_duration delay = ms_millis(1000 + (int64_t)(scramble(i) % 59000));
        require(ms_scheduler_after(half.scheduler, delay, count_firing, NULL, &ids[i]));
    }
    for (int64_t i = half.begin; i < half.end; i++) ms_scheduler_cancel(half.scheduler, ids[i]);
    return MS_OK;
}

static int start_halves(ms_group *group, void *arg) {
    struct half *halves = arg;
    for (int i = 0; i < 2; i++) require(ms_group_try(group, arm_then_cancel, &halves[i]));
    return MS_OK;
}

/* A cancel does not wait, so the close is timed too. It drains, and so cancels nothing itself. */
static int64_t churn(ms_runtime *runtime, int64_t n) {
    create_slots(n);
    MS_DEFER(free, slots);
    fired = 0;
    const int64_t start = now();
    ms_scheduler *scheduler = open_draining(runtime);
    MS_SCOPED(scheduler);
    struct half halves[] = {{scheduler, 0, n / 2}, {scheduler, n / 2, n}};
    require(ms_with_group(MS_FOREVER, start_halves, halves));
    require(ms_scheduler_close(scheduler));
    const int64_t took = now() - start;
    const ms_scheduler_counts counts = ms_scheduler_count(scheduler);
    check(counts.cancelled + counts.succeeded == (uint64_t)n && counts.succeeded <= fired);
    return took;
}

struct figures run_timer_churn(ms_runtime *runtime, int64_t n) {
    return second_pass(IN_TASK, churn, runtime, n, n);
}

/* The time from which the due times count. */
static int64_t origin;

/* Arms `n` timers and waits for them all. Gives the CPU time of the process. */
static int64_t fire_all(ms_runtime *runtime, int64_t n, int64_t (*due)(int64_t index),
                        ms_operation_fn operation) {
    create_slots(n);
    const int64_t before = cpu_time();
    origin = now();
    ms_scheduler *scheduler = open_draining(runtime);
    for (intptr_t i = 0; i < n; i++) {
        const int64_t left = due(i) - now();
        const ms_duration delay = ms_nanos(left > 0 ? left : 0);
        require(ms_scheduler_after(scheduler, delay, operation, (void *)i, NULL));
    }
    ms_scheduler_destroy(scheduler);
    return cpu_time() - before;
}

static int64_t dense_due(int64_t index) {
    return origin + SECOND + (int64_t)(scramble(index) % SECOND);
}

static int64_t fire_dense(ms_runtime *runtime, int64_t n) {
    return fire_all(runtime, n, dense_due, fill_slot);
}

struct figures run_timer_fire(ms_runtime *runtime, int64_t n) {
    const int64_t used = in_task(fire_dense, runtime, n);
    check_slots(n);
    return (struct figures){.value = (double)used / (double)n};
}

static int64_t sparse_due(int64_t index) {
    return origin + 100 * MILLISECOND + (int64_t)(scramble(index) % (2 * SECOND));
}

static int record_lateness(void *index) {
    slots[(intptr_t)index] = now() - sparse_due((intptr_t)index);
    return MS_OK;
}

static int64_t fire_sparse(ms_runtime *runtime, int64_t n) {
    return fire_all(runtime, n, sparse_due, record_lateness);
}

struct figures run_timer_late(ms_runtime *runtime, int64_t n) {
    return latency_of_slots(n, in_task(fire_sparse, runtime, n));
}
