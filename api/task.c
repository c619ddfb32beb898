#include "api/task.h"

#include "api/runtime.h"
#include "executor/park.h"

#include <mstasks/defer.h>
#include <mstasks/task.h>
#include <sched.h>
#include <unistd.h>

NOINLINE void ms_yield_now(void) {
    struct strand *strand = ms__running;
    if (LIKELY(strand)) {
        ms__yield(strand);
    } else {
        sched_yield();
    }
}

bool ms_is_cancelled(void) {
    return ms__strand_cancelled(ms__current());
}

void ms_check_cancelled(void) {
    ms__unwind_if_cancelled(ms__current());
}

int ms__run_call(struct call *call, ms_operation_fn operation, void *arg, int if_expired) {
    struct strand *strand = call->scope.strand;
    const uint32_t fail_count = strand->fail_count;
    struct ending ending = ms__call_run(call, false, operation, arg);
    const bool cancelled = ending.result == MS_CANCELLED && ms__scope_cancelled(&call->scope);
    if (cancelled && LOAD(&call->timeout.expired) && !ms__strand_cancelled(strand)) {
        ending.result = if_expired;
    }
    return ms__note_ending(strand, &ending, cancelled, fail_count);
}

int ms_with_timeout(ms_duration timeout, ms_operation_fn operation, void *arg) {
    if (!operation || timeout.ns < 0) return ms__note_result(-EINVAL);
    if (timeout.ns == 0) return ms__note_result(MS_TIMEOUT);
    ms_runtime *runtime = NULL;
    const int error = timeout.ns == NO_DEADLINE ? MS_OK : ms__runtime_resolve(&runtime);
    if (error) return ms__note_result(error);
    struct call call;
    ms__call_enter(&call, ms__current(), SCOPE_CALL, NULL);
    if (!ms__timeout_reserve(&call.timeout, runtime, &call.scope, timeout.ns)) {
        ms__call_leave(&call);
        return ms__note_result(-ENOMEM);
    }
    ms__timeout_start(&call.timeout, timeout.ns);
    return ms__run_call(&call, operation, arg, MS_TIMEOUT);
}

int ms_shielded(ms_operation_fn operation, void *arg) {
    if (!operation) return ms__note_result(-EINVAL);
    struct call call;
    ms__call_enter(&call, ms__current(), SCOPE_SHIELD, NULL);
    return ms__run_call(&call, operation, arg, MS_TIMEOUT);
}

int *ms_private_errno(void) {
    return ms__errno();
}

void ms_private_close(void *fd) {
    if ((intptr_t)fd >= 0) close((int)(intptr_t)fd);
}
