/* Counts the primes below a million on every core. */
#include <mstasks.h>
#include <stdio.h>

static bool is_prime(size_t number) {
    for (size_t divisor = 2; divisor * divisor <= number; divisor++) {
        if (number % divisor == 0) return false;
    }
    return true;
}

static void count_range(size_t lo, size_t hi, void *accumulator, void *arg) {
    (void)arg;
    size_t *count = accumulator;
    for (size_t number = lo; number < hi; number++) *count += is_prime(number);
}

static void add(void *left, const void *right, void *arg) {
    (void)arg;
    *(size_t *)left += *(const size_t *)right;
}

int main(void) {
    size_t count = 0;
    const int code = ms_parallel_reduce(2, 1000000, &count, sizeof count, count_range, add, NULL);
    if (code != MS_OK) {
        fprintf(stderr, "%s\n", ms_strerror(code));
        return 1;
    }
    printf("%zu primes, counted by %u workers\n", count, ms_runtime_workers(NULL));
    return count == 78498 ? 0 : 1;
}
