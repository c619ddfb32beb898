/* Loops over fork-join. A range is halved down to a grain that gives each worker many pieces, so
 * that skewed work evens out; a fork that nobody takes costs a few nanoseconds. */
#include "api/runtime.h"
#include "executor/locals.h"

#include <errno.h>
#include <mstasks/defer.h>
#include <mstasks/parallel.h>
#include <mstasks/task.h>
#include <stdalign.h>
#include <sys/param.h>

enum { PIECES_PER_WORKER = 128 };

struct delegate {
    ms_operation_fn operation;
    void *arg;
    struct strand *thread;
};

static void stop_borrowing(struct strand *strand) {
    strand->lender = NULL;
}

static int run_as_delegate(void *arg) {
    const struct delegate *delegate = arg;
    struct strand *strand = ms__current();
    ms__locals_borrow(strand, delegate->thread);
    MS_DEFER(stop_borrowing, strand);
    return delegate->operation(delegate->arg);
}

/* A plain thread cannot fork, so a task does it, with the thread's task-local data. */
static int run_for_thread(ms_operation_fn operation, void *arg) {
    struct delegate delegate = {operation, arg, ms__current()};
    ms__strand_clear_at_exit(delegate.thread);
    return ms_run(NULL, run_as_delegate, &delegate);
}

struct pair {
    ms_action_fn first, second;
    void *first_arg, *second_arg;
    bool is_cancelled, has_begun;
};

static int invoke_pair(void *arg) {
    struct pair *pair = arg;
    pair->has_begun = true;
    if (pair->is_cancelled) ms__scope_cancel(&ms__fiber_of(ms__current())->scope);
    return ms_parallel_invoke(pair->first, pair->first_arg, pair->second, pair->second_arg);
}

static int run_pair(void *arg) {
    return run_for_thread(invoke_pair, arg);
}

int ms_private_invoke_outside(ms_action_fn first, void *first_arg, ms_action_fn second,
                              void *second_arg) {
    if (!first || !second) return -EINVAL;
    struct pair pair = {first, second, first_arg, second_arg, false, false};
    const int result = run_pair(&pair);
    if (result != MS_CANCELLED || pair.has_begun) return result;
    /* A cancel keeps a task from beginning, but both functions must be called, and must see it. */
    pair.is_cancelled = true;
    return ms_shielded(run_pair, &pair);
}

struct loop {
    void (*body)(size_t lo, size_t hi, void *arg); /* or NULL, for a reduction */
    void (*fold)(size_t lo, size_t hi, void *accumulator, void *arg);
    void (*combine)(void *left, const void *right, void *arg);
    void *arg;
    const void *identity;
    size_t size;
    size_t grain;
    const struct scope *scope;
    bool left_out; /* atomic */
};

struct range {
    struct loop *loop;
    size_t begin, end;
    void *accumulator;
};

static void split(const struct range *range);

static inline void run_range(void *arg) {
    const struct range *range = arg;
    struct loop *loop = range->loop;
    if (UNLIKELY(ms__scope_cancelled(loop->scope))) {
        STORE(&loop->left_out, true);
    } else if (range->end - range->begin > loop->grain) {
        split(range);
    } else if (loop->body) {
        loop->body(range->begin, range->end, loop->arg);
    } else {
        loop->fold(range->begin, range->end, range->accumulator, loop->arg);
    }
}

static ALWAYS_INLINE bool run_halves(const struct range *range, void *right_accumulator) {
    const size_t middle = range->begin + (range->end - range->begin) / 2;
    struct range left = {range->loop, range->begin, middle, range->accumulator};
    struct range right = {range->loop, middle, range->end, right_accumulator};
    return ms_parallel_invoke(run_range, &left, run_range, &right) == MS_OK;
}

static void split(const struct range *range) {
    const struct loop *loop = range->loop;
    if (loop->body) {
        run_halves(range, NULL);
        return;
    }
    max_align_t accumulator[loop->size / sizeof(max_align_t) + 1];
    memcpy(accumulator, loop->identity, loop->size);
    if (run_halves(range, accumulator)) loop->combine(range->accumulator, accumulator, loop->arg);
}

static int run_loop(void *arg) {
    struct range *range = arg;
    if (range->begin == range->end) return MS_OK;
    if (!ms__current()->is_fiber) return run_for_thread(run_loop, range);
    const size_t pieces = (size_t)ms_runtime_workers(NULL) * PIECES_PER_WORKER;
    range->loop->grain = MAX(1, (range->end - range->begin) / pieces);
    range->loop->scope = ms__current()->scope;
    run_range(range);
    return LOAD(&range->loop->left_out) ? MS_CANCELLED : MS_OK;
}

int ms_parallel_for(size_t begin, size_t end, void (*body)(size_t lo, size_t hi, void *arg),
                    void *arg) {
    if (!body || begin > end) return -EINVAL;
    return run_loop(&(struct range){&(struct loop){.body = body, .arg = arg}, begin, end, NULL});
}

int ms_parallel_reduce(size_t begin, size_t end, void *result, size_t size,
                       void (*fold)(size_t lo, size_t hi, void *accumulator, void *arg),
                       void (*combine)(void *left, const void *right, void *arg), void *arg) {
    if (!result || size == 0 || size > MS_MAX_ACCUMULATOR_SIZE || !fold || !combine ||
        begin > end) {
        return -EINVAL;
    }
    char identity[size];
    memcpy(identity, result, size);
    struct loop loop = {
        .fold = fold, .combine = combine, .arg = arg, .identity = identity, .size = size};
    return run_loop(&(struct range){&loop, begin, end, result});
}
