/* An io_uring instance that runs many non-blocking receives and sends in one system call.
 *
 * Nothing stays in flight. The kernel finishes a request that had to wait as task work of the
 * thread that submitted it: deferred, that is stuck behind a task that holds the worker, and
 * otherwise it interrupts that task's system calls as a signal would. With MSG_DONTWAIT a request
 * ends within the submitting call, and there is no task work and nothing to cancel. */
#ifndef MS_EXECUTOR_IO_RING_H
#define MS_EXECUTOR_IO_RING_H

#include "executor/io/io.h"

enum { RING_SIZE = 64 };

struct ring;

/* Returns MS_OK or a negated errno, which is -ENOSYS in a build without liburing. */
int ms__ring_open(struct ring **opened);
void ms__ring_close(struct ring *ring);

/* Runs up to RING_SIZE operations, whose endpoints are pinned, and stores their results. Returns
 * how many the kernel took. If that is not all, the ring is fit only to be closed. */
unsigned ms__ring_run(struct ring *ring, struct io *const *ios, int *results, unsigned count);

#endif
