/* Sockets that several tasks, threads and runtimes use at once. */
#include "tests/support/net.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

NET_TEST(a_close_wakes_every_waiter_and_frees_the_number_before_it_returns) {
    TCP_PAIR(pair);
    shrink_buffers(pair);
    const int fd = ms_socket_fd(pair.near);
    struct caller callers[3];
    caller_start(&callers[0], 0, receive_a_byte, pair.near);
    caller_start(&callers[1], 1, receive_a_byte, pair.near);
    caller_start(&callers[2], 0, send_without_end, pair.near);
    ms_socket_close(pair.near);
    CHECK_EQ(fcntl(fd, F_GETFD), -1);
    for (size_t i = 0; i < COUNT_OF(callers); i++) CHECK_EQ(caller_join(&callers[i]), -EBADF);
}

NET_TEST(a_destroy_under_a_waiter_is_safe) {
    ms_socket *listener = listen_on_loopback();
    struct caller acceptor;
    caller_start(&acceptor, 0, accept_and_drop, listener);
    ms_socket_destroy(listener);
    CHECK_EQ(caller_join(&acceptor), -EBADF);
}

/* It destroys the socket while the closer may still be inside its call. */
static int read_until_closed(void *socket) {
    char byte = 0;
    int result;
    while ((result = ms_recv(socket, &byte, 1, MS_FOREVER, &(size_t){0})) == MS_OK) {
        CHECK_EQ(byte, 'o');
    }
    CHECK_EQ(result, -EBADF);
    ms_socket_destroy(socket);
    return MS_OK;
}

NET_TASK_TEST(a_reader_never_reads_the_socket_that_takes_its_number) {
    enum { PAIRS = 8 };
    for (size_t round = 0; round < scaled(200); round++) {
        struct pair old[PAIRS];
        ms_group *readers = open_group();
        MS_SCOPED(readers);
        for (int i = 0; i < PAIRS; i++) {
            old[i] = unix_pair(SOCK_STREAM);
            CHECK_OK(ms_group_try(readers, read_until_closed, old[i].near));
        }
        if (round % 2) ms_yield_now();
        for (int i = 0; i < PAIRS; i++) send_text(old[i].far, "oooooooo");
        for (int i = 0; i < PAIRS; i++) {
            ms_socket_close(old[i].near);
            struct pair fresh = unix_pair(SOCK_STREAM);
            send_text(fresh.far, "new");
            expect_text(fresh.near, "new");
            destroy_pair(&fresh);
        }
        CHECK_OK(ms_group_join(readers));
        for (int i = 0; i < PAIRS; i++) ms_socket_destroy(old[i].far);
    }
}

NET_TEST(each_connection_goes_to_one_of_several_acceptors) {
    ms_socket *listener = listen_on_loopback();
    MS_SCOPED(listener);
    struct caller acceptors[6];
    for (size_t i = 0; i < COUNT_OF(acceptors); i++) {
        caller_start(&acceptors[i], i, accept_and_drop, listener);
    }
    for (size_t i = 0; i < COUNT_OF(acceptors); i++) ms_socket_destroy(connect_to(listener));
    for (size_t i = 0; i < COUNT_OF(acceptors); i++) CHECK_OK(caller_join(&acceptors[i]));
    CHECK_EQ(ms_accept(listener, NO_WAIT, &(ms_socket *){NULL}), -ETIMEDOUT);
}

enum { RACERS = 12, UNTOUCHED = '-' };

struct racer {
    ms_socket *socket;
    ms_duration timeout;
    int result;
    char buffer[2];
    ms_socket *accepted;
};

static int race_to_receive(void *arg) {
    struct racer *racer = arg;
    racer->result = ms_recv(racer->socket, racer->buffer, 2, racer->timeout, &(size_t){0});
    return MS_OK;
}

static int race_to_accept(void *arg) {
    struct racer *racer = arg;
    racer->result = ms_accept(racer->socket, racer->timeout, &racer->accepted);
    return MS_OK;
}

static ms_group *start_race(struct racer *racers, ms_operation_fn operation, uint64_t *seed) {
    ms_group *group = open_group();
    for (int i = 0; i < RACERS; i++) {
        const ms_duration timeout = ms_micros(1 + (int64_t)(next_random(seed) % 300));
        racers[i] = (struct racer){
            racers[i].socket, i % 2 ? timeout : MS_FOREVER, MS_CANCELLED, {UNTOUCHED}, NULL};
        CHECK_OK(ms_group_try(group, operation, &racers[i]));
    }
    ms_yield_now();
    return group;
}

