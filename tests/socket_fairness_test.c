/* Tasks that hold a worker, or keep it busy, stall no socket. */
#include "tests/support/net.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* A client that needs no worker, since it only tries. */
static void ask_from_outside(ms_socket *socket) {
    SPIN_UNTIL(ms_send_all(socket, "x", 1, NO_WAIT, NULL) == MS_OK);
    SPIN_UNTIL(ms_recv(socket, &(char){0}, 1, NO_WAIT, &(size_t){0}) == MS_OK);
}

struct hog {
    bool began, released; /* atomic */
    int fd;
};

static int compute(void *arg) {
    struct hog *hog = arg;
    STORE(&hog->began, true);
    while (!LOAD(&hog->released)) sched_yield();
    return MS_OK;
}

static int only_yield(void *arg) {
    struct hog *hog = arg;
    STORE(&hog->began, true);
    while (!LOAD(&hog->released)) ms_yield_now();
    return MS_OK;
}

static int fork_without_end(void *arg) {
    struct hog *hog = arg;
    STORE(&hog->began, true);
    while (!LOAD(&hog->released)) CHECK_OK(ms_run(NULL, succeed, NULL));
    return MS_OK;
}

/* Any signal or task work would end this call with EINTR. */
static int sit_in_the_kernel(void *arg) {
    struct hog *hog = arg;
    const int epoll = epoll_create1(EPOLL_CLOEXEC);
    MS_DEFER_CLOSE(epoll);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, hog->fd, &event) == 0);
    STORE(&hog->began, true);
    CHECK_EQ(epoll_wait(epoll, &event, 1, -1), 1);
    return MS_OK;
}

static int receive_from_a_flood(void *arg) {
    struct hog *hog = arg;
    ms_socket *zeros;
    REQUIRE_OK(ms_socket_adopt(open("/dev/zero", O_RDONLY), &zeros));
    MS_SCOPED(zeros);
    STORE(&hog->began, true);
    while (!LOAD(&hog->released)) CHECK_OK(receive_a_byte(zeros));
    return MS_OK;
}

struct trigger {
    ms_socket *socket;
    ms_operation_fn operation;
    struct hog hog;
};

/* Woken by a socket, it takes the worker that was watching them. */
static int hog_when_told(void *arg) {
    struct trigger *trigger = arg;
    CHECK_OK(receive_a_byte(trigger->socket));
    return trigger->operation(&trigger->hog);
}

static void check_service_beside(ms_operation_fn operation) {
    ECHO_SERVER(server);
    exchange_in_a_crowd(server.listener, 3);
    TCP_PAIR(pair);
    ms_socket *client = connect_to(server.listener);
    MS_SCOPED(client);
    struct trigger trigger = {pair.far, operation, {.fd = ms_socket_fd(pair.far)}};
    ms_group *group = open_group();
    MS_SCOPED(group);
    CHECK_OK(ms_group_try(group, hog_when_told, &trigger));
    WAIT_UNTIL(count_in_dump("ms_recv") >= 2);
    send_text(pair.near, "!");
    WAIT_UNTIL(LOAD(&trigger.hog.began));
    for (int i = 0; i < 3; i++) ask_from_outside(client);
    STORE(&trigger.hog.released, true);
    send_text(pair.near, "!");
    CHECK_OK(ms_group_join(group));
}

TEST_ON(a_task_that_computes_stalls_no_socket, SEVERAL_WORKERS | OUTSIDE) {
    check_service_beside(compute);
}

TEST_ON(a_task_in_the_kernel_stalls_no_socket_and_is_not_interrupted,
        ANY_WORKERS | FROM_THREAD | BOTH_BACK_ENDS) {
    check_service_beside(sit_in_the_kernel);
}

TEST_ON(a_worker_that_is_never_idle_still_polls, ONE_WORKER | OUTSIDE) {
    check_service_beside(only_yield);
    check_service_beside(fork_without_end);
    check_service_beside(receive_from_a_flood);
}

enum { SENDERS = 12 };

struct burst {
    struct hog other_worker;
    ms_socket *socket;
    unsigned sent; /* atomic */
    bool was_queued;
};

static int send_a_byte(void *arg) {
    struct burst *burst = arg;
    send_text(burst->socket, "x");
    FETCH_ADD(&burst->sent, 1);
    return MS_OK;
}

static int hold_the_worker(void *arg) {
    struct burst *burst = arg;
    burst->was_queued = LOAD(&burst->sent) < SENDERS;
    STORE(&burst->other_worker.released, true);
    while (LOAD(&burst->sent) < SENDERS) sched_yield();
    return MS_OK;
}

