/* Which ready task runs, and where. */
#include "tests/support/fixtures.h"

#include <fcntl.h>
#include <unistd.h>

struct batch {
    ms_group *group;
    ms_scheduler *scheduler;
    size_t size;
    unsigned runs; /* atomic */
};

static void *start_batch(void *arg) {
    struct batch *batch = arg;
    for (size_t i = 0; i < batch->size; i++) {
        CHECK_OK(ms_group_try(batch->group, count_run, &batch->runs));
        CHECK_OK(ms_scheduler_start(batch->scheduler, count_run, &batch->runs, NULL));
    }
    return NULL;
}

SERIAL_TEST(a_yield_or_an_empty_sleep_lets_every_ready_task_run_first) {
    struct batch batch = {open_group(), open_scheduler(NULL), 0, 0};
    MS_SCOPED(batch.group);
    MS_SCOPED(batch.scheduler);
    for (batch.size = 1; batch.size < 10000; batch.size *= 9) {
        for (int way = 0; way < 3; way++) {
            batch.runs = 0;
            start_batch(&batch);
            run_on_threads(1, start_batch, &batch);
            if (way == 0) ms_yield_now();
            if (way > 0) CHECK_OK(ms_sleep(ms_nanos(1 - way)));
            CHECK_EQ(batch.runs, 4 * batch.size);
        }
    }
}

static int log_and_yield(void *name) {
    for (int i = 0; i < 3; i++) {
        log_text(name);
        ms_yield_now();
    }
    return MS_OK;
}

SERIAL_TEST(yielding_tasks_take_turns) {
    ms_group *group = open_group();
    MS_SCOPED(group);
    CHECK_OK(ms_group_try(group, log_and_yield, "b"));
    CHECK_OK(ms_group_try(group, log_and_yield, "c"));
    log_and_yield("a");
    CHECK_TEXT(events(), "a b c a b c a b c");
}

static int spin_until_all_have_come(void *arrivals) {
    increment(arrivals);
    SPIN_UNTIL(LOAD((unsigned *)arrivals) == test_workers);
    return MS_OK;
}

RUNTIME_TEST(every_worker_takes_part) {
    for (int round = 0; round < 10; round++) {
        unsigned arrivals = 0;
        ms_group *group = open_group();
        MS_SCOPED(group);
        for (unsigned i = 0; i < test_workers; i++) {
            CHECK_OK(ms_group_try(group, spin_until_all_have_come, &arrivals));
        }
        CHECK_OK(ms_group_join(group));
    }
}

TEST_ON(an_idle_worker_takes_from_one_that_has_had_its_queues_to_itself,
        SEVERAL_WORKERS | FROM_TASK | NO_SPARES) {
    ms_group *group = open_group();
    MS_SCOPED(group);
    struct probe child = {0};
    for (unsigned round = 1; round <= 5; round++) {
        for (int i = 0; i < 5000; i++) CHECK_OK(ms_run(NULL, succeed, NULL));
        spawn(group, &child);
        SPIN_UNTIL(LOAD(&child.ends) == round);
    }
}

TEST_ON(an_idle_worker_runs_what_a_computing_task_started_or_woke,
        SEVERAL_WORKERS | FROM_TASK | NO_SPARES) {
    ms_group *group = open_group();
    MS_SCOPED(group);
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    struct probe child = {0};
    struct probe sleeper = {.parks = true};
    for (unsigned round = 1; round <= 50; round++) {
        spawn(group, &child);
        SPIN_UNTIL(LOAD(&child.ends) == round);
        const ms_id id = schedule(scheduler, &sleeper);
        SPIN_UNTIL(count_in_dump("is parked"));
        ms_scheduler_cancel(scheduler, id);
        SPIN_UNTIL(LOAD(&sleeper.ends) == round);
    }
}

static int start_a_child_and_read(ms_group *group, void *descriptor) {
    unsigned runs = 0;
    CHECK_OK(ms_group_try(group, count_run, &runs));
    log_event("reading");
    char byte;
    CHECK_EQ(read(*(int *)descriptor, &byte, 1), 1);
    return ms_group_join(group);
}

static int sit_in_read(void *descriptor) {
    return ms_with_group(MS_FOREVER, start_a_child_and_read, descriptor);
}

