/** @file
 * State that follows a task from thread to thread, and keeping a task on one thread.
 *
 * Each task and each plain thread has its own value for a key, NULL at first. All parts of a
 * fork-join share the caller's, whichever worker runs them; a task that is started gets none. */
#ifndef MS_LOCAL_H
#define MS_LOCAL_H

#include <mstasks/types.h>

/** A key: `static ms_local key = MS_LOCAL_INIT(free);`. It is known by its address, and must
 * outlive its values. */
typedef struct {
    ms_action_fn release; /**< See MS_LOCAL_INIT. */
} ms_local;

/** `release` may be NULL. It gets each value but NULL when that is replaced, or when the task or
 * thread ends: newest key first, after the task's cleanups, and before it counts as finished. It
 * runs shielded and may wait; a fault in it goes to the diagnostics. */
#define MS_LOCAL_INIT(release)                                                                     \
    { release }

MS_BEGIN_DECLS

/** The caller's value for `key`, or NULL. */
void *ms_local_get(ms_local *key);

/** Sets the caller's value for `key`, and releases the one before unless it is the same.
 * @return MS_OK, -EINVAL or -ENOMEM. */
MS_MUST_USE int ms_local_set(ms_local *key, void *value);

/** Calls `operation`, during which the task wakes only on the thread where it is now, so that
 * thread-local variables and `pthread_self()` hold across waits. Other tasks still run on that
 * thread while it waits, and other workers may still take the halves of its forks.
 * @return The operation's result, or -EINVAL. */
MS_MUST_USE int ms_pinned(ms_operation_fn operation, void *arg);

MS_END_DECLS
#endif
