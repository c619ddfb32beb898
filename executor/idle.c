/* A worker with no job of its own searches for a few microseconds, and then sleeps.
 *
 * `searching` counts those that search; `sleeping` and the `sleepers` bitmap show those that sleep.
 * A producer wakes a sleeper only if nobody searches. Whoever clears a sleeper's bit has counted it
 * as searching, and wakes it.
 *
 * No job is left while a worker sleeps. A producer pushes and then reads both counts. A searcher
 * that gives up sets its bit, leaves `searching`, and then looks at every queue again. A searcher
 * that finds a job leaves `searching` and, if it was the last, looks at every queue for the next
 * sleeper's sake. So either the producer sees a sleeper and no searcher, or a searcher sees the
 * job. A worker whose queues are private leaves out its fence, so those last looks end that first.
 *
 * There is one exception, because a wake-up costs more than most timers' jobs. A worker that has
 * fired a few timers keeps their jobs to itself if it was quick with the last ones. The timer
 * thread is then active, and looks at the queues after each of its rests.
 *
 * A CPU that has been idle for long is slow to start. So a plain thread that wakes an idle pool
 * also nudges a second sleeper, which the kernel puts on the thread's own CPU if no other is free.
 * That one starts the job sooner if the thread soon blocks. It is not claimed, so the job does not
 * wait for it. Nudges that keep coming too late become rare.
 *
 * No socket is left unwatched either. Once there is a reactor, a worker that has left `searching`
 * sleeps on it unless another does, and gives that up only after it is counted as searching again.
 * The last searcher to find a job wakes a sleeper if nobody watches. */
#include "executor/idle.h"

#include "executor/fork.h"
#include "executor/io/reactor.h"
#include "executor/steal.h"
#include "executor/timer.h"

#include <sched.h>
#include <sys/param.h>

enum {
    SEARCH_ROUNDS = 4,
    /* Each look costs the victim cache misses, and a thief that came back at once would find one
     * job at a time. This lets a batch gather. */
    ROUND_NS = 2000,
    /* While a worker passes single jobs to itself, one searcher stays on watch with naps this long,
     * so that it is not woken for each of them. A push to a lane with no worker ends the nap. */
    NAP_NS = 100000,
    /* A worker whose last wait for work was longer looks only once before it sleeps again. */
    SPARSE_NS = 100000,
    FEW_TIMERS = 8,
    QUICK_NS = 50000, /* about what a wake-up takes */
    MOST_VAIN_NUDGES = 8,
    NUDGE_AGAIN_EVERY = 32,
};

static int64_t system_now(void) {
    return ms__system_time(CLOCK_MONOTONIC);
}

static int64_t end_of_nap(int64_t deadline) {
    const int64_t end = system_now() + NAP_NS;
    return MIN(deadline, end);
}

static uint64_t *word_of(struct worker *worker) {
    return &worker->lane.runtime->sleepers[worker->lane.index / 64];
}

static uint64_t bit_of(const struct worker *worker) {
    return UINT64_C(1) << worker->lane.index % 64;
}

static bool claim(struct worker *worker) {
    if (!(FETCH_AND(word_of(worker), ~bit_of(worker)) & bit_of(worker))) return false;
    FETCH_SUB(&worker->lane.runtime->sleeping, 1);
    return true;
}

/* For a sleeper, or a spare that is off duty. The caller that succeeds has counted it as searching.
 */
static bool claim_to_search(struct worker *worker) {
    const bool claimed = (LOAD(word_of(worker)) & bit_of(worker))
                             ? claim(worker)
                             : LOAD(&worker->off_duty) && EXCHANGE(&worker->off_duty, false);
    if (claimed) FETCH_ADD(&worker->lane.runtime->searching, 1);
    return claimed;
}

static struct worker *watcher_of(ms_runtime *runtime) {
    struct reactor *reactor = LOAD(&runtime->reactor);
    return reactor ? LOAD(&reactor->watcher) : NULL;
}

