/* Locking and unlocking are one CAS each unless the word says QUEUED, which sends the unlock to the
 * line. QUEUED is set only with LOCKED, and only under `lock`.
 *
 * Handing the mutex to a parked waiter would leave it idle for a whole wake-up, at every turn. So
 * an unlock frees it, clears QUEUED, and wakes the first waiter to compete. That waiter now answers
 * for the rest of the line: win or lose, it sets QUEUED again. If it loses it goes back to the
 * front, and once it has lost a few times the next unlock does hand over. Counting losses needs no
 * clock, so a run on the virtual one repeats.
 *
 * The step that frees or hands over the mutex is an unlock's last touch of it. */
#include "api/timeout.h"
#include "executor/fiber.h"
#include "executor/line.h"
#include "executor/unwind.h"

#include <mstasks/mutex.h>

enum { LOCKED = 1, QUEUED = 2 };
enum { COMPETE = 1 }; /* a wait's result; MS_OK is a handover */
enum {
    MOST_LOSSES = 4,
    SPIN_ROUNDS = 4,
    /* Each look takes the cache line from the holder, so they are far apart. */
    STALLS_PER_ROUND = 32,
};

struct __attribute__((may_alias)) mutex {
    ms_id holder;  /* atomic; the task that last locked it, or 0: see AWAITS_MUTEX */
    uint32_t word; /* atomic */
    struct lock lock;
    struct line line; /* under `lock`; zeros until the first waiter */
};
_Static_assert(sizeof(struct mutex) <= sizeof(ms_mutex), "ms_mutex has room");

struct contender {
    struct ticket ticket;
    unsigned losses;
};

static inline bool change(struct mutex *mutex, uint32_t from, uint32_t to) {
    return CAS(&mutex->word, &from, to);
}

/* Not if others are parked already, or the worker has better things to do. */
static bool take_by_spinning(struct mutex *mutex, const struct strand *strand) {
    if (strand->is_fiber && ms__fifo_length(&strand->lane->ready)) return false;
    for (int round = 0; round < SPIN_ROUNDS; round++) {
        const uint32_t word = LOAD(&mutex->word);
        if (word & QUEUED) break;
        if (!word && change(mutex, 0, LOCKED)) return true;
        for (int stall = 0; stall < STALLS_PER_ROUND; stall++) ck_pr_stall();
    }
    return false;
}

/* Under the lock. If it does not take the mutex, it sets QUEUED for the caller. */
static bool take_or_announce(struct mutex *mutex) {
    const uint32_t taken = TAILQ_EMPTY(&mutex->line) ? LOCKED : LOCKED | QUEUED;
    uint32_t word = LOAD(&mutex->word);
    while (!CAS(&mutex->word, &word, word ? LOCKED | QUEUED : taken)) continue;
    return !word;
}

static void queue(struct mutex *mutex, struct contender *self, struct strand *strand) {
    if (self->losses == 0) {
        ms__line_join(&mutex->line, &self->ticket, strand, NULL);
    } else {
        self->ticket = (struct ticket){.strand = strand, .listed = true};
        TAILQ_INSERT_HEAD(&mutex->line, &self->ticket, peers);
    }
}

static NOINLINE int lock_contended(struct mutex *mutex, struct strand *strand,
                                   ms_duration timeout) {
    if (timeout.ns == 0) return -ETIMEDOUT;
    if (take_by_spinning(mutex, strand)) return MS_OK;
    const int64_t deadline = ms__deadline_of(strand, timeout);
    struct contender self = {0};
    int result = COMPETE;
    ms__lock(&mutex->lock);
    if (!mutex->line.tqh_last) TAILQ_INIT(&mutex->line);
    for (; result == COMPETE && !take_or_announce(mutex); self.losses++) {
        ms__will_await(strand, AWAITS_MUTEX, (uintptr_t)mutex);
        ms__wait_begin(strand, WAIT_CANCELLABLE, "ms_mutex_lock");
        queue(mutex, &self, strand);
        ms__unlock(&mutex->lock);
        result = ms__wait(strand, deadline);
        ms__lock(&mutex->lock);
        ms__line_leave(&mutex->line, &self.ticket);
    }
    ms__unlock(&mutex->lock);
    return result == COMPETE ? MS_OK : result;
}

int ms_mutex_lock(ms_mutex *mutex, ms_duration timeout) {
    if (UNLIKELY(!mutex)) return -EINVAL;
    struct strand *strand = ms__current();
    struct mutex *inner = (struct mutex *)mutex;
    int result = ms__may_wait(strand, timeout);
    if (!result && UNLIKELY(!change(inner, 0, LOCKED)))
        result = lock_contended(inner, strand, timeout);
    if (!result) STORE_RELAXED(&inner->holder, strand->is_fiber ? ms__fiber_of(strand)->id : 0);
    return result;
}

/* False if nobody waits any more. The caller then still has the mutex. */
static bool pass_on(struct mutex *mutex) {
    ms__lock(&mutex->lock);
    struct ticket *first = ms__line_claim(&mutex->line);
    if (!first) STORE(&mutex->word, LOCKED);
    ms__unlock(&mutex->lock);
    if (!first) return false;
    const bool hands_over = CONTAINER(first, struct contender, ticket)->losses >= MOST_LOSSES;
    if (!hands_over) STORE(&mutex->word, 0);
    ms__wait_resolve(first->strand, hands_over ? MS_OK : COMPETE);
    return true;
}

static NOINLINE int unlock_contended(struct mutex *mutex) {
    do {
        if (!LOAD(&mutex->word)) return ms__misuse(NULL, "ms_mutex_unlock", "it is not locked");
    } while (!pass_on(mutex) && !change(mutex, LOCKED, 0));
    return MS_OK;
}

int ms_mutex_unlock(ms_mutex *mutex) {
    if (UNLIKELY(!mutex)) return -EINVAL;
    if (LIKELY(change((struct mutex *)mutex, LOCKED, 0))) return MS_OK;
    return unlock_contended((struct mutex *)mutex);
}
