/* Running an operation of the reactor as a call that waits.
 *
 * Whoever takes a request off its endpoint stores `result` and wakes the strand, or sets `is_late`
 * if a timeout or a cancel has won the wait. A waiter that can no longer withdraw its request spins
 * for `is_late`, so that bytes which were already taken are kept.
 *
 * A system call leaves this code out of the first-level caches, and mispredicts every return. So
 * the hot paths are flat, and only copies of an `io` or a `patience` leave them: the compiler then
 * knows the kind, and keeps the rest in registers. */
#ifndef MS_API_NET_WAIT_H
#define MS_API_NET_WAIT_H

#include "api/timeout.h"
#include "executor/io/batch.h"
#include "executor/timer.h"

#include <mstasks/task.h>
#include <sys/param.h>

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
static ALWAYS_INLINE ms_duration ms__patience_left(struct patience *patience) {
    if (UNLIKELY(patience->timeout.ns == 0)) return patience->timeout;
    if (LIKELY(!patience->has_deadline)) {
        patience->has_deadline = true;
        patience->deadline = ms__deadline_of(patience->strand, patience->timeout);
        return patience->timeout;
    }
    if (patience->deadline == NO_DEADLINE) return MS_FOREVER;
    const int64_t left = patience->deadline - ms__clock_now(ms__clock_of(patience->strand));
    return ms_nanos(MAX(left, 0));
}

struct request {
    struct io io;
    struct strand *strand;
    int result;
    bool is_late; /* atomic; it completed after something else had ended the wait */
};

/* Only what its readers need before they write. */
static ALWAYS_INLINE void ms__request_fill(struct request *request, const struct io *io,
                                           struct strand *strand,
                                           void (*complete)(struct io *io, int result)) {
    request->io.kind = io->kind;
    request->io.endpoint = io->endpoint;
    request->io.buffer = io->buffer;
    request->io.size = io->size;
    request->io.complete = complete;
    request->io.seen = io->seen;
    request->io.homebound = false;
    request->strand = strand;
    request->is_late = false;
    ms__will_await(strand, AWAITS_DESCRIPTOR, (uint64_t)io->endpoint->fd);
}

/* The `complete` of an enlisted request, and of a send in a batch. Nothing else can end the
 * second's wait, so it has no need to win it. */
void ms__request_wake(struct io *io, int result);
void ms__request_sent(struct io *io, int result);

/* The rare turns of ms__await_edge(): a plain thread's first wait on a descriptor, a wait for which
 * the request was not enlisted, and one that something else has ended. */
int ms__request_enlist_by_default(struct request *request);
int ms__request_give_up(struct strand *strand, int64_t deadline, int refusal);
int ms__request_withdraw(struct request *request, int woken);

/* Returns the operation's result, -EAGAIN, or what ended the wait; or IO_BACK_OFF if the reactor is
 * short of descriptors. */
static ALWAYS_INLINE int ms__await_edge(const struct io *io, const struct patience *patience,
                                        int64_t deadline) {
    struct strand *strand = patience->strand;
    struct request request;
    ms__request_fill(&request, io, strand, ms__request_wake);
    ms__wait_begin(strand, WAIT_CANCELLABLE, patience->where);
    int enlisted = ms__io_enlist(&request.io, ms__runtime_of(strand));
    if (UNLIKELY(enlisted == IO_NEEDS_RUNTIME)) enlisted = ms__request_enlist_by_default(&request);
    if (UNLIKELY(enlisted != IO_PENDING)) return ms__request_give_up(strand, deadline, enlisted);
    const int woken = ms__suspend(strand, deadline);
    return LIKELY(woken == MS_OK) ? request.result : ms__request_withdraw(&request, woken);
}

static ALWAYS_INLINE int ms__perform_in_batch(const struct io *io, const struct patience *patience,
                                              struct outbox *outbox) {
    struct strand *strand = patience->strand;
    struct request request;
    ms__request_fill(&request, io, strand, ms__request_sent);
    ms__wait_begin(strand, WAIT_SHIELDED, patience->where);
    ms__batch_send(outbox, strand->lane, &request.io);
    return ms__suspend(strand, NO_DEADLINE);
}

static ALWAYS_INLINE int ms__first_attempt(struct io *io, const struct patience *patience) {
    if (UNLIKELY(patience->timeout.ns == 0)) return ms__io_try(io);
    struct outbox *outbox =
        io->kind == IO_SEND ? ms__outbox_for(patience->strand, io->endpoint, io->size) : NULL;
    return outbox ? ms__perform_in_batch(io, patience, outbox) : ms__io_begin(io);
}

/* Goes on from `result`, for as long as that calls for another attempt. */
int ms__persist(struct io *io, struct patience *patience, int result);

/* Attempts the operation until it gives a count or an error, or the wait ends. The caller has
 * filled in the kind, the endpoint and the buffer. Most sends need no wait, and most else one. */
static ALWAYS_INLINE int ms__perform(struct io *io, struct patience *patience) {
    int result = ms__first_attempt(io, patience);
    if (io->kind != IO_SEND && LIKELY(result == -EAGAIN) &&
        LIKELY(ms__patience_left(patience).ns)) {
        result = ms__await_edge(io, patience, patience->deadline);
        if (result == -EAGAIN) result = ms__io_try(io);
    }
    if (LIKELY(result >= 0)) return result;
    struct patience copy = *patience;
    result =
        ms__persist(&(struct io){io->kind, io->endpoint, io->buffer, io->size, .seen = io->seen},
                    &copy, result);
    *patience = copy;
    return result;
}

/* The same on a descriptor that has no endpoint. */
int ms__perform_on(int fd, const struct io_kind *kind, void *buffer, size_t size,
                   struct patience *patience);

/* Opens the calling task's reactor, so that it is there when descriptors run out. */
int ms__prepare_to_wait(void);

#endif
