/* Receiving and sending. */
#include "api/net/socket.h"

#include <limits.h>
#include <sys/epoll.h>
#include <sys/param.h>

/* The buffer of a kind that calls recvfrom() or sendto(). */
struct addressed {
    void *bytes;
    ms_address *address;
};

static ALWAYS_INLINE int receive(ms_socket *socket, struct io *io, const void *bytes,
                                 ms_duration timeout, size_t *received, const char *where) {
    if (UNLIKELY(!received)) return -EINVAL;
    *received = 0;
    if (UNLIKELY(!bytes) || UNLIKELY(!io->size)) return -EINVAL;
    struct patience patience;
    int result = ms__socket_enter(socket, &patience, timeout, where);
    if (UNLIKELY(result)) return result;
    result = ms__received(io, ms__socket_perform(socket, io, &patience), received);
    ms__socket_release(socket);
    return result;
}

int ms_recv(ms_socket *socket, void *buffer, size_t size, ms_duration timeout, size_t *received) {
    struct io io = {.kind = IO_RECEIVE, .buffer = buffer, .size = size};
    return receive(socket, &io, buffer, timeout, received, __func__);
}

static int receive_from(const struct io *io) {
    const struct addressed *addressed = io->buffer;
    ms_address *sender = addressed->address;
    *sender = (ms_address){.size = sizeof sender->storage};
    return ms__io_result(recvfrom(io->endpoint->fd, addressed->bytes, io->size,
                                  ms__receive_flags(io->endpoint),
                                  (struct sockaddr *)&sender->storage, &sender->size));
}

int ms_recv_from(ms_socket *socket, void *buffer, size_t size, ms_duration timeout,
                 size_t *received, ms_address *sender) {
    static const struct io_kind kind = {receive_from, EPOLLIN};
    struct io io = {.kind = &kind, .buffer = &(struct addressed){buffer, sender}, .size = size};
    return sender ? receive(socket, &io, buffer, timeout, received, __func__) : -EINVAL;
}

/* For a send that took nothing. */
static int failure_of_send(int result) {
    return result ? result : MS_WRITE_ZERO;
}

/* Its buffer is an array of parts, and its size their number. */
static int send_parts(const struct io *io) {
    const struct msghdr message = {.msg_iov = io->buffer, .msg_iovlen = io->size};
    return ms__io_result(sendmsg(io->endpoint->fd, &message, SEND_FLAGS));
}

/* Sends what follows the first `*sent` bytes. The rest of a part that was cut goes by itself, so
 * the caller's array needs no copy. A message goes whole, and the kernel refuses one of too many
 * parts. */
static int send_rest(ms_socket *socket, const struct iovec *parts, size_t count,
                     struct patience patience, size_t *sent) {
    static const struct io_kind several = {send_parts, EPOLLOUT};
    const enum medium medium = socket->endpoint.medium;
    const size_t most = medium == MEDIUM_TCP || medium == MEDIUM_STREAM ? IOV_MAX : SIZE_MAX;
    for (size_t before = 0; count;) {
        const size_t offset = *sent - before;
        if (offset >= parts->iov_len) {
            before += parts++->iov_len;
            count--;
            continue;
        }
        const int error = *sent ? ms__may_wait(patience.strand, patience.timeout) : MS_OK;
        if (error) return error;
        struct io io = {.kind = &several, .buffer = (void *)parts, .size = MIN(count, most)};
        if (count == 1 || offset || medium == MEDIUM_FILE) {
            io = (struct io){.kind = IO_SEND,
                             .buffer = (char *)parts->iov_base + offset,
                             .size = parts->iov_len - offset};
        }
        const int result = ms__socket_perform(socket, &io, &patience);
        if (result <= 0) return failure_of_send(result);
        *sent += (size_t)result;
    }
    return MS_OK;
}

int ms_send_all(ms_socket *socket, const void *buffer, size_t size, ms_duration timeout,
                size_t *sent) {
    if (UNLIKELY(!buffer) || UNLIKELY(!size)) {
        return ms_send_vector(socket, &(struct iovec){(void *)buffer, size}, 1, timeout, sent);
    }
    if (sent) *sent = 0;
    struct patience patience;
    int result = ms__socket_enter(socket, &patience, timeout, __func__);
    if (UNLIKELY(result)) return result;
    struct io io = {.kind = IO_SEND, .buffer = (void *)buffer, .size = size};
    const int first = ms__socket_perform(socket, &io, &patience);
    if (UNLIKELY(first <= 0)) {
        result = failure_of_send(first);
    } else if (LIKELY((size_t)first == size)) {
        if (sent) *sent = size;
    } else {
        size_t total = (size_t)first;
        result = send_rest(socket, &(struct iovec){(void *)buffer, size}, 1, patience, &total);
        if (sent) *sent = total;
    }
    ms__socket_release(socket);
    return result;
}

int ms_send_vector(ms_socket *socket, const struct iovec *parts, size_t count, ms_duration timeout,
                   size_t *sent) {
    size_t unwanted;
    if (!sent) sent = &unwanted;
    *sent = 0;
    for (size_t i = 0; i < count; i++) {
        if (!parts || (!parts[i].iov_base && parts[i].iov_len)) return -EINVAL;
    }
    struct patience patience;
    int result = ms__socket_enter(socket, &patience, timeout, __func__);
    if (result) return result;
    result = send_rest(socket, parts, count, patience, sent);
    ms__socket_release(socket);
    return result;
}

/* No edge tells an unconnected Unix socket that a receiver has room again. */
static int send_to(const struct io *io) {
    const struct addressed *addressed = io->buffer;
    const ms_address *address = addressed->address;
    const int result = ms__io_result(
        sendto(io->endpoint->fd, addressed->bytes, io->size, SEND_FLAGS,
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
    struct addressed addressed = {(void *)buffer, (ms_address *)address};
    struct io io = {.kind = &kind, .buffer = &addressed, .size = size};
    result = ms__socket_perform(socket, &io, &patience);
    ms__socket_release(socket);
    return MIN(result, MS_OK);
}
