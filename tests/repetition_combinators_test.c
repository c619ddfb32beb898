/* The small effects, bad arguments, and faults. */
#include "tests/support/harness.h"

#include <mstasks/effect.h>

#define RESULT_OF(effect) ms_sync_wait(effect, NULL, NULL)
#define CHECK_GIVES(effect, expected)                                                              \
    do {                                                                                           \
        ms_value value_ = {-1};                                                                    \
        CHECK_OK(ms_sync_wait(effect, NULL, &value_));                                             \
        CHECK_EQ(value_.integer, expected);                                                        \
    } while (0)

static ms_value_effect number(int64_t integer) {
    return ms_just_value(ms_integer(integer));
}

static ms_value add(void *amount, ms_value value) {
    return ms_integer(value.integer + (intptr_t)amount);
}

static bool is_above(void *bound, ms_value value) {
    return value.integer > (intptr_t)bound;
}

static int fail_if(void *error, bool flag) {
    return flag ? (int)(intptr_t)error : MS_OK;
}

static ms_value from_arg(void *arg) {
    return ms_pointer(arg);
}

TEST(just_gives_its_value_or_result) {
    CHECK_GIVES(ms_just(), 0);
    CHECK_GIVES(ms_just_bool(true), 1);
    CHECK_GIVES(number(INT64_MIN), INT64_MIN);
    CHECK(ms_last_failure() == NULL);
    CHECK_EQ(RESULT_OF(ms_just_result(-EIO)), -EIO);
    CHECK_FAILURE(ms_last_failure(), -EIO, ms_strerror(-EIO));
}

TEST(then_passes_each_kind_of_value_on) {
    const ms_value_effect five = ms_then(ms_then(ms_just(), from_arg, (void *)2), add, (void *)3);
    CHECK_GIVES(five, 5);
    CHECK_GIVES(ms_then(five, is_above, (void *)4), 1);
    CHECK_EQ(RESULT_OF(ms_then(ms_then(five, is_above, (void *)4), fail_if, (void *)9)), 9);
    CHECK_OK(RESULT_OF(ms_then(ms_then(five, is_above, (void *)5), fail_if, (void *)9)));
}

static ms_value_effect count_down(void *arg, ms_value left) {
    return left.integer ? ms_let(number(left.integer - 1), count_down, arg) : number(77);
}

static ms_value_effect sum_up_to(void *arg, ms_value last) {
    if (last.integer == 0) return number(0);
    return ms_then(ms_let(number(last.integer - 1), sum_up_to, arg), add, last.pointer);
}

TEST(let_runs_the_effect_that_its_callback_returns_to_any_depth) {
    CHECK_GIVES(ms_then(ms_let(number(100000), count_down, NULL), add, (void *)1), 78);
    CHECK_GIVES(ms_let(number(1000), sum_up_to, NULL), 500500);
}

static ms_effect let_log(void *text) {
    return ms_then(ms_just(), log_text, text);
}

TEST(an_error_or_stopped_skips_then_let_and_sequence) {
    const int results[] = {-EIO, MS_CANCELLED, MS_OK};
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        CHECK_TEXT(events(), "");
        const ms_effect first = ms_then(ms_just_result(results[i]), log_text, "then");
        CHECK_EQ(RESULT_OF(ms_sequence(ms_let(first, let_log, "let"), let_log("second"))),
                 results[i]);
    }
    CHECK_TEXT(events(), "then let second");
}

static void log_error(void *arg, int error) {
    (void)arg;
    log_event("recovered:%d", error);
}

static ms_value negate_error(void *arg, int error) {
    (void)arg;
    return ms_integer(-error);
}

static ms_value_effect fall_back(void *arg, int error) {
    return ms_then(number(error), add, arg);
}

TEST(recover_sees_errors_only_and_only_those_of_its_own_effect) {
    CHECK_OK(RESULT_OF(ms_recover(ms_just(), log_error, NULL)));
    CHECK_EQ(RESULT_OF(ms_recover(ms_just_result(MS_CANCELLED), log_error, NULL)), MS_CANCELLED);
    CHECK_EQ(RESULT_OF(ms_sequence(ms_just_result(1), ms_recover(ms_just(), log_error, NULL))), 1);
    CHECK_OK(RESULT_OF(ms_recover(ms_just_result(2), log_error, NULL)));
    CHECK_TEXT(events(), "recovered:2");
}

