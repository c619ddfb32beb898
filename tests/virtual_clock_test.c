/* When the virtual clock moves, and how far. */
#include "tests/support/virtual.h"

#include <unistd.h>

struct nap {
    ms_duration length;
    const char *event;
};

static void *nap_then_log(void *arg) {
    const struct nap *nap = arg;
    if (ms_sleep(nap->length) == MS_OK) log_event("%s", nap->event);
    return NULL;
}

static ms_group *open_group(ms_duration timeout) {
    ms_group *group;
    REQUIRE_OK(ms_group_open(test_runtime, timeout, &group));
    return group;
}

static ms_scheduler *open_scheduler(ms_duration drain) {
    ms_scheduler_options options = MS_SCHEDULER_OPTIONS_INIT;
    options.drain = drain;
    ms_scheduler *scheduler;
    REQUIRE_OK(ms_scheduler_open(test_runtime, &options, &scheduler));
    return scheduler;
}

VIRTUAL_TEST(sleepers_wake_in_deadline_order) {
    ms_instant epoch;
    REQUIRE_OK(ms_instant_parse("2026-01-01T00:00:00Z", &epoch));
    const ms_mark start = ms_clock_mark();
    ms_group *group = open_group(MS_FOREVER);
    MS_SCOPED(group);
    ms_task *slow, *fast;
    struct nap naps[] = {{ms_seconds(2), "slow"}, {ms_seconds(1), "fast"}};
    REQUIRE_OK(ms_group_start(group, nap_then_log, &naps[0], &slow));
    REQUIRE_OK(ms_group_start(group, nap_then_log, &naps[1], &fast));
    log_event("running");
    CHECK_OK(ms_task_join(slow, NULL));
    CHECK_OK(ms_task_join(fast, NULL));
    CHECK_EQ(ms_clock_elapsed_since(start).ns, ms_seconds(2).ns);
    CHECK_EQ(ms_clock_now().unix_ns, ms_instant_add(epoch, ms_seconds(2)).unix_ns);
    CHECK_TEXT(events(), "running fast slow");
}

static void *log_other(void *arg) {
    log_event("other");
    return arg;
}

VIRTUAL_TEST(zero_sleep_yields) {
    if (test_workers > 1) return; /* another worker may be in the middle of the other task */
    const ms_mark start = ms_clock_mark();
    ms_group *group = open_group(MS_FOREVER);
    MS_SCOPED(group);
    ms_task *other;
    REQUIRE_OK(ms_group_start(group, log_other, NULL, &other));
    CHECK_OK(ms_sleep(ms_nanos(0)));
    log_event("resumed");
    CHECK_OK(ms_task_join(other, NULL));
    CHECK_EQ(ms_clock_elapsed_since(start).ns, 0);
    CHECK_TEXT(events(), "other resumed");
}

static void *sleep_an_hour(void *arg) {
    MS_DEFER(log_text, "cleaned");
    if (ms_sleep(ms_hours(1)) == MS_OK) log_event("woke");
    return arg;
}

static int own_a_sleeper(void *arg) {
    ms_group *group = open_group(MS_FOREVER);
    MS_SCOPED(group);
    REQUIRE_OK(ms_group_start(group, sleep_an_hour, arg, NULL));
    CHECK_OK(ms_sleep(ms_seconds(1)));
    return 7;
}

VIRTUAL_TEST(interrupt_cancels_sleep) {
    const ms_mark start = ms_clock_mark();
    CHECK_EQ(ms_run(NULL, own_a_sleeper, NULL), 7);
    CHECK_EQ(ms_clock_elapsed_since(start).ns, ms_seconds(1).ns);
    CHECK_TEXT(events(), "cleaned");
    CHECK_OK(ms_runtime_advance(NULL, MS_FOREVER));
    CHECK_TIME(ms_seconds(1));
}

struct racer {
    struct nap nap;
    ms_completion *first;
};

static void *race(void *arg) {
    const struct racer *racer = arg;
    if (ms_sleep(racer->nap.length) == MS_OK)
        ms_completion_complete(racer->first, (void *)racer->nap.event);
    return NULL;
}

static const char *first_reply(ms_duration reply_after, ms_duration deadline) {
    ms_completion *first;
    REQUIRE_OK(ms_completion_create(&first));
    MS_SCOPED(first);
    struct racer racers[] = {{{deadline, "deadline"}, first}, {{reply_after, "reply"}, first}};
    ms_group *group = open_group(MS_FOREVER);
    MS_SCOPED(group);
    for (size_t i = 0; i < 2; i++) REQUIRE_OK(ms_group_start(group, race, &racers[i], NULL));
    void *winner = NULL;
    CHECK_OK(ms_completion_await(first, MS_FOREVER, &winner));
    return winner;
}

