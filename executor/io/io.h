/* Descriptors that can be waited on, and the operations on them.
 *
 * Every system call is non-blocking, on both back ends, so the kernel never keeps a buffer. An
 * operation is tried; on -EAGAIN it is enlisted with its endpoint, and called back at the next
 * edge:
 *
 *     result = ms__io_begin(io);
 *     while (result == -EAGAIN) {
 *         result = ms__io_enlist(io, runtime);
 *         if (result == IO_PENDING) result = what `complete` is given;
 *         if (result == -EAGAIN) result = ms__io_try(io);
 *     }
 *
 * No edge is lost: a try notes the endpoint's count of edges before its system call, and enlisting
 * compares that under the lock that the poller counts under. Whoever takes an operation off the
 * list owns it until it calls `complete`, which it does without waiting for anything.
 *
 * No call reaches a reused descriptor number: each pins the endpoint for as long as it is in the
 * kernel, and a close refuses new pins and outwaits the old. */
#ifndef MS_EXECUTOR_IO_IO_H
#define MS_EXECUTOR_IO_IO_H

#include "executor/lane.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/types.h>

/* Results beside a count and a negated errno. */
enum { IO_PENDING = -6001, IO_NEEDS_RUNTIME = -6002 };

enum __attribute__((packed)) medium {
    MEDIUM_TCP,
    MEDIUM_STREAM,
    MEDIUM_PACKETS, /* a connection that keeps the bounds of messages */
    MEDIUM_DATAGRAMS,
    MEDIUM_FILE, /* anything but a socket */
};

struct io;
LIST_HEAD(io_list, io);

struct endpoint {
    int fd;
    uint32_t pins; /* atomic */
    struct lock lock;
    uint32_t edges, input_edges; /* atomic; changed under `lock` */
    uint32_t drained_at; /* atomic; at this count of input edges there was nothing to read */
    enum medium medium;
    bool reads_stop_short;        /* atomic; at the end of the stream or at urgent data */
    uint8_t set : 4, loyalty : 4; /* under `lock`; see follow() */
    uint8_t streak;               /* these two are the socket's, and fill what would be padding */
    uint32_t references;
    /* Under `lock`, and alive while it is set; NULL until the first wait. */
    struct reactor *reactor;
    struct io_list waiters;       /* under `lock` */
    struct endpoint *next_sharer; /* atomic; of its number in the reactor: see slots.h */
};

struct io_kind {
    /* Makes the system call, from `endpoint`, `buffer` and `size` alone. Returns a count, -EAGAIN
     * or another negated errno. */
    int (*attempt)(const struct io *io);
    uint32_t events; /* the epoll events that are worth another attempt */
};

/* Its starter fills in all but `peers`, `seen` and `enlisted`. */
struct io {
    const struct io_kind *kind;
    struct endpoint *endpoint;
    void *buffer;
    size_t size;
    /* Gets the result, or -EAGAIN for "try again". It runs on any thread, perhaps in the middle of
     * a switch of tasks, so it only wakes a strand or submits a job. */
    void (*complete)(struct io *io, int result);
    LIST_ENTRY(io) peers;
    uint32_t seen;
    bool enlisted;  /* under the endpoint's lock */
    bool homebound; /* enlisting gives -EBUSY rather than share another runtime's reactor */
};

/* One recv() into `buffer`, whose result exceeds `size` for a message that was cut, and one send().
 * These are the kinds that io_uring runs in batches. Their `attempt` is only for what is no socket.
 * They share an array so that the compiler knows that they differ. */
extern const struct io_kind ms__io_transfers[2] __attribute__((visibility("hidden")));
#define IO_RECEIVE (&ms__io_transfers[0])
#define IO_SEND (&ms__io_transfers[1])

static inline void ms__endpoint_init(struct endpoint *endpoint, int fd, enum medium medium) {
    *endpoint = (struct endpoint){.fd = fd, .input_edges = 1, .medium = medium};
}

enum { ENDPOINT_CLOSED = 1, ENDPOINT_PIN = 2 };

static inline bool ms__endpoint_is_closed(const struct endpoint *endpoint) {
    return LOAD(&endpoint->pins) & ENDPOINT_CLOSED;
}

/* Keeps the descriptor open for one system call. False if it is closed. */
static inline bool ms__endpoint_pin(struct endpoint *endpoint) {
    for (uint32_t pins = LOAD(&endpoint->pins); LIKELY(!(pins & ENDPOINT_CLOSED));) {
        if (LIKELY(CAS(&endpoint->pins, &pins, pins + ENDPOINT_PIN))) return true;
    }
    return false;
}

static inline void ms__endpoint_unpin(struct endpoint *endpoint) {
    FETCH_SUB(&endpoint->pins, ENDPOINT_PIN);
}

/* Closes the descriptor, once, and completes the waiters with -EBADF. */
void ms__endpoint_close(struct endpoint *endpoint);

