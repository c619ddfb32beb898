/* A four-byte lock for sections that never wait. All zeros is unlocked, and unlocking is one store,
 * so whoever takes the lock next may free it. */
#ifndef MS_LIB_LOCK_H
#define MS_LIB_LOCK_H

#include "lib/ck.h"

struct lock {
    ck_spinlock_fas_t word;
};

/* One step of waiting for another thread's few instructions. It spins at first, and later gives up
 * the CPU in case that thread is preempted. `*round` starts at 0. */
void ms__back_off(unsigned *round);

void ms__lock_contended(struct lock *lock);

static inline bool ms__try_lock(struct lock *lock) {
    return !ck_spinlock_fas_locked(&lock->word) && ck_spinlock_fas_trylock(&lock->word);
}

static inline void ms__lock(struct lock *lock) {
    if (UNLIKELY(!ck_spinlock_fas_trylock(&lock->word))) ms__lock_contended(lock);
}

static inline void ms__unlock(struct lock *lock) {
    ck_spinlock_fas_unlock(&lock->word);
}

/* Returns once whoever holds the lock now has left it. */
static inline void ms__lock_pass(struct lock *lock) {
    for (unsigned round = 0; LOAD(&lock->word.value);) ms__back_off(&round);
}

#endif
