/* The runtime goes on meanwhile, so each node is true of a moment of its own. No lock that a worker
 * needs is held for longer than one node takes.
 *
 * A parked fiber is frozen while its stack is read: this sets `frozen` and then sees that the fiber
 * is still parked, while a worker reads `frozen` after the wake, and queues the fiber again. */
#include "executor/inspect/snapshot.h"

#include "executor/owner.h"
#include "executor/unwind.h"

#include <stdlib.h>
#include <sys/param.h>

/* The place for one more node, which counts only once it is kept. NULL if memory has run out. */
static struct node *next_node(struct snapshot *snapshot) {
    if (snapshot->count == snapshot->capacity) {
        const size_t capacity = 2 * snapshot->capacity + 64;
        struct node *nodes = reallocarray(snapshot->nodes, capacity, sizeof *nodes);
        snapshot->is_partial |= !nodes;
        if (!nodes) return NULL;
        snapshot->nodes = nodes;
        snapshot->capacity = capacity;
    }
    snapshot->nodes[snapshot->count] = (struct node){.time_left = NO_DEADLINE};
    return &snapshot->nodes[snapshot->count];
}

static char *copy_name(struct snapshot *snapshot, const char *name) {
    if (!name || !*name) return NULL;
    char *copy = strdup(name);
    snapshot->is_partial |= !copy;
    return copy;
}

static int64_t deadline_of(const struct timer *timer) {
    return timer ? timer->in_wheel.deadline : NO_DEADLINE;
}

/* The wait's own, or that of an ms_with_timeout() around it. */
static int64_t earliest_deadline(const struct fiber *fiber) {
    int64_t deadline = deadline_of(fiber->timer);
    for (struct scope *scope = fiber->strand.scope; scope->kind == SCOPE_CALL;) {
        const struct call *call = CONTAINER(scope, struct call, scope);
        if (!ms__scope_cancelled(scope)) deadline = MIN(deadline, deadline_of(call->timeout.timer));
        scope = call->outer;
    }
    return deadline;
}

static void read_frozen(struct snapshot *snapshot, struct node *node, const struct fiber *fiber) {
    const struct strand *strand = &fiber->strand;
    const ms_runtime *runtime = fiber->runtime;
    node->state = NODE_PARKED;
    node->parent_id = fiber->owner ? fiber->owner->id : 0;
    node->what = strand->where;
    node->awaited_kind = strand->awaited_kind;
    node->awaited = strand->awaited;
    if (node->awaited_kind == AWAITS_MUTEX) node->holder = LOAD_RELAXED((ms_id *)node->awaited);
    node->cancelled = ms__scope_cancelled(&fiber->scope);
    const int64_t deadline = earliest_deadline(fiber);
    if (deadline != NO_DEADLINE) {
        const int64_t left = deadline - ms__clock_now(&runtime->timers.clock);
        node->time_left = MAX(left, 0);
    }
    const char *top = fiber->stack.bottom + runtime->stack_classes[fiber->stack_class].stacks.size;
    node->backtrace = ms__backtrace_of(&snapshot->backtraces, &fiber->context, top);
    snapshot->is_partial |= !node->backtrace;
}

/* False if it is not parked. */
static bool read_parked(struct snapshot *snapshot, struct node *node, struct fiber *fiber) {
    if (!ms__is_waiting(&fiber->strand)) return false;
    (void)EXCHANGE(&fiber->frozen, true);
    const bool parked = ms__is_waiting(&fiber->strand);
    if (parked) read_frozen(snapshot, node, fiber);
    STORE(&fiber->frozen, false);
    return parked;
}

static void read_unparked(struct node *node, const struct fiber *fiber) {
    const struct worker *worker = CONTAINER(LOAD(&fiber->strand.lane), struct worker, lane);
    node->state = LOAD(&worker->fiber) == fiber ? NODE_RUNNING : NODE_READY;
    if (node->state == NODE_RUNNING) node->worker = worker->lane.index;
}

static void add_task(struct snapshot *snapshot, struct fiber *fiber, int64_t now) {
    const ms_id id = LOAD(&fiber->id);
    struct node *node = id ? next_node(snapshot) : NULL;
    if (!node) return;
    node->id = id;
    node->address = (uintptr_t)LOAD_RELAXED(&fiber->owner);
    node->is_fork = !node->address;
    ms__lock(&fiber->scope.lock);
    node->name = copy_name(snapshot, fiber->name);
    ms__unlock(&fiber->scope.lock);
    if (!read_parked(snapshot, node, fiber)) read_unparked(node, fiber);
    ms__note_age(fiber);
    const int64_t first_seen = LOAD_RELAXED(&fiber->first_seen);
    node->age = MAX(now - first_seen, 0);
    if (LOAD(&fiber->id) == id) {
        snapshot->count++;
    } else {
        free(node->name);
    }
}

/* New fibers join the list at its head, so the rest of it holds still. */
static void add_tasks(struct snapshot *snapshot, ms_runtime *runtime) {
    const int64_t now = ms__age_clock(runtime);
    ms__lock(&runtime->fibers_lock);
    struct fiber *fiber = LIST_FIRST(&runtime->fibers);
    ms__unlock(&runtime->fibers_lock);
    for (; fiber; fiber = LIST_NEXT(fiber, all)) add_task(snapshot, fiber, now);
}

static void read_owner(struct snapshot *snapshot, struct node *node, struct owner *owner) {
    node->id = owner->id;
    node->parent_id = owner->opener;
    node->address = (uintptr_t)owner;
    node->name = copy_name(snapshot, owner->name);
    node->what = owner->kind->name;
    node->cancelled = ms__owner_cancelled(owner);
    if (owner->kind->count_unfinished) node->unfinished = owner->kind->count_unfinished(owner);
    snapshot->count++;
}

static void add_owners(struct snapshot *snapshot, struct registry *registry) {
    for (bool first = true, more = true; more; first = false) {
        struct node *node = next_node(snapshot);
        ms__lock(&registry->lock);
        struct owner *owner = first ? LIST_FIRST(&registry->owners) : registry->cursor;
        more = node && owner;
        registry->cursor = more ? LIST_NEXT(owner, registered) : NULL;
        if (more && LOAD(&owner->phase) != CLOSED) read_owner(snapshot, node, owner);
        ms__unlock(&registry->lock);
    }
}

void ms__snapshot_take(struct snapshot *snapshot, ms_runtime *runtime) {
    *snapshot = (struct snapshot){0};
    ms__backtraces_init(&snapshot->backtraces);
    ms__lock(&runtime->inspection.looking);
    add_tasks(snapshot, runtime);
    for (unsigned i = 0; i < REGISTRIES; i++) add_owners(snapshot, &runtime->registries[i]);
    ms__unlock(&runtime->inspection.looking);
    ms__backtraces_name(&snapshot->backtraces);
}

void ms__snapshot_free(struct snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->count; i++) free(snapshot->nodes[i].name);
    free(snapshot->nodes);
    ms__backtraces_free(&snapshot->backtraces);
}
