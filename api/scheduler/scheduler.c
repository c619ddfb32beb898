/* Opening, asking, cancelling and closing a scheduler. */
#include "api/scheduler/scheduler.h"

#include "api/runtime.h"
#include "executor/unwind.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

/* Beside the workers', for the timer thread and a few plain threads. */
enum { EXTRA_STRIPES = 6, MOST_STRIPES = 128 };

static ms_scheduler *scheduler_of(struct owner *owner) {
    return CONTAINER(owner, ms_scheduler, owner);
}

struct sweep {
    ms_scheduler *scheduler;
    struct lane *lane;
    bool only_between_runs;
    uint64_t finished;
};

static void cancel_entry(const struct id_entry *entry, void *arg) {
    struct sweep *sweep = arg;
    const uint8_t state = entry->block ? ms__id_state(entry) : 0;
    if ((state & STATE_STATUS) != MS_STATUS_RUNNING) return;
    if (sweep->only_between_runs &&
        ((state & STATE_BEGUN) || !ms__operation_of(entry)->plan.repeats)) {
        return;
    }
    sweep->finished += ms__operation_cancel(sweep->scheduler, sweep->lane, entry);
}

/* Cancels the listed operation `id`, or if that is 0 all of them. */
static inline void cancel_listed(ms_scheduler *scheduler, ms_id id, bool only_between_runs) {
    struct strand *strand = ms__current();
    struct lane *lane = ms__lane_enter(strand, scheduler->owner.runtime);
    struct sweep sweep = {scheduler, lane, only_between_runs, 0};
    if (id) {
        const struct id_entry entry = ms__ids_lock(&scheduler->table, id);
        cancel_entry(&entry, &sweep);
        ms__ids_unlock(&entry);
    } else if (ms_scheduler_count(scheduler).running > 0) {
        /* One that is not counted yet has still to look at the scheduler's state. */
        ms__ids_visit(&scheduler->table, cancel_entry, &sweep);
    }
    if (sweep.finished) ms__owner_retire(&scheduler->owner, lane, sweep.finished);
    ms__lane_leave(strand, lane);
}

__attribute__((flatten)) void ms_scheduler_cancel(ms_scheduler *scheduler, ms_id id) {
    if (scheduler && id) cancel_listed(scheduler, id, false);
}

void ms_scheduler_cancel_all(ms_scheduler *scheduler) {
    if (!scheduler) return;
    ms__scope_cancel_tasks(&scheduler->owner.scope);
    cancel_listed(scheduler, 0, false);
}

ms_status ms_scheduler_status(ms_scheduler *scheduler, ms_id id) {
    if (!scheduler) return MS_STATUS_UNKNOWN;
    const struct id_entry entry = ms__ids_lock(&scheduler->table, id);
    const ms_status status = entry.block ? ms__id_state(&entry) & STATE_STATUS : MS_STATUS_UNKNOWN;
    ms__ids_unlock(&entry);
    return status;
}

static uint64_t count_reached(const ms_scheduler *scheduler, ms_status status) {
    uint64_t sum = 0;
    for (unsigned i = 0; i <= scheduler->owner.count.stripe_mask; i++) {
        const struct scheduler_stripe *stripe = &scheduler->stripes[i];
        sum += LOAD(&stripe->reached[status - MS_STATUS_RUNNING]) +
               LOAD(&stripe->reached_on_worker[status - MS_STATUS_RUNNING]);
    }
    return sum;
}

ms_scheduler_counts ms_scheduler_count(ms_scheduler *scheduler) {
    ms_scheduler_counts counts = {0};
    if (!scheduler) return counts;
    counts.succeeded = count_reached(scheduler, MS_STATUS_SUCCEEDED);
    counts.failed = count_reached(scheduler, MS_STATUS_FAILED);
    counts.cancelled = count_reached(scheduler, MS_STATUS_CANCELLED);
    counts.crashed = count_reached(scheduler, MS_STATUS_CRASHED);
    /* Read last, so that it covers every operation counted above. */
    counts.running = count_reached(scheduler, MS_STATUS_RUNNING) - counts.succeeded -
                     counts.failed - counts.cancelled - counts.crashed;
    counts.rejected = LOAD(&scheduler->rejected);
    counts.queued_reports = LOAD_RELAXED(&scheduler->reports.length);
    return counts;
}

static uint64_t count_unfinished(struct owner *owner) {
    return ms_scheduler_count(scheduler_of(owner)).running;
}

static void on_cancel(struct owner *owner) {
    ms__places_close(&scheduler_of(owner)->places);
    cancel_listed(scheduler_of(owner), 0, false);
    ms__drain_calls_end(scheduler_of(owner));
}

