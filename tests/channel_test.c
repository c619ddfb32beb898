/* Channels and their descriptor. waiting_test.c has what they share with the other waits. */
#include "tests/support/caller.h"
#include "tests/support/fixtures.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

static ms_channel *channel;

#define USE_CHANNEL(item_size, capacity)                                                           \
    REQUIRE_OK(ms_channel_create(item_size, capacity, &channel));                                  \
    MS_SCOPED(channel)

static int try_send(int item) {
    return ms_channel_send(channel, &item, ms_nanos(0));
}

/* These two give the item, which is positive, or the error. */
static int receive_within(ms_duration timeout) {
    int item = 0;
    const int result = ms_channel_recv(channel, &item, timeout);
    return result == MS_OK ? item : result;
}

static int try_receive(void) {
    return receive_within(ms_nanos(0));
}

static int receive(void *arg) {
    (void)arg;
    return receive_within(MS_FOREVER);
}

static int send_number(void *number) {
    return ms_channel_send(channel, &(int){(int)(intptr_t)number}, MS_FOREVER);
}

TEST(bad_arguments_are_refused_and_lose_nothing) {
    ms_channel *never = NULL;
    CHECK_EQ(ms_channel_create(0, 1, &never), -EINVAL);
    CHECK_EQ(ms_channel_create(MS_MAX_ITEM_SIZE + 1, 1, &never), -EINVAL);
    CHECK_EQ(ms_channel_create(1, 1, NULL), -EINVAL);
    CHECK(!never);
    USE_CHANNEL(sizeof(int), 2);
    int number = 0;
    CHECK_OK(try_send(7));
    CHECK_EQ(ms_channel_send(NULL, &number, MS_FOREVER), -EINVAL);
    CHECK_EQ(ms_channel_send(channel, NULL, MS_FOREVER), -EINVAL);
    CHECK_EQ(ms_channel_recv(NULL, &number, MS_FOREVER), -EINVAL);
    CHECK_EQ(ms_channel_recv(channel, NULL, MS_FOREVER), -EINVAL);
    CHECK_EQ(ms_channel_fd(NULL, &number), -EINVAL);
    CHECK_EQ(ms_channel_fd(channel, NULL), -EINVAL);
    ms_channel_set_release(NULL, free);
    ms_channel_close(NULL);
    ms_channel_destroy(NULL);
    CHECK_EQ(try_receive(), 7);
    CHECK_EQ(try_receive(), -ETIMEDOUT);
}

static void fill(unsigned char *item, size_t size, size_t number) {
    for (size_t i = 0; i < size; i++) item[i] = (unsigned char)(number * 31 + i);
}

static void walk_randomly(size_t size, size_t capacity, uint64_t seed) {
    USE_CHANNEL(size, capacity);
    unsigned char item[512], expected[512];
    for (size_t step = 0, sent = 0, received = 0; step < scaled(5000) + 1000; step++) {
        if (next_random(&seed) % 100 < (step / 1000 % 3 == 2 ? 20 : 65)) {
            const bool fits = sent - received < capacity;
            fill(item, size, sent);
            REQUIRE(ms_channel_send(channel, item, ms_nanos(0)) == (fits ? MS_OK : -ETIMEDOUT));
            sent += fits;
        } else if (sent == received) {
            REQUIRE(ms_channel_recv(channel, item, ms_nanos(0)) == -ETIMEDOUT);
        } else {
            fill(expected, size, received++);
            REQUIRE_OK(ms_channel_recv(channel, item, ms_nanos(0)));
            REQUIRE(memcmp(item, expected, size) == 0);
        }
    }
}

TEST(it_is_a_queue_of_exactly_its_capacity_while_it_grows_and_wraps) {
    const size_t sizes[] = {1, 3, 4, 8, 24, 300}, capacities[] = {0, 1, 7, 100, MS_UNBOUNDED};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        for (size_t j = 0; j < COUNT_OF(capacities); j++)
            walk_randomly(sizes[i], capacities[j], i * 8 + j);
    }
}

