/* The trace that an environment variable asks for. Its file is opened at once, so that a bad path
 * is told of early and a later chdir() does not move it. */
#include "executor/diagnostics.h"
#include "executor/inspect/trace.h"

#include <errno.h>
#include <stdlib.h>

#define TRACE_VARIABLE "MSTASKS_TRACE"

static unsigned files_named; /* atomic */

/* NULL, with errno set, if it cannot. */
static FILE *open_next(const char *path) {
    const unsigned number = FETCH_ADD(&files_named, 1) + 1;
    if (number == 1) return fopen(path, "we");
    char *suffixed;
    if (asprintf(&suffixed, "%s.%u", path, number) < 0) return NULL;
    FILE *file = fopen(suffixed, "we");
    free(suffixed);
    return file;
}

void ms__trace_open_file(ms_runtime *runtime) {
    const char *path = secure_getenv(TRACE_VARIABLE);
    if (!path || !*path) return;
    FILE *file = open_next(path);
    const int error = file ? ms__trace_start(runtime, 0) : -errno;
    if (error)
        ms__diagnose(runtime, TRACE_VARIABLE ": no trace goes to %s: %s", path, ms_strerror(error));
    STORE(&runtime->inspection.trace.file, file);
}

void ms__trace_finish_file(ms_runtime *runtime) {
    FILE *file = EXCHANGE(&runtime->inspection.trace.file, NULL);
    if (!file) return;
    int error = ms__trace_stop(runtime, file);
    if (fclose(file) && !error) error = -errno;
    if (!error) return;
    ms__diagnose(runtime, TRACE_VARIABLE ": the trace was not written: %s",
                 error == -EINVAL ? "it was not on" : ms_strerror(error));
}
