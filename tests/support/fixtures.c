#include "tests/support/fixtures.h"

#include <stdlib.h>
#include <string.h>

int succeed(void *unused) {
    (void)unused;
    return MS_OK;
}

int fail_with_eio(void *unused) {
    (void)unused;
    return -EIO;
}

int crash(void *text) {
    ms_fault("%s", (const char *)text);
}

int sleep_forever(void *unused) {
    (void)unused;
    return ms_sleep(MS_FOREVER);
}

void increment(void *counter) {
    FETCH_ADD((unsigned *)counter, 1);
}

int count_run(void *counter) {
    increment(counter);
    return MS_OK;
}

void *identity(void *value) {
    return value;
}

static void end_probe(struct probe *probe) {
    if (probe->lingers) CHECK_OK(ms_sleep(ms_millis(3)));
    increment(&probe->ends);
}

int probe_operation(void *arg) {
    struct probe *probe = arg;
    MS_DEFER(end_probe, probe);
    increment(&probe->runs);
    if (probe->parks) CHECK_EQ(ms_sleep(MS_FOREVER), MS_CANCELLED);
    if (probe->gated) gate_pass(&probe->gate);
    if (ms_is_cancelled()) increment(&probe->cancelled_runs);
    if (probe->unwinds) ms_check_cancelled();
    if (probe->fault) ms_fault("%s", probe->fault);
    return probe->text ? ms_fail(probe->result, "%s", probe->text) : probe->result;
}

void *probe_task(void *probe) {
    probe_operation(probe);
    return probe;
}

void probe_action(void *probe) {
    probe_operation(probe);
}

static void release_probe(void *arg) {
    struct probe *probe = arg;
    CHECK_EQ(LOAD(&probe->ends), LOAD(&probe->runs));
    CHECK_GE(LOAD(&probe->dones), 1);
    increment(&probe->releases);
}

static void note_done(ms_id id, ms_status status, void *arg) {
    struct probe *probe = arg;
    STORE(&probe->done_id, id);
    STORE(&probe->done_status, status);
    increment(&probe->dones);
}

ms_start_options probe_options(void) {
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.release = release_probe;
    options.on_done = note_done;
    return options;
}

void await_runs(struct probe *probe, unsigned count) {
    WAIT_UNTIL(LOAD(&probe->runs) >= count);
}

static void log_report(const ms_failure *failure, void *unused) {
    (void)unused;
    CHECK(failure->status == MS_STATUS_FAILED || failure->status == MS_STATUS_CRASHED);
    log_event("%s(%s)", failure->status == MS_STATUS_FAILED ? "Failed" : "Crashed",
              failure->message);
}

ms_scheduler_options logging_options(void) {
    ms_scheduler_options options = MS_SCHEDULER_OPTIONS_INIT;
    options.reporter = log_report;
    return options;
}

ms_scheduler *open_scheduler(const ms_scheduler_options *options) {
    const ms_scheduler_options logging = logging_options();
    ms_scheduler *scheduler = NULL;
    REQUIRE_OK(ms_scheduler_open(test_runtime, options ? options : &logging, &scheduler));
    return scheduler;
}

ms_scheduler *open_limited_scheduler(size_t limit) {
    ms_scheduler_options options = logging_options();
    options.limit = limit;
    return open_scheduler(&options);
}

ms_id schedule(ms_scheduler *scheduler, struct probe *probe) {
    ms_id id = 0;
    REQUIRE_OK(ms_scheduler_start(scheduler, probe_operation, probe, &id));
    return id;
}

ms_id schedule_running(ms_scheduler *scheduler, struct probe *probe) {
    const unsigned runs = LOAD(&probe->runs);
    const ms_id id = schedule(scheduler, probe);
    await_runs(probe, runs + 1);
    return id;
}

ms_id schedule_after(ms_scheduler *scheduler, ms_duration delay, struct probe *probe) {
    ms_id id = 0;
    REQUIRE_OK(ms_scheduler_after(scheduler, delay, probe_operation, probe, &id));
    return id;
}

ms_id schedule_every(ms_scheduler *scheduler, ms_duration interval, struct probe *probe) {
    ms_id id = 0;
    REQUIRE_OK(ms_scheduler_every(scheduler, interval, probe_operation, probe, &id));
    return id;
}

ms_status final_status(ms_scheduler *scheduler, ms_id id) {
    ms_status status;
    WAIT_UNTIL((status = ms_scheduler_status(scheduler, id)) != MS_STATUS_RUNNING);
    return status;
}

ms_group *open_group(void) {
    ms_group *group = NULL;
    REQUIRE_OK(ms_group_open(test_runtime, MS_FOREVER, &group));
    return group;
}

ms_task *spawn(ms_group *group, struct probe *probe) {
    ms_task *task = NULL;
    REQUIRE_OK(ms_group_start(group, probe_task, probe, &task));
    return task;
}

ms_task *spawn_running(ms_group *group, struct probe *probe) {
    const unsigned runs = LOAD(&probe->runs);
    ms_task *task = spawn(group, probe);
    await_runs(probe, runs + 1);
    return task;
}

ms_group *open_expired_group(struct probe *probe) {
    /* On a busy machine a short timeout may elapse before the task begins. */
    for (unsigned tries = 1;; tries++) {
        ms_group *group = NULL;
        REQUIRE_OK(ms_group_open(test_runtime, ms_millis(2 * tries), &group));
        const ms_start_options options = probe_options();
        REQUIRE_OK(ms_group_submit(group, &options, probe_task, probe, NULL));
        WAIT_UNTIL(LOAD(&probe->runs) || LOAD(&probe->releases) == tries);
        WAIT_UNTIL(ms_group_failure(group));
        if (LOAD(&probe->runs)) return group;
        ms_group_destroy(group);
    }
}

int join_group(void *group) {
    return ms_group_join(group);
}

int close_group(void *group) {
    return ms_group_close(group);
}

struct cancelled_call {
    ms_operation_fn operation;
    void *arg;
    int result;
};

static int cancel_then_call(ms_group *group, void *arg) {
    struct cancelled_call *call = arg;
    ms_group_cancel(group);
    CHECK(ms_is_cancelled());
    call->result = call->operation(call->arg);
    return MS_OK;
}

int run_cancelled(ms_operation_fn operation, void *arg) {
    struct cancelled_call call = {operation, arg, MS_CANCELLED};
    CHECK_EQ(ms_with_group(MS_FOREVER, cancel_then_call, &call), MS_CANCELLED);
    return call.result;
}

char *dump_text(void) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    REQUIRE(stream != NULL);
    ms_runtime_dump(test_runtime, stream);
    REQUIRE_OK(fclose(stream));
    return text;
}

size_t count_in_dump(const char *part) {
    char *text = dump_text();
    size_t count = 0;
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
        line += strlen("mstasks:");
        line += strspn(line, " ");
        const size_t copies = strtoul(line, NULL, 10);
        if (*line != '|' && strstr(line, part)) count += copies ? copies : 1;
    }
    free(text);
    return count;
}

void await_parked(size_t count) {
    WAIT_UNTIL(count_in_dump("is parked") >= count);
}

int sleep_for(void *duration) {
    return ms_sleep(*(ms_duration *)duration);
}

void pass_time(ms_duration duration) {
    CHECK_OK(ms_shielded(sleep_for, &duration));
}

void compute_for(ms_duration duration) {
    const ms_mark start = ms_clock_mark();
    while (ms_clock_elapsed_since(start).ns < duration.ns) continue;
}
