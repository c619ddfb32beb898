/* Sockets on loopback, pipes and signals. */
#include "tests/faults/scenario.h"

#include "tests/support/net.h"

#include <mstasks/io_effect.h>
#include <mstasks/signals.h>
#include <string.h>
#include <unistd.h>

enum { CROWD = 6, ROUNDS = 2 };

static void destroy_crowd(struct pair *pairs) {
    for (int i = 0; i < CROWD; i++) destroy_pair(&pairs[i]);
}

/* An accept outlasts a shortage, so its caller looks for one to know when to give up. */
static int find_shortage(void) {
    if (was_injected(ENOBUFS)) return -ENOBUFS;
    const int fd = dup(STDERR_FILENO);
    return fd < 0 ? -errno : close(fd);
}

static int accept_soon(ms_socket *listener, ms_socket **socket) {
    int result;
    while ((result = ms_accept(listener, ms_millis(2), socket)) == -ETIMEDOUT) {
        TRY(find_shortage());
    }
    return result;
}

static int local_port(ms_socket *socket, uint16_t *port) {
    ms_address address;
    TRY(ms_socket_local_address(socket, &address));
    *port = ms_address_port(&address);
    return MS_OK;
}

static int expect(ms_socket *socket, const char *text) {
    char buffer[16] = "";
    for (size_t have = 0, size; have < strlen(text); have += size) {
        TRY(ms_recv(socket, buffer + have, strlen(text) - have, MS_FOREVER, &size));
    }
    CHECK_TEXT(buffer, text);
    return MS_OK;
}

static int ask(void *pair) {
    ms_socket *socket = ((struct pair *)pair)->near;
    for (int round = 0; round < ROUNDS; round++) {
        TRY(ms_send_all(socket, "ping", 4, MS_FOREVER, NULL));
        TRY(expect(socket, "pong"));
    }
    return MS_OK;
}

static int reply(void *pair) {
    ms_socket *socket = ((struct pair *)pair)->far;
    for (int round = 0; round < ROUNDS; round++) {
        TRY(expect(socket, "ping"));
        TRY(ms_send_vector(socket, (struct iovec[]){{"po", 2}, {"ng", 2}}, 2, MS_FOREVER, NULL));
    }
    return MS_OK;
}

static int connect_over_tcp(struct pair *pair, int (*accept)(ms_socket *, ms_socket **)) {
    ms_socket *listener = NULL;
    uint16_t port = 0;
    TRY(ms_tcp_listen("127.0.0.1", 0, &listener));
    MS_SCOPED(listener);
    TRY(local_port(listener, &port));
    TRY(ms_tcp_connect("loopback.test", port, MS_FOREVER, &pair->near));
    return accept(listener, &pair->far);
}

SCENARIO(tcp, ANYWHERE | WITH_IO_URING) {
    struct pair pair = {0};
    MS_DEFER(destroy_pair, &pair);
    TRY(connect_over_tcp(&pair, accept_soon));
    TRY(ms_socket_peer_address(pair.far, &(ms_address){0}));
    TRY(run_both(ask, reply, &pair));
    TRY(ms_socket_shutdown(pair.near));
    TRY_FOR(MS_END_OF_STREAM, receive_a_byte(pair.far));
    return MS_OK;
}

static int start_conversations(ms_group *group, void *pairs) {
    for (int i = 0; i < 2 * CROWD; i++) {
        TRY(ms_group_try(group, i < CROWD ? ask : reply, (struct pair *)pairs + i % CROWD));
    }
    return MS_OK;
}

/* Enough connections at once for io_uring to run batches. */
SCENARIO(unix_crowd, WITH_IO_URING) {
    struct pair pairs[CROWD] = {0};
    MS_DEFER(destroy_crowd, pairs);
    const char *name = fresh_unix_name();
    ms_socket *listener = NULL;
    TRY(ms_unix_listen(name, NULL, &listener));
    MS_SCOPED(listener);
    for (int i = 0; i < CROWD; i++) {
        TRY(ms_unix_connect(name, MS_FOREVER, &pairs[i].near));
        TRY(accept_soon(listener, &pairs[i].far));
    }
    TRY(ms_runtime_io_backend(NULL, &(ms_io_backend){0}));
    return cause_of(ms_with_group(MS_FOREVER, start_conversations, pairs));
}

SCENARIO(udp, IN_TASK) {
    struct pair pair = {0};
    MS_DEFER(destroy_pair, &pair);
    uint16_t port = 0;
    TRY(ms_udp_bind("127.0.0.1", 0, &pair.far));
    TRY(local_port(pair.far, &port));
    TRY(ms_udp_connect("127.0.0.1", port, MS_FOREVER, &pair.near));
    TRY(ms_send_to(pair.near, "?", 1, NULL, MS_FOREVER));
    ms_address sender;
    TRY(ms_recv_from(pair.far, &(char){0}, 1, MS_FOREVER, &(size_t){0}, &sender));
    TRY(ms_send_to(pair.far, "!", 1, &sender, MS_FOREVER));
    return expect(pair.near, "!");
}

struct accepting {
    ms_socket *listener;
    ms_value socket;
};

static int await_accept(void *arg) {
    struct accepting *accepting = arg;
    return ms_sync_wait(ms_io_accept(NULL, accepting->listener), NULL, &accepting->socket);
}

static int accept_by_effect(ms_socket *listener, ms_socket **socket) {
    struct accepting accepting = {listener, ms_pointer(NULL)};
    int result;
    while ((result = ms_with_timeout(ms_millis(2), await_accept, &accepting)) == MS_TIMEOUT) {
        TRY(find_shortage());
    }
    *socket = accepting.socket.pointer;
    return result;
}

static int receive_by_effect(void *pair) {
    char byte = 0;
    TRY(ms_sync_wait(ms_io_recv(NULL, ((struct pair *)pair)->far, &byte, 1), NULL, NULL));
    CHECK_EQ(byte, '!');
    return MS_OK;
}

static int send_by_effect(void *pair) {
    TRY(ms_sleep(ms_micros(100))); /* so that the receive is likely to wait */
    return ms_sync_wait(ms_io_send_all(NULL, ((struct pair *)pair)->near, "!", 1), NULL, NULL);
}

SCENARIO(socket_effects, IN_TASK | WITH_IO_URING) {
    struct pair pair = {0};
    MS_DEFER(destroy_pair, &pair);
    TRY(connect_over_tcp(&pair, accept_by_effect));
    return run_both(receive_by_effect, send_by_effect, &pair);
}

static int adopt(int fd, ms_socket **socket) {
    const int result = ms_socket_adopt(fd, socket);
    if (result != MS_OK) CHECK(close(fd) == 0);
    return result;
}

static int poll_and_read(void *pair) {
    ms_socket *socket = ((struct pair *)pair)->far;
    TRY(ms_poll(ms_socket_fd(socket), POLLIN, MS_FOREVER, NULL));
    return expect(socket, "!");
}

SCENARIO(pipe_and_poll, IN_TASK) {
    int fds[2];
    if (pipe(fds) != 0) return -errno;
    struct pair pair = {0};
    MS_DEFER(destroy_pair, &pair);
    const int reading = adopt(fds[0], &pair.far);
    TRY(adopt(fds[1], &pair.near));
    TRY(reading);
    return run_both(poll_and_read, send_by_effect, &pair);
}

SCENARIO(signal_wait, IN_TASK) {
    TRY_FOR(-ETIMEDOUT, ms_signal_wait(&(int){SIGUSR1}, 1, ms_micros(50), NULL));
    return MS_OK;
}
