#include "tests/model/run.h"

#include "tests/support/fixtures.h"

#include <mstasks/effect.h>
#include <stdlib.h>
#include <unistd.h>

enum { REAL_UNIT_NS = 200000, REDUCED_RANGE = 300 };

ms_duration duration_of(const struct step *step, int64_t length) {
    if (step->program->trace || length == 0 || length == NEVER) return ms_nanos(length);
    return ms_nanos(1 + length / (TIME_UNIT / REAL_UNIT_NS));
}

/* On the system clock most pauses are left out, so that events collide. */
void pause_for(const struct step *step, int64_t length) {
    ms_duration duration = duration_of(step, length);
    if (step->program->trace || length > TIME_UNIT / 32 || length % 8 == 0) {
        CHECK_OK(ms_shielded(sleep_for, &duration));
    } else if (length % 8 == 1) {
        ms_yield_now();
    }
}

void observe(const struct step *step, enum happening happening, int64_t value) {
    struct trace *trace = step->program->trace;
    if (trace) record(trace, ms_clock_mark().ns, step, happening, value);
}

/* A loan is a detail or a task-local value, which the library must give back once. */
static void *lend(struct program *program) {
    struct program **loan = malloc(sizeof *loan);
    REQUIRE(loan != NULL);
    *loan = program;
    increment(&program->lent);
    return loan;
}

static void take_back(void *loan) {
    increment(&(*(struct program **)loan)->returned);
    free(loan);
}

static int fail_with_loan(const struct step *step) {
    ms_fail_with(error_of(step), lend(step->program), take_back);
    return ms_fail(error_of(step), "step %d fails", step->index);
}

static int block(void *arg) {
    const struct step *step = arg;
    if (ms_is_cancelled()) return MS_CANCELLED;
    if (step->variant == FAULTS) ms_fault("step %d faults", step->index);
    return step->variant == FAILS ? fail_with_loan(step) : MS_OK;
}

static void add_range(size_t lo, size_t hi, void *sum, void *unused) {
    (void)unused;
    while (lo < hi) *(size_t *)sum += lo++;
}

static void add_sums(void *left, const void *right, void *unused) {
    (void)unused;
    *(size_t *)left += *(const size_t *)right;
}

static int reduce(void) {
    size_t sum = 0;
    const int result =
        ms_parallel_reduce(0, REDUCED_RANGE, &sum, sizeof sum, add_range, add_sums, NULL);
    if (result == MS_OK) CHECK_EQ(sum, REDUCED_RANGE * (REDUCED_RANGE - 1) / 2);
    return result;
}

static int run_sequence(const struct step *step) {
    int result = MS_OK;
    for (unsigned i = 0; i < step->child_count; i++) {
        if (result != MS_OK && step->variant == STOPS_AT_AN_ERROR) break;
        result = run_step(step->children[i]);
    }
    return result;
}

static int stay_on_thread(void *step) {
    const pid_t thread = gettid();
    const int result = run_step(step);
    CHECK_EQ(gettid(), thread);
    return result;
}

static int run_with_cleanup(const struct step *step) {
    MS_DEFER(run_step, step->children[0]);
    return run_step(step->children[1]);
}

struct half {
    struct step *step;
    int result;
    unsigned runs;
};

static void run_half(void *arg) {
    struct half *half = arg;
    half->runs++;
    half->result = run_step(half->step);
}

static int run_fork(const struct step *step) {
    struct half first = {.step = step->children[0]};
    struct half second = {.step = step->children[1]};
    CHECK_OK(ms_parallel_invoke(run_half, &first, run_half, &second));
    CHECK(first.runs == 1 && second.runs == 1);
    return first.result ? first.result : second.result;
}

static int wait_for_timer(ms_duration delay) {
    return ms_sync_wait(ms_timer(NULL, delay), NULL, NULL);
}

static int sleep_in_full(int (*sleep)(ms_duration), ms_duration length) {
    const ms_mark start = ms_clock_mark();
    const int result = sleep(length);
    CHECK(result == MS_OK ? ms_clock_elapsed_since(start).ns >= length.ns : ms_is_cancelled());
    return result;
}

static int act(struct step *step) {
    static ms_local key = MS_LOCAL_INIT(take_back);
    const ms_duration length = duration_of(step, step->length);
    switch (step->kind) {
    case SLEEP: return sleep_in_full(ms_sleep, length);
    case TIMER_EFFECT: return sleep_in_full(wait_for_timer, length);
    case YIELD: ms_yield_now(); return MS_OK;
    case CHECK_CANCELLED: ms_check_cancelled(); return MS_OK;
    case RETURN_ERROR: return fail_with_loan(step);
    case FAULT: ms_fault("step %d faults", step->index);
    case BLOCKING: return ms_blocking(block, step);
    case REDUCE: return reduce();
    case SET_LOCAL: return ms_local_set(&key, lend(step->program));
    case SEQUENCE: return run_sequence(step);
    case TIMEOUT: return ms_with_timeout(length, run_step, step->children[0]);
    case SHIELD: return ms_shielded(run_step, step->children[0]);
    case PINNED: return ms_pinned(stay_on_thread, step->children[0]);
    case CLEANUP: return run_with_cleanup(step);
    case RUN: return ms_run(NULL, run_step, step->children[0]);
    case FORK: return run_fork(step);
    case GROUP: return run_group(step);
    case SCHEDULER: return run_scheduler(step);
    default: return run_party(step);
    }
}

struct visit {
    struct step *step;
    bool has_returned;
};

static void check_host_is_open(const struct step *step) {
    if (step->host && !LOAD(&step->host->is_open)) {
        FAIL("step %d runs after step %d has closed", step->index, step->host->index);
    }
}

static void leave(struct visit *visit) {
    struct step *step = visit->step;
    STORE(&step->is_open, false);
    if (!visit->has_returned) observe(step, WAS_UNWOUND, 0);
    pause_for(step, step->after);
    check_host_is_open(step);
    CHECK(EXCHANGE(&step->is_running, false));
    increment(&step->program->exits);
}

int run_step(void *arg) {
    struct step *step = arg;
    struct visit visit = {step, false};
    increment(&step->program->entries);
    CHECK(!EXCHANGE(&step->is_running, true));
    STORE(&step->is_open, true);
    check_host_is_open(step);
    MS_DEFER(leave, &visit);
    observe(step, BEGAN, 0);
    pause_for(step, step->before);
    const int result = act(step);
    observe(step, RETURNED, result);
    visit.has_returned = true;
    return result;
}
