/* The library as a guest in a process: signals, fork, stack overflow and scarce memory. */
#include "tests/support/fixtures.h"
#include "tests/support/process.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static void start_workers(unsigned count) {
    const ms_runtime_options options = test_options(count);
    start_test_runtime(&options);
}

THREAD_TEST(the_librarys_threads_are_named) {
    WAIT_UNTIL(threads_named("ms-") == test_workers + 1);
    CHECK_EQ(threads_named("ms-worker-"), test_workers);
    CHECK_EQ(threads_named("ms-timer"), 1);
}

static bool blocks(int signal) {
    sigset_t mask;
    REQUIRE_OK(pthread_sigmask(SIG_BLOCK, NULL, &mask));
    return sigismember(&mask, signal);
}

RUNTIME_TEST(workers_block_asynchronous_signals_and_the_hosts_thread_is_left_alone) {
    const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGUSR1, SIGPIPE};
    for (size_t i = 0; i < COUNT_OF(signals); i++) CHECK_EQ(blocks(signals[i]), test_in_task);
    CHECK(!blocks(SIGSEGV));
}

static void ignore_signal(int signal) {
    (void)signal;
}

struct storm {
    pthread_t target;
    bool over; /* atomic */
};

static void *send_signals(void *arg) {
    struct storm *storm = arg;
    SPIN_UNTIL(pthread_kill(storm->target, SIGUSR1) != 0 || LOAD(&storm->over));
    return NULL;
}

/* The storm outlasts each wait, so one that restarted its timeout would never end. */
THREAD_TEST(a_stream_of_signals_neither_ends_a_wait_early_nor_restarts_it) {
    const struct sigaction action = {.sa_handler = ignore_signal};
    REQUIRE_OK(sigaction(SIGUSR1, &action, NULL));
    struct storm storm = {pthread_self(), false};
    const pthread_t sender = start_thread(send_signals, &storm);
    ms_duration duration = ms_millis(20);
    const ms_mark before = ms_clock_mark();
    CHECK_OK(ms_sleep(duration));
    CHECK_GE(ms_clock_elapsed_since(before).ns, duration.ns);
    CHECK_OK(ms_run(test_runtime, sleep_for, &duration));
    CHECK_GE(ms_clock_elapsed_since(before).ns, 2 * duration.ns);
    STORE(&storm.over, true);
    join_thread(sender);
}

static void exit_now(void) {
    exit(0); /* NOLINT(concurrency-mt-unsafe): a forked child has one thread */
}

static void execute_true(void) {
    execlp("true", "true", (char *)NULL);
    FAIL("exec failed");
}

RUNTIME_TEST(a_forked_child_can_exit_or_exec) {
    struct probe probe = {.parks = true};
    ms_group *group = open_group();
    MS_SCOPED(group);
    spawn_running(group, &probe);
    pass_in_child(execute_true);
    /* At exit, a sanitizer would look for the threads that the child does not have. */
    if (!instrumented()) pass_in_child(exit_now);
    CHECK_EQ(LOAD(&probe.ends), 0);
}

static int recurse(volatile char *outer) {
    volatile char frame[200];
    frame[0] = outer[0];
    return frame[0] ? recurse(frame) + frame[0] : 0;
}

static void *overflow_by_recursion(void *unused) {
    recurse(&(volatile char){1});
    return unused;
}

static void *overflow_by_one_huge_frame(void *unused) {
    volatile char frame[1 << 20];
    frame[0] = 0;
    recurse(frame);
    return unused;
}

static void *touch_a_forbidden_page(void *unused) {
    *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
    return unused;
}

static struct doom {
    ms_task_fn function;
    size_t runtime_stack_size, stack_size;
    void (*handler)(int signal);
} doom;

static void meet_doom(void) {
    const struct sigaction action = {.sa_handler = doom.handler, .sa_flags = SA_ONSTACK};
    REQUIRE_OK(sigaction(SIGSEGV, &action, NULL));
    ms_runtime_options runtime_options = test_options(2);
    runtime_options.stack_size = doom.runtime_stack_size;
    start_test_runtime(&runtime_options);
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.name = "deep";
    options.stack_size = doom.stack_size;
    ms_group *group = open_group();
    CHECK_OK(ms_group_submit(group, &options, doom.function, NULL, NULL));
    FAIL("the join gave %d", ms_group_join(group));
}

static struct child die(struct doom how) {
    doom = how;
    return run_in_child(meet_doom);
}

static void check_overflow(struct doom how, const char *size) {
    const struct child child = die(how);
    CHECK_EQ(child.signal, SIGSEGV);
    CHECK_CONTAINS(child.output, "stack overflow in task");
    CHECK_CONTAINS(child.output, "\"deep\"");
    CHECK_CONTAINS(child.output, size);
}

