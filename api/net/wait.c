#include "api/net/wait.h"

#include "api/runtime.h"
#include "executor/io/reactor.h"
#include "executor/timer.h"

#include <sys/param.h>

enum { FIRST_PAUSE_NS = 1000000, LONGEST_PAUSE_NS = 100000000 };

int ms__prepare_to_wait(void) {
    ms_runtime *runtime = ms__runtime_of(ms__current());
    return runtime ? ms__reactor_open(runtime) : MS_OK;
}

ALWAYS_INLINE ms_duration ms__patience_left(struct patience *patience) {
    if (patience->timeout.ns == 0) return patience->timeout;
    if (!patience->has_deadline) {
        patience->has_deadline = true;
        patience->deadline = ms__deadline_of(patience->strand, patience->timeout);
        return patience->timeout;
    }
    if (patience->deadline == NO_DEADLINE) return MS_FOREVER;
    const int64_t left = patience->deadline - ms__clock_now(ms__clock_of(patience->strand));
    return ms_nanos(MAX(left, 0));
}

static void wake(struct io *io, int result) {
    struct request *request = CONTAINER(io, struct request, io);
    request->result = result;
    if (!ms__wake(request->strand, MS_OK)) STORE(&request->is_late, true);
}

static inline int enlist(struct request *request) {
    ms_runtime *runtime = ms__runtime_of(request->strand);
    int result = ms__io_enlist(&request->io, runtime);
    if (result != IO_NEEDS_RUNTIME) return result;
    result = ms_runtime_default(&runtime);
    return result ? result : ms__io_enlist(&request->io, runtime);
}

/* Returns the operation's result, -EAGAIN, or what ended the wait. */
static ALWAYS_INLINE int await_edge(struct request *request, const struct patience *patience,
                                    int64_t deadline) {
    struct strand *strand = request->strand;
    request->is_late = false;
    ms__will_await(strand, AWAITS_DESCRIPTOR, (uint64_t)request->io.endpoint->fd);
    ms__wait_begin(strand, WAIT_CANCELLABLE, patience->where);
    const int enlisted = enlist(request);
    if (UNLIKELY(enlisted != IO_PENDING)) {
        ms__wake(strand, MS_OK);
        const int woken = ms__wait(strand, deadline);
        return woken ? woken : enlisted;
    }
    const int woken = ms__suspend(strand, deadline);
    if (woken == MS_OK) return request->result;
    if (!ms__io_withdraw(&request->io)) {
        /* Whoever has it may be receiving into the buffer, and what it took must not be lost. */
        for (unsigned round = 0; !LOAD(&request->is_late);) ms__back_off(&round);
        if (request->result != -EAGAIN) return request->result;
    }
    /* Busy workers may not have polled yet, so a timeout gets one more try. */
    return woken == -ETIMEDOUT ? -EAGAIN : woken;
}

/* Of the reactor's own descriptors: no attempt gives these. */
static bool is_shortage(int result) {
    return result == -EMFILE || result == -ENFILE;
}

/* It is enlisted for no event, so that a close still wakes it. */
static int pause_for(struct request *request, const struct patience *patience, int64_t pause) {
    static const struct io_kind deaf = {0};
    const struct io_kind *kind = request->io.kind;
    const int64_t deadline = MIN(patience->deadline, ms__deadline_for(request->strand, pause));
    request->io.kind = &deaf;
    request->io.seen = LOAD(&request->io.endpoint->edges);
    int result = await_edge(request, patience, deadline);
    request->io.kind = kind;
    if (is_shortage(result)) {
        ms__wait_begin(request->strand, WAIT_CANCELLABLE, patience->where);
        result = ms__wait(request->strand, deadline);
    }
    return result == -ETIMEDOUT ? -EAGAIN : result;
}

/* Nothing else can end that wait, so there is no need to win it. */
static void wake_from_batch(struct io *io, int result) {
    ms__wait_resolve(CONTAINER(io, struct request, io)->strand, result);
}

int ms__perform_in_batch(struct request *request, const struct patience *patience) {
    request->strand = patience->strand;
    request->io.complete = wake_from_batch;
    ms__will_await(request->strand, AWAITS_DESCRIPTOR, (uint64_t)request->io.endpoint->fd);
    ms__wait_begin(request->strand, WAIT_SHIELDED, patience->where);
    ms__batch_send(request->strand, &request->io);
    return ms__suspend(request->strand, NO_DEADLINE);
}

int ms__persist(struct request *request, struct patience *patience, int result) {
    request->strand = patience->strand;
    request->io.complete = wake;
    int64_t pause = FIRST_PAUSE_NS;
    while (result == -EAGAIN || result == IO_BACK_OFF) {
        if (ms__patience_left(patience).ns == 0) return -ETIMEDOUT;
        if (result == -EAGAIN) result = await_edge(request, patience, patience->deadline);
        if (UNLIKELY(result == IO_BACK_OFF || is_shortage(result))) {
            result = pause_for(request, patience, pause);
            pause = MIN(2 * pause, LONGEST_PAUSE_NS);
        }
        if (result == -EAGAIN) result = ms__io_try(&request->io);
    }
    return result;
}

int ms__perform_on(int fd, const struct io_kind *kind, void *buffer, struct patience *patience) {
    struct endpoint endpoint;
    ms__endpoint_init(&endpoint, fd, MEDIUM_FILE);
    struct request request = {.io = {.kind = kind, .endpoint = &endpoint, .buffer = buffer}};
    const int result = ms__perform(&request, patience);
    ms__endpoint_abandon(&endpoint);
    return result;
}
