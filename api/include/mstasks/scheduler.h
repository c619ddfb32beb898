/** @file
 * Scheduler: immediate, delayed and repeating operations under one lifetime.
 *
 * A scheduler belongs to the scope that opens it. It is cancelled with that scope, after which it
 * admits nothing, and is closed when that scope ends. A bad argument gives MS_INVALID_INPUT, but an
 * options struct that did not start from its `_INIT` gives -EINVAL. */
#ifndef MS_SCHEDULER_H
#define MS_SCHEDULER_H

#include <mstasks/runtime.h>
#include <mstasks/start.h>

/** A scheduler, from ms_scheduler_open(). */
typedef struct ms_scheduler ms_scheduler;

/** Start from MS_SCHEDULER_OPTIONS_INIT. */
typedef struct {
    size_t struct_size; /**< Set by the initialiser. */
    /** The most unfinished operations, and the most queued reports. At least 1. */
    size_t limit;
    /** How many finished operations keep their status; the oldest leave first. An operation whose
     * id nobody was given takes no place. */
    size_t history_limit;
    /** How long a close lets operations finish before it cancels them. Negative faults. */
    ms_duration drain;
    /** Gets each error and fault, one at a time, in completion order, in a task that no
     * cancellation reaches. NULL: a line in the runtime's diagnostics. */
    void (*reporter)(const ms_failure *failure, void *arg);
    void *reporter_arg; /**< For `reporter`. */
    /** Belongs to the runtime, not to the scope that opens it. */
    bool detached;
    const char *name; /**< Copied. Shown in metrics and dumps, and in traces for unnamed tasks. */
} ms_scheduler_options;

/** The default options: no limits and no drain. */
#define MS_SCHEDULER_OPTIONS_INIT                                                                  \
    { sizeof(ms_scheduler_options), MS_UNBOUNDED, MS_UNBOUNDED, {0}, NULL, NULL, false, NULL }

/** How many of the operations ever accepted have each status, and how many were refused. */
typedef struct {
    uint64_t running;        /**< MS_STATUS_RUNNING. */
    uint64_t succeeded;      /**< MS_STATUS_SUCCEEDED. */
    uint64_t failed;         /**< MS_STATUS_FAILED. */
    uint64_t cancelled;      /**< MS_STATUS_CANCELLED. */
    uint64_t crashed;        /**< MS_STATUS_CRASHED. */
    uint64_t rejected;       /**< Starts and restarts with good arguments that were not admitted. */
    uint64_t queued_reports; /**< Not yet delivered, with the one that the reporter has now. */
} ms_scheduler_counts;

MS_BEGIN_DECLS

/** Opens a scheduler. `options` may be NULL. */
MS_MUST_USE int ms_scheduler_open(ms_runtime *runtime, const ms_scheduler_options *options,
                                  ms_scheduler **scheduler);

/** Runs `operation` as a task. `id` may be NULL; else it is stored before the operation can run.
 * It never waits and never checks the caller's cancellation.
 * @return MS_OK, MS_CLOSED, MS_FULL, MS_INVALID_INPUT or -ENOMEM. */
MS_MUST_USE int ms_scheduler_start(ms_scheduler *scheduler, ms_operation_fn operation, void *arg,
                                   ms_id *id);

/** As ms_scheduler_start(), once `delay`, which is zero or more, has passed. */
MS_MUST_USE int ms_scheduler_after(ms_scheduler *scheduler, ms_duration delay,
                                   ms_operation_fn operation, void *arg, ms_id *id);

/** As ms_scheduler_start(), again and again until an error, waiting `interval`, which is positive,
 * before each run. */
MS_MUST_USE int ms_scheduler_every(ms_scheduler *scheduler, ms_duration interval,
                                   ms_operation_fn operation, void *arg, ms_id *id);

/** The general form of start, after and every. `options` may be NULL. A wait for a free place ends
 * with MS_CANCELLED if the caller is cancelled. */
MS_MUST_USE int ms_scheduler_submit(ms_scheduler *scheduler, const ms_start_options *options,
                                    ms_operation_fn operation, void *arg, ms_id *id);

/** Cancels and joins a delayed or repeating operation, unless it has finished, and schedules it
 * anew under the id `fresh`, which may be NULL. It waits even if the caller is cancelled, and
 * faults if the caller runs under this scheduler.
 * @return As ms_scheduler_start(); MS_INVALID_INPUT if `id` is unknown or cannot restart. */
MS_MUST_USE int ms_scheduler_restart(ms_scheduler *scheduler, ms_id id, ms_id *fresh);

/** Cancels an operation without waiting for it. An unknown or finished id is ignored. */
void ms_scheduler_cancel(ms_scheduler *scheduler, ms_id id);

/** Cancels every operation accepted so far, without waiting. The scheduler stays open. */
void ms_scheduler_cancel_all(ms_scheduler *scheduler);

/** An operation's status. It stays readable after the close. */
ms_status ms_scheduler_status(ms_scheduler *scheduler, ms_id id);

/** Counts operations by status. The counts are exact when none is starting or finishing. */
ms_scheduler_counts ms_scheduler_count(ms_scheduler *scheduler);

/** Begins the close and returns at once. Operations and the reporter may call it. */
void ms_scheduler_shutdown(ms_scheduler *scheduler);

/** Calls `operation` in a scope that is cancelled when the scheduler stops admitting, so that an
 * idle connection need not sit out the drain. The caller need not run under the scheduler, but the
 * scheduler must not be destroyed until this has returned.
 * @return The operation's result, or MS_CLOSED if that is MS_CANCELLED only because of the drain.
 * Once the drain has begun it runs nothing and gives MS_CLOSED, or MS_CANCELLED if the caller is
 * cancelled. MS_INVALID_INPUT. */
MS_MUST_USE int ms_scheduler_until_drain(ms_scheduler *scheduler, ms_operation_fn operation,
                                         void *arg);

/** Stops admission, allows the drain, cancels what is left, and joins operations and reports. It
 * may be repeated, and may race with any call but destroy. A cancelled caller still waits. It
 * faults if the caller runs under this scheduler. */
int ms_scheduler_close(ms_scheduler *scheduler);

/** Closes, then frees. NULL is ignored. */
void ms_scheduler_destroy(ms_scheduler *scheduler);

MS_END_DECLS
#endif
