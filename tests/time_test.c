/* Durations, the clock and sleeping. */
#include "tests/support/fixtures.h"

#include <time.h>

TEST(each_unit_and_its_initialiser_agree) {
    static const ms_duration constants[] = {
        MS_NANOS_INIT(1 + 2), MS_MICROS_INIT(3), MS_MILLIS_INIT(3), MS_SECONDS_INIT(3),
        MS_MINUTES_INIT(3),   MS_HOURS_INIT(3),  MS_FOREVER_INIT};
    const ms_duration made[] = {ms_nanos(3),   ms_micros(3), ms_millis(3), ms_seconds(3),
                                ms_minutes(3), ms_hours(3),  MS_FOREVER};
    const int64_t expected[] = {3,        3000, 3000000, 3000000000, 180000000000, 10800000000000,
                                INT64_MAX};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        CHECK_EQ(constants[i].ns, expected[i]);
        CHECK_EQ(made[i].ns, expected[i]);
    }
}

TEST(duration_arithmetic_is_exact_or_saturates) {
    const int64_t values[] = {INT64_MIN, INT64_MIN + 1, -3037000500, -2, -1, 0, 1,
                              7,         3037000500,    INT64_MAX};
    for (size_t i = 0; i < COUNT_OF(values) * COUNT_OF(values); i++) {
        const int64_t left = values[i / COUNT_OF(values)];
        const int64_t right = values[i % COUNT_OF(values)];
        const __int128 wide = left;
        const __int128 exact[] = {wide + right, wide - right, wide * right};
        const int64_t results[][3] = {
            {ms_duration_add(ms_nanos(left), ms_nanos(right)).ns,
             ms_duration_sub(ms_nanos(left), ms_nanos(right)).ns,
             ms_duration_mul(ms_nanos(left), right).ns},
            {ms_mark_add((ms_mark){left}, ms_nanos(right)).ns,
             ms_mark_since((ms_mark){left}, (ms_mark){right}).ns},
            {ms_instant_add((ms_instant){left}, ms_nanos(right)).unix_ns,
             ms_instant_since((ms_instant){left}, (ms_instant){right}).ns}};
        for (int j = 0; j < 3; j++) {
            const int64_t clamped = exact[j] > INT64_MAX   ? INT64_MAX
                                    : exact[j] < INT64_MIN ? INT64_MIN
                                                           : (int64_t)exact[j];
            for (int type = 0; type < (j < 2 ? 3 : 1); type++) CHECK_EQ(results[type][j], clamped);
        }
        CHECK_EQ(ms_duration_compare(ms_nanos(left), ms_nanos(right)),
                 (exact[1] > 0) - (exact[1] < 0));
    }
    CHECK_EQ(ms_hours(INT64_MAX).ns, INT64_MAX);
}

static int64_t system_time(clockid_t clock) {
    struct timespec now;
    REQUIRE_OK(clock_gettime(clock, &now));
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

RUNTIME_TEST(the_clocks_are_the_systems) {
    const int64_t before = system_time(CLOCK_MONOTONIC);
    const ms_mark mark = ms_clock_mark();
    const ms_mark runtime_mark = ms_runtime_mark(test_runtime);
    const ms_duration elapsed = ms_clock_elapsed_since(mark);
    CHECK_LE(before, mark.ns);
    CHECK_LE(mark.ns, runtime_mark.ns);
    CHECK_LE(runtime_mark.ns, mark.ns + elapsed.ns);
    CHECK_LE(mark.ns + elapsed.ns, system_time(CLOCK_MONOTONIC));
    CHECK_EQ((ms_clock_now().unix_ns - system_time(CLOCK_REALTIME)) / ms_minutes(1).ns, 0);
}

static int sleep_and_check(void *seeds) {
    uint64_t random = FETCH_ADD((uint64_t *)seeds, 1);
    for (int i = 0; i < 6; i++) {
        const ms_duration duration = ms_nanos((int64_t)(next_random(&random) % 2000000) >> 2 * i);
        const ms_mark deadline = ms_mark_add(ms_clock_mark(), duration);
        CHECK_OK(i % 2 ? ms_sleep(duration) : ms_sleep_until(deadline));
        CHECK_GE(ms_clock_mark().ns, deadline.ns);
    }
    return MS_OK;
}

RUNTIME_TEST(no_sleep_ends_early) {
    uint64_t seeds = 1;
    ms_group *group = open_group();
    MS_SCOPED(group);
    for (size_t i = scaled(500); i; i--) CHECK_OK(ms_group_try(group, sleep_and_check, &seeds));
    sleep_and_check(&seeds);
    CHECK_OK(ms_group_join(group));
}

RUNTIME_TEST(a_sleep_into_the_past_returns_at_once) {
    CHECK_OK(ms_sleep(ms_nanos(INT64_MIN)));
    CHECK_OK(ms_sleep_until((ms_mark){INT64_MIN}));
    CHECK_OK(ms_sleep_until((ms_mark){0}));
}

RUNTIME_TEST(a_huge_sleep_does_not_wrap_and_can_be_cancelled) {
    CHECK_EQ(ms_with_timeout(ms_millis(1), sleep_for, &(ms_duration){INT64_MAX - 1}), MS_TIMEOUT);
    CHECK_EQ(ms_with_timeout(ms_millis(1), sleep_for, &(ms_duration){INT64_MAX / 2}), MS_TIMEOUT);
}

struct sleeper {
    ms_mark deadline;
    int number;
};

static int sleep_then_log(void *arg) {
    const struct sleeper *sleeper = arg;
    CHECK_OK(ms_sleep_until(sleeper->deadline));
    log_event("%d", sleeper->number);
    return MS_OK;
}

/* False if the machine was too slow to park them all in time. */
static bool sleep_together(ms_duration delay) {
    const ms_mark base = ms_mark_add(ms_clock_mark(), delay);
    struct sleeper sleepers[] = {
        {{base.ns + 2}, 4}, {{base.ns + 1}, 2}, {{base.ns + 1}, 3}, {base, 1}};
    ms_group *group = open_group();
    MS_SCOPED(group);
    for (size_t i = 0; i < COUNT_OF(sleepers); i++) {
        CHECK_OK(ms_group_try(group, sleep_then_log, &sleepers[i]));
        ms_yield_now();
    }
    const bool in_time = ms_clock_mark().ns < base.ns;
    CHECK_OK(ms_group_join(group));
    return in_time;
}

SERIAL_TEST(sleepers_wake_by_exact_deadline_and_then_arming_order) {
    for (int64_t millis = 2; !sleep_together(ms_millis(millis)); millis *= 2) reset_logs();
    CHECK_TEXT(events(), "1 2 3 4");
}
