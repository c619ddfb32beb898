/* Looking into a runtime that is busy or stuck: under load, from a signal, and by the watchdog. */
#include "tests/support/fixtures.h"
#include "tests/support/process.h"
#include "tests/support/virtual.h"

#include <stdlib.h>

struct bustle {
    ms_channel *channel;
    ms_mutex mutex;
    unsigned rounds; /* atomic */
};

static void *send_under_the_mutex(void *arg) {
    struct bustle *bustle = arg;
    MS_SCOPED_LOCK(code, &bustle->mutex, MS_FOREVER);
    if (code) return NULL;
    ms_yield_now();
    return ms_channel_send(bustle->channel, &code, MS_FOREVER) ? NULL : arg;
}

static int receive_two(void *arg) {
    struct bustle *bustle = arg;
    int item;
    const int result = ms_channel_recv(bustle->channel, &item, MS_FOREVER);
    return result ? result : ms_channel_recv(bustle->channel, &item, MS_FOREVER);
}

static int exchange_two(ms_group *group, void *bustle) {
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.name = "sender";
    for (int i = 0; i < 2; i++, options.pinned = true)
        CHECK_OK(ms_group_submit(group, &options, send_under_the_mutex, bustle, NULL));
    return ms_with_timeout(ms_hours(1), receive_two, bustle);
}

static int keep_busy(void *arg) {
    struct bustle *bustle = arg;
    while (ms_with_group(MS_FOREVER, exchange_two, bustle) == MS_OK) {
        ms_scheduler_destroy(open_scheduler(NULL));
        if (FETCH_ADD(&bustle->rounds, 1) % 16 == 0) pass_time(ms_micros(1));
    }
    return MS_OK;
}

static int look_in_every_way(void *arg) {
    const struct bustle *bustle = arg;
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    for (size_t round = 0; round < 10 + scaled(50); round++, rewind(stream)) {
        const int started = ms_runtime_trace_start(test_runtime, 64);
        CHECK(started == MS_OK || started == -EALREADY);
        const unsigned before = LOAD(&bustle->rounds);
        CHECK_EQ(count_in_dump("\"busy\" is"), 8);
        CHECK_OK(ms_runtime_write_metrics(test_runtime, stream));
        WAIT_UNTIL(LOAD(&bustle->rounds) != before);
        if (started == MS_OK) CHECK_OK(ms_runtime_trace_stop(test_runtime, stream));
    }
    CHECK_OK(fclose(stream));
    free(text);
    return MS_OK;
}

THREAD_TEST(a_task_and_a_thread_dump_trace_and_measure_a_busy_runtime) {
    struct bustle bustle = {0};
    REQUIRE_OK(ms_channel_create(sizeof(int), 0, &bustle.channel));
    MS_SCOPED(bustle.channel);
    ms_scheduler *scheduler = open_scheduler(NULL);
    MS_SCOPED(scheduler);
    ms_start_options named = MS_START_OPTIONS_INIT;
    named.name = "busy";
    for (int i = 0; i < 8; i++)
        CHECK_OK(ms_scheduler_submit(scheduler, &named, keep_busy, &bustle, NULL));
    WAIT_UNTIL(count_in_dump("\"busy\" is") == 8);
    ms_group *group = open_group();
    MS_SCOPED(group);
    CHECK_OK(ms_group_try(group, look_in_every_way, &bustle));
    look_in_every_way(&bustle);
    CHECK_OK(ms_group_join(group));
}

static void *hold_until_open(void *arg) {
    struct gate *gate = arg;
    FETCH_ADD(&gate->arrivals, 1);
    SPIN_UNTIL(LOAD(&gate->open));
    return NULL;
}

static ms_id start_hog(ms_group *group, struct gate *gate) {
    ms_start_options named = MS_START_OPTIONS_INIT;
    named.name = "the \"hog\"";
    ms_task *task = NULL;
    REQUIRE_OK(ms_group_submit(group, &named, hold_until_open, gate, &task));
    return ms_task_id(task);
}

static void request_dump(int signal) {
    (void)signal;
    ms_runtime_request_dump(test_runtime);
}

static int hold_a_blocking_thread(void *probe) {
    return ms_blocking(probe_operation, probe);
}

