#include "timers/timers.h"

#include "lib/thread.h"

#include <sys/param.h>
#include <sys/prctl.h>

enum {
    REST_NS = 1000000,
    /* A stand-in lets this long pass for each timer that it has fired, up to a rest. So sparse
     * timers are exact, and dense ones come in batches. */
    PAUSE_PER_TIMER_NS = 10000,
    /* A stand-in serves the timers of one such window with one wake-up, at the last of them. */
    WINDOW_NS = 180000,
    RETRY_NS = 100000,
    /* While timers are being cancelled the thread sleeps no longer than this. Otherwise, with the
     * wheel empty, each timeout that is armed would wake it. */
    LINGER_NS = 10000000,
    FIRING_BATCH = 128,
};

static void empty_inboxes(struct timers *timers);

static void *untagged(uintptr_t state) {
    return (void *)(state & ~(uintptr_t)TIMER_TAG_MASK); /* NOLINT(performance-no-int-to-ptr) */
}

static void wake_thread(struct timers *timers) {
    FETCH_ADD(&timers->wakes, 1);
    ms__futex_wake(&timers->wakes);
}

static NOINLINE void call_for_a_look(struct timers *timers, int64_t needed_at) {
    if (timers->clock.is_virtual) {
        if (!ms__try_lock(&timers->lock)) return;
        empty_inboxes(timers);
        ms__unlock(&timers->lock);
        return;
    }
    for (int64_t wake_at = LOAD(&timers->wake_at); needed_at < wake_at;) {
        if (CAS(&timers->wake_at, &wake_at, 0)) {
            wake_thread(timers);
            return;
        }
    }
}

/* Follows each push to an inbox. A virtual clock's `wake_at` stays 0. */
static inline void announce(struct timers *timers, struct timer_inbox *inbox, int64_t deadline) {
    const unsigned messages = LOAD_RELAXED(&inbox->messages) + 1;
    STORE_RELAXED(&inbox->messages, messages);
    if (UNLIKELY(messages >= TIMER_INBOX_BATCH)) {
        call_for_a_look(timers, 0);
    } else if (UNLIKELY(deadline < LOAD(&timers->wake_at))) {
        call_for_a_look(timers, deadline);
    }
}

void ms__timers_add_inbox(struct timers *timers, struct timer_inbox *inbox) {
    inbox->next = LOAD(&timers->inboxes);
    while (!CAS(&timers->inboxes, &inbox->next, inbox)) continue;
}

void ms__timer_arm(struct timers *timers, struct timer_inbox *inbox, struct timer *timer,
                   int64_t deadline, unsigned kind, void *target) {
    timer->in_wheel.previous = NULL;
    timer->in_wheel.deadline = deadline;
    STORE_RELAXED(&timer->state, (uintptr_t)target | kind);
    ck_stack_push_upmc(&inbox->armed, &timer->in_inbox);
    ck_pr_fence_atomic_load(); /* the push before the read of `wake_at`; see plan_sleep() */
    announce(timers, inbox, deadline);
}

bool ms__timer_disarm(struct timers *timers, struct timer_inbox *inbox, struct timer *timer) {
    uintptr_t state = LOAD(&timer->state);
    if ((state & TIMER_TAG_MASK) < TIMER_KINDS && CAS(&timer->state, &state, TIMER_CANCELLED)) {
        struct timer *next = LOAD_RELAXED(&inbox->cancelled);
        do {
            STORE_RELAXED(&timer->state, (uintptr_t)next | TIMER_CANCELLED);
        } while (!CAS(&inbox->cancelled, &next, timer));
        announce(timers, inbox, NO_DEADLINE);
        return true;
    }
    for (unsigned round = 0; state == TIMER_FIRING; state = LOAD(&timer->state))
        ms__back_off(&round);
    return false;
}

static void file_armed(struct timers *timers, struct timer_inbox *inbox) {
    if (!LOAD(&inbox->armed.head)) return;
    ck_stack_entry_t *oldest = NULL;
    for (ck_stack_entry_t *entry = ck_stack_batch_pop_upmc(&inbox->armed), *next; entry;
         entry = next) {
        next = entry->next;
        const uintptr_t state = LOAD_RELAXED(&CONTAINER(entry, struct timer, in_inbox)->state);
        if ((state & TIMER_TAG_MASK) == TIMER_CANCELLED) continue;
        entry->next = oldest;
        oldest = entry;
    }
    while (oldest) {
        struct timer *timer = CONTAINER(oldest, struct timer, in_inbox);
        oldest = oldest->next;
        ms__wheel_insert(&timers->wheel, &timer->in_wheel);
    }
}

