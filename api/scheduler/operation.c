/* An accepted operation: how it waits, runs, is cancelled and ends. */
#include "api/scheduler/scheduler.h"

#include <stdlib.h>

_Static_assert(sizeof(struct operation) <= TASK_RECORD_SIZE, "an operation is a task record");

static ms_scheduler *scheduler_of(const struct task *task) {
    return CONTAINER(task->job.role->owner, ms_scheduler, owner);
}

struct operation *ms__operation_of(const struct id_entry *entry) {
    void *slot = ms__slot_of(entry);
    return ms__id_state(entry) & STATE_BEGUN ? (void *)((struct fiber *)slot)->task : slot;
}

/* Whoever makes this true then visits the table, so reading it under an entry's lock misses
 * neither. */
static bool must_not_run(const ms_scheduler *scheduler, const struct operation *operation) {
    return ms__owner_cancelled(&scheduler->owner) ||
           (operation->plan.repeats && ms__count_is_sealed(&scheduler->owner.count));
}

/* Only a queue that overflows uses a task's link. Until then it holds the id's block, made odd. */
static void note_block(struct task *task, struct id_block *block) {
    STORE_RELAXED(&task->job.link.next, (void *)((char *)block + 1));
}

static struct id_block *noted_block(const struct task *task) {
    char *link = (char *)LOAD_RELAXED(&task->job.link.next);
    return (uintptr_t)link % 2 ? (void *)(link - 1) : NULL;
}

static ALWAYS_INLINE struct id_entry lock_entry_of(struct task *task) {
    struct id_table *table = &scheduler_of(task)->table;
    struct id_block *block = noted_block(task);
    if (LIKELY(block)) return ms__ids_lock_in(table, block, task->id);
    const struct id_entry entry = ms__ids_lock(table, task->id);
    if (!entry.block) __builtin_unreachable(); /* it is listed */
    note_block(task, entry.block);
    return entry;
}

void ms__operation_schedule(ms_scheduler *scheduler, struct lane *lane,
                            const struct id_entry *entry, struct operation *operation,
                            int64_t delay) {
    ms__set_slot(entry, operation);
    note_block(&operation->task, entry->block);
    if (delay == 0 || must_not_run(scheduler, operation)) {
        ms__submit(lane, &operation->task.job);
    } else {
        ms__arm_after(lane, operation->timer, delay, TIMER_SUBMITS_JOB, &operation->task.job);
    }
}

static int run_unlisted(struct task *task, struct fiber *fiber) {
    const struct operation *operation = (struct operation *)task;
    fiber->scope.seen = operation->epoch;
    if (ms__scope_cancelled(&fiber->scope)) return MS_CANCELLED;
    return operation->plan.function(operation->plan.arg);
}

static int run_listed(struct task *task, struct fiber *fiber) {
    const struct operation *operation = (struct operation *)task;
    ms_scheduler *scheduler = scheduler_of(task);
    const struct id_entry entry = lock_entry_of(task);
    fiber->scope.seen = LOAD(&scheduler->owner.scope.cancels) & ~(uint32_t)SCOPE_CANCELLED;
    const bool runs = !(ms__id_state(&entry) & STATE_CANCEL) && !must_not_run(scheduler, operation);
    ms__change_id_state(&entry, runs ? STATE_BEGUN : STATE_CANCEL, 0);
    if (runs) ms__set_slot(&entry, fiber);
    ms__ids_unlock(&entry);
    return runs ? operation->plan.function(operation->plan.arg) : MS_CANCELLED;
}

/* What the operation still owns once it has ended. */
struct remains {
    struct extras *own, *evicted;
};

/* False if memory has run out. */
static bool leave_recipe(struct lane *lane, const struct id_entry *entry,
                         const struct operation *operation) {
    struct recipe *recipe = ms__pool_take(&lane->small);
    if (!recipe) return false;
    *recipe = (struct recipe){operation->plan, ms__extras_of(&operation->task)};
    if (recipe->extras) FETCH_ADD(&recipe->extras->references, 1);
    ms__set_slot(entry, recipe);
    return true;
}

