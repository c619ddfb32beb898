/* ms_repeat() and ms_repeat_until(). */
#include "tests/support/harness.h"

#include <mstasks/effect.h>

struct rounds {
    int64_t count, last;
    int ending; /* what round `last` returns */
    ms_stop_source stop;
};

static bool reaches_last(void *arg) {
    struct rounds *rounds = arg;
    return ++rounds->count == rounds->last;
}

static int end_at_last(void *arg) {
    return reaches_last(arg) ? ((struct rounds *)arg)->ending : MS_OK;
}

static void stop_at_last(void *arg) {
    if (reaches_last(arg)) ms_stop_request(&((struct rounds *)arg)->stop);
}

static bool never(void *arg) {
    (void)arg;
    return false;
}

/* `body` under ms_repeat(), or under an ms_repeat_until() that never gets true. */
static int run_loop(bool until, ms_effect body, struct rounds *rounds) {
    const ms_effect loop = until ? ms_repeat_until(ms_then(body, never, NULL)) : ms_repeat(body);
    const ms_environment environment = {.stop = ms_stop_token_of(&rounds->stop)};
    return ms_sync_wait(loop, &environment, NULL);
}

TEST(repeat_until_repeats_on_false_and_succeeds_with_nothing_on_true) {
    const int64_t lasts[] = {1, 2, 16, 17, 100, 256, 257, 1000};
    for (size_t i = 0; i < COUNT_OF(lasts); i++) {
        struct rounds rounds = {.last = lasts[i]};
        ms_value value = ms_integer(-1);
        CHECK_OK(
            ms_sync_wait(ms_repeat_until(ms_then(ms_just(), reaches_last, &rounds)), NULL, &value));
        CHECK_EQ(rounds.count, lasts[i]);
        CHECK_EQ(value.integer, 0);
    }
}

TEST(an_error_or_stopped_ends_either_loop_at_once_and_unchanged) {
    const int endings[] = {-EIO, MS_END_OF_STREAM, 7, MS_CANCELLED};
    for (size_t i = 0; i < 2 * COUNT_OF(endings); i++) {
        struct rounds rounds = {.last = 40, .ending = endings[i / 2]};
        CHECK_EQ(run_loop(i % 2, ms_then(ms_just(), end_at_last, &rounds), &rounds), rounds.ending);
        CHECK_EQ(rounds.count, 40);
    }
}

static int forgive_end_of_stream(void *arg, int error) {
    (void)arg;
    return error == MS_END_OF_STREAM ? MS_OK : error;
}

TEST(a_recovered_sentinel_error_makes_repeat_succeed) {
    struct rounds rounds = {.last = 5, .ending = MS_END_OF_STREAM};
    const ms_effect loop = ms_repeat(ms_then(ms_just(), end_at_last, &rounds));
    CHECK_OK(ms_sync_wait(ms_recover(loop, forgive_end_of_stream, NULL), NULL, NULL));
    CHECK_EQ(rounds.count, 5);
}

TEST(a_stop_in_round_100_gives_exactly_100_runs) {
    for (int until = 0; until < 2; until++) {
        struct rounds rounds = {.last = 100};
        CHECK_EQ(run_loop(until, ms_then(ms_just(), stop_at_last, &rounds), &rounds), MS_CANCELLED);
        CHECK_EQ(rounds.count, 100);
    }
}

TEST(a_stop_is_seen_before_the_next_round_even_across_a_hop_or_the_queue) {
    for (int64_t last = 1; last <= 600; last++) {
        struct rounds rounds = {.last = last};
        CHECK_EQ(run_loop(false, ms_then(ms_just(), stop_at_last, &rounds), &rounds), MS_CANCELLED);
        CHECK_EQ(rounds.count, last);
    }
}

TEST(a_stop_beforehand_gives_no_runs) {
    for (int until = 0; until < 2; until++) {
        struct rounds rounds = {0};
        ms_stop_request(&rounds.stop);
        CHECK_EQ(run_loop(until, ms_then(ms_just(), stop_at_last, &rounds), &rounds), MS_CANCELLED);
        CHECK_EQ(rounds.count, 0);
    }
}

static void tick(void *arg) {
    FETCH_ADD(&((struct rounds *)arg)->count, 1);
}

static void *stop_once_running(void *arg) {
    struct rounds *rounds = arg;
    SPIN_UNTIL(LOAD(&rounds->count) > 1000);
    ms_stop_request(&rounds->stop);
    return NULL;
}

TEST(another_thread_stops_a_synchronous_loop) {
    struct rounds rounds = {0};
    const pthread_t stopper = start_thread(stop_once_running, &rounds);
    CHECK_EQ(run_loop(false, ms_then(ms_just(), tick, &rounds), &rounds), MS_CANCELLED);
    join_thread(stopper);
}

struct capture {
    int calls;
    struct rounds *survivor;
};

static bool use_capture(void *arg) {
    struct capture *capture = arg;
    CHECK_EQ(capture->calls++, 0);
    return reaches_last(capture->survivor);
}

