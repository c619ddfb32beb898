/* Every scenario, with each call for one kind of resource failing in turn. It must give back an
 * error that was injected, or succeed, and must leave nothing behind. */
#include "tests/faults/scenario.h"

static enum resource failing;
static unsigned runs;

/* A sanitizer has time only for single failures. */
static bool sweep_both_ways(const struct scenario *scenario) {
    return sweep(scenario, failing, false, &runs) &&
           (instrumented() || sweep(scenario, failing, true, &runs));
}

static void sweep_all(enum resource resource) {
    failing = resource;
    runs = 0;
    for_each_scenario(sweep_both_ways);
    printf("%u runs with a failure\n", runs);
    CHECK(runs > 0);
}

TEST(any_allocation_may_fail) {
    sweep_all(ALLOCATION);
}

TEST(any_pooled_record_may_be_refused) {
    sweep_all(RECORD);
}

TEST(any_mapping_may_fail) {
    sweep_all(MAPPING);
}

TEST(any_thread_may_fail_to_start) {
    sweep_all(THREAD);
}

TEST(any_system_call_may_fail) {
    sweep_all(SYSTEM_CALL);
}

/* The task holds the only worker in the kernel until another, which needs a spare, has run. */
static int block_in_kernel(void *barrier) {
    pthread_barrier_wait(barrier);
    return MS_OK;
}

TEST(a_spare_worker_that_could_not_start_is_tried_again) {
    const struct holdings before = holdings();
    const ms_runtime_options options = test_options(1);
    start_test_runtime(&options);
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    ms_group *group = open_group();
    begin_injection((struct plan){THREAD, 1, false});
    for (int i = 0; i < 2; i++) CHECK_OK(ms_group_try(group, block_in_kernel, &barrier));
    CHECK_OK(ms_group_join(group));
    CHECK(failed_call() != NULL);
    end_injection();
    stop_test_runtime();
    pthread_barrier_destroy(&barrier);
    check_no_leak(before);
}
