#include "executor/owner.h"

#include "executor/diagnostics.h"
#include "executor/inspect/dump.h"
#include "executor/unwind.h"

#include <errno.h>
#include <stdlib.h>

/* The scope that a new owner belongs to. A stolen fork's own scope only stands for the forker's. */
static struct scope *keeper_for(const struct strand *strand) {
    struct scope *scope = strand->scope;
    while (scope && scope->kind == SCOPE_TASK && scope->parent->kind != SCOPE_OWNER)
        scope = scope->parent;
    return scope;
}

void ms__owner_open(struct owner *owner, ms_runtime *runtime, const struct owner_kind *kind,
                    bool detached) {
    struct strand *strand = ms__current();
    struct scope *keeper = detached ? NULL : keeper_for(strand);
    struct lane *lane = ms__lane_enter(strand, runtime);
    owner->id = ms__lane_take_id(lane);
    ms__lane_leave(strand, lane);
    owner->opener = keeper && strand->is_fiber ? ms__fiber_of(strand)->id : 0;
    owner->runtime = runtime;
    owner->kind = kind;
    owner->references = 1;
    owner->keeper = keeper;
    owner->is_root = !keeper || ms__runtime_of(strand) != runtime;
    owner->scope.kind = SCOPE_OWNER;
    ms__scope_adopt(&owner->scope, keeper);
    if (keeper) ms__scope_keep(keeper, owner);
    const unsigned stripe = strand->lane ? strand->lane->index % REGISTRY_STRIPES : 0;
    owner->registry = &runtime->registries[owner->name ? NAMED_REGISTRY : stripe];
    ms__lock(&owner->registry->lock);
    LIST_INSERT_HEAD(&owner->registry->owners, owner, registered);
    ms__unlock(&owner->registry->lock);
}

static void leave_keeper(struct owner *owner) {
    ms__lock(&owner->keeper_lock);
    struct scope *keeper = owner->keeper;
    if (keeper) {
        owner->keeper = NULL;
        ms__scope_let_go(keeper, owner);
    }
    ms__unlock(&owner->keeper_lock);
}

static void drop_reference(struct owner *owner) {
    /* By the time that one is left, nothing lists the owner, so nobody can take another. */
    if (LOAD(&owner->references) > 1 && FETCH_SUB(&owner->references, 1) > 1) return;
    /* Whoever cancelled it, or retired its last task, may still be on the way out. */
    ms__lock_pass(&owner->scope.lock);
    ms__lock_pass(&owner->count.lock);
    free(owner->branches);
    owner->kind->free(owner);
}

/* Drops the program's reference, unless somebody has. */
static void unregister(struct owner *owner) {
    struct registry *registry = owner->registry;
    ms__lock(&registry->lock);
    const bool registered = owner->registered.le_prev;
    if (registry->cursor == owner) registry->cursor = LIST_NEXT(owner, registered);
    if (registered) LIST_REMOVE(owner, registered);
    owner->registered.le_prev = NULL;
    ms__unlock(&registry->lock);
    if (registered) drop_reference(owner);
}

int ms__owner_check_outside(struct owner *owner, const char *where) {
    if (!ms__runs_under(ms__current(), &owner->scope)) return MS_OK;
    return ms__misuse(owner->runtime, where, "the caller runs under it, and would wait for itself");
}

bool ms__runs_on(const struct strand *strand, const ms_runtime *runtime) {
    for (struct scope *scope = strand->scope; scope; scope = LOAD_RELAXED(&scope->parent)) {
        if (scope->kind == SCOPE_OWNER && ms__owner_of(scope)->runtime == runtime) return true;
        if (scope->kind == SCOPE_CALL &&
            CONTAINER(scope, struct call, scope)->timeout.runtime == runtime) {
            return true;
        }
    }
    return ms__runtime_of(strand) == runtime;
}

static void join(struct owner *owner, const char *where) {
    struct count *count = &owner->count;
    /* Virtual time says nothing of how long a close has taken, and must not be moved by it. */
    const bool warns = !ms__count_is_zero(count) && !owner->runtime->timers.clock.is_virtual &&
                       !ms__clock_of(ms__current())->is_virtual;
    const int64_t patience = warns ? owner->runtime->settings.close_warning : NO_DEADLINE;
    int64_t deadline = ms__deadline_for(ms__current(), patience);
    for (int result; (result = ms__count_await(count, true, WAIT_SHIELDED, deadline, where));) {
        deadline = NO_DEADLINE;
        if (result != -ETIMEDOUT) continue;
        ms__diagnose(owner->runtime, "%s has waited %g s for a %s, and keeps waiting for:", where,
                     (double)patience / 1e9, owner->kind->name);
        ms__dump(owner->runtime, owner, NULL);
    }
}

