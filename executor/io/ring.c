#include "executor/io/ring.h"

#include "lib/valgrind.h"

#include <errno.h>

#ifdef MS_HAS_LIBURING

#include <liburing.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

struct ring {
    struct io_uring uring;
    bool is_under_valgrind;
};

/* The last flag spares the kernel a lock. It dates from Linux 6.1, so a kernel that takes it has
 * all that is used here. */
int ms__ring_open(struct ring **opened) {
    struct ring *ring = malloc(sizeof *ring);
    if (!ring) return -ENOMEM;
    const int error = io_uring_queue_init(RING_SIZE, &ring->uring,
                                          IORING_SETUP_SUBMIT_ALL | IORING_SETUP_SINGLE_ISSUER |
                                              IORING_SETUP_DEFER_TASKRUN);
    if (error) {
        free(ring);
    } else {
        ring->is_under_valgrind = RUNNING_ON_VALGRIND;
        *opened = ring;
    }
    return error;
}

void ms__ring_close(struct ring *ring) {
    io_uring_queue_exit(&ring->uring);
    free(ring);
}

static void prepare(struct io_uring_sqe *entry, const struct io *io) {
    const size_t size = MIN(io->size, INT_MAX);
    if (io->kind == IO_RECEIVE) {
        io_uring_prep_recv(entry, io->endpoint->fd, io->buffer, size,
                           ms__receive_flags(io->endpoint));
    } else {
        io_uring_prep_send(entry, io->endpoint->fd, io->buffer, size, SEND_FLAGS);
    }
}

/* It does not see what the kernel writes through a ring. */
static void show_to_valgrind(const struct io *io, int result) {
    if (io->kind != IO_RECEIVE || result <= 0) return;
    (void)VALGRIND_MAKE_MEM_DEFINED(io->buffer, MIN((size_t)result, io->size));
}

unsigned ms__ring_run(struct ring *ring, struct io *const *ios, int *results, unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        struct io_uring_sqe *entry = io_uring_get_sqe(&ring->uring);
        prepare(entry, ios[i]);
        io_uring_sqe_set_data64(entry, i);
    }
    const int submitted = io_uring_submit(&ring->uring);
    for (int left = submitted; left > 0;) {
        struct io_uring_cqe *completion;
        if (io_uring_wait_cqe(&ring->uring, &completion)) continue;
        unsigned head;
        unsigned seen = 0;
        io_uring_for_each_cqe(&ring->uring, head, completion) {
            results[completion->user_data] = completion->res;
            seen++;
        }
        io_uring_cq_advance(&ring->uring, seen);
        left -= (int)seen;
    }
    for (int i = 0; ring->is_under_valgrind && i < submitted; i++)
        show_to_valgrind(ios[i], results[i]);
    return (unsigned)MAX(submitted, 0);
}

#else

int ms__ring_open(struct ring **opened) {
    (void)opened;
    return -ENOSYS;
}

void ms__ring_close(struct ring *ring) {
    (void)ring;
}

unsigned ms__ring_run(struct ring *ring, struct io *const *ios, int *results, unsigned count) {
    (void)ring;
    (void)ios;
    (void)results;
    (void)count;
    return 0;
}

#endif
