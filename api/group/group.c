/* Opening, stopping, joining and closing a group. */
#include "api/group/group.h"

#include "api/runtime.h"
#include "executor/diagnostics.h"
#include "executor/unwind.h"

#include <errno.h>
#include <stdlib.h>

static ms_group *group_of(struct owner *owner) {
    return CONTAINER(owner, ms_group, owner);
}

static struct failure *worst_failure(ms_group *group) {
    const enum rank worst = LOAD(&group->worst);
    return worst == RANK_NONE ? NULL : &group->failures[worst - 1];
}

/* Takes `failure` if it outranks what the group has. */
static void keep(ms_group *group, enum rank rank, struct failure *failure) {
    ms__lock(&group->lock);
    if (rank > group->worst && !group->settled) {
        group->failures[rank - 1] = *failure;
        *failure = (struct failure){0};
        STORE(&group->worst, rank);
    }
    ms__unlock(&group->lock);
}

void ms__group_note_stop(ms_group *group) {
    if (ms__group_has_noted_stop(group)) return;
    const int cause = ms__cause_of_stop(group);
    struct failure failure = ms__failure_make(MS_STATUS_CANCELLED, cause, NULL);
    keep(group, ms__rank_of_stop(cause), &failure);
}

void ms__group_record(ms_group *group, struct failure *failure) {
    if (ms__cause_of_stop(group) != MS_CANCELLED) ms__group_note_stop(group);
    keep(group, failure->view.status == MS_STATUS_CRASHED ? RANK_CRASHED : RANK_FAILED, failure);
    ms__scope_cancel(&group->owner.scope);
    if (failure->view.status == MS_STATUS_CRASHED) {
        ms__diagnose(group->owner.runtime, "task %ju crashed too: %s",
                     (uintmax_t)failure->view.operation, failure->view.message);
    }
    ms__failure_clear(failure, &group->owner);
}

static void fix_answer(ms_group *group) {
    if (LOAD(&group->settled)) return;
    ms__lock(&group->lock);
    ms__timeout_drop(&group->timeout);
    STORE(&group->settled, true);
    ms__unlock(&group->lock);
}

void ms__group_settle(ms_group *group, bool seal, const char *where) {
    struct count *count = &group->owner.count;
    if (ms__strand_cancelled(ms__current()) ||
        ms__count_await(count, seal, WAIT_CANCELLABLE, NO_DEADLINE, where) != MS_OK) {
        ms_group_cancel(group);
        ms__count_await(count, seal, WAIT_SHIELDED, NO_DEADLINE, where);
    }
    fix_answer(group);
}

int ms__group_answer(ms_group *group, bool hand_over) {
    struct failure *failure = worst_failure(group);
    if (!failure) return ms__note_result(MS_OK);
    const bool crashed = failure->view.status == MS_STATUS_CRASHED;
    if (crashed) STORE(&group->fault_observed, true);
    const int result = crashed ? MS_CRASHED : failure->view.cause;
    if (hand_over) {
        ms__set_last_failure(ms__current(), failure);
    } else {
        struct failure copy = ms__failure_copy(&failure->view);
        ms__set_last_failure(ms__current(), &copy);
    }
    return result;
}

static void on_cancel(struct owner *owner) {
    ms__places_close(&group_of(owner)->places);
}

static void stop(struct owner *owner) {
    if (ms__count_is_over(&owner->count)) return;
    STORE(&group_of(owner)->closing, true);
    ms__scope_cancel(&owner->scope);
}

static bool conclude(struct owner *owner) {
    fix_answer(group_of(owner));
    return LOAD(&group_of(owner)->cut_short);
}

static bool take_fault(struct owner *owner, char **text) {
    ms_group *group = group_of(owner);
    if (LOAD(&group->worst) != RANK_CRASHED || EXCHANGE(&group->fault_observed, true)) return false;
    *text = strdup(worst_failure(group)->view.message);
    return true;
}

