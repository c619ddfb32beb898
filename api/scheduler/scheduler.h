/* A scheduler's state, for the files of this folder.
 *
 * An operation is listed in the id table, unless it starts at once and nobody is told its id. All
 * that happens to a listed one happens under its entry's lock, where its slot shows how far it has
 * come:
 *
 *     RUNNING           the operation; its timer is armed, or it is in a run queue
 *     RUNNING | BEGUN   the fiber that runs it
 *     a final status    its recipe if it can restart, else nothing
 *
 * So a cancel either comes before the end and decides the status, or finds a final one. The end
 * frees the place, evicts from the history and queues the report before it unlocks, so whoever sees
 * a final status sees those too. Locks nest as: this scheduler's scope, an entry, an operation's
 * scope. */
#ifndef MS_API_SCHEDULER_SCHEDULER_H
#define MS_API_SCHEDULER_SCHEDULER_H

#include "api/extras.h"
#include "api/scheduler/ids.h"
#include "api/scheduler/reports.h"
#include "executor/places.h"
#include "executor/timer.h"

#include <mstasks/scheduler.h>

/* An entry's state: an ms_status, and while that is RUNNING these flags. */
enum {
    STATE_STATUS = 7,
    STATE_BEGUN = 8,
    STATE_CANCEL = 16,
    STATE_ANONYMOUS = 32,  /* nobody has its id, so it leaves no history */
    STATE_KEEP_PLACE = 64, /* a restart takes over its place */
};

struct plan {
    ms_operation_fn function;
    void *arg;
    uint64_t delay : 63; /* before the first run */
    uint64_t repeats : 1;
};

struct operation {
    struct task task;
    struct plan plan;
    union {
        struct timer *timer; /* if listed; NULL if it needs none, or it was disarmed */
        uint32_t epoch;      /* if not: the scheduler's, when it was accepted */
    };
};

struct recipe {
    struct plan plan;
    struct extras *extras;
};

/* The ids of finished operations, oldest first, if their number is limited. */
struct history {
    size_t limit;
    size_t first, length, capacity;
    ms_id *ring;
};

/* What the threads whose lanes map to it write. */
struct scheduler_stripe {
    OWN_LINE struct id_source ids;
    /* Atomic: how many operations reached each status, from RUNNING on. Only the worker with this
     * stripe's index writes the second, so it needs no atomic step. */
    uint64_t reached[MS_STATUS_CRASHED], reached_on_worker[MS_STATUS_CRASHED];
    struct lock lock;
    LIST_HEAD(, drain_call) drain_calls; /* under `lock` */
};

struct restarter {
    LIST_ENTRY(restarter) others;
    ms_id id;
    struct strand *strand;
};

struct ms_scheduler {
    struct role unlisted_role, immediate_role, scheduled_role;
    struct scheduler_stripe *stripes;
    bool has_limit;
    bool has_extras;     /* atomic */
    bool has_repeats;    /* atomic; set before such an operation is admitted */
    unsigned restarting; /* atomic; the length of `restarters` */
    struct owner owner;

    OWN_LINE struct places places;
    uint64_t rejected;               /* atomic */
    OWN_LINE struct history history; /* under the table's lock, which is then only one */
    struct reports reports;
    struct lock restarters_lock;
    LIST_HEAD(, restarter) restarters;
    int64_t drain_time;
    struct timeout drain;
    bool closed_on_work; /* the close began while operations were running */
    struct id_table table;
};

static inline struct scheduler_stripe *ms__stripe_of(ms_scheduler *scheduler,
                                                     const struct lane *lane) {
    return &scheduler->stripes[lane->index & scheduler->owner.count.stripe_mask];
}

/* It is a full fence for RUNNING. */
static inline void ms__tally(ms_scheduler *scheduler, const struct lane *lane, ms_status status) {
    struct scheduler_stripe *stripe = ms__stripe_of(scheduler, lane);
    const unsigned index = status - MS_STATUS_RUNNING;
    if (status != MS_STATUS_RUNNING && lane->worker &&
        lane->index <= scheduler->owner.count.stripe_mask) {
        STORE(&stripe->reached_on_worker[index], stripe->reached_on_worker[index] + 1);
    } else {
        FETCH_ADD(&stripe->reached[index], 1);
    }
}

static inline bool ms__scheduler_is_closed(const ms_scheduler *scheduler) {
    return ms__count_is_sealed(&scheduler->owner.count) || ms__owner_cancelled(&scheduler->owner);
}

/* drain.c. Cancels each ms_scheduler_until_drain() in progress, once the scheduler is closed. */
void ms__drain_calls_end(ms_scheduler *scheduler);

/* operation.c */
void ms__scheduler_init_roles(ms_scheduler *scheduler);
/* Arms or queues a listed operation, under its entry's lock. */
void ms__operation_schedule(ms_scheduler *scheduler, struct lane *lane,
                            const struct id_entry *entry, struct operation *operation,
                            int64_t delay);
/* Cancels a running one under its entry's lock. True if that has finished it, so that the caller
 * must retire its count after unlocking. */
bool ms__operation_cancel(ms_scheduler *scheduler, struct lane *lane, const struct id_entry *entry);
/* The operation of a running entry. */
struct operation *ms__operation_of(const struct id_entry *entry);

/* history.c. It runs under the entry's lock, and returns extras to drop after unlocking. */
struct extras *ms__history_add(ms_scheduler *scheduler, struct lane *lane,
                               const struct id_entry *entry);
/* Drops every recipe, once nothing runs. */
void ms__history_close(ms_scheduler *scheduler);

static inline bool ms__history_evicts(const struct history *history) {
    return history->limit != 0 && history->limit != MS_UNBOUNDED;
}

#endif
