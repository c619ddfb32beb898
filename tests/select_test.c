/* ms_select(). waiting_test.c has what it shares with the other waits. */
#include "tests/support/caller.h"
#include "tests/support/harness.h"

#include <malloc.h>

enum { MANY = 3 * MS_SELECT_INLINE_CASES };

static ms_channel *channels[MANY];
static ms_case cases[MANY];
static int items[MANY];
static size_t chosen;

static void destroy_channels(void *count) {
    for (size_t i = 0; i < (size_t)count; i++) ms_channel_destroy(channels[i]);
}

/* Each case starts as a receive from its own channel. */
static void *create_channels(size_t count, size_t capacity) {
    for (size_t i = 0; i < count; i++) {
        REQUIRE_OK(ms_channel_create(sizeof(int), capacity, &channels[i]));
        items[i] = 0;
        cases[i] = ms_case_recv(channels[i], &items[i]);
    }
    return (void *)count;
}

#define USE_CHANNELS(count, capacity) MS_DEFER(destroy_channels, create_channels(count, capacity))

static int select_among(void *count) {
    return ms_select(cases, (size_t)count, MS_FOREVER, &chosen);
}

static int try_select(size_t count) {
    return ms_select(cases, count, ms_nanos(0), &chosen);
}

static void put(size_t index, int item) {
    CHECK_OK(ms_channel_send(channels[index], &item, MS_FOREVER));
}

TEST(bad_arguments_are_refused_before_any_case_is_performed) {
    USE_CHANNELS(1, 1);
    put(0, 5);
    CHECK_EQ(ms_select(NULL, 1, MS_FOREVER, &chosen), -EINVAL);
    CHECK_EQ(ms_select(cases, 1, MS_FOREVER, NULL), -EINVAL);
    CHECK_EQ(try_select(0), -EINVAL);
    CHECK_EQ(try_select(SIZE_MAX), -EINVAL);
    const ms_case bad[] = {ms_case_recv(NULL, items), ms_case_recv(channels[0], NULL),
                           ms_case_send(NULL, items), ms_case_send(channels[0], NULL),
                           ms_case_await(NULL, NULL), {(ms_case_kind)99, channels[0], items}};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        cases[1] = bad[i];
        CHECK_EQ(try_select(2), -EINVAL);
        CHECK_EQ(chosen, 2);
    }
    CHECK(try_select(1) == MS_OK && items[0] == 5);
}

TEST(ready_cases_are_equally_likely_wherever_they_stand) {
    enum { CASES = 8, DRAWS = 6000 };
    USE_CHANNELS(CASES, 1);
    const size_t ready[] = {0, 1, 7};
    int wins[CASES] = {0};
    for (size_t i = 0; i < COUNT_OF(ready); i++) put(ready[i], 1);
    for (int draw = 0; draw < DRAWS; draw++) {
        REQUIRE_OK(try_select(CASES));
        wins[chosen]++;
        put(chosen, 1);
    }
    /* Over eight standard deviations. */
    for (size_t i = 0; i < COUNT_OF(ready); i++) CHECK_GE(wins[ready[i]], DRAWS / 3 - 300);
}

TEST(a_closed_channel_is_ready_until_its_case_is_switched_off) {
    USE_CHANNELS(2, 0);
    ms_channel_close(channels[1]);
    CHECK(try_select(2) == MS_END_OF_STREAM && chosen == 1);
    cases[1] = ms_case_send(channels[1], items);
    CHECK(try_select(2) == -EPIPE && chosen == 1);
    cases[1] = ms_case_none();
    CHECK(try_select(2) == -ETIMEDOUT && chosen == 2);
    cases[0] = ms_case_none();
    CHECK_EQ(ms_select(cases, 2, ms_micros(100), &chosen), -ETIMEDOUT);
}

static size_t heap_while_waiting(size_t count) {
    struct caller caller;
    caller_start(&caller, 0, select_among, (void *)count);
    const size_t size = mallinfo2().uordblks;
    put(0, 1);
    CHECK_OK(caller_join(&caller));
    return size;
}