static size_t heap_size(void) {
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

TEST(memory_follows_the_items_and_not_the_capacity) {
    if (instrumented()) return skip_because("it reads the statistics of glibc's malloc");
    const size_t before = heap_size();
    USE_CHANNEL(sizeof(int), SIZE_MAX / 2);
    for (int i = 1; i <= 100000; i++) CHECK(try_send(i) == MS_OK && try_receive() == i);
    CHECK_LE(heap_size() - before, 1024);
    for (int i = 1; i <= 100000; i++) CHECK_OK(try_send(i));
    CHECK_LE(heap_size() - before, 2 * 100000 * sizeof(int));
}

static void send_until_memory_runs_out(void) {
    USE_CHANNEL(sizeof(int), MS_UNBOUNDED);
    REQUIRE_OK(setrlimit(RLIMIT_DATA, &(struct rlimit){1, 1}));
    int sent = 0, result;
    while ((result = try_send(sent + 1)) == MS_OK) sent++;
    CHECK_EQ(result, -ENOMEM);
    for (int i = 1; i <= sent; i++) REQUIRE(try_receive() == i);
    CHECK_EQ(try_receive(), -ETIMEDOUT);
}

TEST(a_send_with_no_memory_fails_and_keeps_the_earlier_items) {
    if (instrumented()) return skip_because("it limits the process's memory");
    pass_in_child(send_until_memory_runs_out);
}

static void ask_for_the_descriptor_at_the_limit(void) {
    USE_CHANNEL(sizeof(int), 1);
    struct rlimit limit;
    int fd = -1;
    REQUIRE_OK(getrlimit(RLIMIT_NOFILE, &limit));
    REQUIRE_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}));
    CHECK_EQ(ms_channel_fd(channel, &fd), -EMFILE);
    CHECK_OK(try_send(1));
    REQUIRE_OK(setrlimit(RLIMIT_NOFILE, &limit));
    CHECK_OK(ms_channel_fd(channel, &fd));
    CHECK_GE(fd, 0);
}

TEST(running_out_of_descriptors_is_an_error_that_passes) {
    pass_in_child(ask_for_the_descriptor_at_the_limit);
}

RUNTIME_TEST(a_rendezvous_passes_an_item_only_when_both_sides_are_there) {
    USE_CHANNEL(sizeof(int), 0);
    struct caller caller;
    CHECK_EQ(ms_channel_send(channel, &(int){1}, ms_micros(100)), -ETIMEDOUT);
    CHECK_EQ(try_receive(), -ETIMEDOUT);
    caller_start(&caller, 0, send_number, (void *)2);
    CHECK(caller_waits(&caller));
    CHECK_EQ(try_receive(), 2);
    CHECK_OK(caller_join(&caller));
    caller_start(&caller, 1, receive, NULL);
    CHECK_OK(try_send(3));
    CHECK_EQ(caller_join(&caller), 3);
}

RUNTIME_TEST(waiting_senders_follow_the_buffer_and_are_not_overtaken) {
    USE_CHANNEL(sizeof(int), 1);
    struct caller senders[3];
    CHECK_OK(try_send(1));
    for (size_t i = 0; i < 3; i++) caller_start(&senders[i], i, send_number, (void *)(i + 2));
    for (int item = 1; item <= 4; item++) {
        CHECK_EQ(try_send(9), -ETIMEDOUT);
        CHECK_EQ(try_receive(), item);
    }
    for (size_t i = 0; i < 3; i++) CHECK_OK(caller_join(&senders[i]));
}

RUNTIME_TEST(closing_fails_the_senders_and_leaves_the_buffer_to_be_drained) {
    USE_CHANNEL(sizeof(int), 1);
    struct caller senders[2];
    CHECK_OK(try_send(1));
    for (size_t i = 0; i < 2; i++) caller_start(&senders[i], i, send_number, (void *)2);
    ms_channel_close(channel);
    ms_channel_close(channel);
    for (size_t i = 0; i < 2; i++) CHECK_EQ(caller_join(&senders[i]), -EPIPE);
    CHECK_EQ(receive(NULL), 1);
    CHECK_EQ(send_number((void *)3), -EPIPE);
    CHECK_EQ(receive(NULL), MS_END_OF_STREAM);
    CHECK_EQ(try_receive(), MS_END_OF_STREAM);
}

