/* Names the task whose stack overflowed, before the process dies by the signal. */
#ifndef MS_EXECUTOR_OVERFLOW_H
#define MS_EXECUTOR_OVERFLOW_H

#include <stdbool.h>

struct worker;

enum { SIGNAL_STACK_SIZE = 64 << 10 };

/* Installs the SIGSEGV handler, unless the host has one. */
void ms__overflow_watch(void);

/* A handler, ours or the host's, needs another stack to run on. False if memory has run out. */
bool ms__overflow_prepare(struct worker *worker);
void ms__overflow_enter_thread(struct worker *worker);
void ms__overflow_leave_thread(void);

#endif
