/* A socket: an endpoint that owns its descriptor, and is freed by the last call that uses it. */
#ifndef MS_API_NET_SOCKET_H
#define MS_API_NET_SOCKET_H

#include "api/net/wait.h"

#include <mstasks/socket.h>
#include <stdlib.h>
#include <sys/param.h>

/* Two atomic fields of the endpoint are its own. `references` are the program's and one for each
 * call. `streak` is only a hint: the calls since one of them waited. */
struct ms_socket {
    struct endpoint endpoint;
};

/* A call that makes the streak longer than this lets other work run first. */
enum { LONGEST_STREAK = 64 };

/* Makes a descriptor with room for its socket. Returns MS_OK or a negated errno. */
int ms__socket_open(int family, enum medium medium, ms_socket **opened);

/* Memory for ms__socket_init(), which free() takes back; or NULL. Having it first means that no
 * accepted connection is dropped for want of it. It is a line of its own, because its neighbours
 * may be other workers'. */
ms_socket *ms__socket_allocate(void);
void ms__socket_init(ms_socket *socket, int fd, enum medium medium);

static inline void ms__socket_hold(ms_socket *socket) {
    FETCH_ADD(&socket->endpoint.references, 1);
}

static inline void ms__socket_release(ms_socket *socket) {
    if (UNLIKELY(FETCH_SUB(&socket->endpoint.references, 1) == 1)) free(socket);
}

/* Begins a call that may wait. If it returns MS_OK, the caller holds the socket. */
static ALWAYS_INLINE int ms__socket_enter(ms_socket *socket, struct patience *patience,
                                          ms_duration timeout, const char *where) {
    if (UNLIKELY(!socket)) return -EINVAL;
    const int error = ms__patience_begin(patience, timeout, where);
    if (UNLIKELY(error)) return error;
    if (UNLIKELY(ms__endpoint_is_closed(&socket->endpoint))) return -EBADF;
    ms__socket_hold(socket);
    return MS_OK;
}

/* As ms__perform(). Now and then it yields, so that a socket that is always ready starves nobody.
 */
static ALWAYS_INLINE int ms__socket_perform(ms_socket *socket, struct io *io,
                                            struct patience *patience) {
    uint8_t *streak = &socket->endpoint.streak;
    const unsigned calls = LOAD_RELAXED(streak);
    if (LIKELY(calls < LONGEST_STREAK)) {
        STORE_RELAXED(streak, (uint8_t)(calls + 1));
    } else if (patience->timeout.ns && patience->strand->is_fiber) {
        STORE_RELAXED(streak, 0);
        ms_yield_now();
    }
    io->endpoint = &socket->endpoint;
    const int result = ms__perform(io, patience);
    if (patience->has_deadline) STORE_RELAXED(streak, 0);
    return result;
}

/* Gives a connection's descriptor, -EAGAIN, IO_BACK_OFF or an error. */
extern const struct io_kind ms__io_accept;

/* What a receive's result means to its caller. */
static inline int ms__received(const struct io *io, int result, size_t *received) {
    if (UNLIKELY(result < 0)) return result;
    if (UNLIKELY(result == 0) && io->endpoint->medium != MEDIUM_DATAGRAMS) return MS_END_OF_STREAM;
    *received = MIN((size_t)result, io->size);
    return UNLIKELY((size_t)result > io->size) ? -EMSGSIZE : MS_OK;
}

/* As ms_lookup(), within a call that has begun. */
int ms__lookup(const char *host, uint16_t port, struct patience *patience, ms_address *addresses,
               size_t capacity, size_t *count);

/* How many of a name's addresses are tried. */
enum { MOST_ADDRESSES = 8 };

static inline bool ms__is_address(const ms_address *address) {
    return address && address->size >= sizeof(sa_family_t) &&
           address->size <= sizeof address->storage;
}

#endif
