#include "api/examples/servers/echo_effects.h"

#include <mstasks/io_effect.h>
#include <stdatomic.h>
#include <stdlib.h>

struct client {
    ms_operation operation;
    ms_socket *socket;
    char buffer[]; /* ECHO_BUFFER_SIZE; a fixed array would have padding after it */
};

/* Static, so that a client needs no pointer to it. */
static struct {
    ms_effect echo; /* every client runs this one description */
    ms_stop_source stop;
    atomic_size_t members; /* the clients, and the accept loop */
    ms_completion *all_gone;
} server;

static ms_value_effect receive(void *arg) {
    struct client *client = arg;
    return ms_io_recv(NULL, client->socket, client->buffer, ECHO_BUFFER_SIZE);
}

static ms_value_effect echo_chunk(void *arg, ms_value size) {
    struct client *client = arg;
    return ms_io_send_all(NULL, client->socket, client->buffer, (size_t)size.integer);
}

static void discard_count(void *arg, ms_value count) {
    (void)arg, (void)count;
}

/* The end of the stream, or a peer that has gone, is how a client normally ends. */
static void forgive_peer(void *arg, int error) {
    (void)arg, (void)error;
}

static ms_effect describe_echo(void) {
    const ms_value_effect received = ms_let(ms_just(), receive, MS_OPERATION_ARG);
    const ms_value_effect echoed = ms_let(received, echo_chunk, MS_OPERATION_ARG);
    return ms_recover(ms_repeat(ms_then(echoed, discard_count, NULL)), forgive_peer, NULL);
}

static void leave(void) {
    if (atomic_fetch_sub(&server.members, 1) == 1) ms_completion_complete(server.all_gone, NULL);
}

static void retire(ms_operation *operation, int result, ms_value value) {
    (void)result, (void)value;
    struct client *client = ms_operation_environment(operation)->arg;
    ms_socket_destroy(client->socket);
    free(client);
    leave();
}

static bool start_client(ms_socket *socket) {
    struct client *client = malloc(offsetof(struct client, buffer) + ECHO_BUFFER_SIZE);
    if (!client) return false;
    client->socket = socket;
    ms_receiver receiver = MS_RECEIVER_INIT(retire, client);
    receiver.environment.stop = ms_stop_token_of(&server.stop);
    atomic_fetch_add(&server.members, 1);
    if (ms_effect_start(&client->operation, &server.echo, &receiver) == MS_OK) return true;
    free(client);
    leave();
    return false;
}

/* It does not wait for the client. True ends the accept loop. */
static bool dispatch(void *settings, ms_value socket) {
    if (!start_client(socket.pointer)) ms_socket_destroy(socket.pointer);
    return ((const struct echo_settings *)settings)->once;
}

static int await_all_gone(void *timeout) {
    return ms_completion_await(server.all_gone, *(ms_duration *)timeout, NULL);
}

int serve_echo(void *arg) {
    struct echo_settings *settings = arg;
    int code = ms_completion_create(&server.all_gone);
    if (code != MS_OK) return code;
    MS_SCOPED(server.all_gone);
    server.echo = describe_echo();
    server.stop = (ms_stop_source)MS_STOP_SOURCE_INIT;
    atomic_store(&server.members, 1);

    const ms_value_effect accepted = ms_io_accept(NULL, settings->listener);
    code = ms_sync_wait(ms_repeat_until(ms_then(accepted, dispatch, settings)), NULL, NULL);
    ms_socket_close(settings->listener);
    leave();

    ms_duration forever = MS_FOREVER;
    if (await_all_gone(code == MS_OK ? &forever : &settings->drain) == MS_OK) return code;
    ms_stop_request(&server.stop);
    while (ms_shielded(await_all_gone, &forever) != MS_OK) continue;
    return code == MS_OK ? MS_CANCELLED : code;
}