static ms_bool_effect let_use_capture(void *arg) {
    return ms_just_bool(use_capture(arg));
}

static void start_with_capture(ms_operation *operation, void *state) {
    ms_complete(operation, MS_OK, ms_integer(use_capture(state)));
}

TEST(state_held_by_value_is_fresh_each_round_and_state_behind_a_pointer_survives) {
    static const ms_effect_kind kind =
        MS_EFFECT_KIND_INIT(struct capture, start_with_capture, NULL);
    struct rounds rounds;
    struct capture capture = {.survivor = &rounds};
    const ms_bool_effect bodies[] = {ms_then(ms_just(), use_capture, MS_BY_VALUE(capture)),
                                     ms_let(ms_just(), let_use_capture, MS_BY_VALUE(capture)),
                                     ms_bool_effect_of(&kind, &capture, sizeof capture)};
    capture.calls = 9;
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        rounds = (struct rounds){.last = 300};
        CHECK_OK(ms_sync_wait(ms_repeat_until(bodies[i]), NULL, NULL));
        CHECK_EQ(rounds.count, 300);
    }
}

/* A source that the test completes by hand. */
static ms_operation *pending;

static void start_by_hand(ms_operation *operation, void *state) {
    CHECK_EQ((*(int *)state)++, 0);
    log_event("start");
    pending = operation;
}

static void log_cleanup(void *state) {
    CHECK_EQ(*(int *)state, 1);
    log_event("cleanup");
}

static void log_completion(ms_operation *operation, int result, ms_value value) {
    (void)operation, (void)value;
    log_event("done:%d", result);
}

static void start_loop_by_hand(ms_environment environment) {
    static const ms_effect_kind kind = MS_EFFECT_KIND_INIT(int, start_by_hand, log_cleanup);
    static ms_effect loop;
    static ms_operation operation;
    loop = ms_repeat(ms_effect_of(&kind, NULL, 0));
    REQUIRE_OK(ms_effect_start(&operation, &loop, &(ms_receiver){log_completion, environment}));
}

TEST(each_round_is_cleaned_up_before_the_next_starts_and_before_the_result) {
    start_loop_by_hand((ms_environment){0});
    CHECK_TEXT(events(), "start");
    ms_complete(pending, MS_OK, MS_NO_VALUE);
    CHECK_TEXT(events(), "start cleanup start");
    ms_complete(pending, -5, MS_NO_VALUE);
    CHECK_TEXT(events(), "start cleanup start cleanup done:-5");
}

TEST(a_stop_lets_the_running_round_finish_in_its_own_time) {
    ms_stop_source stop = MS_STOP_SOURCE_INIT;
    start_loop_by_hand((ms_environment){.stop = ms_stop_token_of(&stop)});
    ms_stop_request(&stop);
    CHECK_TEXT(events(), "start");
    ms_complete(pending, MS_OK, MS_NO_VALUE);
    CHECK_TEXT(events(), "start cleanup done:-5005");
}

static void *allocate_nothing(void *arg, size_t size) {
    FAIL("%s asked for %zu bytes", (char *)arg, size);
    return NULL;
}

static void release_nothing(void *arg, void *memory, size_t size) {
    FAIL("%s released %zu bytes at %p", (char *)arg, size, memory);
}

TEST(every_round_sees_the_final_receivers_environment) {
    const ms_allocator allocator = {allocate_nothing, release_nothing, "the loop"};
    ms_stop_source stop = MS_STOP_SOURCE_INIT;
    const ms_environment given = {&stop, ms_stop_token_of(&stop), &allocator};
    start_loop_by_hand(given);
    for (int round = 1; round <= 3; round++) {
        const ms_environment *seen = ms_operation_environment(pending);
        CHECK(seen->arg == &stop && seen->allocator == &allocator);
        if (round == 3) ms_stop_request(&stop);
        CHECK_EQ(ms_stop_requested(seen->stop), round == 3);
        ms_complete(pending, MS_OK, MS_NO_VALUE);
    }
    CHECK(has_event("done:-5005"));
}

static void *log_sibling(void *arg) {
    log_event("sibling");
    return arg;
}

static int run_beside_a_sibling(ms_effect first) {
    ms_group *group;
    REQUIRE_OK(ms_group_open(NULL, MS_FOREVER, &group));
    MS_SCOPED(group);
    REQUIRE_OK(ms_group_start(group, log_sibling, NULL, NULL));
    struct rounds rounds = {.last = 1000};
    const ms_effect loop = ms_repeat_until(ms_then(first, reaches_last, &rounds));
    CHECK_OK(ms_sync_wait(loop, NULL, NULL));
    log_event("loop");
    return ms_group_join(group);
}

SERIAL_TEST(a_synchronous_loop_keeps_its_thread_to_itself) {
    CHECK_OK(run_beside_a_sibling(ms_just()));
    CHECK_TEXT(events(), "loop sibling");
}

SERIAL_TEST(a_schedule_in_the_loop_lets_other_work_run) {
    CHECK_OK(run_beside_a_sibling(ms_schedule(NULL)));
    CHECK_TEXT(events(), "sibling loop");
}
