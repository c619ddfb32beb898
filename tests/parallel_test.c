/* Fork-join. */
#include "tests/support/fixtures.h"

#include <stdalign.h>
#include <string.h>

struct fibonacci {
    int n;
    bool waits;
    long value;
};

static void fibonacci(void *arg) {
    struct fibonacci *call = arg;
    call->value = call->n;
    if (call->waits && call->n == 3) ms_yield_now();
    if (call->waits && call->n == 7) CHECK_OK(ms_sleep(ms_micros(10)));
    if (call->n < 2) return;
    struct fibonacci left = {call->n - 1, call->waits, 0};
    struct fibonacci right = {call->n - 2, call->waits, 0};
    CHECK_OK(ms_parallel_invoke(fibonacci, &left, fibonacci, &right));
    call->value = left.value + right.value;
}

RUNTIME_TEST(a_tree_of_forks_runs_each_half_once) {
    struct fibonacci call = {instrumented() ? 20 : 27, false, 0};
    fibonacci(&call);
    CHECK_EQ(call.value, instrumented() ? 6765 : 196418);
}

RUNTIME_TEST(any_half_may_wait) {
    struct fibonacci call = {15, true, 0};
    fibonacci(&call);
    CHECK_EQ(call.value, 610);
}

static void spin_until_run(void *counter) {
    SPIN_UNTIL(LOAD((unsigned *)counter));
}

static void wait_until_run(void *counter) {
    WAIT_UNTIL(LOAD((unsigned *)counter));
}

static void do_nothing(void *unused) {
    (void)unused;
}

static void fork_at_depth(void *depth) {
    if ((*(int *)depth)-- > 0) {
        CHECK_OK(ms_parallel_invoke(fork_at_depth, depth, do_nothing, NULL));
        return;
    }
    unsigned runs = 0;
    CHECK_OK(ms_parallel_invoke(spin_until_run, &runs, increment, &runs));
    CHECK_EQ(runs, 1);
}

TEST_ON(an_idle_worker_takes_a_half_at_any_depth_while_the_other_computes,
        SEVERAL_WORKERS | FROM_TASK | NO_SPARES) {
    for (int i = 0; i < 500; i++) fork_at_depth(&(int){i % 25});
}

RUNTIME_TEST(a_half_that_waits_lets_the_other_run) {
    unsigned runs = 0;
    CHECK_OK(ms_parallel_invoke(wait_until_run, &runs, increment, &runs));
    CHECK_EQ(runs, 1);
}

/* The second probe is surely taken by another task, as the first waits for it to begin. */
static void act_after_the_other_began(void *arg) {
    struct probe *probes = arg;
    await_runs(&probes[1], 1);
    probe_action(&probes[0]);
}

static int invoke_probes(void *arg) {
    struct probe *probes = arg;
    const int result =
        ms_parallel_invoke(act_after_the_other_began, probes, probe_action, &probes[1]);
    log_event("went on");
    return result;
}

RUNTIME_TEST(a_taken_half_runs_in_the_forkers_scope) {
    struct probe probes[] = {{0}, {.parks = true}};
    ms_group *group = open_group();
    MS_SCOPED(group);
    CHECK_OK(ms_group_try(group, invoke_probes, probes));
    await_runs(&probes[1], 1);
    ms_group_cancel(group);
    CHECK_EQ(ms_group_join(group), MS_CANCELLED);
    CHECK_TEXT(events(), "went on");
}

TASK_TEST(a_timeout_around_a_fork_reaches_both_halves_and_unwinding_leaves_it) {
    for (int i = 0; i < 2; i++) {
        struct probe probes[] = {{.parks = true}, {.parks = true, .lingers = true}};
        probes[i].unwinds = true;
        CHECK_EQ(ms_with_timeout(ms_millis(1), invoke_probes, probes), MS_TIMEOUT);
        CHECK_EQ(probes[0].ends + probes[1].ends, 2);
    }
    CHECK_TEXT(events(), "");
}

