#include "api/net/wait.h"

#include "api/runtime.h"
#include "executor/io/reactor.h"

enum { FIRST_PAUSE_NS = 1000000, LONGEST_PAUSE_NS = 100000000 };

int ms__prepare_to_wait(void) {
    ms_runtime *runtime = ms__runtime_of(ms__current());
    return runtime ? ms__reactor_open(runtime) : MS_OK;
}

__attribute__((flatten)) void ms__request_wake(struct io *io, int result) {
    struct request *request = CONTAINER(io, struct request, io);
    request->result = result;
    if (UNLIKELY(!ms__wake_by(ms__current_on_entry(), request->strand, MS_OK))) {
        STORE(&request->is_late, true);
    }
}

__attribute__((flatten)) void ms__request_sent(struct io *io, int result) {
    ms__wait_resolve_by(ms__current_on_entry(), CONTAINER(io, struct request, io)->strand, result);
}

int ms__request_enlist_by_default(struct request *request) {
    ms_runtime *runtime;
    const int error = ms_runtime_default(&runtime);
    return error ? error : ms__io_enlist(&request->io, runtime);
}

int ms__request_give_up(struct strand *strand, int64_t deadline, int refusal) {
    ms__wake(strand, MS_OK);
    const int woken = ms__wait(strand, deadline);
    if (woken) return woken;
    return ms__lacks_descriptors(refusal) ? IO_BACK_OFF : refusal;
}

int ms__request_withdraw(struct request *request, int woken) {
    if (!ms__io_withdraw(&request->io)) {
        /* Whoever has it may be receiving into the buffer, and what it took must not be lost. */
        for (unsigned round = 0; !LOAD(&request->is_late);) ms__back_off(&round);
        if (request->result != -EAGAIN) return request->result;
    }
    /* Busy workers may not have polled yet, so a timeout gets one more try. */
    return woken == -ETIMEDOUT ? -EAGAIN : woken;
}

/* Waits a while, which grows with the number of `earlier` pauses, and returns as ms__await_edge().
 * It is enlisted for no event, so that a close still wakes it. */
static int pause_on(struct endpoint *endpoint, const struct patience *patience, unsigned earlier) {
    static const struct io_kind deaf = {0};
    const int64_t pause = MIN((int64_t)FIRST_PAUSE_NS << MIN(earlier, 31), LONGEST_PAUSE_NS);
    const int64_t pause_end = ms__deadline_for(patience->strand, pause);
    const int64_t deadline = MIN(patience->deadline, pause_end);
    const struct io io = {.kind = &deaf, .endpoint = endpoint, .seen = LOAD(&endpoint->edges)};
    int result = ms__await_edge(&io, patience, deadline);
    if (result == IO_BACK_OFF) {
        ms__wait_begin(patience->strand, WAIT_CANCELLABLE, patience->where);
        result = ms__wait(patience->strand, deadline);
    }
    return result == -ETIMEDOUT ? -EAGAIN : result;
}

int ms__persist(struct io *io, struct patience *patience, int result) {
    for (unsigned pauses = 0; result == -EAGAIN || result == IO_BACK_OFF;) {
        if (ms__patience_left(patience).ns == 0) return -ETIMEDOUT;
        result = result == -EAGAIN ? ms__await_edge(io, patience, patience->deadline)
                                   : pause_on(io->endpoint, patience, pauses++);
        if (result == -EAGAIN) result = ms__io_try(io);
    }
    return result;
}

int ms__perform_on(int fd, const struct io_kind *kind, void *buffer, size_t size,
                   struct patience *patience) {
    struct endpoint endpoint;
    ms__endpoint_init(&endpoint, fd, MEDIUM_FILE);
    struct io io = {.kind = kind, .endpoint = &endpoint, .buffer = buffer, .size = size};
    const int result = ms__perform(&io, patience);
    ms__endpoint_abandon(&endpoint);
    return result;
}
