/* Receiving and sending with one system call each. */
#include "executor/io/io.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

int ms__io_flags(const struct io *io) {
    if (io->kind->events == EPOLLOUT) return MSG_DONTWAIT | MSG_NOSIGNAL;
    const enum medium medium = io->endpoint->medium;
    return MSG_DONTWAIT | (medium == MEDIUM_DATAGRAMS || medium == MEDIUM_PACKETS ? MSG_TRUNC : 0);
}

static int receive(struct io *io) {
    const int fd = io->endpoint->fd;
    if (io->endpoint->medium == MEDIUM_FILE) return ms__io_result(read(fd, io->buffer, io->size));
    return ms__io_result(recv(fd, io->buffer, io->size, ms__io_flags(io)));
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

static int transmit(struct io *io) {
    if (io->endpoint->medium == MEDIUM_FILE) return write_quietly(io);
    return ms__io_result(send(io->endpoint->fd, io->buffer, io->size, ms__io_flags(io)));
}

const struct io_kind ms__io_receive = {receive, EPOLLIN};
const struct io_kind ms__io_send = {transmit, EPOLLOUT};
