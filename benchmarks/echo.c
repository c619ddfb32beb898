/* Sockets: round trips over loopback connections that have both ends in this process. */
#include "benchmarks/measure.h"

#include <string.h>

enum { CONNECTIONS = 100, MESSAGE = 64 };

/* As in libuv's program, a short read saves a second system call. */
enum { BUFFER = 2 * MESSAGE };

struct connection {
    ms_socket *client, *server;
    int64_t next, end;
};

static int serve(void *arg) {
    ms_socket *socket = arg;
    MS_SCOPED(socket);
    char buffer[BUFFER];
    size_t size;
    int result;
    while ((result = ms_recv(socket, buffer, sizeof buffer, MS_FOREVER, &size)) == MS_OK) {
        require(ms_send_all(socket, buffer, size, MS_FOREVER, NULL));
    }
    return result == MS_END_OF_STREAM ? MS_OK : result;
}

static int ask(void *arg) {
    struct connection *connection = arg;
    ms_socket *socket = connection->client;
    MS_SCOPED(socket);
    char out[MESSAGE];
    char in[BUFFER];
    int64_t next = connection->next;
    for (; next < connection->end; next++) {
        memset(out, (char)next, MESSAGE);
        require(ms_send_all(socket, out, MESSAGE, MS_FOREVER, NULL));
        size_t have = 0;
        for (size_t size; have < MESSAGE; have += size) {
            require(ms_recv(socket, in + have, sizeof in - have, MS_FOREVER, &size));
        }
        check(have == MESSAGE && memcmp(in, out, MESSAGE) == 0);
    }
    connection->next = next;
    return MS_OK;
}

static int converse(ms_group *group, void *arg) {
    struct connection *connections = arg;
    for (int i = 0; i < CONNECTIONS; i++) {
        require(ms_group_try(group, serve, connections[i].server));
        require(ms_group_try(group, ask, &connections[i]));
    }
    return MS_OK;
}

static int64_t echo(ms_runtime *runtime, int64_t n) {
    (void)runtime;
    ms_socket *listener;
    ms_address address;
    require(ms_tcp_listen("127.0.0.1", 0, &listener));
    MS_SCOPED(listener);
    require(ms_socket_local_address(listener, &address));
    struct connection connections[CONNECTIONS];
    for (int i = 0; i < CONNECTIONS; i++) {
        struct connection *connection = &connections[i];
        connection->next = i * n / CONNECTIONS;
        connection->end = (i + 1) * n / CONNECTIONS;
        require(ms_connect(&address, MS_FOREVER, &connection->client));
        require(ms_accept(listener, MS_FOREVER, &connection->server));
    }
    const int64_t start = now();
    require(ms_with_group(MS_FOREVER, converse, connections));
    const int64_t took = now() - start;
    for (int i = 0; i < CONNECTIONS; i++) check(connections[i].next == connections[i].end);
    return took;
}

struct figures run_echo(ms_runtime *runtime, int64_t n) {
    return second_pass(IN_TASK, echo, runtime, n, n);
}
