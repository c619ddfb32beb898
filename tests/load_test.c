/* Large numbers of tasks and timers, and the memory that they take. //tests:full_load_test runs the
 * full numbers, and this suite a fraction. */
#include "tests/support/fixtures.h"
#include "tests/support/process.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef FULL_LOAD
#define LOAD_OF(full, quick) (allow_seconds(600), scaled(full))
#else
#define LOAD_OF(full, quick) scaled(quick)
#endif

/* Caches, slabs that are partly used, and queues. */
enum { SLACK_BYTES = 8 << 20 };

THREAD_TEST(no_single_submission_is_lost_as_the_workers_go_to_sleep) {
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    uint64_t random = 1;
    unsigned runs = 0;
    const size_t count = LOAD_OF(1000000 / 3 + 1, 2000);
    for (unsigned i = 1; i <= count; i++) {
        REQUIRE_OK(ms_scheduler_start(scheduler, count_run, &runs, NULL));
        for (const ms_mark start = ms_clock_mark(); LOAD(&runs) < i;) {
            if (ms_clock_elapsed_since(start).ns > 100000) usleep(1);
        }
        compute_for(ms_nanos((int64_t)(next_random(&random) % 15000)));
    }
}

struct flood {
    ms_group *group;
    ms_scheduler *scheduler;
    size_t each;
    unsigned began, finished, runs; /* atomic */
};

static int flood_the_queues(void *arg) {
    struct flood *flood = arg;
    increment(&flood->began);
    SPIN_UNTIL(LOAD(&flood->began) == test_workers);
    for (size_t i = 0; i < flood->each; i++) {
        REQUIRE_OK(i % 2 ? ms_group_try(flood->group, count_run, &flood->runs)
                         : ms_scheduler_start(flood->scheduler, count_run, &flood->runs, NULL));
    }
    CHECK_EQ(LOAD(&flood->runs), 0);
    increment(&flood->finished);
    SPIN_UNTIL(LOAD(&flood->finished) == test_workers);
    return MS_OK;
}

TEST_ON(every_worker_may_start_a_flood_of_tasks_before_any_runs,
        ANY_WORKERS | FROM_THREAD | NO_SPARES) {
    struct flood flood = {open_group(), open_scheduler(NULL),
                          .each = LOAD_OF(1000000, 20000) + 5000};
    MS_SCOPED(flood.group);
    MS_SCOPED(flood.scheduler);
    for (unsigned i = 0; i < test_workers; i++)
        CHECK_OK(ms_group_try(flood.group, flood_the_queues, &flood));
    CHECK_OK(ms_group_wait(flood.group));
    WAIT_UNTIL(ms_scheduler_count(flood.scheduler).running == 0);
    CHECK_EQ(flood.runs, flood.each * test_workers);
}

static int64_t memory_in_use(void) {
    malloc_trim(0);
    return resident_bytes();
}

/* A sanitizer's memory is not the library's, so there a test only exercises the code. */
#define CHECK_GROWTH(before, most)                                                                 \
    (void)(instrumented() || CHECK_LE(memory_in_use() - (before), most))

TEST_ON(timers_armed_and_cancelled_in_turn_use_constant_memory,
        TWO_WORKERS | FROM_TASK | FROM_THREAD) {
    ms_scheduler_options options = logging_options();
    options.history_limit = 0;
    ms_scheduler *scheduler = open_scheduler(&options);
    MS_SCOPED(scheduler);
    struct probe probe = {0};
    const int64_t before = memory_in_use();
    for (size_t i = LOAD_OF(10000000, 600000); i; i--) {
        ms_scheduler_cancel(scheduler, schedule_after(scheduler, ms_hours(1), &probe));
        if (i % 8 == 0) CHECK_OK(ms_with_timeout(ms_hours(1), succeed, NULL));
        /* A timer thread that the kernel keeps off the CPU frees nothing. */
        if (i % 20000 == 0) CHECK_OK(ms_run(test_runtime, sleep_for, &(ms_duration){10000}));
    }
    CHECK_GROWTH(before, SLACK_BYTES);
}

