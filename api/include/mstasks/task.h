/** @file
 * What running code can do: yield, notice cancellation, and open a scope with a timeout or a
 * shield.
 *
 * A task may wake on another thread. `errno` follows it; `pthread_self()` and thread-local
 * variables do not, unless it is pinned. Never hold a pthread mutex across a wait. */
#ifndef MS_TASK_H
#define MS_TASK_H

#include <errno.h>
#include <mstasks/time.h>

MS_BEGIN_DECLS

/** Lets every task that is ready on this worker run first. It never checks for cancellation. */
void ms_yield_now(void);

/** Whether the caller has been cancelled. Once true, it stays true until the scope ends. */
bool ms_is_cancelled(void);

/** If the caller has been cancelled, runs cleanups and unwinds: to the task's base if the task is
 * cancelled, else to the outermost cancelled `ms_with_` call, which then returns. */
void ms_check_cancelled(void);

/** Calls `operation` in a scope that is cancelled after `timeout`.
 * @return The operation's result, or MS_TIMEOUT if that is MS_CANCELLED because of this timeout.
 * With a zero timeout, MS_TIMEOUT without running it. -EINVAL or -ENOMEM. */
MS_MUST_USE int ms_with_timeout(ms_duration timeout, ms_operation_fn operation, void *arg);

/** Calls `operation` in a scope that no cancellation from outside reaches.
 * @return The operation's result, or -EINVAL. */
MS_MUST_USE int ms_shielded(ms_operation_fn operation, void *arg);

/** Calls a function that blocks, such as file I/O, on a thread of the runtime's blocking pool, or
 * on a plain thread in place. It waits for the function even if the caller is cancelled; the
 * function sees that through ms_is_cancelled(), and shares its task-local data. `errno` and what
 * ms_fail() gave its error come back with it.
 * @return The operation's result; MS_CRASHED after a fault; -EINVAL; -EAGAIN if the pool has no
 * thread and cannot start one. */
MS_MUST_USE int ms_blocking(ms_operation_fn operation, void *arg);

int *ms_private_errno(void);

MS_END_DECLS

/* libc tells the compiler that errno's address never changes, which is false across a wait. */
#undef errno
#define errno (*ms_private_errno())

#endif
