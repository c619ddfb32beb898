/* The blocking pool, and the spare workers that stand in for tasks held in the kernel. */
#include "tests/support/harness.h"
#include "tests/support/process.h"

#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

static int fail_with_text(void *arg) {
    errno = ENOTTY;
    ms_fail_with(-EIO, arg, log_text);
    return ms_fail(-EIO, "disk %d", 3);
}

static int block_and_pass_on(void *arg) {
    const int result = ms_blocking(fail_with_text, arg);
    CHECK_EQ(errno, ENOTTY);
    CHECK_FAILURE(ms_last_failure(), -EIO, "disk 3");
    return result;
}

RUNTIME_TEST(a_blocking_error_comes_back_with_its_text_detail_and_errno) {
    CHECK_EQ(ms_run(test_runtime, block_and_pass_on, "released"), -EIO);
    CHECK_FAILURE(ms_last_failure(), -EIO, "disk 3");
    CHECK_TEXT(ms_last_failure()->detail, "released");
    CHECK_TEXT(events(), "");
    CHECK_EQ(ms_blocking(NULL, NULL), -EINVAL);
    CHECK_TEXT(events(), "released");
}

static int fault(void *arg) {
    MS_DEFER(log_text, arg);
    ms_fault("broken");
}

RUNTIME_TEST(a_blocking_function_can_fault) {
    CHECK_EQ(ms_blocking(fault, "cleaned"), MS_CRASHED);
    CHECK_FAILURE(ms_last_failure(), MS_CRASHED, "broken");
    CHECK_TEXT(events(), "cleaned");
}

static int outlast_the_cancel(void *arg) {
    (void)arg;
    SPIN_UNTIL(ms_is_cancelled());
    CHECK_EQ(ms_sleep(MS_FOREVER), MS_CANCELLED);
    return 42;
}

static int block_twice(void *arg) {
    CHECK_EQ(ms_blocking(outlast_the_cancel, arg), 42);
    return ms_blocking(outlast_the_cancel, arg);
}

RUNTIME_TEST(a_cancelled_caller_still_gets_the_result_and_the_function_sees_the_cancel) {
    CHECK_EQ(ms_with_timeout(ms_millis(1), block_twice, NULL), 42);
}

static int join_own_group(void *group) {
    return ms_group_join(group);
}

static int block_on_own_group(void *group) {
    return ms_blocking(join_own_group, group);
}

THREAD_TEST(a_blocking_function_cannot_join_what_its_caller_runs_under) {
    ms_group *group;
    REQUIRE_OK(ms_group_open(test_runtime, MS_FOREVER, &group));
    REQUIRE_OK(ms_group_try(group, block_on_own_group, group));
    CHECK_EQ(ms_group_wait(group), MS_CRASHED);
    CHECK_CONTAINS(ms_last_failure()->message, "would wait for itself");
}

/* Calls that stay in the kernel until they are let out. */
static struct {
    sem_t exit;
    unsigned inside, entered; /* atomic */
} kernel;

static int sit_in_kernel(void *most) {
    CHECK_LE(FETCH_ADD(&kernel.inside, 1) + 1, (uintptr_t)most);
    FETCH_ADD(&kernel.entered, 1);
    while (sem_wait(&kernel.exit)) continue;
    FETCH_SUB(&kernel.inside, 1);
    return MS_OK;
}

static int sit_on_the_pool(void *most) {
    return ms_blocking(sit_in_kernel, most);
}

static ms_group *start_sitters(const ms_runtime_options *options, ms_operation_fn sit,
                               unsigned count, uintptr_t most) {
    kernel.entered = 0;
    sem_init(&kernel.exit, 0, 0);
    if (options) start_test_runtime(options);
    ms_group *group;
    REQUIRE_OK(ms_group_open(test_runtime, MS_FOREVER, &group));
    for (unsigned i = 0; i < count; i++) REQUIRE_OK(ms_group_try(group, sit, (void *)most));
    WAIT_UNTIL(LOAD(&kernel.inside) == most);
    return group;
}

static void let_out(ms_group *group, unsigned count) {
    for (unsigned i = 0; i < count; i++) sem_post(&kernel.exit);
    CHECK_OK(ms_group_join(group));
    CHECK_EQ(LOAD(&kernel.entered), count);
}

static unsigned worker_threads(void) {
    ms_runtime_stats stats = MS_RUNTIME_STATS_INIT;
    REQUIRE_OK(ms_runtime_read_stats(test_runtime, &stats));
    return stats.workers + stats.spare_workers;
}

static int sleep_briefly(void *arg) {
    (void)arg;
    return ms_sleep(ms_millis(1));
}

