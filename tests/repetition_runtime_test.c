/* Effects that change threads: schedules, timers, awaiting, and the end of a runtime. */
#include "tests/support/harness.h"

#include <mstasks/effect.h>
#include <stdlib.h>
#include <sys/prctl.h>

static bool on_a_worker(void *arg) {
    (void)arg;
    char name[16];
    prctl(PR_GET_NAME, name);
    return CHECK_CONTAINS(name, "ms-worker");
}

static ms_value count_workers(void *arg) {
    return ms_integer(on_a_worker(arg) ? ms_runtime_workers(NULL) : 0);
}

RUNTIME_TEST(schedules_and_timers_complete_on_a_worker_of_their_runtime) {
    ms_runtime *other;
    const ms_runtime_options options = test_options(3);
    REQUIRE_OK(ms_runtime_create(&options, &other));
    MS_SCOPED(other);
    const ms_effect hops[] = {ms_schedule(other),
                              ms_timer(other, ms_micros(10)),
                              ms_timer(other, ms_nanos(0)),
                              ms_timer(other, ms_nanos(INT64_MIN)),
                              ms_sequence(ms_schedule(other), ms_timer(NULL, ms_nanos(1))),
                              ms_continues_on(ms_schedule(test_runtime), ms_schedule(other))};
    for (size_t i = 0; i < COUNT_OF(hops); i++) {
        ms_value workers = {0};
        CHECK_OK(ms_sync_wait(ms_then(hops[i], count_workers, NULL), NULL, &workers));
        CHECK_EQ(workers.integer, 3);
    }
}

TEST(a_null_runtime_on_a_plain_thread_is_the_default_one) {
    CHECK_OK(ms_sync_wait(ms_then(ms_schedule(NULL), on_a_worker, NULL), NULL, NULL));
    REQUIRE_OK(ms_runtime_default(&test_runtime));
}

static bool counts_down(void *left) {
    return --*(size_t *)left == 0;
}

RUNTIME_TEST(a_timer_waits_its_whole_delay_in_every_round) {
    size_t left = 5;
    const ms_mark begun = ms_runtime_mark(test_runtime);
    const ms_effect tick = ms_timer(test_runtime, ms_millis(1));
    CHECK_OK(ms_sync_wait(ms_repeat_until(ms_then(tick, counts_down, &left)), NULL, NULL));
    CHECK_GE(ms_mark_since(ms_runtime_mark(test_runtime), begun).ns, ms_millis(5).ns);
}

/* Operations on the heap, each of which its completion frees. */
static struct {
    unsigned started, succeeded, stopped; /* atomic */
} detached;

static void count_and_free(ms_operation *operation, int result, ms_value value) {
    (void)value;
    free(operation);
    CHECK(result == MS_OK || result == MS_CANCELLED);
    FETCH_ADD(result == MS_OK ? &detached.succeeded : &detached.stopped, 1);
}

static void detach(const ms_effect *effect, ms_stop_source *stop) {
    const ms_receiver receiver = {count_and_free, {.stop = ms_stop_token_of(stop)}};
    FETCH_ADD(&detached.started, 1);
    REQUIRE_OK(ms_effect_start(malloc(sizeof(ms_operation)), effect, &receiver));
}

/* Waits for them all, and returns how many stopped. */
static unsigned join_detached(void) {
    WAIT_UNTIL(LOAD(&detached.succeeded) + LOAD(&detached.stopped) == LOAD(&detached.started));
    STORE(&detached.started, 0);
    STORE(&detached.succeeded, 0);
    return EXCHANGE(&detached.stopped, 0);
}

RUNTIME_TEST(the_last_completion_may_free_the_operation) {
    const ms_effect effects[] = {ms_repeat_until(ms_just_bool(true)), ms_schedule(test_runtime),
                                 ms_timer(test_runtime, ms_micros(20))};
    for (size_t i = 0; i < 3000; i++) detach(&effects[i % COUNT_OF(effects)], NULL);
    CHECK_EQ(join_detached(), 0);
}

