/* A record of which task each worker ran, and who woke whom; trace.c has the protocol. */
#ifndef MS_EXECUTOR_INSPECT_TRACE_H
#define MS_EXECUTOR_INSPECT_TRACE_H

#include "executor/runtime.h"

enum { TRACE_DEFAULT_EVENTS = 1 << 16 };

struct event {
    int64_t time;
    ms_id task;            /* that runs or is woken */
    struct wake_mark wake; /* of a task that runs after one; else zeros */
    enum __attribute__((packed)) event_kind { EVENT_IDLE, EVENT_RUN, EVENT_WAKE } kind;
    char name[63]; /* of the task, or of the wake's cause */
};

/* One lane's newest events. */
struct track {
    struct track *next; /* once the trace has stopped */
    unsigned number;    /* likewise */
    enum { TRACK_WORKER, TRACK_TIMERS, TRACK_GUESTS } kind;
    unsigned worker;
    size_t capacity;
    uint64_t count; /* ever recorded */
    struct event events[];
};

static inline bool ms__is_tracing(const ms_runtime *runtime) {
    return UNLIKELY(LOAD_RELAXED(&runtime->tracing));
}

/* By the lane's holder, if ms__is_tracing(). A worker runs `fiber`'s task until its next such
 * event; NULL is none. A wake comes before the fiber is queued. */
void ms__trace_run(struct lane *lane, struct fiber *fiber);
void ms__trace_wake(struct lane *lane, struct fiber *fiber);

/* As ms_runtime_trace_start() and ms_runtime_trace_stop(). */
int ms__trace_start(ms_runtime *runtime, size_t capacity);
int ms__trace_stop(ms_runtime *runtime, FILE *stream);

/* trace_file.c. The first starts a trace if MSTASKS_TRACE asks for one, and the second writes it.
 */
void ms__trace_open_file(ms_runtime *runtime);
void ms__trace_finish_file(ms_runtime *runtime);

/* trace_json.c. The trace lasted from `began` to `ended`. */
void ms__trace_write(FILE *stream, const struct track *tracks, int64_t began, int64_t ended);

#endif