TEST(a_signal_gets_a_dump_while_the_worker_and_the_blocking_pool_are_stuck) {
    ms_runtime_options options = test_options(1);
    options.blocking_threads = 1;
    options.spare_workers = MS_NO_SPARE_WORKERS;
    start_test_runtime(&options);
    struct probe probe = {.gated = true};
    ms_group *group = open_group();
    CHECK_OK(ms_group_try(group, hold_a_blocking_thread, &probe));
    gate_await_arrivals(&probe.gate, 1);
    start_hog(group, &probe.gate);
    gate_await_arrivals(&probe.gate, 2);
    struct sigaction before;
    CHECK_OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = request_dump}, &before));
    for (size_t count = 1; count <= 3; count++) {
        CHECK_OK(raise(SIGUSR1));
        WAIT_UNTIL(diagnostics_with("hog\\\"\" is running on worker 0") == count);
    }
    CHECK_OK(sigaction(SIGUSR1, &before, NULL));
    CHECK_EQ(diagnostics_with("is parked in ms_blocking"), 3);
    gate_open(&probe.gate);
    stop_test_runtime();
    diagnostics_with("");
}

TEST(a_runtime_may_be_destroyed_with_a_dump_on_its_way) {
    for (int round = 0; round < 30; round++) {
        const ms_runtime_options options = test_options(1);
        start_test_runtime(&options);
        CHECK_OK(ms_group_try(open_group(), sleep_forever, NULL));
        for (int i = 0; i < round; i++) CHECK_OK(ms_runtime_request_dump(test_runtime));
        pass_time(ms_micros(10 * round));
        stop_test_runtime();
        WAIT_UNTIL(threads_named("ms-") == 0);
    }
    diagnostics_with("");
}

TEST(a_request_needs_a_started_runtime_on_the_system_clock) {
    CHECK_EQ(ms_runtime_request_dump(NULL), -EINVAL);
    start_virtual_runtime(1, 0);
    CHECK_EQ(ms_runtime_request_dump(test_runtime), -EINVAL);
}

static void check_hogs_are_named_once(ms_runtime_options options) {
    options.watchdog = ms_millis(2);
    start_test_runtime(&options);
    for (int round = 0; round < 2; round++) {
        struct gate gate = {0};
        ms_group *group = open_group();
        MS_SCOPED(group);
        char line[80];
        snprintf(line, sizeof line, "task %ju \"the \\\"hog\\\"\" has held worker 0 for ",
                 (uintmax_t)start_hog(group, &gate));
        WAIT_UNTIL(diagnostics_with(line));
        pass_time(ms_millis(10));
        CHECK_EQ(diagnostics_with(line), 1);
        gate_open(&gate);
    }
    stop_test_runtime();
    diagnostics_with("has held");
}

TEST(the_watchdog_names_each_task_that_holds_a_worker_once) {
    ms_runtime_options options = test_options(1);
    options.spare_workers = MS_NO_SPARE_WORKERS;
    check_hogs_are_named_once(options);
    check_hogs_are_named_once(virtual_options(1, 0));
}

struct yielder {
    ms_duration limit;
    bool stalled; /* the kernel kept it from yielding for so long that naming it may be right */
};

static int yield_past_the_limit(void *arg) {
    struct yielder *yielder = arg;
    const ms_mark start = ms_clock_mark();
    for (ms_mark last = start; ms_mark_since(last, start).ns < 3 * yielder->limit.ns;) {
        ms_yield_now();
        const ms_mark now = ms_clock_mark();
        yielder->stalled |= ms_mark_since(now, last).ns > yielder->limit.ns / 2;
        last = now;
    }
    return MS_OK;
}

TEST(a_task_that_yields_alone_is_not_named_and_an_idle_watchdog_sleeps) {
    struct yielder yielder = {ms_millis(100), false};
    ms_runtime_options options = test_options(1);
    options.watchdog = yielder.limit;
    start_test_runtime(&options);
    const ms_mark start = ms_clock_mark();
    CHECK_OK(ms_run(test_runtime, yield_past_the_limit, &yielder));
    const bool was_prompt =
        !yielder.stalled && ms_clock_elapsed_since(start).ns < 4 * yielder.limit.ns;
    for (uint64_t switches = 0; !instrumented() && switches != library_context_switches();) {
        switches = library_context_switches();
        pass_time(yielder.limit);
    }
    stop_test_runtime();
    const size_t named = diagnostics_with("has held");
    if (was_prompt) CHECK_EQ(named, 0);
}

TEST(a_negative_watchdog_is_refused) {
    ms_runtime_options options = test_options(1);
    options.watchdog = ms_nanos(-1);
    CHECK_EQ(ms_runtime_create(&options, &test_runtime), -EINVAL);
}
