/* The last worker to run out of jobs moves the clock, provided that nothing holds it and that
 * somebody from outside waits. A wait for one of the runtime's groups or schedulers counts for that
 * runtime alone. Any other wait of a plain thread counts for all, since nobody knows who will end
 * it.
 *
 * Whoever may have changed the picture sets `changed`. The worker clears it, looks, and acts only
 * if it is still clear and the other workers are asleep. A worker about to sleep reads it after
 * showing itself, so the last change is always followed by a look. */
#include "executor/virtual.h"

#include "executor/diagnostics.h"
#include "executor/inspect/dump.h"
#include "executor/io/reactor.h"
#include "executor/owner.h"
#include "executor/steal.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
    /* With no limit on the time itself, a repeating operation that nobody stops ends here. */
    MOST_JUMPS = 20000000,
    /* How long other threads get to wake a task before it is called a deadlock. */
    GRACE_NS = 1000000000,
    /* Nothing tells of a thread's end, so while only they could end a wait they are recounted. */
    RECOUNT_NS = 200000000,
};

unsigned ms__virtual_runtimes;
static struct lock lock; /* guards both lists */
static LIST_HEAD(, ms_runtime) runtimes;
static LIST_HEAD(, watcher) watchers;

/* The child of a fork has none of the parent's threads. */
static void forget_runtimes(void) {
    lock = (struct lock){0};
    LIST_INIT(&runtimes);
    LIST_INIT(&watchers);
    ms__virtual_runtimes = 0;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_runtimes);
}

static bool is_virtual(const ms_runtime *runtime) {
    return runtime->timers.clock.is_virtual;
}

void ms__virtual_enrol(ms_runtime *runtime) {
    if (!is_virtual(runtime)) return;
    ms__lock(&lock);
    runtime->virtual_time.limit = runtime->settings.time_limit;
    LIST_INSERT_HEAD(&runtimes, runtime, virtual_time.peers);
    FETCH_ADD(&ms__virtual_runtimes, 1);
    ms__unlock(&lock);
}

void ms__virtual_withdraw(ms_runtime *runtime) {
    if (!is_virtual(runtime)) return;
    ms__lock(&lock);
    LIST_REMOVE(runtime, virtual_time.peers);
    FETCH_SUB(&ms__virtual_runtimes, 1);
    ms__unlock(&lock);
}

void ms__virtual_hold(ms_runtime *runtime) {
    if (is_virtual(runtime)) FETCH_ADD(&runtime->virtual_time.holds, 1);
}

void ms__virtual_release(ms_runtime *runtime) {
    if (is_virtual(runtime)) FETCH_SUB(&runtime->virtual_time.holds, 1);
}

void ms__virtual_poke(ms_runtime *runtime) {
    (void)EXCHANGE(&runtime->virtual_time.changed, true);
    ms__notify(runtime);
}

static bool concerns(const struct watcher *watcher, const ms_runtime *runtime) {
    return !watcher->target || watcher->target == runtime;
}

static void show(struct watcher *watcher) {
    ms__lock(&lock);
    LIST_INSERT_HEAD(&watchers, watcher, peers);
    ms_runtime *runtime;
    LIST_FOREACH(runtime, &runtimes, virtual_time.peers) {
        if (concerns(watcher, runtime)) ms__virtual_poke(runtime);
    }
    ms__unlock(&lock);
}

void ms__watch_begin(struct watcher *watcher, struct strand *strand, int64_t deadline) {
    ms_runtime *own = ms__runtime_of(strand);
    const enum awaited_kind kind = strand->awaited_kind;
    ms_runtime *target =
        kind == AWAITS_OWNER || kind == AWAITS_TASK ? strand->awaited_runtime : NULL;
    *watcher =
        (struct watcher){.target = target, .has_deadline = deadline != NO_DEADLINE, .until = -1};
    if (target == own && (own || strand->awaits_nobody)) return;
    if (own && !target) return;
    watcher->held = own;
    if (own) ms__virtual_hold(own);
    watcher->strand = strand;
    show(watcher);
}

