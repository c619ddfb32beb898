/* The timing wheel, against a sorted list. */
#include "tests/support/harness.h"
#include "timers/wheel.h"

enum { ENTRIES = 96, SEEDS = 60, STEPS = 600 };

struct model {
    struct wheel wheel;
    struct wheel_entry entries[ENTRIES];
    struct wheel_entry *sorted[ENTRIES]; /* by deadline, then by insertion */
    size_t count;
    int64_t now;
    uint64_t random;
    unsigned most_bits; /* of a delay */
};

static struct model model;

static void reset(uint64_t seed) {
    model = (struct model){.random = seed, .most_bits = 1 + seed % 63};
    ms__wheel_init(&model.wheel);
}

static void insert(struct wheel_entry *entry, int64_t deadline) {
    entry->deadline = deadline;
    ms__wheel_insert(&model.wheel, entry);
    size_t place = model.count++;
    for (; place && model.sorted[place - 1]->deadline > deadline; place--) {
        model.sorted[place] = model.sorted[place - 1];
    }
    model.sorted[place] = entry;
}

static void forget(size_t place) {
    model.count--;
    for (; place < model.count; place++) model.sorted[place] = model.sorted[place + 1];
}

static size_t pop_due(int64_t now) {
    size_t popped = 0;
    for (; model.count && model.sorted[0]->deadline <= now; popped++) {
        REQUIRE(ms__wheel_pop(&model.wheel, now) == model.sorted[0]);
        CHECK(model.sorted[0]->previous == NULL);
        forget(0);
    }
    REQUIRE(ms__wheel_pop(&model.wheel, now) == NULL);
    return popped;
}

static size_t below(size_t bound) {
    return next_random(&model.random) % bound;
}

/* Spread evenly over the orders of magnitude, so that every level is used. */
static int64_t some_time_after(int64_t time) {
    const uint64_t delay = next_random(&model.random) >> (63 - below(model.most_bits));
    return ms_mark_add((ms_mark){time}, ms_nanos((int64_t)delay)).ns;
}

static int64_t some_deadline(void) {
    const size_t kind = below(8);
    if (kind == 0 && model.count) return model.sorted[below(model.count)]->deadline;
    if (kind == 1) return (int64_t)below((size_t)model.now + 1);
    return some_time_after(model.now);
}

static void step(bool removes) {
    struct wheel_entry *entry = &model.entries[below(ENTRIES)];
    const size_t action = below(10);
    if (action < 7) {
        if (!entry->previous) insert(entry, some_deadline());
    } else if (action == 7 && removes && model.count) {
        const size_t place = below(model.count);
        ms__wheel_remove(&model.wheel, model.sorted[place]);
        forget(place);
    } else {
        const int64_t next = model.count ? model.sorted[0]->deadline - (int64_t)below(2) : 0;
        const int64_t now = action == 8 ? next : some_time_after(model.now);
        if (now > model.now) model.now = now;
        pop_due(model.now);
    }
}

static void explore(bool removes) {
    for (uint64_t seed = 1; seed <= scaled(SEEDS) + 3; seed++) {
        reset(seed * 11);
        for (int i = 0; i < STEPS; i++) {
            step(removes);
            const int64_t earliest = model.count ? model.sorted[0]->deadline : INT64_MAX;
            const int64_t next = ms__wheel_next(&model.wheel);
            if (ms__wheel_is_sound(&model.wheel) &&
                (removes ? next <= earliest : next == earliest)) {
                continue;
            }
            FAIL("seed %ju, step %d", (uintmax_t)seed, i);
            return;
        }
        pop_due(INT64_MAX);
        CHECK_EQ(ms__wheel_next(&model.wheel), INT64_MAX);
    }
}

TEST(the_wheel_matches_a_sorted_list_and_knows_its_next_deadline) {
    explore(false);
}

TEST(the_wheel_matches_a_sorted_list_with_removals) {
    explore(true);
}

TEST(an_entry_on_any_level_is_due_at_its_deadline_and_not_before) {
    reset(0);
    for (int bit = 0; bit < 63; bit++) insert(&model.entries[bit], INT64_C(1) << bit);
    insert(&model.entries[63], INT64_MAX);
    for (int i = 0; i < 64; i++) {
        CHECK_EQ(pop_due(model.entries[i].deadline - 1), 0);
        CHECK_EQ(pop_due(model.entries[i].deadline), 1);
    }
}

TEST(equal_deadlines_leave_in_arming_order_though_filed_on_different_levels) {
    const int64_t deadline = (INT64_C(1) << 40) - 1;
    reset(0);
    for (int i = 0; i < 40; i++) {
        const int64_t now = deadline - (deadline >> i);
        insert(&model.entries[i], deadline);
        insert(&model.entries[40 + i], now);
        CHECK_EQ(pop_due(now), 1);
    }
    CHECK_EQ(pop_due(deadline), 40);
}

TEST(the_invariant_checker_notices_a_misfiled_entry) {
    reset(0);
    insert(&model.entries[0], 100);
    model.entries[0].deadline = 100000;
    CHECK(!ms__wheel_is_sound(&model.wheel));
}
