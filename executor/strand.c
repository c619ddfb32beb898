#include "executor/strand.h"

#include <errno.h>

_Thread_local struct strand *volatile ms__running;
static _Thread_local struct thread_strand own;

NOINLINE struct strand *ms__current(void) {
    struct strand *strand = ms__running;
    return LIKELY(strand) ? strand : &own.strand;
}

/* Every fork calls it, and where it fell in a line has changed that cost by a sixth. */
OWN_LINE NOINLINE struct ms_private_forks *ms_private_current_forks(void) {
    struct strand *strand = ms__running;
    return strand ? &strand->forks : NULL;
}

NOINLINE int *ms__errno(void) {
    (void)
        ms__running; /* a volatile read, so that not even a link-time optimiser merges two calls */
    return &errno;
}