NET_TASK_TEST(bytes_that_meet_a_cancel_or_a_timeout_are_either_returned_or_left) {
    struct pair pairs[RACERS];
    struct racer racers[RACERS];
    uint64_t seed = test_workers;
    for (int i = 0; i < RACERS; i++) racers[i].socket = (pairs[i] = tcp_pair()).far;
    for (size_t round = 0; round < scaled(200); round++) {
        ms_group *group = start_race(racers, race_to_receive, &seed);
        for (int i = 0; i < RACERS; i++) CHECK_EQ(write(ms_socket_fd(pairs[i].near), "x", 1), 1);
        for (uint64_t i = next_random(&seed) % 3; i > 0; i--) ms_yield_now();
        ms_group_destroy(group);
        for (int i = 0; i < RACERS; i++) {
            const int result = racers[i].result;
            CHECK(result == MS_OK || result == MS_CANCELLED || result == -ETIMEDOUT);
            if (result) expect_text(pairs[i].far, "x");
            CHECK_EQ(racers[i].buffer[0], result ? UNTOUCHED : 'x');
        }
    }
    for (int i = 0; i < RACERS; i++) destroy_pair(&pairs[i]);
}

NET_TASK_TEST(a_connection_that_meets_a_cancel_or_a_timeout_is_either_returned_or_left) {
    ms_socket *listener;
    REQUIRE_OK(ms_unix_listen(fresh_unix_name(), NULL, &listener));
    MS_SCOPED(listener);
    struct racer racers[RACERS];
    uint64_t seed = test_workers;
    for (int i = 0; i < RACERS; i++) racers[i].socket = listener;
    for (size_t round = 0; round < scaled(200); round++) {
        ms_group *group = start_race(racers, race_to_accept, &seed);
        for (int i = 0; i < RACERS; i++) ms_socket_destroy(connect_to(listener));
        ms_group_destroy(group);
        for (int i = 0; i < RACERS; i++) {
            CHECK_EQ(racers[i].result == MS_OK, racers[i].accepted != NULL);
            if (racers[i].result) CHECK_OK(ms_accept(listener, NO_WAIT, &racers[i].accepted));
            ms_socket_destroy(racers[i].accepted);
        }
    }
}

NET_TASK_TEST(many_connections_each_get_their_own_bytes_back) {
    ECHO_SERVER(server);
    exchange_in_a_crowd(server.listener, (unsigned)scaled(300));
}

static ms_runtime *another_runtime(void) {
    const ms_runtime_options options = test_options(1);
    ms_runtime *runtime = NULL;
    REQUIRE_OK(ms_runtime_create(&options, &runtime));
    return runtime;
}

static int make_a_round_trip(void *socket) {
    send_text(socket, "there and back");
    expect_text(socket, "there and back");
    return MS_OK;
}

static int wait_briefly(void *socket) {
    CHECK_EQ(ms_recv(socket, &(char){0}, 1, ms_micros(10), &(size_t){0}), -ETIMEDOUT);
    return MS_OK;
}

NET_TEST(a_socket_moves_between_runtimes_and_outlives_them) {
    ECHO_SERVER(server);
    ms_socket *socket = connect_to(server.listener);
    MS_SCOPED(socket);
    for (int i = 0; i < 3; i++) {
        make_a_round_trip(socket);
        ms_runtime *other = another_runtime();
        MS_SCOPED(other);
        CHECK_OK(ms_run(other, make_a_round_trip, socket));
        CHECK_OK(ms_run(other, wait_briefly, socket));
    }
}

NET_TEST(a_wait_goes_on_when_the_runtime_that_watches_its_socket_is_destroyed) {
    TCP_PAIR(pair);
    ms_runtime *other = another_runtime();
    ms_group *doomed;
    REQUIRE_OK(ms_group_open(other, MS_FOREVER, &doomed));
    CHECK_OK(ms_group_try(doomed, receive_a_byte, pair.far));
    CHECK_OK(ms_run(other, wait_briefly, pair.far));
    struct caller reader;
    caller_start(&reader, 0, receive_a_byte, pair.far);
    ms_runtime_destroy(other);
    send_text(pair.near, "x");
    CHECK_OK(caller_join(&reader));
}
