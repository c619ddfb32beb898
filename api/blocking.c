#include "executor/locals.h"
#include "executor/unwind.h"
#include "executor/wait.h"

#include <mstasks/task.h>

struct request {
    struct errand errand;
    ms_operation_fn operation;
    void *arg;
    struct strand *caller;
    struct ending ending;
    struct failure failure; /* unless it succeeded */
    int error_number;
};

/* On a plain thread, under the caller's cancellation. */
static void perform(struct request *request, struct scope *scope) {
    struct strand *strand = ms__current();
    const uint32_t fail_count = strand->fail_count;
    struct call call;
    ms__call_enter(&call, strand, SCOPE_CALL, scope);
    *ms__errno() = request->error_number;
    request->ending = ms__call_run(&call, true, request->operation, request->arg);
    request->error_number = *ms__errno();
    if (request->ending.result != MS_OK) {
        request->failure = ms__failure_of_call(strand, &request->ending, fail_count);
    }
}

static void run_errand(struct errand *errand) {
    struct request *request = CONTAINER(errand, struct request, errand);
    struct strand *strand = ms__current();
    ms__locals_borrow(strand, request->caller);
    perform(request, request->caller->scope);
    ms__forget_failures(strand, NULL);
    strand->lender = NULL;
    ms__wake(request->caller, MS_OK);
}

static int perform_on_pool(struct request *request) {
    struct strand *strand = request->caller;
    ms_runtime *runtime = ms__runtime_of(strand);
    ms__scope_link(strand->scope);
    ms__virtual_hold(runtime);
    ms__wait_begin(strand, WAIT_SHIELDED, "ms_blocking");
    const int error = ms__errand_submit(runtime, &request->errand, true);
    if (error) ms__wake(strand, error);
    ms__wait(strand, NO_DEADLINE);
    ms__virtual_release(runtime);
    return error;
}

int ms_blocking(ms_operation_fn operation, void *arg) {
    if (!operation) return ms__note_result(-EINVAL);
    struct strand *strand = ms__current();
    struct request request = {{.run = run_errand}, operation, arg, strand, .error_number = errno};
    if (strand->is_fiber) {
        const int error = perform_on_pool(&request);
        if (error) return ms__note_result(error);
    } else {
        perform(&request, NULL);
    }
    const int result = request.ending.result;
    ms__note_result(MS_OK);
    if (result != MS_OK) {
        struct failure last = ms__failure_copy(&request.failure.view);
        ms__set_last_failure(strand, &last);
        /* As if the caller had called ms_fail(), so that returning the error passes it on. */
        struct failure *pending = ms__pending_failure(strand, result);
        struct failure replaced = *pending;
        *pending = request.failure;
        pending->view.status = MS_STATUS_FAILED;
        ms__failure_clear(&replaced, NULL);
    }
    errno = request.error_number;
    return result;
}
