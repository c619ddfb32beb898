/* The serial work that mstasks and its C and C++ peers share, so that only the runtimes differ. */
#ifndef BENCHMARKS_PEERS_COMMON_WORK_H
#define BENCHMARKS_PEERS_COMMON_WORK_H

#include <stdbool.h>
#include <stdint.h>

/* The pseudo-random number for an index. */
static inline uint64_t scramble(int64_t index) {
    const uint64_t golden = UINT64_C(0x9E3779B97F4A7C15);
    uint64_t bits = ((uint64_t)index + 1) * golden;
    bits = (bits ^ (bits >> 32)) * golden;
    return bits ^ (bits >> 32);
}

/* Quicksort forks down to this many keys. */
enum { SERIAL_SORT_SIZE = 256 };

static inline void fill_keys(uint64_t *keys, int64_t count) {
    for (int64_t i = 0; i < count; i++) keys[i] = scramble(i);
}

/* Hoare's partition of two or more keys. Gives the size of the lower part. Neither is empty. */
static inline int64_t partition(uint64_t *keys, int64_t count) {
    const uint64_t pivot = keys[(count - 1) / 2];
    for (int64_t low = 0, high = count - 1;; low++, high--) {
        while (keys[low] < pivot) low++;
        while (keys[high] > pivot) high--;
        if (low >= high) return high + 1;
        const uint64_t moved = keys[low];
        keys[low] = keys[high];
        keys[high] = moved;
    }
}

static inline void sort_serially(uint64_t *keys, int64_t count) {
    if (count < 2) return;
    const int64_t lower = partition(keys, count);
    sort_serially(keys, lower);
    sort_serially(keys + lower, count - lower);
}

/* Whether these are the keys of fill_keys(), which all differ, in order. */
static inline bool keys_are_sorted(const uint64_t *keys, int64_t count) {
    uint64_t difference = 0;
    for (int64_t i = 0; i < count; i++) {
        if (i > 0 && keys[i - 1] >= keys[i]) return false;
        difference += keys[i] - scramble(i);
    }
    return difference == 0;
}

/* The binomial tree of Unbalanced Tree Search. A node is a hash, and has no children or, 124 times
 * in 1000, eight. So a subtree has 125 nodes on average, though most have one and a few are huge.
 */
enum { TREE_CHILDREN = 8, TREE_HASH_ROUNDS = 16 };

static inline int64_t children_of(uint64_t node) {
    return node % 1000 < 124 ? TREE_CHILDREN : 0;
}

static inline uint64_t child_of(uint64_t node, int64_t index) {
    uint64_t bits = node + (uint64_t)index;
    for (int i = 0; i < TREE_HASH_ROUNDS; i++) bits = scramble((int64_t)bits);
    return bits;
}

/* The nodes below one that has `children`. The root is 0, and has N. */
static inline int64_t count_serially(uint64_t node, int64_t children) {
    int64_t count = children;
    for (int64_t i = 0; i < children; i++) {
        const uint64_t child = child_of(node, i);
        count += count_serially(child, children_of(child));
    }
    return count;
}

#endif
