/* The effects that accept, receive and send. This program replaces send() and accept4(). */
#include "tests/support/net.h"
#include "tests/support/virtual.h"

#include <mstasks/io_effect.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static size_t send_budget = SIZE_MAX; /* atomic; bytes, one a call, until send() takes none */
static ms_stop_source *stopped_by_send;
static unsigned refusals; /* atomic; how many more accepts find no descriptor */

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved */
ssize_t send(int fd, const void *buffer, size_t size, int flags) {
    if (LOAD(&send_budget) != SIZE_MAX) {
        if (!LOAD(&send_budget)) return 0;
        FETCH_SUB(&send_budget, size = 1);
        ms_stop_request(stopped_by_send);
    }
    return syscall(SYS_sendto, fd, buffer, size, flags, NULL, 0);
}

int accept4(int fd, __SOCKADDR_ARG address, socklen_t *size, int flags) {
    if (!LOAD(&refusals)) return (int)syscall(SYS_accept4, fd, address.__sockaddr__, size, flags);
    FETCH_SUB(&refusals, 1);
    errno = EMFILE;
    return -1;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* A plain operation that may not allocate. It is waiting, or done, once begin() has returned. */
struct run {
    ms_operation operation;
    ms_value_effect effect;
    ms_stop_source stop;
    char buffer[8];
    int result;
    ms_value value;
    bool done; /* atomic */
};

static void note(ms_operation *operation, int result, ms_value value) {
    struct run *run = CONTAINER(operation, struct run, operation);
    run->result = result;
    run->value = value;
    STORE(&run->done, true);
}

static void *refuse(void *arg, size_t size) {
    (void)arg;
    FAIL("it asked for %zu bytes", size);
    return NULL;
}

static void release_nothing(void *arg, void *memory, size_t size) {
    (void)arg, (void)memory, (void)size;
}

static void begin(struct run *run, ms_value_effect effect) {
    static const ms_allocator allocator = {refuse, release_nothing, NULL};
    *run = (struct run){.effect = effect};
    const ms_receiver receiver = {note, {NULL, ms_stop_token_of(&run->stop), &allocator}};
    REQUIRE_OK(ms_effect_start(&run->operation, &run->effect, &receiver));
}

static void begin_receive(struct run *run, ms_socket *socket) {
    begin(run, ms_io_recv(test_runtime, socket, run->buffer, sizeof run->buffer - 1));
}

static int finish(struct run *run) {
    WAIT_UNTIL(LOAD(&run->done));
    return run->result;
}

static char flood[1 << 20];

/* One of each kind, all waiting. */
struct waiting {
    ms_socket *listener;
    struct pair pair;
    struct run runs[3];
};

static void begin_waiting(struct waiting *waiting) {
    waiting->listener = listen_on_loopback();
    waiting->pair = tcp_pair();
    shrink_buffers(waiting->pair);
    begin(&waiting->runs[0], ms_io_accept(test_runtime, waiting->listener));
    begin_receive(&waiting->runs[1], waiting->pair.near);
    begin(&waiting->runs[2], ms_io_send_all(test_runtime, waiting->pair.near, flood, sizeof flood));
    for (int i = 0; i < 3; i++) CHECK(!LOAD(&waiting->runs[i].done));
}

static void end_waiting(struct waiting *waiting, int expected) {
    for (int i = 0; i < 3; i++) CHECK_EQ(finish(&waiting->runs[i]), expected);
    ms_socket_destroy(waiting->listener);
    destroy_pair(&waiting->pair);
}

NET_TEST(a_connection_is_accepted_and_talked_to_until_its_end) {
    ms_socket *listener = listen_on_loopback();
    MS_SCOPED(listener);
    struct run run;
    begin(&run, ms_io_accept(test_runtime, listener));
    struct pair pair = {connect_to(listener), NULL};
    MS_DEFER(destroy_pair, &pair);
    REQUIRE_OK(finish(&run));
    pair.far = run.value.pointer;
    begin_receive(&run, pair.far);
    send_text(pair.near, "ping");
    CHECK_OK(finish(&run));
    CHECK_EQ(run.value.integer, 4);
    CHECK_TEXT(run.buffer, "ping");
    begin_receive(&run, pair.far);
    CHECK_OK(ms_socket_shutdown(pair.near));
    CHECK_EQ(finish(&run), MS_END_OF_STREAM);
}

NET_TEST(a_complete_or_empty_send_finishes_inline_with_its_size) {
    TCP_PAIR(pair);
    const char *texts[] = {"", "whole"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct run run;
        begin(&run, ms_io_send_all(test_runtime, pair.near, texts[i], strlen(texts[i])));
        CHECK(LOAD(&run.done) && run.result == MS_OK);
        CHECK_EQ(run.value.integer, strlen(texts[i]));
    }
    expect_text(pair.far, "whole");
}

NET_TEST(a_long_send_waits_for_room_and_arrives_whole) {
    TCP_PAIR(pair);
    shrink_buffers(pair);
    for (size_t i = 0; i < sizeof flood; i++) flood[i] = (char)(i % 251);
    struct run run;
    begin(&run, ms_io_send_all(test_runtime, pair.near, flood, sizeof flood));
    char buffer[16 << 10];
    for (size_t have = 0, size; have < sizeof flood; have += size) {
        REQUIRE_OK(ms_recv(pair.far, buffer, sizeof buffer, MS_FOREVER, &size));
        REQUIRE(memcmp(buffer, flood + have, size) == 0);
    }
    CHECK_OK(finish(&run));
    CHECK_EQ(run.value.integer, sizeof flood);
}

NET_TEST(short_writes_go_on_until_one_takes_nothing_or_a_stop_comes) {
    TCP_PAIR(pair);
    ms_stop_source stop = MS_STOP_SOURCE_INIT;
    const ms_environment environment = {.stop = ms_stop_token_of(&stop)};
    const ms_value_effect effect = ms_io_send_all(test_runtime, pair.near, "abc", 3);
    STORE(&send_budget, 5);
    CHECK_OK(ms_sync_wait(effect, &environment, NULL));
    CHECK_EQ(ms_sync_wait(effect, &environment, NULL), MS_WRITE_ZERO);
    STORE(&send_budget, 5);
    stopped_by_send = &stop;
    CHECK_EQ(ms_sync_wait(effect, &environment, NULL), MS_CANCELLED);
    CHECK_EQ(ms_sync_wait(effect, &environment, NULL), MS_CANCELLED);
    stopped_by_send = NULL;
    STORE(&send_budget, SIZE_MAX);
    send_text(pair.near, ".");
    expect_text(pair.far, "abcaba.");
}

NET_TEST(a_stop_ends_its_own_wait_and_no_other) {
    struct waiting waiting;
    begin_waiting(&waiting);
    struct run other;
    begin_receive(&other, waiting.pair.near);
    for (int i = 0; i < 3; i++) {
        ms_stop_request(&waiting.runs[i].stop);
        finish(&waiting.runs[i]);
    }
    send_text(waiting.pair.far, "x");
    CHECK_OK(finish(&other));
    end_waiting(&waiting, MS_CANCELLED);
}

NET_TEST(destroying_a_socket_ends_its_waits_with_an_error) {
    struct waiting waiting;
    begin_waiting(&waiting);
    ms_socket_destroy(EXCHANGE(&waiting.listener, NULL));
    ms_socket_destroy(EXCHANGE(&waiting.pair.near, NULL));
    end_waiting(&waiting, -EBADF);
}

TEST_ON(destroying_the_runtime_stops_and_joins_them, ANY_WORKERS | FROM_THREAD | BOTH_BACK_ENDS) {
    struct waiting waiting;
    begin_waiting(&waiting);
    stop_test_runtime();
    for (int i = 0; i < 3; i++) CHECK(LOAD(&waiting.runs[i].done));
    end_waiting(&waiting, MS_CANCELLED);
}

TEST_ON(a_socket_that_another_runtime_is_watching_works_and_holds_up_no_destroy,
        TWO_WORKERS | FROM_THREAD | BOTH_BACK_ENDS) {
    TCP_PAIR(pair);
    shrink_buffers(pair);
    ms_runtime *other;
    const ms_runtime_options options = test_options(1);
    REQUIRE_OK(ms_runtime_create(&options, &other));
    struct run watcher, guest;
    begin(&watcher, ms_io_send_all(test_runtime, pair.near, flood, sizeof flood));
    const ms_value_effect receive = ms_io_recv(other, pair.near, guest.buffer, 1);
    begin(&guest, receive);
    send_text(pair.far, "x");
    CHECK_OK(finish(&guest));
    begin(&guest, receive);
    ms_runtime_destroy(other);
    CHECK(LOAD(&guest.done) && guest.result == MS_CANCELLED);
    reset(EXCHANGE(&pair.far, NULL));
    CHECK(finish(&watcher) == -ECONNRESET || watcher.result == -EPIPE);
}

NET_TEST(receives_that_are_ready_together_each_get_their_own_result) {
    struct pair pairs[12];
    struct run runs[COUNT_OF(pairs)];
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        pairs[i] = unix_pair(SOCK_SEQPACKET);
        begin_receive(&runs[i], pairs[i].far);
    }
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        CHECK_OK(i ? ms_send_all(pairs[i].near, flood, i, NO_WAIT, NULL)
                   : ms_socket_shutdown(pairs[i].near));
    }
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        CHECK_EQ(finish(&runs[i]), i == 0 ? MS_END_OF_STREAM : i > 7 ? -EMSGSIZE : MS_OK);
        CHECK_EQ(runs[i].value.integer, i > 7 ? 0 : i);
        destroy_pair(&pairs[i]);
    }
}

