/* Waiting on a descriptor that is owned elsewhere. */
#include "api/net/wait.h"

#include <mstasks/socket.h>

static int look(const struct io *io) {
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
    if (!result) result = ms__perform_on(fd, &kind, &wanted, sizeof wanted, &patience);
    if (result == -EPERM) result = outwait(&patience);
    if (revents) *revents = (short)(result ? 0 : wanted.revents);
    return result;
}
