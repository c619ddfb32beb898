/** @file
 * TaskGroup: child tasks that are joined together, with a shared timeout.
 *
 * A group belongs to the scope that opens it: it is cancelled with that scope and closed when that
 * scope ends. A fault, an error from ms_group_try(), the timeout or a cancel stops the group and
 * cancels its tasks. Crashed outranks an error and Timeout, which outrank Cancelled; within a rank
 * the first is kept. Joining or closing a group from one of its tasks, or their descendants,
 * faults. A joiner that is cancelled cancels the group and still waits for it. */
#ifndef MS_GROUP_H
#define MS_GROUP_H

#include <mstasks/runtime.h>
#include <mstasks/start.h>

/** A group, from ms_group_open() or ms_with_group(). */
typedef struct ms_group ms_group;
/** The handle of one task in a group. */
typedef struct ms_task ms_task;

MS_BEGIN_DECLS

/** Calls `body` under a new group's cancellation, waits as ms_group_wait() does, and destroys the
 * group. The timeout counts from this call and covers the body. An error from the body fails the
 * group.
 * @return As ms_group_join(), or an error of ms_group_open(). */
MS_MUST_USE int ms_with_group(ms_duration timeout, int (*body)(ms_group *group, void *arg),
                              void *arg);

/** Opens a group. `timeout` counts from the first start; MS_FOREVER is none, and negative faults.
 */
MS_MUST_USE int ms_group_open(ms_runtime *runtime, ms_duration timeout, ms_group **group);

/** Lets at most `limit` of the tasks started from now on be unfinished at once. Start and try then
 * wait for a free place, and give MS_CANCELLED if the caller is cancelled meanwhile. */
MS_MUST_USE int ms_group_set_limit(ms_group *group, size_t limit);

/** Starts a task. `task` may be NULL. In a stopped group the start succeeds, but the function does
 * not run. In a sealed group it faults. */
MS_MUST_USE int ms_group_start(ms_group *group, ms_task_fn function, void *arg, ms_task **task);

/** Starts a task whose error fails the group. */
MS_MUST_USE int ms_group_try(ms_group *group, ms_operation_fn operation, void *arg);

/** The general form of ms_group_start(). `options` may be NULL. At the limit it waits only for
 * `admission_wait`, then gives MS_FULL. */
MS_MUST_USE int ms_group_submit(ms_group *group, const ms_start_options *options,
                                ms_task_fn function, void *arg, ms_task **task);

/** The general form of ms_group_try(), with options as for ms_group_submit() but no
 * `release_result`. */
MS_MUST_USE int ms_group_try_with(ms_group *group, const ms_start_options *options,
                                  ms_operation_fn operation, void *arg);

/** Waits for a task, and stores its value unless `result` is NULL. It does not seal the group.
 * @return MS_OK if the task returned before the group stopped; else the group's failure, once all
 * its tasks have finished. */
MS_MUST_USE int ms_task_join(ms_task *task, void **result);

/** The task's id, or 0 for NULL. */
ms_id ms_task_id(const ms_task *task);

/** Gives up a handle, which otherwise lives until its group is destroyed. The task runs on. */
void ms_task_release(ms_task *task);

/** Waits for the next finished task among those whose handles were taken and not released. Each is
 * given once, in completion order. It does not seal the group.
 * @return MS_OK, MS_END_OF_STREAM when none is left, or MS_CANCELLED. */
MS_MUST_USE int ms_group_next(ms_group *group, ms_task **task);

/** As ms_group_join(), but seals the group only once no task is left, so tasks may start more. */
MS_MUST_USE int ms_group_wait(ms_group *group);

/** Seals the group against new tasks and waits for all of them. Later joins give the same answer.
 * @return MS_OK, MS_CRASHED, MS_TIMEOUT, MS_CANCELLED or the error that failed the group. */
MS_MUST_USE int ms_group_join(ms_group *group);

/** Stops the group without waiting. */
void ms_group_cancel(ms_group *group);

/** Stops the group, so that a join returns `code`, with any text that ms_fail() gave it. MS_OK is
 * ignored. */
void ms_group_fail(ms_group *group, int code);

/** The group's failure so far, or NULL. It is valid until the group is destroyed. */
const ms_failure *ms_group_failure(ms_group *group);

/** Cancels unfinished tasks, waits for them and seals the group. A task's fault that no join
 * observed is raised here as the caller's own, unless the caller is cancelled. */
int ms_group_close(ms_group *group);

/** Closes, then frees the group and its handles. NULL is ignored. */
void ms_group_destroy(ms_group *group);

MS_END_DECLS
#endif
