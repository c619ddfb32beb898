/* What the workloads share: clocks, checks, slots and the steps of a measurement. */
#ifndef BENCHMARKS_MEASURE_H
#define BENCHMARKS_MEASURE_H

#include "benchmarks/bench.h"
#include "benchmarks/peers/common/work.h"

#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

__attribute__((noreturn)) void quit(int status, const char *reason);

static inline void check(bool right) {
    if (__builtin_expect(!right, 0)) quit(EXIT_WRONG_RESULT, "wrong result");
}

static inline void require(int code) {
    if (__builtin_expect(code != MS_OK, 0)) quit(EXIT_WRONG_RESULT, ms_strerror(code));
}

/* Nanoseconds, straight from the system. */
int64_t now(void);
int64_t cpu_time(void);

/* Reads a size such as "VmRSS:" from the kernel. */
double status_bytes(const char *key);

/* 0 unless `text` is a number from 1 to `most`. */
int64_t parse_count(const char *text, int64_t most);

/* Calls `measure` in a process of its own, which inherits no other measurement's memory or peak,
 * and copies `data` back. False if that process failed. The caller has started no thread. */
bool in_child(ms_action_fn measure, void *data, size_t size);

/* As calloc(), but it never fails. */
void *allocate(int64_t count, size_t size);

/* One for each task, whose argument is its index. They start at -1, so a lost task fails a check.
 */
extern int64_t *slots;
void create_slots(int64_t n);

static inline int fill_slot(void *index) {
    slots[(intptr_t)index] = (intptr_t)index + 1;
    return MS_OK;
}

/* Checks that fill_slot() reached every slot, and frees them. */
void check_slots(int64_t n);

/* Gives the percentiles of the nanoseconds in the slots, none of them negative, and frees them. */
struct figures latency_of_slots(int64_t n, int64_t cpu_ns);

/* A pass gives the nanoseconds that its timed part took. */
typedef int64_t pass_fn(ms_runtime *runtime, int64_t n);

/* Runs a pass as a task. */
int64_t in_task(pass_fn *pass, ms_runtime *runtime, int64_t n);

enum place { IN_TASK, ON_PLAIN_THREAD };

/* Gives the time for each operation in the second of two passes. The first is the warm-up. */
struct figures second_pass(enum place place, pass_fn *pass, ms_runtime *runtime, int64_t n,
                           int64_t operations);

/* Opens a scheduler whose close waits for every operation, as the peers' joins do. */
ms_scheduler *open_draining(ms_runtime *runtime);

#endif
