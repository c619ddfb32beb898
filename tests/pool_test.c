/* The object pool and the stack pool. */
#include "lib/pool.h"
#include "lib/stacks.h"
#include "tests/support/fixtures.h"

#include <signal.h>
#include <string.h>

enum { OBJECT_SIZE = 96, OBJECTS = 60000, SLOTS = 1000, STACK_SIZE = 64 << 10, STACKS = 150 };

static struct pool pool;
static struct pool_cache cache;
static unsigned surpluses;
static size_t *objects[OBJECTS];

static void open_pool(void) {
    surpluses = 0;
    ms__pool_init(&pool, OBJECT_SIZE, increment, &surpluses);
    ms__pool_cache_init(&cache, &pool);
}

static size_t *take_marked(struct pool_cache *from, size_t mark) {
    size_t *object = ms__pool_take(from);
    REQUIRE(object != NULL);
    for (size_t i = 0; i < OBJECT_SIZE / sizeof *object; i++) object[i] = mark;
    return object;
}

static void give_marked(struct pool_cache *to, size_t *object, size_t mark) {
    for (size_t i = 0; i < OBJECT_SIZE / sizeof *object; i++) CHECK_EQ(object[i], mark);
    ms__pool_give(to, object);
}

static void take_and_give_all(void) {
    for (size_t i = 0; i < OBJECTS; i++) {
        objects[i] = take_marked(&cache, i);
        CHECK_EQ((uintptr_t)objects[i] % 32, 0);
    }
    for (size_t i = 0; i < OBJECTS; i++) give_marked(&cache, objects[i], i);
    ms__pool_flush(&cache, cache.count);
}

TEST(pooled_objects_are_aligned_apart_and_reused) {
    open_pool();
    take_and_give_all();
    const size_t slabs = pool.slab_count;
    CHECK_GE(slabs, 2);
    take_and_give_all();
    CHECK_EQ(pool.slab_count, slabs);
    ms__pool_destroy(&pool);
}

TEST(a_trim_unmaps_only_slabs_that_stayed_empty) {
    open_pool();
    take_and_give_all();
    CHECK_GE(surpluses, 1);
    const size_t slabs = pool.slab_count;
    CHECK(!ms__pool_trim(&pool));
    CHECK_EQ(pool.slab_count, slabs);

    CHECK(ms__pool_age(&pool));
    size_t *survivor = take_marked(&cache, 7);
    while (ms__pool_trim(&pool)) continue;
    CHECK_EQ(pool.slab_count, 1);
    CHECK(!ms__pool_age(&pool));
    give_marked(&cache, survivor, 7);
    ms__pool_destroy(&pool);
}

static void *trade_objects(void *seeds) {
    struct pool_cache own;
    ms__pool_cache_init(&own, &pool);
    uint64_t random = FETCH_ADD((uint64_t *)seeds, 1);
    for (size_t round = scaled(200); round; round--) {
        const bool fills = next_random(&random) % 2;
        for (size_t i = 0; i < SLOTS; i++) {
            size_t *old = EXCHANGE(&objects[i], fills ? take_marked(&own, i) : NULL);
            if (old) give_marked(&own, old, i);
        }
        ms__pool_trim(&pool);
        ms__pool_age(&pool);
    }
    ms__pool_flush(&own, own.count);
    return NULL;
}

TEST(threads_may_free_each_others_objects_while_the_pool_is_trimmed) {
    open_pool();
    memset(objects, 0, sizeof objects);
    uint64_t seeds = 1;
    run_on_threads(4, trade_objects, &seeds);
    for (size_t i = 0; i < SLOTS; i++) {
        if (objects[i]) give_marked(&cache, objects[i], i);
    }
    ms__pool_flush(&cache, cache.count);
    ms__pool_age(&pool);
    while (ms__pool_trim(&pool)) continue;
    CHECK_EQ(pool.slab_count, 0);
}

TEST(stacks_lie_apart_and_come_back_without_their_pages) {
    struct stacks stacks = {.size = STACK_SIZE};
    struct stack list[STACKS];
    for (int i = 0; i < STACKS; i++) {
        REQUIRE(ms__stack_take(&stacks, &list[i]));
        list[i].bottom[0] = list[i].bottom[STACK_SIZE - 1] = (char)(i + 1);
    }
    ms__stacks_give(&stacks, &list[1], 3);
    for (int i = 1; i <= 3; i++) REQUIRE(ms__stack_take(&stacks, &list[i]));
    for (int i = 0; i < STACKS; i++) {
        const char expected = (char)(i >= 1 && i <= 3 ? 0 : i + 1);
        CHECK(list[i].bottom[0] == expected && list[i].bottom[STACK_SIZE - 1] == expected);
    }
    ms__stacks_give(&stacks, list, STACKS);
    CHECK(LIST_EMPTY(&stacks.with_room));
}

static size_t depth_in_guard;

static void write_below_a_reused_stack(void) {
    struct stacks stacks = {.size = STACK_SIZE};
    struct stack list[3];
    for (int i = 0; i < 3; i++) REQUIRE(ms__stack_take(&stacks, &list[i]));
    ms__stacks_give(&stacks, &list[1], 2);
    for (int i = 1; i < 3; i++) REQUIRE(ms__stack_take(&stacks, &list[i]));
    (void)signal(SIGSEGV, SIG_DFL);
    *(volatile char *)(list[2].bottom - depth_in_guard) = 1;
}

TEST(a_reused_stack_keeps_its_whole_guard) {
    depth_in_guard = 1;
    CHECK_EQ(run_in_child(write_below_a_reused_stack).signal, SIGSEGV);
    depth_in_guard = 64 << 10;
    CHECK_EQ(run_in_child(write_below_a_reused_stack).signal, SIGSEGV);
}