static void free_cancelled(struct timers *timers, struct timer *timer) {
    while (timer) {
        struct timer *next = untagged(LOAD_RELAXED(&timer->state));
        PREFETCH(ms__ahead_in_list(timer, next));
        if (timer->in_wheel.previous) ms__wheel_remove(&timers->wheel, &timer->in_wheel);
        ms__pool_give(timers->cache, timer);
        timers->has_freed = true;
        timer = next;
    }
}

static void empty_inboxes(struct timers *timers) {
    struct timer_inbox *inbox;
    for (inbox = LOAD(&timers->inboxes); inbox; inbox = inbox->next) {
        if (LOAD_RELAXED(&inbox->messages)) STORE_RELAXED(&inbox->messages, 0);
        if (LOAD(&inbox->cancelled)) inbox->to_free = EXCHANGE(&inbox->cancelled, NULL);
    }
    for (inbox = LOAD(&timers->inboxes); inbox; inbox = inbox->next) file_armed(timers, inbox);
    for (inbox = LOAD(&timers->inboxes); inbox; inbox = inbox->next) {
        free_cancelled(timers, inbox->to_free);
        inbox->to_free = NULL;
    }
}

static void note_lateness(struct lateness *lateness, int64_t late) {
    unsigned bucket = 0;
    while (bucket + 1 < LATENESS_BUCKETS && late > ms__lateness_bound(bucket)) bucket++;
    COUNT(&lateness->buckets[bucket], 1);
    COUNT(&lateness->total, (uint64_t)late);
}

/* False if it has been cancelled. */
static bool fire(struct timers *timers, struct timer *timer, int64_t now) {
    const int64_t late = now - timer->in_wheel.deadline;
    uintptr_t state = LOAD(&timer->state);
    const unsigned kind = state & TIMER_TAG_MASK;
    const bool hands_over = kind == TIMER_HANDS_OVER;
    if (kind >= TIMER_KINDS ||
        !CAS(&timer->state, &state, hands_over ? TIMER_IDLE : TIMER_FIRING)) {
        return false;
    }
    note_lateness(&timers->lateness, late);
    timers->fire(kind, untagged(state));
    if (!hands_over) STORE(&timer->state, TIMER_IDLE);
    return true;
}

/* Takes up to a batch of due timers, and fetches the targets that firing will touch. */
static unsigned take_due(struct timers *timers, int64_t now, struct timer **due) {
    unsigned count = 0;
    for (struct wheel_entry *entry;
         count < FIRING_BATCH && (entry = ms__wheel_pop(&timers->wheel, now));) {
        struct timer *timer = due[count++] = CONTAINER(entry, struct timer, in_wheel);
        const uintptr_t state = LOAD_RELAXED(&timer->state);
        if ((state & TIMER_TAG_MASK) != TIMER_HANDS_OVER) PREFETCH(untagged(state));
    }
    return count;
}

/* True if they were enough to be followed by a whole rest. */
static bool fire_due(struct timers *timers, int64_t now) {
    int64_t fired = 0;
    struct timer *due[FIRING_BATCH];
    for (unsigned count; (count = take_due(timers, now, due));) {
        const int64_t before = fired;
        for (unsigned i = 0; i < count; i++) fired += fire(timers, due[i], now);
        if (fired > before) timers->after_firing();
    }
    if (fired == 0) return false;
    const int64_t pause = MIN(fired * PAUSE_PER_TIMER_NS, REST_NS);
    timers->has_fired = true;
    timers->next_batch_at = ms__later(now, pause);
    return pause == REST_NS;
}

/* Whether a stand-in is about to look, so that firing would only wake it sooner. */
static bool is_attended(struct timers *timers, int64_t now) {
    const int64_t promised = LOAD(&timers->stand_in_at);
    return promised > now - RETRY_NS && promised < now + WINDOW_NS;
}

/* Returns when to wake. A user may find a later time in `wake_at`, which costs at most a needless
 * wake. */
static int64_t plan_sleep(struct timers *timers, int64_t now) {
    int64_t published = ms__wheel_next(&timers->wheel);
    if (timers->has_freed) published = MIN(published, now + LINGER_NS);
    timers->has_freed = false;
    (void)EXCHANGE(&timers->wake_at, published);
    empty_inboxes(timers);
    const int64_t next = ms__wheel_next(&timers->wheel);
    if (next >= published) return published;
    CAS(&timers->wake_at, &published, next);
    return next;
}

