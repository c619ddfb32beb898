/** @file
 * Completion: a value that is set once, and that any number of tasks and threads can wait for. */
#ifndef MS_COMPLETION_H
#define MS_COMPLETION_H

#include <mstasks/time.h>

/** A completion, from ms_completion_create(). */
typedef struct ms_completion ms_completion;

MS_BEGIN_DECLS

/** @return MS_OK, -EINVAL or -ENOMEM. */
MS_MUST_USE int ms_completion_create(ms_completion **completion);

/** Sets the value and wakes every waiter. It never waits.
 * @return True for the first caller; a later value is ignored. */
bool ms_completion_complete(ms_completion *completion, void *value);

/** Waits for the value, and stores it unless `value` is NULL. A zero timeout is a try, which works
 * while cancelled. With any other, a cancelled caller gets MS_CANCELLED at once.
 * @return MS_OK, -ETIMEDOUT, MS_CANCELLED, -EINVAL or -ENOMEM. */
MS_MUST_USE int ms_completion_await(ms_completion *completion, ms_duration timeout, void **value);

/** Frees the completion; NULL is ignored. A caller that has been given the value need not wait for
 * ms_completion_complete() to return. If another still waits on the completion, it faults. */
void ms_completion_destroy(ms_completion *completion);

MS_END_DECLS
#endif