SERIAL_TEST(only_a_large_set_allocates) {
    if (instrumented()) return skip_because("it reads the statistics of glibc's malloc");
    USE_CHANNELS(MANY, 0);
    for (int warm_up = 0; warm_up < 16; warm_up++) heap_while_waiting(1);
    const size_t size = heap_while_waiting(1);
    CHECK_EQ(heap_while_waiting(MS_SELECT_INLINE_CASES), size);
    CHECK(heap_while_waiting(MANY) > size);
}

RUNTIME_TEST(a_waiting_select_performs_the_one_case_that_becomes_ready) {
    USE_CHANNELS(MANY, 0);
    ms_completion *completion;
    REQUIRE_OK(ms_completion_create(&completion));
    MS_SCOPED(completion);
    void *value = NULL;
    int item = 0;
    cases[0] = ms_case_send(channels[0], &(int){7});
    cases[1] = ms_case_await(completion, &value);
    struct caller caller;

    caller_start(&caller, 0, select_among, (void *)MANY);
    put(MANY - 1, 6);
    CHECK_EQ(ms_channel_recv(channels[0], &item, ms_nanos(0)), -ETIMEDOUT);
    CHECK(caller_join(&caller) == MS_OK && chosen == MANY - 1 && items[chosen] == 6);

    caller_start(&caller, 1, select_among, (void *)3);
    CHECK_OK(ms_channel_recv(channels[0], &item, MS_FOREVER));
    CHECK(caller_join(&caller) == MS_OK && chosen == 0 && item == 7);

    caller_start(&caller, 0, select_among, (void *)4);
    ms_channel_close(channels[3]);
    CHECK(caller_join(&caller) == MS_END_OF_STREAM && chosen == 3);

    caller_start(&caller, 1, select_among, (void *)3);
    ms_completion_complete(completion, &item);
    CHECK(caller_join(&caller) == MS_OK && chosen == 1 && value == &item);
}

RUNTIME_TEST(a_select_never_receives_its_own_send) {
    USE_CHANNELS(1, 0);
    cases[1] = ms_case_send(channels[0], &(int){1});
    CHECK_EQ(ms_select(cases, 2, ms_millis(1), &chosen), -ETIMEDOUT);
    CHECK_EQ(items[0], 0);
}

static int64_t balance, trades; /* atomic */

/* Sends or receives on either channel, until one is closed. */
static int trade(void *first_seed) {
    uint64_t seed = (uintptr_t)first_seed;
    for (;;) {
        int in = 0;
        const int out = (int)(next_random(&seed) % 1000000);
        const ms_case both[] = {ms_case_send(channels[0], &out), ms_case_send(channels[1], &out),
                                ms_case_recv(channels[1], &in), ms_case_recv(channels[0], &in)};
        size_t which;
        const int result = ms_select(both, 4, out % 4 ? MS_FOREVER : ms_micros(out % 50), &which);
        if (result == -ETIMEDOUT) continue;
        if (result != MS_OK) return which < 2 ? result == -EPIPE : result == MS_END_OF_STREAM;
        FETCH_ADD(&balance, which < 2 ? out : -in);
        FETCH_ADD(&trades, 1);
    }
}

RUNTIME_TEST(selects_that_face_each_other_pair_every_send_with_one_receive) {
    USE_CHANNELS(2, 0);
    balance = trades = 0;
    struct caller traders[5];
    for (size_t i = 0; i < COUNT_OF(traders); i++) caller_start(&traders[i], i, trade, (void *)i);
    WAIT_UNTIL(LOAD(&trades) >= 2000);
    ms_channel_close(channels[0]);
    for (size_t i = 0; i < COUNT_OF(traders); i++) CHECK_EQ(caller_join(&traders[i]), true);
    CHECK_EQ(balance, 0);
    CHECK_EQ(trades % 2, 0);
}
