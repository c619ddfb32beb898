/* Stop sources, tokens and callbacks. */
#include "tests/support/harness.h"

#include <mstasks/effect.h>
#include <stdlib.h>

static ms_stop_source source;

static ms_stop_token fresh_token(void) {
    source = (ms_stop_source)MS_STOP_SOURCE_INIT;
    return ms_stop_token_of(&source);
}

TEST(only_the_first_request_runs_the_callbacks_that_are_still_registered) {
    const ms_stop_token token = fresh_token();
    ms_stop_callback callbacks[3];
    CHECK_OK(ms_stop_register(&callbacks[0], token, log_text, "kept"));
    CHECK_OK(ms_stop_register(&callbacks[1], token, log_text, "dropped"));
    CHECK_OK(ms_stop_register(&callbacks[2], token, log_text, "kept"));
    ms_stop_deregister(&callbacks[1]);
    CHECK(!ms_stop_requested(token));
    CHECK(ms_stop_request(&source));
    CHECK(!ms_stop_request(&source));
    CHECK(ms_stop_requested(token));
    for (size_t i = 0; i < COUNT_OF(callbacks); i++) ms_stop_deregister(&callbacks[i]);
    CHECK_TEXT(events(), "kept kept");
}

TEST(a_callback_registered_after_the_request_runs_at_once) {
    const ms_stop_token token = fresh_token();
    ms_stop_request(&source);
    ms_stop_callback callback;
    CHECK_OK(ms_stop_register(&callback, token, log_text, "late"));
    CHECK_TEXT(events(), "late");
    ms_stop_deregister(&callback);
}

TEST(an_empty_token_never_stops_and_null_arguments_do_no_harm) {
    ms_stop_callback callback;
    CHECK(!ms_stop_requested((ms_stop_token){0}));
    CHECK_OK(ms_stop_register(&callback, (ms_stop_token){0}, log_text, "ran"));
    ms_stop_deregister(&callback);
    CHECK_EQ(ms_stop_register(NULL, fresh_token(), log_text, "ran"), -EINVAL);
    CHECK_EQ(ms_stop_register(&callback, fresh_token(), NULL, NULL), -EINVAL);
    CHECK(ms_stop_request(&source));
    ms_stop_deregister(&callback);
    ms_stop_deregister(NULL);
    CHECK(!ms_stop_request(NULL));
    CHECK_TEXT(events(), "");
}

static void free_both(void *callbacks) {
    log_event("ran");
    CHECK(!ms_stop_request(&source));
    ms_stop_deregister(callbacks);
    ms_stop_deregister((ms_stop_callback *)callbacks + 1);
    free(callbacks);
}

TEST(a_callback_may_deregister_and_free_itself_and_another) {
    const ms_stop_token token = fresh_token();
    ms_stop_callback *callbacks = calloc(2, sizeof *callbacks);
    for (size_t i = 0; i < 2; i++) ms_stop_register(&callbacks[i], token, free_both, callbacks);
    ms_stop_request(&source);
    CHECK_TEXT(events(), "ran");
}

static void fault_in_callback(void *arg) {
    ms_fault("%s", (char *)arg);
}

TASK_TEST(a_fault_in_a_callback_skips_no_other) {
    const ms_stop_token token = fresh_token();
    ms_stop_callback first, second;
    ms_stop_register(&first, token, fault_in_callback, "one");
    ms_stop_register(&second, token, fault_in_callback, "two");
    CHECK(ms_stop_request(&source));
    CHECK_EQ(diagnostics_with("fault while running a stop callback"), 2);
}

static void linger(void *gate) {
    gate_pass(gate);
    CHECK_OK(ms_sleep(ms_millis(2)));
    log_event("returning");
}

static void *request(void *arg) {
    ms_stop_request(&source);
    return arg;
}

RUNTIME_TEST(deregistering_waits_for_a_running_callback_without_holding_its_worker) {
    struct gate gate = {0};
    ms_stop_callback callback;
    ms_stop_register(&callback, fresh_token(), linger, &gate);
    ms_group *group;
    REQUIRE_OK(ms_group_open(test_runtime, MS_FOREVER, &group));
    MS_SCOPED(group);
    REQUIRE_OK(ms_group_start(group, request, NULL, NULL));
    gate_await_arrivals(&gate, 1);
    gate_open(&gate);
    ms_stop_deregister(&callback);
    CHECK_TEXT(events(), "returning");
    CHECK_OK(ms_group_join(group));
}

enum { RACERS = 4, RACES = 2000 };

struct races {
    ms_stop_source sources[RACES];
    unsigned winners[RACES]; /* atomic */
    pthread_barrier_t start;
};

struct listener {
    ms_stop_callback callback;
    unsigned calls;
};

static void hear(void *listener) {
    ((struct listener *)listener)->calls++;
}

static void *race(void *arg) {
    struct races *races = arg;
    for (size_t i = 0; i < RACES; i++) {
        pthread_barrier_wait(&races->start);
        struct listener *listener = calloc(1, sizeof *listener);
        ms_stop_register(&listener->callback, ms_stop_token_of(&races->sources[i]), hear, listener);
        const bool won = ms_stop_request(&races->sources[i]);
        FETCH_ADD(&races->winners[i], won);
        ms_stop_deregister(&listener->callback);
        CHECK_LE(listener->calls, 1);
        CHECK_GE(listener->calls, won);
        free(listener);
    }
    return NULL;
}

TEST(requests_registrations_and_deregistrations_may_race) {
    static struct races races;
    pthread_barrier_init(&races.start, NULL, RACERS);
    run_on_threads(RACERS, race, &races);
    pthread_barrier_destroy(&races.start);
    for (size_t i = 0; i < RACES; i++) CHECK_EQ(races.winners[i], 1);
}
