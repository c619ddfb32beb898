/* What a runtime costs when it has little or nothing to do. */
#include "tests/support/fixtures.h"
#include "tests/support/process.h"

#include <time.h>

/* Never returns if the library's threads go on waking more often than that. */
static void await_silence(ms_duration length) {
    for (uint64_t before = 0, now; (now = library_context_switches()) != before; before = now) {
        CHECK_OK(ms_sleep(length));
    }
}

TEST_ON(after_a_burst_memory_goes_back_and_the_process_makes_no_wake_ups,
        EIGHT_WORKERS | FROM_THREAD) {
    struct probe probe = {.parks = true};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    schedule_running(scheduler, &probe);
    schedule_every(scheduler, ms_hours(1), &probe);

    const int64_t before = resident_bytes();
    const unsigned count = (unsigned)scaled(5000);
    ms_group *burst = open_group();
    for (unsigned i = 0; i < count; i++) spawn(burst, &probe);
    await_runs(&probe, count + 1);
    const int64_t peak = resident_bytes();
    ms_group_destroy(burst);
    if (!instrumented()) {
        CHECK_GE(peak - before, 4096 * count);
        while (resident_bytes() - before > (peak - before) / 4) CHECK_OK(ms_sleep(ms_millis(20)));
    }
    /* Longer than the second between two rounds of trimming. */
    await_silence(ms_millis(1200));
    CHECK_EQ(probe.runs, count + 1);
}

static int64_t cpu_time(void) {
    struct timespec used;
    REQUIRE_OK(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used));
    return used.tv_sec * 1000000000 + used.tv_nsec;
}

/* The bound tells sleeping from spinning; it is no measure of speed. */
THREAD_TEST(workers_sleep_between_tasks_that_come_once_a_millisecond) {
    if (instrumented()) SKIP("a sanitizer's time is not the library's");
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    const ms_mark start = ms_clock_mark();
    const int64_t before = cpu_time();
    CHECK_OK(ms_scheduler_every(scheduler, ms_millis(1), succeed, NULL, NULL));
    CHECK_OK(ms_sleep(ms_millis(150)));
    CHECK_LE(cpu_time() - before, ms_clock_elapsed_since(start).ns / 4);
}

static int meet_the_other(void *arrivals) {
    increment(arrivals);
    SPIN_UNTIL(LOAD((unsigned *)arrivals) == 2);
    return MS_OK;
}

/* After quick jobs, the worker that fires the pair wakes no other for the second of them. */
TEST_ON(a_timer_is_not_left_behind_a_long_one_while_a_worker_sleeps,
        SEVERAL_WORKERS | FROM_THREAD | NO_SPARES) {
    enum { QUICK_ONES = 8, GAP_MICROS = 430 };
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    for (size_t round = 0; round < scaled(20); round++) {
        unsigned arrivals = 0;
        for (int64_t i = 1; i <= QUICK_ONES; i++) {
            REQUIRE_OK(
                ms_scheduler_after(scheduler, ms_micros(i * GAP_MICROS), succeed, NULL, NULL));
        }
        const ms_duration delay = ms_micros((int64_t)(QUICK_ONES + 1) * GAP_MICROS);
        ms_id pair[2];
        for (size_t i = 0; i < 2; i++)
            REQUIRE_OK(ms_scheduler_after(scheduler, delay, meet_the_other, &arrivals, &pair[i]));
        for (size_t i = 0; i < 2; i++)
            CHECK_EQ(final_status(scheduler, pair[i]), MS_STATUS_SUCCEEDED);
    }
}
