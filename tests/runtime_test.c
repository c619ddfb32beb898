/* Creating, choosing and destroying runtimes. */
#include "tests/support/fixtures.h"
#include "tests/support/process.h"

#include <malloc.h>

static int count_workers(void *count) {
    *(unsigned *)count = ms_runtime_workers(NULL);
    return MS_OK;
}

static int count_workers_of_a_child(void *count) {
    return ms_run(NULL, count_workers, count);
}

THREAD_TEST(null_means_the_calling_tasks_runtime) {
    unsigned count = 0;
    CHECK_EQ(ms_runtime_workers(test_runtime), test_workers);
    CHECK_OK(ms_run(test_runtime, count_workers_of_a_child, &count));
    CHECK_EQ(count, test_workers);
}

static void *get_default(void *first) {
    ms_runtime *runtime = NULL;
    ms_runtime *expected = NULL;
    CHECK_OK(ms_runtime_default(&runtime));
    CHECK(CAS((ms_runtime **)first, &expected, runtime) || expected == runtime);
    return NULL;
}

TEST(the_default_runtime_starts_once_on_first_use_and_again_after_its_destruction) {
    for (int i = 0; i < 3; i++) {
        ms_runtime *runtime = NULL;
        run_on_threads(4, get_default, &runtime);
        unsigned count = 0;
        CHECK_OK(ms_run(NULL, count_workers, &count));
        CHECK_EQ(count, ms_runtime_workers(runtime));
        CHECK_EQ(threads_named("ms-worker-"), count);
        ms_runtime_destroy(runtime);
        WAIT_UNTIL(threads_named("ms-") == 0);
    }
}

TEST(clocks_sleeps_and_yields_on_a_plain_thread_start_nothing) {
    stop_default_runtime();
    WAIT_UNTIL(threads_named("ms-") == 0);
    CHECK_GE(ms_clock_elapsed_since(ms_clock_mark()).ns, 0);
    CHECK_GE(ms_clock_now().unix_ns, 0);
    CHECK_OK(ms_sleep(ms_micros(1)));
    ms_yield_now();
    CHECK_EQ(threads_named("ms-"), 0);
}

TEST(many_more_workers_than_cpus_work) {
    unsigned runs = 0;
    const ms_runtime_options options = test_options(130);
    start_test_runtime(&options);
    ms_group *group = open_group();
    MS_SCOPED(group);
    for (int i = 0; i < 2000; i++) CHECK_OK(ms_group_try(group, count_run, &runs));
    CHECK_OK(ms_group_join(group));
    CHECK_EQ(runs, 2000);
}

static ms_runtime *create_other(void) {
    const ms_runtime_options options = test_options(3);
    ms_runtime *other = NULL;
    REQUIRE_OK(ms_runtime_create(&options, &other));
    return other;
}

static int sleep_on(void *runtime) {
    return ms_run(runtime, sleep_forever, NULL);
}

RUNTIME_TEST(a_task_may_own_wait_for_and_cancel_work_on_another_runtime) {
    ms_runtime *other = create_other();
    MS_SCOPED(other);
    unsigned count = 0;
    for (int i = 0; i < 50; i++) CHECK_OK(ms_run(other, count_workers, &count));
    CHECK_EQ(count, 3);
    CHECK_EQ(ms_with_timeout(ms_millis(1), sleep_on, other), MS_TIMEOUT);
}

static int hold_the_worker(void *gate) {
    increment(&((struct gate *)gate)->arrivals);
    SPIN_UNTIL(LOAD(&((struct gate *)gate)->open));
    return MS_OK;
}

RUNTIME_TEST(a_jammed_or_destroyed_runtime_does_not_affect_another) {
    struct gate jam = {0};
    struct probe bystander = {.parks = true};
    ms_group *group = open_group();
    MS_SCOPED(group);
    spawn_running(group, &bystander);
    ms_runtime *other = create_other();
    ms_group *jammed = NULL;
    REQUIRE_OK(ms_group_open(other, MS_FOREVER, &jammed));
    for (int i = 0; i < 3; i++) CHECK_OK(ms_group_try(jammed, hold_the_worker, &jam));
    gate_await_arrivals(&jam, 3);
    CHECK_OK(ms_run(test_runtime, sleep_for, &(ms_duration){100000}));
    gate_open(&jam);
    ms_runtime_destroy(other);
    CHECK_OK(ms_run(test_runtime, succeed, NULL));
    CHECK_EQ(LOAD(&bystander.ends), 0);
}

