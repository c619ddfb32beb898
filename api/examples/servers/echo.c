/* A TCP echo server with one task for each connection. Try it with `nc 127.0.0.1 PORT`. */
#include "api/examples/servers/program.h"

static ms_scheduler *connections;

struct chunk {
    ms_socket *socket;
    size_t size;
    char bytes[2048];
};

static int receive(void *arg) {
    struct chunk *chunk = arg;
    return ms_recv(chunk->socket, chunk->bytes, sizeof chunk->bytes, MS_FOREVER, &chunk->size);
}

/* The drain ends the wait for more, but not the sending of what has been received. */
static int echo(void *socket) {
    struct chunk chunk = {.socket = socket};
    while (ms_scheduler_until_drain(connections, receive, &chunk) == MS_OK) {
        if (ms_send_all(socket, chunk.bytes, chunk.size, MS_FOREVER, NULL) != MS_OK) break;
    }
    return MS_OK; /* a peer that leaves is no failure to report */
}

static int accept_all(void *listener) {
    return accept_into(connections, listener, echo);
}

static int serve(void *listener) {
    ms_scheduler_options options = MS_SCHEDULER_OPTIONS_INIT;
    options.drain = ms_seconds(5);
    const int code = ms_scheduler_open(NULL, &options, &connections);
    if (code != MS_OK) return code;
    MS_SCOPED(connections);
    MS_DEFER(ms_socket_close, listener); /* first, so that nobody queues up during the drain */
    return until_signal(accept_all, listener);
}

int main(int argc, char **argv) {
    return run_server(argc, argv, (struct flag[]){{0}}, serve);
}
