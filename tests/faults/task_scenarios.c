/* Groups, schedulers, scopes, failures and the virtual clock. */
#include "tests/faults/scenario.h"

#include <mstasks/explore.h>
#include <string.h>

static const ms_duration moment = MS_MICROS_INIT(20);

static int nap(void *unused) {
    (void)unused;
    return ms_sleep(moment);
}

static int nap_with_timeout(void *unused) {
    return cause_of(ms_with_timeout(ms_hours(1), nap, unused));
}

/* What the library owes the work that it has accepted. */
struct account {
    unsigned accepted, restarts;
    unsigned runs, dones, releases, reports; /* atomic */
};

/* A callback may wait, even for work that got no stack. */
static void count_done(ms_id id, ms_status status, void *account) {
    CHECK(id && status != MS_STATUS_RUNNING && status != MS_STATUS_UNKNOWN);
    CHECK(nap(NULL) == MS_OK || is_in_trouble());
    increment(&((struct account *)account)->dones);
}

static void count_release(void *account) {
    increment(&((struct account *)account)->releases);
}

static ms_start_options counted_options(void) {
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.name = "counted";
    options.on_done = count_done;
    options.release = count_release;
    options.admission_wait = ms_hours(1);
    return options;
}

static void audit(const struct account *account) {
    CHECK_EQ(account->dones, account->accepted + account->restarts);
    CHECK_EQ(account->releases, account->accepted);
}

static void *count_for_value(void *account) {
    increment(&((struct account *)account)->runs);
    ms_yield_now();
    return account;
}

static int start_and_join(ms_group *group, void *arg) {
    struct account *account = arg;
    ms_start_options options = counted_options();
    ms_task *tasks[3];
    TRY(ms_group_set_limit(group, 2));
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        options.stack_size = i == 1 ? 1 << 20 : 0;
        options.pinned = i == 2;
        TRY(ms_group_submit(group, &options, count_for_value, account, &tasks[i]));
        account->accepted++;
    }
    TRY(ms_group_try(group, nap_with_timeout, NULL));
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        void *value = NULL;
        TRY(ms_task_join(tasks[i], &value));
        CHECK(value == account);
    }
    return MS_OK;
}

SCENARIO(group, ANYWHERE) {
    struct account account = {0};
    const int result = cause_of(ms_with_group(ms_hours(1), start_and_join, &account));
    audit(&account);
    CHECK(result == MS_OK ? account.runs == 3 : account.runs <= account.accepted);
    return result;
}

static int start_sleepers(ms_group *group, void *unused) {
    for (int i = instrumented() ? 4 : 70; i; i--) TRY(ms_group_try(group, sleep_forever, unused));
    TRY(nap(NULL));
    ms_group_cancel(group);
    return MS_OK;
}

/* More than fit one mapping of stacks, or one list of a group. */
SCENARIO(crowd, ON_VIRTUAL_CLOCK) {
    TRY_FOR(MS_CANCELLED, ms_with_group(MS_FOREVER, start_sleepers, NULL));
    return MS_OK;
}

static void count_report(const ms_failure *failure, void *account) {
    CHECK(failure->cause == -EIO || failure->cause == MS_CRASHED || is_in_trouble());
    CHECK(failure->message[0]);
    increment(&((struct account *)account)->reports);
}

static int fail_with_text(void *unused) {
    (void)unused;
    return ms_fail(-EIO, "disk %d", 7);
}

static int restart(ms_scheduler *scheduler, ms_id *id, struct account *account) {
    const int result = ms_scheduler_restart(scheduler, *id, id);
    account->restarts += result == MS_OK;
    /* Without memory for its history, an operation is forgotten when it ends. */
    if (result == MS_INVALID_INPUT && is_in_trouble()) return MS_OK;
    return result;
}

static int use_scheduler(ms_scheduler *scheduler, struct account *account) {
    ms_start_options options = counted_options();
    ms_id id = 0;
    options.interval = ms_hours(1);
    TRY(ms_scheduler_submit(scheduler, &options, succeed, account, &id));
    account->accepted++;
    TRY(restart(scheduler, &id, account));
    ms_scheduler_cancel(scheduler, id);
    while (ms_scheduler_status(scheduler, id) == MS_STATUS_RUNNING) TRY(nap(NULL));
    TRY(restart(scheduler, &id, account));
    TRY(ms_scheduler_start(scheduler, fail_with_text, NULL, NULL));
    TRY(ms_scheduler_after(scheduler, moment, crash, "on purpose", &id));
    TRY(ms_scheduler_every(scheduler, ms_hours(1), succeed, NULL, NULL));
    return ms_scheduler_until_drain(scheduler, nap, NULL);
}

