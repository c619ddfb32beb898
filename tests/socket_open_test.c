/* Listening, connecting, addresses and datagrams. */
#include "tests/support/net.h"
#include "tests/support/process.h"

#include <fcntl.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static void check_address(const ms_address *address, const char *host, uint16_t port) {
    char expected[MS_ADDRESS_TEXT_SIZE];
    char text[MS_ADDRESS_TEXT_SIZE] = "";
    (void)snprintf(expected, sizeof expected, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
    CHECK_OK(ms_address_format(address, text, sizeof text));
    CHECK_TEXT(text, expected);
}

static void check_connection(ms_socket *listener, const char *host) {
    struct pair pair;
    ms_address address;
    REQUIRE_OK(ms_tcp_connect(host, port_of(listener), MS_FOREVER, &pair.near));
    REQUIRE_OK(ms_accept(listener, MS_FOREVER, &pair.far));
    MS_DEFER(destroy_pair, &pair);
    CHECK_OK(ms_socket_peer_address(pair.near, &address));
    check_address(&address, host, port_of(listener));
    CHECK_OK(ms_socket_peer_address(pair.far, &address));
    CHECK_EQ(ms_address_port(&address), port_of(pair.near));
    send_text(pair.near, "hello");
    expect_text(pair.far, "hello");
}

NET_TEST(tcp_works_over_ipv4_and_ipv6) {
    const char *const hosts[] = {"127.0.0.1", "::1"};
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        ms_socket *listener = NULL;
        const int result = ms_tcp_listen(hosts[i], 0, &listener);
        if (i == 1 && (result == -EADDRNOTAVAIL || result == -EAFNOSUPPORT)) SKIP("no IPv6");
        REQUIRE_OK(result);
        MS_SCOPED(listener);
        check_connection(listener, hosts[i]);
    }
}

NET_TEST(descriptors_are_close_on_exec_and_connections_do_not_delay) {
    ms_socket *listener = listen_on_loopback();
    MS_SCOPED(listener);
    struct pair pair = pair_through(listener);
    MS_DEFER(destroy_pair, &pair);
    ms_socket *const sockets[] = {listener, pair.near, pair.far};
    for (size_t i = 0; i < COUNT_OF(sockets); i++) {
        CHECK_EQ(fcntl(ms_socket_fd(sockets[i]), F_GETFD), FD_CLOEXEC);
        CHECK(int_option(sockets[i], IPPROTO_TCP, TCP_NODELAY));
    }
}

enum { NO_PRIVATE_NETWORK = 77 };

/* In a network namespace of its own, "every address" is loopback alone. */
static void listen_everywhere_in_a_private_network(void) {
    if (unshare(CLONE_NEWNET) && unshare(CLONE_NEWUSER | CLONE_NEWNET)) _exit(NO_PRIVATE_NETWORK);
    const int control = socket(AF_INET, SOCK_DGRAM, 0);
    struct ifreq up = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    ms_socket *listener;
    ms_socket *refused;
    if (ioctl(control, SIOCSIFFLAGS, &up) || ms_tcp_listen("::1", 0, &listener)) {
        _exit(NO_PRIVATE_NETWORK);
    }
    REQUIRE_OK(ms_tcp_listen(NULL, 0, &listener));
    check_connection(listener, "127.0.0.1");
    check_connection(listener, "::1");
    REQUIRE_OK(ms_tcp_listen("::", 0, &listener));
    check_connection(listener, "::1");
    CHECK_EQ(ms_tcp_connect("127.0.0.1", port_of(listener), MS_FOREVER, &refused), -ECONNREFUSED);
}

TEST(only_a_null_host_listens_on_both_families) {
    stop_default_runtime();
    const struct child child = run_in_child(listen_everywhere_in_a_private_network);
    if (child.exit_code == NO_PRIVATE_NETWORK) SKIP("no private network with IPv6 can be had");
    if (child.exit_code) FAIL("%s", child.output);
}

NET_TEST(a_port_is_shared_only_by_listeners_that_all_ask) {
    ms_listen_options options = MS_LISTEN_OPTIONS_INIT;
    options.reuse_port = true;
    struct pair listeners;
    ms_socket *refused = NULL;
    REQUIRE_OK(ms_tcp_listen_with("127.0.0.1", 0, &options, &listeners.near));
    const uint16_t port = port_of(listeners.near);
    REQUIRE_OK(ms_tcp_listen_with("127.0.0.1", port, &options, &listeners.far));
    MS_DEFER(destroy_pair, &listeners);
    const size_t descriptors = open_descriptors();
    CHECK_EQ(ms_tcp_listen("127.0.0.1", port, &refused), -EADDRINUSE);
    CHECK(!refused && open_descriptors() == descriptors);
    CHECK(int_option(listeners.near, SOL_SOCKET, SO_REUSEADDR));
}

