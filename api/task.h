/* What the calls that open a scope have in common. */
#ifndef MS_API_TASK_H
#define MS_API_TASK_H

#include "executor/unwind.h"

/* Runs `operation` in a call that has been entered, and leaves the call. Returns its result, or
 * `if_expired` if that is MS_CANCELLED only because `call->timeout` has expired. */
int ms__run_call(struct call *call, ms_operation_fn operation, void *arg, int if_expired);

#endif
