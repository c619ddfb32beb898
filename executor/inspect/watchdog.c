/* Names a task that holds a worker for too long. It has a thread of its own, because it calls the
 * host's diagnostics, which the timer thread must not, and because a virtual clock has no timer
 * thread.
 *
 * It looks a few times in each limit while any worker is busy, and otherwise sleeps. It says
 * ASLEEP and then looks at the workers; a worker shows itself as busy and then reads that. */
#include "executor/diagnostics.h"
#include "executor/worker.h"
#include "lib/escape.h"
#include "lib/thread.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

enum { LOOKS_PER_LIMIT = 4, SHORTEST_PAUSE_NS = 100000 };
enum { AWAKE, ASLEEP, STOPPING };

/* What it knows of one worker. */
struct suspect {
    uint64_t progress;
    int64_t since; /* 0 if it was idle */
    bool named;
};

static uint64_t progress_of(const struct worker *worker) {
    return LOAD_RELAXED(&worker->ticks) + LOAD_RELAXED(&worker->counters.lone_yields);
}

static void accuse(struct worker *worker, struct suspect *suspect, int64_t now) {
    ms_runtime *runtime = worker->lane.runtime;
    if (!ms__try_lock(&runtime->inspection.looking)) return;
    const struct sighting task = ms__sight(worker);
    ms__unlock(&runtime->inspection.looking);
    if (!task.id || progress_of(worker) != suspect->progress) return;
    suspect->named = true;
    char name[sizeof task.name * ESCAPE_GROWTH];
    ms__escape(name, sizeof name, task.name, ESCAPE_QUOTED);
    ms__diagnose(runtime, "task %ju \"%s\" has held worker %u for %.3f s", (uintmax_t)task.id, name,
                 worker->lane.index, (double)(now - suspect->since) / 1e9);
}

/* True if any worker is busy. */
static bool look(ms_runtime *runtime) {
    bool any = false;
    for (unsigned i = 0; i < ms__worker_threads(runtime); i++) {
        struct worker *worker = &runtime->workers[i];
        struct suspect *suspect = &runtime->inspection.watchdog.suspects[i];
        const bool busy = ms__is_busy(&worker->counters);
        const int64_t before = ms__system_time(CLOCK_MONOTONIC);
        const uint64_t progress = progress_of(worker);
        any |= busy;
        if (!busy || !suspect->since || progress != suspect->progress) {
            *suspect =
                (struct suspect){progress, busy ? ms__system_time(CLOCK_MONOTONIC) : 0, false};
        } else if (!suspect->named && before - suspect->since >= runtime->settings.watchdog) {
            accuse(worker, suspect, before);
        }
    }
    return any;
}

static bool change(struct watchdog *watchdog, uint32_t from, uint32_t to) {
    return CAS(&watchdog->state, &from, to);
}

static void *watch(void *arg) {
    ms_runtime *runtime = arg;
    struct watchdog *watchdog = &runtime->inspection.watchdog;
    const int64_t pause = MAX(runtime->settings.watchdog / LOOKS_PER_LIMIT, SHORTEST_PAUSE_NS);
    while (LOAD(&watchdog->state) != STOPPING) {
        if (!look(runtime) && change(watchdog, AWAKE, ASLEEP)) {
            if (!look(runtime)) ms__futex_wait(&watchdog->state, ASLEEP, NO_DEADLINE);
            change(watchdog, ASLEEP, AWAKE);
            look(runtime);
        }
        ms__futex_wait(&watchdog->state, AWAKE, ms__later(ms__system_time(CLOCK_MONOTONIC), pause));
    }
    return NULL;
}

void ms__watchdog_wake(ms_runtime *runtime) {
    struct watchdog *watchdog = &runtime->inspection.watchdog;
    ms__fence(); /* being busy before the read of `state`; see watch() */
    if (LOAD(&watchdog->state) == ASLEEP && change(watchdog, ASLEEP, AWAKE))
        ms__futex_wake(&watchdog->state);
}

int ms__watchdog_start(ms_runtime *runtime) {
    struct watchdog *watchdog = &runtime->inspection.watchdog;
    if (!runtime->settings.watchdog) return MS_OK;
    const size_t count = (size_t)runtime->worker_count + runtime->settings.spare_workers;
    watchdog->suspects = calloc(count, sizeof *watchdog->suspects);
    if (!watchdog->suspects) return -ENOMEM;
    const int error = ms__thread_start(&watchdog->thread, "ms-watchdog", watch, runtime);
    watchdog->has_thread = !error;
    return error;
}

void ms__watchdog_stop(ms_runtime *runtime) {
    struct watchdog *watchdog = &runtime->inspection.watchdog;
    if (watchdog->has_thread) {
        STORE(&watchdog->state, STOPPING);
        ms__futex_wake(&watchdog->state);
        pthread_join(watchdog->thread, NULL);
    }
    free(watchdog->suspects);
}
