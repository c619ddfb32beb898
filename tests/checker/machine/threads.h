/* The modelled threads. They are coroutines, and only one runs at a time. */
#ifndef MS_TESTS_CHECKER_MACHINE_THREADS_H
#define MS_TESTS_CHECKER_MACHINE_THREADS_H

#include "tests/checker/machine/search.h"

#define NEVER INT64_MAX
/* Where the instrumented caller is. */
#define CALLER __builtin_return_address(0)

extern unsigned running;
extern bool exploring;
extern int64_t model_now;

/* Runs one schedule to its end. */
void run_once(void (*body)(void));

/* Comes before each step, and may run other threads first. Returns the step's moment, or 0 while
 * nothing is explored. */
moment take_step(enum step_kind kind, const void *address, const void *code);

unsigned start_thread(void *(*body)(void *), void *arg, const void *code);
void join_thread(unsigned thread, const void *code);

/* Blocks until wake_one() names `channel`. False if the deadline came first. */
bool sleep_on(const void *channel, int64_t deadline, const void *code);
bool wake_one(const void *channel);

/* Blocks until one of the last few values that the thread has read is out of date. */
void spin(const void *code);
void note_read(const void *address, unsigned size, uint64_t value);

/* How often the thread has called this since its last step. */
unsigned count_idle_call(void);

#endif
