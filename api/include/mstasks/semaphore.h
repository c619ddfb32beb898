/** @file
 * Semaphore: a count of permits, given to waiting tasks and threads in the order they came. */
#ifndef MS_SEMAPHORE_H
#define MS_SEMAPHORE_H

#include <mstasks/time.h>

/** A semaphore, from ms_semaphore_create(). */
typedef struct ms_semaphore ms_semaphore;

MS_BEGIN_DECLS

/** Creates a semaphore with `permits` free, which may be 0.
 * @return MS_OK, -EINVAL or -ENOMEM. */
MS_MUST_USE int ms_semaphore_create(size_t permits, ms_semaphore **semaphore);

/** Waits for a permit. A zero timeout is a try, which works while cancelled. With any other, a
 * cancelled caller gets MS_CANCELLED at once.
 * @return MS_OK, or with no permit taken -ETIMEDOUT, MS_CANCELLED, -EINVAL or -ENOMEM. */
MS_MUST_USE int ms_semaphore_acquire(ms_semaphore *semaphore, ms_duration timeout);

/** Adds a permit, whether or not the caller took one. It never waits, and fits MS_DEFER.
 * @return MS_OK, -EINVAL, or -EOVERFLOW if SIZE_MAX are free. */
int ms_semaphore_release(ms_semaphore *semaphore);

/** Frees the semaphore; NULL is ignored. A caller that has been given a permit need not wait for
 * that release to return. If another still waits on the semaphore, it faults. */
void ms_semaphore_destroy(ms_semaphore *semaphore);

MS_END_DECLS
#endif
