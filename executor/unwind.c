#include "executor/unwind.h"

#include "executor/diagnostics.h"
#include "executor/fork.h"
#include "executor/owner.h"

#include <errno.h>
#include <stdlib.h>

struct ending ms__landing_collect(struct landing *landing) {
    const struct ending ending = {.how = landing->faulted ? FAULTED : UNWOUND,
                                  .result = landing->faulted ? MS_CRASHED : MS_CANCELLED,
                                  .fault = landing->fault};
    landing->faulted = false;
    landing->fault = NULL;
    return ending;
}

static void push(struct strand *strand, struct ms_private_cleanup *cleanup, ms_action_fn action,
                 void *arg) {
    *cleanup = (struct ms_private_cleanup){strand->cleanups, action, arg, strand->forks.top};
    strand->cleanups = cleanup;
}

void ms__call_enter(struct call *call, struct strand *strand, enum scope_kind kind,
                    struct scope *parent) {
    struct scope *outer = strand->scope;
    /* A fork that another worker takes runs in the scope that it was made in. */
    if (strand->forks.top) ms__fork_publish(ms__fiber_of(strand));
    explicit_bzero(call, sizeof *call); /* gcc would turn memset into a slow string instruction */
    call->outer = outer;
    call->scope.strand = strand;
    call->scope.kind = kind;
    call->scope.shields = (uint16_t)((outer ? outer->shields : 0) + (kind == SCOPE_SHIELD));
    ms__scope_begin_call(&call->scope, parent ? parent : outer);
    push(strand, &call->record, NULL, NULL);
    strand->scope = &call->scope;
}

void ms__call_leave(struct call *call) {
    struct strand *strand = call->scope.strand;
    ms__scope_close_kept(&call->scope); /* after a fault here, unwinding calls this again */
    ms__timeout_drop(&call->timeout);
    ms__scope_unlink(&call->scope);
    strand->cleanups = call->record.outer;
    strand->scope = call->outer;
}

static void run_cleanup(struct strand *strand, const struct ms_private_cleanup *cleanup) {
    struct call shield;
    strand->cleanups = cleanup->outer;
    ms__call_enter(&shield, strand, SCOPE_SHIELD, NULL);
    cleanup->action(cleanup->arg);
    ms__call_leave(&shield);
}

static void do_nothing(void *arg) {
    (void)arg;
}

void ms_private_cleanup_push(struct ms_private_cleanup *cleanup, ms_action_fn action, void *arg) {
    push(ms__current(), cleanup, action ? action : do_nothing, arg);
}

/* A cleanup runs after `return` has computed its value, and should leave errno as it was then. */
void ms_private_cleanup_pop(struct ms_private_cleanup *cleanup) {
    const int saved_errno = *ms__errno();
    run_cleanup(ms__current(), cleanup);
    *ms__errno() = saved_errno;
}

static _Noreturn void unwind(struct strand *strand, struct landing *landing) {
    for (struct ms_private_cleanup *cleanup; (cleanup = strand->cleanups) != landing->cleanups;) {
        ms__fork_abandon(strand, cleanup->fork);
        if (cleanup->action) {
            run_cleanup(strand, cleanup);
        } else {
            ms__call_leave(CONTAINER(cleanup, struct call, record));
        }
    }
    ms__fork_abandon(strand, landing->fork);
    siglongjmp(landing->jump, 1);
}

_Noreturn void ms__fault(struct strand *strand, char *text) {
    struct landing *landing = strand->landing;
    if (!landing) {
        ms__diagnose(NULL, "fault outside any task: %s", ms__fault_text(text));
        abort();
    }
    if (landing->faulted) {
        ms__diagnose(ms__runtime_of(strand), "fault while unwinding from another: %s",
                     ms__fault_text(text));
        free(text);
    } else {
        landing->faulted = true;
        landing->fault = text;
    }
    unwind(strand, landing);
}

int ms__raise(ms_runtime *runtime, char *text) {
    struct strand *strand = ms__current();
    if (strand->landing) ms__fault(strand, text);
    ms__diagnose(runtime, "%s", ms__fault_text(text));
    free(text);
    return MS_CRASHED;
}

int ms__misuse(ms_runtime *runtime, const char *call, const char *complaint) {
    char *text;
    return ms__raise(runtime, asprintf(&text, "%s: %s", call, complaint) < 0 ? NULL : text);
}

void ms__unwind_if_cancelled(struct strand *strand) {
    if (!ms__strand_cancelled(strand)) return;
    struct landing *target = NULL;
    for (struct scope *scope = strand->scope; scope && scope->kind != SCOPE_SHIELD;) {
        const bool cancelled = ms__scope_cancelled(scope);
        if (scope->kind == SCOPE_TASK) {
            if (cancelled) target = strand->landing;
            break;
        }
        const struct call *call = CONTAINER(scope, struct call, scope);
        if (cancelled) target = call->landing;
        scope = call->outer;
    }
    if (target) unwind(strand, target);
}

/* False if it jumped. Kept apart so that no local variable lives across the jump. */
static NOINLINE bool returns(struct landing *landing, struct call *call, ms_operation_fn operation,
                             void *arg, int *result) {
    if (sigsetjmp(landing->jump, 0)) return false;
    *result = operation(arg);
    ms__call_leave(call);
    return true;
}

struct ending ms__call_run(struct call *call, bool catches, ms_operation_fn operation, void *arg) {
    struct strand *strand = call->scope.strand;
    struct landing *outer = strand->landing;
    const uint32_t fail_count = strand->fail_count;
    struct landing landing;
    landing.cleanups = call->record.outer;
    landing.fork = call->record.fork;
    landing.faulted = false;
    landing.fault = NULL;
    call->landing = &landing;
    if (catches || !outer) strand->landing = &landing;
    struct ending ending = {.how = RETURNED};
    if (!returns(&landing, call, operation, arg, &ending.result))
        ending = ms__landing_collect(&landing);
    strand->landing = outer;
    call->landing = NULL;
    if (strand->fail_count != fail_count &&
        ms__failures_of(strand)->pending.view.cause != ending.result) {
        ms__failure_clear(&ms__failures_of(strand)->pending, NULL);
    }
    return ending;
}

struct guarded {
    ms_action_fn action;
    void *arg;
};

static int run_guarded(void *arg) {
    const struct guarded *guarded = arg;
    guarded->action(guarded->arg);
    return MS_OK;
}

void ms__guard(struct owner *owner, const char *what, ms_action_fn action, void *arg) {
    struct strand *strand = ms__current();
    struct call shield;
    ms__call_enter(&shield, strand, SCOPE_SHIELD, owner ? &owner->scope : NULL);
    const struct ending ending =
        ms__call_run(&shield, true, run_guarded, &(struct guarded){action, arg});
    if (ending.how != FAULTED) return;
    ms__diagnose(owner ? owner->runtime : ms__runtime_of(strand), "fault while %s: %s", what,
                 ms__fault_text(ending.fault));
    free(ending.fault);
}
