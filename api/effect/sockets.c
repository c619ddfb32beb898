/* The I/O effects: operations of the reactor that go on in a task of the runtime's host.
 *
 * A transfer has one owner at a time: whoever is trying it, the endpoint's list, a timer or a run
 * queue. Nobody takes it back from a list. A stop request rouses its endpoint instead, and the
 * host's end rouses the whole reactor; the transfer then finds out why. A request that comes before
 * it is enlisted is an edge since its last try, so it is not lost.
 *
 * It has to fit the room of a plain operation. So its task lies over the fields that only an
 * enlisted `io` needs, it finds its host through its stop listener, and while it waits it keeps the
 * size of a whole send in place of the operation's kind. */
#include "api/effect/host.h"
#include "api/effect/memory.h"
#include "api/net/socket.h"
#include "executor/io/reactor.h"
#include "executor/timer.h"

#include <mstasks/io_effect.h>
#include <stdlib.h>

/* Between tries where no edge will come: descriptors are short, or another runtime is watching. */
enum { PAUSE_NS = 10000000 };

/* What a description holds. The state overwrites it. */
struct order {
    ms_runtime *runtime;
    ms_socket *socket;
    void *buffer;
    size_t size;
};

struct transfer {
    union {
        struct io io; /* once a batch has received for it: no kind, and the result as its size */
        struct {
            char kept[offsetof(struct io, complete)];
            struct task task;
        };
    };
    union {
        stop_node on_stop;   /* if it was enlisted */
        struct timer *pause; /* if not; NULL if it only gave way to other work */
    };
    ms_operation *operation;
};

_Static_assert(sizeof(struct transfer) <= MS_OPERATION_ROOM, "a transfer allocates nothing");
_Static_assert(offsetof(struct io, size) < offsetof(struct io, complete), "the order is kept");
_Static_assert(offsetof(stop_node, listener) >= sizeof(struct timer *), "a pause leaves it alone");

static ms_socket *socket_of(const struct transfer *transfer) {
    return CONTAINER(transfer->io.endpoint, ms_socket, endpoint);
}

static ms_stop_token token_of(const struct transfer *transfer) {
    return ms_operation_environment(transfer->operation)->stop;
}

static void complete(struct transfer *transfer, struct outcome outcome) {
    static const ms_effect_kind needs_no_cleanup = {0};
    ms__socket_release(socket_of(transfer));
    transfer->operation->private_kind = &needs_no_cleanup;
    ms_complete(transfer->operation, outcome.result, outcome.value);
}

static struct outcome try_to_accept(struct io *io) {
    /* Not ms__socket_allocate(), whose alignment would add a third to a connection's memory. */
    ms_socket *socket = malloc(sizeof *socket);
    const int fd = socket ? ms__io_try(io) : -ENOMEM;
    if (fd < 0) {
        free(socket);
        return (struct outcome){.result = fd};
    }
    ms__socket_init(socket, fd, io->endpoint->medium);
    return (struct outcome){MS_OK, ms_pointer(socket)};
}

static struct outcome outcome_of_receive(const struct io *io, int result) {
    size_t received = 0;
    result = ms__received(io, result, &received);
    return (struct outcome){result, ms_integer((int64_t)received)};
}

static struct outcome try_to_send(struct transfer *transfer, const struct host *host) {
    struct io *io = &transfer->io;
    if (ms__endpoint_is_closed(io->endpoint)) return (struct outcome){.result = -EBADF};
    while (io->size) {
        const int sent = ms__io_try(io);
        if (sent <= 0) return (struct outcome){.result = sent ? sent : MS_WRITE_ZERO};
        io->buffer = (char *)io->buffer + sent;
        io->size -= (size_t)sent;
        if (io->size && ms__must_stop(transfer->operation, &host->owner))
            return (struct outcome){.result = MS_CANCELLED};
    }
    return (struct outcome){MS_OK, ms_integer((int64_t)transfer->operation->private_total)};
}

static struct outcome try(struct transfer *transfer, const struct host *host) {
    struct io *io = &transfer->io;
    if (ms__must_stop(transfer->operation, &host->owner))
        return (struct outcome){.result = MS_CANCELLED};
    if (io->kind == IO_RECEIVE) return outcome_of_receive(io, ms__io_begin(io));
    return io->kind == IO_SEND ? try_to_send(transfer, host) : try_to_accept(io);
}

static struct job *make_job(struct transfer *transfer, struct host *host, struct lane *lane) {
    transfer->task = (struct task){.job.role = &host->transferring, .id = ms__lane_take_id(lane)};
    return &transfer->task.job;
}

static void wake(struct io *io, int result) {
    struct transfer *transfer = CONTAINER(io, struct transfer, io);
    struct host *host = CONTAINER(transfer->on_stop.listener, struct host, transfer_listener);
    if (result != -EAGAIN) {
        const struct outcome outcome = outcome_of_receive(io, result);
        io->kind = NULL;
        io->size = (size_t)(outcome.result ? outcome.result : outcome.value.integer);
    }
    struct strand *strand = ms__current();
    struct lane *lane = ms__lane_enter(strand, host->owner.runtime);
    ms__submit(lane, make_job(transfer, host, lane));
    ms__lane_leave(strand, lane);
}

void ms__interrupt_transfer(void *node) {
    ms__endpoint_rouse(CONTAINER(node, struct transfer, on_stop)->io.endpoint);
}

