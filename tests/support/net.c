#include "tests/support/net.h"

#include <string.h>
#include <unistd.h>

enum { CROWD = 24 };

ms_socket *listen_on_loopback(void) {
    ms_socket *listener = NULL;
    REQUIRE_OK(ms_tcp_listen("127.0.0.1", 0, &listener));
    return listener;
}

uint16_t port_of(ms_socket *socket) {
    ms_address address;
    REQUIRE_OK(ms_socket_local_address(socket, &address));
    return ms_address_port(&address);
}

ms_socket *connect_to(ms_socket *listener) {
    ms_address address;
    ms_socket *socket = NULL;
    REQUIRE_OK(ms_socket_local_address(listener, &address));
    REQUIRE_OK(ms_connect(&address, MS_FOREVER, &socket));
    return socket;
}

struct pair pair_through(ms_socket *listener) {
    struct pair pair = {connect_to(listener), NULL};
    REQUIRE_OK(ms_accept(listener, MS_FOREVER, &pair.far));
    return pair;
}

struct pair tcp_pair(void) {
    ms_socket *listener = listen_on_loopback();
    MS_SCOPED(listener);
    return pair_through(listener);
}

struct pair unix_pair(int type) {
    int fds[2];
    struct pair pair;
    REQUIRE(socketpair(AF_UNIX, type, 0, fds) == 0);
    REQUIRE_OK(ms_socket_adopt(fds[0], &pair.near));
    REQUIRE_OK(ms_socket_adopt(fds[1], &pair.far));
    return pair;
}

void destroy_pair(struct pair *pair) {
    ms_socket_destroy(pair->near);
    ms_socket_destroy(pair->far);
}

const char *fresh_unix_name(void) {
    static char name[64];
    (void)snprintf(name, sizeof name, "@mstasks-test-%d-%jd", getpid(),
                   (intmax_t)ms_clock_mark().ns);
    return name;
}

int int_option(ms_socket *socket, int level, int name) {
    int value = -1;
    CHECK(getsockopt(ms_socket_fd(socket), level, name, &value, &(socklen_t){sizeof value}) == 0);
    return value;
}

/* A receive buffer below loopback's segment size would stall TCP itself. */
void shrink_buffers(struct pair pair) {
    const int size = 32 << 10;
    CHECK(setsockopt(ms_socket_fd(pair.near), SOL_SOCKET, SO_SNDBUF, &size, sizeof size) == 0);
    CHECK(setsockopt(ms_socket_fd(pair.far), SOL_SOCKET, SO_SNDBUF, &size, sizeof size) == 0);
}

void reset(ms_socket *socket) {
    const struct linger at_once = {.l_onoff = 1};
    CHECK(setsockopt(ms_socket_fd(socket), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once) == 0);
    ms_socket_destroy(socket);
}

void send_text(ms_socket *socket, const char *text) {
    CHECK_OK(ms_send_all(socket, text, strlen(text), MS_FOREVER, NULL));
}

void expect_text(ms_socket *socket, const char *text) {
    char buffer[128] = "";
    const size_t wanted = strlen(text);
    for (size_t have = 0, size; have < wanted; have += size) {
        if (!CHECK_OK(ms_recv(socket, buffer + have, wanted - have, MS_FOREVER, &size))) return;
    }
    CHECK_TEXT(buffer, text);
}

int receive_a_byte(void *socket) {
    return ms_recv(socket, &(char){0}, 1, MS_FOREVER, &(size_t){0});
}

int accept_and_drop(void *listener) {
    ms_socket *socket = NULL;
    const int result = ms_accept(listener, MS_FOREVER, &socket);
    ms_socket_destroy(socket);
    return result;
}

int send_without_end(void *socket) {
    static const char zeros[64 << 10];
    int result;
    while ((result = ms_send_all(socket, zeros, sizeof zeros, MS_FOREVER, NULL)) == MS_OK) continue;
    return result;
}

int echo(void *socket) {
    MS_DEFER(ms_socket_destroy, socket);
    char buffer[1024];
    size_t size;
    while (ms_recv(socket, buffer, sizeof buffer, MS_FOREVER, &size) == MS_OK) {
        if (ms_send_all(socket, buffer, size, MS_FOREVER, NULL) != MS_OK) break;
    }
    return MS_OK;
}

static int accept_all(ms_group *connections, void *listener) {
    ms_socket *socket;
    int result;
    while ((result = ms_accept(listener, MS_FOREVER, &socket)) == MS_OK) {
        REQUIRE_OK(ms_group_try(connections, echo, socket));
    }
    return result == -EBADF ? MS_OK : result;
}

static int serve(void *listener) {
    return ms_with_group(MS_FOREVER, accept_all, listener);
}

struct server start_server(void) {
    const struct server server = {listen_on_loopback(), open_group()};
    REQUIRE_OK(ms_group_try(server.group, serve, server.listener));
    return server;
}

void stop_server(struct server *server) {
    ms_socket_close(server->listener);
    CHECK_OK(ms_group_join(server->group));
    ms_group_destroy(server->group);
    ms_socket_destroy(server->listener);
}

struct crowd {
    ms_socket *listener;
    unsigned rounds;
    unsigned members; /* atomic */
};

static int make_round_trips(void *arg) {
    struct crowd *crowd = arg;
    const unsigned member = FETCH_ADD(&crowd->members, 1);
    ms_socket *socket = connect_to(crowd->listener);
    MS_SCOPED(socket);
    for (unsigned round = 0; round < crowd->rounds; round++) {
        char text[32];
        (void)snprintf(text, sizeof text, "%u says %u", member, round);
        send_text(socket, text);
        expect_text(socket, text);
    }
    return MS_OK;
}

void exchange_in_a_crowd(ms_socket *listener, unsigned rounds) {
    struct crowd crowd = {listener, rounds, 0};
    ms_group *group = open_group();
    MS_SCOPED(group);
    for (int i = 0; i < CROWD; i++) CHECK_OK(ms_group_try(group, make_round_trips, &crowd));
    CHECK_OK(ms_group_join(group));
}

bool uses_io_uring(void) {
    ms_io_backend backend = MS_IO_FASTEST;
    CHECK_OK(ms_runtime_io_backend(test_runtime, &backend));
    return backend == MS_IO_URING;
}
