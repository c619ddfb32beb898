/* When a thread offers its CPU to others before it sleeps. */
#include "executor/linger.h"
#include "tests/support/harness.h"
#include "timers/clock.h"

#include <unistd.h>

static int64_t time_from_now(ms_duration duration) {
    return ms__system_time(CLOCK_MONOTONIC) + duration.ns;
}

/* A wait that begins in an hour is short, however slowly the test runs. */
static void note_short_wait(struct lingering *lingering) {
    ms__note_wait(lingering, time_from_now(ms_hours(1)));
}

static bool is_over(const void *arg) {
    (void)arg;
    return true;
}

static bool is_held_up(const void *arg) {
    (void)arg;
    usleep(2000);
    return false;
}

static void lose_a_time_slice(struct lingering *lingering) {
    ms__linger(lingering, is_held_up, NULL, time_from_now(ms_nanos(0)), NO_DEADLINE);
}

TEST(only_a_short_wait_is_followed_by_lingering) {
    struct lingering lingering = {0};
    CHECK(!ms__may_linger(&lingering));
    note_short_wait(&lingering);
    CHECK(ms__may_linger(&lingering));
    ms__note_wait(&lingering, time_from_now(ms_millis(-1)));
    CHECK(!ms__may_linger(&lingering));
}

TEST(a_lost_time_slice_ends_lingering_for_thousands_of_waits) {
    struct lingering lingering = {0};
    lose_a_time_slice(&lingering);
    unsigned waits = 0;
    for (; !ms__may_linger(&lingering) && waits < 10000; waits++) note_short_wait(&lingering);
    CHECK_LE(2000, waits);
    CHECK_LE(waits, 4000);
}

TEST(savings_cover_a_few_losses_and_no_more) {
    struct lingering lingering = {0};
    for (int i = 0; i < 100000; i++) {
        ms__linger(&lingering, is_over, NULL, time_from_now(ms_nanos(0)), NO_DEADLINE);
    }
    note_short_wait(&lingering);
    unsigned losses = 0;
    for (; ms__may_linger(&lingering) && losses < 100; losses++) lose_a_time_slice(&lingering);
    CHECK_LE(9, losses);
    CHECK_LE(losses, 17);
}