TEST(recover_gives_a_value_or_runs_another_effect) {
    const ms_value_effect failing = ms_sequence(ms_just_result(-3), number(1));
    CHECK_GIVES(ms_recover(failing, negate_error, NULL), 3);
    CHECK_GIVES(ms_recover(failing, fall_back, (void *)10), 7);
    CHECK_GIVES(ms_recover(number(1), negate_error, NULL), 1);
}

TEST(continues_on_keeps_every_completion_unless_its_schedule_fails) {
    CHECK_GIVES(ms_continues_on(number(4), let_log("value")), 4);
    CHECK_EQ(RESULT_OF(ms_continues_on(ms_just_result(5), let_log("error"))), 5);
    CHECK_EQ(RESULT_OF(ms_continues_on(ms_just_result(MS_CANCELLED), let_log("stop"))),
             MS_CANCELLED);
    CHECK_EQ(RESULT_OF(ms_continues_on(number(4), ms_just_result(6))), 6);
    CHECK_TEXT(events(), "value error stop");
}

TEST(one_effect_serves_operations_with_different_args) {
    const ms_effect shared = ms_then(ms_just(), log_text, MS_OPERATION_ARG);
    CHECK_OK(ms_sync_wait(shared, &(ms_environment){.arg = "one"}, NULL));
    CHECK_OK(ms_sync_wait(shared, &(ms_environment){.arg = "two"}, NULL));
    CHECK_TEXT(events(), "one two");
}

TEST(an_effect_that_is_too_long_is_refused_and_borrowing_lifts_the_limit) {
    ms_value_effect flat = number(0), parts[100] = {flat};
    for (size_t i = 1; i < COUNT_OF(parts); i++) {
        flat = ms_then(flat, add, (void *)1);
        parts[i] = ms_then(ms_borrow(&parts[i - 1]), add, (void *)1);
        if (i == 9) CHECK_GIVES(flat, 9);
    }
    CHECK_EQ(RESULT_OF(flat), -E2BIG);
    CHECK_GIVES(parts[99], 99);
    const char large[1000] = "never logged";
    CHECK_EQ(RESULT_OF(ms_then(ms_just(), log_text, MS_BY_VALUE(large))), -E2BIG);
}

static void log_completion(ms_operation *operation, int result, ms_value value) {
    (void)operation;
    log_event("completed:%s", result == MS_CRASHED ? (char *)value.pointer : ms_strerror(result));
}

static void complete_twice(ms_operation *operation, void *state) {
    (void)state;
    ms_complete(operation, MS_OK, MS_NO_VALUE);
    ms_complete(operation, MS_OK, MS_NO_VALUE);
}

static ms_effect give_back(void *effect) {
    return *(ms_effect *)effect;
}

TEST(a_bad_effect_is_refused_wherever_it_is_and_nothing_runs) {
    static const ms_effect_kind kind = MS_EFFECT_KIND_INIT(int, complete_twice, NULL);
    static const ms_effect_kind no_start = MS_EFFECT_KIND_INIT(int, NULL, NULL);
    const ms_effect bad[] = {{{0}},
                             ms_then(ms_just(), (ms_action_fn)NULL, NULL),
                             ms_borrow((ms_effect *)NULL),
                             ms_schedule_trampoline((ms_trampoline){0, 1}),
                             ms_schedule_trampoline((ms_trampoline){1, 0}),
                             ms_effect_of(NULL, NULL, 0),
                             ms_effect_of(&no_start, NULL, 0),
                             ms_effect_of(&kind, NULL, 1),
                             ms_effect_of(&kind, &kind, SIZE_MAX)};
    const ms_receiver receiver = MS_RECEIVER_INIT(log_completion, NULL);
    ms_operation operation;
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        CHECK_EQ(ms_effect_start(&operation, &bad[i], &receiver), -EINVAL);
        CHECK_EQ(RESULT_OF(ms_sequence(let_log("ran"), ms_repeat(bad[i]))), -EINVAL);
        CHECK_EQ(RESULT_OF(ms_continues_on(let_log("ran"), ms_borrow(&bad[i]))), -EINVAL);
        CHECK_EQ(RESULT_OF(ms_recover(bad[i], log_error, NULL)), -EINVAL);
        CHECK_EQ(RESULT_OF(ms_let(ms_just(), give_back, &bad[i])), -EINVAL);
    }
    CHECK_TEXT(events(), "");
}

