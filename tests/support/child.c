#include "tests/support/harness.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILD_SECONDS = 50 };

/* In a build for coverage, this writes the counts that _exit() would lose. */
__attribute__((weak)) void __gcov_dump(void);

static void be_child(void (*scenario)(void), int output) {
    const struct rlimit no_core_file = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core_file);
    dup2(output, STDERR_FILENO);
    allow_seconds(CHILD_SECONDS);
    take_failures();
    scenario();
    if (__gcov_dump) __gcov_dump();
    _exit(take_failures() != 0);
}

struct child run_in_child(void (*scenario)(void)) {
    const int output = memfd_create("output", MFD_CLOEXEC);
    REQUIRE(output >= 0);
    (void)fflush(NULL);
    const pid_t process = fork();
    REQUIRE(process >= 0);
    if (process == 0) be_child(scenario, output);

    int status = 0;
    REQUIRE(waitpid(process, &status, 0) == process);
    struct child child = {.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                          .exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : -1};
    REQUIRE(pread(output, child.output, sizeof child.output - 1, 0) >= 0);
    close(output);
    return child;
}

struct child pass_in_child(void (*scenario)(void)) {
    const struct child child = run_in_child(scenario);
    if (child.exit_code) {
        FAIL("the child ended with code %d, signal %d:\n%s", child.exit_code, child.signal,
             child.output);
    }
    return child;
}
