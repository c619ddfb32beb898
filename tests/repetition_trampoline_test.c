/* The trampoline: its limits, its queue, and how often loops pass through it. */
#include "tests/support/harness.h"

#include <mstasks/effect.h>
#include <string.h>

static ms_effect hop_within(unsigned depth, size_t stack_bytes) {
    return ms_schedule_trampoline((ms_trampoline){depth, stack_bytes});
}

static void expect_success(ms_operation *operation, int result, ms_value value) {
    (void)operation, (void)value;
    CHECK_OK(result);
}

static void start(ms_operation *operation, const ms_effect *effect, void *arg) {
    const ms_receiver receiver = MS_RECEIVER_INIT(expect_success, arg);
    CHECK_OK(ms_effect_start(operation, effect, &receiver));
}

/* Runs `body` under an outermost trampoline, and so at depth 1. */
static void run_under(ms_effect outermost, ms_action_fn body, void *arg) {
    CHECK_OK(ms_sync_wait(ms_then(outermost, body, arg), NULL, NULL));
}

TEST(the_default_limits_are_16_levels_4096_bytes_and_16_rounds) {
    const ms_trampoline limits = MS_TRAMPOLINE_INIT;
    CHECK_EQ(limits.max_depth, 16);
    CHECK_EQ(limits.max_stack_bytes, 4096);
    CHECK_EQ(MS_REPEAT_INLINE_ROUNDS, 16);
}

/* Each link starts the next from inside its own callback. */
enum { LINKS = 100 };
struct chain {
    ms_effect link;
    ms_operation operations[LINKS];
    unsigned started, nesting, deepest;
};

static void start_next_link(void *arg) {
    struct chain *chain = arg;
    if (++chain->nesting > chain->deepest) chain->deepest = chain->nesting;
    if (chain->started < LINKS) start(&chain->operations[chain->started++], &chain->link, NULL);
    chain->nesting--;
}

static unsigned deepest_nesting(ms_effect outermost, ms_effect inner) {
    struct chain chain = {.link = ms_then(inner, start_next_link, &chain)};
    run_under(outermost, start_next_link, &chain);
    CHECK_EQ(chain.started, LINKS);
    return chain.deepest;
}

TEST(submissions_nest_inline_up_to_the_outermost_depth_limit_whatever_their_own) {
    CHECK_EQ(deepest_nesting(hop_within(16, SIZE_MAX), hop_within(16, SIZE_MAX)), 16);
    CHECK_EQ(deepest_nesting(hop_within(1, SIZE_MAX), hop_within(50, SIZE_MAX)), 1);
    CHECK_EQ(deepest_nesting(hop_within(5, SIZE_MAX), hop_within(1, 1)), 5);
}

TEST(loops_share_the_trampoline_with_other_effects) {
    CHECK_EQ(deepest_nesting(hop_within(3, SIZE_MAX), ms_repeat_until(ms_just_bool(true))), 3);
}

static void hop_from_a_large_frame(void *text) {
    static ms_operation operation;
    static ms_effect effect;
    /* AddressSanitizer would move an array of a known size off the stack. */
    const volatile size_t size = 8192;
    char *volatile large = __builtin_alloca(size);
    memset(large, 1, size);
    effect = ms_then(hop_within(16, SIZE_MAX), log_text, text);
    start(&operation, &effect, NULL);
    log_event("returned:%d", large[0]);
}

TEST(the_stack_limit_applies_at_a_submission_and_not_to_the_callbacks_own_frame) {
    run_under(hop_within(16, 65536), hop_from_a_large_frame, "inline");
    run_under(ms_schedule_trampoline((ms_trampoline)MS_TRAMPOLINE_INIT), hop_from_a_large_frame,
              "queued");
    CHECK_TEXT(events(), "inline returned:1 returned:1 queued");
}

static void queue_three(void *arg) {
    static ms_operation operations[3];
    static ms_effect effect;
    effect = ms_then(hop_within(1, 1), log_text, MS_OPERATION_ARG);
    start(&operations[0], &effect, "first");
    start(&operations[1], &effect, "second");
    start(&operations[2], &effect, "third");
    if (arg) CHECK_OK(ms_sleep(ms_micros(50)));
    log_event("submitted");
}

TEST(the_outermost_call_drains_the_queue_in_order_before_it_returns) {
    ms_operation operation;
    const ms_effect effect = ms_then(hop_within(1, SIZE_MAX), queue_three, NULL);
    start(&operation, &effect, NULL);
    CHECK_TEXT(events(), "submitted first second third");
}

static void expect_stopped(ms_operation *operation, int result, ms_value value) {
    (void)operation, (void)value;
    log_event("stopped:%d", result == MS_CANCELLED);
}

static void queue_and_stop(void *effect) {
    static ms_operation operation;
    static ms_stop_source stop;
    stop = (ms_stop_source)MS_STOP_SOURCE_INIT;
    const ms_receiver receiver = {expect_stopped, {.stop = ms_stop_token_of(&stop)}};
    CHECK_OK(ms_effect_start(&operation, (ms_effect *)effect, &receiver));
    log_event("queued");
    ms_stop_request(&stop);
}

