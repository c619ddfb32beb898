/* The io_uring back end: a worker that has many receives or sends makes one system call for them.
 *
 * The receives are those that one poll found ready. The sends gather in the worker's outbox while
 * it runs through its ready tasks, and a job at the back of its queue sends them. Any worker can
 * steal that job and run it on its own ring, so a task that holds a worker holds no send. */
#ifndef MS_EXECUTOR_IO_BATCH_H
#define MS_EXECUTOR_IO_BATCH_H

#include "executor/io/io.h"
#include "executor/worker.h"

struct batches;
struct outbox;

/* NULL if memory has run out. Each ring is opened when it is first needed. */
struct batches *ms__batches_create(ms_runtime *runtime);
void ms__batches_destroy(struct batches *batches);

/* Whether `worker`, which is the caller, can have a ring. */
bool ms__batches_work(struct batches *batches, struct worker *worker);

/* Completes all of `woken`: the receives with their results, the others with -EAGAIN. */
void ms__batch_receive(struct batches *batches, struct worker *worker, struct io_list *woken);

/* The outbox for a send by `strand`, or NULL if that had better be tried now. */
struct outbox *ms__outbox_for(const struct strand *strand, const struct endpoint *endpoint,
                              size_t size);

/* Follows that at once. The send cannot be withdrawn, and completes as a try would. */
void ms__batch_send(struct outbox *outbox, struct lane *lane, struct io *io);

/* For a busy worker, whose queue may be long. */
void ms__batch_send_if_due(struct batches *batches, struct worker *worker, int64_t now);

#endif