static void free_group(struct owner *owner) {
    ms_group *group = group_of(owner);
    ms__handles_free(group);
    for (unsigned i = 0; i < group->worst; i++) ms__failure_clear(&group->failures[i], NULL);
    free(group);
}

static const struct owner_kind group_kind = {.name = "group",
                                             .on_cancel = on_cancel,
                                             .stop = stop,
                                             .conclude = conclude,
                                             .take_fault = take_fault,
                                             .free = free_group,
                                             .note_ending = ms__group_note_ending};

int ms_group_open(ms_runtime *runtime, ms_duration timeout, ms_group **opened) {
    if (!opened) return -EINVAL;
    if (timeout.ns < 0) return ms__misuse(runtime, __func__, "the timeout is negative");
    const int error = ms__runtime_resolve(&runtime);
    if (error) return error;
    ms_group *group = malloc(sizeof *group);
    if (!group) return -ENOMEM;
    explicit_bzero(group, sizeof *group); /* gcc would turn memset into a slow string instruction */
    group->time_allowed = timeout.ns;
    group->needs_timeout_start = timeout.ns != NO_DEADLINE;
    if (!ms__timeout_reserve(&group->timeout, runtime, &group->owner.scope, timeout.ns)) {
        free(group);
        return -ENOMEM;
    }
    ms__group_init_roles(group);
    TAILQ_INIT(&group->finished);
    TAILQ_INIT(&group->given);
    TAILQ_INIT(&group->next_waiters);
    ms__places_init(&group->places, &group->owner, MS_UNBOUNDED);
    ms__count_init(&group->owner.count, NULL, 0);
    ms__owner_open(&group->owner, runtime, &group_kind, false);
    /* Now, or one thread's task could run while another thread's start is still expiring it. */
    if (timeout.ns == 0) ms__group_start_timeout(group);
    *opened = group;
    return MS_OK;
}

int ms_group_set_limit(ms_group *group, size_t limit) {
    if (!group || limit == 0) return -EINVAL;
    ms__places_set_limit(&group->places, limit);
    STORE(&group->has_limit, limit != MS_UNBOUNDED);
    return MS_OK;
}

static int join(ms_group *group, bool seal_now, const char *where) {
    const int error = group ? ms__owner_check_outside(&group->owner, where) : -EINVAL;
    if (error) return ms__note_result(error);
    if (seal_now) ms__count_seal(&group->owner.count);
    ms__group_settle(group, true, where);
    return ms__group_answer(group, false);
}

int ms_group_wait(ms_group *group) {
    return join(group, false, __func__);
}

int ms_group_join(ms_group *group) {
    return join(group, true, __func__);
}

void ms_group_cancel(ms_group *group) {
    if (!group || LOAD(&group->settled)) return;
    struct failure failure = ms__failure_make(MS_STATUS_CANCELLED, MS_CANCELLED, NULL);
    keep(group, RANK_CANCELLED, &failure);
    ms__scope_cancel(&group->owner.scope);
}

void ms_group_fail(ms_group *group, int code) {
    if (!group || code == MS_OK) return;
    struct failure failure = ms__failure_of_error(ms__current(), code, 0);
    ms__group_record(group, &failure);
}

const ms_failure *ms_group_failure(ms_group *group) {
    if (!group) return NULL;
    if (ms__owner_cancelled(&group->owner) && !ms__count_is_zero(&group->owner.count)) {
        ms__group_note_stop(group);
    }
    const struct failure *failure = worst_failure(group);
    return failure ? &failure->view : NULL;
}

int ms_group_close(ms_group *group) {
    return group ? ms__owner_close(&group->owner, false, __func__) : -EINVAL;
}

void ms_group_destroy(ms_group *group) {
    if (!group) return;
    if (group->is_lent) {
        ms__misuse(group->owner.runtime, __func__, "ms_with_group() destroys its group itself");
    } else {
        ms__owner_close(&group->owner, true, __func__);
    }
}