TEST_ON(a_delayed_operation_takes_at_most_128_bytes, TWO_WORKERS | FROM_THREAD) {
    const size_t count = LOAD_OF(4000000, 400000);
    struct probe probe = {0};
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    const int64_t before = memory_in_use();
    for (size_t i = 0; i < count; i++) schedule_after(scheduler, ms_hours(1), &probe);
    CHECK_GROWTH(before, 128 * count);
}

static bool guards_cost_no_mapping(void) {
    enum { GUARD_INSTALL = 102 };
    void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const bool installed = madvise(page, 1, GUARD_INSTALL) == 0;
    munmap(page, 1);
    return installed;
}

static int count_and_park(void *counter) {
    increment(counter);
    return ms_sleep(ms_hours(1));
}

static void park_tasks(ms_group *group, size_t count) {
    unsigned parked = 0;
    for (size_t i = 1; i <= count; i++) {
        REQUIRE_OK(ms_group_try(group, count_and_park, &parked));
        if (i % 1000 == 0 || i == count) WAIT_UNTIL(LOAD(&parked) == i || ms_group_failure(group));
    }
    REQUIRE(ms_group_failure(group) == NULL);
}

TEST_ON(a_parked_task_takes_at_most_4_6_kib, TWO_WORKERS | FROM_THREAD) {
    if (getpagesize() != 4096) SKIP("the figure is for pages of 4 KiB");
    const size_t count = LOAD_OF(1000000, 10000);
    if (count > 20000 && !guards_cost_no_mapping()) SKIP("that many tasks need Linux 6.13");
    ms_group *group = open_group();
    MS_SCOPED(group);
    park_tasks(group, scaled(3000)); /* the runtime's queues are not the tasks' cost */
    const int64_t before = memory_in_use();
    park_tasks(group, count);
    CHECK_GROWTH(before, 4710 * count);
}

/* Runs operations a thousand at a time, and gives the bytes that each has left behind. */
static double history_bytes(bool restartable, bool with_id) {
    const size_t count = LOAD_OF(4000, 400) * 1000;
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    int64_t before = 0;
    for (size_t i = 1; i <= count + 10000; i++) {
        ms_id *id = with_id ? &(ms_id){0} : NULL;
        REQUIRE_OK(restartable ? ms_scheduler_after(scheduler, ms_nanos(0), succeed, NULL, id)
                               : ms_scheduler_start(scheduler, succeed, NULL, id));
        if (i % 1000 == 0) WAIT_UNTIL(ms_scheduler_count(scheduler).running == 0);
        if (i == 10000) before = memory_in_use();
    }
    return (double)(memory_in_use() - before) / (double)count;
}

SERIAL_TEST(history_takes_a_byte_for_a_start_48_if_restartable_and_none_without_an_id) {
    if (instrumented()) SKIP("a sanitizer's memory is not the library's");
    CHECK_LE(100 * history_bytes(false, false), 25);
    CHECK_LE(100 * history_bytes(true, false), 25);
    CHECK_LE(100 * history_bytes(false, true), 150);
    CHECK_LE(history_bytes(true, true), 48);
}

TEST_ON(a_finished_task_whose_handle_is_not_held_takes_no_memory, TWO_WORKERS | FROM_TASK) {
    ms_group *group = open_group();
    MS_SCOPED(group);
    CHECK_OK(ms_group_set_limit(group, 1000));
    const int64_t before = memory_in_use();
    for (size_t i = LOAD_OF(10000000, 400000); i; i--) {
        ms_task *task = NULL;
        REQUIRE_OK(ms_group_start(group, identity, NULL, i % 2 ? &task : NULL));
        ms_task_release(task);
    }
    CHECK_GROWTH(before, SLACK_BYTES);
}
