/* Runs a program on the library, and checks the rules that hold in any order of events. */
#ifndef MS_TESTS_MODEL_RUN_H
#define MS_TESTS_MODEL_RUN_H

#include "tests/model/trace.h"

/* Runs the step `arg`, with its pauses, in the calling task. */
int run_step(void *arg);
int run_group(struct step *step);
int run_scheduler(struct step *step);
int run_party(struct step *step);

/* A program's length of time, which shrinks to microseconds on the system clock. */
ms_duration duration_of(const struct step *step, int64_t length);
void pause_for(const struct step *step, int64_t length);
/* Adds to the program's trace, if it has one. */
void observe(const struct step *step, enum happening happening, int64_t value);

/* Reports that full queues have turned away, less those that the diagnostics got instead. Atomic.
 */
extern int missing_reports;

#endif
