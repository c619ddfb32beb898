/* Sockets for tests. Every one is on loopback or is a Unix socket. */
#ifndef MS_TESTS_NET_H
#define MS_TESTS_NET_H

#include "tests/support/caller.h"
#include "tests/support/fixtures.h"

/* On both back ends: from a task and a plain thread on 1 and 2 workers, or from a task on 8 too. */
#define NET_TEST(name)                                                                             \
    TEST_ON(name, ONE_WORKER | TWO_WORKERS | FROM_TASK | FROM_THREAD | NO_SPARES | BOTH_BACK_ENDS)
#define NET_TASK_TEST(name) TEST_ON(name, ANY_WORKERS | FROM_TASK | BOTH_BACK_ENDS)
/* Once for each back end, on the main thread and with no runtime. */
#define BACK_END_TEST(name) TEST_ON(name, BOTH_BACK_ENDS)
/* Settings for a test that looks on from a plain thread. */
#define OUTSIDE (FROM_THREAD | NO_SPARES | BOTH_BACK_ENDS)

#define NO_WAIT ms_nanos(0)

struct pair {
    ms_socket *near, *far;
};

/* Declares two ends of a TCP connection that close with the block. */
#define TCP_PAIR(name)                                                                             \
    struct pair name = tcp_pair();                                                                 \
    MS_DEFER(destroy_pair, &(name))

ms_socket *listen_on_loopback(void);
uint16_t port_of(ms_socket *socket);
ms_socket *connect_to(ms_socket *listener);
struct pair pair_through(ms_socket *listener);
struct pair tcp_pair(void);
/* Adopts a socketpair() of that type. */
struct pair unix_pair(int type);
void destroy_pair(struct pair *pair);
/* An abstract Unix name that no other test has. Valid until the next call. */
const char *fresh_unix_name(void);

int int_option(ms_socket *socket, int level, int name);
void shrink_buffers(struct pair pair);
/* Destroys the socket so that its peer gets a reset. */
void reset(ms_socket *socket);

void send_text(ms_socket *socket, const char *text);
/* Receives exactly as many bytes as `text` has, and checks them. */
void expect_text(ms_socket *socket, const char *text);

/* Operations on the socket that is their argument. */
int receive_a_byte(void *socket);
int accept_and_drop(void *listener);
int send_without_end(void *socket);
/* Sends back what it gets, until the end or an error, and destroys the socket. */
int echo(void *socket);

/* Runs echo() for each connection, on `test_runtime`. */
struct server {
    ms_socket *listener;
    ms_group *group;
};

/* Declares a server. At the end of the block it waits for its clients to have gone. */
#define ECHO_SERVER(name)                                                                          \
    struct server name = start_server();                                                           \
    MS_DEFER(stop_server, &(name))

struct server start_server(void);
void stop_server(struct server *server);

/* Makes round trips on several connections at once, so that io_uring has batches to run. */
void exchange_in_a_crowd(ms_socket *listener, unsigned rounds);

/* Whether this build and this kernel give `test_runtime` io_uring. */
bool uses_io_uring(void);

#endif
