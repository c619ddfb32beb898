#include "tests/soak/traffic.h"

#include "tests/model/trial.h"
#include "tests/support/net.h"

#include <mstasks/io_effect.h>
#include <mstasks/signals.h>
#include <string.h>

enum { CLIENTS = 16, LARGEST_MESSAGE = 6000, LONGEST_PATIENCE_NS = 8000000, STANDING_TASKS = 2 };

static int echo_connection(void *socket) {
    char buffer[1024];
    size_t size;
    int result = MS_OK;
    while (result == MS_OK && ms_recv(socket, buffer, sizeof buffer, MS_FOREVER, &size) == MS_OK) {
        result = ms_send_all(socket, buffer, size, MS_FOREVER, NULL);
    }
    return MS_OK;
}

static void destroy_socket(void *socket) {
    ms_socket_destroy(socket);
}

static int accept_connections(void *arg) {
    const struct site *site = arg;
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.release = destroy_socket;
    int result;
    for (ms_socket *socket; (result = ms_accept(site->listener, MS_FOREVER, &socket)) == MS_OK;) {
        if (ms_scheduler_submit(site->scheduler, &options, echo_connection, socket, &(ms_id){0})) {
            CHECK(ms_is_cancelled());
            ms_socket_destroy(socket);
        }
    }
    return result;
}

static int take_signals(void *site) {
    int result;
    while ((result = ms_signal_wait(&(int){SIGUSR2}, 1, MS_FOREVER, NULL)) == MS_OK) {
        increment(&((struct site *)site)->signals);
    }
    return result;
}

void open_site(struct site *site, unsigned workers, ms_io_backend backend) {
    ms_runtime_options options = trial_options(workers);
    options.io_backend = backend;
    options.spare_workers = SPARE_WORKERS;
    options.blocking_threads = BLOCKING_THREADS;
    *site = (struct site){.listener = listen_on_loopback()};
    REQUIRE_OK(ms_socket_local_address(site->listener, &site->address));
    REQUIRE_OK(ms_runtime_create(&options, &site->runtime));
    ms_scheduler_options bounded = MS_SCHEDULER_OPTIONS_INIT;
    bounded.history_limit = 100;
    REQUIRE_OK(ms_scheduler_open(site->runtime, &bounded, &site->scheduler));
    REQUIRE_OK(ms_scheduler_start(site->scheduler, accept_connections, site, NULL));
    REQUIRE_OK(ms_scheduler_start(site->scheduler, take_signals, site, NULL));
}

void close_site(struct site *site) {
    ms_scheduler_destroy(site->scheduler);
    ms_socket_destroy(site->listener);
    ms_runtime_destroy(site->runtime);
}

void await_quiet(struct site *site) {
    WAIT_UNTIL(ms_scheduler_count(site->scheduler).running == STANDING_TASKS);
}

struct client {
    struct site *site;
    uint64_t random;
};

static int receive_some(struct client *client, ms_socket *socket, char *buffer, size_t *size) {
    if (next_random(&client->random) % 4) return ms_recv(socket, buffer, *size, MS_FOREVER, size);
    ms_value received = MS_NO_VALUE;
    const int result = ms_sync_wait(ms_io_recv(NULL, socket, buffer, *size), NULL, &received);
    *size = (size_t)received.integer;
    return result;
}

static int make_round_trip(struct client *client, ms_socket *socket) {
    uint64_t sent[LARGEST_MESSAGE / sizeof(uint64_t)];
    char received[sizeof sent];
    const size_t size = 1 + next_random(&client->random) % sizeof sent;
    for (size_t i = 0; i * sizeof *sent < size; i++) sent[i] = next_random(&client->random);
    int result = ms_send_all(socket, sent, size, MS_FOREVER, NULL);
    for (size_t have = 0, more; have < size && result == MS_OK; have += more) {
        more = size - have;
        result = receive_some(client, socket, received + have, &more);
    }
    if (result != MS_OK) return result;
    CHECK(memcmp(sent, received, size) == 0);
    increment(&client->site->round_trips);
    return MS_OK;
}

/* Most end with a reset, which leaves no port waiting out its time. */
static int converse(void *arg) {
    struct client *client = arg;
    ms_socket *socket = NULL;
    int result = ms_connect(&client->site->address, MS_FOREVER, &socket);
    if (result != MS_OK) return result;
    for (uint64_t rounds = next_random(&client->random) % 8; rounds && result == MS_OK; rounds--) {
        result = make_round_trip(client, socket);
    }
    (next_random(&client->random) % 32 ? reset : ms_socket_destroy)(socket);
    return result;
}

static int converse_for_a_while(void *arg) {
    struct client *client = arg;
    const int64_t patience = 1 + (int64_t)(next_random(&client->random) % LONGEST_PATIENCE_NS);
    const int result = ms_with_timeout(ms_nanos(patience), converse, client);
    if (result != MS_TIMEOUT && result != MS_CANCELLED) CHECK_OK(result);
    return MS_OK;
}

void visit_site(struct site *site, uint64_t seed) {
    struct client clients[CLIENTS];
    ms_group *group = NULL;
    REQUIRE_OK(ms_group_open(site->runtime, MS_FOREVER, &group));
    MS_SCOPED(group);
    for (size_t i = 0; i < CLIENTS; i++) {
        clients[i] = (struct client){site, next_random(&seed)};
        CHECK_OK(ms_group_try(group, converse_for_a_while, &clients[i]));
    }
    CHECK_OK(converse(&(struct client){site, next_random(&seed)}));
    const bool cancels = next_random(&seed) % 2;
    if (cancels) ms_group_cancel(group);
    CHECK_EQ(ms_group_join(group), cancels ? MS_CANCELLED : MS_OK);
}
