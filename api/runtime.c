#include "api/runtime.h"

#include "executor/diagnostics.h"
#include "executor/inspect/trace.h"
#include "executor/owner.h"
#include "executor/unwind.h"
#include "lib/cpus.h"

#include <errno.h>
#include <sys/param.h>

_Static_assert(MS_MAX_WORKERS == MOST_WORKERS, "the header states the executor's limit");
_Static_assert(MS_MAX_STACK_SIZE == (size_t)1 << (SMALLEST_STACK_SHIFT + STACK_CLASSES - 1),
               "the header states the executor's limit");

static pthread_mutex_t default_mutex = PTHREAD_MUTEX_INITIALIZER;
static ms_runtime *default_runtime; /* atomic */

enum { DEFAULT_EXTRA_THREADS = 64 };

static bool are_valid(const ms_runtime_options *options) {
    return options->struct_size == sizeof *options && options->workers <= MS_MAX_WORKERS &&
           (options->spare_workers <= MOST_SPARES ||
            options->spare_workers == MS_NO_SPARE_WORKERS) &&
           options->stack_size <= MS_MAX_STACK_SIZE && options->close_warning.ns >= 0 &&
           options->time_limit.ns >= 0 && options->watchdog.ns >= 0 &&
           (unsigned)options->io_backend <= MS_IO_URING &&
           (options->clock == MS_CLOCK_SYSTEM || options->clock == MS_CLOCK_VIRTUAL) &&
           (!options->seed || (options->clock == MS_CLOCK_VIRTUAL && options->workers <= 1));
}

#define OR_DEFAULT(value, fallback) ((value) ? (value) : (fallback))

int ms__runtime_settings(const ms_runtime_options *options, struct runtime_settings *settings) {
    static const ms_runtime_options defaults = MS_RUNTIME_OPTIONS_INIT;
    if (!options) options = &defaults;
    if (!are_valid(options)) return -EINVAL;
    const bool is_virtual = options->clock == MS_CLOCK_VIRTUAL;
    const bool has_spares = !is_virtual && options->spare_workers != MS_NO_SPARE_WORKERS;
    *settings = (struct runtime_settings){
        .workers =
            OR_DEFAULT(options->workers, is_virtual ? 1 : MIN(ms__usable_cpus(), MS_MAX_WORKERS)),
        .spare_workers = has_spares ? OR_DEFAULT(options->spare_workers, DEFAULT_EXTRA_THREADS) : 0,
        .blocking_threads = OR_DEFAULT(options->blocking_threads, DEFAULT_EXTRA_THREADS),
        .clock = {.is_virtual = is_virtual, .epoch = options->epoch.unix_ns},
        .time_limit = options->time_limit.ns,
        .io_uring = !is_virtual && options->io_backend != MS_IO_EPOLL,
        .seed = options->seed,
        .stack_size = OR_DEFAULT(options->stack_size, (size_t)256 << 10),
        .close_warning = OR_DEFAULT(options->close_warning.ns, ms_seconds(30).ns),
        .watchdog = options->watchdog.ns,
        .diagnostics = options->diagnostics,
        .diagnostics_arg = options->diagnostics_arg,
    };
    return MS_OK;
}

int ms_runtime_create(const ms_runtime_options *options, ms_runtime **runtime) {
    struct runtime_settings settings;
    int error = runtime ? ms__runtime_settings(options, &settings) : -EINVAL;
    if (!error) error = ms__runtime_start(&settings, runtime);
    if (!error) ms__trace_open_file(*runtime);
    return error;
}

/* The child of a fork has none of the parent's threads. */
static void forget_default_runtime(void) {
    pthread_mutex_init(&default_mutex, NULL);
    default_runtime = NULL;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_default_runtime);
}

/* Most programs never destroy the default runtime. */
__attribute__((destructor)) static void finish_default_trace(void) {
    ms_runtime *runtime = LOAD(&default_runtime);
    if (runtime) ms__trace_finish_file(runtime);
}

ms_runtime *ms__started_default_runtime(void) {
    return LOAD(&default_runtime);
}

int ms_runtime_default(ms_runtime **runtime) {
    if (!runtime) return -EINVAL;
    *runtime = LOAD(&default_runtime);
    if (*runtime) return MS_OK;
    const int saved_errno = errno; /* a wait may be what starts it */
    pthread_mutex_lock(&default_mutex);
    *runtime = LOAD(&default_runtime);
    const int error = *runtime ? MS_OK : ms_runtime_create(NULL, runtime);
    STORE(&default_runtime, *runtime);
    pthread_mutex_unlock(&default_mutex);
    errno = saved_errno;
    return error;
}

void ms_runtime_destroy(ms_runtime *runtime) {
    if (!runtime) return;
    if (ms__runs_on(ms__current(), runtime)) {
        ms__misuse(runtime, __func__, "the caller runs on it, and would wait for itself");
        return;
    }
    ms_runtime *expected = runtime;
    CAS(&default_runtime, &expected, NULL);
    ms__runtime_stop(runtime);
}

unsigned ms_runtime_workers(ms_runtime *runtime) {
    return ms__runtime_resolve(&runtime) ? 0 : runtime->worker_count;
}

ms_mark ms_runtime_mark(ms_runtime *runtime) {
    return runtime ? (ms_mark){ms__clock_now(&runtime->timers.clock)} : ms_clock_mark();
}

int ms_runtime_advance(ms_runtime *runtime, ms_duration duration) {
    if (!runtime) runtime = ms__runtime_of(ms__current());
    if (!runtime || !runtime->timers.clock.is_virtual || duration.ns < 0) return -EINVAL;
    return ms__virtual_advance(runtime, duration.ns, __func__);
}