RUNTIME_TEST(timers_and_tasks_go_on_while_one_task_sits_in_read) {
    int ends[2];
    REQUIRE_OK(pipe2(ends, O_CLOEXEC));
    MS_DEFER_CLOSE(ends[0]);
    MS_DEFER_CLOSE(ends[1]);
    ms_group *group = open_group();
    MS_SCOPED(group);
    CHECK_OK(ms_group_try(group, sit_in_read, &ends[0]));
    WAIT_UNTIL(has_event("reading"));
    for (int i = 0; i < 20; i++) CHECK_OK(ms_run(test_runtime, sleep_for, &(ms_duration){100000}));
    CHECK_EQ(write(ends[1], "", 1), 1);
    CHECK_OK(ms_group_join(group));
}

struct chain {
    ms_group *group;
    bool stop; /* atomic */
};

static int start_a_successor(void *arg) {
    struct chain *chain = arg;
    return LOAD(&chain->stop) ? MS_OK : ms_group_try(chain->group, start_a_successor, chain);
}

static int sleep_then_stop(void *chain) {
    CHECK_OK(ms_sleep(ms_micros(200)));
    ms_yield_now();
    STORE(&((struct chain *)chain)->stop, true);
    return MS_OK;
}

RUNTIME_TEST(endless_chains_of_new_tasks_starve_no_older_injected_or_woken_one) {
    struct chain chain = {open_group(), false};
    MS_SCOPED(chain.group);
    if (test_in_task) CHECK_OK(ms_group_try(chain.group, sleep_then_stop, &chain));
    for (unsigned i = 0; i < test_workers; i++) start_a_successor(&chain);
    if (!test_in_task) CHECK_OK(ms_group_try(chain.group, sleep_then_stop, &chain));
    CHECK_OK(ms_group_wait(chain.group));
}

TASK_TEST(a_joiners_stack_carries_no_unrelated_task_that_wants_its_lock) {
    struct probe wants_the_lock = {.gated = true};
    struct probe child = {.lingers = true};
    ms_group *unrelated = open_group();
    MS_SCOPED(unrelated);
    ms_group *group = open_group();
    MS_SCOPED(group);
    spawn(unrelated, &wants_the_lock);
    ms_task *task = spawn(group, &child);
    spawn(unrelated, &wants_the_lock);
    CHECK_OK(ms_task_join(task, NULL));
    spawn(unrelated, &wants_the_lock);
    CHECK_OK(ms_parallel_invoke(probe_action, &child, probe_action, &child));
    CHECK_OK(ms_group_join(group));
    gate_open(&wants_the_lock.gate);
    CHECK_OK(ms_group_join(unrelated));
}

static int clobber_errno(void *unused) {
    errno = EPERM;
    return succeed(unused);
}

static int keep_errno_and_registers(void *numbers) {
    const int number = 1000 + FETCH_ADD((int *)numbers, 1);
    double sum = 0;
    for (int i = 0; i < 40; i++) {
        errno = number;
        if (i % 4 == 0) ms_yield_now();
        if (i % 4 == 1) CHECK_OK(ms_sleep(ms_micros(10)));
        if (i % 4 == 2) CHECK_OK(ms_run(test_runtime, clobber_errno, NULL));
        if (i % 4 == 3) CHECK_EQ(ms_with_timeout(ms_micros(10), sleep_forever, NULL), MS_TIMEOUT);
        CHECK_EQ(errno, number);
        CHECK(close(-1) == -1 && errno == EBADF);
        sum += number / 2.0;
    }
    CHECK(sum == 20.0 * number);
    return MS_OK;
}

RUNTIME_TEST(errno_follows_a_task_across_waits_and_threads) {
    int numbers = 0;
    ms_group *group = open_group();
    MS_SCOPED(group);
    for (int i = 0; i < 32; i++) CHECK_OK(ms_group_try(group, keep_errno_and_registers, &numbers));
    keep_errno_and_registers(&numbers);
    CHECK_OK(ms_group_join(group));
}

static int count_leaves(void *count);

static int start_ten(ms_group *group, void *arg) {
    unsigned *count = arg;
    unsigned counts[10];
    for (int i = 0; i < 10; i++) {
        counts[i] = *count / 10;
        CHECK_OK(ms_group_try(group, count_leaves, &counts[i]));
    }
    const int result = ms_group_join(group);
    *count = 0;
    for (int i = 0; i < 10; i++) *count += counts[i];
    return result;
}

static int count_leaves(void *count) {
    return *(unsigned *)count == 1 ? MS_OK : ms_with_group(MS_FOREVER, start_ten, count);
}

RUNTIME_TEST(a_tree_of_groups_runs_every_leaf) {
    const unsigned leaves = instrumented() ? 1000 : 100000;
    unsigned count = leaves;
    CHECK_OK(ms_run(test_runtime, count_leaves, &count));
    CHECK_EQ(count, leaves);
}
