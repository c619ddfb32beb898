/* TaskGroup: starting, joining and handles. */
#include "tests/support/fixtures.h"

RUNTIME_TEST(start_does_not_wait_and_a_join_gives_the_value) {
    struct probe probe = {.gated = true, .lingers = true};
    ms_group *group = open_group();
    MS_SCOPED(group);
    ms_task *task = spawn_running(group, &probe);
    gate_open(&probe.gate);
    for (int i = 0; i < 2; i++) {
        void *value = NULL;
        CHECK_OK(ms_task_join(task, &value));
        CHECK(value == &probe);
        CHECK_EQ(probe.ends, 1);
    }
    CHECK_OK(ms_task_join(task, NULL));
    CHECK(ms_last_failure() == NULL);
}

RUNTIME_TEST(tasks_of_a_group_run_concurrently_and_join_waits_for_their_cleanups) {
    struct probe probe = {.gated = true, .lingers = true};
    ms_group *group = open_group();
    MS_SCOPED(group);
    for (int i = 0; i < 20; i++) CHECK_OK(ms_group_start(group, probe_task, &probe, NULL));
    gate_await_arrivals(&probe.gate, 20);
    gate_open(&probe.gate);
    CHECK_OK(ms_group_join(group));
    CHECK_EQ(probe.ends, 20);
    CHECK_OK(ms_group_join(group));
    CHECK(ms_group_failure(group) == NULL);
}

RUNTIME_TEST(an_empty_group_joins_with_ok) {
    const ms_duration timeouts[] = {MS_FOREVER, ms_nanos(1), ms_nanos(0)};
    for (size_t i = 0; i < COUNT_OF(timeouts); i++) {
        ms_group *group = NULL;
        REQUIRE_OK(ms_group_open(test_runtime, timeouts[i], &group));
        MS_SCOPED(group);
        CHECK_OK(ms_group_join(group));
    }
}

RUNTIME_TEST(a_value_that_looks_like_an_error_cancels_nobody_and_its_join_leaves_the_group_open) {
    struct probe sibling = {.gated = true};
    ms_group *group = open_group();
    MS_SCOPED(group);
    spawn(group, &sibling);
    const intptr_t values[] = {0, -EIO, MS_CRASHED, MS_CANCELLED};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        ms_task *task = NULL;
        void *value = &sibling;
        CHECK_OK(ms_group_start(group, identity, (void *)values[i], &task));
        CHECK_OK(ms_task_join(task, &value));
        CHECK_EQ((intptr_t)value, values[i]);
    }
    gate_open(&sibling.gate);
    CHECK_OK(ms_group_join(group));
    CHECK_EQ(sibling.cancelled_runs, 0);
}

static int start_one(void *group) {
    return ms_group_start(group, identity, NULL, NULL);
}

static int try_one(void *group) {
    return ms_group_try(group, succeed, NULL);
}

RUNTIME_TEST(starting_after_a_join_wait_or_close_faults) {
    int (*const seals[])(ms_group *) = {ms_group_join, ms_group_wait, ms_group_close};
    for (size_t i = 0; i < COUNT_OF(seals); i++) {
        ms_group *group = open_group();
        MS_SCOPED(group);
        CHECK_OK(seals[i](group));
        CHECK_FAULTS(start_one, group, "ms_group_start");
        CHECK_FAULTS(try_one, group, "ms_group_try");
    }
}

THREAD_TEST(a_misuse_on_a_plain_thread_writes_one_line_and_gives_crashed) {
    struct probe probe = {0};
    const ms_start_options options = probe_options();
    ms_group *group = open_group();
    CHECK_OK(ms_group_join(group));
    CHECK_EQ(ms_group_submit(group, &options, probe_task, &probe, NULL), MS_CRASHED);
    ms_group_destroy(group);
    CHECK_EQ(diagnostics_with("ms_group_submit"), 1);
    CHECK_EQ(probe.runs + probe.dones + probe.releases, 0);
}

static int start_once_joined(void *group) {
    WAIT_UNTIL(count_in_dump("parked in ms_group_join"));
    return start_one(group);
}

TASK_TEST(join_seals_the_group_against_its_own_tasks_too) {
    ms_group *group = open_group();
    MS_SCOPED(group);
    CHECK_OK(ms_group_try(group, start_once_joined, group));
    CHECK_EQ(ms_group_join(group), MS_CRASHED);
}

