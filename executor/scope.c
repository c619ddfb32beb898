#include "executor/scope.h"

#include "executor/owner.h"
#include "executor/runtime.h"
#include "executor/wait.h"

#include <stdlib.h>

/* After this many of its tasks have linked, an owner gives each worker a list of its own. */
enum { LINKS_BEFORE_BRANCHING = 64 };

static void insert_locked(struct scope *holder, struct scope *scope) {
    LIST_INSERT_HEAD(&holder->children, scope, siblings);
    STORE_RELAXED(&scope->holder, holder);
}

static void remove_locked(struct scope *scope) {
    if (LOAD_RELAXED(&scope->holder)) LIST_REMOVE(scope, siblings);
    STORE_RELAXED(&scope->holder, NULL);
}

/* Under the holder's lock. It is a canceller's last touch of `scope`. */
static void take_out(struct scope *scope) {
    LIST_REMOVE(scope, siblings);
    STORE(&scope->holder, NULL);
}

void ms__scope_catch_up(struct scope *scope) {
    const struct scope *parent = scope->parent;
    /* A strand sees the flag above its scope before the canceller has come down to that. */
    if (parent->strand ? ms__scope_cancelled(parent) : LOAD(&parent->cancels) != scope->seen)
        ms__scope_cancel(scope);
}

/* Returns how many children have been linked to an owner directly. */
static unsigned insert(struct scope *holder, struct scope *scope) {
    ms__lock(&holder->lock);
    insert_locked(holder, scope);
    const unsigned links = holder->kind == SCOPE_OWNER ? ++ms__owner_of(holder)->links : 0;
    ms__unlock(&holder->lock);
    return links;
}

/* Without the memory, the workers go on sharing one list. */
static void grow_branches(struct owner *owner) {
    const unsigned count = owner->runtime->worker_count;
    struct branch *branches = aligned_alloc(CACHE_LINE, count * sizeof *branches);
    if (!branches) return;
    ms__lock(&owner->scope.lock);
    for (unsigned i = 0; i < count; i++) {
        branches[i] =
            (struct branch){.parents.scope.kind = SCOPE_BRANCH, .leaves.scope.kind = SCOPE_BRANCH};
        insert_locked(&owner->scope, &branches[i].parents.scope);
    }
    STORE(&owner->branches, branches);
    ms__unlock(&owner->scope.lock);
}

/* Each fiber notes one that a cancel will reach a little after it. That lets the canceller, and
 * then whoever takes them from a queue's backlog, have many cache misses under way. */
static void link_to_list(struct task_list *list, struct scope *scope) {
    struct fiber *fiber = CONTAINER(scope, struct fiber, scope);
    struct fiber **recent = &list->recent[LOAD_RELAXED(&list->links) % PREFETCH_DISTANCE];
    COUNT(&list->links, 1);
    STORE_RELAXED(&fiber->ahead, LOAD_RELAXED(recent));
    STORE_RELAXED(recent, fiber);
    insert(&list->scope, scope);
}

static void link_task_of(struct owner *owner, struct scope *scope, enum linking wanted) {
    struct branch *branches = LOAD(&owner->branches);
    if (branches) {
        struct branch *branch =
            &branches[scope->strand->lane->index % owner->runtime->worker_count];
        scope->linked = wanted;
        link_to_list(wanted == LINKED ? &branch->parents : &branch->leaves, scope);
    } else if (insert(&owner->scope, scope) == LINKS_BEFORE_BRANCHING) {
        grow_branches(owner);
    }
}

void ms__scope_enter_tree(struct scope *scope, enum linking wanted) {
    for (; scope->kind == SCOPE_CALL && scope->linked == LINKED_AS_LEAF; scope = scope->parent)
        scope->linked = LINKED;
    struct scope *parent = scope->parent;
    if (scope->kind != SCOPE_TASK || !parent || scope->linked == LINKED) return;
    ms__scope_unlink(scope);
    scope->linked = LINKED;
    if (parent->kind == SCOPE_OWNER) {
        link_task_of(ms__owner_of(parent), scope, wanted);
    } else {
        insert(parent, scope); /* which is another strand's, and was linked before it was shared */
    }
    ms__scope_catch_up(scope);
}

void ms__scope_begin_call(struct scope *scope, struct scope *parent) {
    ms__scope_adopt(scope, parent);
    if (!parent || scope->kind == SCOPE_SHIELD) return;
    scope->linked = LINKED;
    if (parent->strand == scope->strand) {
        if (ms__scope_link_to_wait(parent)) scope->linked = LINKED_AS_LEAF;
        scope->seen = parent->seen;
        STORE_RELAXED(&scope->watched, LOAD(&parent->watched));
    }
    insert(parent, scope);
    ms__scope_catch_up(scope);
}

void ms__scope_keep(struct scope *keeper, struct owner *owner) {
    ms__scope_link(keeper);
    ms__lock(&keeper->lock);
    LIST_INSERT_HEAD(&keeper->kept, owner, kept);
    STORE_RELAXED(&keeper->has_kept, true);
    insert_locked(keeper, &owner->scope);
    ms__unlock(&keeper->lock);
    ms__scope_catch_up(&owner->scope);
}

void ms__scope_let_go(struct scope *keeper, struct owner *owner) {
    ms__lock(&keeper->lock);
    remove_locked(&owner->scope);
    STORE_RELAXED(&owner->scope.parent, NULL);
    LIST_REMOVE(owner, kept);
    /* After another strand's close, the scope must take this lock before it ends. */
    if (keeper->strand == ms__current() && LIST_EMPTY(&keeper->kept)) {
        STORE_RELAXED(&keeper->has_kept, false);
    }
    ms__unlock(&keeper->lock);
}

