/* Stand-ins for the kernel and for pthreads; redirect.h sends the library here. */
#include "tests/checker/machine/atomics.h"
#include "tests/checker/machine/threads.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/syscall.h>

enum { BILLION = 1000000000 };

unsigned model_thread(void) {
    return running;
}

/* Time stands still while threads run. One that does nothing but read the clock is waiting for it,
 * and is shown a microsecond more each time. */
int model_clock_gettime(clockid_t clock, struct timespec *time) {
    (void)clock;
    const unsigned repeats = count_idle_call();
    if (repeats == 0) {
        atomic_read(&model_now, sizeof model_now, __ATOMIC_RELAXED, CALLER);
        count_idle_call();
    }
    const int64_t now = model_now + (repeats > 1 ? (repeats - 1) * 1000 : 0);
    *time = (struct timespec){now / BILLION, now % BILLION};
    return 0;
}

static long fail_with(int error) {
    errno = error;
    return -1;
}

static long futex(va_list arguments, const void *code) {
    const uint32_t *word = va_arg(arguments, const uint32_t *);
    const int operation = va_arg(arguments, int);
    const uint32_t value = va_arg(arguments, uint32_t);
    const struct timespec *until = va_arg(arguments, const struct timespec *);
    const moment now = take_step(CALLS_KERNEL, word, code);
    drain_buffer(running);
    if (operation == FUTEX_WAKE_PRIVATE) {
        long woken = 0;
        while (woken < value && wake_one(word)) woken++;
        return woken;
    }
    if (operation != FUTEX_WAIT_BITSET_PRIVATE) convict(UNCHECKABLE, "futex call %d", operation);
    note_dependence(word, false, now);
    if (*word != value) return fail_with(EAGAIN);
    const int64_t deadline = until ? until->tv_sec * BILLION + until->tv_nsec : NEVER;
    return sleep_on(word, deadline, code) ? 0 : fail_with(ETIMEDOUT);
}

static long membarrier(int command, const void *code) {
    if (command != MEMBARRIER_CMD_PRIVATE_EXPEDITED) return 0;
    take_step(CALLS_KERNEL, NULL, code);
    drain_buffer(running);
    for (unsigned thread = 0; thread < MOST_THREADS; thread++) drain_buffer(thread);
    return 0;
}

long model_syscall(long number, ...) {
    if (number != SYS_futex && number != SYS_membarrier) {
        convict(UNCHECKABLE, "system call %ld has no model", number);
    }
    va_list arguments;
    va_start(arguments, number);
    const long result =
        number == SYS_futex ? futex(arguments, CALLER) : membarrier(va_arg(arguments, int), CALLER);
    va_end(arguments);
    return result;
}

int model_sched_getcpu(void) {
    return 0;
}

int model_sched_yield(void) {
    spin(CALLER);
    return 0;
}

int model_nanosleep(const struct timespec *duration, struct timespec *left) {
    (void)duration, (void)left;
    spin(CALLER);
    return 0;
}

int model_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
                         void *arg) {
    (void)attributes;
    *thread = start_thread(body, arg, CALLER);
    return 0;
}

int model_pthread_join(pthread_t thread, void **result) {
    if (result) convict(UNCHECKABLE, "a thread's result has no model");
    join_thread(thread, CALLER);
    return 0;
}

int model_pthread_mutex_lock(pthread_mutex_t *mutex) {
    while (atomic_swap_if(mutex, 1, false, true, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED, CALLER)) {
        spin(CALLER);
    }
    return 0;
}

int model_pthread_mutex_unlock(pthread_mutex_t *mutex) {
    atomic_update(mutex, 1, REPLACE, false, __ATOMIC_RELEASE, CALLER);
    return 0;
}

int model_gettid(void) {
    return (int)running + 1;
}

int model_madvise(void *start, size_t size, int advice) {
    (void)start, (void)size;
    return advice < 0 ? -1 : 0;
}

#define SUCCEEDS(name)                                                                             \
    int model_##name(void) {                                                                       \
        return 0;                                                                                  \
    }

SUCCEEDS(prctl)
SUCCEEDS(pthread_setname_np)
SUCCEEDS(pthread_setspecific)
SUCCEEDS(pthread_sigmask)
SUCCEEDS(sigaltstack)