static int receive_and_destroy(void *arg) {
    const int result = receive(arg);
    ms_channel_destroy(channel);
    return result;
}

RUNTIME_TEST(closing_wakes_every_receiver_and_one_may_then_destroy) {
    REQUIRE_OK(ms_channel_create(sizeof(int), 0, &channel));
    struct caller receivers[3];
    for (size_t i = 0; i < 3; i++)
        caller_start(&receivers[i], i, i ? receive : receive_and_destroy, NULL);
    ms_channel_close(channel);
    for (size_t i = 0; i < 3; i++) CHECK_EQ(caller_join(&receivers[i]), MS_END_OF_STREAM);
}

static void log_or_fault(void *item) {
    CHECK_OK(ms_sleep(ms_micros(1)));
    log_event("%d", *(int *)item);
    if (*(int *)item == 2) ms_fault("item 2");
}

TASK_TEST(destroying_releases_each_leftover_item_even_if_one_faults) {
    {
        USE_CHANNEL(sizeof(int), 8);
        ms_channel_set_release(channel, log_or_fault);
        for (int item = 1; item <= 4; item++) CHECK_OK(try_send(item));
        CHECK_EQ(try_receive(), 1);
    }
    CHECK_TEXT(events(), "2 3 4");
    CHECK_EQ(diagnostics_with("releasing a channel's item: item 2"), 1);
}

enum { SENDERS = 4, ITEMS_EACH = 200 };
static bool sent[SENDERS * ITEMS_EACH + 1], received[SENDERS * ITEMS_EACH + 1];

static ms_duration short_time(uint64_t *seed) {
    return ms_micros((int64_t)(next_random(seed) % 60));
}

struct attempt {
    int item;
    ms_duration timeout;
};

static int attempt_send(void *arg) {
    const struct attempt *attempt = arg;
    return ms_channel_send(channel, &attempt->item, attempt->timeout);
}

static int attempt_receive(void *arg) {
    struct attempt *attempt = arg;
    return ms_channel_recv(channel, &attempt->item, attempt->timeout);
}

static int send_impatiently(void *index) {
    uint64_t seed = (uintptr_t)index;
    for (int i = 1; i <= ITEMS_EACH; i++) {
        struct attempt attempt = {(int)(intptr_t)index * ITEMS_EACH + i, short_time(&seed)};
        sent[attempt.item] = ms_with_timeout(short_time(&seed), attempt_send, &attempt) == MS_OK;
    }
    return MS_OK;
}

static int receive_impatiently(void *index) {
    uint64_t seed = (uintptr_t)index;
    int newest[SENDERS] = {0};
    for (;;) {
        struct attempt attempt = {0, short_time(&seed)};
        const int result = ms_with_timeout(short_time(&seed), attempt_receive, &attempt);
        if (result == MS_END_OF_STREAM) return MS_OK;
        if (result != MS_OK) {
            CHECK(attempt.item == 0 && (result == MS_TIMEOUT || result == -ETIMEDOUT));
            continue;
        }
        CHECK(!received[attempt.item]);
        received[attempt.item] = true;
        int *last = &newest[(attempt.item - 1) / ITEMS_EACH];
        CHECK(*last < attempt.item);
        *last = attempt.item;
        CHECK_OK(ms_sleep(ms_nanos(short_time(&seed).ns - 40000)));
    }
}

