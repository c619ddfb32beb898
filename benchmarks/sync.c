/* Talking between tasks: pingpong, channel, and ms_mutex beside glibc's mutex. */
#include "benchmarks/measure.h"

#include <pthread.h>
#include <stdatomic.h>

enum { CROWD = 8, CHANNEL_CAPACITY = 256 };

static ms_channel *create_channel(size_t capacity) {
    ms_channel *channel;
    require(ms_channel_create(sizeof(int64_t), capacity, &channel));
    return channel;
}

static ms_channel *ping, *pong;

static int answer(void *arg) {
    (void)arg;
    for (int64_t value; ms_channel_recv(ping, &value, MS_FOREVER) == MS_OK;) {
        value++;
        require(ms_channel_send(pong, &value, MS_FOREVER));
    }
    return MS_OK;
}

static int serve(ms_group *group, void *n) {
    require(ms_group_try(group, answer, NULL));
    int64_t value = 0;
    for (intptr_t i = 0; i < (intptr_t)n; i++) {
        require(ms_channel_send(ping, &value, MS_FOREVER));
        require(ms_channel_recv(pong, &value, MS_FOREVER));
    }
    ms_channel_close(ping);
    check(value == (intptr_t)n);
    return MS_OK;
}

static int64_t pingpong(ms_runtime *runtime, int64_t n) {
    (void)runtime;
    const int64_t start = now();
    ping = create_channel(0);
    MS_SCOPED(ping);
    pong = create_channel(0);
    MS_SCOPED(pong);
    require(ms_with_group(MS_FOREVER, serve, (void *)n));
    return now() - start;
}

struct figures run_pingpong(ms_runtime *runtime, int64_t n) {
    return second_pass(IN_TASK, pingpong, runtime, n, n);
}

/* Runs `operation` in `count` tasks at once, and gives the nanoseconds that they took. */
static int64_t time_tasks(int count, ms_operation_fn operation, int64_t n) {
    const int64_t start = now();
    ms_group *group;
    require(ms_group_open(NULL, MS_FOREVER, &group));
    MS_SCOPED(group);
    for (int i = 0; i < count; i++) require(ms_group_try(group, operation, (void *)n));
    require(ms_group_join(group));
    return now() - start;
}

static ms_channel *shared;
static _Atomic int64_t roles, received;

static int send_or_receive(void *n) {
    const bool sends = roles++ % 2;
    int64_t sum = 0;
    for (int64_t i = 0, item = 0; i < (intptr_t)n; i++, sum += item) {
        require(sends ? ms_channel_send(shared, &i, MS_FOREVER)
                      : ms_channel_recv(shared, &item, MS_FOREVER));
    }
    received += sum;
    return MS_OK;
}

static int64_t many_to_many(ms_runtime *runtime, int64_t n) {
    (void)runtime;
    shared = create_channel(CHANNEL_CAPACITY);
    MS_SCOPED(shared);
    received = 0;
    const int64_t took = time_tasks(2 * CROWD, send_or_receive, n);
    check((uint64_t)received == CROWD * (uint64_t)(n * (n - 1) / 2));
    return took;
}

struct figures run_channel(ms_runtime *runtime, int64_t n) {
    return second_pass(IN_TASK, many_to_many, runtime, n, CROWD * n);
}

static struct {
    _Alignas(64) ms_mutex ours;
    pthread_mutex_t glibc;
} mutexes = {MS_MUTEX_INIT, PTHREAD_MUTEX_INITIALIZER};
static _Alignas(64) int64_t guarded;

static int count_under_ours(void *n) {
    for (intptr_t i = 0; i < (intptr_t)n; i++) {
        require(ms_mutex_lock(&mutexes.ours, MS_FOREVER));
        guarded++;
        ms_mutex_unlock(&mutexes.ours);
    }
    return MS_OK;
}

static int count_under_glibc(void *n) {
    for (intptr_t i = 0; i < (intptr_t)n; i++) {
        require(-pthread_mutex_lock(&mutexes.glibc));
        guarded++;
        pthread_mutex_unlock(&mutexes.glibc);
    }
    return MS_OK;
}

static ms_operation_fn counter;
static int counters;

static int64_t count(ms_runtime *runtime, int64_t n) {
    (void)runtime;
    guarded = 0;
    const int64_t took = time_tasks(counters, counter, n);
    check(guarded == counters * n);
    return took;
}

static struct figures run_counters(ms_runtime *runtime, int64_t n, ms_operation_fn each,
                                   int tasks) {
    counter = each;
    counters = tasks;
    return second_pass(IN_TASK, count, runtime, n, tasks * n);
}

struct figures run_mutex(ms_runtime *runtime, int64_t n) {
    return run_counters(runtime, n, count_under_ours, 1);
}

struct figures run_mutex_glibc(ms_runtime *runtime, int64_t n) {
    return run_counters(runtime, n, count_under_glibc, 1);
}

struct figures run_crowd(ms_runtime *runtime, int64_t n) {
    return run_counters(runtime, n, count_under_ours, CROWD);
}

struct figures run_crowd_glibc(ms_runtime *runtime, int64_t n) {
    return run_counters(runtime, n, count_under_glibc, CROWD);
}
