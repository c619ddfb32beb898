/* A failure that owns its text and its detail. */
#ifndef MS_EXECUTOR_FAILURE_H
#define MS_EXECUTOR_FAILURE_H

#include "executor/job.h"

#include <stdarg.h>

/* All zeros is no failure. */
struct failure {
    ms_failure view;
    char *text;           /* view.message, unless that is a fixed text */
    ms_action_fn release; /* for view.detail; NULL if that is borrowed */
};

/* NULL if memory has run out. */
MS_PRINTF(1, 0) char *ms__format(const char *format, va_list arguments);

/* A fault has no text of its own if memory had run out. */
static inline const char *ms__fault_text(const char *fault) {
    return fault ? fault : ms_strerror(MS_CRASHED);
}

/* The failure with this status and cause. It takes `text`, which may be NULL. */
struct failure ms__failure_make(ms_status status, int cause, char *text);

/* The failure for an error that `strand`'s code returned. It takes what ms_fail() gave that code,
 * unless the strand's `fail_count` is still `count_before`. */
struct failure ms__failure_of_error(struct strand *strand, int code, uint32_t count_before);

/* The failure for a call or a task that ended with anything but MS_OK. It takes the fault's text.
 */
struct failure ms__failure_of_call(struct strand *strand, const struct ending *ending,
                                   uint32_t count_before);

/* The same with the id, for a task. */
struct failure ms__failure_of_ending(struct strand *strand, ms_id id, struct ending *ending);

/* A copy that borrows the detail. */
struct failure ms__failure_copy(const ms_failure *view);

/* Frees what `failure` owns. The detail's release runs under `owner`, which may be NULL. */
void ms__failure_clear(struct failure *failure, struct owner *owner);

/* What ms_fail() and ms_fail_with() have given `code` so far, for them to add to. */
struct failure *ms__pending_failure(struct strand *strand, int code);

/* Moves `failure`, or NULL for a success, into the strand's last failure. */
void ms__set_last_failure(struct strand *strand, struct failure *failure);

/* Makes `result`, which has no text, the caller's last failure or success, and returns it. */
int ms__note_result(int result);

/* The same for how a call on `strand` ended. What ms_fail() gave its error since `count_before` is
 * only borrowed, so that it travels on if the caller returns that error too. */
int ms__note_ending(struct strand *strand, const struct ending *ending, bool cancelled,
                    uint32_t count_before);

/* Clears the strand's pending and last failures. */
void ms__forget_failures(struct strand *strand, struct owner *owner);

#endif