static int send_in_a_burst(ms_group *group, void *arg) {
    struct burst *burst = arg;
    CHECK_OK(ms_group_try(group, compute, &burst->other_worker));
    while (!LOAD(&burst->other_worker.began)) sched_yield();
    for (int i = 0; i < SENDERS; i++) CHECK_OK(ms_group_try(group, send_a_byte, burst));
    CHECK_OK(ms_group_try(group, hold_the_worker, burst));
    ms_yield_now();
    return MS_OK;
}

TEST_ON(sends_that_wait_for_a_batch_go_out_while_a_task_holds_their_worker,
        TWO_WORKERS | FROM_TASK | NO_SPARES | BOTH_BACK_ENDS) {
    TCP_PAIR(pair);
    struct burst burst;
    do {
        burst = (struct burst){.socket = pair.near};
        CHECK_OK(ms_with_group(MS_FOREVER, send_in_a_burst, &burst));
        expect_text(pair.far, "xxxxxxxxxxxx");
    } while (uses_io_uring() && !burst.was_queued);
}

enum { LONG_QUEUE = 100 };

struct queue {
    struct pair pair;
    int senders;
    bool is_unsent; /* as the last task saw it */
};

static int send_one(void *socket) {
    send_text(socket, "x");
    return MS_OK;
}

static int work_while_any_is_unsent(void *arg) {
    struct queue *queue = arg;
    int arrived = 0;
    CHECK(ioctl(ms_socket_fd(queue->pair.far), FIONREAD, &arrived) == 0);
    queue->is_unsent = arrived < queue->senders;
    if (queue->is_unsent) usleep(50);
    return MS_OK;
}

static int send_ahead_of_a_long_queue(ms_group *group, void *arg) {
    struct queue *queue = arg;
    for (int i = 0; i < queue->senders; i++)
        CHECK_OK(ms_group_try(group, send_one, queue->pair.near));
    for (int i = 0; i < LONG_QUEUE; i++)
        CHECK_OK(ms_group_try(group, work_while_any_is_unsent, queue));
    ms_yield_now();
    return MS_OK;
}

TEST_ON(sends_do_not_wait_for_all_of_a_long_queue,
        ONE_WORKER | FROM_TASK | NO_SPARES | BOTH_BACK_ENDS) {
    for (int senders = SENDERS; senders > 0; senders--) {
        struct queue queue = {unix_pair(SOCK_STREAM), senders, true};
        CHECK_OK(ms_with_group(MS_FOREVER, send_ahead_of_a_long_queue, &queue));
        CHECK(!queue.is_unsent);
        destroy_pair(&queue.pair);
    }
}

struct relay {
    struct pair pair;
    unsigned arrivals, turn; /* atomic */
};

enum { RELAY_TURNS = 20, WAITS_PER_TURN = 20 };

/* Two of these are pinned to different workers, and take turns to wait on one socket. */
static int wait_in_turn(void *arg) {
    struct relay *relay = arg;
    const unsigned first = FETCH_ADD(&relay->arrivals, 1);
    SPIN_UNTIL(LOAD(&relay->arrivals) == 2);
    for (unsigned turn = first; turn < RELAY_TURNS; turn += 2) {
        WAIT_UNTIL(LOAD(&relay->turn) == turn);
        for (int i = 0; i < WAITS_PER_TURN; i++) {
            expect_text(relay->pair.near, "ping");
            send_text(relay->pair.near, "x");
        }
        STORE(&relay->turn, turn + 1);
    }
    return MS_OK;
}

TEST_ON(a_socket_that_follows_its_waiters_between_workers_misses_no_event,
        SEVERAL_WORKERS | OUTSIDE) {
    struct relay relay = {.pair = tcp_pair()};
    MS_DEFER(destroy_pair, &relay.pair);
    ms_group *group = open_group();
    MS_SCOPED(group);
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.pinned = true;
    for (int i = 0; i < 2; i++) CHECK_OK(ms_group_try_with(group, &options, wait_in_turn, &relay));
    for (int i = 0; i < RELAY_TURNS * WAITS_PER_TURN; i++) {
        send_text(relay.pair.far, "ping");
        SPIN_UNTIL(ms_recv(relay.pair.far, &(char){0}, 1, NO_WAIT, &(size_t){0}) == MS_OK);
    }
    CHECK_OK(ms_group_join(group));
}
