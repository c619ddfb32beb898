#include "executor/fiber.h"

#include "executor/trim.h"
#include "executor/wait.h"
#include "executor/worker.h"

#include <sys/param.h>
#include <unistd.h>

enum {
    TRIM_BATCH = 256,
    /* Stack tops are staggered, or every parked task's hot lines would fall in the same cache sets.
     */
    COLOURS = 4,
};

unsigned ms__stack_class_for(size_t size) {
    unsigned stack_class = 0;
    size = MAX(size, (size_t)getpagesize());
    while ((size_t)1 << (SMALLEST_STACK_SHIFT + stack_class) < size) stack_class++;
    return stack_class;
}

void ms__fibers_init(ms_runtime *runtime) {
    for (unsigned i = 0; i < STACK_CLASSES; i++) {
        runtime->stack_classes[i].stacks.size = (size_t)1 << (SMALLEST_STACK_SHIFT + i);
        runtime->stack_classes[i].traits.stack_class = i;
    }
}

static struct fiber *create(struct worker *worker, unsigned stack_class) {
    ms_runtime *runtime = worker->lane.runtime;
    struct stacks *stacks = &runtime->stack_classes[stack_class].stacks;
    struct fiber *fiber = ms__pool_take(&worker->fiber_records);
    if (!fiber) return NULL;
    *fiber = (struct fiber){.runtime = runtime, .stack_class = (uint8_t)stack_class};
    if (!ms__stack_take(stacks, &fiber->stack)) {
        ms__pool_give(&worker->fiber_records, fiber);
        return NULL;
    }
    fiber->strand.is_fiber = true;
    fiber->strand.scope = &fiber->scope;
    fiber->scope.strand = &fiber->strand;
    const size_t colour = (uintptr_t)fiber / sizeof *fiber % COLOURS * FRAMES_ALIGNMENT;
    ms__context_create(&fiber->context, fiber->stack.bottom, stacks->size - colour, ms__fiber_main,
                       fiber);
    ms__lock(&runtime->fibers_lock);
    LIST_INSERT_HEAD(&runtime->fibers, fiber, all);
    COUNT(&runtime->fiber_count, 1);
    ms__unlock(&runtime->fibers_lock);
    return fiber;
}

static struct fiber *pop(struct link **list) {
    struct fiber *fiber = ms__fiber_at(*list);
    *list = fiber->job.link.next;
    return fiber;
}

static void push(struct link **list, struct fiber *fiber) {
    fiber->job.link.next = *list;
    *list = &fiber->job.link;
}

/* A fiber shares itself just before it leaves its worker. */
static struct fiber *once_saved(struct fiber *fiber) {
    for (unsigned round = 0; !ms__context_is_saved(&fiber->context);) ms__back_off(&round);
    return fiber;
}

/* Fibers that were shared together are neighbours in memory, so a worker takes several. */
static NOINLINE struct fiber *take_shared(struct worker *worker, unsigned stack_class) {
    ms_runtime *runtime = worker->lane.runtime;
    struct stack_class *shared = &runtime->stack_classes[stack_class];
    const unsigned most_kept =
        stack_class == runtime->default_stack_class ? WORKER_KEEPS / 2 - 1 : 0;
    struct fiber *fiber = NULL;
    ms__lock(&shared->lock);
    if (shared->idle) {
        fiber = pop(&shared->idle);
        const unsigned kept = (unsigned)MIN(shared->idle_count - 1, most_kept);
        for (unsigned i = 0; i < kept; i++) ms__keep_fiber(worker, pop(&shared->idle));
        shared->idle_count -= 1 + kept;
        shared->stayed_idle = MIN(shared->stayed_idle, shared->idle_count);
    }
    ms__unlock(&shared->lock);
    return fiber ? once_saved(fiber) : create(worker, stack_class);
}

