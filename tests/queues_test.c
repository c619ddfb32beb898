/* The deque, the fifo and the backlog. */
#include "lib/deque.h"
#include "lib/fifo.h"
#include "tests/support/harness.h"

#include <limits.h>
#include <sched.h>
#include <string.h>

enum { ITEMS = 200000, TAKERS = 3, PRODUCERS = 2 };

static struct link items[ITEMS];
static unsigned char times_taken[ITEMS]; /* written only by an item's one taker */
static size_t taken_count;               /* atomic */
static size_t total;
static struct deque deque;
static struct fifo fifo;
static struct backlog backlog;

static void reset(size_t count) {
    total = count;
    taken_count = 0;
    memset(times_taken, 0, sizeof times_taken);
    ms__deque_init(&deque);
    ms__fifo_init(&fifo);
    ms__backlog_init(&backlog);
}

static void push_to_deque(size_t index) {
    struct link *link = &items[index];
    ms__deque_push(&deque, &link, 1, false);
}

static unsigned take_from_deque(struct link **links, unsigned most, bool share) {
    return ms__deque_take(&deque, links, most, share);
}

static unsigned take_from_fifo(struct link **links, unsigned most, bool share) {
    return ms__fifo_take(&fifo, links, most, share);
}

static unsigned take_from_backlog(struct link **links, unsigned most, bool share) {
    (void)share;
    return ms__backlog_take(&backlog, links, most);
}

typedef unsigned (*take_fn)(struct link **links, unsigned most, bool share);

static void check_takes_in_order(take_fn take, size_t next, size_t end) {
    struct link *links[BATCH_SIZE];
    for (unsigned count; (count = take(links, 100, false));) {
        CHECK_LE(count, 100);
        for (unsigned i = 0; i < count; i++) CHECK_EQ(links[i] - items, next++);
    }
    CHECK_EQ(next, end);
}

TEST(queue_indices_start_just_below_their_maximum) {
    reset(0);
    CHECK_GE(ms__deque_bottom(deque.ends), UINT16_MAX - 8);
    CHECK_GE((uint32_t)deque.ends, UINT32_MAX - 8);
    CHECK_GE(fifo.ring.p_tail, UINT_MAX - 8);
}

TEST(a_deque_gives_its_owner_the_newest_and_a_thief_the_oldest) {
    reset(0);
    for (size_t i = 0; i < 10; i++) push_to_deque(i);
    CHECK_EQ(ms__deque_length(&deque), 10);
    CHECK(ms__deque_pop(&deque, NULL, false) == &items[9]);
    CHECK(ms__deque_pop(&deque, &items[0], false) == NULL);
    CHECK(ms__deque_pop(&deque, &items[8], false) == &items[8]);
    check_takes_in_order(take_from_deque, 0, 8);
    CHECK(ms__deque_pop(&deque, NULL, false) == NULL);
}

TEST(a_sharing_thief_takes_the_larger_half) {
    reset(0);
    struct link *links[BATCH_SIZE];
    for (size_t i = 0; i < 7; i++) {
        push_to_deque(i);
        ms__fifo_push(&fifo, &items[i]);
    }
    for (unsigned expected = 4; expected; expected /= 2) {
        CHECK_EQ(take_from_deque(links, BATCH_SIZE, true), expected);
        CHECK_EQ(take_from_fifo(links, BATCH_SIZE, true), expected);
    }
}

TEST(a_full_deque_spills_and_keeps_its_order) {
    reset(0);
    for (size_t i = 0; i < ITEMS; i++) push_to_deque(i);
    CHECK(ms__deque_pop(&deque, NULL, false) == &items[ITEMS - 1]);
    check_takes_in_order(take_from_deque, 0, ITEMS - 1);
    CHECK_EQ(ms__deque_length(&deque), 0);
}

TEST(a_fifo_keeps_its_order_in_and_out_of_overflow) {
    reset(0);
    uint64_t random = 1;
    size_t popped = 0;
    for (size_t pushed = 0; pushed < ITEMS;) {
        size_t burst = next_random(&random) % ((size_t)3 * FIFO_RING_SIZE);
        for (; burst && pushed < ITEMS; burst--) ms__fifo_push(&fifo, &items[pushed++]);
        burst = next_random(&random) % ((size_t)3 * FIFO_RING_SIZE);
        for (; burst && popped < pushed; burst--)
            CHECK_EQ(ms__fifo_pop(&fifo, false) - items, popped++);
    }
    check_takes_in_order(take_from_fifo, popped, ITEMS);
    CHECK(ms__fifo_pop(&fifo, false) == NULL);
    CHECK_EQ(ms__fifo_length(&fifo), 0);
}

