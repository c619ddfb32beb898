#include "tests/checker/scenarios/stage.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

ms_runtime *runtime;

static void refuse_diagnostic(const char *line, void *arg) {
    (void)arg;
    convict(WRONG, "a diagnostic: %s", line);
}

void start_runtime(unsigned workers) {
    ms_runtime_options options = MS_RUNTIME_OPTIONS_INIT;
    options.workers = workers;
    options.spare_workers = MS_NO_SPARE_WORKERS;
    options.stack_size = 32 << 10;
    options.diagnostics = refuse_diagnostic;
    EXPECT_OK(ms_runtime_create(&options, &runtime));
}

ms_group *open_group(ms_duration timeout) {
    ms_group *group;
    EXPECT_OK(ms_group_open(runtime, timeout, &group));
    return group;
}

ms_scheduler *open_scheduler(const ms_scheduler_options *options) {
    ms_scheduler *scheduler;
    EXPECT_OK(ms_scheduler_open(runtime, options, &scheduler));
    return scheduler;
}

pthread_t spawn(void *(*body)(void *), void *arg) {
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, body, arg) == 0);
    return thread;
}

void join(pthread_t thread) {
    EXPECT(pthread_join(thread, NULL) == 0);
}

void raise_flag(uint32_t *flag) {
    STORE(flag, 1);
    syscall(SYS_futex, flag, FUTEX_WAKE_PRIVATE, MOST_THREADS, NULL);
}

void await_flag(uint32_t *flag) {
    while (!LOAD(flag)) syscall(SYS_futex, flag, FUTEX_WAIT_BITSET_PRIVATE, 0, NULL);
}

int count_run(void *runs) {
    ++*(int *)runs;
    return MS_OK;
}

int raise_flag_in_task(void *flag) {
    raise_flag(flag);
    return MS_OK;
}

int sleep_until_cancelled(void *unused) {
    (void)unused;
    EXPECT(ms_sleep(MS_FOREVER) == MS_CANCELLED);
    return MS_CANCELLED;
}