struct fiber *ms__fiber_take(struct worker *worker, unsigned stack_class) {
    if (UNLIKELY(stack_class != worker->lane.runtime->default_stack_class ||
                 worker->idle_fiber_count == 0)) {
        return take_shared(worker, stack_class);
    }
    worker->idle_fiber_count--;
    return pop(&worker->idle_fibers);
}

/* `first` to `last` is a list of `count` fibers of one class. */
static void share(struct fiber *first, struct fiber *last, size_t count) {
    ms_runtime *runtime = first->strand.lane->runtime;
    struct stack_class *shared = &runtime->stack_classes[first->stack_class];
    ms__lock(&shared->lock);
    last->job.link.next = shared->idle;
    shared->idle = &first->job.link;
    shared->idle_count += count;
    ms__unlock(&shared->lock);
    ms__trim_later(runtime);
}

void ms__fibers_flush(struct worker *worker, unsigned keep) {
    if (worker->idle_fiber_count <= keep) return;
    const unsigned count = worker->idle_fiber_count - keep;
    struct fiber *last = worker->last_idle_fiber;
    struct link **rest = &worker->idle_fibers;
    for (unsigned i = 0; i < keep; i++) {
        worker->last_idle_fiber = ms__fiber_at(*rest);
        rest = &(*rest)->next;
    }
    struct fiber *first = ms__fiber_at(*rest);
    *rest = NULL;
    worker->idle_fiber_count = keep;
    share(first, last, count);
}

/* One of the default class never shares itself, since a taker of several waits only for the first
 * to be saved. */
void ms__fiber_give_in_full(struct worker *worker, struct fiber *fiber) {
    if (fiber->stack_class != worker->lane.runtime->default_stack_class) {
        share(fiber, fiber, 1);
        return;
    }
    ms__fibers_flush(worker, 0);
    ms__keep_fiber(worker, fiber);
}

bool ms__fibers_interrupt(ms_runtime *runtime, int result) {
    bool any = false;
    struct fiber *fiber;
    ms__lock(&runtime->fibers_lock);
    LIST_FOREACH(fiber, &runtime->fibers, all) any |= ms__interrupt_with(&fiber->strand, result);
    ms__unlock(&runtime->fibers_lock);
    return any;
}

bool ms__fibers_age(ms_runtime *runtime) {
    bool any = false;
    for (unsigned i = 0; i < STACK_CLASSES; i++) {
        struct stack_class *shared = &runtime->stack_classes[i];
        ms__lock(&shared->lock);
        shared->stayed_idle = shared->idle_count;
        any |= shared->idle_count > 0;
        ms__unlock(&shared->lock);
    }
    return any;
}

static size_t trim_class(ms_runtime *runtime, struct stack_class *shared) {
    struct link *doomed = NULL;
    ms__lock(&shared->lock);
    const size_t count = MIN(shared->stayed_idle, TRIM_BATCH);
    for (size_t i = 0; i < count; i++) push(&doomed, pop(&shared->idle));
    shared->stayed_idle -= count;
    shared->idle_count -= count;
    ms__unlock(&shared->lock);

    struct stack stacks[TRIM_BATCH];
    for (size_t i = 0; i < count; i++) {
        struct fiber *fiber = once_saved(pop(&doomed));
        ms__lock(&runtime->fibers_lock);
        LIST_REMOVE(fiber, all);
        STORE_RELAXED(&runtime->fiber_count, runtime->fiber_count - 1);
        ms__unlock(&runtime->fibers_lock);
        ms__context_destroy(&fiber->context);
        stacks[i] = fiber->stack;
        ms__pool_give(&runtime->trim.fiber_records, fiber);
    }
    ms__stacks_give(&shared->stacks, stacks, count);
    return count;
}

bool ms__fibers_trim(ms_runtime *runtime) {
    if (!ms__try_lock(&runtime->inspection.looking)) return false;
    bool more = false;
    for (unsigned i = 0; i < STACK_CLASSES && !more; i++) {
        more = trim_class(runtime, &runtime->stack_classes[i]) == TRIM_BATCH;
    }
    ms__unlock(&runtime->inspection.looking);
    return more;
}
