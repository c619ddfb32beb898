/* Wakes the tasks of a large owner that has been cancelled, a batch at a time.
 *
 * A leaf is a task with no scope below it but its own calls. They all see its owner's flag at once,
 * so a cancel has only its wait to end. An owner with branches leaves that to the workers: each
 * takes some leaves when it is about to run them. So the cancel is quick, the workers share the
 * walk, and each record is fetched once.
 *
 * Until then the leaf counts as parked, but nothing can make its wait succeed: whoever else claims
 * that looks at the flag, and ends it as cancelled. See ms__wait_claim(). */
#ifndef MS_EXECUTOR_SWEEP_H
#define MS_EXECUTOR_SWEEP_H

#include "lib/backlog.h"

#include <sys/queue.h>

struct lane;
struct owner;

/* Each batch waits for memory a few times, with nothing to do meanwhile. */
enum { SWEEP_SIZE = 512 };

struct sweeps {
    OWN_LINE struct lock lock; /* before that of any `leaves`, and after the tree's others */
    TAILQ_HEAD(, owner) owners;
    bool any; /* atomic: `owners` is not empty */
};

/* Under the lock of its scope, which has just been cancelled. The owner has branches. */
void ms__sweep_later(struct owner *owner);

/* Afterwards no sweep touches the owner, which has branches and will have no more tasks. */
void ms__sweep_forget(struct owner *owner);

/* Gives up to SWEEP_SIZE fibers, which the caller must run or queue. None if the sweeps are done.
 */
unsigned ms__sweep(struct lane *lane, struct link **links);

#endif