TEST_ON(a_stop_that_races_with_a_byte_loses_neither, TWO_WORKERS | FROM_THREAD | BOTH_BACK_ENDS) {
    TCP_PAIR(pair);
    for (size_t round = 0; round < scaled(2000); round++) {
        struct run run;
        begin_receive(&run, pair.far);
        send_text(pair.near, "x");
        compute_for(ms_micros((int64_t)round % 50));
        ms_stop_request(&run.stop);
        if (finish(&run) == MS_OK) continue;
        CHECK_EQ(run.result, MS_CANCELLED);
        expect_text(pair.far, "x");
    }
}

static void drop_count(void *arg, ms_value count) {
    (void)arg, (void)count;
}

static int request_stop(void *source) {
    return !ms_stop_request(source);
}

SERIAL_TEST(a_socket_that_is_always_ready_lets_other_work_run) {
    TCP_PAIR(pair);
    ms_stop_source stop = MS_STOP_SOURCE_INIT;
    ms_group *group = open_group();
    MS_SCOPED(group);
    CHECK_OK(ms_group_try(group, request_stop, &stop));
    const ms_effect loop =
        ms_repeat(ms_then(ms_io_send_all(NULL, pair.near, NULL, 0), drop_count, NULL));
    CHECK_EQ(ms_sync_wait(loop, &(ms_environment){.stop = ms_stop_token_of(&stop)}, NULL),
             MS_CANCELLED);
}

