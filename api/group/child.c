/* A group's task, from its start to its finish. */
#include "api/group/group.h"
#include "executor/unwind.h"

#include <errno.h>
#include <stdlib.h>

struct child {
    struct call_task call;
    ms_task *handle;
    bool has_place, has_value;
};
_Static_assert(sizeof(struct child) <= TASK_RECORD_SIZE, "a child is a task record");

/* Whether only its group needs to learn how it ends. */
static bool is_plain(const struct child *child) {
    return !child->call.task.traits && !child->handle && !child->has_place;
}

static int run_for_value(struct task *task, struct fiber *fiber) {
    struct child *child = (struct child *)task;
    if (ms__scope_cancelled(&fiber->scope)) return MS_CANCELLED;
    child->call.value = child->call.function(child->call.arg);
    child->has_value = true;
    return MS_OK;
}

static int run_for_error(struct task *task, struct fiber *fiber) {
    const struct child *child = (struct child *)task;
    const ms_operation_fn operation = child->call.operation;
    void *arg = child->call.arg;
    if (is_plain(child)) ms__shed_record(fiber);
    return ms__scope_cancelled(&fiber->scope) ? MS_CANCELLED : operation(arg);
}

/* Whether the group is closing, and has yet to learn that this left a task unfinished. */
static bool must_mark_cut_short(const ms_group *group) {
    return LOAD(&group->closing) && !LOAD(&group->cut_short);
}

/* For a task that did not complete. */
static ms_status stop_group(ms_group *group, ms_id id, struct strand *strand,
                            struct ending *ending) {
    if (must_mark_cut_short(group)) STORE(&group->cut_short, true);
    if (ms__was_cut_short(ending)) {
        ms__group_note_stop(group);
        return MS_STATUS_CANCELLED;
    }
    struct failure failure = ms__failure_of_ending(strand, id, ending);
    const ms_status status = failure.view.status;
    ms__group_record(group, &failure);
    return status;
}

/* The callbacks come before the handle, so that a join returns after them. */
static void finish(struct task *task, struct strand *strand, struct ending *ending) {
    struct child *child = (struct child *)task;
    struct owner *owner = task->job.role->owner;
    ms_group *group = CONTAINER(owner, ms_group, owner);
    const bool completed = ending->result == MS_OK && !ending->cancelled;
    const ms_status status =
        completed ? MS_STATUS_SUCCEEDED : stop_group(group, task->id, strand, ending);
    if (child->has_place) ms__places_give(&group->places);
    struct extras *extras = ms__extras_of(task);
    const ms_action_fn release_result = extras && child->has_value ? extras->release_result : NULL;
    const bool offered = completed && child->handle;
    ms__extras_tell_done(extras, owner, task->id, status);
    if (!offered) ms__discard_value(owner, release_result, child->call.value);
    ms__extras_drop(extras, owner);
    if (child->handle && !ms__handle_finish(child->handle, completed, child->call.value) &&
        offered) {
        ms__discard_value(owner, release_result, child->call.value);
    }
    ms__pool_give(&strand->lane->tasks, child);
}

void ms__group_note_ending(struct owner *owner, struct fiber *fiber, struct ending ending) {
    ms_group *group = CONTAINER(owner, ms_group, owner);
    stop_group(group, fiber->id, &fiber->strand, &ending);
    if (LOAD(&owner->has_noted_cancel) || !ms__try_lock(&owner->scope.lock)) return;
    STORE(&owner->has_noted_cancel, ms__owner_cancelled(owner) && ms__group_has_noted_stop(group) &&
                                        !must_mark_cut_short(group));
    ms__unlock(&owner->scope.lock);
}

void ms__group_init_roles(ms_group *group) {
    group->value_role = (struct role){&group->owner, run_for_value, finish, NULL};
    group->plain_role = (struct role){&group->owner, NULL, finish, NULL};
    group->try_role = (struct role){&group->owner, run_for_error, finish, NULL};
}

enum { SEALED = 1 }; /* beside the results, which are not positive */

