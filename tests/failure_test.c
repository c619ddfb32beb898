/* Error texts, details and faults. */
#include "tests/support/fixtures.h"

#include <limits.h>
#include <signal.h>
#include <string.h>

TEST(each_result_has_its_fixed_text) {
    CHECK_TEXT(ms_strerror(MS_FULL), "scheduler: capacity exhausted");
    CHECK_TEXT(ms_strerror(MS_CLOSED), "scheduler: closed");
    CHECK_TEXT(ms_strerror(MS_INVALID_INPUT), "scheduler: invalid input");
    CHECK_TEXT(ms_strerror(MS_TIMEOUT), "task execution: operation timed out");
    CHECK_TEXT(ms_strerror(MS_CANCELLED), "task execution: operation cancelled");
    CHECK_TEXT(ms_strerror(MS_CRASHED), "task execution: operation crashed");
    CHECK_TEXT(ms_strerror(-ENOENT), "No such file or directory");
    for (int code = MS_DEADLOCK; code <= MS_CLOSED; code++) {
        CHECK(strcmp(ms_strerror(code), "unknown error") != 0);
    }
    const int unknown[] = {1, INT_MAX, INT_MIN, -4000, -9999};
    for (size_t i = 0; i < COUNT_OF(unknown); i++)
        CHECK_TEXT(ms_strerror(unknown[i]), "unknown error");
}

static int fail_then_move(void *result) {
    ms_fail(-EIO, "disk %d", 3);
    CHECK_OK(ms_sleep(ms_micros(50)));
    return *(int *)result;
}

RUNTIME_TEST(a_text_travels_only_with_the_code_that_it_was_given_to) {
    CHECK_EQ(ms_run(test_runtime, fail_then_move, &(int){-EIO}), -EIO);
    CHECK_FAILURE(ms_last_failure(), -EIO, "disk 3");
    CHECK_EQ(ms_last_failure()->status, MS_STATUS_FAILED);
    CHECK_EQ(ms_run(test_runtime, fail_then_move, &(int){-EDOM}), -EDOM);
    CHECK_FAILURE(ms_last_failure(), -EDOM, ms_strerror(-EDOM));
    CHECK_OK(ms_run(test_runtime, fail_then_move, &(int){MS_OK}));
    CHECK(ms_last_failure() == NULL);
}

RUNTIME_TEST(a_text_does_not_leak_into_a_later_operation) {
    CHECK_OK(ms_run(test_runtime, fail_then_move, &(int){MS_OK}));
    CHECK_EQ(ms_run(test_runtime, fail_with_eio, NULL), -EIO);
    CHECK_FAILURE(ms_last_failure(), -EIO, ms_strerror(-EIO));
    CHECK_OK(ms_shielded(fail_then_move, &(int){MS_OK}));
    CHECK_EQ(ms_shielded(fail_with_eio, NULL), -EIO);
    CHECK_FAILURE(ms_last_failure(), -EIO, ms_strerror(-EIO));
}

static int wrap_the_failure(void *unused) {
    (void)unused;
    const int error = ms_with_timeout(ms_hours(1), fail_then_move, &(int){-EIO});
    return ms_fail(error, "saving: %s", ms_last_failure()->message);
}

RUNTIME_TEST(a_caller_may_wrap_the_last_failure) {
    CHECK_EQ(ms_run(test_runtime, wrap_the_failure, NULL), -EIO);
    CHECK_FAILURE(ms_last_failure(), -EIO, "saving: disk 3");
}

RUNTIME_TEST(a_long_fault_text_arrives_verbatim) {
    static char text[20000];
    memset(text, '%', sizeof text - 1);
    text[5] = '\n';
    CHECK_EQ(ms_run(test_runtime, crash, text), MS_CRASHED);
    CHECK_FAILURE(ms_last_failure(), MS_CRASHED, text);
    CHECK(ms_last_failure()->operation != 0);
}

struct detail {
    unsigned releases; /* atomic */
    int result;
    bool faults;
};

static int fail_with_detail(void *arg) {
    struct detail *detail = arg;
    CHECK_EQ(ms_fail_with(ms_fail(-EIO, "text"), &detail->releases, increment), -EIO);
    if (detail->faults) ms_fault("boom");
    return detail->result;
}

static int pass_the_detail_on(void *detail) {
    const int error = ms_shielded(fail_with_detail, detail);
    CHECK(ms_last_failure()->detail == detail);
    CHECK_OK(ms_shielded(succeed, NULL));
    return error;
}

RUNTIME_TEST(a_detail_travels_out_of_scopes_and_lives_until_the_last_failure_moves_on) {
    for (int scoped = 0; scoped <= 1; scoped++) {
        struct detail detail = {.result = -EIO};
        CHECK_EQ(ms_run(test_runtime, scoped ? pass_the_detail_on : fail_with_detail, &detail),
                 -EIO);
        CHECK_FAILURE(ms_last_failure(), -EIO, "text");
        CHECK(ms_last_failure()->detail == &detail.releases);
        CHECK_EQ(detail.releases, 0);
        CHECK_OK(ms_run(test_runtime, succeed, NULL));
        CHECK_EQ(detail.releases, 1);
    }
}

RUNTIME_TEST(a_detail_is_released_when_the_operation_ends_with_another_result) {
    struct detail details[] = {
        {.result = MS_OK}, {.result = -EDOM}, {.result = MS_CRASHED, .faults = true}};
    for (size_t i = 0; i < COUNT_OF(details); i++) {
        CHECK_EQ(ms_run(test_runtime, fail_with_detail, &details[i]), details[i].result);
        CHECK_EQ(details[i].releases, 1);
    }
    for (size_t i = 0; i < 2; i++) {
        CHECK_EQ(ms_shielded(fail_with_detail, &details[i]), details[i].result);
        CHECK_EQ(details[i].releases, 2);
    }
}

RUNTIME_TEST(a_groups_detail_lives_until_the_group_is_destroyed) {
    struct detail kept = {.result = -EIO};
    unsigned outranked = 0;
    ms_group *group = open_group();
    CHECK_OK(ms_group_try(group, fail_with_detail, &kept));
    WAIT_UNTIL(ms_group_failure(group));
    ms_group_fail(group, ms_fail_with(-EDOM, &outranked, increment));
    CHECK_EQ(ms_group_join(group), -EIO);
    CHECK(ms_last_failure()->detail == &kept.releases);
    CHECK_OK(ms_run(test_runtime, succeed, NULL));
    CHECK_EQ(kept.releases, 0);
    ms_group_destroy(group);
    CHECK_EQ(kept.releases, 1);
    CHECK_EQ(outranked, 1);
}

static void *fail_and_exit(void *details) {
    CHECK_EQ(ms_run(test_runtime, fail_with_detail, details), -EIO);
    fail_with_detail(details);
    return NULL;
}

THREAD_TEST(a_thread_that_exits_releases_its_details) {
    struct detail detail = {.result = -EIO};
    run_on_threads(1, fail_and_exit, &detail);
    CHECK_EQ(detail.releases, 2);
}

static void fault_outside(void) {
    ms_fault("nowhere to %s", "go");
}

TEST(a_fault_on_a_plain_thread_outside_any_scope_aborts) {
    const struct child child = run_in_child(fault_outside);
    CHECK_EQ(child.signal, SIGABRT);
    CHECK_CONTAINS(child.output, "nowhere to go\n");
}