THREAD_TEST(exactly_the_items_sent_arrive_in_order_amid_timeouts_and_cancels) {
    for (size_t capacity = 0; capacity <= 2; capacity += 2) {
        USE_CHANNEL(sizeof(int), capacity);
        memset(received, 0, sizeof received);
        struct caller callers[SENDERS + 3];
        for (size_t i = COUNT_OF(callers); i-- > 0;) {
            caller_start(&callers[i], i, i < SENDERS ? send_impatiently : receive_impatiently,
                         (void *)i);
        }
        for (size_t i = 0; i < COUNT_OF(callers); i++) {
            if (i == SENDERS) ms_channel_close(channel);
            CHECK_OK(caller_join(&callers[i]));
        }
        CHECK(memcmp(sent, received, sizeof sent) == 0);
        CHECK(memchr(sent, true, sizeof sent));
    }
}

static int descriptor(void) {
    int fd = -1;
    REQUIRE_OK(ms_channel_fd(channel, &fd));
    return fd;
}

static bool is_readable(void) {
    return poll(&(struct pollfd){.fd = descriptor(), .events = POLLIN}, 1, 0) == 1;
}

static int find_readable_at_the_end(void *fd) {
    int item;
    CHECK_EQ(ms_channel_recv(channel, &item, MS_FOREVER), MS_END_OF_STREAM);
    CHECK_EQ(poll(&(struct pollfd){.fd = *(int *)fd, .events = POLLIN}, 1, 0), 1);
    return MS_OK;
}

TEST_ON(the_descriptor_is_readable_before_a_close_wakes_anyone, TWO_WORKERS | FROM_THREAD) {
    USE_CHANNEL(sizeof(int), 0);
    int fd = descriptor();
    ms_group *group = open_group();
    MS_SCOPED(group);
    const size_t waiters = scaled(5000);
    for (size_t i = 0; i < waiters; i++)
        REQUIRE_OK(ms_group_try(group, find_readable_at_the_end, &fd));
    await_parked(waiters);
    ms_channel_close(channel);
    CHECK_OK(ms_group_join(group));
}

TEST(the_descriptor_is_readable_while_there_is_an_item_or_after_the_close) {
    int fd;
    {
        USE_CHANNEL(sizeof(int), 2);
        CHECK_OK(try_send(1));
        fd = descriptor();
        CHECK_EQ(descriptor(), fd);
        CHECK_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
        CHECK(is_readable());
        CHECK_OK(try_send(2));
        CHECK(try_receive() == 1 && is_readable());
        CHECK(try_receive() == 2 && !is_readable());
        ms_channel_close(channel);
        CHECK(try_receive() == MS_END_OF_STREAM && is_readable());
    }
    CHECK_EQ(fcntl(fd, F_GETFD), -1);
}

RUNTIME_TEST(the_descriptor_of_a_rendezvous_is_readable_while_a_sender_waits) {
    USE_CHANNEL(sizeof(int), 0);
    CHECK(!is_readable());
    struct caller sender;
    caller_start(&sender, 0, send_number, (void *)1);
    CHECK(is_readable());
    caller_cancel(&sender);
    CHECK_EQ(caller_join(&sender), MS_CANCELLED);
    CHECK(!is_readable());
}

static int send_many_and_close(void *count) {
    for (intptr_t i = 1; i <= (intptr_t)count; i++) CHECK_OK(send_number((void *)i));
    ms_channel_close(channel);
    return MS_OK;
}

THREAD_TEST(an_edge_triggered_epoll_loop_misses_nothing) {
    enum { ITEMS = 1000 };
    USE_CHANNEL(sizeof(int), test_workers - 1);
    const int loop = epoll_create1(EPOLL_CLOEXEC);
    MS_DEFER_CLOSE(loop);
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    REQUIRE_OK(epoll_ctl(loop, EPOLL_CTL_ADD, descriptor(), &event));
    struct caller sender;
    caller_start(&sender, 1, send_many_and_close, (void *)ITEMS);
    int count = 0;
    for (int result = MS_OK; result != MS_END_OF_STREAM;) {
        if (epoll_wait(loop, &event, 1, -1) < 0) continue;
        while ((result = try_receive()) > 0) CHECK_EQ(result, ++count);
    }
    CHECK_EQ(count, ITEMS);
    CHECK_OK(caller_join(&sender));
}
