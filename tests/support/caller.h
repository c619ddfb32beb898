/* A call that waits, made from another task or thread so that a test can end it. */
#ifndef MS_TESTS_CALLER_H
#define MS_TESTS_CALLER_H

#include <mstasks.h>
#include <pthread.h>

struct caller {
    ms_operation_fn operation;
    void *arg;
    ms_group *task; /* or NULL, for a thread */
    pthread_t thread;
    ms_group *scope;       /* that the call runs under */
    struct strand *strand; /* atomic */
    int result;
    bool returned, dismissed; /* atomic */
};

/* Returns once the call waits or has returned. An even `index` makes it from a task if the test
 * runs in one and from a thread if not; an odd one does the opposite. */
void caller_start(struct caller *caller, size_t index, ms_operation_fn operation, void *arg);
bool caller_waits(struct caller *caller);
void caller_cancel(struct caller *caller);
/* The call's result. */
int caller_join(struct caller *caller);

#endif
