/* What a program did and when, as the library ran it or as the model predicts it. */
#ifndef MS_TESTS_MODEL_TRACE_H
#define MS_TESTS_MODEL_TRACE_H

#include "tests/model/program.h"

enum { MOST_EVENTS = 1 << 16 };

enum happening {
    BEGAN,
    RETURNED,     /* the value is the result */
    WAS_UNWOUND,  /* by a fault or by ms_check_cancelled() */
    ANSWERED,     /* a command, a move or the join of a handle gave the value */
    WAS_DONE,     /* on_done got the value as the status */
    WAS_REPORTED, /* the reporter got the value as the cause */
    COUNTED,      /* the value is from pack_counts() */
};

struct event {
    int64_t time;
    int64_t step;
    int64_t happening;
    int64_t value;
};

struct trace {
    size_t count; /* atomic */
    struct event events[MOST_EVENTS];
};

/* What a receive from a party's completion gives. An item is the index of the move that sent it. */
enum { COMPLETED = MOST_STEPS };

void record(struct trace *trace, int64_t time, const struct step *step, enum happening happening,
            int64_t value);
/* Sorts both, and fails the test at their first difference. */
bool check_same_events(struct trace *actual, struct trace *expected);

static inline int64_t pack_counts(ms_scheduler_counts counts) {
    return (int64_t)(counts.succeeded * 1000000 + counts.failed * 10000 + counts.cancelled * 100 +
                     counts.crashed);
}

#endif
