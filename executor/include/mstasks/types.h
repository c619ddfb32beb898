/** @file
 * The words that every part of the library shares: results, callbacks, ids and failures. */
#ifndef MS_TYPES_H
#define MS_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define MS_BEGIN_DECLS _Pragma("GCC visibility push(default)") extern "C" {
#define MS_END_DECLS                                                                               \
    }                                                                                              \
    _Pragma("GCC visibility pop")
#else
#define MS_BEGIN_DECLS _Pragma("GCC visibility push(default)")
#define MS_END_DECLS _Pragma("GCC visibility pop")
#endif
#define MS_MUST_USE __attribute__((warn_unused_result))
#define MS_PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))

/** A call returns MS_OK, a negated errno or one of these. */
enum {
    MS_OK = 0,                /**< Success. */
    MS_CLOSED = -5001,        /**< The scheduler is closing or closed. */
    MS_FULL = -5002,          /**< The limit on unfinished work is reached. */
    MS_INVALID_INPUT = -5003, /**< A Scheduler call got a bad argument. */
    MS_TIMEOUT = -5004,       /**< A scope's or a group's own timeout elapsed. */
    MS_CANCELLED = -5005,     /**< The caller, or the work it waited for, was cancelled. */
    MS_CRASHED = -5006,       /**< A fault ended the work, or a plain thread misused a call. */
    MS_END_OF_STREAM = -5007, /**< Nothing more will come. */
    MS_WRITE_ZERO = -5008,    /**< A send of some bytes wrote none. */
    MS_DEADLOCK = -5009,      /**< Under the virtual clock, nothing can ever wake the caller. */
    MS_TIME_LIMIT = -5010,    /**< The virtual clock reached its limit. */
};

/** Names an operation or a task: unique in the process, never 0 and never reused. */
typedef uint64_t ms_id;

/** Work that can fail: any result but MS_OK is an error. */
typedef int (*ms_operation_fn)(void *arg);
/** Work that gives a value. */
typedef void *(*ms_task_fn)(void *arg);
/** Work that gives nothing. */
typedef void (*ms_action_fn)(void *arg);

/** The current or final state of an operation or a task. */
typedef enum {
    MS_STATUS_UNKNOWN,   /**< Not this scheduler's id, or no longer in its history. */
    MS_STATUS_RUNNING,   /**< Accepted and not finished; it may be waiting for its time. */
    MS_STATUS_SUCCEEDED, /**< It returned MS_OK, or a value. */
    MS_STATUS_FAILED,    /**< It returned an error. */
    MS_STATUS_CANCELLED, /**< It was cancelled before it finished. */
    MS_STATUS_CRASHED,   /**< It faulted, or no stack could be had for it. */
} ms_status;

/** Why some work did not succeed. */
typedef struct {
    ms_status status; /**< FAILED, CRASHED, or CANCELLED (cause is MS_CANCELLED or MS_TIMEOUT). */
    ms_id operation;  /**< The work that failed; 0 if no single task is the cause. */
    int cause;        /**< The error as it was returned; MS_CRASHED for a fault. */
    const char *message; /**< The text of ms_fault() or ms_fail(), else ms_strerror(cause). */
    void *detail;        /**< From ms_fail_with(), else NULL. */
} ms_failure;

MS_BEGIN_DECLS

/** The fixed text for any result. It is never NULL and never needs freeing. */
const char *ms_strerror(int code);

MS_END_DECLS
#endif
