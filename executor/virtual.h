/* The virtual clock; virtual.c says when it moves. On the system clock these calls do nothing. */
#ifndef MS_EXECUTOR_VIRTUAL_H
#define MS_EXECUTOR_VIRTUAL_H

#include "executor/lane.h"

struct virtual_time {
    LIST_ENTRY(ms_runtime) peers; /* under the lock in virtual.c */
    bool changed;                 /* atomic; something has happened since the last look */
    size_t holds;                 /* atomic */
    int64_t stuck_since;          /* atomic; in system time, or 0 */
    /* These belong to the worker that moves the clock. */
    int64_t limit;
    uint64_t jumps;
};

/* Somebody who waits, and so lets virtual clocks move. */
struct watcher {
    LIST_ENTRY(watcher) peers;
    struct strand *strand; /* NULL if it lets none move */
    ms_runtime *target;    /* whose work it waits for; NULL if that is not known */
    bool has_deadline;     /* so it is never stuck */
    int64_t until;         /* in ms__virtual_advance(); else -1 */
    ms_runtime *held;      /* its own, whose clock stands still meanwhile */
};

extern unsigned ms__virtual_runtimes; /* atomic; how many there are */

void ms__virtual_enrol(ms_runtime *runtime);
void ms__virtual_withdraw(ms_runtime *runtime);

/* Around a wait, while there are virtual runtimes. */
void ms__watch_begin(struct watcher *watcher, struct strand *strand, int64_t deadline);
void ms__watch_end(struct watcher *watcher);

/* By a task, around a wait for real work. The clock stands still between them. */
void ms__virtual_hold(ms_runtime *runtime);
void ms__virtual_release(ms_runtime *runtime);

/* Makes the workers look again at whether the clock can move. Any thread. */
void ms__virtual_poke(ms_runtime *runtime);

/* Waits until everything up to `duration` from now has run. Returns as ms_runtime_advance(). */
int ms__virtual_advance(ms_runtime *runtime, int64_t duration, const char *where);

/* For a worker that has run out of jobs. */
void ms__virtual_note_progress(struct worker *worker);
/* For a worker that has found none. 0 if there may be jobs now, else until when it may sleep,
 * in system time. */
int64_t ms__virtual_step(struct worker *worker);
/* For a worker that has shown itself as asleep: whether it must take another step. */
bool ms__virtual_is_due(ms_runtime *runtime);

#endif
