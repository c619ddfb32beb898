#include "tests/support/caller.h"

#include "executor/wait.h"
#include "tests/support/harness.h"

static int make_call(ms_group *scope, void *arg) {
    struct caller *caller = arg;
    caller->scope = scope;
    STORE(&caller->strand, ms__current());
    caller->result = caller->operation(caller->arg);
    STORE(&caller->returned, true);
    WAIT_UNTIL(LOAD(&caller->dismissed)); /* so that the scope and the strand stay valid */
    return MS_OK;
}

static void *run_caller(void *caller) {
    const int result = ms_with_group(MS_FOREVER, make_call, caller);
    CHECK(result == MS_OK || result == MS_CANCELLED);
    return NULL;
}

void caller_start(struct caller *caller, size_t index, ms_operation_fn operation, void *arg) {
    *caller = (struct caller){.operation = operation, .arg = arg};
    if (test_in_task == (index % 2 == 0)) {
        REQUIRE_OK(ms_group_open(test_runtime, MS_FOREVER, &caller->task));
        REQUIRE_OK(ms_group_start(caller->task, run_caller, caller, NULL));
    } else {
        caller->thread = start_thread(run_caller, caller);
    }
    WAIT_UNTIL(caller_waits(caller) || LOAD(&caller->returned));
}

bool caller_waits(struct caller *caller) {
    const struct strand *strand = LOAD(&caller->strand);
    return strand && ms__is_waiting(strand);
}

void caller_cancel(struct caller *caller) {
    ms_group_cancel(caller->scope);
}

int caller_join(struct caller *caller) {
    WAIT_UNTIL(LOAD(&caller->returned));
    STORE(&caller->dismissed, true);
    if (caller->task) {
        CHECK_OK(ms_group_join(caller->task));
        ms_group_destroy(caller->task);
    } else {
        join_thread(caller->thread);
    }
    return caller->result;
}
