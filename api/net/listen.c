/* Binding, listening and accepting. */
#include "api/net/socket.h"

#include <limits.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/epoll.h>

static const ms_listen_options defaults = MS_LISTEN_OPTIONS_INIT;

struct binding {
    enum medium medium;
    const ms_listen_options *options;
    bool both_families;
};

static bool are_valid(const ms_listen_options *options) {
    return options->struct_size == sizeof *options && options->backlog >= 0;
}

static int set(int fd, int level, int name, int value) {
    return ms__io_result(setsockopt(fd, level, name, &value, sizeof value));
}

static int set_up(int fd, const ms_address *address, const struct binding *binding) {
    const ms_listen_options *options = binding->options;
    int error = MS_OK;
    /* So that a restart need not wait for old connections. For UDP it would share the port. */
    if (binding->medium == MEDIUM_TCP) error = set(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (!error && options->reuse_port) error = set(fd, SOL_SOCKET, SO_REUSEPORT, 1);
    if (!error && address->storage.ss_family == AF_INET6) {
        error = set(fd, IPPROTO_IPV6, IPV6_V6ONLY, !binding->both_families);
    }
    if (!error)
        error = ms__io_result(bind(fd, (struct sockaddr *)&address->storage, address->size));
    if (error || binding->medium == MEDIUM_DATAGRAMS) return error;
    return ms__io_result(listen(fd, options->backlog ? options->backlog : INT_MAX));
}

static int bind_to(const ms_address *address, const struct binding *binding, ms_socket **bound) {
    ms_socket *socket;
    int error = ms__socket_open(address->storage.ss_family, binding->medium, &socket);
    if (error) return error;
    error = set_up(socket->endpoint.fd, address, binding);
    if (error) {
        ms_socket_destroy(socket);
    } else {
        *bound = socket;
    }
    return error;
}

/* Only an address that the machine lacks is passed over: a port in use is an error. */
static int bind_to_host(const char *host, uint16_t port, enum medium medium,
                        const ms_listen_options *options, ms_socket **bound, const char *where) {
    if (!bound || !are_valid(options)) return -EINVAL;
    const struct binding binding = {medium, options, .both_families = !host};
    struct patience patience = {.strand = ms__current(), .timeout = MS_FOREVER, .where = where};
    ms_address addresses[MOST_ADDRESSES];
    size_t count;
    int error = ms__lookup(host ? host : "::", port, &patience, addresses, MOST_ADDRESSES, &count);
    if (error) return error;
    for (size_t i = 0; i < count; i++) {
        error = bind_to(&addresses[i], &binding, bound);
        if (error != -EAFNOSUPPORT && error != -EADDRNOTAVAIL) return error;
    }
    return host ? error : bind_to_host("0.0.0.0", port, medium, options, bound, where);
}

int ms_tcp_listen(const char *host, uint16_t port, ms_socket **listener) {
    return bind_to_host(host, port, MEDIUM_TCP, &defaults, listener, __func__);
}

int ms_tcp_listen_with(const char *host, uint16_t port, const ms_listen_options *options,
                       ms_socket **listener) {
    return bind_to_host(host, port, MEDIUM_TCP, options ? options : &defaults, listener, __func__);
}

int ms_udp_bind(const char *host, uint16_t port, ms_socket **socket) {
    return bind_to_host(host, port, MEDIUM_DATAGRAMS, &defaults, socket, __func__);
}

int ms_unix_listen(const char *path, const ms_listen_options *options, ms_socket **listener) {
    if (!options) options = &defaults;
    if (!listener || !are_valid(options) || options->reuse_port) return -EINVAL;
    ms_address address;
    const int error = ms_unix_address(path, &address);
    return error ? error
                 : bind_to(&address, &(struct binding){MEDIUM_STREAM, options, 0}, listener);
}

/* accept(2) hands on a new connection's own network errors. EOPNOTSUPP, which it lists with them,
 * is what a datagram socket gives every time. */
static bool is_transient(int error, enum medium medium) {
    static const int errors[] = {ECONNABORTED, EINTR,  ENETDOWN,     EPROTO,     ENOPROTOOPT,
                                 EHOSTDOWN,    ENONET, EHOSTUNREACH, ENETUNREACH};
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++) {
        if (error == -errors[i]) return true;
    }
    return error == -EOPNOTSUPP && medium == MEDIUM_TCP;
}

static int take_connection(const struct io *io) {
    const int listener = io->endpoint->fd;
    int result;
    do {
        result = ms__io_result(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
    } while (is_transient(result, io->endpoint->medium));
    const bool is_short = ms__lacks_descriptors(result) || result == -ENOBUFS || result == -ENOMEM;
    if (!is_short) return result;
    /* The kernel says so even if nobody is connecting, and then an edge will come. */
    return poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, 0) ? IO_BACK_OFF : -EAGAIN;
}

const struct io_kind ms__io_accept = {take_connection, EPOLLIN};

int ms_accept(ms_socket *listener, ms_duration timeout, ms_socket **accepted) {
    struct patience patience;
    int result = accepted ? ms__socket_enter(listener, &patience, timeout, __func__) : -EINVAL;
    if (result) return result;
    (void)ms__prepare_to_wait(); /* if it cannot, waits are pauses meanwhile */
    ms_socket *socket = ms__socket_allocate();
    struct io io = {.kind = &ms__io_accept};
    result = socket ? ms__socket_perform(listener, &io, &patience) : -ENOMEM;
    if (result < 0) {
        free(socket);
    } else {
        ms__socket_init(socket, result, listener->endpoint.medium);
        *accepted = socket;
    }
    ms__socket_release(listener);
    return result < 0 ? result : MS_OK;
}
