/* Task-local data: a list on the strand, which the stolen halves of its forks share. */
#ifndef MS_EXECUTOR_LOCALS_H
#define MS_EXECUTOR_LOCALS_H

#include "executor/strand.h"

/* NULL if `key` has no value. */
void *ms__local_get(struct strand *strand, const void *key);

/* `release`, which may be NULL, gets each value that leaves. Returns MS_OK or -ENOMEM. */
int ms__local_set(struct strand *strand, const void *key, void *value, ms_action_fn release);

/* `strand` uses the data of `lender`, which waits for it, until it clears its `lender` field. */
void ms__locals_borrow(struct strand *strand, struct strand *lender);

/* Releases the strand's task-local data and failures, whose callbacks may each leave more of the
 * other. A failure's detail is released under `owner`, which may be NULL. */
void ms__strand_clear(struct strand *strand, struct owner *owner);

/* Has that done when the calling plain thread exits. It calls this before it lends its data. */
void ms__strand_clear_at_exit(struct strand *strand);

/* Releases the strand's values, newest first. It may wait. */
void ms__locals_end(struct strand *strand);

#endif