static void stop(struct owner *owner) {
    ms_scheduler *scheduler = scheduler_of(owner);
    /* This count keeps another closer from concluding meanwhile. */
    if (!ms__count_admit(&owner->count, 0, 1)) return;
    if (ms__count_seal(&owner->count)) {
        scheduler->closed_on_work = ms_scheduler_count(scheduler).running > 0;
        ms__places_close(&scheduler->places);
        if (scheduler->drain_time && LOAD(&scheduler->has_repeats))
            cancel_listed(scheduler, 0, true);
        ms__timeout_start(&scheduler->drain, scheduler->drain_time);
        ms__drain_calls_end(scheduler);
    }
    ms__count_retire(&owner->count, 0, 1);
}

static bool conclude(struct owner *owner) {
    ms_scheduler *scheduler = scheduler_of(owner);
    ms__timeout_drop(&scheduler->drain);
    ms__history_close(scheduler);
    return scheduler->closed_on_work;
}

static void free_scheduler(struct owner *owner) {
    ms_scheduler *scheduler = scheduler_of(owner);
    ms__ids_destroy(&scheduler->table);
    free(scheduler->history.ring);
    free(scheduler);
}

static const struct owner_kind scheduler_kind = {.name = "scheduler",
                                                 .on_cancel = on_cancel,
                                                 .stop = stop,
                                                 .conclude = conclude,
                                                 .free = free_scheduler,
                                                 .count_unfinished = count_unfinished};

/* One zeroed block holds the scheduler, both kinds of stripe and the name. */
static ms_scheduler *allocate(const ms_runtime *runtime, const char *name) {
    unsigned stripes = 1;
    while (stripes < runtime->worker_count + EXTRA_STRIPES && stripes < MOST_STRIPES) stripes *= 2;
    const size_t name_size = strlen(name) + 1;
    const size_t size = sizeof(ms_scheduler) +
                        stripes * (sizeof(struct scheduler_stripe) + sizeof(struct count_stripe));
    ms_scheduler *scheduler =
        aligned_alloc(CACHE_LINE, size + howmany(name_size, CACHE_LINE) * CACHE_LINE);
    if (!scheduler) return NULL;
    memset(scheduler, 0, size);
    scheduler->owner.name = memcpy((char *)scheduler + size, name, name_size);
    scheduler->stripes = (void *)(scheduler + 1);
    ms__count_init(&scheduler->owner.count, (void *)(scheduler->stripes + stripes), stripes);
    return scheduler;
}

int ms_scheduler_open(ms_runtime *runtime, const ms_scheduler_options *options,
                      ms_scheduler **opened) {
    static const ms_scheduler_options defaults = MS_SCHEDULER_OPTIONS_INIT;
    if (!options) options = &defaults;
    if (options->struct_size != sizeof *options) return -EINVAL;
    if (!opened || options->limit == 0) return MS_INVALID_INPUT;
    if (options->drain.ns < 0) return ms__misuse(runtime, __func__, "the drain is negative");
    const int error = ms__runtime_resolve(&runtime);
    if (error) return error;
    ms_scheduler *scheduler = allocate(runtime, options->name ? options->name : "");
    if (!scheduler) return -ENOMEM;
    if (!ms__timeout_reserve(&scheduler->drain, runtime, &scheduler->owner.scope,
                             options->drain.ns)) {
        free(scheduler);
        return -ENOMEM;
    }
    scheduler->drain_time = options->drain.ns;
    scheduler->has_limit = options->limit != MS_UNBOUNDED;
    scheduler->history.limit = options->history_limit;
    scheduler->reports.reporter = options->reporter;
    scheduler->reports.arg = options->reporter_arg;
    scheduler->reports.limit = options->limit;
    ms__scheduler_init_roles(scheduler);
    ms__places_init(&scheduler->places, &scheduler->owner, options->limit);
    ms__reports_init(&scheduler->reports, &scheduler->owner);
    ms__ids_init(&scheduler->table, ms__history_evicts(&scheduler->history));
    ms__owner_open(&scheduler->owner, runtime, &scheduler_kind, options->detached);
    *opened = scheduler;
    return MS_OK;
}

void ms_scheduler_shutdown(ms_scheduler *scheduler) {
    if (scheduler) stop(&scheduler->owner);
}

int ms_scheduler_close(ms_scheduler *scheduler) {
    if (!scheduler) return MS_INVALID_INPUT;
    const int error = ms__owner_close(&scheduler->owner, false, __func__);
    return error ? error : LOAD(&scheduler->owner.verdict);
}

void ms_scheduler_destroy(ms_scheduler *scheduler) {
    if (scheduler) ms__owner_close(&scheduler->owner, true, __func__);
}
