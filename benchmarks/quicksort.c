/* An application: quicksort, with a fork after each partition. */
#include "benchmarks/measure.h"

#include <stdlib.h>

struct range {
    uint64_t *keys;
    int64_t count;
};

static void sort(void *arg) {
    const struct range *range = arg;
    if (range->count <= SERIAL_SORT_SIZE) {
        sort_serially(range->keys, range->count);
        return;
    }
    const int64_t size = partition(range->keys, range->count);
    struct range lower = {range->keys, size}, upper = {range->keys + size, range->count - size};
    require(ms_parallel_invoke(sort, &lower, sort, &upper));
}

static int64_t quicksort(ms_runtime *runtime, int64_t n) {
    (void)runtime;
    uint64_t *keys = allocate(n, sizeof *keys);
    MS_DEFER(free, keys);
    fill_keys(keys, n);
    const int64_t start = now();
    sort(&(struct range){keys, n});
    const int64_t took = now() - start;
    check(keys_are_sorted(keys, n));
    return took;
}

struct figures run_quicksort(ms_runtime *runtime, int64_t n) {
    return second_pass(IN_TASK, quicksort, runtime, n, n);
}
