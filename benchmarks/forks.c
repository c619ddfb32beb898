/* Fork-join with no cut-off: fib and skynet. Both split as the Rayon peer does. */
#include "benchmarks/measure.h"

/* The largest whose count of forks fits in 63 bits. */
enum { LARGEST_FIB = 90 };

static int64_t fib(int64_t n);

static void replace_with_fib(void *arg) {
    int64_t *number = arg;
    *number = fib(*number);
}

static int64_t fib(int64_t n) {
    if (n < 2) return n;
    int64_t smaller = n - 2, larger = n - 1;
    require(ms_parallel_invoke(replace_with_fib, &smaller, replace_with_fib, &larger));
    return smaller + larger;
}

static int64_t fib_by_loop(int64_t n) {
    int64_t current = 0, next = 1;
    while (n-- > 0) {
        next += current;
        current = next - current;
    }
    return current;
}

static int64_t fib_pass(ms_runtime *runtime, int64_t n) {
    (void)runtime;
    const int64_t expected = fib_by_loop(n), start = now();
    check(fib(n) == expected);
    return now() - start;
}

struct figures run_fib(ms_runtime *runtime, int64_t n) {
    if (n < 2 || n > LARGEST_FIB) quit(EXIT_USAGE, "fib takes an N from 2 to 90");
    return second_pass(IN_TASK, fib_pass, runtime, n, fib_by_loop(n + 1) - 1);
}

/* `count` neighbouring subtrees of `size` leaves each, whose first leaf is `base`. */
struct subtrees {
    int64_t base, size, count, sum;
};

static int64_t children(int64_t base, int64_t size, int64_t count);

static int64_t skynet(int64_t base, int64_t size) {
    return size == 1 ? base : children(base, size / 10, 10);
}

static void sum_subtrees(void *arg) {
    struct subtrees *trees = arg;
    trees->sum = children(trees->base, trees->size, trees->count);
}

static int64_t children(int64_t base, int64_t size, int64_t count) {
    if (count == 1) return skynet(base, size);
    const int64_t half = count / 2;
    struct subtrees left = {base, size, half, 0};
    struct subtrees right = {base + half * size, size, count - half, 0};
    require(ms_parallel_invoke(sum_subtrees, &left, sum_subtrees, &right));
    return left.sum + right.sum;
}

static int64_t skynet_pass(ms_runtime *runtime, int64_t n) {
    (void)runtime;
    const int64_t start = now();
    check(skynet(0, n) == n * (n - 1) / 2);
    return now() - start;
}

struct figures run_skynet(ms_runtime *runtime, int64_t n) {
    int64_t leaves = 1;
    while (leaves < n) leaves *= 10;
    if (leaves != n) quit(EXIT_USAGE, "skynet takes an N that is a power of ten");
    return second_pass(IN_TASK, skynet_pass, runtime, n, (10 * n - 1) / 9);
}
