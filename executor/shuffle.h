/* Runs ready jobs in an order drawn from a seed. Only a runtime with one worker has one. */
#ifndef MS_EXECUTOR_SHUFFLE_H
#define MS_EXECUTOR_SHUFFLE_H

#include "executor/job.h"

/* Ready jobs in order of arrival, from `first` to `end`, with gaps where some were drawn. */
struct shuffle {
    struct shuffled *entries;
    size_t first, end, capacity;
    size_t count;        /* atomic, for statistics */
    struct job *yielder; /* the fiber that has just yielded, and is not among them yet */
};

/* False if memory has run out, so that there is no room for `more` jobs. */
bool ms__shuffle_reserve(struct shuffle *shuffle, size_t more);
void ms__shuffle_add(struct shuffle *shuffle, struct job *job);

/* Any job, or NULL. One that yielded comes after all that arrived before it. */
struct job *ms__shuffle_draw(struct shuffle *shuffle);

#endif
