/* Every scenario under the kernel's own limits, raised step by step until it succeeds. */
#include "tests/faults/scenario.h"

#include "tests/support/process.h"

#include <sys/resource.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static struct limit {
    int resource;
    rlim_t (*in_use)(void);
    rlim_t step;
    int errors[2];
} limit;

static unsigned refused_runs;

static rlim_t set_limit(int resource, rlim_t most) {
    struct rlimit before;
    REQUIRE_OK(getrlimit(resource, &before));
    REQUIRE_OK(setrlimit(resource, &(struct rlimit){most, before.rlim_max}));
    return before.rlim_cur;
}

static bool raise_until_it_succeeds(const struct scenario *scenario) {
    const struct holdings before = holdings();
    for (rlim_t room = 0;; room += limit.step, refused_runs++) {
        const rlim_t usual = set_limit(limit.resource, limit.in_use() + room);
        const int result = run_scenario(scenario, NULL);
        set_limit(limit.resource, usual);
        if (result != MS_OK && result != limit.errors[0] && result != limit.errors[1]) {
            FAIL("this is no shortage: %s", ms_strerror(result));
        }
        check_no_leak(before);
        if (!conclude(scenario, "with room for %ju", (uintmax_t)room)) return false;
        if (result == MS_OK) return true;
    }
}

static void try_all(void) {
    dup2(STDOUT_FILENO, STDERR_FILENO); /* diagnostics would crowd a failure out of the capture */
    is_limited = true;
    for_each_scenario(raise_until_it_succeeds);
    printf("%u runs were refused\n", refused_runs);
    (void)fflush(stdout);
    CHECK(refused_runs > 0);
}

static rlim_t address_space_in_use(void) {
    return (rlim_t)mapped_bytes();
}

TEST(address_space_may_run_out_anywhere) {
    if (instrumented()) SKIP("a sanitizer or emulator needs address space of its own");
    limit = (struct limit){RLIMIT_AS, address_space_in_use, 1 << 20, {-ENOMEM, -EAGAIN}};
    pass_in_child(try_all);
}

static rlim_t lowest_free_descriptor(void) {
    const int fd = dup(STDERR_FILENO);
    close(fd);
    return (rlim_t)fd;
}

TEST(descriptors_may_run_out_anywhere) {
    limit = (struct limit){RLIMIT_NOFILE, lowest_free_descriptor, 1, {-EMFILE, -EMFILE}};
    pass_in_child(try_all);
}

static bool can_start_thread_under(rlim_t most) {
    const rlim_t usual = set_limit(RLIMIT_NPROC, most);
    pthread_t thread;
    const bool started = pthread_create(&thread, NULL, identity, NULL) == 0;
    set_limit(RLIMIT_NPROC, usual);
    if (started) join_thread(thread);
    return started;
}

/* The limit counts the user's other processes too. */
static rlim_t threads_in_use(void) {
    rlim_t count = 0;
    WAIT_UNTIL(threads_named("") == 1);
    while (!can_start_thread_under(count + 1)) count++;
    WAIT_UNTIL(threads_named("") == 1);
    return count;
}

static bool submit_to_thread_limit(void) {
    return (geteuid() != 0 || setuid(NOBODY) == 0) && !can_start_thread_under(0);
}

static void find_out_if_threads_can_be_limited(void) {
    _exit(!submit_to_thread_limit());
}

static void try_all_as_a_plain_user(void) {
    REQUIRE(submit_to_thread_limit());
    try_all();
}

TEST(threads_may_run_out_anywhere) {
    if (instrumented()) SKIP("a sanitizer or emulator has threads of its own");
    if (run_in_child(find_out_if_threads_can_be_limited).exit_code) {
        SKIP("this process cannot give up root");
    }
    limit = (struct limit){RLIMIT_NPROC, threads_in_use, 1, {-EAGAIN, -EAGAIN}};
    pass_in_child(try_all_as_a_plain_user);
}
