/* An application: counting the nodes of an unbalanced tree, in two ways. With fork-join, which is
 * what the manual advises for work that only computes, and with a group for each inner node. */
#include "benchmarks/measure.h"

#include <stdlib.h>

struct visit {
    uint64_t parent;
    int64_t index, count;
};

static int visit_node(void *arg);

/* `visits` has room for the children. */
static int64_t count_below(uint64_t node, int64_t children, struct visit *visits) {
    ms_group *group;
    require(ms_group_open(NULL, MS_FOREVER, &group));
    MS_SCOPED(group);
    for (int64_t i = 0; i < children; i++) {
        visits[i] = (struct visit){node, i, 0};
        require(ms_group_try(group, visit_node, &visits[i]));
    }
    require(ms_group_join(group));
    int64_t count = 0;
    for (int64_t i = 0; i < children; i++) count += visits[i].count;
    return count;
}

static int visit_node(void *arg) {
    struct visit *visit = arg, visits[TREE_CHILDREN];
    const uint64_t node = child_of(visit->parent, visit->index);
    const int64_t children = children_of(node);
    visit->count = 1 + (children ? count_below(node, children, visits) : 0);
    return MS_OK;
}

static int64_t reduce_below(uint64_t node, int64_t children);

static void count_children(size_t lo, size_t hi, void *count, void *parent) {
    for (size_t i = lo; i < hi; i++) {
        const uint64_t node = child_of(*(uint64_t *)parent, (int64_t)i);
        const int64_t children = children_of(node);
        *(int64_t *)count += 1 + (children ? reduce_below(node, children) : 0);
    }
}

static void add(void *left, const void *right, void *arg) {
    (void)arg;
    *(int64_t *)left += *(const int64_t *)right;
}

static int64_t reduce_below(uint64_t node, int64_t children) {
    int64_t count = 0;
    require(
        ms_parallel_reduce(0, (size_t)children, &count, sizeof count, count_children, add, &node));
    return count;
}

static int64_t nodes;

static void *reduce_root(void *n) {
    check(reduce_below(0, (intptr_t)n) == nodes);
    return NULL;
}

/* The recursion is hundreds of levels deep, so it gets the stack that the twin's threads have. */
static int start_root(ms_group *group, void *n) {
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.stack_size = 4 << 20;
    return ms_group_submit(group, &options, reduce_root, n, NULL);
}

static int64_t search_by_forks(ms_runtime *runtime, int64_t n) {
    (void)runtime;
    const int64_t start = now();
    require(ms_with_group(MS_FOREVER, start_root, (void *)n));
    return now() - start;
}

static int64_t search_by_groups(ms_runtime *runtime, int64_t n) {
    (void)runtime;
    struct visit *visits = allocate(n, sizeof *visits);
    MS_DEFER(free, visits);
    const int64_t start = now();
    check(count_below(0, n, visits) == nodes);
    return now() - start;
}

struct figures run_tree_search(ms_runtime *runtime, int64_t n) {
    nodes = count_serially(0, n);
    return second_pass(IN_TASK, search_by_forks, runtime, n, nodes);
}

struct figures run_tree_groups(ms_runtime *runtime, int64_t n) {
    nodes = count_serially(0, n);
    return second_pass(IN_TASK, search_by_groups, runtime, n, nodes);
}