TEST(a_stop_while_queued_prevents_the_round_or_the_schedule) {
    ms_effect loop = ms_repeat(ms_then(ms_just(), log_text, "ran"));
    ms_effect schedule = ms_then(hop_within(1, 1), log_text, "ran");
    run_under(hop_within(1, SIZE_MAX), queue_and_stop, &loop);
    run_under(hop_within(1, SIZE_MAX), queue_and_stop, &schedule);
    CHECK_TEXT(events(), "queued stopped:1 queued stopped:1");
}

/* At depth limit 1 every hop is queued, so a rival that queues itself runs once for each. */
struct race {
    ms_effect loop, rival;
    ms_operation loop_operation, rival_operation;
    unsigned rounds, hops;
};

static bool run_round(void *arg) {
    return ++((struct race *)arg)->rounds == 256;
}

static bool count_hop(void *arg) {
    struct race *race = arg;
    CHECK_EQ(race->rounds, ++race->hops * MS_REPEAT_INLINE_ROUNDS);
    return race->rounds == 256;
}

static ms_effect take_turn(void *arg) {
    return count_hop(arg) ? ms_just() : ((struct race *)arg)->rival;
}

static void start_race(void *arg) {
    struct race *race = arg;
    start(&race->loop_operation, &race->loop, NULL);
    start(&race->rival_operation, &race->rival, NULL);
}

TEST(inline_rounds_hop_once_for_each_budget_so_256_make_16_hops) {
    struct race race = {.loop = ms_repeat_until(ms_then(ms_just(), run_round, &race)),
                        .rival = ms_let(hop_within(1, 1), take_turn, &race)};
    run_under(hop_within(1, SIZE_MAX), start_race, &race);
    CHECK_EQ(race.hops, 256 / MS_REPEAT_INLINE_ROUNDS);
}

struct counter {
    unsigned count, period;
};

static bool completes_period(void *arg) {
    struct counter *counter = arg;
    return ++counter->count % counter->period == 0;
}

static ms_effect count_a_period(ms_effect body, struct counter *counter) {
    return ms_repeat_until(ms_then(body, completes_period, counter));
}

RUNTIME_TEST(a_thousand_inner_loops_of_a_hundred_rounds_work_at_depth_limit_1) {
    struct counter inner = {.period = 100}, outer = {.period = 1000};
    const ms_effect loops = count_a_period(count_a_period(ms_just(), &inner), &outer);
    CHECK_OK(ms_sync_wait(ms_starts_on(hop_within(1, 4096), loops), NULL, NULL));
    CHECK_EQ(outer.count, 1000);
    CHECK_EQ(inner.count, 100000);
}

TEST(loops_nested_a_thousand_deep_work_at_depth_limit_1) {
    static ms_effect levels[1000];
    struct counter innermost = {.period = 100}, others = {.period = 1};
    levels[0] = count_a_period(ms_just(), &innermost);
    for (size_t i = 1; i < 1000; i++)
        levels[i] = count_a_period(ms_borrow(&levels[i - 1]), &others);
    CHECK_OK(ms_sync_wait(ms_starts_on(hop_within(1, 4096), levels[999]), NULL, NULL));
    CHECK_EQ(innermost.count, 100);
    CHECK_EQ(others.count, 999);
}

TEST(continues_on_a_trampoline_carries_the_value_through_the_queue) {
    const ms_value_effect carried =
        ms_continues_on(ms_just_value(ms_integer(42)), hop_within(9, 9));
    ms_value value;
    CHECK_OK(ms_sync_wait(ms_starts_on(hop_within(1, 4096), carried), NULL, &value));
    CHECK_EQ(value.integer, 42);
}

static void wait_for_a_loop(void *counter) {
    CHECK_OK(ms_sync_wait(count_a_period(ms_just(), counter), NULL, NULL));
}

TEST(a_callback_at_the_depth_limit_can_wait_for_a_loop) {
    struct counter counter = {.period = 1000};
    run_under(hop_within(1, 4096), wait_for_a_loop, &counter);
    CHECK_EQ(counter.count, 1000);
}

static void *run_a_loop_meanwhile(void *counter) {
    ms_operation operation;
    const ms_effect loop = count_a_period(ms_just(), counter);
    start(&operation, &loop, NULL);
    log_event("other:%u", ((struct counter *)counter)->count);
    return NULL;
}

static void queue_and_wait_for_another_task(void *arg) {
    queue_three(arg);
    ms_group *group;
    REQUIRE_OK(ms_group_open(NULL, MS_FOREVER, &group));
    MS_SCOPED(group);
    struct counter counter = {.period = 500};
    CHECK_OK(ms_group_start(group, run_a_loop_meanwhile, &counter, NULL));
    CHECK_OK(ms_group_join(group));
}

TASK_TEST(a_trampoline_belongs_to_its_task_and_follows_it_through_waits) {
    run_under(hop_within(1, SIZE_MAX), queue_and_wait_for_another_task, "with a sleep");
    CHECK_TEXT(events(), "submitted other:500 first second third");
}
