/* Receiving and sending on a descriptor that is no socket. */
#include "executor/io/io.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <unistd.h>

static int read_plainly(const struct io *io) {
    return ms__io_result(read(io->endpoint->fd, io->buffer, io->size));
}

/* write() has no MSG_NOSIGNAL, so the signal is held back and taken, unless the host has one
 * pending. A write that the reader's close cuts short raises it too. */
static int write_quietly(const struct io *io) {
    sigset_t broken_pipe;
    sigset_t mask;
    sigset_t pending;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &mask);
    sigpending(&pending);
    const int result = ms__io_result(write(io->endpoint->fd, io->buffer, io->size));
    const bool cut = result == -EPIPE || (result > 0 && (size_t)result < io->size);
    if (cut && !sigismember(&pending, SIGPIPE)) {
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return result;
}

const struct io_kind ms__io_transfers[] = {{read_plainly, EPOLLIN}, {write_quietly, EPOLLOUT}};
