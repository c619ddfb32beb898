/* What a program must do on the virtual clock, worked out from the documented rules with no task,
 * thread or timer.
 *
 * A step's outcome is a function of when it begins and when its scope is cancelled. Where that
 * cancel depends on other steps, the model works them out without it, finds the first cause, takes
 * back what it has recorded, and works them out again. */
#ifndef MS_TESTS_MODEL_MODEL_H
#define MS_TESTS_MODEL_MODEL_H

#include "tests/model/trace.h"

#include <sys/param.h>

struct outcome {
    int64_t end;
    int result; /* MS_CANCELLED if it unwinds, MS_CRASHED if it faults */
    enum { RETURNS, UNWINDS, CRASHES } how;
    int64_t unwound_at;
};

/* These record the events that they predict. Only the first covers the step's pauses. */
struct outcome predict(struct trace *trace, const struct step *step, int64_t now, int64_t cancel);
struct outcome predict_group(struct trace *trace, const struct step *step, int64_t now,
                             int64_t cancel);
struct outcome predict_scheduler(struct trace *trace, const struct step *step, int64_t now,
                                 int64_t cancel);
struct outcome predict_party(struct trace *trace, const struct step *step, int64_t now,
                             int64_t cancel);

static inline struct outcome returns(int64_t end, int result) {
    return (struct outcome){.end = end, .result = result};
}

static inline struct outcome crashes(int64_t end) {
    return (struct outcome){.end = end, .result = MS_CRASHED, .how = CRASHES};
}

/* Unwinding stops at a scope if the one around it, cancelled at `outer`, was not cancelled yet. */
static inline struct outcome leave_scope(struct outcome inner, int64_t outer) {
    if (inner.how == UNWINDS && outer > inner.unwound_at) inner.how = RETURNS;
    return inner;
}

#endif
