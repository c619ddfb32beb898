// oneTBB as a peer. README.md defines the workloads.
#include "../common/bench.h"
#include <atomic>
#include <latch>
#include <numeric>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <vector>

static tbb::task_arena *arena;

static int64_t spawn() {
    std::vector<int64_t> slots(N, -1);
    int64_t start = now();
    arena->execute([&] {
        tbb::task_group group;
        for (long i = 0; i < N; i++) group.run([slot = &slots[i], i] { *slot = i + 1; });
        group.wait();
    });
    int64_t took = now() - start;
    check_slots(slots.data());
    return took;
}

static int64_t submit() {
    std::vector<int64_t> slots(N, -1);
    std::latch left(N);
    int64_t start = now();
    for (long i = 0; i < N; i++)
        arena->enqueue([slot = &slots[i], i, &left] {
            *slot = i + 1;
            left.count_down();
        });
    left.wait();
    int64_t took = now() - start;
    check_slots(slots.data());
    return took;
}

// parallel_invoke keeps its tasks on the stack; one shared context saves making one per level.
static int64_t fib(long k, tbb::task_group_context &context) {
    if (k < 2) return k;
    int64_t child, here;
    tbb::parallel_invoke([&] { child = fib(k - 1, context); }, [&] { here = fib(k - 2, context); },
                         context);
    return child + here;
}

static int64_t skynet(int64_t base, int64_t size, tbb::task_group_context &context) {
    if (size == 1) return base;
    int64_t parts[10];
    auto child = [&](int i) {
        return [&, i] { parts[i] = skynet(base + i * (size / 10), size / 10, context); };
    };
    tbb::parallel_invoke(child(0), child(1), child(2), child(3), child(4), child(5), child(6),
                         child(7), child(8), child(9), context);
    return std::accumulate(parts, parts + 10, int64_t{0});
}

template <class F> static int64_t computes(int64_t want, F f) {
    tbb::task_group_context context;
    int64_t start = now();
    check(arena->execute([&] { return f(context); }) == want);
    return now() - start;
}

static void sort(uint64_t *keys, int64_t count, tbb::task_group_context &context) {
    if (count <= SERIAL_SORT_SIZE) return sort_serially(keys, count);
    int64_t lower = partition(keys, count);
    tbb::parallel_invoke([&] { sort(keys, lower, context); },
                         [&] { sort(keys + lower, count - lower, context); }, context);
}

static int64_t quicksort() {
    std::vector<uint64_t> keys(N);
    fill_keys(keys.data(), N);
    tbb::task_group_context context;
    int64_t start = now();
    arena->execute([&] { sort(keys.data(), N, context); });
    int64_t took = now() - start;
    check(keys_are_sorted(keys.data(), N));
    return took;
}

// `counts` has room for the children.
static int64_t count_below(uint64_t node, int64_t children, int64_t *counts) {
    tbb::task_group group;
    for (int64_t i = 0; i < children; i++)
        group.run([=] {
            uint64_t child = child_of(node, i);
            int64_t below = children_of(child), parts[TREE_CHILDREN];
            counts[i] = 1 + (below ? count_below(child, below, parts) : 0);
        });
    group.wait();
    return std::accumulate(counts, counts + children, int64_t{0});
}

static void tree_search() {
    static int64_t nodes = count_serially(0, N);
    static std::vector<int64_t> counts(N);
    twice([] { return computes(nodes, [](auto &) { return count_below(0, N, counts.data()); }); },
          nodes, "ns/node");
}

static void wake() {
    int64_t *latency = new_samples();
    std::latch left(N);
    nap(100 * MS);
    int64_t used = cpu();
    for (long i = 0; i < N; i++) {
        nap(MS);
        arena->enqueue([slot = &latency[i], sent = now(), &left] {
            *slot = now() - sent;
            left.count_down();
        });
    }
    left.wait();
    report_latency(latency, cpu() - used);
}

int main(int argc, char **argv) {
    parse("tbb", argc, argv);
    // The main thread is one of the THREADS workers, unless it is the outside submitter.
    bool outside = is("submit") || is("wake");
    tbb::global_control limit(tbb::global_control::max_allowed_parallelism, THREADS + outside);
    tbb::task_arena pool(THREADS, outside ? 0 : 1);
    pool.initialize();
    arena = &pool;
    if (is("spawn"))
        twice(spawn, N, "ns/task");
    else if (is("submit"))
        twice(submit, N, "ns/task");
    else if (is("fib"))
        twice([] { return computes(fib_value(N), [](auto &c) { return fib(N, c); }); },
              fib_spawns(), "ns/spawn");
    else if (is("skynet"))
        twice([] { return computes(N * (N - 1) / 2, [](auto &c) { return skynet(0, N, c); }); },
              skynet_tasks(), "ns/task");
    else if (is("quicksort"))
        twice(quicksort, N, "ns/key");
    else if (is("tree_search") || is("tree_groups"))
        tree_search();
    else if (is("wake"))
        wake();
    else
        return 3;
}