/* Gives a listed operation its final status and frees its records, under the entry's lock. Its
 * timer is idle: it was never armed, or it has handed the operation over. */
static struct remains end(ms_scheduler *scheduler, struct lane *lane, const struct id_entry *locked,
                          struct operation *operation, ms_status status) {
    struct id_entry *entry = &(struct id_entry){locked->shard, locked->block, locked->index, true};
    struct remains remains = {ms__extras_of(&operation->task), NULL};
    const uint8_t state = ms__id_state(entry);
    if (scheduler->has_limit && !(state & STATE_KEEP_PLACE)) ms__places_give(&scheduler->places);
    ms__tally(scheduler, lane, status);
    if (operation->timer) ms__pool_give(&lane->small, operation->timer);
    const bool remembered = !(state & STATE_ANONYMOUS) && scheduler->history.limit > 0;
    const bool can_restart = remembered && operation->task.job.role == &scheduler->scheduled_role;
    if (!can_restart || !leave_recipe(lane, entry, operation)) ms__ids_vacate(entry);
    if (remembered) {
        ms__set_id_state(entry, status);
        remains.evicted = ms__history_add(scheduler, lane, entry);
    } else {
        ms__ids_forget(entry);
    }
    ms__pool_give(&lane->tasks, operation);
    return remains;
}

__attribute__((flatten)) bool ms__operation_cancel(ms_scheduler *scheduler, struct lane *lane,
                                                   const struct id_entry *entry) {
    const uint8_t state = ms__id_state(entry);
    if (state & STATE_CANCEL) return false;
    ms__set_id_state(entry, state | STATE_CANCEL);
    if (state & STATE_BEGUN) {
        ms__scope_cancel(&((struct fiber *)ms__slot_of(entry))->scope);
        return false;
    }
    struct operation *operation = ms__slot_of(entry);
    if (!operation->timer || !ms__disarm(lane, operation->timer)) return false;
    operation->timer = NULL;
    /* Users' callbacks, its own or an evicted operation's, need a task to run in. */
    if (operation->task.traits ||
        (ms__history_evicts(&scheduler->history) && LOAD(&scheduler->has_extras))) {
        ms__submit(lane, &operation->task.job);
        return false;
    }
    end(scheduler, lane, entry, operation, MS_STATUS_CANCELLED);
    return true;
}

static ms_status status_for(const struct ending *ending, bool cancelled) {
    if (ending->how == FAULTED || ending->how == NO_STACK) return MS_STATUS_CRASHED;
    if (cancelled) return MS_STATUS_CANCELLED;
    return ending->result == MS_OK ? MS_STATUS_SUCCEEDED : MS_STATUS_FAILED;
}

static bool needs_report(const struct ending *ending, bool cancelled) {
    return ending->result != MS_OK && (ending->result != MS_CANCELLED || !cancelled);
}

/* True if a repeating operation will run again. Admission is its check for a close. */
static bool repeat(ms_scheduler *scheduler, struct lane *lane, const struct id_entry *entry,
                   struct operation *operation) {
    if (!ms__owner_admit(&scheduler->owner, lane)) return false;
    const struct extras *extras = ms__extras_of(&operation->task);
    ms__change_id_state(entry, 0, STATE_BEGUN);
    ms__operation_schedule(scheduler, lane, entry, operation,
                           extras ? extras->interval : (int64_t)operation->plan.delay);
    return true;
}

static void wake_restarters(ms_scheduler *scheduler, ms_id id) {
    ms__lock(&scheduler->restarters_lock);
    struct restarter *restarter;
    LIST_FOREACH(restarter, &scheduler->restarters, others) {
        if (restarter->id != id) continue;
        restarter->id = 0;
        ms__wake(restarter->strand, MS_OK);
    }
    ms__unlock(&scheduler->restarters_lock);
}