static void *run(void *arg) {
    struct timers *timers = arg;
    prctl(PR_SET_TIMERSLACK, 1UL);
    timers->on_start(timers);
    for (;;) {
        const uint32_t wakes = LOAD(&timers->wakes);
        if (LOAD(&timers->stopping)) return NULL;
        ms__lock(&timers->lock);
        /* The time comes first, so that whatever was armed before it is in the wheel. */
        const int64_t now = ms__clock_now(&timers->clock);
        empty_inboxes(timers);
        const bool must_fire = !timers->has_fired || !is_attended(timers, now);
        STORE_RELAXED(&timers->are_dense, must_fire && fire_due(timers, now));
        const int64_t wake_at = timers->has_fired ? now + REST_NS : plan_sleep(timers, now);
        timers->has_fired = false;
        ms__unlock(&timers->lock);
        timers->before_sleep(timers);
        ms__futex_wait(&timers->wakes, wakes, wake_at);
        STORE(&timers->wake_at, 0);
    }
}

/* Two rests: the thread may begin another before the stand-in looks again. */
static bool is_near(int64_t deadline, int64_t now) {
    return deadline - now < (int64_t)2 * REST_NS;
}

static int64_t end_of_next_window(struct timers *timers, int64_t now) {
    const int64_t first = ms__wheel_next(&timers->wheel);
    if (!is_near(first, now) || first + WINDOW_NS <= timers->next_batch_at) return first;
    const int64_t last = ms__wheel_last_by(&timers->wheel, first + WINDOW_NS);
    return last == NO_DEADLINE ? first : last;
}

/* False if another stand-in will look by then. */
static bool promise(struct timers *timers, int64_t time, int64_t now) {
    for (int64_t promised = LOAD(&timers->stand_in_at); time < promised || promised < now;) {
        if (CAS(&timers->stand_in_at, &promised, time)) return true;
    }
    return false;
}

/* If the next batch is a whole rest away, a stand-in would only wake together with the thread. */
static bool can_use_stand_in(const struct timers *timers) {
    return ms__timers_are_active(timers) && !LOAD_RELAXED(&timers->are_dense);
}

bool ms__timers_want_stand_in(struct timers *timers, int64_t deadline) {
    return can_use_stand_in(timers) && deadline < LOAD(&timers->stand_in_at) &&
           is_near(deadline, ms__clock_now(&timers->clock));
}

int64_t ms__timers_stand_in(struct timers *timers) {
    if (!can_use_stand_in(timers)) return NO_DEADLINE;
    int64_t now;
    int64_t next;
    if (ms__try_lock(&timers->lock)) {
        now = ms__clock_now(&timers->clock);
        empty_inboxes(timers);
        if (now >= timers->next_batch_at) fire_due(timers, now);
        next = MAX(end_of_next_window(timers, now), timers->next_batch_at);
        ms__unlock(&timers->lock);
    } else {
        now = ms__clock_now(&timers->clock);
        next = now + RETRY_NS;
    }
    return is_near(next, now) && promise(timers, next, now) ? next : NO_DEADLINE;
}

void ms__timers_stand_down(struct timers *timers, int64_t promised) {
    CAS(&timers->stand_in_at, &promised, NO_DEADLINE);
}

enum jump ms__timers_jump(struct timers *timers, int64_t limit) {
    ms__lock(&timers->lock);
    empty_inboxes(timers);
    const struct wheel_entry *first = ms__wheel_peek(&timers->wheel, MIN(limit, NO_DEADLINE - 1));
    enum jump jump = ms__wheel_next(&timers->wheel) == NO_DEADLINE ? NOTHING_EVER : NOTHING_BY_THEN;
    if (first) {
        const int64_t now = MAX(first->deadline, ms__clock_now(&timers->clock));
        STORE(&timers->clock.virtual_now, now);
        fire_due(timers, now);
        jump = JUMPED;
    }
    ms__unlock(&timers->lock);
    return jump;
}

int ms__timers_start(struct timers *timers) {
    ms__wheel_init(&timers->wheel);
    timers->stand_in_at = NO_DEADLINE;
    return timers->clock.is_virtual ? 0
                                    : ms__thread_start(&timers->thread, "ms-timer", run, timers);
}

void ms__timers_stop(struct timers *timers) {
    if (timers->clock.is_virtual) return;
    STORE(&timers->stopping, true);
    wake_thread(timers);
    pthread_join(timers->thread, NULL);
}
