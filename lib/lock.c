#include "lib/lock.h"

#include <errno.h>
#include <time.h>

enum { SPINS = 200, NAP_NS = 20000 };

/* Not a yield: on a busy machine that loses the CPU for a time slice, and it never lets a holder of
 * lower real-time priority run. */
void ms__back_off(unsigned *round) {
    if (*round < SPINS) {
        ++*round;
        ck_pr_stall();
        return;
    }
    const int saved = errno;
    nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    errno = saved;
}

void ms__lock_contended(struct lock *lock) {
    for (unsigned round = 0; !ms__try_lock(lock);) ms__back_off(&round);
}