void ms__scope_leave_tree(struct scope *scope) {
    /* A canceller may hold the lock for long, but lets go of this scope as soon as it is through.
     */
    struct scope *holder;
    for (unsigned round = 0; (holder = LOAD(&scope->holder)); ms__back_off(&round)) {
        if (!ms__try_lock(&holder->lock)) continue;
        remove_locked(scope);
        ms__unlock(&holder->lock);
        return;
    }
}

/* Locks and marks one scope, for its own strand and then for its children. */
static void begin_cancel(struct scope *scope) {
    static const uint32_t never_seen = SCOPE_CANCELLED;
    ms__lock(&scope->lock);
    if (LOAD_RELAXED(&scope->cancels) & SCOPE_CANCELLED) {
        if (scope->kind == SCOPE_OWNER) STORE(&ms__owner_of(scope)->has_noted_cancel, false);
        return;
    }
    (void)EXCHANGE(&scope->watched, &never_seen);
    FETCH_OR(&scope->cancels, SCOPE_CANCELLED);
    if (scope->kind != SCOPE_OWNER) return;
    struct owner *owner = ms__owner_of(scope);
    if (owner->kind->on_cancel) owner->kind->on_cancel(owner);
    if (LOAD(&owner->branches)) ms__sweep_later(owner);
}

static ALWAYS_INLINE void prefetch_after(const struct scope *holder, const struct scope *child) {
    if (holder->kind != SCOPE_BRANCH) return;
    const struct fiber *ahead = LOAD_RELAXED(&CONTAINER(child, struct fiber, scope)->ahead);
    ms__fiber_prefetch(ahead);
    if (ahead) PREFETCH(&ahead->scope.lock);
}

/* Under the branch's lock: fetches the first scope inside each of the next few tasks, and gives
 * their number. Those scopes are on cold pages, whose misses overlap only in a tight loop. */
static NOINLINE unsigned prefetch_inside_next(const struct scope *branch, struct scope *task) {
    enum { MOST = 2 * PREFETCH_DISTANCE };
    const struct scope *inner[MOST];
    unsigned count = 0;
    for (; count < MOST && (task = LIST_NEXT(task, siblings)); count++) {
        prefetch_after(branch, task);
        if (!ms__try_lock(&task->lock)) break;
        inner[count] = LIST_EMPTY(&task->children) ? task : LIST_FIRST(&task->children);
        ms__unlock(&task->lock);
    }
    for (unsigned i = 0; i < count; i++) PREFETCH(&inner[i]->lock);
    for (unsigned i = 0; i < count; i++) {
        PREFETCH(inner[i]);
        PREFETCH(&inner[i]->shields);
    }
    return count;
}

/* The tree may be deeper than a stack, so this does not recurse. */
void ms__scope_cancel(struct scope *top) {
    begin_cancel(top);
    unsigned fetched = 0;
    for (struct scope *scope = top;;) {
        struct scope *child = LIST_FIRST(&scope->children);
        if (child) {
            prefetch_after(scope, child);
            begin_cancel(child);
            if (scope->kind == SCOPE_BRANCH && UNLIKELY(!LIST_EMPTY(&child->children)))
                fetched = fetched ? fetched - 1 : prefetch_inside_next(scope, child);
            scope = child;
            continue;
        }
        /* Last, since the strand may wait in a scope below, which it must find cancelled. */
        if (scope->strand) ms__interrupt(scope->strand, scope->shields);
        ms__unlock(&scope->lock);
        if (scope == top) return;
        struct scope *holder = LOAD_RELAXED(&scope->holder);
        take_out(scope);
        scope = holder;
    }
}

/* Under the holder's lock. */
static void cancel_older_tasks(struct scope *holder, uint32_t epoch) {
    for (struct scope *child = LIST_FIRST(&holder->children), *next; child; child = next) {
        next = LIST_NEXT(child, siblings);
        if (child->kind == SCOPE_BRANCH || child->seen == epoch) continue;
        prefetch_after(holder, child);
        ms__scope_cancel(child);
        take_out(child);
    }
}

static void cancel_older_in_list(struct task_list *list, uint32_t epoch) {
    ms__lock(&list->scope.lock);
    cancel_older_tasks(&list->scope, epoch);
    ms__unlock(&list->scope.lock);
}

void ms__scope_cancel_tasks(struct scope *scope) {
    ms__lock(&scope->lock);
    const uint32_t epoch = FETCH_ADD(&scope->cancels, SCOPE_EPOCH) + SCOPE_EPOCH;
    cancel_older_tasks(scope, epoch);
    struct branch *branches = LOAD(&ms__owner_of(scope)->branches);
    for (unsigned i = 0; branches && i < ms__owner_of(scope)->runtime->worker_count; i++) {
        cancel_older_in_list(&branches[i].parents, epoch);
        cancel_older_in_list(&branches[i].leaves, epoch);
    }
    ms__unlock(&scope->lock);
}

bool ms__runs_under(const struct strand *strand, const struct scope *scope) {
    const struct scope *keeper = LOAD_RELAXED(&scope->parent);
    for (const struct scope *inner = strand->scope; inner && inner != keeper;
         inner = inner->parent) {
        /* The body of ms_with_group() is a call under the group's cancellation, not a member. */
        if (inner->parent == scope) return inner->kind != SCOPE_CALL;
    }
    return false;
}
