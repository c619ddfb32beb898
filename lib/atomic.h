/* Atomic operations, on fields whose comment says "atomic".
 *
 * LOAD and every read-modify-write are sequentially consistent, so "change mine, then LOAD yours"
 * on both sides needs no fence. STORE only releases: put ms__fence() between it and such a LOAD.
 * They are compiler builtins rather than ck_pr so that ThreadSanitizer checks the orderings as
 * written. */
#ifndef MS_LIB_ATOMIC_H
#define MS_LIB_ATOMIC_H

#include "lib/base.h"

#define LOAD(address) __atomic_load_n(address, __ATOMIC_SEQ_CST)
#define LOAD_RELAXED(address) __atomic_load_n(address, __ATOMIC_RELAXED)
#define STORE(address, value) __atomic_store_n(address, value, __ATOMIC_RELEASE)
#define STORE_RELAXED(address, value) __atomic_store_n(address, value, __ATOMIC_RELAXED)
#define EXCHANGE(address, value) __atomic_exchange_n(address, value, __ATOMIC_SEQ_CST)
#define FETCH_ADD(address, value) __atomic_fetch_add(address, value, __ATOMIC_SEQ_CST)
#define FETCH_SUB(address, value) __atomic_fetch_sub(address, value, __ATOMIC_SEQ_CST)
#define FETCH_OR(address, value) __atomic_fetch_or(address, value, __ATOMIC_SEQ_CST)
#define FETCH_AND(address, value) __atomic_fetch_and(address, value, __ATOMIC_SEQ_CST)
/* On failure, *expected becomes the value that was found. */
#define CAS(address, expected, value)                                                              \
    __atomic_compare_exchange_n(address, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)

/* Adds to a counter that only one thread at a time writes, with no atomic step. */
#define COUNT(address, amount) STORE_RELAXED(address, *(address) + (amount))

/* How far one counter is ahead of another, where the two were not read at the same moment. */
static inline uint64_t ms__surplus(uint64_t ahead, uint64_t behind) {
    return ahead > behind ? ahead - behind : 0;
}

/* Orders earlier stores before later loads. */
static inline void ms__fence(void) {
#if (defined(__x86_64__) && defined(__clang__)) || defined(UNDER_TSAN)
    /* A locked instruction costs a sixth of the mfence that clang would emit. gcc knows that. */
    volatile int line_of_our_own = 0;
    (void)EXCHANGE(&line_of_our_own, 1);
#else
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

#endif
