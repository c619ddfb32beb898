/* The public macros, in code that is both standard C11 and C++. */
#include <sys/mman.h>
#include <sys/mount.h>

#include <mstasks.h>
#include <stdlib.h>

static const ms_duration interval = MS_MILLIS_INIT(1);
static const ms_duration forever = MS_FOREVER_INIT;

static void set_to_one(void *number) {
    *(int *)number = 1;
}

static int fork_and_fail(void *unused) {
    int halves[2] = {0, 0};
    MS_DEFER(free, unused);
    MS_DEFER_CLOSE(-1);
    errno = EDOM;
    if (ms_sleep(interval) != MS_OK || errno != EDOM) return -1;
    if (ms_parallel_invoke(set_to_one, &halves[0], set_to_one, &halves[1]) != MS_OK) return -1;
    return ms_fail(halves[0] + halves[1], "%s", "as planned");
}

static int run_scheduled(ms_runtime *runtime) {
    ms_scheduler_options scheduler_options = MS_SCHEDULER_OPTIONS_INIT;
    const ms_start_options start_options = MS_START_OPTIONS_INIT;
    ms_scheduler *scheduler = NULL;
    scheduler_options.drain = MS_FOREVER;
    if (ms_scheduler_open(runtime, &scheduler_options, &scheduler) != MS_OK) return 0;
    MS_SCOPED(scheduler);
    return ms_scheduler_submit(scheduler, &start_options, fork_and_fail, NULL, NULL) == MS_OK &&
           ms_scheduler_close(scheduler) == MS_OK && ms_scheduler_count(scheduler).failed == 1;
}

int main(void) {
    const ms_runtime_options options = MS_RUNTIME_OPTIONS_INIT;
    ms_runtime *runtime = NULL;
    ms_group *group = NULL;
    if (ms_runtime_create(&options, &runtime) != MS_OK) return 1;
    MS_SCOPED(runtime);
    if (ms_group_open(runtime, forever, &group) != MS_OK) return 1;
    MS_SCOPED(group);
    if (ms_group_try(group, fork_and_fail, NULL) != MS_OK) return 1;
    return ms_group_join(group) == 2 && run_scheduled(runtime) ? 0 : 1;
}