/* Ends the use of an endpoint that has no waiter, and leaves its descriptor open. */
void ms__endpoint_abandon(struct endpoint *endpoint);

static inline uint32_t ms__io_edges(const struct io *io) {
    const struct io_kind *kind = io->kind;
    const bool only_reads = kind == IO_RECEIVE || (kind != IO_SEND && kind->events == EPOLLIN);
    return LOAD(only_reads ? &io->endpoint->input_edges : &io->endpoint->edges);
}

/* Only TCP promises that a short read took all there was: a Unix stream also stops at ancillary
 * data. */
static inline bool ms__io_can_drain(const struct io *io) {
    return io->kind == IO_RECEIVE && LIKELY(io->endpoint->medium == MEDIUM_TCP);
}

/* Before a system call. False if the endpoint is closed. */
static inline bool ms__io_enter(struct io *io) {
    io->seen = ms__io_edges(io);
    return ms__endpoint_pin(io->endpoint);
}

/* After it. `reads_stop_short` is set before its edge is counted, so it is seen with that edge. */
static inline void ms__io_leave(struct io *io, int result) {
    struct endpoint *endpoint = io->endpoint;
    if (ms__io_can_drain(io)) {
        const bool drained =
            LIKELY(result > 0 && (size_t)result < io->size && !LOAD(&endpoint->reads_stop_short));
        STORE_RELAXED(&endpoint->drained_at, drained ? io->seen : io->seen - 1);
    }
    ms__endpoint_unpin(endpoint);
}

/* Counts an edge that the kernel did not report, so that every operation tries again. */
void ms__endpoint_rouse(struct endpoint *endpoint);

/* What a system call returned, with -1 turned into the negated errno. The kernel moves less than
 * 2 GiB in one call. */
static inline int ms__io_result(ssize_t returned) {
    return UNLIKELY(returned < 0) ? -*ms__errno() : (int)returned;
}

static inline bool ms__lacks_descriptors(int result) {
    return result == -EMFILE || result == -ENFILE;
}

enum { SEND_FLAGS = MSG_DONTWAIT | MSG_NOSIGNAL };

static inline int ms__receive_flags(const struct endpoint *endpoint) {
    const enum medium medium = endpoint->medium;
    return MSG_DONTWAIT | (medium == MEDIUM_DATAGRAMS || medium == MEDIUM_PACKETS ? MSG_TRUNC : 0);
}

/* By value, so that the caller's `io` can stay in registers. */
int ms__io_attempt_by_kind(const struct io_kind *kind, struct endpoint *endpoint, void *buffer,
                           size_t size);

/* After a system call every return is mispredicted, so the commonest two are made in place. */
static ALWAYS_INLINE int ms__io_attempt(const struct io *io) {
    const struct endpoint *endpoint = io->endpoint;
    if (io->kind == IO_SEND && LIKELY(endpoint->medium != MEDIUM_FILE)) {
        return ms__io_result(send(endpoint->fd, io->buffer, io->size, SEND_FLAGS));
    }
    if (io->kind == IO_RECEIVE && LIKELY(endpoint->medium != MEDIUM_FILE)) {
        return ms__io_result(recv(endpoint->fd, io->buffer, io->size, ms__receive_flags(endpoint)));
    }
    return ms__io_attempt_by_kind(io->kind, io->endpoint, io->buffer, io->size);
}

/* Makes the system call now. */
static ALWAYS_INLINE int ms__io_try(struct io *io) {
    if (UNLIKELY(!ms__io_enter(io))) return -EBADF;
    const int result = ms__io_attempt(io);
    ms__io_leave(io, result);
    return result;
}

/* As ms__io_try(), but a receive that is known to find nothing gives -EAGAIN with no system call.
 */
static ALWAYS_INLINE int ms__io_begin(struct io *io) {
    if (ms__io_can_drain(io)) {
        io->seen = ms__io_edges(io);
        if (LIKELY(io->seen == LOAD_RELAXED(&io->endpoint->drained_at))) return -EAGAIN;
    }
    return ms__io_try(io);
}

/* Follows a try. `runtime` is the caller's, whose workers will watch the descriptor; with NULL it
 * is whichever did so last. Returns IO_PENDING, -EAGAIN if an edge has come since the try,
 * IO_NEEDS_RUNTIME, or an error. */
int ms__io_enlist(struct io *io, ms_runtime *runtime);

/* True if it took the operation back. Otherwise `complete` has run or is about to. */
bool ms__io_withdraw(struct io *io);

/* For the reactor and its batches. */

/* Under the lock: counts an edge, and moves the waiters that it concerns to `woken`. */
void ms__endpoint_note(struct endpoint *endpoint, uint32_t events, struct io_list *woken);
/* Under the lock: leaves the reactor, and moves every waiter to `woken`. */
void ms__endpoint_detach(struct endpoint *endpoint, struct io_list *woken);
void ms__io_complete_all(struct io_list *list, int result);

#endif