/* Leaves work of every kind behind, and destroys the runtime. */
static void abandon_work(void) {
    struct probe running = {.parks = true, .lingers = true};
    struct probe waiting = {0};
    ms_scheduler_options options = logging_options();
    options.drain = MS_FOREVER;
    ms_scheduler *scheduler = open_scheduler(&options);
    schedule_running(scheduler, &running);
    ms_start_options later = probe_options();
    later.delay = ms_hours(1);
    later.name = "later";
    CHECK_OK(ms_scheduler_submit(scheduler, &later, probe_operation, &waiting, NULL));
    spawn_running(open_group(), &running);
    ms_group *failed = NULL;
    REQUIRE_OK(ms_group_open(test_runtime, ms_hours(1), &failed));
    spawn(failed, &running);
    ms_group_fail(failed, ms_fail(-EIO, "text"));
    stop_test_runtime();
    CHECK_EQ(running.ends, running.runs);
    CHECK_EQ(waiting.runs, 0);
    CHECK_EQ(waiting.releases, 1);
}

THREAD_TEST(destroy_cancels_and_joins_all_that_is_left_with_no_drain) {
    abandon_work();
}

static void live_and_die(void) {
    const ms_runtime_options options = test_options(3);
    start_test_runtime(&options);
    abandon_work();
}

static void check_nothing_remains(void) {
    /* The C library keeps arenas and thread stacks for reuse. */
    mallopt(M_ARENA_MAX, 1); /* NOLINT(concurrency-mt-unsafe): this child has one thread */
    for (int i = 0; i < 3; i++) live_and_die();
    const int64_t mapped = mapped_bytes();
    const size_t descriptors = open_descriptors();
    for (int i = 0; i < 20; i++) live_and_die();
    CHECK_LE(mapped_bytes() - mapped, 1 << 20); /* one slab is twice this */
    CHECK_EQ(open_descriptors(), descriptors);
    WAIT_UNTIL(threads_named("ms-") == 0);
}

TEST(destroy_frees_every_thread_and_mapping) {
    if (instrumented()) SKIP("the sanitizers' own mappings grow; LeakSanitizer checks the heap");
    pass_in_child(check_nothing_remains);
}

static int destroy_runtime(void *runtime) {
    ms_runtime_destroy(runtime);
    return MS_OK;
}

RUNTIME_TEST(a_task_that_destroys_its_own_runtime_faults) {
    CHECK_FAULTS(destroy_runtime, test_runtime, "ms_runtime_destroy");
}

static int destroy_from(void *other_runtime) {
    CHECK_EQ(ms_run(other_runtime, destroy_runtime, test_runtime), MS_CRASHED);
    return MS_OK;
}

RUNTIME_TEST(a_descendant_on_another_runtime_cannot_destroy_it_either) {
    ms_runtime *other = create_other();
    MS_SCOPED(other);
    CHECK_OK(ms_run(test_runtime, destroy_from, other));
}

THREAD_TEST(destroy_logs_a_fault_that_nobody_observed) {
    ms_group *group = open_group();
    CHECK_OK(ms_group_try(group, crash, "unobserved"));
    WAIT_UNTIL(ms_group_failure(group));
    stop_test_runtime();
    CHECK_EQ(diagnostics_with("unobserved"), 1);
}

static void count_line(const char *line, void *lines) {
    CHECK_CONTAINS(line, "boom");
    ++*(unsigned *)lines;
}

TEST(the_diagnostics_callback_gets_its_argument_and_one_line_at_a_time) {
    unsigned lines = 0;
    ms_runtime_options options = test_options(4);
    options.diagnostics = count_line;
    options.diagnostics_arg = &lines;
    start_test_runtime(&options);
    ms_scheduler_options draining = MS_SCHEDULER_OPTIONS_INIT;
    draining.drain = MS_FOREVER;
    ms_scheduler *scheduler = open_scheduler(&draining);
    for (int i = 0; i < 500; i++) CHECK_OK(ms_scheduler_start(scheduler, crash, "boom", NULL));
    ms_scheduler_destroy(scheduler);
    CHECK_EQ(lines, 500);
}

static int wait_in_run(void *unused) {
    return ms_run(NULL, sleep_forever, unused);
}

THREAD_TEST(a_dump_has_a_line_for_each_task_that_has_begun) {
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    CHECK_OK(ms_scheduler_after(scheduler, ms_hours(1), succeed, NULL, NULL));
    ms_id id = 0;
    CHECK_OK(ms_scheduler_start(scheduler, wait_in_run, NULL, &id));
    await_parked(2);
    char line[64];
    snprintf(line, sizeof line, "task %ju \"\" is parked in ms_run ", (uintmax_t)id);
    CHECK_EQ(count_in_dump(line), 1);
    CHECK_EQ(count_in_dump("parked in ms_sleep,"), 1);
    CHECK_EQ(count_in_dump("task "), 2);
}
