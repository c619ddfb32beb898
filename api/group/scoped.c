/* Groups that last for one call. */
#include "api/group/group.h"
#include "executor/unwind.h"

#include <errno.h>
#include <mstasks/defer.h>

static void take_back(ms_group *group) {
    group->is_lent = false;
    ms_group_destroy(group);
}

struct body {
    int (*function)(ms_group *group, void *arg);
    ms_group *group;
    void *arg;
};

static int call_body(void *arg) {
    const struct body *body = arg;
    return body->function(body->group, body->arg);
}

static void run_body(struct body *body) {
    ms_group *group = body->group;
    struct strand *strand = ms__current();
    const uint32_t fail_count = strand->fail_count;
    struct call call;
    ms__call_enter(&call, strand, SCOPE_CALL, &group->owner.scope);
    const struct ending ending = ms__call_run(&call, false, call_body, body);
    if (ending.result == MS_OK) return;
    if (ending.result == MS_CANCELLED && ms__owner_cancelled(&group->owner)) {
        ms__group_note_stop(group);
        return;
    }
    struct failure failure = ms__failure_of_call(strand, &ending, fail_count);
    ms__group_record(group, &failure);
}

int ms_with_group(ms_duration timeout, int (*body)(ms_group *group, void *arg), void *arg) {
    ms_group *group = NULL;
    const int error = body ? ms_group_open(NULL, timeout, &group) : -EINVAL;
    if (error) return ms__note_result(error);
    struct ms_private_cleanup on_unwind;
    ms_private_cleanup_push(&on_unwind, (ms_action_fn)take_back, group);
    group->is_lent = true;
    ms__group_start_timeout(group);
    run_body(&(struct body){body, group, arg});
    ms__current()->cleanups = on_unwind.outer;
    ms__group_settle(group, true, __func__);
    const int result = ms__group_answer(group, true);
    take_back(group);
    return result;
}

struct run {
    ms_operation_fn operation;
    void *arg;
    bool succeeded;
};

static int call_operation(void *arg) {
    struct run *run = arg;
    const int result = run->operation(run->arg);
    run->succeeded = result == MS_OK;
    return result;
}

int ms_run(ms_runtime *runtime, ms_operation_fn operation, void *arg) {
    ms_group *group = NULL;
    int result = operation ? ms_group_open(runtime, MS_FOREVER, &group) : -EINVAL;
    struct run run = {operation, arg, false};
    if (result == MS_OK) result = ms_group_try(group, call_operation, &run);
    if (result == MS_OK) ms__group_settle(group, true, __func__);
    /* What an operation has acquired is not lost to a cancel that came too late for it. */
    const bool succeeded = run.succeeded && LOAD(&group->worst) < RANK_FAILED;
    result = result || succeeded ? ms__note_result(result) : ms__group_answer(group, true);
    ms_group_destroy(group);
    return result;
}