TEST(a_stack_overflow_names_the_task_and_its_stack_size_and_ends_the_process) {
    if (instrumented() && !emulated()) SKIP("a sanitizer has its own way with stacks");
    check_overflow((struct doom){.function = overflow_by_recursion}, " 256 KiB");
    check_overflow((struct doom){overflow_by_recursion, .runtime_stack_size = 100000}, " 128 KiB");
    check_overflow((struct doom){overflow_by_recursion, .stack_size = 1}, " 32 KiB");
}

TEST(a_frame_larger_than_the_guard_cannot_step_over_it) {
    if (instrumented() && !emulated()) SKIP("a sanitizer has its own way with stacks");
#if defined(__aarch64__) && defined(__clang__) && __clang_major__ < 18
    SKIP("this clang ignores -fstack-clash-protection on aarch64");
#endif
    check_overflow((struct doom){.function = overflow_by_one_huge_frame}, " 256 KiB");
}

TEST(any_other_segmentation_fault_is_no_task_fault_and_no_overflow) {
    const struct child child = die((struct doom){.function = touch_a_forbidden_page});
    CHECK_EQ(child.signal, SIGSEGV);
    CHECK(!strstr(child.output, "overflow"));
}

static void exit_with_42(int signal) {
    (void)signal;
    _exit(42);
}

TEST(the_hosts_own_segv_handler_stays_in_place) {
    CHECK_EQ(die((struct doom){touch_a_forbidden_page, .handler = exit_with_42}).exit_code, 42);
}

static void allow_more_address_space(rlim_t bytes) {
    struct rlimit limit;
    REQUIRE_OK(getrlimit(RLIMIT_AS, &limit));
    limit.rlim_cur = bytes == RLIM_INFINITY ? limit.rlim_max : (rlim_t)mapped_bytes() + bytes;
    REQUIRE_OK(setrlimit(RLIMIT_AS, &limit));
}

static void create_without_memory(void) {
    const ms_runtime_options options = test_options(64);
    allow_more_address_space(32 << 20);
    const int result = ms_runtime_create(&options, &test_runtime);
    CHECK(result == -EAGAIN || result == -ENOMEM);
    WAIT_UNTIL(threads_named("ms-") == 0);
    allow_more_address_space(RLIM_INFINITY);
    start_workers(2);
    CHECK_OK(ms_run(test_runtime, succeed, NULL));
}

static void run_without_a_stack(void) {
    struct probe probes[2] = {{0}};
    start_workers(2);
    ms_scheduler *scheduler = open_scheduler(NULL);
    ms_group *group = open_group();
    ms_start_options options = probe_options();
    options.stack_size = MS_MAX_STACK_SIZE;
    allow_more_address_space(MS_MAX_STACK_SIZE / 2);
    ms_id id = 0;
    CHECK_OK(ms_scheduler_submit(scheduler, &options, probe_operation, &probes[0], &id));
    CHECK_EQ(final_status(scheduler, id), MS_STATUS_CRASHED);
    CHECK_OK(ms_group_submit(group, &options, probe_task, &probes[1], NULL));
    CHECK_EQ(ms_group_join(group), MS_CRASHED);
    CHECK_EQ(ms_last_failure()->cause, -ENOMEM);
    stop_test_runtime();
    CHECK_CONTAINS(events(), "Crashed(");
    for (int i = 0; i < 2; i++) CHECK(probes[i].runs == 0 && probes[i].releases == 1);
}

static void submit_until_memory_runs_out(void) {
    start_workers(2);
    ms_scheduler *scheduler = open_scheduler(NULL);
    CHECK_OK(ms_run(test_runtime, succeed, NULL));
    allow_more_address_space(16 << 20);
    uint64_t accepted = 0;
    int result;
    while ((result = ms_scheduler_after(scheduler, ms_hours(1), succeed, NULL, NULL)) == MS_OK)
        accepted++;
    CHECK_EQ(result, -ENOMEM);
    CHECK_OK(ms_scheduler_close(scheduler));
    CHECK_EQ(ms_scheduler_count(scheduler).cancelled, accepted);
}

#define SKIP_UNLESS_MEMORY_CAN_BE_LIMITED()                                                        \
    if (instrumented()) SKIP("a sanitizer or emulator needs unlimited address space")

TEST(a_runtime_that_cannot_start_gives_an_error_and_leaves_no_thread) {
    SKIP_UNLESS_MEMORY_CAN_BE_LIMITED();
    pass_in_child(create_without_memory);
}

TEST(a_task_that_gets_no_stack_ends_as_crashed_and_is_released) {
    SKIP_UNLESS_MEMORY_CAN_BE_LIMITED();
    pass_in_child(run_without_a_stack);
}

TEST(running_out_of_memory_is_an_error_and_drops_no_accepted_operation) {
    SKIP_UNLESS_MEMORY_CAN_BE_LIMITED();
    pass_in_child(submit_until_memory_runs_out);
}