RUNTIME_TEST(invoke_calls_both_though_the_caller_is_cancelled) {
    struct probe probes[2] = {{0}};
    CHECK_OK(run_cancelled(invoke_probes, probes));
    CHECK_EQ(probes[0].runs + probes[1].runs, 2);
}

static void sleep_until_the_cancel(void *ends) {
    CHECK_EQ(ms_sleep(MS_FOREVER), MS_CANCELLED);
    __atomic_fetch_add((int *)ends, 1, __ATOMIC_RELAXED);
}

static int invoke_sleepers(void *ends) {
    return ms_parallel_invoke(sleep_until_the_cancel, ends, sleep_until_the_cancel, ends);
}

RUNTIME_TEST(both_halves_run_and_see_a_cancel_whenever_it_comes) {
    int ends = 0;
    CHECK_OK(run_cancelled(invoke_sleepers, &ends));
    for (int micros = 1; micros < 100; micros++) {
        CHECK_OK(ms_with_timeout(ms_micros(micros), invoke_sleepers, &ends));
    }
    CHECK_EQ(ends, 200);
}

RUNTIME_TEST(a_fault_in_either_half_waits_for_the_other_and_goes_on_in_the_forker) {
    for (int i = 0; i < 2; i++) {
        struct probe probes[] = {{.lingers = i}, {.lingers = !i}};
        probes[i].fault = "half";
        CHECK_FAULTS(invoke_probes, probes, "half");
        CHECK_EQ(probes[0].ends + probes[1].ends, 2);
    }
    CHECK_TEXT(events(), "");
}

RUNTIME_TEST(when_both_halves_fault_one_fault_goes_on_and_one_is_logged) {
    struct probe probes[] = {{.fault = "half"}, {.fault = "half"}};
    CHECK_FAULTS(invoke_probes, probes, "half");
    CHECK_EQ(diagnostics_with("half"), 1);
}

static int invoke_plainly(void *arg) {
    struct probe *probes = arg;
    return ms_parallel_invoke(probe_action, &probes[0], probe_action, &probes[1]);
}

SERIAL_TEST(a_fault_withdraws_a_half_that_has_not_begun) {
    struct probe probes[] = {{.fault = "first"}, {0}};
    CHECK_FAULTS(invoke_plainly, probes, "first");
    ms_yield_now();
    CHECK_EQ(probes[1].runs, 0);
}

static void fault_at_index_50(size_t lo, size_t hi, void *unused) {
    (void)unused;
    if (lo <= 50 && 50 < hi) ms_fault("index 50");
}

static void unwind_at_the_timeout(void *unused) {
    (void)unused;
    for (;;) ms_check_cancelled();
}

static int fork_and_unwind(void *counter) {
    return ms_parallel_invoke(increment, counter, unwind_at_the_timeout, NULL);
}

static void time_a_fork_out(void *counter) {
    CHECK_EQ(ms_with_timeout(ms_millis(1), fork_and_unwind, counter), MS_TIMEOUT);
}

SERIAL_TEST(unwinding_out_of_a_second_half_leaves_the_forks_around_it_whole) {
    unsigned inner = 0, outer = 0;
    CHECK_OK(ms_parallel_invoke(time_a_fork_out, &inner, increment, &outer));
    ms_yield_now();
    CHECK_EQ(inner, 1);
    CHECK_EQ(outer, 1);
}

TEST(from_a_plain_thread_a_fault_gives_crashed) {
    CHECK_EQ(invoke_plainly((struct probe[]){{0}, {.fault = "second"}}), MS_CRASHED);
    CHECK_FAILURE(ms_last_failure(), MS_CRASHED, "second");
    CHECK_EQ(ms_parallel_for(0, 1000, fault_at_index_50, NULL), MS_CRASHED);
    CHECK_FAILURE(ms_last_failure(), MS_CRASHED, "index 50");
}

enum { MOST_INDICES = 100003 };

struct coverage {
    size_t begin;
    unsigned char visits[MOST_INDICES];
};

