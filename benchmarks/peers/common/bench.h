/* Shared by the C and C++ peers: command line, clocks, random numbers, output. */
#ifndef BENCH_H
#define BENCH_H
#include "work.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MS INT64_C(1000000)
#define SEC INT64_C(1000000000)

static const char *peer, *workload;
static long N, THREADS;

static inline long positive(const char *s) {
    char *end;
    long v = strtol(s, &end, 10);
    return *end ? 0 : v;
}

static inline void parse(const char *name, int argc, char **argv) {
    if (argc != 4 || (N = positive(argv[2])) < 1 || (THREADS = positive(argv[3])) < 1) {
        fprintf(stderr, "usage: %s WORKLOAD N THREADS\n", name);
        exit(2);
    }
    peer = name;
    workload = argv[1];
}

static inline int is(const char *name) {
    return strcmp(workload, name) == 0;
}

static inline void check(int ok) {
    if (!ok) {
        fprintf(stderr, "%s %s: wrong result\n", peer, workload);
        _Exit(1);
    }
}

static inline int64_t clock_ns(clockid_t id) {
    struct timespec t;
    clock_gettime(id, &t);
    return t.tv_sec * SEC + t.tv_nsec;
}
static inline int64_t now(void) {
    return clock_ns(CLOCK_MONOTONIC);
}
static inline int64_t cpu(void) {
    return clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

static inline void nap(int64_t ns) {
    struct timespec t = {ns / SEC, ns % SEC};
    nanosleep(&t, NULL);
}

static inline int64_t churn_ms(long i) {
    return 1000 + (int64_t)(scramble(i) % 59000);
}
static inline int64_t fire_ns(long i) {
    return SEC + (int64_t)(scramble(i) % SEC);
}
static inline int64_t late_ns(long i) {
    return 100 * MS + (int64_t)(scramble(i) % (2 * SEC));
}

static inline int64_t fib_value(long n) {
    int64_t a = 0, b = 1;
    while (n-- > 0) {
        b += a;
        a = b - a;
    }
    return a;
}
static inline double fib_spawns(void) {
    if (N < 2) exit(2);
    return (double)(fib_value(N + 1) - 1);
}
static inline double skynet_tasks(void) {
    long leaves = 1, total = 1;
    while (leaves < N) total += leaves *= 10;
    if (leaves != N) exit(2);
    return (double)total;
}

static inline void check_slots(const int64_t *slots) {
    for (long i = 0; i < N; i++) check(slots[i] == i + 1);
}

static inline void report(double value, const char *unit, const char *extra) {
    printf("{\"peer\":\"%s\",\"workload\":\"%s\",\"n\":%ld,\"threads\":%ld,"
           "\"value\":%.2f,\"unit\":\"%s\"%s}\n",
           peer, workload, N, THREADS, value, unit, extra);
}

/* pass() returns its elapsed nanoseconds; the first call is the warm-up. */
static inline void twice(int64_t (*pass)(void), double ops, const char *unit) {
    pass();
    report((double)pass() / ops, unit, "");
}

static inline int by_value(const void *a, const void *b) {
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

/* Samples start at -1, so one that is missing or early fails the check. */
static inline int64_t *new_samples(void) {
    int64_t *s = (int64_t *)malloc(N * sizeof *s);
    check(s != NULL);
    for (long i = 0; i < N; i++) s[i] = -1;
    return s;
}

static inline void report_latency(int64_t *s, int64_t cpu_ns) {
    char extra[160];
    qsort(s, N, sizeof *s, by_value);
    check(s[0] >= 0);
    snprintf(extra, sizeof extra, ",\"p50\":%.2f,\"p90\":%.2f,\"p999\":%.2f,\"cpu_ms\":%.2f",
             s[N / 2] / 1e3, s[N * 9 / 10] / 1e3, s[N * 999 / 1000] / 1e3, cpu_ns / 1e6);
    report(s[N * 99 / 100] / 1e3, "us p99", extra);
}
#endif
