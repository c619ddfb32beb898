/* A kernel without guard regions, as before Linux 6.13, and one that refuses membarrier. */
#include "tests/faults/scenario.h"

#include "tests/model/trial.h"

#include <signal.h>
#include <stdlib.h>

static void refuse(struct refusals chosen) {
    stop_test_runtime();
    refusals = chosen;
    const ms_runtime_options options = trial_options(2);
    start_test_runtime(&options);
}

static unsigned runs;

static bool sweep_mappings(const struct scenario *scenario) {
    return scenario->place == ON_VIRTUAL_CLOCK ? sweep(scenario, MAPPING, false, &runs) : true;
}

TEST(without_guard_regions_any_mprotect_may_fail) {
    refusals = (struct refusals){.guard_regions = true};
    for_each_scenario(sweep_mappings);
    CHECK(runs > 0);
}

static int recurse(void *outer) {
    volatile char frame[256] = {*(char *)outer};
    return frame[0] ? recurse((void *)frame) + frame[0] : 0;
}

static void overflow_a_stack(void) {
    refuse((struct refusals){.guard_regions = true});
    CHECK_OK(ms_run(test_runtime, recurse, &(char){1}));
}

TEST(without_guard_regions_an_overflow_still_names_its_task) {
    if (instrumented()) SKIP("a sanitizer or emulator has its own way with stacks");
    (void)signal(SIGSEGV, SIG_DFL);
    const struct child child = run_in_child(overflow_a_stack);
    CHECK_EQ(child.signal, SIGSEGV);
    CHECK_CONTAINS(child.output, "stack overflow in task");
}

static size_t most_mappings(void) {
    char text[32] = "";
    FILE *file = fopen("/proc/sys/vm/max_map_count", "re");
    REQUIRE(file && fgets(text, sizeof text, file));
    (void)fclose(file);
    return strtoul(text, NULL, 10);
}

static int count_and_park(void *counter) {
    increment(counter);
    return ms_sleep(ms_hours(1));
}

/* Gives how many were parked when one got no stack. */
static unsigned park_until_refused(void) {
    unsigned parked = 0;
    ms_group *group = open_group();
    MS_SCOPED(group);
    for (unsigned started = 1; !ms_group_failure(group); started++) {
        const int result = ms_group_try(group, count_and_park, &parked);
        if (result != MS_OK) ms_group_fail(group, result);
        if (started % 100 == 0) WAIT_UNTIL(LOAD(&parked) == started || ms_group_failure(group));
    }
    CHECK_EQ(cause_of(ms_group_join(group)), -ENOMEM);
    CHECK_TEXT(ms_last_failure()->message, "Cannot allocate memory");
    return parked;
}

TEST(without_guard_regions_tasks_get_stacks_up_to_half_the_limit_on_mappings) {
    enum { OTHER_MAPPINGS = 400 };
    if (instrumented()) SKIP("a sanitizer or emulator needs mappings of its own");
    const size_t most = most_mappings();
    if (most > 1 << 17) SKIP("vm.max_map_count is too high to reach");
    const struct holdings before = holdings();
    refusals = (struct refusals){.guard_regions = true};
    const ms_runtime_options options = test_options(2);
    start_test_runtime(&options);
    for (int round = 0; round < 2; round++) {
        const unsigned parked = park_until_refused();
        printf("%u tasks were parked\n", parked);
        CHECK_GE(parked, (most - OTHER_MAPPINGS) / 2);
        CHECK_LE(parked, most / 2);
    }
    stop_test_runtime();
    reset_logs(); /* of the other tasks that got no stack */
    check_no_leak(before);
}

struct descent {
    unsigned depth;
    unsigned *halves_run; /* atomic */
    bool keeps_forking;
};

static bool have_all_run(const struct descent *descent) {
    if (descent->keeps_forking)
        CHECK_OK(ms_parallel_invoke(increment, &(unsigned){0}, increment, &(unsigned){0}));
    return LOAD(descent->halves_run) == descent->depth;
}

/* The innermost first half holds its worker until every second half has run elsewhere. */
static void descend(void *arg) {
    enum { DEPTH = 12 };
    const struct descent *descent = arg;
    if (descent->depth == DEPTH) {
        SPIN_UNTIL(have_all_run(descent));
        return;
    }
    struct descent next = {descent->depth + 1, descent->halves_run, descent->keeps_forking};
    CHECK_OK(ms_parallel_invoke(descend, &next, increment, descent->halves_run));
}

static int descend_from_the_top(void *keeps_forking) {
    descend(&(struct descent){0, &(unsigned){0}, *(bool *)keeps_forking});
    return MS_OK;
}

TEST(without_membarrier_an_idle_worker_still_takes_the_deepest_forks) {
    refuse((struct refusals){.membarrier = true});
    for (int round = 0; round < 20; round++) {
        CHECK_OK(ms_run(test_runtime, descend_from_the_top, &(bool){false}));
    }
}

static int run_many_small_tasks(void *unused) {
    for (int i = 0; i < 5000; i++) CHECK_OK(ms_run(NULL, succeed, unused));
    return MS_OK;
}

static int lose_membarrier_and_go_on(ms_group *group, void *unused) {
    run_many_small_tasks(unused);
    STORE(&refusals.membarrier, true);
    for (int i = 0; i < 8; i++) CHECK_OK(ms_group_try(group, run_many_small_tasks, unused));
    return MS_OK;
}

static int lose_membarrier(void *unused) {
    return ms_with_group(MS_FOREVER, lose_membarrier_and_go_on, unused);
}

TEST(a_sandbox_that_forbids_membarrier_later_loses_no_task) {
    refuse((struct refusals){0});
    CHECK_OK(ms_run(test_runtime, lose_membarrier, NULL));
}

TEST(after_membarrier_is_lost_a_task_that_goes_on_forking_shares_its_deepest_forks) {
    refuse((struct refusals){0});
    STORE(&refusals.membarrier, true);
    CHECK_OK(ms_run(test_runtime, descend_from_the_top, &(bool){true}));
}

TEST(without_either_random_programs_keep_the_invariants) {
    refuse((struct refusals){.guard_regions = true, .membarrier = true});
    for (uint64_t seed = 10 + scaled(50); seed && try_on_threads(test_runtime, seed);) seed--;
}
