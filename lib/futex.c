#include "lib/futex.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int futex(uint32_t *word, int operation, uint32_t value, const struct timespec *deadline) {
    const int saved = errno;
    const long result =
        syscall(SYS_futex, word, operation, value, deadline, NULL, FUTEX_BITSET_MATCH_ANY);
    const int error = result < 0 ? errno : 0;
    errno = saved;
    return error;
}

bool ms__futex_wait(uint32_t *word, uint32_t expected, int64_t deadline) {
    if (deadline < 0) return false;
    const struct timespec until = {deadline / 1000000000, deadline % 1000000000};
    const struct timespec *timeout = deadline == NO_DEADLINE ? NULL : &until;
    return futex(word, FUTEX_WAIT_BITSET_PRIVATE, expected, timeout) != ETIMEDOUT;
}

void ms__futex_wake(uint32_t *word) {
    futex(word, FUTEX_WAKE_PRIVATE, 1, NULL);
}
