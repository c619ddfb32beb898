/* Small uses of each feature that stop at their first error and give it back. */
#ifndef MS_TESTS_FAULTS_SCENARIO_H
#define MS_TESTS_FAULTS_SCENARIO_H

#include "tests/faults/inject.h"
#include "tests/support/fixtures.h"

/* Where a scenario runs. */
enum place {
    IN_TASK = 1,          /* on two workers, with epoll */
    WITH_IO_URING = 2,    /* on one worker, so that there are batches */
    ON_VIRTUAL_CLOCK = 4, /* with a seed */
    ON_PLAIN_THREAD = 8,  /* with the default runtime */
    ANYWHERE = IN_TASK | ON_VIRTUAL_CLOCK | ON_PLAIN_THREAD,
};

struct scenario {
    const char *name;
    int (*body)(void);
    enum place place;
};

/* Defines a scenario that runs in each of `places`, or under a sanitizer in the first of them. */
#define SCENARIO(name, places)                                                                     \
    static int name(void);                                                                         \
    __attribute__((constructor)) static void register_##name(void) {                               \
        register_scenario(#name, name, places);                                                    \
    }                                                                                              \
    static int name(void)

void register_scenario(const char *name, int (*body)(void), unsigned places);

/* Calls `test` on each scenario in each of its places, until one gives false. MSTASKS_SCENARIO=NAME
 * picks one. */
void for_each_scenario(bool (*test)(const struct scenario *scenario));

/* Runs it on a fresh runtime, which is gone afterwards. `plan`, unless NULL, begins once that
 * runtime has started. */
int run_scenario(const struct scenario *scenario, const struct plan *plan);

/* Fails the first, then the second, and so on, of the calls for `resource`, until a run makes
 * fewer. It adds the runs in which one failed to `*runs`. */
bool sweep(const struct scenario *scenario, enum resource resource, bool lasts, unsigned *runs);

/* Fails the test, and gives false, if a check has failed since the last call. */
MS_PRINTF(2, 3) bool conclude(const struct scenario *scenario, const char *format, ...);

/* Whether calls may be failing, so that a result other than the usual one is no fault. */
bool is_in_trouble(void);
/* Makes that true, for a limit that the kernel enforces. */
extern bool is_limited;

/* A task that got no stack counts as -ENOMEM. */
int cause_of(int result);

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const int try_result = cause_of(call);                                                     \
        if (try_result != MS_OK) return try_result;                                                \
    } while (0)

/* For a call that is meant to fail with `error`. */
#define TRY_FOR(error, call) TRY(unless_it_is(error, cause_of(call)))
int unless_it_is(int expected, int result);

/* Runs two operations in a group, and gives the first error. */
int run_both(ms_operation_fn first, ms_operation_fn second, void *arg);

#endif
