/* The choice of back end, what the reactor costs, and sockets under the virtual clock. */
#include "tests/support/net.h"
#include "tests/support/process.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

static void start_two_workers(void) {
    const ms_runtime_options options = test_options(2);
    start_test_runtime(&options);
}

static void serve_a_crowd(void) {
    ECHO_SERVER(server);
    exchange_in_a_crowd(server.listener, 20);
}

static int wait_briefly(void *socket) {
    CHECK_EQ(ms_recv(socket, &(char){0}, 1, ms_micros(1), &(size_t){0}), -ETIMEDOUT);
    return MS_OK;
}

static void *destroy_and_say_so(void *place) {
    ms_socket_destroy(*(ms_socket **)place);
    __atomic_store_n((ms_socket **)place, NULL, __ATOMIC_RELAXED);
    return NULL;
}

/* Nothing orders the two, so ThreadSanitizer sees any use of the reactor that could come too late.
 */
TEST(a_socket_may_be_destroyed_while_the_runtime_that_watched_it_is) {
    for (int round = 0; round < 50; round++) {
        start_two_workers();
        struct pair pair = unix_pair(SOCK_STREAM);
        CHECK_OK(ms_run(test_runtime, wait_briefly, pair.far));
        const pthread_t thread = start_thread(destroy_and_say_so, &pair.far);
        if (round % 2) WAIT_UNTIL(!__atomic_load_n(&pair.far, __ATOMIC_RELAXED));
        stop_test_runtime();
        join_thread(thread);
        ms_socket_destroy(pair.near);
    }
}

static int nap(void *unused) {
    (void)unused;
    return ms_sleep(ms_micros(100));
}

BACK_END_TEST(a_runtime_has_descriptors_only_from_its_first_socket_to_its_end) {
    stop_default_runtime();
    const size_t before = open_descriptors();
    start_two_workers();
    CHECK_OK(ms_run(test_runtime, nap, NULL));
    CHECK_EQ(open_descriptors(), before);
    bool was_open[64];
    for (int fd = 0; fd < 64; fd++) was_open[fd] = fcntl(fd, F_GETFD) >= 0;
    serve_a_crowd();
    CHECK_GE(open_descriptors(), before + 2);
    for (int fd = 0; fd < 64; fd++) CHECK(was_open[fd] || fcntl(fd, F_GETFD) != 0);
    stop_test_runtime();
    stop_default_runtime();
    CHECK_EQ(open_descriptors(), before);
}

TEST(the_default_back_end_is_io_uring_where_it_can_be_had) {
    test_backend = MS_IO_URING;
    start_two_workers();
    const bool can_be_had = uses_io_uring();
    stop_test_runtime();
    test_backend = MS_IO_EPOLL;
    start_two_workers();
    CHECK(!uses_io_uring());
    stop_test_runtime();
    test_backend = MS_IO_FASTEST;
    start_two_workers();
    CHECK_EQ(uses_io_uring(), can_be_had);
    if (!can_be_had) SKIP("no io_uring here, so every suite ran on epoll twice");
}

TEST(a_bad_back_end_is_refused) {
    ms_runtime_options options = test_options(1);
    options.io_backend = (ms_io_backend)(MS_IO_URING + 1);
    CHECK_EQ(ms_runtime_create(&options, &test_runtime), -EINVAL);
    CHECK_EQ(ms_runtime_io_backend(NULL, NULL), -EINVAL);
}

static void forbid(unsigned call) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {COUNT_OF(filter), filter};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

static void serve_without_rings(void) {
    forbid(SYS_io_uring_setup);
    start_two_workers();
    serve_a_crowd();
    CHECK(!uses_io_uring());
}

static void serve_with_rings_that_cannot_be_entered(void) {
    forbid(SYS_io_uring_enter);
    start_two_workers();
    do serve_a_crowd();
    while (uses_io_uring());
}

TEST(where_io_uring_is_forbidden_everything_works_on_epoll) {
    if (emulated()) SKIP("an emulator takes no seccomp filter");
    stop_default_runtime();
    pass_in_child(serve_without_rings);
    pass_in_child(serve_with_rings_that_cannot_be_entered);
}

static void run_on_virtual_clock(ms_operation_fn operation, void *arg, uint64_t seed) {
    ms_runtime_options options = test_options(1);
    options.clock = MS_CLOCK_VIRTUAL;
    options.seed = seed;
    start_test_runtime(&options);
    CHECK(!uses_io_uring());
    CHECK_OK(ms_run(test_runtime, operation, arg));
    stop_test_runtime();
}

static int answer_in_a_minute(void *socket) {
    CHECK_OK(ms_sleep(ms_minutes(1)));
    send_text(socket, "x");
    return MS_OK;
}

static int wait_for_an_hour_twice(void *unused) {
    (void)unused;
    struct pair pair = unix_pair(SOCK_STREAM);
    MS_DEFER(destroy_pair, &pair);
    ms_group *group = open_group();
    MS_SCOPED(group);
    CHECK_OK(ms_group_try(group, answer_in_a_minute, pair.near));
    CHECK_OK(ms_recv(pair.far, &(char){0}, 1, ms_hours(1), &(size_t){0}));
    CHECK_EQ(ms_clock_mark().ns, ms_minutes(1).ns);
    CHECK_EQ(ms_recv(pair.far, &(char){0}, 1, ms_hours(1), &(size_t){0}), -ETIMEDOUT);
    CHECK_EQ(ms_clock_mark().ns, ms_minutes(61).ns);
    return MS_OK;
}

BACK_END_TEST(the_virtual_clock_polls_the_sockets_before_it_jumps) {
    for (uint64_t seed = 0; seed < 4; seed++) {
        run_on_virtual_clock(wait_for_an_hour_twice, NULL, seed);
    }
}

static int read_expirations(void *timer) {
    return ms_recv(timer, &(uint64_t){0}, sizeof(uint64_t), MS_FOREVER, &(size_t){0});
}

/* With no other thread in the process, only the socket stands between the wait and a deadlock. */
BACK_END_TEST(a_socket_wait_is_no_deadlock_under_the_virtual_clock) {
    stop_default_runtime();
    ms_socket *timer;
    const int fd = timerfd_create(CLOCK_MONOTONIC, 0);
    REQUIRE(timerfd_settime(fd, 0, &(struct itimerspec){.it_value.tv_nsec = 30000000}, NULL) == 0);
    REQUIRE_OK(ms_socket_adopt(fd, &timer));
    MS_SCOPED(timer);
    run_on_virtual_clock(read_expirations, timer, 0);
}
