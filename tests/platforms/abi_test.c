/* What the calling conventions of x86-64 and aarch64 promise across a switch. */
#include "lib/context.h"
#include "tests/support/fixtures.h"

#include <fenv.h>
#include <unwind.h>

/* Each is X(type, constraint, register, a number of its own). The frame pointer is in use anyway.
 */
#define WORD(X, name, number) X(long, "+r", name, number)
/* clang-format off */
#ifdef __x86_64__
#define CALLEE_SAVED(X) \
    WORD(X, rbx, 1) WORD(X, r12, 2) WORD(X, r13, 3) WORD(X, r14, 4) WORD(X, r15, 5)
#else
#define PAIR(X, word, real) WORD(X, x##word, word) X(double, "+w", d##real, real)
#define CALLEE_SAVED(X) \
    PAIR(X, 19, 8) PAIR(X, 20, 9) PAIR(X, 21, 10) PAIR(X, 22, 11) PAIR(X, 23, 12) \
    PAIR(X, 24, 13) PAIR(X, 25, 14) PAIR(X, 26, 15) WORD(X, x27, 27) WORD(X, x28, 28)
#endif
/* clang-format on */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FILL(type, constraint, name, number)                                                       \
    register type name __asm__(#name) = (type)(seed + number);
#define HOLD(type, constraint, name, number) __asm__ volatile("" : constraint(name));
#define VERIFY(type, constraint, name, number) CHECK_EQ(name, seed + number);
/* NOLINTEND(bugprone-macro-parentheses) */

static struct context first, second;

static NOINLINE void switch_with_full_registers(struct context *from, struct context *to,
                                                long seed) {
    CALLEE_SAVED(FILL)
    CALLEE_SAVED(HOLD)
    ms__context_switch(from, to, 0);
    CALLEE_SAVED(HOLD)
    CALLEE_SAVED(VERIFY)
}

static void keep_switching_back(void *unused) {
    (void)unused;
    ms__context_arrive(&second);
    for (;;) switch_with_full_registers(&second, &first, 2000);
}

TEST(a_switch_keeps_every_callee_saved_register) {
    static char stack[256 << 10];
    ms__context_of_thread(&first);
    ms__context_create(&second, stack, sizeof stack, keep_switching_back, NULL);
    for (long round = 0; round < 3; round++)
        switch_with_full_registers(&first, &second, round * 100);
    ms__context_destroy(&second);
}

static NOINLINE double a_tenth(void) {
    volatile double one = 1, ten = 10;
    volatile double tenth = one / ten;
    return tenth;
}

/* On x86-64 fegetround() reads the x87 word, and the division obeys MXCSR. */
static void *round_down_across_yields(void *gate) {
    CHECK_EQ(fegetround(), FE_TONEAREST);
    REQUIRE(fesetround(FE_DOWNWARD) == 0);
    gate_pass(gate);
    CHECK_EQ(fegetround(), FE_DOWNWARD);
    CHECK(a_tenth() < 0.1);
    REQUIRE(fesetround(FE_TONEAREST) == 0);
    return NULL;
}

TASK_TEST(a_rounding_mode_belongs_to_its_task) {
    enum { TASKS = 4 };
    struct gate gate = {0};
    ms_group *group = open_group();
    for (int i = 0; i < TASKS; i++)
        REQUIRE_OK(ms_group_start(group, round_down_across_yields, &gate, NULL));
    gate_await_arrivals(&gate, TASKS);
    CHECK_EQ(fegetround(), FE_TONEAREST);
    CHECK(a_tenth() == 0.1);
    gate_open(&gate);
    CHECK_OK(ms_group_join(group));
    ms_group_destroy(group);
}

static int leave_rounding_down(void *unused) {
    (void)unused;
    CHECK_EQ(fegetround(), FE_TONEAREST);
    CHECK(a_tenth() == 0.1);
    return fesetround(FE_DOWNWARD);
}

TASK_TEST(a_rounding_mode_ends_with_its_task) {
    ms_group *group = open_group();
    for (int i = 0; i < 100; i++) REQUIRE_OK(ms_group_try(group, leave_rounding_down, NULL));
    CHECK_OK(ms_group_join(group));
    ms_group_destroy(group);
}

static NOINLINE long double divide(long double dividend, long double divisor) {
    volatile long double operands[] = {dividend, divisor};
    volatile long double quotient = operands[0] / operands[1];
    return quotient;
}

static int divide_by_zero(void *unused) {
    (void)unused;
    for (int i = 0; i < 10; i++, ms_yield_now()) CHECK(divide(1, 0) > 1);
    return MS_OK;
}

/* Most aarch64 processors have no traps, and refuse them. */
TASK_TEST(a_task_that_traps_gets_no_other_tasks_exception) {
    ms_group *group = open_group();
    REQUIRE_OK(ms_group_try(group, divide_by_zero, NULL));
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_DIVBYZERO);
    for (int i = 0; i < 10; i++, ms_yield_now()) CHECK(divide(1, 2) == 0.5);
    CHECK_OK(ms_group_join(group));
    ms_group_destroy(group);
}

static NOINLINE uintptr_t frame_address(void) {
    volatile uintptr_t address = (uintptr_t)__builtin_frame_address(0);
    return address;
}

TASK_TEST(frames_are_aligned_to_16_bytes) {
    CHECK_EQ(frame_address() % 16, 0);
}

static _Unwind_Reason_Code count_frame(struct _Unwind_Context *frame, void *count) {
    (void)frame;
    return ++*(int *)count < 64 ? _URC_NO_REASON : _URC_NORMAL_STOP;
}

TASK_TEST(an_unwinder_reaches_a_clean_end) {
    int frames = 0;
    CHECK_OK(ms_sleep(ms_millis(1)));
    CHECK_EQ(_Unwind_Backtrace(count_frame, &frames), _URC_END_OF_STACK);
    CHECK_GE(frames, 3);
}