VIRTUAL_TEST(deadline_races_reply) {
    const ms_mark start = ms_clock_mark();
    CHECK_TEXT(first_reply(ms_seconds(2), ms_seconds(5)), "reply");
    CHECK_TEXT(first_reply(ms_seconds(9), ms_seconds(5)), "deadline");
    CHECK_EQ(ms_clock_elapsed_since(start).ns, ms_seconds(7).ns);
}

TASK_TEST(system_clock_sleeps) {
    const ms_mark start = ms_clock_mark();
    CHECK_OK(ms_sleep(ms_nanos(0)));
    CHECK_GE(ms_duration_compare(ms_clock_elapsed_since(start), ms_nanos(0)), 0);
}

static int log_time(void *arg) {
    (void)arg;
    log_event("%jd", (intmax_t)(ms_clock_mark().ns / ms_seconds(1).ns));
    return MS_OK;
}

static int sleep_for(void *duration) {
    return ms_sleep(*(ms_duration *)duration);
}

VIRTUAL_TEST(timeouts_drains_and_repeats_run_on_it) {
    static ms_duration long_time = MS_HOURS_INIT(87600);
    CHECK_EQ(ms_with_timeout(ms_seconds(1), sleep_for, &long_time), MS_TIMEOUT);
    ms_group *group = open_group(ms_seconds(2));
    MS_SCOPED(group);
    REQUIRE_OK(ms_group_try(group, sleep_for, &long_time));
    CHECK_EQ(ms_group_join(group), MS_TIMEOUT);
    CHECK_TIME(ms_seconds(3));

    ms_scheduler *scheduler = open_scheduler(ms_seconds(10));
    MS_SCOPED(scheduler);
    REQUIRE_OK(ms_scheduler_every(scheduler, ms_seconds(2), log_time, NULL, NULL));
    REQUIRE_OK(ms_scheduler_after(scheduler, ms_seconds(12), log_time, NULL, NULL));
    REQUIRE_OK(ms_scheduler_start(scheduler, sleep_for, &long_time, NULL));
    CHECK_OK(ms_sleep(ms_seconds(5)));
    CHECK_OK(ms_scheduler_close(scheduler));
    CHECK_TEXT(events(), "5 7 15");
    CHECK_TIME(ms_seconds(18));
    CHECK_OK(ms_sleep(long_time));
    CHECK_TIME(ms_duration_add(long_time, ms_seconds(18)));
}

TEST(advance_includes_deadlines_at_its_end_and_no_later_ones) {
    for (unsigned workers = 1; workers <= 2; workers++) {
        reset_logs();
        start_virtual_runtime(workers, 0);
        ms_scheduler *scheduler = open_scheduler(ms_nanos(0));
        REQUIRE_OK(ms_scheduler_every(scheduler, ms_seconds(2), log_time, NULL, NULL));
        REQUIRE_OK(ms_scheduler_start(scheduler, log_time, NULL, NULL));
        CHECK_OK(ms_runtime_advance(test_runtime, ms_nanos(0)));
        CHECK_TEXT(events(), "0");
        CHECK_OK(ms_runtime_advance(test_runtime, ms_nanos(3999999999)));
        CHECK_TEXT(events(), "0 2");
        CHECK_OK(ms_runtime_advance(test_runtime, ms_nanos(1)));
        CHECK_TEXT(events(), "0 2 4");
        CHECK_OK(ms_runtime_advance(test_runtime, ms_seconds(1)));
        CHECK_TIME(ms_seconds(5));
        stop_test_runtime();
    }
}

TEST(it_stands_still_while_nobody_waits_for_it) {
    start_virtual_runtime(1, 0);
    ms_scheduler *scheduler = open_scheduler(MS_FOREVER);
    REQUIRE_OK(ms_scheduler_after(scheduler, ms_seconds(1), log_time, NULL, NULL));
    const ms_mark real = ms_clock_mark();
    CHECK_OK(ms_sleep(ms_millis(5)));
    CHECK_GE(ms_clock_elapsed_since(real).ns, ms_millis(5).ns);

    ms_runtime *other;
    const ms_runtime_options options = virtual_options(1, 0);
    REQUIRE_OK(ms_runtime_create(&options, &other));
    CHECK_OK(ms_run(other, sleep_for, &(ms_duration){ms_hours(1).ns}));
    ms_runtime_destroy(other);
    CHECK_TIME(ms_nanos(0));
    CHECK_OK(ms_scheduler_close(scheduler));
    CHECK_TEXT(events(), "1");
}

static int complete(void *completion) {
    return ms_completion_complete(completion, NULL) ? MS_OK : -EALREADY;
}

TEST(a_plain_thread_that_waits_for_a_completion_moves_it) {
    start_virtual_runtime(1, 0);
    ms_completion *completion;
    REQUIRE_OK(ms_completion_create(&completion));
    MS_SCOPED(completion);
    REQUIRE_OK(
        ms_scheduler_after(open_scheduler(ms_nanos(0)), ms_hours(1), complete, completion, NULL));
    CHECK_OK(ms_completion_await(completion, MS_FOREVER, NULL));
    CHECK_TIME(ms_hours(1));
}

