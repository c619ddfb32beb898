/* Name lookup, and answers that a real kernel rarely gives. This program replaces the libc calls
 * below, and hands on to the real resolver only numeric hosts and "localhost". */
#include "tests/support/net.h"

#include <dlfcn.h>
#include <netdb.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct gate slow_resolver;
static unsigned lookups, receives;    /* atomic */
static int accept_error;              /* atomic; for the next call */
static size_t send_budget = SIZE_MAX; /* atomic; bytes until send() takes none */

static int real_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                            struct addrinfo **found) {
    __typeof__(getaddrinfo) *real = (__typeof__(real))dlsym(RTLD_NEXT, "getaddrinfo");
    return real(host, service, hints, found);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                struct addrinfo **found) {
    if ((hints->ai_flags & AI_NUMERICHOST) || strcmp(host, "localhost") == 0) {
        return real_getaddrinfo(host, service, hints, found);
    }
    FETCH_ADD(&lookups, 1);
    if (strcmp(host, "missing.test") == 0) return EAI_NONAME;
    if (strcmp(host, "busy.test") == 0) return EAI_AGAIN;
    if (strcmp(host, "slow.test") == 0) gate_pass(&slow_resolver);
    const int error = real_getaddrinfo("127.0.0.2", service, hints, found);
    return error ? error : real_getaddrinfo("127.0.0.1", service, hints, &(*found)->ai_next);
}

int accept4(int fd, __SOCKADDR_ARG address, socklen_t *size, int flags) {
    const int error = EXCHANGE(&accept_error, 0);
    if (error) errno = error;
    return error ? -1 : (int)syscall(SYS_accept4, fd, address.__sockaddr__, size, flags);
}

ssize_t send(int fd, const void *buffer, size_t size, int flags) {
    if (LOAD(&send_budget) != SIZE_MAX) {
        if (!LOAD(&send_budget)) return 0;
        FETCH_SUB(&send_budget, size = 1);
    }
    return syscall(SYS_sendto, fd, buffer, size, flags, NULL, 0);
}

