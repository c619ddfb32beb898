/* What the kernel says about this process. */
#ifndef MS_TESTS_PROCESS_H
#define MS_TESTS_PROCESS_H

#include <stddef.h>
#include <stdint.h>

/* Resident anonymous memory, without page tables. */
int64_t resident_bytes(void);
int64_t mapped_bytes(void);
size_t open_descriptors(void);
/* How many threads have a name that starts with `prefix`. Only "" counts those that are exiting. */
size_t threads_named(const char *prefix);
/* How often the library's threads have left a CPU. */
uint64_t library_context_switches(void);

#endif
