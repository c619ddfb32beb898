/* Parallel loops, repetition and stackless sleepers. */
#include "benchmarks/features/feature.h"

#include <stdlib.h>

enum { EVEN, SKEWED };

/* Both kinds of work have the same total. The last sixteenth has most of the skewed one's. */
static void work_on(const struct round *round, size_t index) {
    const bool heavy = (int64_t)index * 16 >= round->n * 15;
    uint64_t bits = index;
    for (int steps = round->setting == EVEN ? 4 : heavy ? 49 : 1; steps > 0; steps--) {
        bits = scramble((int64_t)bits);
    }
    __asm__ volatile("" : : "r"(bits));
    round->tallies[index]++;
}

static void work_on_range(size_t lo, size_t hi, void *round) {
    for (size_t i = lo; i < hi; i++) work_on(round, i);
}

static void loop(struct round *round, int64_t begin, int64_t end) {
    require(ms_parallel_for((size_t)begin, (size_t)end, work_on_range, round));
}

static void fold(size_t lo, size_t hi, void *accumulator, void *round) {
    work_on_range(lo, hi, round);
    *(uint64_t *)accumulator += hi * hi - lo * lo;
}

static void add(void *left, const void *right, void *arg) {
    (void)arg;
    *(uint64_t *)left += *(const uint64_t *)right;
}

static void reduce(struct round *round, int64_t begin, int64_t end) {
    uint64_t sum = 0;
    require(ms_parallel_reduce((size_t)begin, (size_t)end, &sum, sizeof sum, fold, add, round));
    check(sum == (uint64_t)(end * end - begin * begin));
}

struct subtree {
    int64_t *tallies, leaves;
};

static void fork_leaves(void *arg) {
    const struct subtree *tree = arg;
    if (tree->leaves > 1) {
        struct subtree left = {tree->tallies, tree->leaves / 2};
        struct subtree right = {tree->tallies + left.leaves, tree->leaves - left.leaves};
        require(ms_parallel_invoke(fork_leaves, &left, fork_leaves, &right));
    } else if (tree->leaves == 1) {
        add_to_tally(tree->tallies);
    }
}

static void invoke(struct round *round, int64_t begin, int64_t end) {
    fork_leaves(&(struct subtree){round->tallies + begin, end - begin});
}

struct cursor {
    int64_t *next, *end;
};

static bool advance(void *arg) {
    struct cursor *cursor = arg;
    add_to_tally(cursor->next++);
    return cursor->next == cursor->end;
}

/* The setting says whether each round goes through a worker's queue. */
static void repeat(struct round *round, int64_t begin, int64_t end) {
    struct cursor cursor = {round->tallies + begin, round->tallies + end};
    const ms_effect first = round->setting ? ms_schedule(round->runtime) : ms_just();
    require(ms_sync_wait(ms_repeat_until(ms_then(first, advance, &cursor)), NULL, NULL));
}

static void open_sleepers(struct round *round) {
    expect_items(round);
    round->items = allocate(round->n, sizeof(ms_operation));
    round->effect = ms_timer(round->runtime, ms_hours(1));
    round->stop = (ms_stop_source)MS_STOP_SOURCE_INIT;
}

static void on_stopped(ms_operation *operation, int result, ms_value value) {
    (void)value;
    struct round *round = ms_operation_environment(operation)->arg;
    check(result == MS_CANCELLED);
    finish_item(round, operation - (ms_operation *)round->items);
}

static void start_sleepers(struct round *round, int64_t begin, int64_t end) {
    ms_receiver receiver = MS_RECEIVER_INIT(on_stopped, round);
    receiver.environment.stop = ms_stop_token_of(&round->stop);
    for (int64_t i = begin; i < end; i++) {
        require(ms_effect_start((ms_operation *)round->items + i, &round->effect, &receiver));
    }
}

static void stop_sleepers(struct round *round) {
    ms_stop_request(&round->stop);
    await_items(round);
    free(round->items);
}

#define PARALLEL(driver, work) .drive = (driver), .setting = (work), .takes_no_runtime = true

const struct feature loop_features[] = {
    {"invoke", "a leaf of a tree of ms_parallel_invoke", PARALLEL(invoke, EVEN)},
    {"for_even", "an index of ms_parallel_for", PARALLEL(loop, EVEN)},
    {"for_skewed", "the same, 1/16 has 3/4 of the work", PARALLEL(loop, SKEWED)},
    {"reduce_even", "an index of ms_parallel_reduce", PARALLEL(reduce, EVEN)},
    {"reduce_skewed", "the same, 1/16 has 3/4 of the work", PARALLEL(reduce, SKEWED)},
    {"repeat", "an inline round of ms_repeat_until", .drive = repeat},
    {"repeat_queued", "a round that begins with ms_schedule", .drive = repeat, .setting = true},
    {"stackless", "an ms_timer, started and stopped", open_sleepers, start_sleepers,
     .close = stop_sleepers},
    {0},
};
