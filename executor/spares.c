#include "executor/spares.h"

#include "executor/worker.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { LOOK_EVERY_NS = 10000000 };

static bool all_are_busy(ms_runtime *runtime) {
    return !LOAD(&runtime->sleeping) && !LOAD(&runtime->searching);
}

void ms__spares_watch(ms_runtime *runtime) {
    struct spares *spares = &runtime->spares;
    if (LOAD(&spares->watching) || EXCHANGE(&spares->watching, true)) return;
    ms__chore_arm(&spares->chore, runtime, LOOK_EVERY_NS);
}

bool ms__spare_is_surplus(const struct worker *worker) {
    const struct worker *covered = LOAD(&worker->vitals.covers);
    return covered && LOAD_RELAXED(&covered->ticks) != LOAD(&worker->vitals.ticks_of_cover);
}

/* A thread that only waits for a CPU uses none either. Where /proc cannot tell, a needless spare is
 * the smaller harm. */
static bool is_runnable(pid_t thread_id) {
    char text[128];
    (void)snprintf(text, sizeof text, "/proc/self/task/%d/stat", thread_id);
    const int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    const ssize_t length = read(file, text, sizeof text);
    close(file);
    const char *name_end = length > 2 ? memrchr(text, ')', (size_t)length - 2) : NULL;
    return name_end && name_end[2] == 'R';
}

static bool needs_spare(struct worker *worker) {
    struct vitals *vitals = &worker->vitals;
    const unsigned ticks = LOAD_RELAXED(&worker->ticks);
    if (ticks != vitals->ticks) {
        vitals->ticks = ticks;
        vitals->cpu_time = 0;
        vitals->has_spare = false;
        return false;
    }
    clockid_t clock;
    if (vitals->has_spare || LOAD(&worker->off_duty) ||
        pthread_getcpuclockid(worker->thread, &clock)) {
        return false;
    }
    const int64_t before = vitals->cpu_time;
    vitals->cpu_time = ms__system_time(clock);
    const pid_t thread_id = LOAD(&vitals->thread_id);
    return vitals->cpu_time == before && thread_id && !is_runnable(thread_id);
}

static void assign(struct worker *spare, struct worker *stuck) {
    STORE(&spare->vitals.ticks_of_cover, stuck->vitals.ticks);
    STORE(&spare->vitals.covers, stuck);
}

static bool find_spare(ms_runtime *runtime, struct worker *stuck) {
    const unsigned threads = ms__worker_threads(runtime);
    for (unsigned i = runtime->worker_count; i < threads; i++) {
        struct worker *spare = &runtime->workers[i];
        if (!LOAD(&spare->off_duty)) continue;
        assign(spare, stuck);
        ms__wake_worker(spare);
        return true;
    }
    if (threads == runtime->worker_count + runtime->settings.spare_workers) return false;
    struct worker *spare = &runtime->workers[threads];
    if (runtime->workers_initialised == threads) ms__worker_init(spare, runtime, threads);
    assign(spare, stuck);
    STORE(&runtime->worker_threads, threads + 1);
    if (ms__worker_start(spare) == MS_OK) return true;
    STORE(&runtime->worker_threads, threads);
    return false;
}

static void look(struct alarm *alarm) {
    ms_runtime *runtime = CONTAINER(alarm, ms_runtime, spares.chore.alarm);
    struct spares *spares = &runtime->spares;
    ms__lock(&spares->lock);
    const unsigned threads = LOAD(&runtime->stopping) ? 0 : ms__worker_threads(runtime);
    if (all_are_busy(runtime)) {
        for (unsigned i = 0; i < threads; i++) {
            struct worker *worker = &runtime->workers[i];
            if (needs_spare(worker)) worker->vitals.has_spare = find_spare(runtime, worker);
        }
    }
    ms__unlock(&spares->lock);
    /* The last searcher stops and then reads `watching`; this does the reverse. */
    (void)EXCHANGE(&spares->watching, false);
    if (all_are_busy(runtime)) ms__spares_watch(runtime);
}

void ms__spares_init(ms_runtime *runtime) {
    ms__chore_init(&runtime->spares.chore, runtime, look);
    runtime->spares.watching = runtime->settings.spare_workers == 0;
}