RUNTIME_TEST(a_stop_cuts_timers_short_whether_it_comes_before_or_after_their_start) {
    const ms_effect effects[] = {ms_timer(test_runtime, ms_hours(1)),
                                 ms_timer(test_runtime, MS_FOREVER), ms_schedule(test_runtime)};
    ms_stop_source stop = MS_STOP_SOURCE_INIT;
    for (size_t i = 0; i < 100; i++) detach(&effects[i % 2], &stop);
    ms_stop_request(&stop);
    for (size_t i = 0; i < COUNT_OF(effects); i++) detach(&effects[i], &stop);
    CHECK_EQ(join_detached(), 103);
}

RUNTIME_TEST(a_stop_that_races_with_timers_completes_each_once) {
    const ms_effect loop = ms_repeat(ms_timer(test_runtime, ms_nanos(1)));
    uint64_t seed = 1;
    for (size_t round = 0; round < scaled(200); round++) {
        ms_stop_source stop = MS_STOP_SOURCE_INIT;
        for (int i = 0; i < 8; i++) detach(&loop, &stop);
        CHECK_OK(ms_sleep(ms_micros((int64_t)(next_random(&seed) % 100))));
        ms_stop_request(&stop);
        CHECK_EQ(join_detached(), 8);
    }
}

static void *complete_here(void *operation) {
    ms_complete(operation, MS_OK, MS_NO_VALUE);
    return NULL;
}

static void start_and_outlast(ms_operation *operation, void *state) {
    (void)state;
    join_thread(start_thread(complete_here, operation));
}

TEST(another_thread_may_run_the_loop_to_its_end_and_free_it_before_start_returns) {
    static const ms_effect_kind kind = MS_EFFECT_KIND_INIT(int, start_and_outlast, NULL);
    size_t left = 20;
    const ms_effect loop =
        ms_repeat_until(ms_then(ms_effect_of(&kind, NULL, 0), counts_down, &left));
    detach(&loop, NULL);
    CHECK_EQ(LOAD(&detached.succeeded), 1);
    CHECK_EQ(left, 0);
    CHECK_EQ(join_detached(), 0);
}

static ms_operation *mailbox; /* atomic */

static void post(ms_operation *operation, void *state) {
    (void)state;
    STORE(&mailbox, operation);
}

static void *complete_the_mail(void *arg) {
    while (!LOAD(&detached.succeeded)) {
        ms_operation *operation = EXCHANGE(&mailbox, NULL);
        if (operation) complete_here(operation);
    }
    return arg;
}

static const ms_effect_kind posted = MS_EFFECT_KIND_INIT(int, post, NULL);

TEST(threads_may_race_to_complete_rounds_while_start_is_returning) {
    size_t left = scaled(200000);
    const ms_effect loop =
        ms_repeat_until(ms_then(ms_effect_of(&posted, NULL, 0), counts_down, &left));
    detach(&loop, NULL);
    run_on_threads(2, complete_the_mail, NULL);
    CHECK_EQ(left, 0);
    CHECK_EQ(join_detached(), 0);
}

static int await(void *effect) {
    return ms_sync_wait(*(ms_effect *)effect, NULL, NULL);
}

RUNTIME_TEST(the_awaiters_cancellation_stops_a_timer_and_a_loop_on_any_thread) {
    ms_effect effects[] = {ms_timer(test_runtime, MS_FOREVER), ms_repeat(ms_schedule(test_runtime)),
                           ms_repeat(ms_just())};
    for (size_t i = 0; i < COUNT_OF(effects); i++) {
        CHECK_EQ(ms_with_timeout(ms_millis(1), await, &effects[i]), MS_TIMEOUT);
    }
    ms_runtime *started_for_the_timeout;
    if (!test_in_task && CHECK_OK(ms_runtime_default(&started_for_the_timeout))) {
        ms_runtime_destroy(started_for_the_timeout);
    }
}

