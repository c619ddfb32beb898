/** @file
 * Errors that carry a text or a detail, and faults. */
#ifndef MS_FAILURE_H
#define MS_FAILURE_H

#include <mstasks/types.h>

MS_BEGIN_DECLS

/** Gives an error a text: `return ms_fail(-EIO, "disk %d", n);`. The text travels with the error
 * if the operation returns that same code.
 * @return `code`. */
MS_PRINTF(2, 3) int ms_fail(int code, const char *format, ...);

/** Gives an error a detail, beside any text that ms_fail() gave the same code. `release`, unless
 * NULL, gets the detail exactly once: after the reporter, when the group is destroyed, or when an
 * operation ends with another result. One that ms_run() or ms_with_group() hands to its caller
 * lasts until ms_last_failure() moves on; out of any other `ms_with_` call it travels on with the
 * error.
 * @return `code`. */
int ms_fail_with(int code, void *detail, ms_action_fn release);

/** Why the caller's last join, or last call that runs a function of yours, failed; NULL if it
 * succeeded. Those are ms_run(), the `ms_with_` calls, ms_shielded(), ms_blocking(),
 * ms_scheduler_until_drain(), ms_sync_wait(), ms_explore(), and on a plain thread fork-join. It is
 * valid until the next such call or ms_runtime_io_backend(). After a join, `detail` is valid until
 * the group is destroyed. */
const ms_failure *ms_last_failure(void);

/** Ends the calling task as Crashed, after running its cleanups. No C++ destructor runs. On a plain
 * thread it unwinds to the outermost `ms_with_` call, which returns MS_CRASHED; outside any, it
 * writes the text to standard error and aborts. */
MS_PRINTF(1, 2) __attribute__((noreturn)) void ms_fault(const char *format, ...);

MS_END_DECLS
#endif
