/* What the run queues hold, and how a layer above describes its tasks. */
#ifndef MS_EXECUTOR_JOB_H
#define MS_EXECUTOR_JOB_H

#include "lib/backlog.h"

#include <mstasks/types.h>

struct fiber;
struct strand;
struct task;

/* Every kind of task is a struct of at most this size that starts with a struct task. */
enum { TASK_RECORD_SIZE = 64 };

/* A task that has not begun, or a fiber that can go on. */
struct job {
    struct link link;
    const struct role *role; /* NULL for a fiber */
};

/* Work for the timer thread itself. `ring` must not wait or call users' code. */
struct alarm {
    void (*ring)(struct alarm *alarm);
};

struct traits {
    const char *name;
    unsigned stack_class;
    bool pinned;
};

struct task {
    struct job job;
    struct traits *traits; /* NULL: the defaults */
    ms_id id;
};

/* A task that is a program's function. */
struct call_task {
    struct task task;
    union {
        ms_task_fn function;
        ms_operation_fn operation;
        void *value; /* that the function has returned */
    };
    void *arg;
};

struct ending {
    int result; /* of `run` if it RETURNED; else MS_CANCELLED, MS_CRASHED or -ENOMEM */
    enum __attribute__((packed)) way_to_end { RETURNED, UNWOUND, FAULTED, NO_STACK } how;
    bool cancelled; /* the task's scope was cancelled when it ended */
    char *fault;    /* if FAULTED: the text, or NULL if memory ran out; `finish` frees it */
};

/* Whether a cancel is all that there is to say of it. */
static inline bool ms__was_cut_short(const struct ending *ending) {
    return ending->cancelled && (ending->result == MS_OK || ending->result == MS_CANCELLED);
}

/* What tasks of one kind and one owner have in common. */
struct role {
    /* The task holds one count of it until `finish` has returned. NULL: `run` sets the scope's
     * parent, and nothing is counted. */
    struct owner *owner;
    /* On the task's own stack and in its own scope. It may wait and fault. NULL for a call_task
     * that sheds its record and calls `function`, unless it is cancelled. */
    int (*run)(struct task *task, struct fiber *fiber);
    /* After the cleanups, exactly once, even if `run` was never called, unless that has called
     * ms__shed_record(). The record is its to free or to submit again. It calls users' code only
     * through ms__guard(). */
    void (*finish)(struct task *task, struct strand *strand, struct ending *ending);
    /* Optional. Fetches what the task will need beside its record, which is in the cache. */
    void (*prefetch)(const struct task *task);
};

/* The `run` of a role that does its work in `finish`. */
int ms__run_nothing(struct task *task, struct fiber *fiber);

#endif
