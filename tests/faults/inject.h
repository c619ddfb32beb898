/* Making the library's calls fail, and counting what it holds. The linker's --wrap sends those
 * calls to wrappers.c, which asks here. */
#ifndef MS_TESTS_FAULTS_INJECT_H
#define MS_TESTS_FAULTS_INJECT_H

#include "tests/support/harness.h"

/* A RECORD is one of the library's pooled objects, for which any mapping may be the one to fail. */
enum resource { ALLOCATION, RECORD, MAPPING, THREAD, SYSTEM_CALL, RESOURCES };

struct plan {
    enum resource resource;
    unsigned first; /* the call that fails, from 1 */
    bool lasts;     /* the later ones fail too */
};

void begin_injection(struct plan plan);
void end_injection(void);
/* The first call that has failed since begin_injection(), or NULL. */
const char *failed_call(void);
/* Whether a call has failed with this errno since then. */
bool was_injected(int error);
/* If so, it sets errno. */
bool must_fail(enum resource resource, const char *call, int error);
bool is_injecting(enum resource resource);

/* What a kernel that is old or locked down refuses. Set it while no runtime exists. */
extern struct refusals {
    bool guard_regions;
    bool membarrier;
} refusals;

struct holdings {
    int64_t allocations, mapped_bytes, threads, descriptors;
};

/* These two pass over NULL, and the second over memory that libc allocated by itself. */
void *note_allocation(void *memory);
void note_free(void *memory);
void note_mapping(int64_t bytes);
void note_threads(int count);
struct holdings holdings(void);
void check_no_leak(struct holdings before);

#endif
