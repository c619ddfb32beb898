#include "executor/wait.h"

#include "executor/timer.h"
#include "executor/worker.h"

#include <errno.h>
#include <sched.h>
#include <sys/param.h>

void ms__interrupt(struct strand *strand, unsigned shields) {
    const uint32_t word = WAIT_OPEN | WAIT_CANCELLABLE | shields << WAIT_SHIELDS_SHIFT;
    if (ms__wait_claim_if(strand, ~(uint32_t)WAIT_PARKED, word)) {
        ms__wait_resolve(strand, MS_CANCELLED);
    }
}

bool ms__interrupt_with(struct strand *strand, int result) {
    const uint32_t bits = WAIT_OPEN | WAIT_CANCELLABLE;
    if (!ms__wait_claim_if(strand, bits, bits)) return false;
    ms__wait_resolve(strand, result);
    return true;
}

void ms__wait_resolve(struct strand *strand, int result) {
    ms__wait_resolve_by(ms__current(), strand, result);
}

bool ms__wake(struct strand *strand, int result) {
    return ms__wake_by(ms__current(), strand, result);
}

bool ms__wait_is_open(const struct strand *strand) {
    return LOAD(&strand->wait) & WAIT_OPEN;
}

bool ms__is_waiting(const struct strand *strand) {
    return (LOAD(&strand->wait) & (WAIT_OPEN | WAIT_PARKED)) == (WAIT_OPEN | WAIT_PARKED) &&
           (!strand->is_fiber ||
            ms__context_is_saved(&CONTAINER(strand, struct fiber, strand)->context));
}

int64_t ms__deadline_for(const struct strand *strand, int64_t delay) {
    return ms__clock_deadline(ms__clock_of(strand), delay);
}

/* A sleep and its wake take longer than most small jobs do. So a thread whose last wait was short
 * first offers its CPU to others for about that long. */
static int block_thread(struct strand *strand, int64_t deadline) {
    enum { POLL_NS = 60000, SHORT_NS = 150000 };
    const int64_t began = ms__system_time(CLOCK_MONOTONIC);
    if (strand->waits_are_short && !strand->awaits_nobody) {
        const int64_t until = MIN(deadline, began + POLL_NS);
        while (LOAD(&strand->wait) != WAIT_DONE && ms__system_time(CLOCK_MONOTONIC) < until)
            sched_yield();
    }
    ms__wait_mark_parked(strand);
    ms__wait_notice_cancel(strand);
    for (uint32_t word; (word = LOAD(&strand->wait)) != WAIT_DONE;) {
        if (ms__futex_wait(&strand->wait, word, deadline)) continue;
        ms__wake(strand, -ETIMEDOUT);
        deadline = NO_DEADLINE;
    }
    strand->waits_are_short = ms__system_time(CLOCK_MONOTONIC) - began < SHORT_NS;
    return ms__wait_end(strand);
}

int ms__suspend_in_full(struct strand *strand, int64_t deadline) {
    struct watcher watcher;
    const bool is_watched = LOAD_RELAXED(&ms__virtual_runtimes);
    if (is_watched) ms__watch_begin(&watcher, strand, deadline);
    const int result =
        strand->is_fiber ? ms__park(strand, deadline) : block_thread(strand, deadline);
    if (is_watched) ms__watch_end(&watcher);
    return result;
}

int ms__wait(struct strand *strand, int64_t deadline) {
    ms__wait_notice_cancel(strand);
    return LOAD(&strand->wait) == WAIT_DONE ? ms__wait_end(strand) : ms__suspend(strand, deadline);
}

struct waiter {
    TAILQ_ENTRY(waiter) peers;
    struct strand *strand;
    bool delisted;
};

int ms__waitlist_wait(struct waitlist *list, struct lock *lock, unsigned flags, int64_t deadline,
                      const char *where) {
    struct strand *strand = ms__current();
    struct waiter waiter = {.strand = strand};
    /* Linking takes the tree's locks, which a canceller may hold while it wants this one. */
    if ((flags & WAIT_CANCELLABLE) && strand->scope && !strand->scope->linked &&
        strand->scope->kind == SCOPE_TASK) {
        ms__unlock(lock);
        ms__scope_link(strand->scope);
        ms__lock(lock);
        ms__forget_awaited(strand);
        return MS_OK;
    }
    ms__wait_begin(strand, flags, where);
    TAILQ_INSERT_TAIL(list, &waiter, peers);
    ms__unlock(lock);
    const int result = ms__wait(strand, deadline);
    ms__lock(lock);
    if (!waiter.delisted) TAILQ_REMOVE(list, &waiter, peers);
    return result;
}

bool ms__waitlist_wake_one(struct waitlist *list) {
    for (struct waiter *waiter; (waiter = TAILQ_FIRST(list));) {
        struct strand *strand = waiter->strand;
        TAILQ_REMOVE(list, waiter, peers);
        waiter->delisted = true;
        if (ms__wake(strand, MS_OK)) return true;
    }
    return false;
}

void ms__waitlist_wake_all(struct waitlist *list) {
    while (ms__waitlist_wake_one(list)) continue;
}