NET_TEST(connecting_to_a_socket_that_does_not_listen_is_refused) {
    ms_address address;
    ms_socket *bound;
    ms_socket *refused = NULL;
    REQUIRE_OK(ms_lookup("127.0.0.1", 0, NO_WAIT, &address, 1, &(size_t){0}));
    REQUIRE_OK(ms_socket_adopt(socket(AF_INET, SOCK_STREAM, 0), &bound));
    MS_SCOPED(bound);
    REQUIRE(bind(ms_socket_fd(bound), (struct sockaddr *)&address.storage, address.size) == 0);
    CHECK_EQ(ms_tcp_connect("127.0.0.1", port_of(bound), MS_FOREVER, &refused), -ECONNREFUSED);
    CHECK(!refused);
    CHECK_EQ(accept_and_drop(bound), -EINVAL);
}

static int connect_and_drop(void *listener) {
    ms_address address;
    ms_socket *socket = NULL;
    REQUIRE_OK(ms_socket_local_address(listener, &address));
    const int result = ms_connect(&address, MS_FOREVER, &socket);
    ms_socket_destroy(socket);
    return result;
}

/* The kernel queues one more connection than the backlog. */
static struct pair fill_backlog_of_one(ms_socket *listener) {
    const struct pair queued = {connect_to(listener), connect_to(listener)};
    ms_address address;
    ms_socket *late = NULL;
    REQUIRE_OK(ms_socket_local_address(listener, &address));
    CHECK_EQ(ms_connect(&address, ms_millis(3), &late), -ETIMEDOUT);
    CHECK(!late);
    return queued;
}

NET_TEST(a_connect_to_a_full_backlog_times_out_or_is_cancelled) {
    ms_listen_options options = MS_LISTEN_OPTIONS_INIT;
    options.backlog = 1;
    ms_socket *listener;
    REQUIRE_OK(ms_tcp_listen_with("127.0.0.1", 0, &options, &listener));
    MS_SCOPED(listener);
    struct pair queued = fill_backlog_of_one(listener);
    MS_DEFER(destroy_pair, &queued);
    struct caller connector;
    caller_start(&connector, 0, connect_and_drop, listener);
    caller_cancel(&connector);
    CHECK_EQ(caller_join(&connector), MS_CANCELLED);
}

NET_TEST(a_unix_connect_waits_for_room_in_the_backlog) {
    ms_listen_options options = MS_LISTEN_OPTIONS_INIT;
    options.backlog = 1;
    ms_socket *listener;
    REQUIRE_OK(ms_unix_listen(fresh_unix_name(), &options, &listener));
    MS_SCOPED(listener);
    struct pair queued = fill_backlog_of_one(listener);
    MS_DEFER(destroy_pair, &queued);
    struct caller connector;
    caller_start(&connector, 0, connect_and_drop, listener);
    CHECK_OK(accept_and_drop(listener));
    CHECK_OK(caller_join(&connector));
}

NET_TEST(a_unix_listener_has_a_path_and_removes_no_file) {
    char folder[] = "/tmp/mstasks-XXXXXX";
    char path[MS_ADDRESS_TEXT_SIZE];
    REQUIRE(mkdtemp(folder));
    (void)snprintf(path, sizeof path, "%s/socket", folder);
    ms_socket *listener;
    struct pair pair;
    CHECK_EQ(ms_unix_connect(path, MS_FOREVER, &pair.near), -ENOENT);
    REQUIRE_OK(ms_unix_listen(path, NULL, &listener));
    REQUIRE_OK(ms_unix_connect(path, MS_FOREVER, &pair.near));
    REQUIRE_OK(ms_accept(listener, MS_FOREVER, &pair.far));
    MS_DEFER(destroy_pair, &pair);
    send_text(pair.near, "local");
    expect_text(pair.far, "local");
    ms_socket_destroy(listener);
    CHECK_EQ(ms_unix_listen(path, NULL, &listener), -EADDRINUSE);
    CHECK(unlink(path) == 0 && rmdir(folder) == 0);
}

TEST(unix_addresses_are_bounded_and_print_as_one_line) {
    const char *const spellings[][2] = {{"/a/b", "/a/b"}, {"@name", "@name"}, {"a\n\033", "a??"}};
    ms_address address;
    char text[MS_ADDRESS_TEXT_SIZE];
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        CHECK_OK(ms_unix_address(spellings[i][0], &address));
        CHECK_OK(ms_address_format(&address, text, sizeof text));
        CHECK_TEXT(text, spellings[i][1]);
    }
    CHECK_EQ(ms_address_port(&address), 0);
    CHECK_EQ(ms_address_format(&address, text, 3), -ENOSPC);
    char path[109] = "";
    memset(path, 'p', 108);
    CHECK_EQ(ms_unix_address(path, &address), -ENAMETOOLONG);
    CHECK_OK(ms_unix_address(path + 1, &address));
    CHECK_OK(ms_address_format(&address, text, sizeof text));
    CHECK_TEXT(text, path + 1);
}

