/** @file
 * A runtime: worker threads and a timer thread. A process may have several.
 *
 * Where a call takes a runtime, NULL means the calling task's, or on a plain thread the default
 * runtime, which starts on first use. */
#ifndef MS_RUNTIME_H
#define MS_RUNTIME_H

#include <mstasks/time.h>
#include <stdio.h>

/** A runtime, from ms_runtime_create() or ms_runtime_default(). */
typedef struct ms_runtime ms_runtime;

/** Where a runtime's time comes from. */
typedef enum {
    MS_CLOCK_SYSTEM,  /**< The kernel's clocks. */
    MS_CLOCK_VIRTUAL, /**< A clock for tests, which jumps to each timer instead of waiting. */
} ms_clock_kind;

/** How a runtime does its socket I/O. */
typedef enum {
    MS_IO_FASTEST, /**< MS_IO_URING. */
    MS_IO_EPOLL,   /**< One system call for each receive and send. */
    MS_IO_URING,   /**< Receives and sends in batches. Where that cannot be had, MS_IO_EPOLL. */
} ms_io_backend;

/** The most workers, and the most spare ones, that one runtime may have. */
#define MS_MAX_WORKERS 1024
/** For `spare_workers`: start none. */
#define MS_NO_SPARE_WORKERS (~0U)
/** The largest stack that a task may ask for. Sizes round up to a power of two, 32 KiB at least. */
#define MS_MAX_STACK_SIZE ((size_t)1 << 30)

/** Start from MS_RUNTIME_OPTIONS_INIT. */
typedef struct {
    size_t struct_size; /**< Set by the initialiser. */
    unsigned workers; /**< 0: the CPUs that the affinity mask and the cgroup quota allow, or 1 under
                         the virtual clock. */
    size_t stack_size;         /**< For each task. 0: 256 KiB. */
    unsigned blocking_threads; /**< The most threads that blocking calls may start. 0: 64. */
    ms_clock_kind clock;       /**< MS_CLOCK_SYSTEM by default. */
    ms_instant epoch;          /**< Where the virtual clock starts. */
    uint64_t seed; /**< If not 0, the virtual clock runs ready tasks in an order drawn from it. It
                      needs one worker. */
    /** Gets one line at a time, with no newline, from any thread. It must not call the library.
     * NULL: standard error. */
    void (*diagnostics)(const char *line, void *arg);
    void *diagnostics_arg; /**< For `diagnostics`. */
    /** A close that has waited this long lists the tasks that it waits for. 0: 30 seconds. */
    ms_duration close_warning;
    /** The most workers that may start to stand in for those that tasks hold in the kernel. 0: 64.
     * None start under the virtual clock. */
    unsigned spare_workers;
    /** When the virtual clock would pass this, the work is cancelled and whoever waits for it gets
     * MS_TIME_LIMIT. 0: that happens after 20 million jumps instead. MS_FOREVER: never. */
    ms_duration time_limit;
    ms_io_backend io_backend; /**< See ms_runtime_io_backend(). */
    /** A task that holds a worker for this long, in real time, is named in the diagnostics, once
     * for each such stretch. 0: nothing watches. */
    ms_duration watchdog;
} ms_runtime_options;

/* clang-format off */
/** The default options. */
#define MS_RUNTIME_OPTIONS_INIT \
    {sizeof(ms_runtime_options), 0, 0, 0, MS_CLOCK_SYSTEM, {0}, 0, NULL, NULL, {0}, 0, {0}, \
     MS_IO_FASTEST, {0}}
/* clang-format on */

MS_BEGIN_DECLS

/** Starts a runtime. `options` may be NULL.
 * @return MS_OK, -EINVAL, -ENOMEM, or -EAGAIN if a thread could not be started. */
MS_MUST_USE int ms_runtime_create(const ms_runtime_options *options, ms_runtime **runtime);

/** Gives the default runtime, starting it if need be. Destroy it only once no thread uses it; the
 * next use then starts another.
 * @return As ms_runtime_create(). */
MS_MUST_USE int ms_runtime_default(ms_runtime **runtime);

/** Cancels and joins all work, then frees the runtime with its threads and whatever groups and
 * schedulers it still has. NULL is ignored. It faults if the caller runs on this runtime. */
void ms_runtime_destroy(ms_runtime *runtime);

/** The number of workers, or 0 if `runtime` is NULL and the default one cannot start. */
unsigned ms_runtime_workers(ms_runtime *runtime);

/** Stores the back end in use. It is MS_IO_EPOLL if that was asked for, under the virtual clock, in
 * a build without liburing, and where the kernel refuses io_uring. Finding out may run a task.
 * @return MS_OK, an error of ms_run(), or -EMFILE. */
MS_MUST_USE int ms_runtime_io_backend(ms_runtime *runtime, ms_io_backend *backend);

/** That runtime's monotonic clock, from any thread. */
ms_mark ms_runtime_mark(ms_runtime *runtime);

/** Moves a virtual clock on by `duration`, running everything that falls due up to and at its end.
 * Zero runs what is ready. MS_FOREVER runs until no timer is left.
 * @return MS_OK, MS_TIME_LIMIT, MS_CANCELLED, or -EINVAL, also for the system clock. */
MS_MUST_USE int ms_runtime_advance(ms_runtime *runtime, ms_duration duration);

/** Runs `operation` as a task, which is cancelled with the caller, and waits for it.
 * @return The operation's result; MS_CRASHED after a fault; MS_CANCELLED if it was cancelled before
 * it began or unwound; -EINVAL or -ENOMEM. ms_last_failure() tells more. */
MS_MUST_USE int ms_run(ms_runtime *runtime, ms_operation_fn operation, void *arg);

MS_END_DECLS
#endif
