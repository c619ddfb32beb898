#include "api/net/socket.h"

#include <sys/epoll.h>

/* Calling connect() again gives the outcome of the first call. EAGAIN is a Unix listener's full
 * backlog, of which no edge tells. */
static int reach(const struct io *io) {
    const ms_address *address = io->buffer;
    const int result = ms__io_result(
        connect(io->endpoint->fd, (const struct sockaddr *)&address->storage, address->size));
    if (result == -EINPROGRESS || result == -EALREADY) return -EAGAIN;
    return result == -EAGAIN ? IO_BACK_OFF : result;
}

static int connect_to(const ms_address *address, bool datagrams, ms_duration timeout,
                      ms_socket **connected, const char *where) {
    static const struct io_kind kind = {reach, EPOLLOUT};
    const int family = address->storage.ss_family;
    const enum medium stream = family == AF_INET || family == AF_INET6 ? MEDIUM_TCP : MEDIUM_STREAM;
    struct patience patience;
    ms_socket *socket = NULL;
    int error = ms__patience_begin(&patience, timeout, where);
    if (!error) error = ms__socket_open(family, datagrams ? MEDIUM_DATAGRAMS : stream, &socket);
    if (error) return error;
    struct io io = {.kind = &kind, .endpoint = &socket->endpoint, .buffer = (void *)address};
    error = ms__perform(&io, &patience);
    if (error) {
        ms_socket_destroy(socket);
    } else {
        *connected = socket;
    }
    return error;
}

static int connect_to_host(const char *host, uint16_t port, bool datagrams, ms_duration timeout,
                           ms_socket **socket, const char *where) {
    struct patience patience;
    ms_address addresses[MOST_ADDRESSES];
    size_t count = 0;
    int first = host && socket ? ms__patience_begin(&patience, timeout, where) : -EINVAL;
    if (!first) first = ms__lookup(host, port, &patience, addresses, MOST_ADDRESSES, &count);
    for (size_t i = 0; i < count; i++) {
        ms_duration share = ms__patience_left(&patience);
        if (share.ns != NO_DEADLINE) share.ns /= (int64_t)(count - i);
        const int error = connect_to(&addresses[i], datagrams, share, socket, where);
        if (error == MS_OK || error == MS_CANCELLED) return error;
        if (!first) first = error;
    }
    return first;
}

int ms_tcp_connect(const char *host, uint16_t port, ms_duration timeout, ms_socket **socket) {
    return connect_to_host(host, port, false, timeout, socket, __func__);
}

int ms_udp_connect(const char *host, uint16_t port, ms_duration timeout, ms_socket **socket) {
    return connect_to_host(host, port, true, timeout, socket, __func__);
}

int ms_connect(const ms_address *address, ms_duration timeout, ms_socket **socket) {
    if (!ms__is_address(address) || !socket) return -EINVAL;
    return connect_to(address, false, timeout, socket, __func__);
}

int ms_unix_connect(const char *path, ms_duration timeout, ms_socket **socket) {
    ms_address address;
    const int error = socket ? ms_unix_address(path, &address) : -EINVAL;
    return error ? error : connect_to(&address, false, timeout, socket, __func__);
}
