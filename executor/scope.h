/* The cancellation tree.
 *
 * A scope is an owner (a group or a scheduler), a task, or a call such as ms_with_timeout(). Cancel
 * sets a scope's flag, cancels its children, and then interrupts the strand that waits in it.
 * It holds each scope's lock until all below it are done, and takes each child out of the list as
 * it goes, so that cancelled tasks finish without meeting on that lock.
 *
 * A task that never waits stays out of the tree: it watches its owner's word instead. It links
 * itself before its first wait or inner scope. Whoever links rereads the parent's word afterwards,
 * and a canceller sets that word before it reads the list, so one of the two sees the other.
 *
 * A large owner has a branch for each worker. There, tasks that have opened no owner and shared no
 * scope with another strand are listed apart, and a cancel leaves them to sweep.h. */
#ifndef MS_EXECUTOR_SCOPE_H
#define MS_EXECUTOR_SCOPE_H

#include "executor/strand.h"

#include <sys/queue.h>

/* In `cancels`. The bits above the flag count the times that only the children were cancelled. */
enum { SCOPE_CANCELLED = 1, SCOPE_EPOCH = 2 };

struct scope {
    /* A sweep, and the end of a task, touch only what comes before the list's backward link. */
    struct scope *holder; /* atomic: the scope whose list it is in, or NULL */
    /* Atomic: the `cancels` of a scope above, or else a `seen`, until it is itself cancelled. */
    const uint32_t *watched;
    uint32_t seen; /* the scope is cancelled once *watched differs from this */
    enum __attribute__((packed)) scope_kind {
        SCOPE_TASK,
        SCOPE_CALL,
        SCOPE_SHIELD,
        SCOPE_OWNER,
        SCOPE_BRANCH
    } kind;
    /* How it has entered the tree; its strand only. */
    enum __attribute__((packed)) linking { UNLINKED, LINKED_AS_LEAF, LINKED } linked;
    bool has_kept;              /* atomic: `kept` has been used */
    LIST_ENTRY(scope) siblings; /* under the holder's lock */

    uint32_t cancels; /* atomic; changed under `lock` */
    struct lock lock;
    LIST_HEAD(, scope) children; /* under `lock` */
    struct strand *strand;       /* that runs in it; NULL for an owner */
    struct scope *parent;        /* what it runs under, or NULL */
    LIST_HEAD(, owner) kept;     /* under `lock`: the owners to close when it ends */
    uint16_t shields;            /* how many of that strand's scopes, up to here, are shields */
};

static inline bool ms__scope_cancelled(const struct scope *scope) {
    return LOAD(LOAD(&scope->watched)) != scope->seen;
}

static inline bool ms__strand_cancelled(const struct strand *strand) {
    return LIKELY(strand->scope) && ms__scope_cancelled(strand->scope);
}

/* Makes `scope`, which is in no list and holds none, a fresh child of `parent`. */
static inline void ms__scope_adopt(struct scope *scope, struct scope *parent) {
    STORE_RELAXED(&scope->cancels, 0);
    scope->seen = 0;
    scope->parent = parent;
    const bool inherits = parent && scope->strand && scope->kind != SCOPE_SHIELD;
    STORE_RELAXED(&scope->watched, inherits ? &parent->cancels : &scope->seen);
}

/* Cancels a new scope if its parent has been cancelled. It follows each insertion in the tree. */
void ms__scope_catch_up(struct scope *scope);

/* Adopts and links a call's scope. Inside its own strand's scope it watches what that does, so a
 * leaf that makes calls is still a leaf. */
void ms__scope_begin_call(struct scope *scope, struct scope *parent);

void ms__scope_enter_tree(struct scope *scope, enum linking wanted);
void ms__scope_leave_tree(struct scope *scope);

/* After this, a cancel above `scope` is pushed down to it. */
static inline void ms__scope_link(struct scope *scope) {
    if (UNLIKELY(scope->linked != LINKED)) ms__scope_enter_tree(scope, LINKED);
}

/* After this, a cancel above `scope` ends its strand's wait. True if that is a leaf's. */
static inline bool ms__scope_link_to_wait(struct scope *scope) {
    if (UNLIKELY(!scope->linked)) ms__scope_enter_tree(scope, LINKED_AS_LEAF);
    return scope->linked == LINKED_AS_LEAF;
}

/* After this, no cancel from above touches `scope`. */
static inline void ms__scope_unlink(struct scope *scope) {
    if (!scope->linked) return;
    scope->linked = UNLINKED;
    if (LOAD(&scope->holder)) ms__scope_leave_tree(scope);
}

/* Links an owner under the scope that keeps it, and lists it there; and the reverse. */
void ms__scope_keep(struct scope *keeper, struct owner *owner);
void ms__scope_let_go(struct scope *keeper, struct owner *owner);

void ms__scope_cancel(struct scope *top);

/* Cancels the tasks of an owner, including those that began, or will begin, with an older epoch in
 * `seen`. The owner itself is not cancelled. */
void ms__scope_cancel_tasks(struct scope *scope);

/* Whether `strand` runs in one of `scope`'s tasks or callbacks, at any depth. */
bool ms__runs_under(const struct strand *strand, const struct scope *scope);

#endif
