/* The public calls for dumps and traces. */
#include "api/runtime.h"
#include "executor/inspect/dump.h"
#include "executor/inspect/trace.h"

#include <errno.h>
#include <mstasks/inspect.h>

_Static_assert(sizeof(struct event) == 96 && TRACE_DEFAULT_EVENTS == 65536,
               "the header states the size of a trace");

void ms_runtime_dump(ms_runtime *runtime, FILE *stream) {
    if (stream && ms__runtime_resolve(&runtime) == MS_OK) ms__dump(runtime, NULL, stream);
}

int ms_runtime_request_dump(ms_runtime *runtime) {
    if (!runtime) runtime = ms__runtime_of(ms__current());
    if (!runtime) runtime = ms__started_default_runtime();
    if (!runtime || runtime->timers.clock.is_virtual) return -EINVAL;
    ms__request_dump(runtime);
    return MS_OK;
}

int ms_runtime_trace_start(ms_runtime *runtime, size_t events) {
    const int error = ms__runtime_resolve(&runtime);
    return error ? error : ms__trace_start(runtime, events);
}

int ms_runtime_trace_stop(ms_runtime *runtime, FILE *stream) {
    const int error = ms__runtime_resolve(&runtime);
    return error ? error : ms__trace_stop(runtime, stream);
}