void ms__watch_end(struct watcher *watcher) {
    if (!watcher->strand) return;
    if (watcher->held) ms__virtual_release(watcher->held);
    ms__lock(&lock);
    LIST_REMOVE(watcher, peers);
    ms__unlock(&lock);
}

int ms__virtual_advance(ms_runtime *runtime, int64_t duration, const char *where) {
    struct strand *strand = ms__current();
    struct watcher watcher = {.strand = strand,
                              .target = runtime,
                              .until = ms__clock_deadline(&runtime->timers.clock, duration)};
    ms__wait_begin(strand, WAIT_CANCELLABLE, where);
    strand->awaits_nobody = true;
    show(&watcher);
    const int result = ms__wait(strand, NO_DEADLINE);
    ms__watch_end(&watcher);
    return result;
}

/* Who waits for one runtime. */
struct audience {
    unsigned count, plain_threads;
    bool targeted;            /* one of them waits for this runtime's work, with no deadline */
    struct watcher *advancer; /* with the earliest end */
};

/* Under the lock, which keeps the watchers alive. */
static struct audience audience_of(const ms_runtime *runtime) {
    struct audience audience = {0};
    struct watcher *watcher;
    LIST_FOREACH(watcher, &watchers, peers) {
        if (!concerns(watcher, runtime) || !ms__wait_is_open(watcher->strand)) continue;
        audience.count++;
        audience.plain_threads += !watcher->strand->is_fiber && !watcher->has_deadline;
        audience.targeted |= watcher->target && !watcher->has_deadline;
        if (watcher->until >= 0 &&
            (!audience.advancer || watcher->until < audience.advancer->until)) {
            audience.advancer = watcher;
        }
    }
    return audience;
}

/* Ends the waits that no task will: advances, and if `all` those with no known target too. */
static void dismiss(const ms_runtime *runtime, int verdict, bool all) {
    struct watcher *watcher;
    ms__lock(&lock);
    LIST_FOREACH(watcher, &watchers, peers) {
        if (watcher->until >= 0 ? watcher->target == runtime : all && !watcher->target) {
            ms__interrupt_with(watcher->strand, verdict);
        }
    }
    ms__unlock(&lock);
}

/* Each step is tried only when those before it have nothing left to end. False if none had. */
static bool give_up(ms_runtime *runtime, int verdict) {
    ms__dump(runtime, NULL, NULL);
    const bool ended_some =
        ms__owners_give_up(runtime, verdict) || ms__fibers_interrupt(runtime, MS_CANCELLED);
    dismiss(runtime, verdict, !ended_some);
    return ended_some;
}

static bool has_other_threads(ms_runtime *runtime, const struct audience *audience) {
    /* The folder has a link for each thread, beside "." and its own name. */
    struct stat threads;
    if (runtime->settings.self_contained) return false;
    if (stat("/proc/self/task", &threads) != 0) return true;
    return threads.st_nlink - 2 > runtime->worker_count + ms__blocking_threads(&runtime->blocking) +
                                      audience->plain_threads + (runtime->settings.watchdog != 0);
}

/* A thread may have ended a wait, and then itself, before it could be counted. A task that it woke
 * is in a queue, then with a worker, and then has set `changed`; so the looks come in that order.
 */
static bool has_moved_on(ms_runtime *runtime, const struct audience *audience) {
    ms__lock(&lock);
    bool moved = audience_of(runtime).count != audience->count || ms__any_job(runtime);
    ms__unlock(&lock);
    for (unsigned i = 0; i < runtime->worker_count; i++)
        moved |= !ms__backlog_is_empty(&runtime->workers[i].mailbox);
    return moved || LOAD(&runtime->sleeping) + 1 != runtime->worker_count ||
           LOAD(&runtime->virtual_time.changed);
}

