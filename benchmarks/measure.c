#include "benchmarks/measure.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int64_t *slots;

void quit(int status, const char *reason) {
    fprintf(stderr, "bench: %s\n", reason);
    _Exit(status);
}

static int64_t read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

int64_t now(void) {
    return read_clock(CLOCK_MONOTONIC);
}

int64_t cpu_time(void) {
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

double status_bytes(const char *key) {
    FILE *status = fopen("/proc/self/status", "re");
    require(status ? MS_OK : -errno);
    MS_DEFER(fclose, status);
    char line[256];
    while (fgets(line, sizeof line, status)) {
        if (strncmp(line, key, strlen(key)) == 0) return 1024 * strtod(line + strlen(key), NULL);
    }
    quit(EXIT_WRONG_RESULT, "/proc/self/status lacks a size");
}

int64_t parse_count(const char *text, int64_t most) {
    char *end;
    const int64_t count = strtoll(text, &end, 10);
    return *end || count < 1 || count > most ? 0 : count;
}

bool in_child(ms_action_fn measure, void *data, size_t size) {
    void *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(shared == MAP_FAILED ? -errno : MS_OK);
    fflush(stdout);
    const pid_t child = fork();
    require(child < 0 ? -errno : MS_OK);
    if (child == 0) {
        measure(data);
        memcpy(shared, data, size);
        _exit(EXIT_SUCCESS);
    }
    int status;
    const bool succeeded = waitpid(child, &status, 0) == child && status == 0;
    if (succeeded) memcpy(data, shared, size);
    munmap(shared, size);
    return succeeded;
}

void *allocate(int64_t count, size_t size) {
    void *memory = calloc((size_t)count, size);
    require(memory ? MS_OK : -ENOMEM);
    return memory;
}

void create_slots(int64_t n) {
    slots = allocate(n, sizeof *slots);
    for (int64_t i = 0; i < n; i++) slots[i] = -1;
}

void check_slots(int64_t n) {
    for (int64_t i = 0; i < n; i++) check(slots[i] == i + 1);
    free(slots);
}

static int by_value(const void *left, const void *right) {
    const int64_t *first = left, *second = right;
    return (*first > *second) - (*first < *second);
}

static double microseconds_at(int64_t rank) {
    return (double)slots[rank] / 1e3;
}

struct figures latency_of_slots(int64_t n, int64_t cpu_ns) {
    qsort(slots, (size_t)n, sizeof *slots, by_value);
    check(slots[0] >= 0);
    const struct figures figures = {
        .p50 = microseconds_at(n / 2),
        .p90 = microseconds_at(n * 9 / 10),
        .value = microseconds_at(n * 99 / 100),
        .p999 = microseconds_at(n * 999 / 1000),
        .cpu_ms = (double)cpu_ns / 1e6,
    };
    free(slots);
    return figures;
}

struct call {
    pass_fn *pass;
    ms_runtime *runtime;
    int64_t n, took;
};

static int make_call(void *arg) {
    struct call *call = arg;
    call->took = call->pass(call->runtime, call->n);
    return MS_OK;
}

int64_t in_task(pass_fn *pass, ms_runtime *runtime, int64_t n) {
    struct call call = {.pass = pass, .runtime = runtime, .n = n};
    require(ms_run(runtime, make_call, &call));
    return call.took;
}

struct figures second_pass(enum place place, pass_fn *pass, ms_runtime *runtime, int64_t n,
                           int64_t operations) {
    int64_t took = 0;
    for (int round = 0; round < 2; round++) {
        took = place == IN_TASK ? in_task(pass, runtime, n) : pass(runtime, n);
    }
    return (struct figures){.value = (double)took / (double)operations};
}

ms_scheduler *open_draining(ms_runtime *runtime) {
    ms_scheduler_options options = MS_SCHEDULER_OPTIONS_INIT;
    options.drain = MS_FOREVER;
    ms_scheduler *scheduler;
    require(ms_scheduler_open(runtime, &options, &scheduler));
    return scheduler;
}
