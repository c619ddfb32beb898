/* Groups, timeouts, ms_run and ms_blocking. */
#include "benchmarks/features/feature.h"

#include <stdlib.h>

enum { BRANCHES = 10 };

/* The setting is the limit, or 0. */
void open_group(struct round *round) {
    require(ms_group_open(round->runtime, MS_FOREVER, &round->group));
    if (round->setting) require(ms_group_set_limit(round->group, (size_t)round->setting));
}

void join_group(struct round *round) {
    require(ms_group_join(round->group));
    ms_group_destroy(round->group);
}

static void start_children(struct round *round, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++) {
        require(ms_group_try(round->group, add_to_tally, &round->tallies[i]));
    }
}

struct subtree {
    ms_runtime *runtime;
    int64_t *tallies;
    int64_t leaves;
};

static int visit(void *arg) {
    const struct subtree *tree = arg;
    if (tree->leaves == 1) return add_to_tally(tree->tallies);
    struct subtree branches[BRANCHES];
    ms_group *group;
    require(ms_group_open(tree->runtime, MS_FOREVER, &group));
    MS_SCOPED(group);
    int64_t size = 1;
    while (size * BRANCHES < tree->leaves) size *= BRANCHES;
    for (int64_t i = 0, left = tree->leaves; left > 0; i++, left -= size) {
        branches[i] = (struct subtree){NULL, tree->tallies + i * size, left < size ? left : size};
        require(ms_group_try(group, visit, &branches[i]));
    }
    return ms_group_join(group);
}

static void nest_groups(struct round *round, int64_t begin, int64_t end) {
    require(visit(&(struct subtree){round->runtime, round->tallies + begin, end - begin}));
}

static void *give_back(void *tally) {
    return tally;
}

static void take_result(ms_task *task) {
    void *tally;
    require(ms_task_join(task, &tally));
    ms_task_release(task);
    add_to_tally(tally);
}

static void join_handles(struct round *round, int64_t begin, int64_t end) {
    ms_task **tasks = allocate(end - begin, sizeof(ms_task *));
    for (int64_t i = begin; i < end; i++) {
        require(ms_group_start(round->group, give_back, &round->tallies[i], &tasks[i - begin]));
    }
    for (int64_t i = begin; i < end; i++) take_result(tasks[i - begin]);
    free(tasks);
}

static void take_in_completion_order(struct round *round, int64_t begin, int64_t end) {
    ms_task *task;
    for (int64_t i = begin; i < end; i++) {
        require(ms_group_start(round->group, give_back, &round->tallies[i], &task));
    }
    for (int64_t i = begin; i < end; i++) {
        require(ms_group_next(round->group, &task));
        take_result(task);
    }
}

static void open_timed_groups(struct round *round, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++) {
        ms_group *group;
        require(ms_group_open(round->runtime, ms_minutes(1), &group));
        MS_SCOPED(group);
        require(ms_group_try(group, add_to_tally, &round->tallies[i]));
        require(ms_group_join(group));
    }
}

static void call_with_timeout(struct round *round, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++) {
        require(ms_with_timeout(ms_minutes(1), add_to_tally, &round->tallies[i]));
    }
}

static int hang(void *arg) {
    (void)arg;
    return ms_sleep(MS_FOREVER);
}

static void time_out(struct round *round, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++) {
        round->tallies[i] += ms_with_timeout(ms_micros(20), hang, NULL) == MS_TIMEOUT;
    }
}

static void call_run(struct round *round, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++) {
        require(ms_run(round->runtime, add_to_tally, &round->tallies[i]));
    }
}

static void call_blocking(struct round *round, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++) require(ms_blocking(add_to_tally, &round->tallies[i]));
}

static int keep_yielding(void *arg) {
    (void)arg;
    while (!ms_is_cancelled()) ms_yield_now();
    return MS_OK;
}

static void occupy_workers(struct round *round) {
    open_group(round);
    for (unsigned i = 0; i < ms_runtime_workers(round->runtime); i++) {
        require(ms_group_try(round->group, keep_yielding, NULL));
    }
}

static void free_workers(struct round *round) {
    ms_group_destroy(round->group);
}

const struct feature group_features[] = {
    {"group", "a child", open_group, start_children, .close = join_group},
    {"group_limit", "a child, 64 at once", open_group, start_children, join_group, .setting = 64},
    {"group_nested", "a leaf of a ten-way tree of groups", .drive = nest_groups},
    {"group_results", "a child, joined by its handle", open_group, join_handles,
     .close = join_group},
    {"group_next", "a child, taken by ms_group_next", open_group, take_in_completion_order,
     .close = join_group},
    {"group_timeout", "a group with a timeout and a child", .drive = open_timed_groups},
    {"with_timeout", "a call that ends in time", .drive = call_with_timeout,
     .takes_no_runtime = true},
    {"timed_out", "a call that times out; 100 tasks", .drive = time_out, .tasks = 100,
     .waits = true, .takes_no_runtime = true},
    {"run", "an ms_run", .drive = call_run},
    {"run_busy", "the same, while no worker is idle", .drive = call_run, .prepare = occupy_workers,
     .dispose = free_workers},
    {"blocking", "an ms_blocking; 8 tasks", .drive = call_blocking, .tasks = CROWD},
    {"blocking_one", "an ms_blocking; one task", .drive = call_blocking},
    {"blocking_busy", "the same, while no worker is idle", .drive = call_blocking,
     .prepare = occupy_workers, .dispose = free_workers},
    {0},
};
