#include "executor/strand.h"

#include <errno.h>

static _Thread_local struct strand *volatile running;
static _Thread_local struct thread_strand own;

NOINLINE struct strand *ms__current(void) {
    struct strand *strand = running;
    return LIKELY(strand) ? strand : &own.strand;
}

NOINLINE struct ms_private_forks *ms_private_current_forks(void) {
    struct strand *strand = running;
    return strand ? &strand->forks : NULL;
}

struct strand **ms__current_slot(void) {
    return (struct strand **)&running;
}

NOINLINE int *ms__errno(void) {
    (void)running; /* a volatile read, so that not even a link-time optimiser merges two calls */
    return &errno;
}
