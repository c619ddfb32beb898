/* What a dump says. */
#include "tests/support/fixtures.h"
#include "tests/support/net.h"
#include "tests/support/virtual.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* Keeps a function's frame and its name, which a tail call or inlining would lose. */
#define FRAME __attribute__((noinline))

/* The whole dump must match the shell pattern, once its lines have lost their prefix. */
static MS_PRINTF(1, 2) void check_dump(const char *format, ...) {
    char pattern[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(pattern, sizeof pattern, format, arguments);
    va_end(arguments);
    char *text = dump_text();
    char *end = text;
    for (const char *line = text, *next; *line; line = next) {
        line += strlen("mstasks: ");
        next = strchr(line, '\n') + 1;
        end = (char *)memmove(end, line, (size_t)(next - line)) + (next - line);
    }
    *end = '\0';
    if (fnmatch(pattern, text, 0) != 0) FAIL("the dump is not\n%s\nbut\n%s", pattern, text);
    free(text);
}

static size_t lines_in_dump(void) {
    char *text = dump_text();
    size_t count = 0;
    for (const char *byte = text; *byte; byte++) count += *byte == '\n';
    free(text);
    return count;
}

static ms_scheduler *open_server(void) {
    ms_scheduler_options options = MS_SCHEDULER_OPTIONS_INIT;
    options.name = "server";
    return open_scheduler(&options);
}

static ms_id start_named(ms_scheduler *scheduler, const char *name, ms_operation_fn operation,
                         void *arg) {
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.name = name;
    ms_id id = 0;
    REQUIRE_OK(ms_scheduler_submit(scheduler, &options, operation, arg, &id));
    return id;
}

static FRAME int nap_for_an_hour(void *unused) {
    (void)unused;
    volatile int result = ms_sleep(ms_hours(1));
    return result;
}

static FRAME int own_a_napper(void *unused) {
    volatile int result = ms_run(NULL, nap_for_an_hour, unused);
    return result;
}

TEST(a_dump_is_a_tree_with_names_ages_deadlines_and_backtraces) {
    start_virtual_runtime(1, 0);
    ms_scheduler *server = open_server();
    const ms_id id = start_named(server, "connection", own_a_napper, NULL);
    CHECK_OK(ms_scheduler_after(server, ms_hours(1), succeed, NULL, NULL));
    CHECK_OK(ms_runtime_advance(test_runtime, ms_seconds(90)));
    check_dump("tasks that have begun: 0 running, 0 ready, 2 parked\n"
               "scheduler * \"server\", 2 unfinished\n"
               "  task %ju \"connection\" is parked in ms_run for owner *, age 90.000 s\n"
               "*    | own_a_napper (%s+0x*)\n"
               "*\n    group *\n"
               "      task * \"\" is parked in ms_sleep, 3510.000 s left, age 90.000 s\n"
               "*        | nap_for_an_hour (%s+0x*",
               (uintmax_t)id, program_invocation_short_name, program_invocation_short_name);
}

static int await_completion(void *completion) {
    return ms_completion_await(completion, MS_FOREVER, NULL);
}

static int await_within_a_minute(void *completion) {
    return ms_with_timeout(ms_minutes(1), await_completion, completion);
}

static int lock_and_nap(void *mutex) {
    MS_SCOPED_LOCK(code, mutex, MS_FOREVER);
    return code ? code : sleep_forever(NULL);
}

static int join_a_task(void *id) {
    struct probe probe = {.parks = true};
    ms_group *group = open_group();
    MS_SCOPED(group);
    ms_task *task = spawn(group, &probe);
    *(ms_id *)id = ms_task_id(task);
    return ms_task_join(task, NULL);
}

TEST(a_dump_says_what_each_task_waits_for) {
    start_virtual_runtime(1, 0);
    ms_mutex mutex = MS_MUTEX_INIT;
    ms_completion *completion = NULL;
    REQUIRE_OK(ms_completion_create(&completion));
    MS_SCOPED(completion);
    struct pair pair = unix_pair(SOCK_STREAM);
    MS_DEFER(destroy_pair, &pair);
    ms_scheduler *server = open_server();
    MS_SCOPED(server);
    ms_id child = 0;
    const ms_id holder = start_named(server, "holder", lock_and_nap, &mutex);
    start_named(server, "locker", lock_and_nap, &mutex);
    start_named(server, "awaiter", await_within_a_minute, completion);
    start_named(server, "joiner", join_a_task, &child);
    start_named(server, "reader", receive_a_byte, pair.near);
    CHECK_OK(ms_runtime_advance(test_runtime, ms_seconds(1)));
    check_dump("*\"holder\" is parked in ms_sleep, age*"
               "\"locker\" is parked in ms_mutex_lock on %p, held by task %ju, age*"
               "\"awaiter\" is parked in ms_completion_await on %p, 59.000 s left, age*"
               "\"joiner\" is parked in ms_task_join for task %ju, age*"
               "\"reader\" is parked in ms_recv on descriptor %d, age*",
               (void *)&mutex, (uintmax_t)holder, (void *)completion, (uintmax_t)child,
               ms_socket_fd(pair.near));
}

static int yield_until_cancelled(void *unused) {
    (void)unused;
    while (!ms_is_cancelled()) ms_yield_now();
    return MS_OK;
}

SERIAL_TEST(a_dump_tells_running_from_ready) {
    ms_scheduler *server = open_server();
    MS_SCOPED(server);
    start_named(server, "yielder", yield_until_cancelled, NULL);
    WAIT_UNTIL(count_in_dump("yielder"));
    check_dump("*1 running, 1 ready, 0 parked\ngroup *\n"
               "  task * \"\" is running on worker 0, age *\n    scheduler *\n"
               "      task * \"yielder\" is ready, age *");
}

static void nap_as_action(void *unused) {
    (void)nap_for_an_hour(unused);
}

static int fork_nappers(void *unused) {
    return ms_parallel_invoke(nap_as_action, unused, nap_as_action, unused);
}

THREAD_TEST(a_stolen_fork_is_shown_under_its_forker) {
    ms_scheduler *server = open_server();
    MS_SCOPED(server);
    const uintmax_t id = start_named(server, "forker", fork_nappers, NULL);
    await_parked(2);
    check_dump("*\n  task %ju \"forker\" is parked *\n    a fork of task %ju \"\" is parked *", id,
               id);
}

TEST(identical_subtrees_fold_into_counts_under_the_oldest) {
    start_virtual_runtime(2, 0);
    const size_t count = scaled(10000);
    ms_scheduler *server = open_server();
    const ms_id oldest = start_named(server, "connection", own_a_napper, NULL);
    CHECK_OK(ms_runtime_advance(test_runtime, ms_seconds(1)));
    const size_t lines = lines_in_dump();
    for (size_t i = 1; i < count; i++) start_named(server, "connection", own_a_napper, NULL);
    CHECK_OK(ms_runtime_advance(test_runtime, ms_seconds(1)));
    CHECK_EQ(lines_in_dump(), lines);
    start_named(server, "other", own_a_napper, NULL);
    CHECK_OK(ms_runtime_advance(test_runtime, ms_seconds(1)));
    check_dump("*\n  %zu x task %ju \"connection\" *, age 3.000 s\n*\n    %zu x group *\n"
               "      %zu x task * is parked in ms_sleep*\n"
               "  task * \"other\" *\n    | as task %ju\n*",
               count, (uintmax_t)oldest, count, count, (uintmax_t)oldest);
}

static FRAME int recurse_then_nap(void *depth) {
    volatile int result =
        depth ? recurse_then_nap((void *)((uintptr_t)depth - 1)) : nap_for_an_hour(NULL);
    return result;
}

static FRAME int nap_on_the_left(void *unused) {
    volatile int result = nap_for_an_hour(unused);
    return result + 1;
}

static FRAME int nap_on_the_right(void *unused) {
    volatile int result = nap_for_an_hour(unused);
    return result + 2;
}

THREAD_TEST(tasks_that_differ_only_in_their_callers_do_not_fold) {
    ms_group *group = open_group();
    MS_SCOPED(group);
    for (int i = 0; i < 3; i++) CHECK_OK(ms_group_try(group, nap_on_the_left, NULL));
    for (int i = 0; i < 4; i++) CHECK_OK(ms_group_try(group, nap_on_the_right, NULL));
    CHECK_OK(ms_group_try(group, recurse_then_nap, (void *)100));
    await_parked(8);
    check_dump("*  3 x task *| nap_on_the_left *  4 x task *| nap_on_the_right *"
               "| recurse_then_nap *| ...\n");
}

static int nest(void *depth) {
    return depth ? ms_run(NULL, nest, (void *)((uintptr_t)depth - 1)) : sleep_forever(NULL);
}

static int dump_deep_tree(void *depth) {
    CHECK_EQ(count_in_dump("is parked"), (size_t)depth + 1);
    check_dump("* is parked in ms_sleep, age 0.000 s, at depth %zu\n*", 2 * (size_t)depth + 1);
    return MS_OK;
}

TEST(the_smallest_stack_dumps_a_tree_that_is_far_deeper) {
    ms_runtime_options options = virtual_options(1, 0);
    options.stack_size = instrumented() ? 0 : 1;
    start_test_runtime(&options);
    void *const depth = (void *)scaled(10000);
    start_named(open_server(), NULL, nest, depth);
    CHECK_OK(ms_runtime_advance(test_runtime, ms_nanos(0)));
    CHECK_OK(ms_run(test_runtime, dump_deep_tree, depth));
}

static int pass_with_a_child(void *probe) {
    ms_scheduler *inner = open_server();
    MS_SCOPED(inner);
    start_named(inner, "inside", probe_operation, probe);
    return ms_shielded(probe_operation, probe);
}

static void *destroy_scheduler(void *scheduler) {
    ms_scheduler_destroy(scheduler);
    return NULL;
}

TEST(a_close_that_waits_long_shows_its_own_subtree_only) {
    ms_runtime_options options = test_options(2);
    options.close_warning = ms_millis(1);
    start_test_runtime(&options);
    struct probe probe = {.gated = true};
    ms_scheduler *closing = open_server();
    start_named(closing, "member", pass_with_a_child, &probe);
    start_named(open_server(), "bystander", sleep_forever, NULL);
    gate_await_arrivals(&probe.gate, 2);
    const pthread_t closer = start_thread(destroy_scheduler, closing);
    WAIT_UNTIL(diagnostics_with("\"inside\""));
    gate_open(&probe.gate);
    join_thread(closer);
    CHECK_EQ(diagnostics_with("\"member\""), 1);
    CHECK_EQ(diagnostics_with("bystander"), 0);
    stop_test_runtime();
    diagnostics_with("");
}