TEST(a_bad_start_is_refused_and_nothing_runs) {
    const ms_effect effect = let_log("ran");
    ms_receiver receiver = MS_RECEIVER_INIT(log_completion, NULL);
    ms_operation operation;
    CHECK_EQ(ms_effect_start(NULL, &effect, &receiver), -EINVAL);
    CHECK_EQ(ms_effect_start(&operation, (ms_effect *)NULL, &receiver), -EINVAL);
    CHECK_EQ(ms_effect_start(&operation, &effect, NULL), -EINVAL);
    CHECK_EQ(ms_effect_start(&operation, &effect, &(ms_receiver){0}), -EINVAL);
    CHECK_EQ(ms_effect_start_sized(&operation, sizeof operation - 1, &effect, &receiver), -EINVAL);
    receiver.environment.allocator = &(ms_allocator){0};
    CHECK_EQ(ms_effect_start(&operation, &effect, &receiver), -EINVAL);
    CHECK_TEXT(events(), "");
}

static void fault_with(void *text) {
    MS_DEFER(log_text, "deferred");
    ms_fault("%s", (char *)text);
}

RUNTIME_TEST(a_fault_in_a_callback_ends_its_operation_only_and_cannot_be_recovered) {
    const ms_effect firsts[] = {ms_just(), ms_schedule(test_runtime),
                                ms_timer(test_runtime, ms_nanos(1))};
    for (size_t i = test_in_task ? 0 : 1; i < COUNT_OF(firsts); i++) {
        const ms_effect faulting = ms_repeat(ms_then(firsts[i], fault_with, "broken"));
        CHECK_EQ(RESULT_OF(ms_recover(faulting, log_error, NULL)), MS_CRASHED);
        CHECK_FAILURE(ms_last_failure(), MS_CRASHED, "broken");
    }
    CHECK_TEXT(events(), test_in_task ? "deferred deferred deferred" : "deferred deferred");
    CHECK_EQ(diagnostics_with("fault while running an effect: broken"), test_in_task ? 3 : 2);
}

static void crash_inline(void) {
    CHECK_EQ(RESULT_OF(ms_then(ms_just(), fault_with, "on a thread")), MS_CRASHED);
}

TEST(a_fault_on_a_plain_thread_does_not_abort) {
    CHECK_CONTAINS(pass_in_child(crash_inline).output,
                   "fault while running an effect: on a thread");
}

static void fault_in_start(ms_operation *operation, void *state) {
    (void)operation, (void)state;
    ms_fault("in start");
}

static void fault_in_cleanup(void *state) {
    (void)state;
    log_event("cleanup");
    ms_fault("in cleanup");
}

TASK_TEST(a_source_that_faults_is_cleaned_up_once_and_the_first_fault_is_kept) {
    static const ms_effect_kind kind = MS_EFFECT_KIND_INIT(int, fault_in_start, fault_in_cleanup);
    CHECK_EQ(RESULT_OF(ms_effect_of(&kind, NULL, 0)), MS_CRASHED);
    CHECK_FAILURE(ms_last_failure(), MS_CRASHED, "in start");
    CHECK_TEXT(events(), "cleanup");
    CHECK_EQ(diagnostics_with("fault while running an effect"), 2);
}

TASK_TEST(completing_twice_is_a_fault) {
    static const ms_effect_kind kind = MS_EFFECT_KIND_INIT(int, complete_twice, NULL);
    CHECK_EQ(RESULT_OF(ms_then(ms_effect_of(&kind, NULL, 0), log_text, "ran")), MS_CRASHED);
    CHECK_TEXT(events(), "");
    CHECK_EQ(diagnostics_with("ms_complete: the operation is not waiting"), 1);
}

static void complete_and_fault(ms_operation *operation, int result, ms_value value) {
    log_completion(operation, result, value);
    ms_fault("in the receiver");
}

static void queue_two_and_fault(void *effect) {
    static ms_operation operations[2];
    const ms_receiver receiver = MS_RECEIVER_INIT(complete_and_fault, NULL);
    for (size_t i = 0; i < 2; i++)
        CHECK_OK(ms_effect_start(&operations[i], (ms_effect *)effect, &receiver));
    ms_fault("outermost");
}

TASK_TEST(faults_in_callbacks_and_receivers_lose_no_queued_operation) {
    const ms_effect hop = ms_schedule_trampoline((ms_trampoline){1, 4096});
    CHECK_EQ(RESULT_OF(ms_then(hop, queue_two_and_fault, &hop)), MS_CRASHED);
    CHECK_TEXT(events(), "completed:success completed:success");
    CHECK_EQ(diagnostics_with("in the receiver"), 2);
    CHECK_EQ(diagnostics_with("outermost"), 1);
}