static ALWAYS_INLINE int queue_on(struct lane *lane, ms_group *group, const struct child *model,
                                  ms_task **handle) {
    struct child *child = ms__pool_take(&lane->tasks);
    if (UNLIKELY(!child)) return -ENOMEM;
    ms_task *record = handle ? ms__pool_take(&lane->tasks) : NULL;
    const bool has_records = !handle || record;
    if (UNLIKELY(!has_records || !ms__owner_admit(&group->owner, lane))) {
        if (record) ms__pool_give(&lane->tasks, record);
        ms__pool_give(&lane->tasks, child);
        return has_records ? SEALED : -ENOMEM;
    }
    /* Field by field: a copy of the whole would wait for the model's stores. */
    child->call.task.job.role = model->call.task.job.role;
    child->call.task.traits = model->call.task.traits;
    child->call.value = model->call.value;
    child->call.arg = model->call.arg;
    child->has_place = model->has_place;
    child->has_value = false;
    child->call.task.id = ms__lane_take_id(lane);
    child->handle = record;
    if (record) {
        const struct extras *extras = ms__extras_of(&child->call.task);
        ms__handle_init(record, group, child->call.task.id, extras ? extras->release_result : NULL);
        *handle = record;
    }
    ms__group_start_timeout(group);
    ms__submit_child(lane, &child->call.task.job);
    return MS_OK;
}

static NOINLINE int refuse(ms_group *group, struct traits *traits, bool has_place, int error,
                           const char *where) {
    free(traits);
    if (has_place) ms__places_give(&group->places);
    if (error != SEALED) return error;
    return ms__misuse(group->owner.runtime, where, "the group has been joined or closed");
}

static ALWAYS_INLINE int start(ms_group *group, struct child *model, int64_t patience,
                               ms_task **handle, const char *where) {
    int error = MS_OK;
    if (UNLIKELY(LOAD(&group->has_limit)) && !ms__count_is_sealed(&group->owner.count)) {
        error = ms__places_take(&group->places, patience, where);
        model->has_place = !error;
        /* A task of a stopped group will not run, and so needs no place. */
        if (error && ms__owner_cancelled(&group->owner)) error = MS_OK;
    }
    if (LIKELY(!error)) {
        if (model->call.task.job.role == &group->value_role && !handle && is_plain(model))
            model->call.task.job.role = &group->plain_role;
        struct strand *strand = ms__current();
        struct lane *lane = ms__lane_enter(strand, group->owner.runtime);
        error = queue_on(lane, group, model, handle);
        ms__lane_leave(strand, lane);
    }
    return error ? refuse(group, model->call.task.traits, model->has_place, error, where) : MS_OK;
}

int ms_group_start(ms_group *group, ms_task_fn function, void *arg, ms_task **task) {
    if (!group || !function) return -EINVAL;
    struct child model = {
        .call = {.task.job.role = &group->value_role, .function = function, .arg = arg}};
    return start(group, &model, NO_DEADLINE, task, __func__);
}

int ms_group_try(ms_group *group, ms_operation_fn operation, void *arg) {
    if (!group || !operation) return -EINVAL;
    struct child model = {
        .call = {.task.job.role = &group->try_role, .operation = operation, .arg = arg}};
    return start(group, &model, NO_DEADLINE, NULL, __func__);
}

static int start_with(ms_group *group, const ms_start_options *options, struct child *model,
                      ms_task **task, const char *where) {
    static const ms_start_options defaults = MS_START_OPTIONS_INIT;
    if (!options) options = &defaults;
    if (options->struct_size != sizeof *options || !ms__start_options_in_range(options) ||
        options->delay.ns || options->interval.ns ||
        (options->release_result && model->call.task.job.role == &group->try_role)) {
        return -EINVAL;
    }
    struct extras *extras;
    if (!ms__extras_make(options, group->owner.runtime, model->call.arg, &extras)) return -ENOMEM;
    model->call.task.traits = (struct traits *)extras;
    return start(group, model, options->admission_wait.ns, task, where);
}

int ms_group_submit(ms_group *group, const ms_start_options *options, ms_task_fn function,
                    void *arg, ms_task **task) {
    if (!group || !function) return -EINVAL;
    struct child model = {
        .call = {.task.job.role = &group->value_role, .function = function, .arg = arg}};
    return start_with(group, options, &model, task, __func__);
}

int ms_group_try_with(ms_group *group, const ms_start_options *options, ms_operation_fn operation,
                      void *arg) {
    if (!group || !operation) return -EINVAL;
    struct child model = {
        .call = {.task.job.role = &group->try_role, .operation = operation, .arg = arg}};
    return start_with(group, options, &model, NULL, __func__);
}
