/* Starting runtimes, and looking into one. */
#include "tests/faults/scenario.h"

#include <mstasks/inspect.h>

SCENARIO(runtime, ON_VIRTUAL_CLOCK) {
    ms_runtime_options options = MS_RUNTIME_OPTIONS_INIT;
    options.workers = 3;
    options.watchdog = ms_hours(1);
    ms_runtime *runtime = NULL;
    TRY(ms_runtime_create(&options, &runtime));
    MS_SCOPED(runtime);
    return cause_of(ms_run(runtime, succeed, NULL));
}

/* It reads the affinity mask and the cgroup's files. */
SCENARIO(default_runtime, ON_PLAIN_THREAD) {
    stop_test_runtime();
    TRY(ms_runtime_default(&test_runtime));
    return cause_of(ms_run(NULL, succeed, NULL));
}

static int look_into_runtime(FILE *stream) {
    ms_scheduler_options options = MS_SCHEDULER_OPTIONS_INIT;
    options.name = "watched";
    ms_scheduler *scheduler = NULL;
    TRY(ms_runtime_trace_start(NULL, 64));
    TRY(ms_scheduler_open(NULL, &options, &scheduler));
    MS_SCOPED(scheduler);
    for (int i = 0; i < 2; i++) TRY(ms_scheduler_start(scheduler, sleep_forever, NULL, NULL));
    ms_yield_now();
    TRY(ms_runtime_read_stats(NULL, &(ms_runtime_stats)MS_RUNTIME_STATS_INIT));
    TRY(ms_runtime_write_metrics(NULL, stream));
    ms_runtime_dump(NULL, stream);
    TRY(ms_runtime_request_dump(test_runtime));
    return ms_runtime_trace_stop(NULL, stream);
}

SCENARIO(inspection, WITH_IO_URING) {
    static char text[1 << 16];
    FILE *stream = fmemopen(text, sizeof text, "w");
    if (!stream) return -errno;
    MS_DEFER(fclose, stream);
    TRY(look_into_runtime(stream));
    CHECK_CONTAINS(text, "watched");
    return MS_OK;
}