/* These two return IO_PENDING once the transfer is no longer the caller's. */
static int enlist(struct transfer *transfer, struct host *host) {
    if (!ms__stop_listen(token_of(transfer), &transfer->on_stop, &host->transfer_listener)) {
        return MS_CANCELLED;
    }
    transfer->io.complete = wake;
    transfer->io.enlisted = false;
    transfer->io.homebound = true;
    struct strand *strand = ms__current();
    struct lane *lane = ms__lane_enter(strand, host->owner.runtime);
    struct ward *ward = &host->wards[lane->index % HOST_STRIPES];
    ms__lock(&ward->lock);
    const bool admitted = ms__owner_admit(&host->owner, lane);
    const int result = admitted ? ms__io_enlist(&transfer->io, lane->runtime) : MS_CANCELLED;
    if (admitted && result != IO_PENDING) ms__owner_retire(&host->owner, lane, 1);
    ms__unlock(&ward->lock);
    ms__lane_leave(strand, lane);
    if (result != IO_PENDING) ms__stop_unlisten(token_of(transfer), &transfer->on_stop);
    return result;
}

static int put_off(struct transfer *transfer, struct host *host, int64_t delay) {
    struct strand *strand = ms__current();
    struct lane *lane = ms__lane_enter(strand, host->owner.runtime);
    struct timer *timer = delay ? ms__timer_take(&lane->small) : NULL;
    transfer->on_stop.listener = NULL;
    transfer->pause = timer;
    int result = IO_PENDING;
    if (delay && !timer) {
        result = -ENOMEM;
    } else if (!ms__owner_admit(&host->owner, lane)) {
        if (timer) ms__timer_drop(lane, timer);
        result = MS_CANCELLED;
    } else if (timer) {
        ms__arm_after(lane, timer, delay, TIMER_SUBMITS_JOB, make_job(transfer, host, lane));
    } else {
        ms__submit(lane, make_job(transfer, host, lane));
    }
    ms__lane_leave(strand, lane);
    return result;
}

static bool needs_pause(int refusal) {
    return refusal == -EBUSY || ms__lacks_descriptors(refusal);
}

static void proceed(struct transfer *transfer, struct host *host) {
    struct outcome outcome;
    do {
        outcome = try(transfer, host);
        if (outcome.result != -EAGAIN) break;
        outcome.result = enlist(transfer, host);
        if (needs_pause(outcome.result)) outcome.result = IO_BACK_OFF;
    } while (outcome.result == -EAGAIN);
    if (outcome.result == IO_BACK_OFF) outcome.result = put_off(transfer, host, PAUSE_NS);
    if (outcome.result != IO_PENDING) complete(transfer, outcome);
}

void ms__finish_transfer(struct task *task, struct strand *strand, struct ending *ending) {
    (void)ending;
    struct transfer *transfer = CONTAINER(task, struct transfer, task);
    struct host *host = CONTAINER(task->job.role, struct host, transferring);
    if (transfer->on_stop.listener) {
        ms__stop_unlisten(token_of(transfer), &transfer->on_stop);
    } else if (transfer->pause) {
        ms__timer_drop(strand->lane, transfer->pause);
    }
    STORE_RELAXED(&transfer->io.endpoint->streak, 0);
    if (transfer->io.kind) {
        proceed(transfer, host);
    } else {
        const ssize_t result = (ssize_t)transfer->io.size;
        complete(transfer, (struct outcome){result < 0 ? (int)result : MS_OK, ms_integer(result)});
    }
}

static void start(ms_operation *operation, void *state, const struct io_kind *kind) {
    const struct order order = *(struct order *)state;
    struct host *host = NULL;
    const int error = ms__host_find(order.runtime, &host);
    if (error) {
        ms_complete(operation, error, MS_NO_VALUE);
        return;
    }
    (void)ms__reactor_open(host->owner.runtime); /* before descriptors run out; else it pauses */
    struct endpoint *endpoint = &order.socket->endpoint;
    struct transfer *transfer = state;
    transfer->io =
        (struct io){.kind = kind, .endpoint = endpoint, .buffer = order.buffer, .size = order.size};
    transfer->operation = operation;
    operation->private_total = order.size;
    ms__socket_hold(order.socket);
    const unsigned streak = LOAD_RELAXED(&endpoint->streak) + 1U;
    STORE_RELAXED(&endpoint->streak, (uint8_t)streak);
    if (LIKELY(streak <= LONGEST_STREAK)) {
        proceed(transfer, host);
        return;
    }
    const int result = put_off(transfer, host, 0);
    if (result != IO_PENDING) complete(transfer, (struct outcome){.result = result});
}

static void start_accept(ms_operation *operation, void *state) {
    start(operation, state, &ms__io_accept);
}

static void start_receive(ms_operation *operation, void *state) {
    start(operation, state, IO_RECEIVE);
}

static void start_send(ms_operation *operation, void *state) {
    start(operation, state, IO_SEND);
}

/* With no kind, the effect is refused when it is started. */
static ms_value_effect describe(const ms_effect_kind *kind, bool is_valid, struct order order) {
    return ms_value_effect_of(is_valid && order.socket ? kind : NULL, &order, sizeof order);
}

ms_value_effect ms_io_accept(ms_runtime *runtime, ms_socket *listener) {
    static const ms_effect_kind kind = MS_EFFECT_KIND_INIT(struct transfer, start_accept, NULL);
    return describe(&kind, true, (struct order){runtime, listener, NULL, 0});
}

ms_value_effect ms_io_recv(ms_runtime *runtime, ms_socket *socket, void *buffer, size_t size) {
    static const ms_effect_kind kind = MS_EFFECT_KIND_INIT(struct transfer, start_receive, NULL);
    return describe(&kind, buffer && size, (struct order){runtime, socket, buffer, size});
}

ms_value_effect ms_io_send_all(ms_runtime *runtime, ms_socket *socket, const void *buffer,
                               size_t size) {
    static const ms_effect_kind kind = MS_EFFECT_KIND_INIT(struct transfer, start_send, NULL);
    return describe(&kind, buffer || !size, (struct order){runtime, socket, (void *)buffer, size});
}
