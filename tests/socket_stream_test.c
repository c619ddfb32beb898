/* Receiving from and sending on one connection. */
#include "tests/support/net.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LARGE = 1 << 20 };

static char pattern[LARGE];

__attribute__((constructor)) static void draw_pattern(void) {
    uint64_t state = 1;
    for (size_t i = 0; i < LARGE; i++) pattern[i] = (char)next_random(&state);
}

/* Checks the stream against the pattern, and gives its length. */
static size_t read_pattern(ms_socket *socket) {
    char buffer[5000];
    size_t have = 0;
    int result;
    for (size_t size; !(result = ms_recv(socket, buffer, sizeof buffer, MS_FOREVER, &size));) {
        REQUIRE(have + size <= LARGE && memcmp(buffer, pattern + have, size) == 0);
        have += size;
    }
    CHECK_EQ(result, MS_END_OF_STREAM);
    return have;
}

static int send_pattern(void *socket) {
    size_t sent;
    CHECK_OK(ms_send_all(socket, pattern, LARGE, MS_FOREVER, &sent));
    CHECK_EQ(sent, LARGE);
    return ms_socket_shutdown(socket);
}

static int expect_pattern(void *socket) {
    CHECK_EQ(read_pattern(socket), LARGE);
    return MS_OK;
}

NET_TEST(a_receive_waits_for_bytes) {
    TCP_PAIR(pair);
    for (size_t i = 0; i < 2; i++) {
        struct caller reader;
        caller_start(&reader, i, receive_a_byte, pair.far);
        CHECK(caller_waits(&reader));
        send_text(pair.near, "x");
        CHECK_OK(caller_join(&reader));
    }
}

NET_TEST(after_a_half_close_the_peer_sees_the_end_and_can_still_send) {
    TCP_PAIR(pair);
    send_text(pair.near, "question");
    CHECK_OK(ms_socket_shutdown(pair.near));
    expect_text(pair.far, "question");
    CHECK_EQ(receive_a_byte(pair.far), MS_END_OF_STREAM);
    CHECK_EQ(receive_a_byte(pair.far), MS_END_OF_STREAM);
    send_text(pair.far, "answer");
    expect_text(pair.near, "answer");
    CHECK_EQ(ms_send_all(pair.near, "x", 1, MS_FOREVER, NULL), -EPIPE);
}

/* Has the reactor take every edge that the socket has had so far. */
static void let_edges_be_seen(ms_socket *socket, short events) {
    CHECK_OK(ms_poll(ms_socket_fd(socket), events, MS_FOREVER, NULL));
    pass_time(ms_millis(2));
}

static void check_one_receive(ms_socket *socket, ms_duration timeout, int result, size_t size) {
    char buffer[64];
    size_t received = 99;
    CHECK_EQ(ms_recv(socket, buffer, sizeof buffer, timeout, &received), result);
    CHECK_EQ(received, size);
}

NET_TEST(a_short_read_does_not_hide_the_end_that_came_with_it) {
    TCP_PAIR(pair);
    check_one_receive(pair.far, ms_nanos(1000), -ETIMEDOUT, 0);
    send_text(pair.near, "last");
    CHECK_OK(ms_socket_shutdown(pair.near));
    let_edges_be_seen(pair.far, POLLRDHUP);
    check_one_receive(pair.far, MS_FOREVER, MS_OK, 4);
    check_one_receive(pair.far, MS_FOREVER, MS_END_OF_STREAM, 0);
}

NET_TEST(a_read_that_stops_at_urgent_data_does_not_hide_the_rest) {
    TCP_PAIR(pair);
    check_one_receive(pair.far, ms_nanos(1000), -ETIMEDOUT, 0);
    CHECK_EQ(send(ms_socket_fd(pair.near), "one!", 4, MSG_OOB), 4);
    send_text(pair.near, "other");
    let_edges_be_seen(pair.far, POLLPRI);
    check_one_receive(pair.far, MS_FOREVER, MS_OK, 3);
    check_one_receive(pair.far, MS_FOREVER, MS_OK, 5);
}

NET_TEST(a_timeout_ends_a_receive_and_loses_nothing) {
    TCP_PAIR(pair);
    const ms_mark began = ms_clock_mark();
    check_one_receive(pair.far, ms_millis(3), -ETIMEDOUT, 0);
    CHECK_GE(ms_clock_elapsed_since(began).ns, ms_millis(3).ns);
    send_text(pair.near, "late");
    expect_text(pair.far, "late");
}

static int try_while_cancelled(void *arg) {
    const struct pair *pair = arg;
    size_t sent = 99;
    check_one_receive(pair->far, MS_FOREVER, MS_CANCELLED, 0);
    check_one_receive(pair->far, NO_WAIT, MS_OK, 5);
    check_one_receive(pair->far, NO_WAIT, -ETIMEDOUT, 0);
    CHECK_EQ(ms_send_all(pair->far, "no", 2, MS_FOREVER, &sent), MS_CANCELLED);
    CHECK_EQ(sent, 0);
    return ms_send_all(pair->far, "yes", 3, NO_WAIT, NULL);
}