/* A worker takes the watch and then reads `roused`; this does the reverse. */
static void rouse(struct worker *worker) {
    ms_runtime *runtime = worker->lane.runtime;
    (void)EXCHANGE(&worker->roused, 1);
    if (watcher_of(runtime) == worker) {
        ms__reactor_ring(LOAD(&runtime->reactor));
    } else {
        ms__futex_wake(&worker->roused);
    }
}

/* The lowest, so that a light load stays on few warm threads; but the watcher last, since it would
 * have to wake another in its place. */
static struct worker *first_sleeper(ms_runtime *runtime) {
    struct worker *watcher = watcher_of(runtime);
    struct worker *sleeper = NULL;
    for (unsigned word = 0; word < howmany(ms__worker_threads(runtime), 64); word++) {
        for (uint64_t bits = LOAD(&runtime->sleepers[word]); bits; bits &= bits - 1) {
            sleeper = &runtime->workers[word * 64 + (unsigned)__builtin_ctzll(bits)];
            if (sleeper != watcher) return sleeper;
        }
    }
    return sleeper;
}

struct worker *ms__wake_any_worker(ms_runtime *runtime) {
    for (struct worker *worker; (worker = first_sleeper(runtime));) {
        unsigned nobody = 0;
        if (!CAS(&runtime->searching, &nobody, 1)) return NULL;
        if (claim(worker)) {
            rouse(worker);
            return worker;
        }
        /* Other producers have relied on that count meanwhile, so look again on their behalf. */
        FETCH_SUB(&runtime->searching, 1);
    }
    return NULL;
}

/* Whether the worker that was just woken is the only one, and sleeps long between jobs. */
static bool wakes_slowly(const struct worker *first) {
    const ms_runtime *runtime = first->lane.runtime;
    return LOAD(&runtime->sleeping) == runtime->worker_count - 1 &&
           LOAD_RELAXED(&first->work_is_sparse) && LOAD(&first->roused);
}

static void nudge_another(ms_runtime *runtime) {
    const unsigned in_vain = FETCH_ADD(&runtime->vain_nudges, 1);
    if (in_vain >= MOST_VAIN_NUDGES && in_vain % NUDGE_AGAIN_EVERY) return;
    struct worker *second = first_sleeper(runtime);
    if (!second || second == watcher_of(runtime)) return;
    FETCH_ADD(&runtime->nudgers, 1);
    ms__futex_wake(&second->roused);
    FETCH_SUB(&runtime->nudgers, 1);
}

void ms__wake_for(struct lane *lane) {
    ms_runtime *runtime = lane->runtime;
    const struct worker *first = ms__wake_any_worker(runtime);
    const bool is_guest = !lane->worker && lane != &runtime->timer_lane;
    if (first && is_guest && wakes_slowly(first)) nudge_another(runtime);
}

bool ms__wake_worker(struct worker *worker) {
    if (!claim_to_search(worker)) return false;
    rouse(worker);
    return true;
}

void ms__stop_workers(ms_runtime *runtime) {
    (void)EXCHANGE(&runtime->stopping, true);
    for (unsigned i = 0; i < ms__worker_threads(runtime); i++)
        ms__wake_worker(&runtime->workers[i]);
}

/* Comes before a last look. False if the look may miss a job after all, as the kernel refused. */
static bool expose_queues(ms_runtime *runtime) {
    bool exposed = true;
    for (unsigned i = 0; i < ms__worker_threads(runtime); i++) {
        exposed &= ms__bias_expose(&runtime->workers[i].lane.bias);
    }
    return exposed;
}

/* By a searcher that stops. The last one passes on what it leaves behind. */
static void stop_searching(struct worker *worker, bool would_keep_jobs) {
    ms_runtime *runtime = worker->lane.runtime;
    if (FETCH_SUB(&runtime->searching, 1) > 1) return;
    const bool keeps_jobs = would_keep_jobs && ms__timers_are_active(&runtime->timers);
    if (!LOAD(&runtime->sleeping)) {
        ms__spares_watch(runtime);
    } else if (!expose_queues(runtime) || ms__any_job_but(runtime, keeps_jobs ? worker : NULL) ||
               ms__any_private_fork(runtime) || (LOAD(&runtime->reactor) && !watcher_of(runtime))) {
        ms__wake_any_worker(runtime);
    }
}

