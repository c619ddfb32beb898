/* What a fiber does: it begins a task, ends it, and finds the next. */
#include "executor/depart.h"
#include "executor/locals.h"
#include "executor/steal.h"
#include "executor/unwind.h"

#include <errno.h>

struct fiber *ms__fiber_for(struct worker *worker, struct task *task) {
    ms__account_for(worker, task->job.role->owner);
    struct fiber *fiber = ms__fiber_take(worker, ms__stack_class_of(worker, task));
    if (LIKELY(fiber)) {
        fiber->task = task;
    } else {
        worker->held_over = task;
    }
    return fiber;
}

int ms__run_nothing(struct task *task, struct fiber *fiber) {
    (void)task;
    (void)fiber;
    return MS_OK;
}

static void set_name(struct fiber *fiber, const char *name) {
    ms__lock(&fiber->scope.lock);
    fiber->name = name;
    ms__unlock(&fiber->scope.lock);
}

static ALWAYS_INLINE int begin_task(struct fiber *fiber) {
    struct task *task = fiber->task;
    const struct role *role = task->job.role;
    STORE_RELAXED(&fiber->owner, role->owner);
    STORE_RELAXED(&fiber->has_age, false);
    STORE(&fiber->id, task->id);
    COUNT(&ms__worker_of(fiber)->counters.begun, 1);
    ms__scope_adopt(&fiber->scope, role->owner ? &role->owner->scope : NULL);
    if (UNLIKELY(task->traits)) {
        fiber->is_pinned = task->traits->pinned;
        if (task->traits->name) set_name(fiber, task->traits->name);
    }
    if (ms__is_tracing(fiber->strand.lane->runtime)) ms__trace_run(fiber->strand.lane, fiber);
    ms__context_reset_modes();
    return role->run(task, fiber);
}

static inline void finish_task(struct task *task, struct strand *strand, struct ending *ending) {
    struct owner *owner = task->job.role->owner;
    task->job.role->finish(task, strand, ending);
    if (UNLIKELY(strand->has_failures || LOAD_RELAXED(&strand->has_locals)))
        ms__strand_clear(strand, owner);
    if (owner) CONTAINER(strand->lane, struct worker, lane)->credits++;
}

void ms__finish_unrun(struct task *task, struct strand *strand) {
    finish_task(task, strand, &(struct ending){.how = NO_STACK, .result = -ENOMEM});
}

static ALWAYS_INLINE void end_task(struct fiber *fiber, struct ending *ending) {
    if (UNLIKELY(LOAD_RELAXED(&fiber->strand.has_locals))) ms__locals_end(&fiber->strand);
    ending->cancelled = ms__scope_cancelled(&fiber->scope);
    ms__scope_unlink(&fiber->scope);
    if (UNLIKELY(fiber->task->traits) && fiber->name) set_name(fiber, NULL);
    COUNT(&ms__worker_of(fiber)->counters.finished, 1);
    finish_task(fiber->task, &fiber->strand, ending);
    fiber->is_pinned = false;
    STORE_RELAXED(&fiber->id, 0);
}

/* Returns once the fiber has its next task. */
static ALWAYS_INLINE void find_next_task(struct fiber *fiber) {
    struct worker *worker = ms__worker_of(fiber);
    struct job *job = ms__own_job(worker);
    if (!job) {
        /* The last count of an owner wakes its joiner, which is then the best job there is. */
        worker->about_to_pick = true;
        ms__account_for(worker, NULL);
        if (!worker->about_to_pick) job = (struct job *)ms__pop_child(worker, NULL);
        worker->about_to_pick = false;
    }
    if (job && job->role && ms__stack_class_of(worker, (struct task *)job) == fiber->stack_class) {
        COUNT(&worker->ticks, 1);
        ms__account_for(worker, job->role->owner);
        fiber->task = (struct task *)job;
    } else {
        const struct arrival next = ms__arrival_for(worker, job);
        ms__fiber_give(worker, fiber);
        ms__switch_to(worker, &fiber->context, next);
    }
}

/* Apart from the loop, so that its frame takes the place of the task's, which are in the cache. */
static NOINLINE void end_returned_task(struct fiber *fiber, int result) {
    ms__scope_close_kept(&fiber->scope);
    {
        struct ending ending = {.how = RETURNED, .result = result};
        end_task(fiber, &ending);
    }
    find_next_task(fiber);
}

static NOINLINE void note_where_frames_end(struct fiber *fiber) {
    fiber->strand.frames_end = (uint16_t)(uintptr_t)__builtin_frame_address(0);
}

static NOINLINE _Noreturn void run_tasks(struct fiber *fiber) {
    /* So that a task's frames begin with a line, and take the fewest. */
    OWN_LINE volatile char aligner = 0;
    (void)aligner;
    note_where_frames_end(fiber);
    for (;;) end_returned_task(fiber, begin_task(fiber));
}

static NOINLINE void end_unwound_task(struct fiber *fiber, struct landing *landing) {
    ms__scope_close_kept(&fiber->scope);
    struct ending ending = ms__landing_collect(landing);
    end_task(fiber, &ending);
    find_next_task(fiber);
}

void ms__fiber_main(void *arg) {
    struct fiber *fiber = arg;
    ms__context_arrive(&fiber->context);
    /* One landing serves every task that the fiber will run. */
    struct landing landing = {0};
    fiber->strand.landing = &landing;
    struct annex annex = {0};
    fiber->strand.annex = &annex;
    if (sigsetjmp(landing.jump, 0)) end_unwound_task(fiber, &landing);
    run_tasks(fiber);
}
