/* A user's program that makes the mistake named by its argument, for debuggers_test.py. */
#include <mstasks.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define USERS __attribute__((noinline)) static

static volatile int shared;
static atomic_int arrivals;

USERS void *users_use_after_free(void *arg) {
    int *volatile number = calloc(1, sizeof *number);
    free(number);
    ms_yield_now();
    shared = *number; /* NOLINT(clang-analyzer-unix.Malloc) */
    return arg;
}

/* The two tasks hold a worker each, and the relaxed counter orders nothing. They take turns all the
 * same, because ThreadSanitizer can miss two accesses that it records at the same instant. */
USERS void *users_race(void *arg) {
    const int turn = 2 + atomic_fetch_add_explicit(&arrivals, 1, memory_order_relaxed);
    while (atomic_load_explicit(&arrivals, memory_order_relaxed) < turn) continue;
    shared++;
    atomic_fetch_add_explicit(&arrivals, 1, memory_order_relaxed);
    while (atomic_load_explicit(&arrivals, memory_order_relaxed) < 4) continue;
    return arg;
}

USERS void *users_race_in_turns(void *arg) {
    shared++;
    ms_yield_now();
    shared++;
    return arg;
}

USERS void *users_trap(void *arg) {
    ms_yield_now();
    shared = raise(SIGTRAP);
    return arg;
}

USERS void *users_loop(void *arg) {
    ms_yield_now();
    for (int i = 0; i < 50000000; i++) shared = i;
    return arg;
}

static void *exit_now(void *unused) {
    (void)unused;
    exit(0); /* NOLINT(concurrency-mt-unsafe) */
}

static int join_an_exit(ms_group *group, void *unused) {
    return ms_group_start(group, exit_now, unused, NULL);
}

USERS void *users_block_at_exit(void *arg) {
    void *block = malloc(12345);
    __asm__ volatile("" : "+r"(block));
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the line above hides it from the analyser too */
    shared = ms_with_group(MS_FOREVER, join_an_exit, NULL);
    free(block);
    return arg;
}

static const struct mistake {
    const char *name;
    ms_task_fn function;
    unsigned tasks, workers;
} mistakes[] = {
    {"use_after_free", users_use_after_free, 1, 1},   {"race", users_race, 2, 2},
    {"race_in_turns", users_race_in_turns, 2, 1},     {"trap", users_trap, 1, 1},
    {"exit_while_parked", users_block_at_exit, 1, 1}, {"loop", users_loop, 1, 1},
};

static int make(const struct mistake *mistake) {
    ms_runtime_options options = MS_RUNTIME_OPTIONS_INIT;
    options.workers = mistake->workers;
    options.spare_workers = MS_NO_SPARE_WORKERS;
    ms_runtime *runtime;
    ms_group *group;
    if (ms_runtime_create(&options, &runtime) || ms_group_open(runtime, MS_FOREVER, &group))
        return 2;
    for (unsigned i = 0; i < mistake->tasks; i++) {
        if (ms_group_start(group, mistake->function, NULL, NULL)) return 2;
    }
    const int code = ms_group_join(group);
    ms_group_destroy(group);
    ms_runtime_destroy(runtime);
    return code == MS_OK ? 0 : 2;
}

int main(int argc, char **argv) {
    for (size_t i = 0; argc == 2 && i < sizeof mistakes / sizeof *mistakes; i++) {
        if (strcmp(argv[1], mistakes[i].name) == 0) return make(&mistakes[i]);
    }
    return 2;
}
