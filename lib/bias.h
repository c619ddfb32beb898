/* Lets the one thread that mostly uses some data do so with no fence and no atomic step.
 *
 * Any other thread visits: it counts itself in `word` for as long as it touches the data. An owner
 * that has had no visitor for a while makes the word PRIVATE. It then sets `inside`, reads the word
 * again, and works with plain stores. The next visitor changes the word and has the kernel supply
 * the fence that the owner left out, so either the owner sees the visitor or the visitor sees
 * `inside` and waits. After that the data is shared again, and both sides use atomic steps.
 *
 * That visit takes microseconds, which the owner's wait before going private pays for. */
#ifndef MS_LIB_BIAS_H
#define MS_LIB_BIAS_H

#include "lib/atomic.h"

enum { BIAS_PRIVATE = 1, BIAS_VISITED = 2, BIAS_NEVER = 4, BIAS_VISITOR = 8 };

struct bias {
    uint32_t word; /* atomic */
    bool inside;   /* atomic; by the owner */
};

/* Readies the process for ms__fence_others(). False if the kernel refuses. */
bool ms__fence_others_prepare(void);

/* Has every running thread of the process make a full fence. False if the kernel refuses. */
bool ms__fence_others(void);

static inline struct bias ms__bias_make(bool may_go_private) {
    return (struct bias){.word = may_go_private ? 0 : BIAS_NEVER};
}

/* By the owner, now and then: goes private if nobody has visited since the last call. */
void ms__bias_review(struct bias *bias);

/* By the owner, so that the next visit is cheap. */
void ms__bias_give_up(struct bias *bias);

/* By the owner. True if no visitor touches the data until ms__bias_end(). */
static inline bool ms__bias_begin(struct bias *bias) {
    if (UNLIKELY(LOAD_RELAXED(&bias->word) != BIAS_PRIVATE)) return false;
    STORE_RELAXED(&bias->inside, true);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (LIKELY(LOAD(&bias->word) == BIAS_PRIVATE)) return true;
    STORE(&bias->inside, false);
    return false;
}

static inline void ms__bias_end(struct bias *bias, bool alone) {
    if (LIKELY(alone)) STORE(&bias->inside, false);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* By the owner. As ms__fence(), towards a thread that calls ms__bias_expose() before it looks. */
static inline void ms__bias_fence(const struct bias *bias) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (UNLIKELY(LOAD(&bias->word) != BIAS_PRIVATE)) ms__fence();
}

/* False, and there is no visit to leave, if the kernel has refused its fence. The data then stays
 * the owner's until its next review, and never goes private again. */
bool ms__bias_visit(struct bias *bias);

static inline void ms__bias_leave(struct bias *bias) {
    FETCH_SUB(&bias->word, BIAS_VISITOR);
}

static inline bool ms__bias_is_private(const struct bias *bias) {
    return LOAD(&bias->word) & BIAS_PRIVATE;
}

/* Afterwards the caller sees all that the owner stored before its last ms__bias_fence() or
 * ms__bias_end(), or else the owner sees what the caller has done. False as ms__bias_visit(). */
static inline bool ms__bias_expose(struct bias *bias) {
    if (!ms__bias_is_private(bias)) return true;
    if (!ms__bias_visit(bias)) return false;
    ms__bias_leave(bias);
    return true;
}

#endif
