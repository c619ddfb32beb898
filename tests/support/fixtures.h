/* Work, schedulers and groups that many suites need. */
#ifndef MS_TESTS_FIXTURES_H
#define MS_TESTS_FIXTURES_H

#include "tests/support/harness.h"

int succeed(void *unused);
int fail_with_eio(void *unused);
int crash(void *text);
int sleep_for(void *duration);
int sleep_forever(void *unused);
/* Both add 1 to an atomic unsigned. */
void increment(void *counter);
int count_run(void *counter);
/* Gives `value` back. */
void *identity(void *value);

/* A piece of work that follows a script and notes what happened to it. */
struct probe {
    /* The script, in this order. */
    bool parks;        /* sleeps until it is cancelled */
    bool gated;        /* passes `gate` */
    bool unwinds;      /* calls ms_check_cancelled() */
    const char *fault; /* faults with this text */
    const char *text;  /* gives `result` this text */
    int result;
    bool lingers; /* its cleanup takes a while, to catch a join that does not wait for it */

    struct gate gate;
    /* All atomic. `ends` counts finished cleanups. */
    unsigned runs, cancelled_runs, ends, releases, dones;
    ms_status done_status;
    ms_id done_id;
};

/* `arg` is a probe. */
int probe_operation(void *arg);
/* Its value is the probe. */
void *probe_task(void *probe);
void probe_action(void *probe);
/* The default options, with a `release` and an `on_done` that write to a probe. */
ms_start_options probe_options(void);
void await_runs(struct probe *probe, unsigned count);

/* The default options, with a reporter that logs "Failed(<message>)" or "Crashed(<message>)". */
ms_scheduler_options logging_options(void);
/* On `test_runtime`. NULL is logging_options(). */
ms_scheduler *open_scheduler(const ms_scheduler_options *options);
ms_scheduler *open_limited_scheduler(size_t limit);
ms_id schedule(ms_scheduler *scheduler, struct probe *probe);
/* Returns once the probe has begun. */
ms_id schedule_running(ms_scheduler *scheduler, struct probe *probe);
ms_id schedule_after(ms_scheduler *scheduler, ms_duration delay, struct probe *probe);
ms_id schedule_every(ms_scheduler *scheduler, ms_duration interval, struct probe *probe);
/* Waits until the operation is no longer Running. */
ms_status final_status(ms_scheduler *scheduler, ms_id id);

/* On `test_runtime`, with no timeout. */
ms_group *open_group(void);
ms_task *spawn(ms_group *group, struct probe *probe);
/* Returns once the probe has begun. */
ms_task *spawn_running(ms_group *group, struct probe *probe);

/* A group whose timeout has elapsed, after `probe`, which parks, began as its only task. */
ms_group *open_expired_group(struct probe *probe);
/* ms_group_join() and ms_group_close() as operations. */
int join_group(void *group);
int close_group(void *group);

/* Calls `operation` in a scope that is cancelled already, and gives its result. */
int run_cancelled(ms_operation_fn operation, void *arg);
/* Runs `operation` as a task and checks that it faults with a text that has `part`. */
#define CHECK_FAULTS(operation, arg, part)                                                         \
    (void)(CHECK_EQ(ms_run(test_runtime, operation, arg), MS_CRASHED) &&                           \
           CHECK_CONTAINS(ms_last_failure()->message, part))

/* The dump of `test_runtime`, for the caller to free. */
char *dump_text(void);
/* How many of its tasks and owners, folded or not, have `part` in their line. */
size_t count_in_dump(const char *part);
/* Waits until that many tasks are parked. */
void await_parked(size_t count);
/* Lets time pass, cancelled or not, so that a wrong event has its chance to happen. */
void pass_time(ms_duration duration);
/* Keeps the CPU meanwhile. */
void compute_for(ms_duration duration);

#endif