static bool is_called_for(struct worker *worker) {
    return LOAD(&worker->lane.runtime->stopping) || !ms__backlog_is_empty(&worker->mailbox);
}

/* For a sleeper that has woken unclaimed. One that has taken its nudger's CPU gives it back, since
 * the job may be long. */
static bool is_first_to_a_job(struct worker *worker) {
    ms_runtime *runtime = worker->lane.runtime;
    if (LOAD(&worker->roused)) return false;
    if (LOAD(&runtime->nudgers)) sched_yield();
    if (LOAD(&runtime->nudgers) || !ms__any_job(runtime)) return false;
    STORE_RELAXED(&runtime->vain_nudges, 0);
    return true;
}

/* The worker has shown itself as asleep or off duty. It is counted as searching again afterwards.
 */
static void block(struct worker *worker, int64_t deadline, struct reactor *reactor) {
    struct worker *nobody = NULL;
    const bool watches = reactor && CAS(&reactor->watcher, &nobody, worker);
    COUNT(&worker->counters.sleeps, 1);
    STORE(&worker->lane.lease, LANE_FREE);
    for (bool claimed = false; !LOAD(&worker->roused);) {
        if (watches ? ms__reactor_sleep(reactor, deadline, claimed)
                    : ms__futex_wait(&worker->roused, 0, deadline) && !is_first_to_a_job(worker)) {
            continue;
        }
        if (claim_to_search(worker)) break;
        claimed = true;
        deadline = NO_DEADLINE;
    }
    if (watches) (void)EXCHANGE(&reactor->watcher, NULL);
    STORE_RELAXED(&worker->roused, 0);
    ms__lane_try_lease(&worker->lane);
}

/* The caller is counted as searching before and after. False if it did not sleep after all. */
static bool sleep_until(struct worker *worker, int64_t deadline) {
    ms_runtime *runtime = worker->lane.runtime;
    FETCH_ADD(&runtime->sleeping, 1);
    FETCH_OR(word_of(worker), bit_of(worker));
    FETCH_SUB(&runtime->searching, 1);
    if (!expose_queues(runtime)) deadline = end_of_nap(deadline);
    const bool stays_up = is_called_for(worker) || ms__any_job(runtime) ||
                          ms__virtual_is_due(runtime) || ms__fork_raid(worker);
    if (stays_up && claim_to_search(worker)) return false;
    block(worker, deadline, LOAD(&runtime->reactor));
    return true;
}

/* The caller stays counted as searching, so a job that it misses only waits until the end. */
static void nap(ms_runtime *runtime, int64_t deadline) {
    STORE(&runtime->napping, 1);
    ms__futex_wait(&runtime->napping, 1, end_of_nap(deadline));
    STORE(&runtime->napping, 0);
}

void ms__end_nap(ms_runtime *runtime) {
    if (EXCHANGE(&runtime->napping, 0)) ms__futex_wake(&runtime->napping);
}

/* A spare that is no longer needed sleeps where no producer finds it. */
static void go_off_duty(struct worker *worker) {
    (void)EXCHANGE(&worker->off_duty, true);
    stop_searching(worker, false);
    if (!is_called_for(worker) || !claim_to_search(worker)) block(worker, NO_DEADLINE, NULL);
}

/* The only searcher is needed, and so is one that keeps a sleeper from being woken. */
static void let_a_round_pass(const ms_runtime *runtime) {
    const int64_t began = system_now();
    ms__make_way(began, LOAD(&runtime->searching) == 1 || LOAD(&runtime->sleeping));
    while (system_now() - began < ROUND_NS) ck_pr_stall();
}