/* True for the one closer that found work unfinished. */
static bool close_once(struct owner *owner, const char *where) {
    if (LOAD(&owner->phase) == CLOSED) return false;
    struct count *count = &owner->count;
    owner->kind->stop(owner);
    if (!ms__count_is_over(count)) join(owner, where);
    __typeof__(owner->phase) phase = OPEN;
    if (CAS(&owner->phase, &phase, CONCLUDING)) {
        const bool cut_short = owner->kind->conclude(owner);
        if (LOAD(&owner->branches)) ms__sweep_forget(owner);
        leave_keeper(owner);
        ms__lock(&count->lock);
        STORE(&owner->phase, CLOSED);
        ms__line_wake(&count->joiners, WHOLE_LINE, &count->lock);
        return cut_short;
    }
    ms__lock(&count->lock);
    while (LOAD(&owner->phase) != CLOSED) {
        ms__owner_wait(owner, &count->joiners, &count->lock, WAIT_SHIELDED, NO_DEADLINE, where);
    }
    ms__unlock(&count->lock);
    return false;
}

/* Looks through shields, because a cleanup is where most closes happen. */
static bool is_being_cancelled(const struct strand *strand) {
    const struct scope *scope = strand->scope;
    while (scope && scope->kind == SCOPE_SHIELD)
        scope = CONTAINER(scope, struct call, scope)->outer;
    return scope && ms__scope_cancelled(scope);
}

static bool take_fault(struct owner *owner, char **text) {
    return owner->kind->take_fault && owner->kind->take_fault(owner, text);
}

static void log_fault(ms_runtime *runtime, char *text) {
    ms__diagnose(runtime, "no join observed this fault: %s", ms__fault_text(text));
    free(text);
}

static int pass_on_fault(ms_runtime *runtime, char *text) {
    if (!is_being_cancelled(ms__current())) return ms__raise(runtime, text);
    log_fault(runtime, text);
    return MS_OK;
}

int ms__owner_close(struct owner *owner, bool destroy, const char *where) {
    const int misused = ms__owner_check_outside(owner, where);
    if (misused) return misused;
    ms_runtime *runtime = owner->runtime;
    close_once(owner, where);
    char *text = NULL;
    const bool faulted = take_fault(owner, &text);
    if (destroy) unregister(owner);
    return faulted ? pass_on_fault(runtime, text) : MS_OK;
}

void ms__scope_close_all_kept(struct scope *scope) {
    for (;;) {
        ms__lock(&scope->lock);
        struct owner *owner = LIST_FIRST(&scope->kept);
        if (owner) FETCH_ADD(&owner->references, 1);
        STORE_RELAXED(&scope->has_kept, owner != NULL);
        ms__unlock(&scope->lock);
        if (!owner) return;
        ms_runtime *runtime = owner->runtime;
        if (close_once(owner, "the end of a scope")) {
            ms__diagnose(runtime, "a %s was still open, with tasks running, when its scope ended",
                         owner->kind->name);
        }
        char *text = NULL;
        const bool faulted = take_fault(owner, &text);
        drop_reference(owner);
        if (faulted) pass_on_fault(runtime, text);
    }
}

/* With a verdict, only those that have work. True if any was not cancelled before. */
static bool cancel_roots(ms_runtime *runtime, int verdict) {
    bool any = false;
    for (unsigned i = 0; i < REGISTRIES; i++) {
        struct registry *registry = &runtime->registries[i];
        struct owner *owner;
        ms__lock(&registry->lock);
        LIST_FOREACH(owner, &registry->owners, registered) {
            if (!owner->is_root || (verdict && ms__count_is_idle(&owner->count))) continue;
            if (verdict && !LOAD(&owner->verdict)) STORE(&owner->verdict, verdict);
            any |= !ms__owner_cancelled(owner);
            ms__scope_cancel(&owner->scope);
        }
        ms__unlock(&registry->lock);
    }
    return any;
}

bool ms__owners_give_up(ms_runtime *runtime, int verdict) {
    return cancel_roots(runtime, verdict);
}

/* Takes a reference to each root that is not closed, or else to every owner, and chains them. */
static struct owner *collect(ms_runtime *runtime, bool open_roots) {
    struct owner *chain = NULL;
    for (unsigned i = 0; i < REGISTRIES; i++) {
        struct registry *registry = &runtime->registries[i];
        struct owner *owner;
        ms__lock(&registry->lock);
        LIST_FOREACH(owner, &registry->owners, registered) {
            if (open_roots && (!owner->is_root || LOAD(&owner->phase) == CLOSED)) continue;
            FETCH_ADD(&owner->references, 1);
            owner->next_collected = chain;
            chain = owner;
        }
        ms__unlock(&registry->lock);
    }
    return chain;
}

void ms__owners_destroy_all(ms_runtime *runtime) {
    /* Closing the roots joins every task. Nothing is freed before then, as a task may still use any
     * handle; and a task on its way out may open another root. */
    for (struct owner *owner; (owner = collect(runtime, true));) {
        cancel_roots(runtime, 0);
        for (struct owner *next; owner; owner = next) {
            next = owner->next_collected;
            ms__scope_cancel(&owner->scope);
            close_once(owner, "ms_runtime_destroy");
            drop_reference(owner);
        }
    }
    for (struct owner *owner = collect(runtime, false), *next; owner; owner = next) {
        next = owner->next_collected;
        char *text = NULL;
        if (take_fault(owner, &text)) log_fault(runtime, text);
        unregister(owner);
        /* A scope on another runtime may be just leaving its own close of it. */
        for (unsigned round = 0; LOAD(&owner->references) > 1;) ms__back_off(&round);
        drop_reference(owner);
    }
}
