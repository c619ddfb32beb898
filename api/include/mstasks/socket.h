/** @file
 * TCP, UDP and Unix sockets, and waiting on any descriptor.
 *
 * A socket belongs to no runtime: any tasks and threads may use it, several at once. A call with a
 * timeout gives -ETIMEDOUT when that elapses. A zero timeout is a try, which works while cancelled.
 * With any other, a cancelled caller gets MS_CANCELLED at once, but a call that has taken bytes or
 * a connection succeeds. A call on a closed socket gives -EBADF, a bad argument -EINVAL, and the
 * kernel's errors come back negated. No call raises SIGPIPE or touches a buffer after it returns.
 * Descriptors are close-on-exec, and TCP connections have TCP_NODELAY. */
#ifndef MS_SOCKET_H
#define MS_SOCKET_H

#include <mstasks/address.h>
#include <poll.h>
#include <sys/uio.h>

/** A listener, a connection or a datagram socket. */
typedef struct ms_socket ms_socket;

/** Start from MS_LISTEN_OPTIONS_INIT. */
typedef struct {
    size_t struct_size; /**< Set by the initialiser. */
    int backlog;        /**< How many connections may wait for an accept. 0: the system's most. */
    bool reuse_port;    /**< TCP only: lets listeners that all set it share a port. */
} ms_listen_options;

/** The default options. */
#define MS_LISTEN_OPTIONS_INIT                                                                     \
    { sizeof(ms_listen_options), 0, false }

MS_BEGIN_DECLS

/** Listens on the first of the host's first eight addresses that this machine has. A NULL host
 * means every IPv4 and IPv6 address, the public ones included. Port 0 takes a free one. */
MS_MUST_USE int ms_tcp_listen(const char *host, uint16_t port, ms_socket **listener);

/** The general form of ms_tcp_listen(). `options` may be NULL. */
MS_MUST_USE int ms_tcp_listen_with(const char *host, uint16_t port,
                                   const ms_listen_options *options, ms_socket **listener);

/** Listens on a path, as ms_unix_address() reads it. It never removes a file, so a path that is
 * left over gives -EADDRINUSE. `options` may be NULL. */
MS_MUST_USE int ms_unix_listen(const char *path, const ms_listen_options *options,
                               ms_socket **listener);

/** Tries up to eight of the host's addresses in turn, each with an equal share of the time that is
 * left. The timeout covers the lookup.
 * @return MS_OK, an error of ms_lookup(), or the first address's error. */
MS_MUST_USE int ms_tcp_connect(const char *host, uint16_t port, ms_duration timeout,
                               ms_socket **socket);

/** Connects to a Unix listener, waiting for room in its backlog. */
MS_MUST_USE int ms_unix_connect(const char *path, ms_duration timeout, ms_socket **socket);

/** Opens a stream to one address of any family. */
MS_MUST_USE int ms_connect(const ms_address *address, ms_duration timeout, ms_socket **socket);

/** Opens a UDP socket at a host and port, which mean what they do for ms_tcp_listen(). */
MS_MUST_USE int ms_udp_bind(const char *host, uint16_t port, ms_socket **socket);

/** Opens a UDP socket that talks to one peer. Each ms_send_all() or ms_recv() is one datagram. */
MS_MUST_USE int ms_udp_connect(const char *host, uint16_t port, ms_duration timeout,
                               ms_socket **socket);

/** Takes over a socket, pipe or other descriptor, and makes it non-blocking, which its duplicates
 * see too. After an error the descriptor is still the caller's. */
MS_MUST_USE int ms_socket_adopt(int fd, ms_socket **socket);

/** The descriptor, for setsockopt() and the like, or -EBADF. Never close it. */
int ms_socket_fd(const ms_socket *socket);

/** The address that the socket is bound to. */
MS_MUST_USE int ms_socket_local_address(ms_socket *socket, ms_address *address);

/** The address that the socket is connected to. */
MS_MUST_USE int ms_socket_peer_address(ms_socket *socket, ms_address *address);

/** Waits for a connection. It passes over connections that have already failed, and while
 * descriptors or the kernel's memory are short it keeps trying, at growing intervals. If the
 * process is out of memory it gives -ENOMEM, and takes no connection. */
MS_MUST_USE int ms_accept(ms_socket *listener, ms_duration timeout, ms_socket **socket);

/** Waits for at least one byte, or one datagram, and stores how many bytes came. `size` is not 0.
 * @return MS_OK, MS_END_OF_STREAM, or -EMSGSIZE with the start of a datagram that did not fit. */
MS_MUST_USE int ms_recv(ms_socket *socket, void *buffer, size_t size, ms_duration timeout,
                        size_t *received);

/** As ms_recv(), and stores the sender's address. */
MS_MUST_USE int ms_recv_from(ms_socket *socket, void *buffer, size_t size, ms_duration timeout,
                             size_t *received, ms_address *sender);

/** Sends the whole buffer; an empty one succeeds and sends nothing. The timeout covers all of it.
 * `sent`, unless NULL, says how much went out, after an error too. The bytes of two calls that
 * overlap may interleave.
 * @return MS_OK; -EPIPE or -ECONNRESET if the peer has gone; MS_WRITE_ZERO. */
MS_MUST_USE int ms_send_all(ms_socket *socket, const void *buffer, size_t size, ms_duration timeout,
                            size_t *sent);

/** As ms_send_all(), for several buffers in a row. */
MS_MUST_USE int ms_send_vector(ms_socket *socket, const struct iovec *parts, size_t count,
                               ms_duration timeout, size_t *sent);

/** Sends one datagram, which may be empty. A NULL `address` means the connected peer. */
MS_MUST_USE int ms_send_to(ms_socket *socket, const void *buffer, size_t size,
                           const ms_address *address, ms_duration timeout);

/** Ends the sending half: the peer reads to the end of the stream, and can still send. */
MS_MUST_USE int ms_socket_shutdown(ms_socket *socket);

/** Closes the descriptor, and wakes the socket's waiters with -EBADF. Closing again does nothing.
 */
void ms_socket_close(ms_socket *socket);

/** Closes, then frees. NULL is ignored. Calls that are waiting end safely; none may begin. */
void ms_socket_destroy(ms_socket *socket);

/** As poll(2) for one descriptor that is owned elsewhere and stays open meanwhile. It changes
 * nothing about the descriptor. `revents` may be NULL. A few files of the kernel's, such as
 * /proc/self/mounts and pressure triggers, forget an event once any poll has seen it, and this one
 * looks more than once: for those, call poll(2) in ms_blocking().
 * @return MS_OK, -ETIMEDOUT, MS_CANCELLED, or -EBADF if `fd` is not open. */
MS_MUST_USE int ms_poll(int fd, short events, ms_duration timeout, short *revents);

MS_END_DECLS
#endif
