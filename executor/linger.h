/* A thread's sleep and its wake take longer than most small jobs do. So a thread whose last wait
 * was short first offers its CPU to others for about that long.
 *
 * Where the CPUs are all busy, whoever takes that offer keeps it for a time slice, while a sleeper
 * that is woken gets a CPU at once. So it stops for as long as it has lost more than it has saved.
 * An idle worker that has taken the offer gives the CPU back. */
#ifndef MS_EXECUTOR_LINGER_H
#define MS_EXECUTOR_LINGER_H

#include "lib/base.h"

/* All zeros is ready. */
struct lingering {
    int32_t savings; /* in nanoseconds, less its losses */
    bool waits_are_short;
};

static inline bool ms__may_linger(const struct lingering *lingering) {
    return lingering->waits_are_short && lingering->savings >= 0;
}

/* For a wait that `began` then, on the system's clock. */
void ms__linger(struct lingering *lingering, bool (*is_over)(const void *arg), const void *arg,
                int64_t began, int64_t deadline);

/* By a plain thread, after each stretch of submits. If those follow closely, it streams. */
void ms__note_stretch(void);

/* By a worker that searches: gives a thread that lingers the chance to get its CPU back. Unless the
 * worker `is_needed`, so does one that streams: without it the others run dry and go to sleep. */
void ms__make_way(int64_t now, bool is_needed);

/* At the end of every wait. */
void ms__note_wait(struct lingering *lingering, int64_t began);

#endif