TEST(a_trade_keeps_a_fifos_order_and_refuses_when_it_is_empty_full_or_overflows) {
    reset(0);
    CHECK(ms__fifo_trade(&fifo, &items[0]) == NULL);
    size_t pushed = 0, popped = 0;
    while (pushed < FIFO_RING_SIZE - 2) ms__fifo_push(&fifo, &items[pushed++]);
    while (popped < FIFO_RING_SIZE + 1)
        CHECK_EQ(ms__fifo_trade(&fifo, &items[pushed++]) - items, popped++);
    ms__fifo_push(&fifo, &items[pushed++]);
    CHECK(ms__fifo_trade(&fifo, &items[pushed]) == NULL);
    ms__fifo_push(&fifo, &items[pushed++]);
    CHECK_EQ(ms__fifo_pop(&fifo, true) - items, popped++);
    CHECK(ms__fifo_trade(&fifo, &items[pushed]) == NULL);
    check_takes_in_order(take_from_fifo, popped, pushed);
}

TEST(a_backlog_gives_batches_back_in_order) {
    reset(0);
    CHECK(ms__backlog_is_empty(&backlog));
    for (size_t i = 0; i < 999; i += 3) {
        ms__backlog_push(&backlog, (struct link *[]){&items[i], &items[i + 1], &items[i + 2]}, 3);
    }
    CHECK(!ms__backlog_is_empty(&backlog));
    check_takes_in_order(take_from_backlog, 0, 999);
    CHECK(ms__backlog_is_empty(&backlog));
}

static void note_taken(const struct link *link) {
    if (!link) return;
    times_taken[link - items]++;
    FETCH_ADD(&taken_count, 1);
}

static void *take_until_done(void *take) {
    struct link *links[BATCH_SIZE];
    for (unsigned round = 0; LOAD(&taken_count) < total; round++) {
        const unsigned count = (*(take_fn *)take)(links, 1 + round % BATCH_SIZE, round % 2);
        for (unsigned i = 0; i < count; i++) note_taken(links[i]);
        if (!count && round % 64 == 0) sched_yield();
    }
    return NULL;
}

static void race_with_takers(void (*produce)(void), take_fn take) {
    reset(scaled(ITEMS / PRODUCERS) * PRODUCERS);
    pthread_t takers[TAKERS];
    for (int i = 0; i < TAKERS; i++) takers[i] = start_thread(take_until_done, &take);
    produce();
    for (int i = 0; i < TAKERS; i++) join_thread(takers[i]);
    for (size_t i = 0; i < total; i++) CHECK_EQ(times_taken[i], 1);
}

static void push_and_pop_deque(void) {
    uint64_t random = 2;
    for (size_t i = 0; i < total; i++) {
        push_to_deque(i);
        while (next_random(&random) % 5 < 2) note_taken(ms__deque_pop(&deque, NULL, false));
    }
}

TEST(racing_thieves_and_the_owner_take_each_deque_entry_once) {
    race_with_takers(push_and_pop_deque, take_from_deque);
}

static void push_and_pop_fifo(void) {
    for (size_t i = 0; i < total; i++) {
        ms__fifo_push(&fifo, &items[i]);
        if (i % 3 == 0) note_taken(ms__fifo_pop(&fifo, false));
    }
}

TEST(racing_consumers_and_the_producer_take_each_fifo_entry_once) {
    race_with_takers(push_and_pop_fifo, take_from_fifo);
}

static void *push_to_backlog(void *producers) {
    for (size_t i = FETCH_ADD((size_t *)producers, 1); i < total; i += PRODUCERS) {
        ms__backlog_push(&backlog, (struct link *[]){&items[i]}, 1);
    }
    return NULL;
}

static void push_to_backlog_from_threads(void) {
    size_t producers = 0;
    run_on_threads(PRODUCERS, push_to_backlog, &producers);
}

TEST(racing_producers_and_takers_pass_each_backlog_entry_once) {
    race_with_takers(push_to_backlog_from_threads, take_from_backlog);
}
