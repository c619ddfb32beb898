/* Shows by counting that the hot paths have no cache line that all workers write.
 *
 * Each of eight workers is held by a driver. The drivers take turns, one operation each, so a line
 * that all of them write changes hands at every operation, on any number of CPUs and under any
 * load. As no worker is idle, nothing is stolen or woken: this is the state of a full machine.
 *
 * A scheduler's exact limit is the control, which must be found shared. */
#include "benchmarks/sharing/lines.h"
#include "benchmarks/sharing/paths.h"
#include "executor/runtime.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { WORKERS = 8, WARM_UP_TURNS = 2, TURNS = 512, OPERATIONS = WORKERS * TURNS };

/* Handovers of one line for each operation. Ids and records are shared out in batches of more than
 * a hundred, which stays well below the first. */
#define MOST_IF_NOT_SHARED 0.02
#define LEAST_IF_SHARED 0.98

static struct driver drivers[WORKERS];
static pthread_barrier_t all_here;

static struct count {
    const struct path *path;
    struct handovers handovers;
} count;

static int drive(void *arg) {
    struct driver *driver = arg;
    const pid_t thread = gettid();
    pthread_barrier_wait(&all_here);
    for (int turn = 0; turn < WARM_UP_TURNS + TURNS; turn++) {
        require(sem_wait(&driver->turn) ? -errno : MS_OK);
        if (driver == drivers && turn == WARM_UP_TURNS) start_counting();
        count.path->operate(driver);
        check(gettid() == thread);
        sem_post(&driver->next->turn);
    }
    driver->finished = true;
    if (driver->next == drivers) count.handovers = stop_counting();
    pthread_barrier_wait(&all_here);
    return MS_OK;
}

static int must_not_run(void *arg) {
    (void)arg;
    quit(EXIT_WRONG_RESULT, "the pending timer fired");
}

static void count_path(void *result) {
    ms_runtime_options options = MS_RUNTIME_OPTIONS_INIT;
    options.workers = WORKERS;
    options.spare_workers = MS_NO_SPARE_WORKERS;
    ms_runtime *runtime;
    require(ms_runtime_create(&options, &runtime));
    MS_SCOPED(runtime);

    struct driver first = {0};
    ms_scheduler_options limits = MS_SCHEDULER_OPTIONS_INIT;
    if (count.path->limit) limits.limit = count.path->limit;
    if (count.path->history_limit) limits.history_limit = count.path->history_limit;
    require(ms_scheduler_open(runtime, &limits, &first.scheduler));
    require(ms_group_open(runtime, MS_FOREVER, &first.own_group));
    require(ms_group_open(runtime, MS_FOREVER, &first.other_group));
    if (!count.path->empty_wheel) {
        require(ms_scheduler_after(first.scheduler, ms_minutes(30), must_not_run, NULL, NULL));
        /* A timer thread that woke late would see the first cancels, and keep looking for more. */
        const int64_t soon = ms__clock_deadline(&runtime->timers.clock, ms_minutes(1).ns);
        while (LOAD(&runtime->timers.wake_at) < soon ||
               LOAD(&runtime->timers.wake_at) == NO_DEADLINE) {
            usleep(1000);
        }
    }

    pthread_barrier_init(&all_here, NULL, WORKERS);
    for (int i = 0; i < WORKERS; i++) {
        drivers[i] = first;
        drivers[i].next = &drivers[(i + 1) % WORKERS];
        sem_init(&drivers[i].turn, 0, i == 0);
        require(ms_group_try(first.own_group, drive, &drivers[i]));
    }
    require(ms_group_wait(first.own_group));
    /* A yield's partner may miss a turn, when another worker rescues it from this one's queue. */
    int64_t done = 0;
    for (int i = 0; i < WORKERS; i++) done += drivers[i].done;
    check(done >= OPERATIONS * 99 / 100);
    *(struct count *)result = count;
}

/* Prints the name of the function that has `code`, which may be a static one. */
static void print_function(const void *code) {
    Dl_info info;
    struct link_map *program;
    if (!dladdr1(code, &info, (void **)&program, RTLD_DL_LINKMAP)) return;
    char command[96], name[128];
    snprintf(command, sizeof command, "addr2line -f -e /proc/%d/exe %" PRIxPTR, getpid(),
             (uintptr_t)code - program->l_addr - 1);
    FILE *output = popen(command, "re"); /* NOLINT(cert-env33-c): it holds only numbers */
    if (!output) return;
    if (fscanf(output, "%127s", name) == 1) printf(", in %s", name);
    pclose(output);
}

/* True if the count is as expected. */
static bool judge(const struct path *path) {
    struct count result = count = (struct count){.path = path};
    if (!in_child(count_path, &result, sizeof result)) quit(EXIT_WRONG_RESULT, path->name);
    const struct handovers *handovers = &result.handovers;
    const double hottest = (double)handovers->on_hottest_line / OPERATIONS;
    const bool right = handovers->writes >= OPERATIONS &&
                       (path->expected != NOT_SHARED || hottest <= MOST_IF_NOT_SHARED) &&
                       (path->expected != SHARED || hottest >= LEAST_IF_SHARED);
    printf("%-10s %6.1f %9.3f %8.3f  %s\n", path->name, (double)handovers->writes / OPERATIONS,
           (double)handovers->on_all_lines / OPERATIONS, hottest, path->operation);
    if (hottest > MOST_IF_NOT_SHARED) {
        printf("%38s%d threads write one line", "", handovers->threads);
        print_function(handovers->code);
        putchar('\n');
    }
    if (!right) printf("FAILED: %s\n", path->name);
    return right;
}

int main(void) {
    printf("For each operation on %d workers: its writes, those to a line that another thread\n"
           "wrote last, and those to the hottest such line.\n\n%-10s %6s %9s %8s  operation\n",
           WORKERS, "path", "writes", "handovers", "hottest");
    bool right = true;
    for (const struct path *path = paths; path->name; path++) right &= judge(path);
    return right ? EXIT_SUCCESS : EXIT_WRONG_RESULT;
}