/* True if the queue has taken the failure. */
static bool queue_report(ms_scheduler *scheduler, struct lane *lane, struct failure *failure) {
    struct report *report = scheduler->reports.reporter ? malloc(sizeof *report) : NULL;
    if (!report) return false;
    report->failure = *failure;
    if (ms__reports_add(&scheduler->reports, lane, report)) return true;
    free(report);
    return false;
}

/* Unlocks the entry. */
static void finish_locked(struct operation *operation, const struct id_entry *entry,
                          struct strand *strand, struct ending *ending) {
    ms_scheduler *scheduler = scheduler_of(&operation->task);
    const ms_id id = operation->task.id;
    const bool cancelled = ending->cancelled || (ms__id_state(entry) & STATE_CANCEL);
    ms_status status = status_for(ending, cancelled);
    if (status == MS_STATUS_SUCCEEDED && operation->plan.repeats) {
        if (repeat(scheduler, strand->lane, entry, operation)) {
            ms__ids_unlock(entry);
            return;
        }
        status = MS_STATUS_CANCELLED;
    }
    struct failure failure;
    bool untold = needs_report(ending, cancelled);
    if (untold) {
        failure = ms__failure_of_ending(strand, id, ending);
        if (scheduler->reports.reporter) ms__change_id_state(entry, 0, STATE_ANONYMOUS);
    }
    const struct remains remains = end(scheduler, strand->lane, entry, operation, status);
    if (untold) untold = !queue_report(scheduler, strand->lane, &failure);
    ms__ids_unlock(entry);

    if (untold) ms__reports_log(&scheduler->reports, &failure);
    if (remains.own || remains.evicted) {
        ms__extras_tell_done(remains.own, &scheduler->owner, id, status);
        ms__extras_drop(remains.own, &scheduler->owner);
        ms__extras_drop(remains.evicted, &scheduler->owner);
    }
    if (LOAD(&scheduler->restarting)) wake_restarters(scheduler, id);
}

__attribute__((flatten)) static void finish_listed(struct task *task, struct strand *strand,
                                                   struct ending *ending) {
    const struct id_entry entry = lock_entry_of(task);
    finish_locked((struct operation *)task, &entry, strand, ending);
}

/* A reporter may ask for the status of the id that it gets, so the operation is listed after all.
 */
static bool list_late(ms_scheduler *scheduler, struct operation *operation, struct strand *strand,
                      struct ending *ending) {
    struct id_entry entry;
    struct id_source *source = &ms__stripe_of(scheduler, strand->lane)->ids;
    if (!scheduler->reports.reporter || !ms__ids_issue(&scheduler->table, source, &entry))
        return false;
    ms__set_id_state(&entry, MS_STATUS_RUNNING);
    operation->task.id = ms__id_of(&entry);
    operation->timer = NULL;
    finish_locked(operation, &entry, strand, ending);
    return true;
}

static void finish_unlisted(struct task *task, struct strand *strand, struct ending *ending) {
    ms_scheduler *scheduler = scheduler_of(task);
    const bool untold = UNLIKELY(needs_report(ending, ending->cancelled));
    if (untold && list_late(scheduler, (struct operation *)task, strand, ending)) return;
    if (scheduler->has_limit) ms__places_give(&scheduler->places);
    ms__tally(scheduler, strand->lane, status_for(ending, ending->cancelled));
    if (untold) {
        struct failure failure = ms__failure_of_ending(strand, task->id, ending);
        ms__reports_log(&scheduler->reports, &failure);
    }
    if (task->traits) ms__extras_drop(ms__extras_of(task), &scheduler->owner);
    ms__pool_give(&strand->lane->tasks, task);
}

static void prefetch_listed(const struct task *task) {
    const struct id_block *block = noted_block(task);
    if (block) ms__ids_warm(block, task->id);
}

void ms__scheduler_init_roles(ms_scheduler *scheduler) {
    scheduler->unlisted_role =
        (struct role){&scheduler->owner, run_unlisted, finish_unlisted, NULL};
    scheduler->immediate_role =
        (struct role){&scheduler->owner, run_listed, finish_listed, prefetch_listed};
    scheduler->scheduled_role = scheduler->immediate_role;
}
