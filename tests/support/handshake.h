/* Ordering events between tasks and threads. These waits ignore cancellation; the watchdog ends one
 * that never finishes. */
#ifndef MS_TESTS_HANDSHAKE_H
#define MS_TESTS_HANDSHAKE_H

#include "lib/atomic.h"

#include <pthread.h>

/* Waits, letting other tasks use the worker. */
#define WAIT_UNTIL(condition)                                                                      \
    for (unsigned round_ = 0; !(condition); round_++) pause_between_polls(round_, true)
/* Waits, holding the worker as a long computation would. */
#define SPIN_UNTIL(condition)                                                                      \
    for (unsigned round_ = 0; !(condition); round_++) pause_between_polls(round_, false)

void pause_between_polls(unsigned round, bool yields);

/* Holds whoever passes until it is opened. Start from {0}. */
struct gate {
    unsigned arrivals; /* atomic */
    bool open;         /* atomic */
};

void gate_pass(struct gate *gate);
void gate_await_arrivals(struct gate *gate, unsigned count);
void gate_open(struct gate *gate);

pthread_t start_thread(void *(*function)(void *arg), void *arg);
/* A task that calls this holds its worker meanwhile. */
void *join_thread(pthread_t thread);
/* Runs `function` on `count` plain threads at once, 16 at most, and joins them. */
void run_on_threads(unsigned count, void *(*function)(void *arg), void *arg);

#endif
