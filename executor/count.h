/* How many tasks an owner has, whether it admits more, and who waits for the last.
 *
 * Admission is one atomic step that checks the seal and counts. So that workers do not meet on that
 * word, a worker keeps the counts of finished tasks as credits for as long as it goes on running
 * tasks of the same owner, and a task that starts siblings draws on them. That delays no joiner,
 * because the running task holds a count anyway.
 *
 * An owner that many threads submit to can also spread the count over stripes. The word then
 * carries a bias that keeps it from zero. Sealing freezes each stripe, folds it in, and removes the
 * bias. */
#ifndef MS_EXECUTOR_COUNT_H
#define MS_EXECUTOR_COUNT_H

#include "executor/line.h"

enum { COUNT_SEALED = 1, COUNT_AWAITED = 2, COUNT_ONE = 4, STRIPE_FROZEN = 1 };

struct count_stripe {
    OWN_LINE uint64_t word; /* atomic; it may wrap below zero */
};

struct count {
    uint64_t word; /* atomic; once AWAITED, it falls to zero only under `lock` */
    struct count_stripe *stripes;
    unsigned stripe_mask;
    struct lock lock;
    struct line joiners;
};

/* `stripes` is NULL, or a power of two of zeroed ones. */
void ms__count_init(struct count *count, struct count_stripe *stripes, unsigned stripe_count);

static inline bool ms__count_is_sealed(const struct count *count) {
    return LOAD(&count->word) & COUNT_SEALED;
}

/* It lags behind finished tasks by the workers' credits. */
static inline bool ms__count_is_zero(const struct count *count) {
    return LOAD(&count->word) < COUNT_ONE;
}

/* Whether it is sealed and zero, as it then stays. */
static inline bool ms__count_is_over(const struct count *count) {
    return (LOAD(&count->word) & ~(uint64_t)COUNT_AWAITED) == COUNT_SEALED;
}

/* Whether it is zero apart from the bias. It is exact only while nobody changes it. */
bool ms__count_is_idle(const struct count *count);

/* False if it is sealed. `stripe` is any number that tells the caller from other threads. */
static inline bool ms__count_admit(struct count *count, unsigned stripe, uint64_t tasks) {
    uint64_t word = LOAD(&count->word);
    if (count->stripes && !(word & COUNT_SEALED)) {
        uint64_t *own = &count->stripes[stripe & count->stripe_mask].word;
        return !(FETCH_ADD(own, tasks * COUNT_ONE) & STRIPE_FROZEN);
    }
    while (!(word & COUNT_SEALED)) {
        if (CAS(&count->word, &word, word + tasks * COUNT_ONE)) return true;
    }
    return false;
}

/* Counts one more, sealed or not. The caller holds a count. */
static inline void ms__count_hold(struct count *count) {
    FETCH_ADD(&count->word, COUNT_ONE);
}

/* Afterwards the count may be freed at any time. */
void ms__count_retire(struct count *count, unsigned stripe, uint64_t tasks);

/* True for the first caller. */
bool ms__count_seal(struct count *count);

/* Waits until the count is zero, and if `seal` seals it in the same step. Returns as ms__wait(). */
int ms__count_await(struct count *count, bool seal, unsigned flags, int64_t deadline,
                    const char *where);

#endif
