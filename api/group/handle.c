/* A task's handle. It is a record apart from the task's, and changes under its group's lock. */
#include "api/group/group.h"
#include "executor/unwind.h"

#include <errno.h>

struct ms_task {
    ms_group *group;
    ms_id id;
    void *value;
    ms_action_fn release_result;
    union {
        struct line joiners;        /* while UNFINISHED */
        TAILQ_ENTRY(ms_task) peers; /* afterwards */
    };
    enum { UNFINISHED, RELEASED, COMPLETED, INCOMPLETE } state; /* atomic */
    bool given;                                                 /* by ms_group_next() */
    bool handed_out;                                            /* atomic; of the value */
};
_Static_assert(sizeof(ms_task) <= TASK_RECORD_SIZE, "a handle is a task record");

void ms__handle_init(ms_task *handle, ms_group *group, ms_id id, ms_action_fn release_result) {
    *handle = (ms_task){.group = group, .id = id, .release_result = release_result};
    TAILQ_INIT(&handle->joiners);
    FETCH_ADD(&group->handles_taken, 1);
}

void ms__discard_value(struct owner *owner, ms_action_fn release_result, void *value) {
    if (release_result) ms__guard(owner, "releasing a result", release_result, value);
}

static void free_handle(ms_task *handle) {
    if (handle->state == COMPLETED && !LOAD(&handle->handed_out)) {
        ms__discard_value(NULL, handle->release_result, handle->value);
    }
    struct strand *strand = ms__current();
    struct lane *lane = ms__lane_enter(strand, handle->group->owner.runtime);
    ms__pool_give(&lane->tasks, handle);
    ms__lane_leave(strand, lane);
}

/* Under the lock. ms_group_next() no longer waits for one more handle. */
static void count_settled(ms_group *group, struct ticket **woken) {
    group->handles_settled++;
    if (TAILQ_EMPTY(&group->next_waiters)) return;
    const bool is_last = group->handles_settled == LOAD(&group->handles_taken);
    ms__line_pass_on(&group->next_waiters, is_last ? WHOLE_LINE : 1, woken, MS_OK);
}

bool ms__handle_finish(ms_task *handle, bool completed, void *value) {
    ms_group *group = handle->group;
    struct ticket *woken = NULL;
    ms__lock(&group->lock);
    const bool wanted = handle->state == UNFINISHED;
    if (wanted) {
        handle->value = value;
        ms__line_pass_on(&handle->joiners, WHOLE_LINE, &woken, MS_OK);
        TAILQ_INSERT_TAIL(&group->finished, handle, peers);
        STORE(&handle->state, completed ? COMPLETED : INCOMPLETE);
        count_settled(group, &woken);
    }
    ms__unlock(&group->lock);
    ms__ticket_resolve(woken, MS_OK);
    if (!wanted) free_handle(handle);
    return wanted;
}

void ms__handles_free(ms_group *group) {
    TAILQ_CONCAT(&group->given, &group->finished, peers);
    for (ms_task *handle = TAILQ_FIRST(&group->given), *next; handle; handle = next) {
        next = TAILQ_NEXT(handle, peers);
        free_handle(handle);
    }
}

static void await_finish(ms_task *task, const char *where) {
    ms_group *group = task->group;
    int result = MS_OK;
    ms__lock(&group->lock);
    while (task->state == UNFINISHED && result == MS_OK) {
        ms__will_await(ms__current(), AWAITS_TASK, task->id);
        result = ms__owner_wait(&group->owner, &task->joiners, &group->lock,
                                WAIT_CANCELLABLE | WAIT_JOIN, NO_DEADLINE, where);
    }
    ms__unlock(&group->lock);
}

int ms_task_join(ms_task *task, void **result) {
    const int error = task ? ms__owner_check_outside(&task->group->owner, __func__) : -EINVAL;
    if (error) return ms__note_result(error);
    if (LOAD(&task->state) == UNFINISHED) await_finish(task, __func__);
    if (LOAD(&task->state) != COMPLETED) ms__group_settle(task->group, false, __func__);
    if (LOAD(&task->state) != COMPLETED) return ms__group_answer(task->group, false);
    if (result) {
        *result = task->value;
        if (task->release_result) STORE(&task->handed_out, true);
    }
    return ms__note_result(MS_OK);
}

ms_id ms_task_id(const ms_task *task) {
    return task ? task->id : 0;
}

void ms_task_release(ms_task *task) {
    if (!task) return;
    ms_group *group = task->group;
    struct ticket *woken = NULL;
    ms__lock(&group->lock);
    const bool finished = task->state != UNFINISHED;
    if (finished) {
        TAILQ_REMOVE(task->given ? &group->given : &group->finished, task, peers);
    } else {
        STORE(&task->state, RELEASED);
        count_settled(group, &woken);
    }
    ms__unlock(&group->lock);
    ms__ticket_resolve(woken, MS_OK);
    if (finished) free_handle(task);
}

int ms_group_next(ms_group *group, ms_task **task) {
    int result = group && task ? ms__owner_check_outside(&group->owner, __func__) : -EINVAL;
    if (result) return result;
    ms__lock(&group->lock);
    while (TAILQ_EMPTY(&group->finished) && result == MS_OK) {
        result = group->handles_settled == LOAD(&group->handles_taken)
                     ? MS_END_OF_STREAM
                     : ms__owner_wait(&group->owner, &group->next_waiters, &group->lock,
                                      WAIT_CANCELLABLE | WAIT_JOIN, NO_DEADLINE, __func__);
    }
    ms_task *first = TAILQ_FIRST(&group->finished);
    if (first) {
        TAILQ_REMOVE(&group->finished, first, peers);
        TAILQ_INSERT_TAIL(&group->given, first, peers);
        first->given = true;
        *task = first;
    }
    ms__unlock(&group->lock);
    return first ? MS_OK : result;
}