ssize_t recv(int fd, void *buffer, size_t size, int flags) {
    FETCH_ADD(&receives, 1);
    return syscall(SYS_recvfrom, fd, buffer, size, flags, NULL, NULL);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static const char *first_address(const char *host, ms_duration timeout) {
    static char text[MS_ADDRESS_TEXT_SIZE];
    ms_address address;
    size_t count = 99;
    const int result = ms_lookup(host, 80, timeout, &address, 1, &count);
    CHECK_EQ(count, result == MS_OK);
    if (result) return ms_strerror(result);
    CHECK_OK(ms_address_format(&address, text, sizeof text));
    return text;
}

RUNTIME_TEST(a_numeric_host_needs_no_lookup_and_no_time) {
    const unsigned before = LOAD(&lookups);
    CHECK_TEXT(first_address("127.0.0.1", NO_WAIT), "127.0.0.1:80");
    CHECK_TEXT(first_address("::1", NO_WAIT), "[::1]:80");
    CHECK_TEXT(first_address("two.test", NO_WAIT), ms_strerror(-ETIMEDOUT));
    CHECK_EQ(LOAD(&lookups), before);
}

RUNTIME_TEST(a_name_gives_its_addresses_or_the_resolvers_error) {
    ms_address addresses[4];
    size_t count;
    CHECK_OK(ms_lookup("two.test", 80, ms_hours(1), addresses, COUNT_OF(addresses), &count));
    CHECK_EQ(count, 2);
    CHECK_TEXT(first_address("two.test", MS_FOREVER), "127.0.0.2:80");
    CHECK_TEXT(first_address("missing.test", MS_FOREVER), ms_strerror(-ENXIO));
    CHECK_TEXT(first_address("busy.test", ms_hours(1)), ms_strerror(-EAGAIN));
    CHECK_TEXT(first_address("", MS_FOREVER), ms_strerror(-EINVAL));
    CHECK_TEXT(first_address(NULL, MS_FOREVER), ms_strerror(-EINVAL));
    CHECK_EQ(ms_lookup("two.test", 80, MS_FOREVER, addresses, 0, &count), -EINVAL);
}

RUNTIME_TEST(localhost_can_be_listened_on_and_connected_to) {
    struct pair pair;
    REQUIRE_OK(ms_tcp_listen("localhost", 0, &pair.far));
    REQUIRE_OK(ms_tcp_connect("localhost", port_of(pair.far), MS_FOREVER, &pair.near));
    CHECK_OK(accept_and_drop(pair.far));
    destroy_pair(&pair);
}

RUNTIME_TEST(a_connect_goes_on_to_the_next_address) {
    struct pair listeners = {listen_on_loopback(), NULL};
    MS_DEFER(destroy_pair, &listeners);
    const uint16_t port = port_of(listeners.near);
    /* The first address is this test's too: bound, but no longer listening. */
    REQUIRE_OK(ms_tcp_listen("127.0.0.2", port, &listeners.far));
    REQUIRE(shutdown(ms_socket_fd(listeners.far), SHUT_RD) == 0);
    ms_socket *socket;
    REQUIRE_OK(ms_tcp_connect("two.test", port, ms_hours(1), &socket));
    MS_SCOPED(socket);
    CHECK_OK(accept_and_drop(listeners.near));
}

static int look_up_slowly(void *unused) {
    (void)unused;
    return ms_lookup("slow.test", 80, MS_FOREVER, &(ms_address){0}, 1, &(size_t){0});
}

TEST_ON(a_timeout_or_a_cancel_abandons_a_lookup, ANY_WORKERS | FROM_THREAD) {
    slow_resolver = (struct gate){0};
    for (size_t i = 0; i < 2; i++) {
        struct caller caller;
        caller_start(&caller, i, look_up_slowly, NULL);
        gate_await_arrivals(&slow_resolver, (unsigned)i + 1);
        caller_cancel(&caller);
        CHECK_EQ(caller_join(&caller), MS_CANCELLED);
    }
    CHECK_TEXT(first_address("slow.test", ms_millis(2)), ms_strerror(-ETIMEDOUT));
    CHECK_TEXT(first_address("two.test", ms_hours(1)), "127.0.0.2:80");
    gate_open(&slow_resolver);
    stop_test_runtime();
    stop_default_runtime();
}

NET_TEST(a_send_that_takes_nothing_is_write_zero_and_says_how_much_went_out) {
    TCP_PAIR(pair);
    size_t sent;
    STORE(&send_budget, 3);
    CHECK_EQ(ms_send_all(pair.near, "abcdef", 6, MS_FOREVER, &sent), MS_WRITE_ZERO);
    STORE(&send_budget, SIZE_MAX);
    CHECK_EQ(sent, 3);
    expect_text(pair.far, "abc");
}

NET_TEST(an_accept_outlasts_passing_errors_and_reports_the_others) {
    const int passing[] = {ECONNABORTED, EPROTO, ENETDOWN, EOPNOTSUPP, ENFILE, ENOBUFS, ENOMEM};
    ms_socket *listener = listen_on_loopback();
    MS_SCOPED(listener);
    for (size_t i = 0; i < COUNT_OF(passing); i++) {
        ms_socket_destroy(connect_to(listener));
        STORE(&accept_error, passing[i]);
        CHECK_OK(accept_and_drop(listener));
    }
    STORE(&accept_error, EACCES);
    CHECK_EQ(accept_and_drop(listener), -EACCES);
}

/* The byte has no first value, so that Valgrind complains unless it learns of the kernel's write.
 */
static int receive_an_x(void *socket) {
    char byte;
    const int result = ms_recv(socket, &byte, 1, MS_FOREVER, &(size_t){0});
    if (result == MS_OK) CHECK_EQ(byte, 'x');
    return result;
}

TEST_ON(io_uring_takes_receives_that_are_ready_together_in_one_batch,
        ONE_WORKER | FROM_TASK | NO_SPARES | BOTH_BACK_ENDS) {
    struct pair pairs[8];
    ms_group *readers = open_group();
    MS_SCOPED(readers);
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        pairs[i] = unix_pair(SOCK_STREAM);
        CHECK_OK(ms_group_try(readers, receive_an_x, pairs[i].far));
    }
    await_parked(COUNT_OF(pairs));
    STORE(&receives, 0);
    for (size_t i = 0; i < COUNT_OF(pairs); i++) send_text(pairs[i].near, "x");
    CHECK_OK(ms_group_join(readers));
    CHECK_EQ(LOAD(&receives), uses_io_uring() ? 0 : COUNT_OF(pairs));
    for (size_t i = 0; i < COUNT_OF(pairs); i++) destroy_pair(&pairs[i]);
}
