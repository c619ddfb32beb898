/* A feature, and how it is timed. To add one, write a row in its topic's file.
 *
 * A round opens what the feature needs, drives n items through it, and closes it. All of that is
 * timed. Whatever completes an item adds one to its tally, so a lost or repeated item fails the
 * check that follows the rounds. */
#ifndef BENCHMARKS_FEATURES_FEATURE_H
#define BENCHMARKS_FEATURES_FEATURE_H

#include "benchmarks/measure.h"

#include <mstasks/effect.h>
#include <stdatomic.h>

enum { PLAIN_THREADS = 4, CROWD = 8, SELECT_CASES = 4 };

/* What the drivers of a round share. Each feature uses a few of the fields. */
struct round {
    _Alignas(64) ms_runtime *runtime;
    int64_t n;
    int64_t *tallies;
    int64_t setting;
    void *items; /* an array of n */
    ms_group *group;
    ms_scheduler *scheduler;
    ms_channel *channels[SELECT_CASES];
    ms_semaphore *semaphore;
    ms_completion *done;
    ms_effect effect;

    _Alignas(64) ms_mutex mutex;
    ms_stop_source stop;
    _Atomic int64_t count;
    int64_t guarded;
};

typedef void step_fn(struct round *round);
typedef void drive_fn(struct round *round, int64_t begin, int64_t end);

struct feature {
    const char *name;
    const char *item; /* what is counted */
    step_fn *open;    /* each step may be NULL */
    drive_fn *drive;
    step_fn *close;
    int64_t setting;            /* for steps that serve several features */
    int tasks;                  /* how many drive it at once, if not the calling task alone */
    step_fn *prepare, *dispose; /* around all the rounds, and not timed */
    bool waits;                 /* for the clock, so its cost is CPU time */
    bool virtual_clock;
    bool takes_no_runtime; /* so a plain thread gets the default one */
};

/* Each ends with a row that has no name. */
extern const struct feature group_features[], scheduler_features[], sync_features[],
    loop_features[];

static inline int add_to_tally(void *tally) {
    ++*(int64_t *)tally;
    return MS_OK;
}

/* Steps that more than one file uses. */
step_fn open_group, join_group;

/* For work that no close waits for: the last of n calls of finish_item() ends await_items(). */
step_fn expect_items, await_items;
void finish_item(struct round *round, int64_t index);

enum caller { FROM_TASK, FROM_THREADS, CALLERS };

/* One measurement. */
struct cell {
    const struct feature *feature;
    enum caller caller;
    int64_t n;
    unsigned workers; /* 0 is the default, and becomes the number that ran */
    int64_t least_ns; /* rounds are repeated until they take this long */

    int64_t rounds;
    double wall_ns, cpu_ns, bytes; /* for each item */
};

/* Takes a struct cell, once in a process. It exits if a result is wrong. */
void measure_cell(void *arg);

#endif
