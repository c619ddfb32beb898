/* Comes first in every adapted file. It renames the calls that would leave the modelled machine, so
 * that libc's own headers declare their stand-ins. */
#ifndef MS_TESTS_CHECKER_REDIRECT_H
#define MS_TESTS_CHECKER_REDIRECT_H

#undef _FORTIFY_SOURCE

#define aligned_alloc model_aligned_alloc
#define calloc model_calloc
#define free model_free
#define malloc model_malloc
#define mmap model_mmap
#define munmap model_munmap
#define realloc model_realloc
#define reallocarray model_reallocarray

#define clock_gettime model_clock_gettime
#define nanosleep model_nanosleep
#define pthread_create model_pthread_create
#define pthread_join model_pthread_join
#define pthread_mutex_lock model_pthread_mutex_lock
#define pthread_mutex_unlock model_pthread_mutex_unlock
#define sched_getcpu model_sched_getcpu
#define sched_yield model_sched_yield
#define syscall model_syscall

#define gettid model_gettid
#define madvise model_madvise
#define prctl model_prctl
#define pthread_setname_np model_pthread_setname_np
#define pthread_setspecific model_pthread_setspecific
#define pthread_sigmask model_pthread_sigmask
#define sigaltstack model_sigaltstack

#include "tests/checker/checker.h"

/* Indexes what was thread-local. */
unsigned model_thread(void);
/* For the pools' records. */
void model_retire(const void *address, size_t size);
void model_revive(const void *address, size_t size);

#endif
