/* Forks against thieves. The outermost is public, the next begins to hide, and those inside that
 * one take the inline path. */
#include "tests/checker/scenarios/stage.h"

static int runs[3], spare_runs[2];
static uint32_t stolen;

static void count_leaf(void *count) {
    count_run(count);
}

static void fork_two_leaves(void *counts) {
    EXPECT_OK(ms_parallel_invoke(count_leaf, counts, count_leaf, (int *)counts + 1));
}

static void yield_and_count(void *count) {
    ms_yield_now();
    count_run(count);
}

static void fork_a_yielding_leaf(void *counts) {
    EXPECT_OK(ms_parallel_invoke(yield_and_count, counts, count_leaf, (int *)counts + 1));
}

static void signal_and_count(void *count) {
    raise_flag(&stolen);
    count_run(count);
}

static void await_and_count(void *count) {
    await_flag(&stolen);
    count_run(count);
}

static void fork_a_leaf_that_needs_a_thief(void *counts) {
    EXPECT_OK(ms_parallel_invoke(await_and_count, counts, signal_and_count, (int *)counts + 1));
}

static ms_action_fn innermost;

static void fork_around_the_innermost(void *counts) {
    int outer_runs = 0;
    EXPECT_OK(ms_parallel_invoke(innermost, counts, count_leaf, &outer_runs));
    EXPECT(outer_runs == 1);
}

static int fork_twice(void *inner) {
    EXPECT_OK(ms_parallel_invoke(*(ms_action_fn *)inner, runs, count_leaf, &runs[2]));
    EXPECT(runs[0] == 1 && runs[1] == 1 && runs[2] == 1);
    return MS_OK;
}

static void run_tree(ms_action_fn inner) {
    start_runtime(2);
    ms_group *group = open_group(MS_FOREVER);
    begin_exploring();
    EXPECT_OK(ms_group_try(group, fork_twice, &inner));
    EXPECT_OK(ms_group_join(group));
}

static void run_deeper_tree(ms_action_fn inner) {
    innermost = inner;
    run_tree(fork_around_the_innermost);
}

SCENARIO(fork_each_half_runs_once, .preemptions = 2) {
    run_tree(fork_two_leaves);
}

SCENARIO(fork_each_inline_half_runs_once, .preemptions = 2) {
    run_deeper_tree(fork_two_leaves);
}

SCENARIO(fork_a_forker_may_change_workers, .preemptions = 2) {
    run_deeper_tree(fork_a_yielding_leaf);
}

SCENARIO(fork_none_stays_hidden_from_an_idle_worker, .preemptions = 2) {
    run_deeper_tree(fork_a_leaf_that_needs_a_thief);
}

static void fork_again_after_a_join(void *counts) {
    fork_a_yielding_leaf(spare_runs);
    fork_a_leaf_that_needs_a_thief(counts);
}

SCENARIO(fork_none_stays_hidden_after_a_join, .preemptions = 2) {
    run_tree(fork_again_after_a_join);
}
