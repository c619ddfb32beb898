/* What the scenarios share. */
#ifndef MS_TESTS_CHECKER_SCENARIOS_STAGE_H
#define MS_TESTS_CHECKER_SCENARIOS_STAGE_H

#include "lib/atomic.h"
#include "tests/checker/checker.h"

#include <mstasks.h>
#include <pthread.h>

#define EXPECT_OK(result) EXPECT((result) == MS_OK)

/* A delay that passes, and one that never does. */
#define SOON ms_millis(5)
#define TOO_LATE ms_hours(1)

extern ms_runtime *runtime;

/* Starts `runtime`. Any diagnostic fails the scenario. */
void start_runtime(unsigned workers);
ms_group *open_group(ms_duration timeout);
/* `options` may be NULL. */
ms_scheduler *open_scheduler(const ms_scheduler_options *options);

pthread_t spawn(void *(*body)(void *), void *arg);
void join(pthread_t thread);

/* To wait for a flag blocks the whole thread, as a long computation would. */
void raise_flag(uint32_t *flag);
void await_flag(uint32_t *flag);

/* Operations. `count_run` adds to a plain int, so the checker sees whether its reader is ordered.
 */
int count_run(void *runs);
int raise_flag_in_task(void *flag);
int sleep_until_cancelled(void *unused);

#endif
