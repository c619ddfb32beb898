/* The timeout of a public call that may wait. */
#ifndef MS_API_TIMEOUT_H
#define MS_API_TIMEOUT_H

#include "executor/wait.h"

#include <errno.h>
#include <mstasks/time.h>

/* MS_OK if a call with this timeout may go on. */
static inline int ms__may_wait(const struct strand *strand, ms_duration timeout) {
    if (UNLIKELY(timeout.ns <= 0)) return timeout.ns ? -EINVAL : MS_OK;
    return UNLIKELY(ms__strand_cancelled(strand)) ? MS_CANCELLED : MS_OK;
}

static inline int64_t ms__deadline_of(const struct strand *strand, ms_duration timeout) {
    return LIKELY(timeout.ns == NO_DEADLINE) ? NO_DEADLINE : ms__deadline_for(strand, timeout.ns);
}

#endif
