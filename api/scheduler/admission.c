/* Accepting or refusing an operation: start, after, every, submit and restart. */
#include "api/scheduler/scheduler.h"

#include <errno.h>
#include <stdlib.h>

struct request {
    struct recipe recipe;
    bool scheduled; /* it has a delay or an interval, and so can restart */
    ms_id *id;
};

static int reject(ms_scheduler *scheduler, int error) {
    FETCH_ADD(&scheduler->rejected, 1);
    return error;
}

static ALWAYS_INLINE bool list(ms_scheduler *scheduler, struct lane *lane,
                               struct operation *operation, const struct request *request,
                               bool anonymous) {
    const struct plan *plan = &request->recipe.plan;
    const bool timed = plan->delay || plan->repeats;
    operation->timer = timed ? ms__timer_take(&lane->small) : NULL;
    if (timed && !operation->timer) return false;
    struct id_entry entry;
    if (!ms__ids_issue(&scheduler->table, &ms__stripe_of(scheduler, lane)->ids, &entry)) {
        if (timed) ms__pool_give(&lane->small, operation->timer);
        return false;
    }
    operation->task.job.role =
        request->scheduled ? &scheduler->scheduled_role : &scheduler->immediate_role;
    operation->task.id = ms__id_of(&entry);
    if (request->id) *request->id = operation->task.id;
    ms__set_id_state(&entry, MS_STATUS_RUNNING | (anonymous ? STATE_ANONYMOUS : 0));
    ms__tally(scheduler, lane, MS_STATUS_RUNNING);
    ms__operation_schedule(scheduler, lane, &entry, operation, (int64_t)plan->delay);
    ms__ids_unlock(&entry);
    return true;
}

/* The caller has a place and a count for it. False if memory has run out. */
static inline bool launch(ms_scheduler *scheduler, struct lane *lane,
                          const struct request *request) {
    struct operation *operation = ms__pool_take(&lane->tasks);
    if (UNLIKELY(!operation)) return false;
    struct extras *extras = request->recipe.extras;
    operation->task.traits = (struct traits *)extras;
    operation->plan = request->recipe.plan;
    const bool anonymous = !request->id && !(extras && extras->on_done);
    if (request->scheduled || !anonymous) {
        if (list(scheduler, lane, operation, request, anonymous)) return true;
        ms__pool_give(&lane->tasks, operation);
        return false;
    }
    operation->task.job.role = &scheduler->unlisted_role;
    operation->task.id = ms__lane_take_id(lane);
    operation->epoch = LOAD(&scheduler->owner.scope.cancels) & ~(uint32_t)SCOPE_CANCELLED;
    ms__tally(scheduler, lane, MS_STATUS_RUNNING);
    ms__submit(lane, &operation->task.job);
    return true;
}

/* The caller has a place for it, which is given back on an error. */
static inline int admit(ms_scheduler *scheduler, const struct request *request) {
    struct strand *strand = ms__current();
    struct lane *lane = ms__lane_enter(strand, scheduler->owner.runtime);
    if (request->recipe.plan.repeats && !LOAD(&scheduler->has_repeats)) {
        STORE(&scheduler->has_repeats, true);
        ms__fence(); /* before admission reads the seal; a close does the reverse */
    }
    int error = MS_CLOSED;
    if (LIKELY(!ms__owner_cancelled(&scheduler->owner) &&
               ms__owner_admit(&scheduler->owner, lane))) {
        error = launch(scheduler, lane, request) ? MS_OK : -ENOMEM;
        if (UNLIKELY(error)) ms__owner_retire(&scheduler->owner, lane, 1);
    }
    ms__lane_leave(strand, lane);
    if (LIKELY(!error)) return MS_OK;
    if (scheduler->has_limit) ms__places_give(&scheduler->places);
    return reject(scheduler, error);
}

static inline int accept(ms_scheduler *scheduler, const struct request *request, int64_t patience,
                         const char *where) {
    if (scheduler->has_limit) {
        const int error = ms__places_take(&scheduler->places, patience, where);
        if (error) return reject(scheduler, ms__scheduler_is_closed(scheduler) ? MS_CLOSED : error);
    }
    return admit(scheduler, request);
}

static struct plan plan_of(ms_operation_fn function, void *arg, int64_t delay, bool repeats) {
    return (struct plan){function, arg, (uint64_t)delay & INT64_MAX, repeats};
}

__attribute__((flatten)) int ms_scheduler_start(ms_scheduler *scheduler, ms_operation_fn operation,
                                                void *arg, ms_id *id) {
    if (!scheduler || !operation) return MS_INVALID_INPUT;
    const struct request request = {{plan_of(operation, arg, 0, false), NULL}, false, id};
    return accept(scheduler, &request, 0, __func__);
}

__attribute__((flatten)) int ms_scheduler_after(ms_scheduler *scheduler, ms_duration delay,
                                                ms_operation_fn operation, void *arg, ms_id *id) {
    if (!scheduler || !operation || delay.ns < 0) return MS_INVALID_INPUT;
    const struct request request = {{plan_of(operation, arg, delay.ns, false), NULL}, true, id};
    return accept(scheduler, &request, 0, __func__);
}

