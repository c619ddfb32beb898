#include "api/sync/station.h"

#include <mstasks/semaphore.h>
#include <stdlib.h>

struct ms_semaphore {
    struct station station;
    size_t permits; /* 0 while anybody waits, so nobody overtakes */
};

int ms_semaphore_create(size_t permits, ms_semaphore **semaphore) {
    if (!semaphore) return -EINVAL;
    *semaphore = ms__station_create(sizeof **semaphore);
    if (!*semaphore) return -ENOMEM;
    (*semaphore)->permits = permits;
    return MS_OK;
}

static int try_acquire(struct station *station, void *item, struct ticket **served) {
    (void)item, (void)served;
    ms_semaphore *semaphore = (ms_semaphore *)station;
    if (!semaphore->permits) return NOT_READY;
    semaphore->permits--;
    return MS_OK;
}

NOINLINE int ms_semaphore_acquire(ms_semaphore *semaphore, ms_duration timeout) {
    static const struct action acquiring = {.side = TAKERS, .attempt = try_acquire};
    if (!semaphore) return -EINVAL;
    return ms__station_perform(&semaphore->station, &acquiring, NULL, timeout, __func__);
}

int ms_semaphore_release(ms_semaphore *semaphore) {
    if (!semaphore) return -EINVAL;
    ms__lock(&semaphore->station.lock);
    const struct ticket *served = ms__line_claim(&semaphore->station.lines[TAKERS]);
    const bool overflows = semaphore->permits == SIZE_MAX;
    if (!served && !overflows) semaphore->permits++;
    ms__station_leave(&semaphore->station, ms__current(), served);
    return overflows ? -EOVERFLOW : MS_OK;
}

void ms_semaphore_destroy(ms_semaphore *semaphore) {
    if (semaphore && ms__station_check_deserted(&semaphore->station, __func__)) free(semaphore);
}