static struct job *search(struct worker *worker, bool at_once) {
    ms_runtime *runtime = worker->lane.runtime;
    const bool crowded = LOAD(&runtime->searching) > runtime->worker_count / 2 + 1;
    const int rounds = crowded || worker->work_is_sparse ? 1 : SEARCH_ROUNDS;
    /* Only a second look can tell that a job which was left to its worker is waiting there. */
    for (int round = 0; round < rounds || (round == 1 && worker->left_a_job); round++) {
        struct job *job = ms__own_job(worker);
        if (!job && ms__poll_sockets(worker, OWN_SET)) job = ms__own_job(worker);
        if (job) return job;
        if (round > 0 || !(at_once || worker->work_is_sparse)) let_a_round_pass(runtime);
        job = ms__steal(worker);
        if (!job && ms__poll_sockets(worker, OTHER_SETS)) job = ms__own_job(worker);
        if (job) return job;
    }
    return NULL;
}

/* Does what is left when there is no job: fires timers, or else sleeps. False if it did not sleep.
 */
static bool pass_time(struct worker *worker) {
    ms_runtime *runtime = worker->lane.runtime;
    if (UNLIKELY(runtime->timers.clock.is_virtual)) {
        const int64_t deadline = ms__virtual_step(worker);
        return deadline == 0 || sleep_until(worker, deadline);
    }
    if (UNLIKELY(ms__spare_is_surplus(worker))) {
        go_off_duty(worker);
        return true;
    }
    const int64_t deadline = ms__stand_in(runtime);
    bool slept = true;
    const bool has_timers = ms__fifo_length(&runtime->timer_lane.ready);
    if (has_timers) worker->fired_at = system_now();
    if (has_timers || ms__has_sweeps(runtime) || !ms__backlog_is_empty(&worker->mailbox)) {
        STORE_RELAXED(&worker->work_is_sparse, true);
    } else if (worker->left_a_job && LOAD(&runtime->searching) == 1) {
        if (!ms__fork_raid(worker)) nap(runtime, deadline);
    } else {
        const int64_t began = system_now();
        slept = sleep_until(worker, deadline);
        STORE_RELAXED(&worker->work_is_sparse, system_now() - began > SPARSE_NS);
    }
    if (deadline != NO_DEADLINE) ms__timers_stand_down(&runtime->timers, deadline);
    return slept;
}

/* Jobs that came by another way than a steal are not in `haul`. */
static bool has_few_quick_timers(const struct worker *worker) {
    return worker->fired_at && worker->is_quick && worker->haul > 0 && worker->haul <= FEW_TIMERS;
}

/* Whether a worker that is still busy has run children since the last call. Those were over sooner
 * than the caller could wake for them, and so will the next be. But no nap watches the sockets. */
static bool has_missed_children(const ms_runtime *runtime, uint32_t *versions) {
    if (LOAD(&runtime->reactor)) return false;
    const uint32_t before = *versions;
    *versions = 0;
    for (unsigned i = 0; i < ms__worker_threads(runtime); i++)
        *versions += ms__deque_version(&runtime->workers[i].children);
    const unsigned idle = LOAD(&runtime->sleeping) + LOAD(&runtime->searching);
    return *versions != before && idle < runtime->worker_count;
}

struct job *ms__await_job(struct worker *worker) {
    ms_runtime *runtime = worker->lane.runtime;
    ms__bias_give_up(&worker->lane.bias);
    if (worker->fired_at) worker->is_quick = system_now() - worker->fired_at < QUICK_NS;
    worker->fired_at = 0;
    FETCH_ADD(&runtime->searching, 1);
    if (UNLIKELY(runtime->timers.clock.is_virtual)) ms__virtual_note_progress(worker);
    bool at_once = worker->haul == BATCH_SIZE; /* so more are likely to be waiting */
    uint32_t versions = 0;
    for (bool rested = false; !LOAD(&runtime->stopping); at_once = rested = pass_time(worker)) {
        worker->left_a_job = false;
        worker->haul = 0;
        struct job *job = search(worker, at_once);
        if (job) {
            worker->hauled_at = worker->ticks;
            if (!rested) STORE_RELAXED(&worker->work_is_sparse, false);
            stop_searching(worker, has_few_quick_timers(worker));
            if (ms__worker_threads(runtime) == 1) ms__bias_review(&worker->lane.bias);
            return job;
        }
        worker->fired_at = 0;
        worker->left_a_job |= has_missed_children(runtime, &versions) && rested;
    }
    return NULL;
}
