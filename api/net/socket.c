#include "api/net/socket.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>

_Static_assert(sizeof(ms_socket) <= 56 && sizeof(struct io) <= 64, "a connection is small");

ms_socket *ms__socket_allocate(void) {
    return aligned_alloc(CACHE_LINE, CACHE_LINE);
}

void ms__socket_init(ms_socket *socket, int fd, enum medium medium) {
    if (medium == MEDIUM_TCP) setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    ms__endpoint_init(&socket->endpoint, fd, medium);
    socket->endpoint.references = 1;
}

int ms__socket_open(int family, enum medium medium, ms_socket **opened) {
    const int error = ms__prepare_to_wait();
    if (error) return error;
    ms_socket *made = ms__socket_allocate();
    if (!made) return -ENOMEM;
    const int type = medium == MEDIUM_DATAGRAMS ? SOCK_DGRAM : SOCK_STREAM;
    const int fd = ms__io_result(socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (fd < 0) {
        free(made);
        return fd;
    }
    ms__socket_init(made, fd, medium);
    *opened = made;
    return MS_OK;
}

static int option_of(int fd, int name) {
    int value;
    return getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value}) ? -1 : value;
}

static enum medium medium_of(int fd) {
    switch (option_of(fd, SO_TYPE)) {
    case -1: return MEDIUM_FILE;
    case SOCK_STREAM: return option_of(fd, SO_PROTOCOL) == IPPROTO_TCP ? MEDIUM_TCP : MEDIUM_STREAM;
    case SOCK_SEQPACKET: return MEDIUM_PACKETS;
    default: return MEDIUM_DATAGRAMS;
    }
}

int ms_socket_adopt(int fd, ms_socket **socket) {
    if (!socket) return -EINVAL;
    const int flags = ms__io_result(fcntl(fd, F_GETFL));
    int error = flags < 0 ? flags : ms__prepare_to_wait();
    if (error) return error;
    ms_socket *made = ms__socket_allocate();
    error = made ? ms__io_result(fcntl(fd, F_SETFL, flags | O_NONBLOCK)) : -ENOMEM;
    if (error) {
        free(made);
        return error;
    }
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    ms__socket_init(made, fd, medium_of(fd));
    *socket = made;
    return MS_OK;
}

int ms_socket_fd(const ms_socket *socket) {
    if (!socket) return -EINVAL;
    return ms__endpoint_is_closed(&socket->endpoint) ? -EBADF : socket->endpoint.fd;
}

/* Makes one system call that never waits. */
static int try_on(ms_socket *socket, int (*attempt)(const struct io *io), void *buffer) {
    if (!socket) return -EINVAL;
    const struct io_kind kind = {.attempt = attempt};
    struct io io = {.kind = &kind, .endpoint = &socket->endpoint, .buffer = buffer};
    ms__socket_hold(socket);
    const int result = ms__io_try(&io);
    ms__socket_release(socket);
    return result;
}

static int read_local_address(const struct io *io) {
    ms_address *address = io->buffer;
    *address = (ms_address){.size = sizeof address->storage};
    return ms__io_result(
        getsockname(io->endpoint->fd, (struct sockaddr *)&address->storage, &address->size));
}

static int read_peer_address(const struct io *io) {
    ms_address *address = io->buffer;
    *address = (ms_address){.size = sizeof address->storage};
    return ms__io_result(
        getpeername(io->endpoint->fd, (struct sockaddr *)&address->storage, &address->size));
}

static int end_sending(const struct io *io) {
    return ms__io_result(shutdown(io->endpoint->fd, SHUT_WR));
}

int ms_socket_local_address(ms_socket *socket, ms_address *address) {
    return address ? try_on(socket, read_local_address, address) : -EINVAL;
}

int ms_socket_peer_address(ms_socket *socket, ms_address *address) {
    return address ? try_on(socket, read_peer_address, address) : -EINVAL;
}

int ms_socket_shutdown(ms_socket *socket) {
    return try_on(socket, end_sending, NULL);
}

void ms_socket_close(ms_socket *socket) {
    if (!socket) return;
    ms__socket_hold(socket);
    ms__endpoint_close(&socket->endpoint);
    ms__socket_release(socket);
}

void ms_socket_destroy(ms_socket *socket) {
    if (!socket) return;
    ms__endpoint_close(&socket->endpoint);
    ms__socket_release(socket);
}
