#include "executor/timer.h"
#include "executor/wait.h"

#include <errno.h>
#include <mstasks/task.h>

ms_instant ms_clock_now(void) {
    return (ms_instant){ms__clock_wall(ms__clock_of(ms__current()))};
}

ms_mark ms_clock_mark(void) {
    return (ms_mark){ms__clock_now(ms__clock_of(ms__current()))};
}

ms_duration ms_clock_elapsed_since(ms_mark mark) {
    return ms_mark_since(ms_clock_mark(), mark);
}

static int only_yield(const struct strand *strand) {
    ms_yield_now();
    return ms__strand_cancelled(strand) ? MS_CANCELLED : MS_OK;
}

static int sleep_until(struct strand *strand, int64_t deadline, const char *where) {
    ms__wait_begin(strand, WAIT_CANCELLABLE, where);
    strand->awaits_nobody = true;
    return ms__wait(strand, deadline);
}

int ms_sleep(ms_duration duration) {
    struct strand *strand = ms__current();
    if (duration.ns <= 0) return only_yield(strand);
    return sleep_until(strand, ms__deadline_for(strand, duration.ns), __func__);
}

int ms_sleep_until(ms_mark deadline) {
    struct strand *strand = ms__current();
    if (deadline.ns <= ms_clock_mark().ns) return only_yield(strand);
    return sleep_until(strand, deadline.ns, __func__);
}
