#include "benchmarks/sharing/paths.h"

static int count_done(void *arg) {
    struct driver *driver = arg;
    driver->done++;
    return MS_OK;
}

/* The yield lets the child run and finish. */
static void spawn_sibling(struct driver *driver) {
    require(ms_group_try(driver->own_group, count_done, driver));
    ms_yield_now();
}

static void spawn_elsewhere(struct driver *driver) {
    require(ms_group_try(driver->other_group, count_done, driver));
    ms_yield_now();
}

static int start_child(ms_group *group, void *driver) {
    return ms_group_try(group, count_done, driver);
}

static void spawn_nested(struct driver *driver) {
    require(ms_with_group(MS_FOREVER, start_child, driver));
}

static void start(struct driver *driver) {
    require(ms_scheduler_start(driver->scheduler, count_done, driver, NULL));
    ms_yield_now();
}

static void start_with_id(struct driver *driver) {
    ms_id id;
    require(ms_scheduler_start(driver->scheduler, count_done, driver, &id));
    ms_yield_now();
}

static void do_nothing(void *arg) {
    (void)arg;
}

static void count_half(void *driver) {
    count_done(driver);
}

static void fork_and_join(struct driver *driver) {
    require(ms_parallel_invoke(do_nothing, NULL, count_half, driver));
}

static int yield_back(void *arg) {
    const struct driver *driver = arg;
    while (!driver->finished) {
        count_done(arg);
        ms_yield_now();
    }
    return MS_OK;
}

static void yield(struct driver *driver) {
    if (!driver->has_partner) {
        driver->has_partner = true;
        require(ms_group_try(driver->own_group, yield_back, driver));
    }
    ms_yield_now();
}

static void arm_and_cancel(struct driver *driver) {
    ms_id id;
    require(ms_scheduler_after(driver->scheduler, ms_hours(1), count_done, driver, &id));
    ms_scheduler_cancel(driver->scheduler, id);
    driver->done += ms_scheduler_status(driver->scheduler, id) == MS_STATUS_CANCELLED;
}

static void call_with_timeout(struct driver *driver) {
    require(ms_with_timeout(ms_hours(1), count_done, driver));
}

const struct path paths[] = {
    {"spawn", spawn_sibling, NOT_SHARED, .operation = "start and finish a task in their own group"},
    {"nested", spawn_nested, NOT_SHARED, .operation = "open a group, run a child in it, join it"},
    {"start", start, NOT_SHARED, .operation = "start and finish an operation of one scheduler"},
    {"start_ids", start_with_id, NOT_SHARED, .operation = "the same, with an id"},
    {"fork", fork_and_join, NOT_SHARED, .operation = "ms_parallel_invoke"},
    {"yield", yield, NOT_SHARED, .operation = "yield to a task and back"},
    {"timer", arm_and_cancel, NOT_SHARED, .operation = "arm and cancel a timer of one scheduler"},
    {"timeout", call_with_timeout, NOT_SHARED, .operation = "ms_with_timeout"},
    {"limit", start, SHARED, "start, in a scheduler with a limit", .limit = 1024},
    {"history", start_with_id, ONLY_SHOWN, "start_ids, with a history limit",
     .history_limit = 1024},
    {"outsider", spawn_elsewhere, ONLY_SHOWN, .operation = "spawn, in one group that none is in"},
    {"lone_timer", call_with_timeout, ONLY_SHOWN, "timeout, with no other timer pending",
     .empty_wheel = true},
    {0},
};