/* No task can run and no timer is armed. Returns as ms__virtual_step(). */
static int64_t judge_deadlock(ms_runtime *runtime, const struct audience *audience) {
    struct virtual_time *time = &runtime->virtual_time;
    if (!audience->targeted && audience->plain_threads == 0) return NO_DEADLINE;
    if (ms__reactor_has_waiters(runtime)) return NO_DEADLINE;
    if (has_other_threads(runtime, audience)) {
        const int64_t now = ms__system_time(CLOCK_MONOTONIC);
        if (!audience->targeted) return now + RECOUNT_NS;
        if (!LOAD(&time->stuck_since)) STORE(&time->stuck_since, now);
        const int64_t deadline = LOAD(&time->stuck_since) + GRACE_NS;
        if (now < deadline) return deadline;
    }
    if (has_moved_on(runtime, audience)) return 0;
    ms__diagnose(runtime, "deadlock: nothing can ever wake these tasks");
    return give_up(runtime, MS_DEADLOCK) ? 0 : NO_DEADLINE;
}

static void pass_limit(ms_runtime *runtime) {
    struct virtual_time *time = &runtime->virtual_time;
    ms__diagnose(runtime, "the virtual clock reached its limit after %g s and %ju jumps",
                 (double)ms__clock_now(&runtime->timers.clock) / 1e9, (uintmax_t)time->jumps);
    /* Cleanups get as long again. */
    time->limit = ms__later(time->limit, runtime->settings.time_limit);
    time->jumps = 0;
    give_up(runtime, MS_TIME_LIMIT);
}

/* Under the lock, which it releases. */
static int64_t move_clock(ms_runtime *runtime, const struct audience *audience) {
    struct virtual_time *time = &runtime->virtual_time;
    const int64_t until = audience->advancer ? audience->advancer->until : NO_DEADLINE;
    const bool counts_jumps = !time->limit && until == NO_DEADLINE;
    const int64_t limit = time->limit ? time->limit : NO_DEADLINE;
    const bool exhausted = counts_jumps && time->jumps >= MOST_JUMPS;
    const enum jump jump = ms__timers_jump(&runtime->timers, exhausted ? 0 : MIN(until, limit));
    const bool arrived = audience->advancer && jump != JUMPED &&
                         (until == NO_DEADLINE ? jump == NOTHING_EVER : until <= limit);
    if (arrived) {
        if (until != NO_DEADLINE && until > ms__clock_now(&runtime->timers.clock)) {
            STORE(&runtime->timers.clock.virtual_now, until);
        }
        ms__wake(audience->advancer->strand, MS_OK);
    }
    ms__unlock(&lock);
    if (arrived || jump == JUMPED) {
        time->jumps += counts_jumps;
    } else if (jump == NOTHING_BY_THEN || audience->advancer) {
        pass_limit(runtime);
    } else {
        return judge_deadlock(runtime, audience);
    }
    return 0;
}

void ms__virtual_note_progress(struct worker *worker) {
    struct virtual_time *time = &worker->lane.runtime->virtual_time;
    STORE_RELAXED(&worker->work_is_sparse, true); /* searching would only delay the next jump */
    STORE(&time->stuck_since, 0);
    STORE(&time->changed, true);
}

int64_t ms__virtual_step(struct worker *worker) {
    ms_runtime *runtime = worker->lane.runtime;
    struct virtual_time *time = &runtime->virtual_time;
    (void)EXCHANGE(&time->changed, false);
    if (ms__poll_sockets(worker, OWN_SET)) {
        STORE(&time->changed, true);
        return 0;
    }
    ms__lock(&lock);
    const struct audience audience = audience_of(runtime);
    const bool can_move = audience.count > 0 && !LOAD(&time->holds) && !ms__any_job(runtime) &&
                          ms__backlog_is_empty(&worker->mailbox);
    const bool alone = LOAD(&runtime->sleeping) + 1 == runtime->worker_count;
    if (alone && !LOAD(&time->changed) && can_move) return move_clock(runtime, &audience);
    ms__unlock(&lock);
    if (!alone) STORE(&time->changed, true);
    return NO_DEADLINE;
}

bool ms__virtual_is_due(ms_runtime *runtime) {
    return LOAD(&runtime->virtual_time.changed) &&
           LOAD(&runtime->sleeping) == runtime->worker_count;
}
