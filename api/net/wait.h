/* Running an operation of the reactor as a call that waits.
 *
 * Whoever takes a request off its endpoint stores `result` and wakes the strand, or sets `is_late`
 * if a timeout or a cancel has won the wait. A waiter that can no longer withdraw its request spins
 * for `is_late`, so that bytes which were already taken are kept. */
#ifndef MS_API_NET_WAIT_H
#define MS_API_NET_WAIT_H

#include "api/sync/line.h"
#include "executor/io/batch.h"

#include <mstasks/task.h>

/* An attempt's result where no edge will tell when to try again. */
enum { IO_BACK_OFF = -6003 };

/* One public call's timeout. The clock is read only if the call has to wait. */
struct patience {
    struct strand *strand;
    ms_duration timeout;
    const char *where;
    bool has_deadline;
    int64_t deadline;
};

/* MS_OK if the call may go on. */
static inline int ms__patience_begin(struct patience *patience, ms_duration timeout,
                                     const char *where) {
    *patience = (struct patience){.strand = ms__current(), .timeout = timeout, .where = where};
    return ms__may_wait(patience->strand, timeout);
}

/* What is left of the timeout; the first call starts it. */
ms_duration ms__patience_left(struct patience *patience);

struct request {
    struct io io;
    struct strand *strand;
    int result;
    bool is_late; /* atomic; it completed after something else had ended the wait */
};

/* Goes on after an attempt that gave -EAGAIN or IO_BACK_OFF. */
int ms__persist(struct request *request, struct patience *patience, int result);
int ms__perform_in_batch(struct request *request, const struct patience *patience);

/* Attempts the operation until it gives a count or an error, or the wait ends. The caller has
 * filled in the kind, the endpoint and the buffer.
 *
 * The hot paths are kept flat, since after a system call or a switch every return is mispredicted.
 */
static ALWAYS_INLINE int ms__perform(struct request *request, struct patience *patience) {
    struct io *io = &request->io;
    int result;
    if (patience->timeout.ns == 0) {
        result = ms__io_try(io);
    } else if (io->kind == &ms__io_send && ms__batch_wants(patience->strand, io)) {
        result = ms__perform_in_batch(request, patience);
    } else {
        result = ms__io_begin(io);
    }
    return result == -EAGAIN || result == IO_BACK_OFF ? ms__persist(request, patience, result)
                                                      : result;
}

/* The same on a descriptor that has no endpoint. */
int ms__perform_on(int fd, const struct io_kind *kind, void *buffer, struct patience *patience);

/* Opens the calling task's reactor, so that it is there when descriptors run out. */
int ms__prepare_to_wait(void);

#endif
