#include "executor/wait.h"

#include "executor/timer.h"
#include "executor/worker.h"

#include <errno.h>
#include <sched.h>
#include <sys/param.h>

enum {
    CANCELLABLE = WAIT_CANCELLABLE,
    WAITING = 2,
    CLAIMED = 4,
    DONE = 8,
    PARKED = 16,
    SHIELDS_SHIFT = 16
};

void ms__wait_begin(struct strand *strand, unsigned flags, const char *where) {
    uint32_t word = WAITING | (flags & WAIT_CANCELLABLE);
    struct scope *scope = strand->scope;
    if ((flags & WAIT_CANCELLABLE) && scope) {
        ms__scope_link(scope);
        word |= (uint32_t)scope->shields << SHIELDS_SHIFT;
    }
    strand->resume_first = flags & WAIT_JOIN;
    STORE_RELAXED(&strand->where, where);
    STORE(&strand->wait, word);
}

/* Wins the wait if the word's bits in `mask` are `wanted`. */
static bool claim_if(struct strand *strand, uint32_t mask, uint32_t wanted) {
    for (uint32_t word = LOAD(&strand->wait); (word & mask) == wanted;) {
        if (CAS(&strand->wait, &word, (word & PARKED) | CLAIMED)) return true;
    }
    return false;
}

bool ms__wait_claim(struct strand *strand) {
    return claim_if(strand, WAITING, WAITING);
}

void ms__interrupt(struct strand *strand, unsigned shields) {
    if (claim_if(strand, ~(uint32_t)PARKED, WAITING | CANCELLABLE | shields << SHIELDS_SHIFT)) {
        ms__wait_resolve(strand, MS_CANCELLED);
    }
}

bool ms__interrupt_with(struct strand *strand, int result) {
    if (!claim_if(strand, WAITING | CANCELLABLE, WAITING | CANCELLABLE)) return false;
    ms__wait_resolve(strand, result);
    return true;
}

void ms__wait_resolve(struct strand *strand, int result) {
    const bool is_fiber = strand->is_fiber;
    strand->wait_result = result;
    /* Once it is claimed and parked, nobody else writes the word. */
    if (LOAD(&strand->wait) & PARKED) {
        STORE(&strand->wait, DONE);
    } else if (!(EXCHANGE(&strand->wait, DONE) & PARKED)) {
        return;
    }
    if (is_fiber) {
        ms__resume(ms__fiber_of(strand));
    } else {
        ms__futex_wake(&strand->wait);
    }
}

bool ms__wait_mark_parked(struct strand *strand) {
    for (uint32_t word = LOAD(&strand->wait); word != DONE;) {
        if (CAS(&strand->wait, &word, word | PARKED)) return true;
    }
    return false;
}

bool ms__wait_is_open(const struct strand *strand) {
    return LOAD(&strand->wait) & WAITING;
}

bool ms__is_waiting(const struct strand *strand) {
    return (LOAD(&strand->wait) & (WAITING | PARKED)) == (WAITING | PARKED);
}

int64_t ms__deadline_for(const struct strand *strand, int64_t delay) {
    return ms__clock_deadline(ms__clock_of(strand), delay);
}

void ms__wait_notice_cancel(struct strand *strand) {
    if ((LOAD(&strand->wait) & CANCELLABLE) && ms__strand_cancelled(strand)) {
        ms__wake(strand, MS_CANCELLED);
    }
}

/* A sleep and its wake take longer than most small jobs do. So a thread whose last wait was short
 * first offers its CPU to others for about that long. */
static NOINLINE int block_thread(struct strand *strand, int64_t deadline) {
    enum { POLL_NS = 60000, SHORT_NS = 150000 };
    const int64_t began = ms__system_time(CLOCK_MONOTONIC);
    if (strand->waits_are_short && !strand->awaits_nobody) {
        const int64_t until = MIN(deadline, began + POLL_NS);
        while (LOAD(&strand->wait) != DONE && ms__system_time(CLOCK_MONOTONIC) < until)
            sched_yield();
    }
    ms__wait_mark_parked(strand);
    ms__wait_notice_cancel(strand);
    for (uint32_t word; (word = LOAD(&strand->wait)) != DONE;) {
        if (ms__futex_wait(&strand->wait, word, deadline)) continue;
        ms__wake(strand, -ETIMEDOUT);
        deadline = NO_DEADLINE;
    }
    strand->waits_are_short = ms__system_time(CLOCK_MONOTONIC) - began < SHORT_NS;
    return ms__wait_end(strand);
}

/* A parked task's frames are cold when it wakes, so these are tail calls. */
static inline int suspend(struct strand *strand, int64_t deadline) {
    return strand->is_fiber ? ms__park(ms__fiber_of(strand), deadline)
                            : block_thread(strand, deadline);
}

static NOINLINE int suspend_in_view_of_virtual_clocks(struct strand *strand, int64_t deadline) {
    struct watcher watcher;
    ms__watch_begin(&watcher, strand, deadline);
    const int result = suspend(strand, deadline);
    ms__watch_end(&watcher);
    return result;
}

int ms__wait(struct strand *strand, int64_t deadline) {
    ms__wait_notice_cancel(strand);
    if (LOAD(&strand->wait) == DONE) return ms__wait_end(strand);
    return UNLIKELY(LOAD_RELAXED(&ms__virtual_runtimes))
               ? suspend_in_view_of_virtual_clocks(strand, deadline)
               : suspend(strand, deadline);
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
        ms__wait_end(strand);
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