int ms_scheduler_every(ms_scheduler *scheduler, ms_duration interval, ms_operation_fn operation,
                       void *arg, ms_id *id) {
    if (!scheduler || !operation || interval.ns <= 0) return MS_INVALID_INPUT;
    const struct request request = {{plan_of(operation, arg, interval.ns, true), NULL}, true, id};
    return accept(scheduler, &request, 0, __func__);
}

int ms_scheduler_submit(ms_scheduler *scheduler, const ms_start_options *options,
                        ms_operation_fn operation, void *arg, ms_id *id) {
    if (!options) return ms_scheduler_start(scheduler, operation, arg, id);
    if (options->struct_size != sizeof *options) return -EINVAL;
    if (!scheduler || !operation || !ms__start_options_in_range(options) ||
        options->release_result) {
        return MS_INVALID_INPUT;
    }
    const int64_t delay = options->delay.ns ? options->delay.ns : options->interval.ns;
    struct request request = {
        {plan_of(operation, arg, delay, options->interval.ns), NULL}, delay, id};
    struct extras **extras = &request.recipe.extras;
    if (!ms__extras_make(options, scheduler->owner.runtime, arg, extras))
        return reject(scheduler, -ENOMEM);
    if (*extras && !LOAD(&scheduler->has_extras)) STORE(&scheduler->has_extras, true);
    const int error = accept(scheduler, &request, options->admission_wait.ns, __func__);
    if (error) free(*extras);
    return error;
}

/* Copies the recipe of a locked entry, with a reference to its extras. False if it has none. */
static bool copy_recipe(const ms_scheduler *scheduler, const struct id_entry *entry,
                        struct recipe *recipe) {
    if (!entry->block || !ms__slot_of(entry)) return false;
    if ((ms__id_state(entry) & STATE_STATUS) == MS_STATUS_RUNNING) {
        const struct operation *operation = ms__operation_of(entry);
        if (operation->task.job.role != &scheduler->scheduled_role) return false;
        *recipe = (struct recipe){operation->plan, ms__extras_of(&operation->task)};
    } else {
        *recipe = *(struct recipe *)ms__slot_of(entry);
    }
    if (recipe->extras) FETCH_ADD(&recipe->extras->references, 1);
    return true;
}

static void set_restarting(ms_scheduler *scheduler, struct restarter *restarter, bool waiting) {
    ms__lock(&scheduler->restarters_lock);
    if (waiting) {
        LIST_INSERT_HEAD(&scheduler->restarters, restarter, others);
    } else {
        LIST_REMOVE(restarter, others);
    }
    FETCH_ADD(&scheduler->restarting, waiting ? 1U : -1U);
    ms__unlock(&scheduler->restarters_lock);
}

/* Cancels and joins a locked, running entry, and unlocks it. True if its place is the caller's. */
static bool stop_for_restart(ms_scheduler *scheduler, const struct id_entry *entry,
                             const char *where) {
    struct strand *strand = ms__current();
    const ms_id id = ms__id_of(entry);
    struct restarter restarter = {.id = id, .strand = strand};
    const bool has_place = !(ms__id_state(entry) & STATE_KEEP_PLACE);
    ms__change_id_state(entry, STATE_KEEP_PLACE, 0);
    struct lane *lane = ms__lane_enter(strand, scheduler->owner.runtime);
    const bool finished = ms__operation_cancel(scheduler, lane, entry);
    if (!finished) {
        ms__wait_begin(strand, WAIT_SHIELDED, where);
        set_restarting(scheduler, &restarter, true);
    }
    ms__ids_unlock(entry);
    if (finished) ms__owner_retire(&scheduler->owner, lane, 1);
    ms__lane_leave(strand, lane);
    if (!finished) {
        strand->awaited_runtime = scheduler->owner.runtime;
        ms__will_await(strand, AWAITS_TASK, id);
        ms__wait(strand, NO_DEADLINE);
        set_restarting(scheduler, &restarter, false);
    }
    return has_place;
}

static int restart(ms_scheduler *scheduler, ms_id id, ms_id *fresh, const char *where) {
    struct request request = {.scheduled = true, .id = fresh};
    const struct id_entry entry = ms__ids_lock(&scheduler->table, id);
    const bool known = copy_recipe(scheduler, &entry, &request.recipe);
    bool has_place = false;
    if (known && (ms__id_state(&entry) & STATE_STATUS) == MS_STATUS_RUNNING) {
        has_place = stop_for_restart(scheduler, &entry, where);
    } else {
        ms__ids_unlock(&entry);
    }
    if (!known) return MS_INVALID_INPUT;
    const int error =
        has_place ? admit(scheduler, &request) : accept(scheduler, &request, 0, where);
    if (error) ms__extras_drop(request.recipe.extras, &scheduler->owner);
    return error;
}

int ms_scheduler_restart(ms_scheduler *scheduler, ms_id id, ms_id *fresh) {
    if (!scheduler) return MS_INVALID_INPUT;
    const int misused = ms__owner_check_outside(&scheduler->owner, __func__);
    if (misused) return misused;
    /* This count makes a close wait for the release that a refused restart may have to call. */
    if (ms__scheduler_is_closed(scheduler) || !ms__count_admit(&scheduler->owner.count, 0, 1))
        return reject(scheduler, MS_CLOSED);
    const int error = restart(scheduler, id, fresh, __func__);
    ms__count_retire(&scheduler->owner.count, 0, 1);
    return error;
}
