/* The paths whose writes are counted. */
#ifndef BENCHMARKS_SHARING_PATHS_H
#define BENCHMARKS_SHARING_PATHS_H

#include "benchmarks/measure.h"

#include <semaphore.h>

/* A task that holds one worker and repeats an operation there. */
struct driver {
    _Alignas(64) int64_t done; /* how many operations have had their effect */
    ms_group *own_group;       /* that all the drivers are tasks of */
    ms_group *other_group;     /* that none is a task of */
    ms_scheduler *scheduler;
    bool has_partner, finished;

    _Alignas(64) sem_t turn;
    struct driver *next;
};

/* What the test demands of the hottest line. */
enum expectation { NOT_SHARED, SHARED, ONLY_SHOWN };

struct path {
    const char *name;
    void (*operate)(struct driver *driver);
    enum expectation expected;
    const char *operation;
    size_t limit, history_limit; /* the scheduler's; 0 is none */
    /* Otherwise a timer that is due before the path's is pending throughout. With none, the timer
     * thread is woken whenever it has found all the others cancelled, which is a matter of timing.
     */
    bool empty_wheel;
};

/* Ends with a row that has no name. */
extern const struct path paths[];

#endif
