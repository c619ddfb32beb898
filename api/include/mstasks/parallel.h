/** @file
 * Fork-join. Work that another worker takes runs in the caller's scope and may wait. A fault in any
 * part waits for the parts that are running, drops the rest, and goes on in the caller. From a
 * plain thread the work runs on the default runtime, and a call may also fail as ms_run() does: a
 * fault gives MS_CRASHED. Work that another worker takes begins with the default floating-point
 * modes, as a task does. */
#ifndef MS_PARALLEL_H
#define MS_PARALLEL_H

#include <mstasks/frames.h>

/** The largest accumulator of ms_parallel_reduce(), in bytes. */
#define MS_MAX_ACCUMULATOR_SIZE 4096

MS_BEGIN_DECLS

/** Calls `body` on disjoint ranges that together cover `begin` up to `end`. It checks for
 * cancellation before each range.
 * @return MS_OK, MS_CANCELLED if a range was left out, or -EINVAL. */
MS_MUST_USE int ms_parallel_for(size_t begin, size_t end,
                                void (*body)(size_t lo, size_t hi, void *arg), void *arg);

/** Folds `begin` up to `end` into `result`, which has `size` bytes and holds the identity on entry.
 * `fold` adds a range to an accumulator. `combine` adds to `left` the accumulator of the range that
 * follows it, and must be associative. Accumulators are aligned as by malloc.
 * @return As ms_parallel_for(). */
MS_MUST_USE int ms_parallel_reduce(size_t begin, size_t end, void *result, size_t size,
                                   void (*fold)(size_t lo, size_t hi, void *accumulator, void *arg),
                                   void (*combine)(void *left, const void *right, void *arg),
                                   void *arg);

MS_MUST_USE int ms_private_invoke_outside(ms_action_fn first, void *first_arg, ms_action_fn second,
                                          void *second_arg);

MS_END_DECLS

/** Calls both functions, in parallel if a worker is free, and returns when both have. It never
 * checks for cancellation.
 * @return MS_OK or -EINVAL. */
MS_MUST_USE static inline __attribute__((always_inline)) int
ms_parallel_invoke(ms_action_fn first, void *first_arg, ms_action_fn second, void *second_arg) {
    struct ms_private_forks *forks = ms_private_current_forks();
    if (__builtin_expect(!forks || !first || !second, 0)) {
        return ms_private_invoke_outside(first, first_arg, second, second_arg);
    }
    struct ms_private_fork frame;
    frame.outer = forks->top;
    frame.action = second;
    frame.arg = second_arg;
    __atomic_store_n(&forks->top, &frame, __ATOMIC_RELEASE);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (__builtin_expect(!__atomic_load_n(&forks->are_private, __ATOMIC_RELAXED), 0)) {
        ms_private_fork_in_full(first, first_arg);
    } else {
        ms_private_fork_run(forks, &frame, first, first_arg, second, second_arg);
    }
    return MS_OK;
}

#endif
