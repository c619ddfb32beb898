/* Atomic operations under total store order.
 *
 * A store goes straight to memory, and is noted in its thread's buffer. If the thread is preempted,
 * its newest stores may be hidden: they are taken back out of memory until it runs again. Plain
 * stores need no buffer, as only a data race could tell when they land. */
#ifndef MS_TESTS_CHECKER_MACHINE_ATOMICS_H
#define MS_TESTS_CHECKER_MACHINE_ATOMICS_H

#include "tests/checker/machine/search.h"

void atomics_reset(void);

uint64_t peek(const void *address, unsigned size);

/* `order` is one of the compiler's __ATOMIC_ constants. */
uint64_t atomic_read(const void *address, unsigned size, int order, const void *code);
void atomic_write(void *address, unsigned size, uint64_t value, int order, const void *code);

enum update { REPLACE, ADD, SUBTRACT, AND, OR };
uint64_t atomic_update(void *address, unsigned size, enum update update, uint64_t operand,
                       int order, const void *code);
/* Returns the value that it found. */
uint64_t atomic_swap_if(void *address, unsigned size, uint64_t expected, uint64_t value, int order,
                        int failure_order, const void *code);

/* Tells the search which earlier steps the one at `now` races with. */
void note_dependence(const void *address, bool writes, moment now);

void list_buffered_stores(struct point *point);
/* For a thread that stops running: all but its `count` newest stores land. */
void hide_stores(unsigned thread, unsigned count);
void reveal_stores(unsigned thread);
void drain_buffer(unsigned thread);

#endif