NET_TEST(a_cancelled_caller_can_only_try) {
    TCP_PAIR(pair);
    send_text(pair.near, "ready");
    let_edges_be_seen(pair.far, POLLIN);
    CHECK_OK(run_cancelled(try_while_cancelled, &pair));
    expect_text(pair.near, "yes");
}

NET_TEST(a_cancel_ends_a_receive_a_send_and_an_accept) {
    TCP_PAIR(pair);
    shrink_buffers(pair);
    ms_socket *listener = listen_on_loopback();
    MS_SCOPED(listener);
    struct caller callers[3];
    caller_start(&callers[0], 0, receive_a_byte, pair.near);
    caller_start(&callers[1], 1, send_without_end, pair.near);
    caller_start(&callers[2], 2, accept_and_drop, listener);
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        caller_cancel(&callers[i]);
        CHECK_EQ(caller_join(&callers[i]), MS_CANCELLED);
    }
}

NET_TEST(an_empty_send_succeeds_and_sends_nothing) {
    struct pair pair = unix_pair(SOCK_DGRAM);
    MS_DEFER(destroy_pair, &pair);
    size_t sent = 99;
    CHECK_OK(ms_send_all(pair.near, NULL, 0, MS_FOREVER, &sent));
    CHECK_EQ(sent, 0);
    CHECK_OK(ms_send_vector(pair.near, NULL, 0, MS_FOREVER, NULL));
    CHECK_OK(ms_send_vector(pair.near, (struct iovec[2]){{0}}, 2, MS_FOREVER, NULL));
    check_one_receive(pair.far, NO_WAIT, -ETIMEDOUT, 0);
}

NET_TEST(one_reader_and_one_writer_use_each_end_at_once_through_short_writes) {
    TCP_PAIR(pair);
    shrink_buffers(pair);
    struct caller callers[4];
    caller_start(&callers[0], 0, expect_pattern, pair.near);
    caller_start(&callers[1], 0, send_pattern, pair.near);
    caller_start(&callers[2], 1, send_pattern, pair.far);
    caller_start(&callers[3], 0, expect_pattern, pair.far);
    for (size_t i = 0; i < COUNT_OF(callers); i++) CHECK_OK(caller_join(&callers[i]));
}

NET_TEST(a_send_that_times_out_says_how_much_went_out) {
    const ms_duration timeouts[] = {NO_WAIT, ms_millis(2)};
    for (size_t i = 0; i < COUNT_OF(timeouts); i++) {
        TCP_PAIR(pair);
        shrink_buffers(pair);
        size_t sent = 0;
        CHECK_EQ(ms_send_all(pair.near, pattern, LARGE, timeouts[i], &sent), -ETIMEDOUT);
        CHECK(sent > 0 && sent < LARGE);
        CHECK_OK(ms_socket_shutdown(pair.near));
        CHECK_EQ(read_pattern(pair.far), sent);
    }
}

/* More parts than the kernel takes at once, of uneven sizes, some of them empty. */
static int send_pattern_in_parts(void *socket) {
    enum { PARTS = 3 * IOV_MAX };
    struct iovec *parts = calloc(PARTS, sizeof *parts);
    MS_DEFER(free, parts);
    uint64_t state = 7;
    size_t offset = 0;
    for (size_t i = 0; i < PARTS; i++) {
        const size_t size = i == PARTS - 2 ? LARGE - offset : next_random(&state) % 4 * 101;
        parts[i] = (struct iovec){pattern + offset, i == PARTS - 1 ? 0 : size};
        offset += parts[i].iov_len;
    }
    size_t sent;
    CHECK_OK(ms_send_vector(socket, parts, PARTS, MS_FOREVER, &sent));
    CHECK_EQ(sent, LARGE);
    return ms_socket_shutdown(socket);
}

NET_TEST(a_vectored_send_keeps_its_order_through_short_writes) {
    TCP_PAIR(pair);
    shrink_buffers(pair);
    struct caller writer;
    caller_start(&writer, 0, send_pattern_in_parts, pair.near);
    expect_pattern(pair.far);
    CHECK_OK(caller_join(&writer));
}

/* On a plain thread a SIGPIPE would end the process. */
NET_TEST(sending_to_a_peer_that_has_gone_is_an_error_and_no_signal) {
    struct pair pair = tcp_pair();
    MS_SCOPED(pair.near);
    ms_socket_destroy(pair.far);
    const int result = send_without_end(pair.near);
    CHECK(result == -EPIPE || result == -ECONNRESET);
    CHECK_EQ(send_without_end(pair.near), -EPIPE);
    const struct iovec parts[] = {{pattern, 1}, {pattern, 1}};
    CHECK_EQ(ms_send_vector(pair.near, parts, 2, MS_FOREVER, NULL), -EPIPE);
}