static struct pair udp_pair(void) {
    struct pair pair;
    REQUIRE_OK(ms_udp_bind("127.0.0.1", 0, &pair.far));
    REQUIRE_OK(ms_udp_connect("127.0.0.1", port_of(pair.far), MS_FOREVER, &pair.near));
    return pair;
}

static int answer_a_datagram(void *socket) {
    char buffer[16];
    size_t size;
    ms_address sender;
    CHECK_OK(ms_recv_from(socket, buffer, sizeof buffer, MS_FOREVER, &size, &sender));
    return ms_send_to(socket, buffer, size, &sender, MS_FOREVER);
}

NET_TEST(a_datagram_is_answered_at_its_senders_address) {
    struct pair pair = udp_pair();
    MS_DEFER(destroy_pair, &pair);
    struct caller server;
    caller_start(&server, 0, answer_a_datagram, pair.far);
    send_text(pair.near, "ping");
    expect_text(pair.near, "ping");
    CHECK_OK(caller_join(&server));
    CHECK_EQ(ms_udp_bind("127.0.0.1", port_of(pair.far), &(ms_socket *){NULL}), -EADDRINUSE);
    CHECK_EQ(accept_and_drop(pair.far), -EOPNOTSUPP);
}

NET_TEST(datagrams_keep_their_bounds_and_one_that_is_cut_says_so) {
    struct pair pair = udp_pair();
    MS_DEFER(destroy_pair, &pair);
    const struct iovec parts[] = {{"a", 1}, {"b", 1}};
    CHECK_OK(ms_send_vector(pair.near, parts, 2, MS_FOREVER, NULL));
    CHECK_OK(ms_send_to(pair.near, NULL, 0, NULL, MS_FOREVER));
    send_text(pair.near, "too long");
    char buffer[5] = "";
    size_t size;
    CHECK(ms_recv(pair.far, buffer, 4, MS_FOREVER, &size) == MS_OK && size == 2);
    CHECK(ms_recv(pair.far, buffer, 4, MS_FOREVER, &size) == MS_OK && size == 0);
    CHECK(ms_recv(pair.far, buffer, 4, MS_FOREVER, &size) == -EMSGSIZE && size == 4);
    CHECK_TEXT(buffer, "too ");
}

NET_TEST(a_connection_of_packets_has_an_end) {
    struct pair pair = unix_pair(SOCK_SEQPACKET);
    MS_DEFER(destroy_pair, &pair);
    send_text(pair.near, "two");
    ms_socket_close(pair.near);
    CHECK_EQ(receive_a_byte(pair.far), -EMSGSIZE);
    CHECK_EQ(receive_a_byte(pair.far), MS_END_OF_STREAM);
}

TEST(bad_arguments_open_nothing) {
    const size_t descriptors = open_descriptors();
    ms_listen_options options = {0};
    ms_address address = {0};
    ms_socket *socket = NULL;
    CHECK_EQ(ms_tcp_listen_with("127.0.0.1", 0, &options, &socket), -EINVAL);
    options = (ms_listen_options)MS_LISTEN_OPTIONS_INIT;
    options.backlog = -1;
    CHECK_EQ(ms_tcp_listen_with("127.0.0.1", 0, &options, &socket), -EINVAL);
    CHECK_EQ(ms_unix_listen(fresh_unix_name(), &options, &socket), -EINVAL);
    CHECK_EQ(ms_tcp_listen("127.0.0.1", 0, NULL), -EINVAL);
    CHECK_EQ(ms_tcp_listen("", 0, &socket), -EINVAL);
    CHECK_EQ(ms_unix_listen("", NULL, &socket), -EINVAL);
    CHECK_EQ(ms_unix_connect(NULL, MS_FOREVER, &socket), -EINVAL);
    CHECK_EQ(ms_tcp_connect(NULL, 0, MS_FOREVER, &socket), -EINVAL);
    CHECK_EQ(ms_connect(&address, MS_FOREVER, &socket), -EINVAL);
    CHECK_EQ(ms_accept(NULL, MS_FOREVER, &socket), -EINVAL);
    CHECK_EQ(ms_address_format(&address, (char[8]){0}, 8), -EINVAL);
    CHECK(!socket && open_descriptors() == descriptors);
}
