#include "lib/lock.h"

#include <errno.h>
#include <sched.h>
#include <time.h>

enum { SPINS = 200, YIELDS = 20, NAP_NS = 50000 };

void ms__back_off(unsigned *round) {
    if (*round < SPINS) {
        ck_pr_stall();
    } else if (*round < SPINS + YIELDS) {
        sched_yield();
    } else {
        /* A yield never lets a holder of lower real-time priority run. */
        const int saved = errno;
        nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
        errno = saved;
        return;
    }
    ++*round;
}

void ms__lock_contended(struct lock *lock) {
    for (unsigned round = 0; !ms__try_lock(lock);) ms__back_off(&round);
}
