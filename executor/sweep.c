#include "executor/sweep.h"

#include "executor/owner.h"
#include "executor/wait.h"
#include "executor/warm.h"

/* Gives that branch's leaves, locked, or NULL if it has none. */
static struct scope *lock_leaves(const struct owner *owner, unsigned index) {
    struct scope *leaves = &owner->branches[index].leaves.scope;
    ms__lock(&leaves->lock);
    if (!LIST_EMPTY(&leaves->children)) return leaves;
    ms__unlock(&leaves->lock);
    return NULL;
}

/* The same for the first branch that has any. A task that links later sees the flag itself. */
static struct scope *lock_first_leaves(struct owner *owner) {
    for (; owner->branches_swept < owner->runtime->worker_count; owner->branches_swept++) {
        struct scope *leaves = lock_leaves(owner, owner->branches_swept);
        if (leaves) return leaves;
    }
    return NULL;
}

void ms__sweep_later(struct owner *owner) {
    struct scope *leaves = lock_first_leaves(owner);
    if (!leaves) return;
    ms__unlock(&leaves->lock);
    struct sweeps *sweeps = &owner->runtime->sweeps;
    ms__lock(&sweeps->lock);
    TAILQ_INSERT_TAIL(&sweeps->owners, owner, to_sweep);
    STORE(&sweeps->any, true);
    ms__unlock(&sweeps->lock);
    ms__fence();
    ms__note_injected(owner->runtime);
    ms__notify(owner->runtime);
}

static void unlist(struct sweeps *sweeps, struct owner *owner) {
    TAILQ_REMOVE(&sweeps->owners, owner, to_sweep);
    owner->to_sweep.tqe_prev = NULL;
    STORE(&sweeps->any, !TAILQ_EMPTY(&sweeps->owners));
}

void ms__sweep_forget(struct owner *owner) {
    /* A canceller that has seen a leaf may be about to list it. */
    ms__lock_pass(&owner->scope.lock);
    struct sweeps *sweeps = &owner->runtime->sweeps;
    ms__lock(&sweeps->lock);
    if (owner->to_sweep.tqe_prev) unlist(sweeps, owner);
    ms__unlock(&sweeps->lock);
    for (unsigned i = 0; i < owner->runtime->worker_count; i++)
        ms__lock_pass(&owner->branches[i].leaves.scope.lock);
}

/* A worker begins with its own branch, so that it meets no other there. */
static struct scope *lock_next_leaves(const struct lane *lane) {
    struct sweeps *sweeps = &lane->runtime->sweeps;
    struct scope *leaves = NULL;
    ms__lock(&sweeps->lock);
    for (struct owner *owner; !leaves && (owner = TAILQ_FIRST(&sweeps->owners));) {
        leaves = lock_leaves(owner, lane->index % lane->runtime->worker_count);
        if (!leaves) leaves = lock_first_leaves(owner);
        if (!leaves) unlist(sweeps, owner);
    }
    ms__unlock(&sweeps->lock);
    return leaves;
}

/* Takes a batch out of the list, and gives those that it has woken from a park. */
static unsigned end_waits(struct scope *leaves, struct link **links) {
    struct link **end = links;
    struct scope *leaf = LIST_FIRST(&leaves->children);
    for (int i = 0; i < SWEEP_SIZE && leaf; i++) {
        struct fiber *fiber = CONTAINER(leaf, struct fiber, scope);
        leaf = LIST_NEXT(leaf, siblings);
        ms__fiber_prefetch(LOAD_RELAXED(&fiber->ahead));
        if (LIKELY(ms__wait_cancel_leaf(&fiber->strand))) {
            PREFETCH(fiber->timer);
            *end++ = &fiber->job.link;
        }
        STORE(&fiber->scope.holder, NULL);
    }
    LIST_FIRST(&leaves->children) = leaf;
    if (leaf) leaf->siblings.le_prev = &LIST_FIRST(&leaves->children);
    return (unsigned)(end - links);
}

/* One turn at the wheel spares a message for each timer. What is left goes when its fiber arrives.
 */
static void free_timers(struct lane *lane, struct link *const *links, unsigned count) {
    struct timers *timers = &lane->runtime->timers;
    if (!ms__try_lock(&timers->lock)) return;
    for (unsigned i = 0; i < count; i++) {
        struct fiber *fiber = ms__fiber_at(links[i]);
        struct timer *timer = fiber->timer;
        if (timer && !LOAD(&fiber->frozen) && ms__timer_withdraw(timers, timer)) {
            fiber->timer = NULL;
            ms__pool_give(&lane->small, timer);
        }
    }
    ms__unlock(&timers->lock);
}

unsigned ms__sweep(struct lane *lane, struct link **links) {
    unsigned count = 0;
    for (struct scope *leaves; !count && (leaves = lock_next_leaves(lane));) {
        count = end_waits(leaves, links);
        ms__unlock(&leaves->lock);
    }
    if (count == 0) return 0;
    ms__note_wakes(lane, links, count);
    ms__prefetch_swept(links, count);
    free_timers(lane, links, count);
    return count;
}