static int await_a_connection(void *listener) {
    ms_value socket = {0};
    const int result = ms_sync_wait(ms_io_accept(NULL, listener), NULL, &socket);
    ms_socket_destroy(socket.pointer);
    return result;
}

VIRTUAL_TEST(an_accept_pauses_while_descriptors_are_short_and_obeys_a_timeout) {
    ms_socket *listener = listen_on_loopback();
    MS_SCOPED(listener);
    CHECK_EQ(ms_with_timeout(ms_seconds(1), await_a_connection, listener), MS_TIMEOUT);
    ms_socket_destroy(connect_to(listener));
    STORE(&refusals, 7);
    CHECK_EQ(ms_with_timeout(ms_millis(15), await_a_connection, listener), MS_TIMEOUT);
    CHECK_OK(await_a_connection(listener));
    CHECK_TIME(ms_millis(1070));
}

NET_TEST(bad_arguments_and_closed_sockets_are_errors) {
    TCP_PAIR(pair);
    const ms_value_effect refused[] = {ms_io_accept(NULL, NULL),
                                       ms_io_recv(NULL, NULL, flood, 1),
                                       ms_io_recv(NULL, pair.near, NULL, 1),
                                       ms_io_recv(NULL, pair.near, flood, 0),
                                       ms_io_send_all(NULL, NULL, flood, 1),
                                       ms_io_send_all(NULL, pair.near, NULL, 1),
                                       ms_io_accept(test_runtime, pair.near)};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        CHECK_EQ(ms_sync_wait(refused[i], NULL, NULL), -EINVAL);
    }
    ms_socket_close(pair.near);
    CHECK_EQ(ms_sync_wait(ms_io_recv(test_runtime, pair.near, flood, 1), NULL, NULL), -EBADF);
    CHECK_EQ(ms_sync_wait(ms_io_send_all(test_runtime, pair.near, NULL, 0), NULL, NULL), -EBADF);
}
