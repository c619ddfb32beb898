/** @file
 * Options for ms_scheduler_submit() and ms_group_submit(). */
#ifndef MS_START_H
#define MS_START_H

#include <mstasks/time.h>

/** No limit. */
#define MS_UNBOUNDED SIZE_MAX

/** Start from MS_START_OPTIONS_INIT. The callbacks run shielded and may wait; a fault in one goes
 * to the diagnostics. */
typedef struct {
    size_t struct_size; /**< Set by the initialiser. */
    const char *name;   /**< Copied. Shown in dumps, traces and diagnostics. */
    size_t stack_size;  /**< 0: the runtime's. */
    bool pinned;        /**< The task stays on the thread where it begins. */
    /** Scheduler only: the wait before the first run. 0 with an interval: one interval. */
    ms_duration delay;
    /** Scheduler only: the wait between runs. 0: it runs once. */
    ms_duration interval;
    /** How long to wait for a free place before giving MS_FULL. */
    ms_duration admission_wait;
    /** Gets `arg` exactly once for each accepted start, whether or not the task ran, after
     * `on_done`. For an operation that can restart, that is when its last id leaves the history or
     * the scheduler closes. */
    ms_action_fn release;
    /** Group only: gets the task's value if no join handed it out. */
    ms_action_fn release_result;
    /** Called once for each id, after its status is final. */
    void (*on_done)(ms_id id, ms_status status, void *arg);
} ms_start_options;

/** The default options. */
#define MS_START_OPTIONS_INIT                                                                      \
    { sizeof(ms_start_options), NULL, 0, false, {0}, {0}, {0}, NULL, NULL, NULL }

#endif