TEST(the_pool_grows_to_its_limit_frees_the_worker_and_shrinks_again) {
    ms_runtime_options options = test_options(1);
    options.blocking_threads = 3;
    options.spare_workers = MS_NO_SPARE_WORKERS;
    ms_group *group = start_sitters(&options, sit_on_the_pool, 10, 3);
    CHECK_OK(ms_run(test_runtime, sleep_briefly, NULL));
    WAIT_UNTIL(threads_named("ms-blocking") >= 3);
    CHECK_EQ(threads_named("ms-blocking"), 3);
    let_out(group, 10);
    while (threads_named("ms-blocking") > 0) usleep(100000);
    let_out(start_sitters(NULL, sit_on_the_pool, 2, 2), 2);
}

TEST(every_idle_thread_of_the_pool_comes_for_a_burst_of_calls) {
    enum { THREADS = 6 };
    ms_runtime_options options = test_options(2);
    options.blocking_threads = THREADS;
    start_test_runtime(&options);
    for (size_t round = 0; round < scaled(300); round++) {
        const unsigned calls = THREADS - round % 3;
        let_out(start_sitters(NULL, sit_on_the_pool, calls, calls), calls);
    }
}

enum { DEFAULT_POOL_SIZE = 64 };

static int look_up_once_the_pool_is_full(void *barrier) {
    pthread_barrier_wait(barrier);
    ms_address address;
    size_t count;
    return ms_lookup("localhost", 80, MS_FOREVER, &address, 1, &count);
}

static int look_up_on_the_pool(void *barrier) {
    return ms_blocking(look_up_once_the_pool_is_full, barrier);
}

static int fill_the_pool_with_lookups(ms_group *group, void *barrier) {
    for (int i = 0; i < DEFAULT_POOL_SIZE; i++) {
        REQUIRE_OK(ms_group_try(group, look_up_on_the_pool, barrier));
    }
    return MS_OK;
}

TEST(lookups_from_every_thread_of_the_pool_do_not_wait_for_the_pool) {
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, DEFAULT_POOL_SIZE);
    CHECK_OK(ms_with_group(MS_FOREVER, fill_the_pool_with_lookups, &barrier));
    pthread_barrier_destroy(&barrier);
    stop_default_runtime();
}

TEST(tasks_in_the_kernel_stop_nothing_else_and_spares_are_reused) {
    for (unsigned workers = 1; workers <= 2; workers++) {
        const ms_runtime_options options = test_options(workers);
        start_test_runtime(&options);
        for (int round = 0; round < 3; round++) {
            ms_group *group = start_sitters(NULL, sit_in_kernel, 3, 3);
            CHECK_OK(ms_run(test_runtime, sleep_briefly, NULL));
            let_out(group, 3);
        }
        CHECK_LE(worker_threads(), workers + 2 * 3);
        CHECK_EQ(ms_runtime_workers(test_runtime), workers);
        stop_test_runtime();
    }
}

TEST(spares_stop_at_their_limit) {
    ms_runtime_options options = test_options(1);
    options.spare_workers = 2;
    ms_group *group = start_sitters(&options, sit_in_kernel, 5, 3);
    usleep(50000); /* time for one too many to show; the test cannot fail for being slow */
    let_out(group, 5);
    CHECK_EQ(worker_threads(), 3);
}

static int compute_a_while(void *arg) {
    (void)arg;
    const ms_mark start = ms_clock_mark();
    while (ms_clock_elapsed_since(start).ns < ms_millis(60).ns) continue;
    return MS_OK;
}

TEST_ON(a_task_that_computes_gets_no_spare, ONE_WORKER | FROM_THREAD) {
    CHECK_OK(ms_run(test_runtime, compute_a_while, NULL));
    CHECK_EQ(worker_threads(), 1);
}

static void *await_on_the_same_thread(void *completion) {
    const pid_t thread = gettid();
    log_event("began");
    CHECK_OK(ms_completion_await(completion, MS_FOREVER, NULL));
    CHECK_EQ(gettid(), thread);
    return NULL;
}

TEST(a_task_pinned_to_a_spare_goes_on_after_the_spare_is_no_longer_needed) {
    const ms_runtime_options options = test_options(1);
    ms_group *sitters = start_sitters(&options, sit_in_kernel, 1, 1);
    ms_completion *completion;
    REQUIRE_OK(ms_completion_create(&completion));
    MS_SCOPED(completion);
    ms_group *group;
    REQUIRE_OK(ms_group_open(test_runtime, MS_FOREVER, &group));
    ms_start_options pinned = MS_START_OPTIONS_INIT;
    pinned.pinned = true;
    REQUIRE_OK(ms_group_submit(group, &pinned, await_on_the_same_thread, completion, NULL));
    WAIT_UNTIL(has_event("began"));
    let_out(sitters, 1);
    for (int i = 0; i < 20; i++) CHECK_OK(ms_run(test_runtime, sleep_briefly, NULL));
    ms_completion_complete(completion, NULL);
    CHECK_OK(ms_group_join(group));
}
