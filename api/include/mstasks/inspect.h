/** @file
 * Looking into a running program: statistics, a dump of its tasks, and a trace.
 *
 * Every call is safe on a busy runtime, which goes on meanwhile. */
#ifndef MS_INSPECT_H
#define MS_INSPECT_H

#include <mstasks/runtime.h>

/** The number of buckets in `timer_lateness`. */
#define MS_LATENESS_BUCKETS 8

/** A runtime's statistics. Start from MS_RUNTIME_STATS_INIT. Each figure is read at a moment of its
 * own, so they add up only while nothing runs. */
typedef struct {
    size_t struct_size;        /**< Set by the initialiser. */
    unsigned workers;          /**< As ms_runtime_workers(). */
    unsigned spare_workers;    /**< That have started, on duty or not. */
    unsigned blocking_threads; /**< In the blocking pool now. */
    uint64_t blocking_queued;  /**< Blocking calls that wait for a thread. */

    uint64_t tasks_running; /**< On a worker now. */
    /** In a run queue, begun or not. A delayed operation is in none until it is due. */
    uint64_t tasks_ready;
    uint64_t tasks_parked;   /**< Waiting for something. */
    uint64_t tasks_injected; /**< Of the ready ones, those from other threads that no worker has. */
    uint64_t deepest_queue;  /**< The most ready tasks that one worker has. */

    /** Ever. Each run of a repeating operation counts, and so does a fork that was queued. */
    uint64_t tasks_begun;
    uint64_t tasks_finished; /**< Ever, however they ended. */
    uint64_t parks;          /**< How often a task has left its worker to wait. */
    uint64_t wakes;          /**< How often one has become ready again. */
    uint64_t steals;         /**< Tasks that one worker has taken from another. */
    uint64_t sleeps;         /**< How often a worker has gone to sleep. */
    ms_duration busy_time;   /**< Of all workers: real time not spent searching or asleep. */

    uint64_t stacks_in_use; /**< By tasks that have begun and not finished. */
    uint64_t stacks_idle;   /**< Kept for the next tasks. */

    uint64_t timers_fired;            /**< Ever, the library's own included. */
    ms_duration total_timer_lateness; /**< From each one's deadline to its firing. */
    /** Bucket `i` counts the timers that no earlier one has and that were at most 16 * 4^i
     * microseconds late. The last has the rest. */
    uint64_t timer_lateness[MS_LATENESS_BUCKETS];
} ms_runtime_stats;

/* clang-format off */
/** Statistics that are ready to be filled in. */
#define MS_RUNTIME_STATS_INIT \
    {sizeof(ms_runtime_stats), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, {0}, 0, 0, 0, {0}, {0}}
/* clang-format on */

MS_BEGIN_DECLS

/** Fills in `stats`. A scheduler's own figures come from ms_scheduler_count().
 * @return MS_OK, -EINVAL, or an error of ms_runtime_default(). */
MS_MUST_USE int ms_runtime_read_stats(ms_runtime *runtime, ms_runtime_stats *stats);

/** Writes the statistics, with each worker's and each scheduler's, in Prometheus's text format, and
 * flushes `stream`.
 * @return MS_OK, -EINVAL, -ENOMEM, -EIO if the stream has failed, or an error of
 * ms_runtime_default(). */
MS_MUST_USE int ms_runtime_write_metrics(ms_runtime *runtime, FILE *stream);

/** Writes the tree of owners and of the tasks that have begun: each task's name, state and age, and
 * for a parked one what it waits for and its backtrace. Identical siblings fold into a count. A
 * NULL stream is ignored. It is not for a signal handler: see ms_runtime_request_dump(). */
void ms_runtime_dump(ms_runtime *runtime, FILE *stream);

/** Has a thread of the library write a dump to the runtime's diagnostics, even if every worker is
 * stuck. It is safe in a signal handler, and so does not start the default runtime.
 * @return MS_OK, or -EINVAL if there is no runtime or its clock is virtual. */
int ms_runtime_request_dump(ms_runtime *runtime);

/** Begins to record which task each worker runs, and who wakes whom. Each thread keeps its newest
 * `events`, at 96 bytes each; 0 means 65536.
 * @return MS_OK, -EALREADY, -ENOMEM, or an error of ms_runtime_default(). */
MS_MUST_USE int ms_runtime_trace_start(ms_runtime *runtime, size_t events);

/** Ends the trace, writes it as JSON that Perfetto opens, and flushes `stream`. If that is NULL,
 * the trace is dropped.
 * @return MS_OK, -EINVAL if none is on, -EIO if the stream has failed, or an error of
 * ms_runtime_default(). */
MS_MUST_USE int ms_runtime_trace_stop(ms_runtime *runtime, FILE *stream);

MS_END_DECLS
#endif
