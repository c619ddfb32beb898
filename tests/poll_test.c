/* Waiting on descriptors that are owned elsewhere, and for signals. */
#include "tests/support/net.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static const int signals[] = {SIGUSR1, SIGUSR2};

/* Before any thread starts, as a program would. */
__attribute__((constructor)) static void block_signals(void) {
    REQUIRE_OK(ms_signal_block(signals, COUNT_OF(signals)));
}

static int await_input(void *fd) {
    short revents = 0;
    const int result = ms_poll((int)(intptr_t)fd, POLLIN, MS_FOREVER, &revents);
    return result ? result : revents;
}

#define PIPE(name)                                                                                 \
    int name[2];                                                                                   \
    REQUIRE(pipe(name) == 0);                                                                      \
    MS_DEFER_CLOSE((name)[0]);                                                                     \
    MS_DEFER_CLOSE((name)[1])

NET_TEST(several_polls_of_one_descriptor_end_separately_and_leave_it_as_it_was) {
    PIPE(fds);
    struct caller pollers[4];
    for (size_t i = 0; i < COUNT_OF(pollers); i++) {
        caller_start(&pollers[i], i, await_input, (void *)(intptr_t)fds[0]);
    }
    caller_cancel(&pollers[0]);
    CHECK_EQ(caller_join(&pollers[0]), MS_CANCELLED);
    CHECK_EQ(write(fds[1], "x", 1), 1);
    for (size_t i = 1; i < COUNT_OF(pollers); i++) CHECK_EQ(caller_join(&pollers[i]), POLLIN);
    CHECK_EQ(await_input((void *)(intptr_t)fds[0]), POLLIN);
    CHECK(!(fcntl(fds[0], F_GETFL) & O_NONBLOCK) && fcntl(fds[0], F_GETFD) == 0);
}

NET_TEST(a_poll_expires_and_a_zero_timeout_only_looks) {
    PIPE(fds);
    short revents = -1;
    CHECK_EQ(ms_poll(fds[0], POLLIN, NO_WAIT, &revents), -ETIMEDOUT);
    CHECK_EQ(revents, 0);
    CHECK_EQ(ms_poll(fds[0], POLLIN, ms_millis(1), NULL), -ETIMEDOUT);
    CHECK_OK(ms_poll(fds[1], POLLIN | POLLOUT, NO_WAIT, &revents));
    CHECK_EQ(revents, POLLOUT);
    CHECK_EQ(ms_poll(fds[1], POLLOUT, ms_nanos(-1), NULL), -EINVAL);
    CHECK_EQ(ms_poll(-1, POLLIN, MS_FOREVER, NULL), -EBADF);
    CHECK_EQ(ms_poll(INT32_MAX, POLLIN, MS_FOREVER, NULL), -EBADF);
}

NET_TEST(a_poll_reports_a_hang_up_that_it_did_not_ask_for) {
    int fds[2];
    REQUIRE(pipe(fds) == 0);
    MS_DEFER_CLOSE(fds[0]);
    struct caller poller;
    caller_start(&poller, 0, await_input, (void *)(intptr_t)fds[0]);
    close(fds[1]);
    CHECK_EQ(caller_join(&poller), POLLHUP);
}

NET_TEST(a_poll_of_a_sockets_descriptor_leaves_its_reader_waiting) {
    TCP_PAIR(pair);
    struct caller reader;
    caller_start(&reader, 0, receive_a_byte, pair.far);
    CHECK_EQ(ms_poll(ms_socket_fd(pair.far), POLLIN, ms_millis(1), NULL), -ETIMEDOUT);
    send_text(pair.near, "x");
    CHECK_OK(caller_join(&reader));
}

NET_TEST(a_regular_file_is_always_ready) {
    FILE *file = tmpfile();
    REQUIRE(file);
    MS_DEFER(fclose, file);
    CHECK_EQ(await_input((void *)(intptr_t)fileno(file)), POLLIN);
    CHECK_EQ(ms_poll(fileno(file), POLLPRI, ms_millis(1), NULL), -ETIMEDOUT);
}

static int await_signal(void *unused) {
    (void)unused;
    int received = 0;
    const int result = ms_signal_wait(signals, COUNT_OF(signals), MS_FOREVER, &received);
    return result ? result : received;
}

NET_TEST(a_signal_wakes_its_waiter) {
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct caller waiter;
        caller_start(&waiter, i, await_signal, NULL);
        CHECK(caller_waits(&waiter));
        CHECK(kill(getpid(), signals[i]) == 0);
        CHECK_EQ(caller_join(&waiter), signals[i]);
    }
}

NET_TEST(a_signal_stays_pending_until_a_wait_for_it_takes_it) {
    CHECK(kill(getpid(), SIGUSR2) == 0);
    CHECK_EQ(ms_signal_wait(&signals[0], 1, ms_millis(1), NULL), -ETIMEDOUT);
    CHECK_EQ(run_cancelled(await_signal, NULL), MS_CANCELLED);
    CHECK_OK(ms_signal_wait(&signals[1], 1, NO_WAIT, NULL));
    CHECK_EQ(ms_signal_wait(&signals[1], 1, NO_WAIT, NULL), -ETIMEDOUT);
}

TEST(a_signal_that_is_not_blocked_cannot_be_waited_for) {
    const int bad[] = {SIGKILL, SIGSTOP, 0, -1, 1000};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        CHECK_EQ(ms_signal_block(&bad[i], 1), -EINVAL);
        CHECK_EQ(ms_signal_wait(&bad[i], 1, MS_FOREVER, NULL), -EINVAL);
    }
    CHECK_EQ(ms_signal_wait(&(int){SIGWINCH}, 1, MS_FOREVER, NULL), -EINVAL);
    CHECK_EQ(ms_signal_wait(NULL, 1, MS_FOREVER, NULL), -EINVAL);
    CHECK_EQ(ms_signal_wait(signals, 0, MS_FOREVER, NULL), -EINVAL);
}

struct storm {
    pthread_t target;
    bool over; /* atomic */
};

static void ignore(int signal) {
    (void)signal;
}

static void *pelt(void *arg) {
    struct storm *storm = arg;
    while (!LOAD(&storm->over)) {
        pthread_kill(storm->target, SIGURG);
        usleep(100);
    }
    return NULL;
}

/* If each signal restarted the timeout, it would never end. */
BACK_END_TEST(a_stream_of_signals_neither_ends_a_receive_early_nor_restarts_its_timeout) {
    TCP_PAIR(pair);
    sigaction(SIGURG, &(struct sigaction){.sa_handler = ignore}, NULL);
    struct storm storm = {pthread_self(), false};
    const pthread_t thread = start_thread(pelt, &storm);
    const ms_mark began = ms_clock_mark();
    CHECK_EQ(ms_recv(pair.far, &(char){0}, 1, ms_millis(30), &(size_t){0}), -ETIMEDOUT);
    CHECK_GE(ms_clock_elapsed_since(began).ns, ms_millis(30).ns);
    STORE(&storm.over, true);
    join_thread(thread);
}
