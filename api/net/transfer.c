/* Receiving and sending. */
#include "api/net/socket.h"

#include <limits.h>
#include <sys/epoll.h>
#include <sys/param.h>

/* The rest of what recvfrom() and sendto() take. */
struct addressed {
    struct request request;
    ms_address *address;
};

static ms_address *address_of(struct io *io) {
    return CONTAINER(io, struct addressed, request.io)->address;
}

int ms__received(const struct io *io, int result, size_t *received) {
    if (result < 0) return result;
    if (result == 0 && io->endpoint->medium != MEDIUM_DATAGRAMS) return MS_END_OF_STREAM;
    *received = MIN((size_t)result, io->size);
    return (size_t)result > io->size ? -EMSGSIZE : MS_OK;
}

static ALWAYS_INLINE int receive(ms_socket *socket, struct request *request, ms_duration timeout,
                                 size_t *received, const char *where) {
    if (received) *received = 0;
    if (!received || !request->io.buffer || !request->io.size) return -EINVAL;
    struct patience patience;
    int result = ms__socket_enter(socket, &patience, timeout, where);
    if (result) return result;
    result = ms__received(&request->io, ms__socket_perform(socket, request, &patience), received);
    ms__socket_release(socket);
    return result;
}

int ms_recv(ms_socket *socket, void *buffer, size_t size, ms_duration timeout, size_t *received) {
    struct request request = {.io = {.kind = &ms__io_receive, .buffer = buffer, .size = size}};
    return receive(socket, &request, timeout, received, __func__);
}

static int receive_from(struct io *io) {
    ms_address *sender = address_of(io);
    *sender = (ms_address){.size = sizeof sender->storage};
    return ms__io_result(recvfrom(io->endpoint->fd, io->buffer, io->size, ms__io_flags(io),
                                  (struct sockaddr *)&sender->storage, &sender->size));
}

int ms_recv_from(ms_socket *socket, void *buffer, size_t size, ms_duration timeout,
                 size_t *received, ms_address *sender) {
    static const struct io_kind kind = {receive_from, EPOLLIN};
    struct addressed addressed = {{.io = {.kind = &kind, .buffer = buffer, .size = size}}, sender};
    return sender ? receive(socket, &addressed.request, timeout, received, __func__) : -EINVAL;
}

/* Its buffer is an array of parts, and its size their number. */
static int send_parts(struct io *io) {
    const struct msghdr message = {.msg_iov = io->buffer, .msg_iovlen = io->size};
    return ms__io_result(sendmsg(io->endpoint->fd, &message, ms__io_flags(io)));
}

/* What is still to be sent: the parts from `next` to `end`, less `offset` bytes. */
struct cursor {
    const struct iovec *next, *end;
    size_t offset;
};

static void advance(struct cursor *cursor, size_t bytes) {
    cursor->offset += bytes;
    for (; cursor->next < cursor->end && cursor->offset >= cursor->next->iov_len; cursor->next++) {
        cursor->offset -= cursor->next->iov_len;
    }
}

/* The rest of a part that was cut goes by itself, so the caller's array needs no copy. A message
 * goes whole, and the kernel refuses one of too many parts. */
static inline struct io next_send(const struct cursor *cursor, enum medium medium) {
    static const struct io_kind several = {send_parts, EPOLLOUT};
    const size_t parts = (size_t)(cursor->end - cursor->next);
    if (parts == 1 || cursor->offset || medium == MEDIUM_FILE) {
        return (struct io){.kind = &ms__io_send,
                           .buffer = (char *)cursor->next->iov_base + cursor->offset,
                           .size = cursor->next->iov_len - cursor->offset};
    }
    const bool is_stream = medium == MEDIUM_TCP || medium == MEDIUM_STREAM;
    return (struct io){.kind = &several,
                       .buffer = (void *)cursor->next,
                       .size = is_stream ? MIN(parts, IOV_MAX) : parts};
}

static ALWAYS_INLINE int send_rest(ms_socket *socket, struct cursor *cursor,
                                   struct patience *patience, size_t *sent) {
    for (advance(cursor, 0); cursor->next < cursor->end;) {
        const int error = *sent ? ms__may_wait(patience->strand, patience->timeout) : MS_OK;
        if (error) return error;
        struct request request = {.io = next_send(cursor, socket->endpoint.medium)};
        const int result = ms__socket_perform(socket, &request, patience);
        if (result <= 0) return result ? result : MS_WRITE_ZERO;
        *sent += (size_t)result;
        advance(cursor, (size_t)result);
    }
    return MS_OK;
}

static ALWAYS_INLINE int send_vector(ms_socket *socket, const struct iovec *parts, size_t count,
                                     ms_duration timeout, size_t *sent, const char *where) {
    size_t unwanted;
    if (!sent) sent = &unwanted;
    *sent = 0;
    for (size_t i = 0; i < count; i++) {
        if (!parts || (!parts[i].iov_base && parts[i].iov_len)) return -EINVAL;
    }
    struct patience patience;
    int result = ms__socket_enter(socket, &patience, timeout, where);
    if (result) return result;
    if (count)
        result = send_rest(socket, &(struct cursor){parts, parts + count, 0}, &patience, sent);
    ms__socket_release(socket);
    return result;
}

int ms_send_all(ms_socket *socket, const void *buffer, size_t size, ms_duration timeout,
                size_t *sent) {
    return send_vector(socket, &(struct iovec){(void *)buffer, size}, 1, timeout, sent, __func__);
}

int ms_send_vector(ms_socket *socket, const struct iovec *parts, size_t count, ms_duration timeout,
                   size_t *sent) {
    return send_vector(socket, parts, count, timeout, sent, __func__);
}

/* No edge tells an unconnected Unix socket that a receiver has room again. */
static int send_to(struct io *io) {
    const ms_address *address = address_of(io);
    const int result = ms__io_result(
        sendto(io->endpoint->fd, io->buffer, io->size, ms__io_flags(io),
               address ? (struct sockaddr *)&address->storage : NULL, address ? address->size : 0));
    const bool is_unix = address && address->storage.ss_family == AF_UNIX;
    return result == -EAGAIN && is_unix ? IO_BACK_OFF : result;
}

int ms_send_to(ms_socket *socket, const void *buffer, size_t size, const ms_address *address,
               ms_duration timeout) {
    static const struct io_kind kind = {send_to, EPOLLOUT};
    if (!socket || (!buffer && size) || (address && !ms__is_address(address))) return -EINVAL;
    const enum medium medium = socket->endpoint.medium;
    if (medium != MEDIUM_DATAGRAMS && medium != MEDIUM_PACKETS) return -EINVAL;
    struct patience patience;
    int result = ms__socket_enter(socket, &patience, timeout, __func__);
    if (result) return result;
    struct addressed addressed = {{.io = {.kind = &kind, .buffer = (void *)buffer, .size = size}},
                                  (ms_address *)address};
    result = ms__socket_perform(socket, &addressed.request, &patience);
    ms__socket_release(socket);
    return MIN(result, MS_OK);
}
