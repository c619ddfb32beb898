/* Threads that stay out of the host's way. */
#ifndef MS_LIB_THREAD_H
#define MS_LIB_THREAD_H

#include <pthread.h>

/* Starts a named thread with every asynchronous signal blocked. Returns 0 or a negated errno. */
int ms__thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *arg);

#endif
