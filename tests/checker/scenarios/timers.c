/* The timer thread and its inboxes on their own, and then with workers that stand in for it. */
#include "timers/timers.h"

#include "tests/checker/scenarios/stage.h"

#include <stdlib.h>

enum { CALLS_BACK = TIMER_HANDS_OVER + 1 };

static struct timers *timers;
static struct pool pool;
static struct pool_cache holders_cache;

static struct user {
    struct timer_inbox inbox;
    struct pool_cache cache;
} users[2];

struct target {
    int64_t deadline;
    int firings;
    uint32_t fired;
};

static void fire(unsigned kind, void *arg) {
    struct target *target = arg;
    EXPECT(kind == CALLS_BACK && ms__clock_now(&timers->clock) >= target->deadline);
    target->firings++;
    raise_flag(&target->fired);
}

static void do_nothing(struct timers *unused) {
    (void)unused;
}

static void tell_nobody(void) {}

static void start_timers(void) {
    timers = calloc(1, sizeof *timers);
    EXPECT(timers);
    ms__pool_init(&pool, sizeof(struct timer), NULL, NULL);
    ms__pool_cache_init(&holders_cache, &pool);
    timers->on_start = timers->before_sleep = do_nothing;
    timers->after_firing = tell_nobody;
    timers->fire = fire;
    timers->cache = &holders_cache;
    for (struct user *user = users; user < users + 2; user++) {
        ms__pool_cache_init(&user->cache, &pool);
        EXPECT(ms__pool_refill(&user->cache));
        ms__timers_add_inbox(timers, &user->inbox);
    }
    EXPECT_OK(ms__timers_start(timers));
    begin_exploring();
}

static struct timer *arm(struct user *user, struct target *target, ms_duration delay) {
    struct timer *timer = ms__timer_take(&user->cache);
    *target = (struct target){.deadline = ms__clock_deadline(&timers->clock, delay.ns)};
    ms__timer_arm(timers, &user->inbox, timer, target->deadline, CALLS_BACK, target);
    return timer;
}

SCENARIO(timer_an_earlier_deadline_wakes_the_thread, .preemptions = 3, .free_picks = ANY_NUMBER) {
    static struct target far;
    static struct target near[2];
    start_timers();
    arm(&users[0], &far, TOO_LATE);
    for (int i = 0; i < 2; i++) {
        arm(&users[i], &near[i], SOON);
        await_flag(&near[i].fired);
    }
    ms__timers_stop(timers);
    EXPECT(far.firings == 0 && near[0].firings == 1 && near[1].firings == 1);
}

/* It is cancelled through another inbox than it was armed in, as when a task changes workers. */
SCENARIO(timer_a_disarm_wins_or_waits_for_the_callback, .preemptions = 3, .free_picks = ANY_NUMBER,
         .outcomes = 2) {
    static struct target earlier;
    static struct target later;
    struct target *target = malloc(sizeof *target);
    start_timers();
    arm(&users[0], &earlier, TOO_LATE);
    struct timer *timer = arm(&users[0], target, SOON);
    const bool won = ms__timer_disarm(timers, &users[1].inbox, timer);
    EXPECT(target->firings == !won);
    free(target);
    if (!won) ms__pool_give(&users[1].cache, timer);
    arm(&users[1], &later, SOON);
    await_flag(&later.fired);
    note_outcome(won);
}

static int sleep_and_check(void *delay) {
    const ms_mark start = ms_clock_mark();
    EXPECT_OK(ms_sleep(*(ms_duration *)delay));
    EXPECT(ms_clock_elapsed_since(start).ns >= ((ms_duration *)delay)->ns);
    return MS_OK;
}

SCENARIO(timer_a_worker_stands_in_during_a_rest, .preemptions = 2) {
    start_runtime(2);
    ms_group *group = open_group(MS_FOREVER);
    ms_duration delays[] = {SOON, ms_duration_add(SOON, ms_micros(200))};
    begin_exploring();
    for (int i = 0; i < 2; i++) EXPECT_OK(ms_group_try(group, sleep_and_check, &delays[i]));
    EXPECT_OK(ms_group_join(group));
}
