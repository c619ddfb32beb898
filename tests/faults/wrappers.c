/* Each call fails with an error that its manual page lists. Calls that cannot fail when their
 * arguments are right, such as close(), futex() and epoll_wait(), are left alone. */
#undef _FORTIFY_SOURCE
#include "tests/faults/inject.h"

#include "lib/pool.h"

#include <fcntl.h>
#include <netdb.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and lists */
#define WRAPPER(type, name, parameters)                                                            \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters

#define ALLOCATOR(name, parameters, arguments)                                                     \
    WRAPPER(void *, name, parameters) {                                                            \
        if (must_fail(ALLOCATION, #name, ENOMEM)) return NULL;                                     \
        return note_allocation(__real_##name arguments);                                           \
    }

#define CALL(type, name, error, parameters, arguments)                                             \
    WRAPPER(type, name, parameters) {                                                              \
        return must_fail(SYSTEM_CALL, #name, error) ? -1 : __real_##name arguments;                \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

ALLOCATOR(malloc, (size_t size), (size))
ALLOCATOR(calloc, (size_t count, size_t size), (count, size))
ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
ALLOCATOR(strdup, (const char *text), (text))

WRAPPER(void *, reallocarray, (void *memory, size_t count, size_t size)) {
    if (must_fail(ALLOCATION, "reallocarray", ENOMEM)) return NULL;
    note_free(memory);
    void *moved = __real_reallocarray(memory, count, size);
    note_allocation(moved ? moved : memory);
    return moved;
}

WRAPPER(void, free, (void *memory)) {
    note_free(memory);
    __real_free(memory);
}

WRAPPER(int, vasprintf, (char **text, const char *format, va_list arguments)) {
    if (must_fail(ALLOCATION, "vasprintf", ENOMEM)) return -1;
    const int length = __real_vasprintf(text, format, arguments);
    if (length >= 0) note_allocation(*text);
    return length;
}

WRAPPER(int, asprintf, (char **text, const char *format, ...)) {
    va_list arguments;
    va_start(arguments, format);
    const int length = __wrap_vasprintf(text, format, arguments);
    va_end(arguments);
    return length;
}

WRAPPER(FILE *, open_memstream, (char **buffer, size_t *size)) {
    if (must_fail(ALLOCATION, "open_memstream", ENOMEM)) return NULL;
    return __real_open_memstream(buffer, size);
}

/* No name reaches the real resolver: each stands for the loopback address. */
WRAPPER(int, getaddrinfo,
        (const char *host, const char *port, const struct addrinfo *hints,
         struct addrinfo **found)) {
    if (must_fail(ALLOCATION, "getaddrinfo", ENOMEM)) return EAI_MEMORY;
    const int error = __real_getaddrinfo(hints->ai_flags & AI_NUMERICHOST ? host : "127.0.0.1",
                                         port, hints, found);
    if (!error) note_allocation(*found);
    return error;
}

WRAPPER(void, freeaddrinfo, (struct addrinfo * found)) {
    note_free(found);
    __real_freeaddrinfo(found);
}

/* While records may fail, a cache gets one at a time. */
WRAPPER(bool, ms__pool_refill, (struct pool_cache * cache)) {
    if (must_fail(RECORD, "a pool", ENOMEM) || !__real_ms__pool_refill(cache)) return false;
    if (is_injecting(RECORD)) ms__pool_flush(cache, cache->count - 1);
    return true;
}

WRAPPER(void *, mmap, (void *hint, size_t size, int protection, int flags, int fd, off_t offset)) {
    if (must_fail(MAPPING, "mmap", ENOMEM)) return MAP_FAILED;
    void *mapping = __real_mmap(hint, size, protection, flags, fd, offset);
    if (mapping != MAP_FAILED) note_mapping((int64_t)size);
    return mapping;
}

WRAPPER(int, munmap, (void *mapping, size_t size)) {
    const int result = __real_munmap(mapping, size);
    if (result == 0) note_mapping(-(int64_t)size);
    return result;
}

WRAPPER(int, madvise, (void *start, size_t size, int advice)) {
    enum { GUARD_INSTALL = 102 };
    if (advice == GUARD_INSTALL && refusals.guard_regions) {
        errno = EINVAL;
        return -1;
    }
    return must_fail(MAPPING, "madvise", ENOMEM) ? -1 : __real_madvise(start, size, advice);
}

WRAPPER(int, mprotect, (void *start, size_t size, int protection)) {
    return must_fail(MAPPING, "mprotect", ENOMEM) ? -1 : __real_mprotect(start, size, protection);
}

WRAPPER(int, pthread_create,
        (pthread_t * thread, const pthread_attr_t *attributes, void *(*body)(void *), void *arg)) {
    if (must_fail(THREAD, "pthread_create", EAGAIN)) return EAGAIN;
    const int error = __real_pthread_create(thread, attributes, body, arg);
    note_threads(!error);
    return error;
}

WRAPPER(int, pthread_join, (pthread_t thread, void **result)) {
    const int error = __real_pthread_join(thread, result);
    note_threads(-!error);
    return error;
}

/* Both ABIs pass these in registers, however many there are. */
WRAPPER(long, syscall, (long number, long a, long b, long c, long d, long e, long f)) {
    if (number == SYS_membarrier && __atomic_load_n(&refusals.membarrier, __ATOMIC_RELAXED)) {
        errno = EPERM;
        return -1;
    }
    if (number == SYS_membarrier && must_fail(SYSTEM_CALL, "membarrier", ENOMEM)) return -1;
    return __real_syscall(number, a, b, c, d, e, f);
}

WRAPPER(FILE *, fopen, (const char *path, const char *mode)) {
    return must_fail(SYSTEM_CALL, "fopen", EMFILE) ? NULL : __real_fopen(path, mode);
}

/* The library may have been built without liburing. */
#ifdef MS_HAS_LIBURING
WRAPPER(int, io_uring_queue_init, (unsigned entries, void *ring, unsigned flags)) {
    if (must_fail(SYSTEM_CALL, "io_uring_queue_init", ENOMEM)) return -ENOMEM;
    return __real_io_uring_queue_init(entries, ring, flags);
}

WRAPPER(int, io_uring_submit, (void *ring)) {
    return must_fail(SYSTEM_CALL, "io_uring_submit", EAGAIN) ? -EAGAIN
                                                             : __real_io_uring_submit(ring);
}
#endif

CALL(int, sched_getaffinity, EINVAL, (pid_t thread, size_t size, void *mask), (thread, size, mask))
CALL(int, open, EMFILE, (const char *path, int flags, mode_t mode), (path, flags, mode))
CALL(int, eventfd, EMFILE, (unsigned count, int flags), (count, flags))
CALL(int, signalfd, EMFILE, (int fd, const void *mask, int flags), (fd, mask, flags))
CALL(int, epoll_create1, EMFILE, (int flags), (flags))
CALL(int, poll, ENOMEM, (void *fds, nfds_t count, int timeout), (fds, count, timeout))
CALL(int, ppoll, ENOMEM, (void *fds, nfds_t count, const void *timeout, const void *mask),
     (fds, count, timeout, mask))
CALL(int, fcntl, EPERM, (int fd, int command, long value), (fd, command, value))
CALL(int, socket, EMFILE, (int family, int type, int protocol), (family, type, protocol))
CALL(int, setsockopt, ENOMEM, (int fd, int level, int name, const void *value, socklen_t size),
     (fd, level, name, value, size))
CALL(int, bind, EADDRINUSE, (int fd, const void *address, socklen_t size), (fd, address, size))
CALL(int, listen, EADDRINUSE, (int fd, int backlog), (fd, backlog))
CALL(int, connect, EPERM, (int fd, const void *address, socklen_t size), (fd, address, size))
CALL(int, accept4, ENOBUFS, (int fd, void *address, void *size, int flags),
     (fd, address, size, flags))
CALL(int, getsockname, ENOBUFS, (int fd, void *address, void *size), (fd, address, size))
CALL(int, getpeername, ENOBUFS, (int fd, void *address, void *size), (fd, address, size))
CALL(int, shutdown, ENOTCONN, (int fd, int how), (fd, how))
CALL(ssize_t, read, EIO, (int fd, void *bytes, size_t size), (fd, bytes, size))
CALL(ssize_t, write, EIO, (int fd, const void *bytes, size_t size), (fd, bytes, size))
CALL(ssize_t, recv, ENOMEM, (int fd, void *bytes, size_t size, int flags), (fd, bytes, size, flags))
CALL(ssize_t, recvfrom, ENOMEM,
     (int fd, void *bytes, size_t size, int flags, void *sender, void *sender_size),
     (fd, bytes, size, flags, sender, sender_size))
CALL(ssize_t, send, ENOBUFS, (int fd, const void *bytes, size_t size, int flags),
     (fd, bytes, size, flags))
CALL(ssize_t, sendmsg, ENOBUFS, (int fd, const void *message, int flags), (fd, message, flags))
CALL(ssize_t, sendto, ENOBUFS,
     (int fd, const void *bytes, size_t size, int flags, const void *peer, socklen_t peer_size),
     (fd, bytes, size, flags, peer, peer_size))

WRAPPER(int, epoll_ctl, (int epoll, int operation, int fd, void *event)) {
    if (operation != EPOLL_CTL_DEL && must_fail(SYSTEM_CALL, "epoll_ctl", ENOSPC)) return -1;
    return __real_epoll_ctl(epoll, operation, fd, event);
}
