#include "lib/thread.h"

#include <signal.h>

int ms__thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *arg) {
    static const int synchronous[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof synchronous / sizeof *synchronous; i++) {
        sigdelset(&blocked, synchronous[i]);
    }
    sigset_t ours;
    pthread_sigmask(SIG_SETMASK, &blocked, &ours);
    const int error = pthread_create(thread, NULL, body, arg);
    pthread_sigmask(SIG_SETMASK, &ours, NULL);
    if (!error) pthread_setname_np(*thread, name);
    return -error;
}
