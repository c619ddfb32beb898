/* Waiting for a signal, through a signalfd that lasts for one call. */
#include "api/net/wait.h"

#include <mstasks/signals.h>
#include <sys/signalfd.h>
#include <unistd.h>

static bool gather(const int *signals, size_t count, sigset_t *set) {
    sigemptyset(set);
    for (size_t i = 0; signals && i < count; i++) {
        if (signals[i] == SIGKILL || signals[i] == SIGSTOP) return false;
        if (sigaddset(set, signals[i])) return false;
    }
    return signals && count;
}

int ms_signal_block(const int *signals, size_t count) {
    sigset_t set;
    return gather(signals, count, &set) ? -pthread_sigmask(SIG_BLOCK, &set, NULL) : -EINVAL;
}

static bool are_blocked(const int *signals, size_t count) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (size_t i = 0; i < count; i++) {
        if (!sigismember(&blocked, signals[i])) return false;
    }
    return true;
}

int ms_signal_wait(const int *signals, size_t count, ms_duration timeout, int *received) {
    sigset_t set;
    if (!gather(signals, count, &set) || !are_blocked(signals, count)) return -EINVAL;
    struct patience patience;
    const int error = ms__patience_begin(&patience, timeout, __func__);
    if (error) return error;
    const int fd = ms__io_result(signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC));
    if (fd < 0) return fd;
    struct signalfd_siginfo taken;
    const int result = ms__perform_on(fd, IO_RECEIVE, &taken, sizeof taken, &patience);
    close(fd);
    if (result < 0) return result;
    if (received) *received = (int)taken.ssi_signo;
    return MS_OK;
}
