/* Cleanups. */
#include "tests/support/fixtures.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static int defer_three(void *probe) {
    MS_DEFER(log_text, "first");
    MS_DEFER(log_text, "second");
    { MS_DEFER(log_text, "block"); }
    MS_DEFER(log_text, "third");
    return probe_operation(probe);
}

RUNTIME_TEST(cleanups_run_last_in_first_out_once_each_on_a_return) {
    CHECK_OK(defer_three(&(struct probe){0}));
    CHECK_TEXT(events(), "block third second first");
}

RUNTIME_TEST(cleanups_run_in_the_same_order_on_a_fault) {
    CHECK_FAULTS(defer_three, &(struct probe){.fault = "boom"}, "boom");
    CHECK_TEXT(events(), "block third second first");
}

RUNTIME_TEST(cleanups_run_in_the_same_order_on_unwinding_from_a_cancel) {
    CHECK_EQ(run_cancelled(defer_three, &(struct probe){.unwinds = true}), MS_CANCELLED);
    CHECK_TEXT(events(), "block third second first");
}

RUNTIME_TEST(a_cleanup_runs_on_break_and_continue_with_the_value_it_was_given) {
    char *const names[] = {"a", "b", "c", "d"};
    for (int i = 0; i < 4; i++) {
        char *name = names[i];
        MS_DEFER(log_text, name);
        name = NULL;
        if (i == 0) continue;
        if (i == 2) break;
    }
    CHECK_TEXT(events(), "a b c");
}

static void wait_shielded(void *unused) {
    (void)unused;
    CHECK(!ms_is_cancelled());
    ms_check_cancelled();
    CHECK_OK(ms_sleep(ms_millis(1)));
    CHECK_OK(ms_run(test_runtime, succeed, NULL));
    log_event("waited");
}

static int defer_a_wait(void *probe) {
    MS_DEFER(wait_shielded, NULL);
    return probe_operation(probe);
}

RUNTIME_TEST(a_cleanup_is_shielded_and_may_wait) {
    CHECK_OK(run_cancelled(defer_a_wait, &(struct probe){0}));
    CHECK_EQ(run_cancelled(defer_a_wait, &(struct probe){.unwinds = true}), MS_CANCELLED);
    CHECK_FAULTS(defer_a_wait, &(struct probe){.fault = "boom"}, "boom");
    CHECK_TEXT(events(), "waited waited waited");
}

static int defer_faults(void *probe) {
    MS_DEFER(log_text, "outer");
    MS_DEFER(crash, "second cleanup");
    MS_DEFER(log_text, "middle");
    MS_DEFER(crash, "first cleanup");
    return probe_operation(probe);
}

RUNTIME_TEST(a_fault_in_a_cleanup_skips_no_other_and_the_earliest_fault_is_primary) {
    CHECK_FAULTS(defer_faults, &(struct probe){0}, "first cleanup");
    CHECK_FAULTS(defer_faults, &(struct probe){.fault = "body"}, "body");
    CHECK_TEXT(events(), "middle outer middle outer");
    CHECK_EQ(diagnostics_with("second cleanup"), 2);
    CHECK_EQ(diagnostics_with("first cleanup"), 1);
}

static int unwind_into_faults(void *unused) {
    (void)unused;
    return ms_with_timeout(ms_micros(1), defer_faults,
                           &(struct probe){.parks = true, .unwinds = true});
}

RUNTIME_TEST(a_fault_in_a_cleanup_outranks_the_cancel_that_ran_it) {
    CHECK_FAULTS(unwind_into_faults, NULL, "first cleanup");
    CHECK_TEXT(events(), "middle outer");
    CHECK_EQ(diagnostics_with("second cleanup"), 1);
}

RUNTIME_TEST(libc_functions_and_descriptors_can_be_deferred_and_errno_survives_them) {
    int ends[2];
    REQUIRE_OK(pipe2(ends, O_CLOEXEC));
    {
        MS_DEFER(free, malloc(1)); /* NOLINT(clang-analyzer-unix.Malloc) */
        MS_DEFER(fclose, fdopen(ends[1], "w"));
        MS_DEFER_CLOSE(ends[0]);
        MS_DEFER_CLOSE(-1);
        MS_DEFER(unlink, "");
        errno = EDOM;
    }
    CHECK_EQ(errno, EDOM);
    for (int i = 0; i < 2; i++) CHECK_EQ(fcntl(ends[i], F_GETFD), -1);
}
