/* The run queues on their own. Here a ring has 4 slots and a batch 2. */
#include "lib/bias.h"
#include "lib/deque.h"
#include "lib/fifo.h"
#include "tests/checker/scenarios/stage.h"

enum { ITEMS = 8, OTHERS = 2 };

/* `state` is plain, so each item must also be handed over with the right ordering. */
static struct item {
    struct link link;
    enum { UNUSED, QUEUED, TAKEN } state;
} items[ITEMS];

static struct deque deque;
static struct fifo fifo;
static struct backlog backlog;

static struct link *item(unsigned number) {
    items[number].state = QUEUED;
    return &items[number].link;
}

/* If `newest` is not NULL, the items that go through it must come oldest first. */
static bool take(struct link *link, struct link **newest) {
    if (!link) return false;
    struct item *taken = CONTAINER(link, struct item, link);
    EXPECT(taken->state == QUEUED);
    taken->state = TAKEN;
    if (!newest) return true;
    EXPECT(!*newest || *newest < link);
    *newest = link;
    return true;
}

static bool take_all(struct link **links, unsigned count, struct link **newest) {
    for (unsigned i = 0; i < count; i++) take(links[i], newest);
    return count;
}

static void expect_none_lost(void) {
    for (unsigned i = 0; i < ITEMS; i++) EXPECT(items[i].state != QUEUED);
}

static void push_children(unsigned first, unsigned end) {
    for (unsigned i = first; i < end; i++)
        ms__deque_push(&deque, &(struct link *){item(i)}, 1, false);
}

static bool steal_children(bool share) {
    struct link *links[BATCH_SIZE];
    return take_all(links, ms__deque_take(&deque, links, BATCH_SIZE, share), NULL);
}

static void *deque_thief(void *share) {
    steal_children(share);
    return NULL;
}

static void race_with_thieves(unsigned first_pushes, unsigned pops, unsigned all_pushes) {
    ms__deque_init(&deque);
    push_children(0, first_pushes);
    begin_exploring();
    const pthread_t thieves[OTHERS] = {spawn(deque_thief, NULL), spawn(deque_thief, &deque)};
    for (unsigned i = 0; i < pops; i++) take(ms__deque_pop(&deque, NULL, false), NULL);
    push_children(first_pushes, all_pushes);
    take(ms__deque_pop(&deque, NULL, false), NULL);
    for (unsigned i = 0; i < OTHERS; i++) join(thieves[i]);
    while (steal_children(false)) continue;
    expect_none_lost();
}

SCENARIO(deque_pops_and_steals_take_each_entry_once, .preemptions = 3, .free_picks = ANY_NUMBER) {
    race_with_thieves(3, 2, 5);
}

SCENARIO(deque_spills_and_wraps_under_thieves, .preemptions = 3, .free_picks = ANY_NUMBER) {
    race_with_thieves(3, 0, ITEMS);
}

static bool steal_ready(bool share, struct link **newest) {
    struct link *links[BATCH_SIZE];
    return take_all(links, ms__fifo_take(&fifo, links, BATCH_SIZE, share), newest);
}

static void *fifo_thief(void *share) {
    steal_ready(share, NULL);
    return NULL;
}

SCENARIO(fifo_keeps_its_order_for_the_producer, .preemptions = 3, .free_picks = ANY_NUMBER) {
    ms__fifo_init(&fifo);
    begin_exploring();
    const pthread_t thieves[OTHERS] = {spawn(fifo_thief, NULL), spawn(fifo_thief, &fifo)};
    struct link *newest = NULL;
    for (unsigned i = 0; i < 5; i++) ms__fifo_push(&fifo, item(i));
    take(ms__fifo_pop(&fifo, false), &newest);
    ms__fifo_push(&fifo, item(5));
    while (take(ms__fifo_pop(&fifo, false), &newest)) continue;
    for (unsigned i = 0; i < OTHERS; i++) join(thieves[i]);
    expect_none_lost();
}

static void *push_ready(void *unused) {
    for (unsigned i = 0; i < ITEMS; i++) ms__fifo_push(&fifo, item(i));
    return unused;
}

/* As in a guest's lane, where the producer never pops. */
SCENARIO(fifo_keeps_its_order_for_one_consumer, .preemptions = 5, .free_picks = ANY_NUMBER) {
    ms__fifo_init(&fifo);
    begin_exploring();
    const pthread_t producer = spawn(push_ready, NULL);
    struct link *newest = NULL;
    for (int turn = 0; turn < 3; turn++) steal_ready(false, &newest);
    join(producer);
    while (steal_ready(false, &newest)) continue;
    expect_none_lost();
}

static void *push_three(void *first) {
    const unsigned number = (unsigned)((struct item *)first - items);
    ms__backlog_push(&backlog, &(struct link *){item(number)}, 1);
    ms__backlog_push(&backlog, (struct link *[]){item(number + 1), item(number + 2)}, 2);
    return NULL;
}

static bool take_from_backlog(struct link **newest_of_each) {
    struct link *links[BATCH_SIZE];
    const unsigned count = ms__backlog_take(&backlog, links, BATCH_SIZE);
    for (unsigned i = 0; i < count; i++) {
        take(links[i], &newest_of_each[links[i] >= &items[ITEMS / 2].link]);
    }
    return count;
}

SCENARIO(backlog_keeps_each_producers_order, .preemptions = 3, .free_picks = ANY_NUMBER) {
    ms__backlog_init(&backlog);
    begin_exploring();
    const pthread_t producers[OTHERS] = {spawn(push_three, items),
                                         spawn(push_three, &items[ITEMS / 2])};
    struct link *newest[OTHERS] = {NULL, NULL};
    for (unsigned i = 0; i < OTHERS; i++) {
        take_from_backlog(newest);
        join(producers[i]);
    }
    while (take_from_backlog(newest)) continue;
    EXPECT(ms__backlog_is_empty(&backlog));
    expect_none_lost();
}

static struct bias bias;

static void *visitor(void *unused) {
    EXPECT(ms__bias_visit(&bias));
    struct link *links[BATCH_SIZE];
    steal_children(true);
    take_all(links, ms__fifo_take(&fifo, links, 1, true), NULL);
    ms__bias_leave(&bias);
    return unused;
}

static void pop_from_both(void) {
    const bool alone = ms__bias_begin(&bias);
    take(ms__deque_pop(&deque, NULL, alone), NULL);
    take(ms__fifo_pop(&fifo, alone), NULL);
    ms__bias_end(&bias, alone);
}

static void race_with_visitors(unsigned count, bool begins_private) {
    ms__deque_init(&deque);
    ms__fifo_init(&fifo);
    push_children(0, 1);
    ms__fifo_push(&fifo, item(1));
    if (begins_private) ms__bias_review(&bias);
    begin_exploring();
    pthread_t visitors[OTHERS];
    for (unsigned i = 0; i < count; i++) visitors[i] = spawn(visitor, NULL);
    for (int i = 0; i < 2 && !begins_private; i++) ms__bias_review(&bias);
    pop_from_both();
    for (unsigned i = 0; i < count; i++) join(visitors[i]);
    expect_none_lost();
}

SCENARIO(bias_a_private_owner_and_its_visitors_take_each_entry_once, .preemptions = 3,
         .free_picks = ANY_NUMBER) {
    race_with_visitors(OTHERS, true);
}

SCENARIO(bias_an_owner_goes_private_only_between_visits, .preemptions = 4,
         .free_picks = ANY_NUMBER) {
    race_with_visitors(1, false);
}