static void cover(size_t lo, size_t hi, void *arg) {
    struct coverage *coverage = arg;
    CHECK(lo < hi);
    for (size_t i = lo; i < hi; i++) coverage->visits[i - coverage->begin]++;
}

RUNTIME_TEST(a_loop_covers_each_index_once_up_to_the_largest) {
    static struct coverage coverage;
    const size_t lengths[] = {0, 1, 2, 257, scaled(MOST_INDICES - 1)};
    for (size_t i = 0; i < 2 * COUNT_OF(lengths); i++) {
        const size_t length = lengths[i / 2];
        memset(&coverage, 0, sizeof coverage);
        coverage.begin = i % 2 ? SIZE_MAX - length : 5;
        CHECK_OK(ms_parallel_for(coverage.begin, coverage.begin + length, cover, &coverage));
        for (size_t j = 0; j <= length; j++) CHECK_EQ(coverage.visits[j], j < length);
    }
}

struct stoppable {
    ms_group *group;
    size_t covered; /* atomic */
};

static void cover_and_cancel(size_t lo, size_t hi, void *arg) {
    struct stoppable *loop = arg;
    FETCH_ADD(&loop->covered, hi - lo);
    ms_group_cancel(loop->group);
    WAIT_UNTIL(ms_is_cancelled());
}

static int loop_until_cancelled(ms_group *group, void *unused) {
    (void)unused;
    struct stoppable loop = {group, 0};
    CHECK_EQ(ms_parallel_for(0, 1000000, cover_and_cancel, &loop), MS_CANCELLED);
    CHECK(loop.covered > 0 && loop.covered < 1000000);
    loop.covered = 0;
    CHECK_EQ(ms_parallel_for(0, 10, cover_and_cancel, &loop), MS_CANCELLED);
    CHECK_EQ(loop.covered, 0);
    return MS_OK;
}

RUNTIME_TEST(a_cancelled_loop_leaves_ranges_out_and_says_so) {
    CHECK_EQ(ms_with_group(MS_FOREVER, loop_until_cancelled, NULL), MS_CANCELLED);
}

/* Joining is associative but not commutative, and the identity is not all zeros. */
struct span {
    bool empty;
    size_t lo, hi;
    char padding[MS_MAX_ACCUMULATOR_SIZE - 3 * sizeof(size_t)];
};

static void extend(size_t lo, size_t hi, void *accumulator, void *unused) {
    (void)unused;
    struct span *span = accumulator;
    CHECK_EQ((uintptr_t)span % alignof(max_align_t), 0);
    if (span->empty) span->lo = span->hi = lo;
    CHECK_EQ(span->hi, lo);
    span->hi = hi;
    span->empty = false;
}

static void join_spans(void *left, const void *right, void *unused) {
    const struct span *span = right;
    if (!span->empty) extend(span->lo, span->hi, left, unused);
}

RUNTIME_TEST(a_reduction_starts_from_the_identity_and_combines_in_order) {
    const size_t ends[] = {7, 8, 1000, SIZE_MAX};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        alignas(max_align_t) struct span span = {.empty = true, .lo = 7, .hi = 7};
        CHECK_OK(ms_parallel_reduce(7, ends[i], &span, sizeof span, extend, join_spans, NULL));
        CHECK_EQ(span.empty, i == 0);
        CHECK(span.lo == 7 && span.hi == ends[i]);
    }
}

static void run_a_child(void *counter) {
    CHECK_OK(ms_run(NULL, count_run, counter));
    CHECK_OK(ms_with_timeout(ms_hours(1), count_run, counter));
}

static void nest_owners(size_t lo, size_t hi, void *counter) {
    for (; lo < hi; lo++) CHECK_OK(ms_parallel_invoke(run_a_child, counter, run_a_child, counter));
}

RUNTIME_TEST(a_loops_body_may_fork_and_open_scopes_and_groups) {
    unsigned runs = 0;
    CHECK_OK(ms_parallel_for(0, 100, nest_owners, &runs));
    CHECK_EQ(runs, 400);
}