struct crawl {
    ms_group *group;
    unsigned visits; /* atomic */
};

static int visit(void *arg) {
    struct crawl *crawl = arg;
    if (FETCH_ADD(&crawl->visits, 1) >= 500) return MS_OK;
    CHECK_OK(ms_group_try(crawl->group, visit, crawl));
    return ms_group_try(crawl->group, visit, crawl);
}

RUNTIME_TEST(wait_lets_tasks_start_siblings_until_none_is_left) {
    struct crawl crawl = {open_group(), 0};
    MS_SCOPED(crawl.group);
    CHECK_OK(ms_group_try(crawl.group, visit, &crawl));
    CHECK_OK(ms_group_wait(crawl.group));
    CHECK_EQ(crawl.visits, 1001);
}

static int wait_for_group(void *group) {
    return ms_group_wait(group);
}

static int destroy_group(void *group) {
    ms_group_destroy(group);
    return MS_OK;
}

static int join_a_sibling(void *group) {
    ms_task *task = NULL;
    CHECK_OK(ms_group_start(group, identity, NULL, &task));
    return ms_task_join(task, NULL);
}

static int take_next(void *group) {
    return ms_group_next(group, &(ms_task *){NULL});
}

struct descent {
    ms_operation_fn operation;
    ms_group *group;
    int depth;
};

/* Goes down through tasks and every kind of scope, and passes a fault back up. */
static int descend(void *arg) {
    struct descent *descent = arg;
    const int depth = descent->depth--;
    if (depth == 0) return descent->operation(descent->group);
    if (depth % 3 == 1) return ms_shielded(descend, descent);
    if (depth % 3 == 2) return ms_with_timeout(ms_hours(1), descend, descent);
    CHECK_EQ(ms_run(NULL, descend, descent), MS_CRASHED);
    ms_fault("%s", ms_last_failure()->message);
}

static void check_member_faults(ms_operation_fn operation, const char *call) {
    for (int depth = 0; depth <= 9; depth += 9) {
        struct descent descent = {operation, open_group(), depth};
        MS_SCOPED(descent.group);
        CHECK_OK(ms_group_try(descent.group, descend, &descent));
        CHECK_EQ(ms_group_wait(descent.group), MS_CRASHED);
        CHECK_CONTAINS(ms_last_failure()->message, call);
    }
}

RUNTIME_TEST(a_task_or_descendant_that_joins_its_own_group_faults) {
    check_member_faults(join_group, "ms_group_join");
    check_member_faults(wait_for_group, "ms_group_wait");
    check_member_faults(join_a_sibling, "ms_task_join");
    check_member_faults(take_next, "ms_group_next");
}

RUNTIME_TEST(a_task_or_descendant_that_closes_its_own_group_faults) {
    check_member_faults(close_group, "ms_group_close");
    check_member_faults(destroy_group, "ms_group_destroy");
}

static int join_task(void *task) {
    return ms_task_join(task, NULL);
}

RUNTIME_TEST(several_outsiders_may_join_one_task_and_one_group) {
    struct probe probe = {.gated = true};
    ms_group *group = open_group();
    MS_SCOPED(group);
    ms_task *task = spawn(group, &probe);
    ms_group *joiners = open_group();
    MS_SCOPED(joiners);
    for (int i = 0; i < 3; i++) {
        CHECK_OK(ms_group_try(joiners, join_task, task));
        CHECK_OK(ms_group_try(joiners, join_group, group));
    }
    await_parked(6);
    gate_open(&probe.gate);
    CHECK_OK(ms_group_join(joiners));
}

RUNTIME_TEST(a_cancelled_joiner_cancels_the_group_and_still_waits) {
    const ms_operation_fn joins[] = {join_group, wait_for_group, join_task};
    for (size_t i = 0; i < 2 * COUNT_OF(joins); i++) {
        struct probe probe = {.parks = true, .lingers = true};
        ms_group *group = open_group();
        MS_SCOPED(group);
        ms_task *task = spawn_running(group, &probe);
        void *target = joins[i / 2] == join_task ? (void *)task : group;
        if (i % 2) {
            CHECK_EQ(run_cancelled(joins[i / 2], target), MS_CANCELLED);
        } else {
            CHECK_EQ(ms_with_timeout(ms_millis(2), joins[i / 2], target), MS_TIMEOUT);
        }
        CHECK_EQ(probe.ends, 1);
    }
}

