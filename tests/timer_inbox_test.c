/* The timer inboxes are emptied even while nothing is due. */
#include "executor/runtime.h"
#include "tests/support/fixtures.h"
#include "tests/support/virtual.h"

TEST_ON(cancelled_timers_wake_the_timer_thread_though_it_sleeps_towards_an_hour,
        ONE_WORKER | FROM_THREAD) {
    struct timers *timers = &test_runtime->timers;
    struct probe probe = {0};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    schedule_after(scheduler, ms_hours(1), &probe);
    const int64_t far = ms__clock_deadline(&timers->clock, ms_minutes(30).ns);
    WAIT_UNTIL(LOAD(&timers->wake_at) > far);

    const uint32_t wakes = LOAD(&timers->wakes);
    for (int i = 0; i < 2 * TIMER_INBOX_BATCH; i++) {
        ms_scheduler_cancel(scheduler, schedule_after(scheduler, ms_hours(2), &probe));
    }
    CHECK(LOAD(&timers->wakes) != wakes);
}

TEST(a_virtual_clock_that_stands_still_frees_cancelled_timers) {
    start_virtual_runtime(1, 0);
    struct probe probe = {0};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    for (int i = 0; i < 2 * TIMER_INBOX_BATCH; i++) {
        ms_scheduler_cancel(scheduler, schedule_after(scheduler, ms_hours(1), &probe));
    }
    for (struct timer_inbox *inbox = LOAD(&test_runtime->timers.inboxes); inbox;
         inbox = inbox->next) {
        CHECK_LE(LOAD(&inbox->messages), 2 * TIMER_INBOX_BATCH);
    }
}