NET_TEST(a_reset_wakes_the_reader_with_its_error) {
    struct pair pair = tcp_pair();
    MS_SCOPED(pair.near);
    struct caller reader;
    caller_start(&reader, 0, receive_a_byte, pair.near);
    reset(pair.far);
    CHECK_EQ(caller_join(&reader), -ECONNRESET);
}

NET_TEST(a_blocking_pipe_can_be_adopted_and_raises_no_signal) {
    int fds[2];
    struct pair pair;
    REQUIRE(pipe(fds) == 0);
    REQUIRE_OK(ms_socket_adopt(fds[0], &pair.far));
    REQUIRE_OK(ms_socket_adopt(fds[1], &pair.near));
    MS_DEFER(destroy_pair, &pair);
    CHECK_EQ(ms_socket_fd(pair.far), fds[0]);
    CHECK_EQ(fcntl(fds[0], F_GETFD), FD_CLOEXEC);
    check_one_receive(pair.far, ms_millis(1), -ETIMEDOUT, 0);
    const struct iovec parts[] = {{"through ", 8}, {"a pipe", 6}};
    CHECK_OK(ms_send_vector(pair.near, parts, 2, MS_FOREVER, NULL));
    expect_text(pair.far, "through a pipe");
    struct caller writer;
    caller_start(&writer, 0, send_without_end, pair.near);
    ms_socket_close(pair.far);
    CHECK_EQ(caller_join(&writer), -EPIPE);
}

NET_TEST(a_blocking_socket_can_be_adopted) {
    struct pair pair = unix_pair(SOCK_STREAM);
    MS_DEFER(destroy_pair, &pair);
    struct caller writer;
    caller_start(&writer, 0, send_pattern, pair.near);
    expect_pattern(pair.far);
    CHECK_OK(caller_join(&writer));
}

NET_TEST(every_call_on_a_closed_socket_gives_ebadf) {
    TCP_PAIR(pair);
    ms_address address;
    ms_socket_close(pair.near);
    ms_socket_close(pair.near);
    CHECK_EQ(receive_a_byte(pair.far), MS_END_OF_STREAM);
    CHECK_EQ(receive_a_byte(pair.near), -EBADF);
    CHECK_EQ(ms_send_all(pair.near, "", 0, NO_WAIT, NULL), -EBADF);
    CHECK_EQ(accept_and_drop(pair.near), -EBADF);
    CHECK_EQ(ms_socket_shutdown(pair.near), -EBADF);
    CHECK_EQ(ms_socket_local_address(pair.near, &address), -EBADF);
    CHECK_EQ(ms_socket_peer_address(pair.near, &address), -EBADF);
    CHECK_EQ(ms_socket_fd(pair.near), -EBADF);
}

NET_TEST(bad_arguments_move_no_bytes) {
    TCP_PAIR(pair);
    char byte;
    size_t size;
    send_text(pair.near, "kept");
    CHECK_EQ(ms_recv(NULL, &byte, 1, MS_FOREVER, &size), -EINVAL);
    CHECK_EQ(ms_recv(pair.far, NULL, 1, MS_FOREVER, &size), -EINVAL);
    CHECK_EQ(ms_recv(pair.far, &byte, 0, MS_FOREVER, &size), -EINVAL);
    CHECK_EQ(ms_recv(pair.far, &byte, 1, ms_nanos(-1), &size), -EINVAL);
    CHECK_EQ(ms_recv(pair.far, &byte, 1, MS_FOREVER, NULL), -EINVAL);
    CHECK_EQ(ms_recv_from(pair.far, &byte, 1, MS_FOREVER, &size, NULL), -EINVAL);
    CHECK_EQ(ms_send_all(NULL, "x", 1, MS_FOREVER, NULL), -EINVAL);
    CHECK_EQ(ms_send_all(pair.near, NULL, 1, MS_FOREVER, NULL), -EINVAL);
    CHECK_EQ(ms_send_all(pair.near, "x", 1, ms_nanos(-1), NULL), -EINVAL);
    CHECK_EQ(ms_send_vector(pair.near, NULL, 1, MS_FOREVER, NULL), -EINVAL);
    const struct iovec parts[] = {{"x", 1}, {NULL, 1}};
    CHECK_EQ(ms_send_vector(pair.near, parts, 2, MS_FOREVER, NULL), -EINVAL);
    CHECK_EQ(ms_send_to(pair.near, "x", 1, NULL, MS_FOREVER), -EINVAL);
    CHECK_EQ(ms_socket_shutdown(NULL), -EINVAL);
    CHECK_EQ(ms_socket_fd(NULL), -EINVAL);
    CHECK_EQ(ms_socket_adopt(-1, &(ms_socket *){NULL}), -EBADF);
    ms_socket_close(NULL);
    ms_socket_destroy(NULL);
    check_one_receive(pair.far, MS_FOREVER, MS_OK, 4);
}
