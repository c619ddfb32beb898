/* Bad clients, a shortage of descriptors, and many idle connections. */
#include "tests/support/net.h"
#include "tests/support/process.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

NET_TASK_TEST(clients_that_never_read_that_dribble_or_that_reset_affect_only_themselves) {
    ECHO_SERVER(server);
    static const char flood[64 << 10];
    struct pair bad = {connect_to(server.listener), connect_to(server.listener)};
    MS_DEFER(destroy_pair, &bad);
    shrink_buffers(bad);
    while (!count_in_dump("ms_send_all")) {
        const int result = ms_send_all(bad.near, flood, sizeof flood, ms_millis(1), NULL);
        CHECK(result == MS_OK || result == -ETIMEDOUT);
        if (result == MS_OK) continue;
        exchange_in_a_crowd(server.listener, 1);
    }
    for (int i = 0; i < 3; i++) {
        send_text(bad.far, "x");
        ms_socket *rude = connect_to(server.listener);
        if (i) send_text(rude, "goodbye");
        reset(rude);
        exchange_in_a_crowd(server.listener, 3);
    }
    expect_text(bad.far, "xxx");
}

static struct rlimit limit_descriptors(rlim_t most) {
    struct rlimit before;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &before) == 0);
    REQUIRE(setrlimit(RLIMIT_NOFILE,
                      &(struct rlimit){MIN(most, before.rlim_max), before.rlim_max}) == 0);
    return before;
}

/* Leaves no number free. */
static struct rlimit run_out_of_descriptors(void) {
    const int lowest_free = dup(STDERR_FILENO);
    close(lowest_free);
    return limit_descriptors((rlim_t)lowest_free);
}

static int64_t cpu_time(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return ms_duration_add(ms_seconds(time.tv_sec), ms_nanos(time.tv_nsec)).ns;
}

NET_TEST(an_accept_without_descriptors_neither_spins_nor_stops_for_good) {
    ECHO_SERVER(server);
    ms_socket *listener = listen_on_loopback();
    MS_SCOPED(listener);
    struct pair clients = {connect_to(server.listener), connect_to(listener)};
    MS_DEFER(destroy_pair, &clients);
    send_text(clients.near, "before");
    expect_text(clients.near, "before");
    /* An accept that is in the kernel holds a number, even if it finds no connection. */
    WAIT_UNTIL(count_in_dump("parked in ms_accept"));
    const struct rlimit before = run_out_of_descriptors();
    CHECK_EQ(ms_accept(listener, ms_millis(2), &(ms_socket *){NULL}), -ETIMEDOUT);
    CHECK_EQ(ms_tcp_listen("127.0.0.1", 0, &(ms_socket *){NULL}), -EMFILE);
    struct caller acceptor;
    caller_start(&acceptor, 0, accept_and_drop, listener);
    const int64_t cpu_before = cpu_time();
    pass_time(ms_millis(40));
    if (!instrumented()) CHECK_LE(cpu_time() - cpu_before, ms_millis(20).ns);
    send_text(clients.near, "meanwhile");
    expect_text(clients.near, "meanwhile");
    limit_descriptors(before.rlim_cur);
    CHECK_OK(caller_join(&acceptor));
}

TEST_ON(a_first_wait_without_descriptors_for_the_reactor_goes_on, ONE_WORKER | OUTSIDE) {
    ms_socket *listener = listen_on_loopback();
    MS_SCOPED(listener);
    const struct rlimit before = run_out_of_descriptors();
    struct caller acceptor;
    caller_start(&acceptor, 1, accept_and_drop, listener);
    limit_descriptors(before.rlim_cur);
    ms_socket_destroy(connect_to(listener));
    CHECK_OK(caller_join(&acceptor));
}

NET_TEST(a_close_wakes_an_accept_that_is_backing_off) {
    ms_socket *listener = listen_on_loopback();
    MS_SCOPED(listener);
    ms_socket *client = connect_to(listener);
    MS_SCOPED(client);
    const struct rlimit before = limit_descriptors((rlim_t)ms_socket_fd(listener));
    int fillers[64];
    size_t filled = 0;
    while (filled < COUNT_OF(fillers) && (fillers[filled] = dup(STDERR_FILENO)) >= 0) filled++;
    struct caller acceptor;
    caller_start(&acceptor, 0, accept_and_drop, listener);
    ms_socket_close(listener);
    CHECK_EQ(caller_join(&acceptor), -EBADF);
    while (filled) close(fillers[--filled]);
    limit_descriptors(before.rlim_cur);
}

/* Unix sockets, since so many TCP connections would use up the machine's ports. */
TEST_ON(as_many_idle_connections_as_fit_wake_nobody, TWO_WORKERS | OUTSIDE) {
    enum { MOST = 50000, RESERVED = 100 };
    stop_default_runtime();
    const struct rlimit before = limit_descriptors(MOST + RESERVED);
    const size_t count = scaled((MIN(before.rlim_max, MOST + RESERVED) - RESERVED) / 2);
    struct pair *pairs = calloc(count, sizeof *pairs);
    MS_DEFER(free, pairs);
    ms_group *group = open_group();
    MS_SCOPED(group);
    for (size_t i = 0; i < count; i++) {
        pairs[i] = unix_pair(SOCK_STREAM);
        CHECK_OK(ms_group_try(group, receive_a_byte, pairs[i].near));
        CHECK_OK(ms_group_try(group, receive_a_byte, pairs[i].far));
    }
    await_parked(2 * count);
    uint64_t switches;
    int64_t cpu_before;
    do {
        switches = library_context_switches();
        cpu_before = cpu_time();
        pass_time(ms_millis(200));
    } while (library_context_switches() != switches);
    CHECK_LE(cpu_time() - cpu_before, ms_millis(20).ns);
    for (size_t i = 0; i < count; i++) {
        send_text(pairs[i].near, "x");
        send_text(pairs[i].far, "x");
    }
    CHECK_OK(ms_group_join(group));
    for (size_t i = 0; i < count; i++) destroy_pair(&pairs[i]);
    limit_descriptors(before.rlim_cur);
}

/* A server may forbid itself new descriptors once it has those that it needs. poll(2) then refuses
 * to watch even the old ones. */
TEST_ON(open_sockets_work_on_when_the_limit_on_descriptors_drops_to_zero,
        ONE_WORKER | TWO_WORKERS | OUTSIDE) {
    ECHO_SERVER(server);
    ms_socket *client = connect_to(server.listener);
    MS_SCOPED(client);
    send_text(client, "before");
    expect_text(client, "before");
    const struct rlimit before = limit_descriptors(0);
    for (int round = 0; round < 3; round++) {
        pass_time(ms_millis(1));
        send_text(client, "after");
        expect_text(client, "after");
    }
    REQUIRE(setrlimit(RLIMIT_NOFILE, &before) == 0);
}