RUNTIME_TEST(a_task_runs_on_after_its_handle_is_released) {
    struct probe probe = {.gated = true};
    ms_group *group = open_group();
    MS_SCOPED(group);
    ms_task_release(spawn(group, &probe));
    CHECK_EQ(take_next(group), MS_END_OF_STREAM);
    gate_open(&probe.gate);
    CHECK_OK(ms_group_join(group));
    CHECK_EQ(probe.runs, 1);
    CHECK_EQ(probe.cancelled_runs, 0);
}

RUNTIME_TEST(next_gives_each_handle_once_in_completion_order_and_does_not_seal) {
    struct probe probes[3] = {{.gated = true}, {.gated = true}, {.gated = true}};
    ms_task *tasks[3];
    ms_group *group = open_group();
    MS_SCOPED(group);
    for (int i = 0; i < 3; i++) tasks[i] = spawn(group, &probes[i]);
    CHECK_OK(start_one(group));
    for (int i = 2; i > 0; i--) {
        gate_open(&probes[i].gate);
        CHECK_OK(join_task(tasks[i]));
    }
    gate_open(&probes[0].gate);
    for (int i = 2; i >= 0; i--) {
        ms_task *task = NULL;
        CHECK_OK(ms_group_next(group, &task));
        CHECK(task == tasks[i]);
    }
    CHECK_EQ(take_next(group), MS_END_OF_STREAM);
    spawn(group, &probes[0]);
    CHECK_OK(take_next(group));
}

RUNTIME_TEST(a_cancelled_next_leaves_the_group_running_and_loses_no_handle) {
    struct probe probe = {.gated = true};
    ms_group *group = open_group();
    MS_SCOPED(group);
    spawn(group, &probe);
    CHECK_EQ(run_cancelled(take_next, group), MS_CANCELLED);
    CHECK_EQ(ms_with_timeout(ms_millis(1), take_next, group), MS_TIMEOUT);
    gate_open(&probe.gate);
    CHECK_OK(ms_group_join(group));
    CHECK_OK(run_cancelled(take_next, group));
}

struct crowd {
    unsigned inside, runs; /* atomic */
};

static int stay_in_a_crowd_of_three(void *arg) {
    struct crowd *crowd = arg;
    CHECK_LE(FETCH_ADD(&crowd->inside, 1) + 1, 3);
    ms_yield_now();
    FETCH_SUB(&crowd->inside, 1);
    return count_run(&crowd->runs);
}

RUNTIME_TEST(at_a_groups_limit_a_start_waits_for_a_place) {
    struct crowd crowd = {0};
    ms_group *group = open_group();
    MS_SCOPED(group);
    CHECK_OK(ms_group_set_limit(group, 3));
    for (int i = 0; i < 200; i++) CHECK_OK(ms_group_try(group, stay_in_a_crowd_of_three, &crowd));
    CHECK_OK(ms_group_join(group));
    CHECK_EQ(crowd.runs, 200);
}

RUNTIME_TEST(a_wait_for_a_place_ends_with_full_cancelled_a_higher_limit_or_the_groups_stop) {
    struct probe holder = {.gated = true};
    struct probe refused = {0};
    ms_group *group = open_group();
    MS_SCOPED(group);
    CHECK_OK(ms_group_set_limit(group, 1));
    spawn(group, &holder);
    ms_start_options options = probe_options();
    for (int millis = 0; millis <= 1; millis++) {
        options.admission_wait = ms_millis(millis);
        CHECK_EQ(ms_group_submit(group, &options, probe_task, &refused, NULL), MS_FULL);
    }
    CHECK_EQ(run_cancelled(start_one, group), MS_CANCELLED);
    for (int stops = 0; stops <= 1; stops++) {
        ms_group *starter = open_group();
        MS_SCOPED(starter);
        CHECK_OK(ms_group_set_limit(group, 1));
        CHECK_OK(ms_group_try(starter, start_one, group));
        WAIT_UNTIL(count_in_dump("parked in ms_group_start"));
        if (stops) ms_group_cancel(group);
        if (!stops) CHECK_OK(ms_group_set_limit(group, 2));
        CHECK_OK(ms_group_join(starter));
    }
    gate_open(&holder.gate);
    CHECK_EQ(ms_group_join(group), MS_CANCELLED);
    CHECK_EQ(refused.runs + refused.dones + refused.releases, 0);
}