static void *await_the_post(void *arg) {
    ms_value value = {0};
    CHECK_OK(ms_sync_wait(ms_value_effect_of(&posted, NULL, 0), NULL, &value));
    log_event("awaited:%d", (int)value.integer);
    CHECK_EQ(ms_sync_wait(ms_repeat(ms_then(ms_just(), log_text, "round")), NULL, NULL),
             MS_CANCELLED);
    return arg;
}

RUNTIME_TEST(a_cancelled_task_requests_a_stop_and_still_waits_for_the_value) {
    ms_group *group;
    REQUIRE_OK(ms_group_open(test_runtime, MS_FOREVER, &group));
    REQUIRE_OK(ms_group_start(group, await_the_post, NULL, NULL));
    WAIT_UNTIL(LOAD(&mailbox));
    ms_operation *operation = EXCHANGE(&mailbox, NULL);
    ms_stop_callback callback;
    ms_stop_register(&callback, ms_operation_environment(operation)->stop, log_text, "stop");
    ms_group_cancel(group);
    WAIT_UNTIL(has_event("stop"));
    ms_stop_deregister(&callback);
    log_event("completing");
    ms_complete(operation, MS_OK, ms_integer(5));
    ms_group_destroy(group);
    CHECK_TEXT(events(), "stop completing awaited:5");
}

static void check_cancelled(void *arg) {
    ms_check_cancelled();
    log_text(arg);
}

static int start_once_cancelled(void *effect) {
    WAIT_UNTIL(ms_is_cancelled());
    return await(effect);
}

TASK_TEST(the_cancellation_of_the_task_that_runs_a_callback_does_not_unwind_it) {
    ms_effect effect = ms_then(ms_just(), check_cancelled, "finished");
    CHECK_OK(ms_with_timeout(ms_nanos(1), start_once_cancelled, &effect));
    CHECK_TEXT(events(), "finished");
}

static void arrive(void *gate) {
    FETCH_ADD(&((struct gate *)gate)->arrivals, 1);
}

THREAD_TEST(destroying_a_runtime_stops_and_joins_its_pending_effects) {
    struct gate spinning = {0};
    const ms_effect effects[] = {
        ms_timer(test_runtime, ms_hours(1)), ms_repeat(ms_schedule(test_runtime)),
        ms_repeat(ms_timer(test_runtime, ms_micros(1))),
        ms_continues_on(ms_timer(test_runtime, MS_FOREVER), ms_timer(test_runtime, MS_FOREVER))};
    const ms_effect spin =
        ms_starts_on(ms_schedule(test_runtime), ms_repeat(ms_then(ms_just(), arrive, &spinning)));
    for (size_t i = 0; i < 400; i++) detach(&effects[i % COUNT_OF(effects)], NULL);
    detach(&spin, NULL);
    gate_await_arrivals(&spinning, 1);
    stop_test_runtime();
    CHECK_EQ(LOAD(&detached.stopped), 401);
    join_detached();
}

static void *await_shielded(void *gate) {
    ms_effect effect = ms_sequence(ms_then(ms_just(), arrive, gate), ms_timer(NULL, MS_FOREVER));
    log_event("%s", ms_strerror(ms_shielded(await, &effect)));
    return NULL;
}

THREAD_TEST(destroying_a_runtime_frees_a_shielded_task_from_its_timer) {
    struct gate gate = {0};
    ms_group *group;
    REQUIRE_OK(ms_group_open(test_runtime, MS_FOREVER, &group));
    /* The group is older than the runtime's first effect, so the destroy joins it first. */
    CHECK_OK(ms_sync_wait(ms_schedule(test_runtime), NULL, NULL));
    REQUIRE_OK(ms_group_start(group, await_shielded, &gate, NULL));
    gate_await_arrivals(&gate, 1);
    stop_test_runtime();
    CHECK_TEXT(events(), ms_strerror(MS_CANCELLED));
}