SCENARIO(scheduler, IN_TASK | ON_VIRTUAL_CLOCK) {
    struct account account = {0};
    ms_scheduler_options options = MS_SCHEDULER_OPTIONS_INIT;
    options.limit = 8;
    options.history_limit = 4;
    options.drain = ms_hours(1);
    options.reporter = count_report;
    options.reporter_arg = &account;
    ms_scheduler *scheduler = NULL;
    TRY(ms_scheduler_open(NULL, &options, &scheduler));
    MS_SCOPED(scheduler);
    const int result = use_scheduler(scheduler, &account);
    CHECK_OK(ms_scheduler_close(scheduler));
    audit(&account);
    const ms_scheduler_counts counts = ms_scheduler_count(scheduler);
    CHECK_EQ(counts.running, 0);
    CHECK_LE(account.reports, counts.failed + counts.crashed);
    if (!is_in_trouble()) CHECK_EQ(account.reports, 2);
    return result;
}

/* Enough ids that the table of them and the history grow. */
SCENARIO(many_ids, ON_VIRTUAL_CLOCK) {
    ms_scheduler_options options = MS_SCHEDULER_OPTIONS_INIT;
    options.history_limit = 40;
    ms_scheduler *scheduler = NULL;
    TRY(ms_scheduler_open(NULL, &options, &scheduler));
    MS_SCOPED(scheduler);
    ms_id first = 0;
    TRY(ms_scheduler_after(scheduler, MS_FOREVER, succeed, NULL, &first));
    for (int i = is_injecting(ALLOCATION) ? 40 + (int)scaled(2000) : 2; i; i--) {
        TRY(ms_scheduler_start(scheduler, succeed, NULL, &(ms_id){0}));
    }
    CHECK_EQ(ms_scheduler_status(scheduler, first), MS_STATUS_RUNNING);
    return MS_OK;
}

static int fail_with_detail(void *account) {
    ((struct account *)account)->accepted++;
    return ms_fail_with(fail_with_text(NULL), account, count_release);
}

static int keep_local(void *account) {
    static ms_local key = MS_LOCAL_INIT(count_release);
    TRY(ms_local_set(&key, account));
    ((struct account *)account)->accepted++;
    return MS_OK;
}

static int misuse_a_call(void *unused) {
    (void)unused;
    return ms_mutex_unlock(&(ms_mutex)MS_MUTEX_INIT);
}

static int leave_a_fault_unobserved(void *unused) {
    ms_group *group = NULL;
    TRY(ms_group_open(NULL, MS_FOREVER, &group));
    MS_SCOPED(group);
    TRY(ms_group_try(group, crash, unused));
    while (!ms_group_failure(group)) TRY(nap(NULL));
    return MS_OK;
}

/* Without memory for its own text, a failure has the fixed one. */
static void check_message(const char *text) {
    const ms_failure *failure = ms_last_failure();
    const bool is_fixed = strcmp(failure->message, ms_strerror(failure->cause)) == 0;
    if (!is_fixed || !is_in_trouble()) CHECK_CONTAINS(failure->message, text);
}

static int fail_in_every_way(void *account) {
    TRY_FOR(-EIO, ms_run(NULL, fail_with_detail, account));
    check_message("disk 7");
    TRY_FOR(-EIO, ms_blocking(fail_with_detail, account));
    check_message("disk 7");
    TRY_FOR(MS_CRASHED, ms_blocking(crash, "on purpose"));
    check_message("on purpose");
    TRY_FOR(MS_CRASHED, ms_run(NULL, misuse_a_call, NULL));
    check_message("not locked");
    TRY_FOR(MS_CRASHED, ms_run(NULL, leave_a_fault_unobserved, "on purpose"));
    TRY_FOR(MS_TIMEOUT, ms_with_timeout(moment, sleep_forever, NULL));
    return keep_local(account);
}

SCENARIO(failures, IN_TASK | ON_VIRTUAL_CLOCK) {
    struct account account = {0};
    const int result = cause_of(ms_run(NULL, fail_in_every_way, &account));
    CHECK_OK(ms_shielded(succeed, NULL));
    CHECK_EQ(account.releases, account.accepted);
    return result;
}

static int block_briefly(void *runs) {
    return ms_blocking(count_run, runs);
}

SCENARIO(blocking, ANYWHERE) {
    unsigned runs = 0;
    TRY(run_both(block_briefly, block_briefly, &runs));
    CHECK_EQ(runs, 2);
    return MS_OK;
}

static int wait_for_nobody(void *unused) {
    (void)unused;
    ms_completion *completion = NULL;
    TRY(ms_completion_create(&completion));
    MS_SCOPED(completion);
    return ms_completion_await(completion, MS_FOREVER, NULL);
}

static void count_line(const char *line, void *lines) {
    (void)line;
    increment(lines);
}

SCENARIO(exploration, ON_PLAIN_THREAD) {
    unsigned lines = 0;
    ms_runtime_options options = MS_RUNTIME_OPTIONS_INIT;
    options.diagnostics = count_line;
    options.diagnostics_arg = &lines;
    TRY_FOR(MS_DEADLOCK, ms_explore(&options, 1, wait_for_nobody, NULL, NULL));
    CHECK_GE(lines, 3);
    return MS_OK;
}