static int take_real_time(void *arg) {
    (void)arg;
    usleep(5000);
    return MS_OK;
}

VIRTUAL_TEST(it_stands_still_during_blocking_work_and_work_on_another_runtime) {
    ms_runtime *other;
    REQUIRE_OK(ms_runtime_create(NULL, &other));
    MS_SCOPED(other);
    ms_group *group = open_group(MS_FOREVER);
    MS_SCOPED(group);
    struct nap nap = {ms_nanos(1), "woke"};
    REQUIRE_OK(ms_group_start(group, nap_then_log, &nap, NULL));
    CHECK_OK(ms_blocking(take_real_time, NULL));
    CHECK_OK(ms_run(other, take_real_time, NULL));
    CHECK_TIME(ms_nanos(0));
    CHECK_OK(ms_group_join(group));
    CHECK_TIME(ms_nanos(1));
}

VIRTUAL_TEST(it_never_jumps_to_forever) {
    ms_scheduler *scheduler = open_scheduler(ms_nanos(0));
    MS_SCOPED(scheduler);
    static ms_duration forever = MS_FOREVER_INIT;
    REQUIRE_OK(ms_scheduler_after(scheduler, forever, log_time, NULL, NULL));
    REQUIRE_OK(ms_scheduler_start(scheduler, sleep_for, &forever, NULL));
    CHECK_OK(ms_runtime_advance(NULL, MS_FOREVER));
    CHECK_TIME(ms_nanos(0));
    CHECK_EQ(ms_scheduler_count(scheduler).running, 2);
}

static int log_arg(void *arg) {
    log_event("%d", (int)(intptr_t)arg);
    return MS_OK;
}

TEST(timers_of_one_instant_fire_in_arming_order) {
    start_virtual_runtime(1, 0);
    ms_scheduler *scheduler = open_scheduler(MS_FOREVER);
    for (intptr_t i = 0; i < 6; i++) {
        REQUIRE_OK(ms_scheduler_after(scheduler, ms_seconds(2 - i % 2), log_arg, (void *)i, NULL));
    }
    CHECK_OK(ms_scheduler_close(scheduler));
    CHECK_TEXT(events(), "1 3 5 0 2 4");
}

TEST(bad_clock_arguments_are_refused) {
    ms_runtime *runtime = NULL;
    ms_runtime_options options = virtual_options(2, 1);
    CHECK_EQ(ms_runtime_create(&options, &runtime), -EINVAL);
    options = virtual_options(1, 0);
    options.time_limit = ms_nanos(-1);
    CHECK_EQ(ms_runtime_create(&options, &runtime), -EINVAL);
    options = test_options(1);
    options.seed = 1;
    CHECK_EQ(ms_runtime_create(&options, &runtime), -EINVAL);
    CHECK_EQ(ms_runtime_advance(NULL, ms_seconds(1)), -EINVAL);
    REQUIRE_OK(ms_runtime_create(NULL, &runtime));
    MS_SCOPED(runtime);
    CHECK_EQ(ms_runtime_advance(runtime, ms_seconds(1)), -EINVAL);
    start_virtual_runtime(1, 0);
    CHECK_EQ(ms_runtime_advance(test_runtime, ms_nanos(-1)), -EINVAL);
    CHECK_TIME(ms_nanos(0));
}

TEST(an_epoch_is_read_as_rfc_3339) {
    static const struct {
        const char *text;
        int64_t after_epoch;
    } good[] = {{"2026-01-01t00:00:00.25z", 250000000},
                {"2026-01-01 09:30:00+09:30", 0},
                {"2025-12-31T23:00:00.1234567899-01:00", 123456789},
                {"2025-12-31T23:59:60Z", 0},
                {"1969-12-31T23:59:59.5Z", -TEST_EPOCH_NS - 500000000}};
    static const char *const bad[] = {"",
                                      "2026-01-01",
                                      "2026-01-01T00:00:00",
                                      "2026-1-1T00:00:00Z",
                                      "2026-02-29T00:00:00Z",
                                      "2026-13-01T00:00:00Z",
                                      "2026-01-01T24:00:00Z",
                                      "2026-01-01T00:00:61Z",
                                      "2026-01-01T00:00:00.Z",
                                      "2026-01-01T00:00:00+0100",
                                      "2026-01-01T00:00:00+01:60",
                                      "2026-01-01T00:00:00Z ",
                                      "2026-01-41T00:00:00Z",
                                      NULL};
    ms_instant instant;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        CHECK_OK(ms_instant_parse(good[i].text, &instant));
        CHECK_EQ(instant.unix_ns, TEST_EPOCH_NS + good[i].after_epoch);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_EQ(ms_instant_parse(bad[i], &instant), -EINVAL);
    CHECK_EQ(ms_instant_parse("9999-01-01T00:00:00Z", &instant), -ERANGE);
}
