/* The stackless echo server's failure paths and memory. The linker sends malloc() through here. */
#include "api/examples/servers/echo_effects.h"
#include "executor/io/slots.h"
#include "tests/support/net.h"
#include "tests/support/process.h"

#include <malloc.h>
#include <unistd.h>

#define ECHO_TEST(name) TEST_ON(name, ANY_WORKERS | FROM_THREAD | BOTH_BACK_ENDS)

static bool refuses_a_client; /* atomic */

void *__real_malloc(size_t size);

void *__wrap_malloc(size_t size) {
    const bool is_client = size > ECHO_BUFFER_SIZE && size <= ECHO_BUFFER_SIZE + 256;
    return is_client && EXCHANGE(&refuses_a_client, false) ? NULL : __real_malloc(size);
}

struct echo {
    struct echo_settings settings;
    ms_group *group;
    bool has_returned; /* atomic */
};

static int serve(void *arg) {
    struct echo *echo = arg;
    const int result = serve_echo(&echo->settings);
    STORE(&echo->has_returned, true);
    return result;
}

static void start_echo(struct echo *echo, bool once, ms_duration drain) {
    *echo = (struct echo){{listen_on_loopback(), once, drain}, open_group(), false};
    REQUIRE_OK(ms_group_try(echo->group, serve, echo));
}

static int join_echo(struct echo *echo) {
    const int result = ms_group_join(echo->group);
    ms_group_destroy(echo->group);
    ms_socket_destroy(echo->settings.listener);
    return result;
}

static ms_socket *served(ms_socket *client) {
    send_text(client, "ping");
    expect_text(client, "ping");
    return client;
}

static void cancel_echo(struct echo *echo) {
    ms_group_cancel(echo->group);
    CHECK_EQ(join_echo(echo), MS_CANCELLED);
}

/* accept() gives EINVAL once a socket no longer listens. */
static void break_listener(struct echo *echo) {
    REQUIRE(shutdown(ms_socket_fd(echo->settings.listener), SHUT_RD) == 0);
}

static void check_waits_for(struct echo *echo, ms_socket *client) {
    WAIT_UNTIL(count_in_dump("ms_completion_await") == 1);
    CHECK_EQ(ms_socket_fd(echo->settings.listener), -EBADF);
    served(client);
    CHECK(!LOAD(&echo->has_returned));
    ms_socket_destroy(client);
}

ECHO_TEST(a_crowd_is_served_and_a_cancel_closes_those_who_stay) {
    struct echo echo;
    start_echo(&echo, false, MS_FOREVER);
    ms_socket *client = served(connect_to(echo.settings.listener));
    MS_SCOPED(client);
    exchange_in_a_crowd(echo.settings.listener, (unsigned)scaled(50));
    cancel_echo(&echo);
    CHECK_EQ(receive_a_byte(client), MS_END_OF_STREAM);
}

ECHO_TEST(once_stops_accepting_and_waits_for_its_client) {
    struct echo echo;
    start_echo(&echo, true, NO_WAIT);
    check_waits_for(&echo, connect_to(echo.settings.listener));
    CHECK_OK(join_echo(&echo));
}

ECHO_TEST(an_allocation_failure_closes_the_new_descriptor_and_no_other) {
    struct echo echo;
    start_echo(&echo, false, MS_FOREVER);
    struct pair clients = {served(connect_to(echo.settings.listener)), NULL};
    MS_DEFER(destroy_pair, &clients);
    STORE(&refuses_a_client, true);
    clients.far = connect_to(echo.settings.listener);
    CHECK_EQ(receive_a_byte(clients.far), MS_END_OF_STREAM);
    served(clients.near);
    ms_socket_destroy(served(connect_to(echo.settings.listener)));
    cancel_echo(&echo);
}

ECHO_TEST(an_accept_failure_lets_the_clients_finish) {
    struct echo echo;
    start_echo(&echo, false, ms_hours(1));
    ms_socket *client = served(connect_to(echo.settings.listener));
    break_listener(&echo);
    check_waits_for(&echo, client);
    CHECK_EQ(join_echo(&echo), -EINVAL);
}

ECHO_TEST(an_accept_failure_stops_those_who_outstay_the_drain) {
    struct echo echo;
    start_echo(&echo, false, ms_millis(1));
    ms_socket *client = served(connect_to(echo.settings.listener));
    MS_SCOPED(client);
    break_listener(&echo);
    CHECK_EQ(join_echo(&echo), -EINVAL);
    CHECK_EQ(receive_a_byte(client), MS_END_OF_STREAM);
}

/* A plain descriptor, so that the client's side takes nothing from the heap. */
static int open_served_descriptor(const ms_address *address) {
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(connect(fd, (const struct sockaddr *)&address->storage, address->size) == 0);
    REQUIRE(write(fd, "x", 1) == 1 && read(fd, &(char){0}, 1) == 1);
    return fd;
}

static int64_t heap_bytes(void) {
    const struct mallinfo2 heap = mallinfo2();
    return (int64_t)(heap.uordblks + heap.hblkhd);
}

/* It counts malloc's own overhead. The reactor's table grows in steps, so a first crowd makes it
 * large enough, and the connection's slot in it is added by hand. */
TEST_ON(a_connection_costs_its_buffer_and_at_most_256_bytes_more,
        ONE_WORKER | FROM_THREAD | NO_SPARES | BOTH_BACK_ENDS) {
    if (instrumented()) SKIP("memory use is distorted");
    enum { CROWD = 450, CACHED = 20 }; /* what malloc has cached counts as in use */
    struct echo echo;
    start_echo(&echo, false, MS_FOREVER);
    ms_address address;
    REQUIRE_OK(ms_socket_local_address(echo.settings.listener, &address));
    int fds[CROWD] = {open_served_descriptor(&address)};
    const size_t descriptors = open_descriptors();
    int64_t grown = 0;
    for (int crowd = 0; crowd < 2; crowd++) {
        for (int i = 1; i < CACHED; i++) fds[i] = open_served_descriptor(&address);
        const int64_t before = heap_bytes();
        for (int i = CACHED; i < CROWD; i++) fds[i] = open_served_descriptor(&address);
        grown = heap_bytes() - before;
        /* No stack but the server's, and those that are running. */
        CHECK_LE(count_in_dump("is parked"), 1);
        for (int i = 1; i < CROWD; i++) close(fds[i]);
        WAIT_UNTIL(open_descriptors() <= descriptors + 1); /* one may be a ring's */
    }
    const int64_t each = (grown + (CROWD - CACHED) / 2) / (CROWD - CACHED);
    const int64_t beyond_buffer = each + (int64_t)sizeof(struct slot) - ECHO_BUFFER_SIZE;
    printf("a connection costs its buffer and %jd bytes\n", (intmax_t)beyond_buffer);
    CHECK_GE(beyond_buffer, 200);
    CHECK_LE(beyond_buffer, 256);
    close(fds[0]);
    cancel_echo(&echo);
}
