/* Cleanups, faults, and calls that run in a scope of their own.
 *
 * A strand's cleanups, calls and forks nest. Unwinding undoes them from the inside out, while their
 * frames are still alive, and only then jumps to a landing. A fault in a cleanup simply unwinds the
 * rest from there. */
#ifndef MS_EXECUTOR_UNWIND_H
#define MS_EXECUTOR_UNWIND_H

#include "executor/scope.h"
#include "executor/timer.h"

#include <setjmp.h>

/* Where unwinding stops. */
struct landing {
    sigjmp_buf jump;
    /* The strand's newest, when the landing was made. */
    struct ms_private_cleanup *cleanups;
    struct ms_private_fork *fork;
    bool faulted;
    char *fault; /* the first one's text */
};

/* How the code that jumped to `landing` ended. It resets the landing. */
struct ending ms__landing_collect(struct landing *landing);

/* A scope on its strand's stack. */
struct call {
    struct scope scope;
    struct ms_private_cleanup record; /* with no action: unwinding leaves the call */
    struct scope *outer;
    struct landing *landing; /* for cancellation, or NULL */
    struct timeout timeout;
};

/* Enters a scope of `kind` under `parent`; if that is NULL, under the strand's current scope. */
void ms__call_enter(struct call *call, struct strand *strand, enum scope_kind kind,
                    struct scope *parent);

/* Closes what the scope keeps, which may wait or fault, and leaves it. */
void ms__call_leave(struct call *call);

/* Runs `operation` in a call that has been entered, and leaves the call. ms_check_cancelled() may
 * unwind to here. Faults do too if `catches`, or if the strand has nowhere else for them to go. */
struct ending ms__call_run(struct call *call, bool catches, ms_operation_fn operation, void *arg);

/* Calls users' code shielded, as a member of `owner` unless that is NULL. A fault goes no further
 * than the diagnostics, where `what` says what was going on. */
void ms__guard(struct owner *owner, const char *what, ms_action_fn action, void *arg);

/* Faults with `text`, which it takes. A strand with no landing aborts. */
_Noreturn void ms__fault(struct strand *strand, char *text);

/* Faults, or on a plain thread with no landing writes `text` to the diagnostics and returns
 * MS_CRASHED. It takes `text`. */
int ms__raise(ms_runtime *runtime, char *text);

/* ms__raise() for a call that the program should not have made. */
int ms__misuse(ms_runtime *runtime, const char *call, const char *complaint);

/* If the strand is cancelled, unwinds to its outermost cancelled scope. */
void ms__unwind_if_cancelled(struct strand *strand);

#endif
