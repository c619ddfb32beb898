/* Waits on descriptors that are no socket's: ms_poll() and ms_signal_wait(). */
#include "api/net/wait.h"

#include <mstasks/signals.h>
#include <mstasks/socket.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

static int perform_on(int fd, const struct io_kind *kind, void *buffer, struct patience *patience) {
    struct endpoint endpoint;
    ms__endpoint_init(&endpoint, fd, MEDIUM_FILE);
    struct request request = {.io = {.kind = kind, .endpoint = &endpoint, .buffer = buffer}};
    const int result = ms__perform(&request, patience);
    ms__endpoint_abandon(&endpoint);
    return result;
}

static int look(struct io *io) {
    struct pollfd *wanted = io->buffer;
    int ready;
    while ((ready = ms__io_result(poll(wanted, 1, 0))) == -EINTR) continue;
    if (ready <= 0) return ready ? ready : -EAGAIN;
    return wanted->revents & POLLNVAL ? -EBADF : MS_OK;
}

/* epoll refuses a regular file, which is always as ready as it will ever be. */
static int outwait(struct patience *patience) {
    ms__wait_begin(patience->strand, WAIT_CANCELLABLE, patience->where);
    return ms__wait(patience->strand, patience->deadline);
}

int ms_poll(int fd, short events, ms_duration timeout, short *revents) {
    static const struct io_kind kind = {look, EPOLLIN | EPOLLOUT | EPOLLPRI};
    struct pollfd wanted = {.fd = fd, .events = events};
    struct patience patience;
    int result = fd < 0 ? -EBADF : ms__patience_begin(&patience, timeout, __func__);
    if (!result) result = perform_on(fd, &kind, &wanted, &patience);
    if (result == -EPERM) result = outwait(&patience);
    if (revents) *revents = (short)(result ? 0 : wanted.revents);
    return result;
}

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

static int take_signal(struct io *io) {
    struct signalfd_siginfo taken;
    const int result = ms__io_result(read(io->endpoint->fd, &taken, sizeof taken));
    return result < 0 ? result : (int)taken.ssi_signo;
}

int ms_signal_wait(const int *signals, size_t count, ms_duration timeout, int *received) {
    static const struct io_kind kind = {take_signal, EPOLLIN};
    sigset_t set;
    if (!gather(signals, count, &set) || !are_blocked(signals, count)) return -EINVAL;
    struct patience patience;
    const int error = ms__patience_begin(&patience, timeout, __func__);
    if (error) return error;
    const int fd = ms__io_result(signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC));
    if (fd < 0) return fd;
    const int result = perform_on(fd, &kind, NULL, &patience);
    close(fd);
    if (result < 0) return result;
    if (received) *received = result;
    return MS_OK;
}
