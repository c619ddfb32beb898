/* What a fiber does: it begins a task, ends it, and finds the next. */
#include "executor/depart.h"
#include "executor/locals.h"
#include "executor/steal.h"
#include "executor/unwind.h"
#include "executor/warm.h"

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

static ALWAYS_INLINE const struct role *begin_task(struct fiber *fiber) {
    struct task *task = fiber->task;
    const struct role *role = task->job.role;
    STORE_RELAXED(&fiber->owner, role->owner);
    STORE_RELAXED(&fiber->has_age, false);
    fiber->strand.has_record = true;
    STORE(&fiber->id, task->id);
    COUNT(&ms__worker_of(fiber)->counters.begun, 1);
    ms__scope_adopt(&fiber->scope, role->owner ? &role->owner->scope : NULL);
    if (UNLIKELY(task->traits)) {
        fiber->is_pinned = task->traits->pinned;
        if (task->traits->name) set_name(fiber, task->traits->name);
    }
    if (ms__is_tracing(fiber->strand.lane->runtime)) ms__trace_run(fiber->strand.lane, fiber);
    ms__context_reset_modes();
    return role;
}

static ALWAYS_INLINE void leave_owner(struct strand *strand, struct owner *owner) {
    if (UNLIKELY(strand->has_failures || LOAD_RELAXED(&strand->has_locals)))
        ms__strand_clear(strand, owner);
    if (owner) CONTAINER(strand->lane, struct worker, lane)->credits++;
}

static ALWAYS_INLINE void finish_task(struct task *task, struct strand *strand,
                                      struct ending ending) {
    struct owner *owner = task->job.role->owner;
    task->job.role->finish(task, strand, &ending);
    leave_owner(strand, owner);
}

void ms__finish_unrun(struct task *task, struct strand *strand) {
    finish_task(task, strand, (struct ending){.how = NO_STACK, .result = -ENOMEM});
}

/* For a task that has shed its record. */
static ALWAYS_INLINE bool is_news(const struct fiber *fiber, const struct ending *ending) {
    return ms__was_cut_short(ending) ? !LOAD(&fiber->owner->has_noted_cancel)
                                     : ending->result != MS_OK;
}

static ALWAYS_INLINE void end_task(struct fiber *fiber, struct ending ending) {
    if (UNLIKELY(LOAD_RELAXED(&fiber->strand.has_locals))) ms__locals_end(&fiber->strand);
    ending.cancelled = ms__scope_cancelled(&fiber->scope);
    ms__scope_unlink(&fiber->scope);
    COUNT(&ms__worker_of(fiber)->counters.finished, 1);
    if (fiber->strand.has_record) {
        if (UNLIKELY(fiber->task->traits) && fiber->name) set_name(fiber, NULL);
        finish_task(fiber->task, &fiber->strand, ending);
    } else {
        if (UNLIKELY(is_news(fiber, &ending)))
            fiber->owner->kind->note_ending(fiber->owner, fiber, ending);
        leave_owner(&fiber->strand, fiber->owner);
    }
    fiber->is_pinned = false;
    STORE_RELAXED(&fiber->id, 0);
}

/* Ends a task that has returned, if that takes no call. */
static ALWAYS_INLINE bool end_quietly(struct fiber *fiber, int result) {
    const struct strand *strand = &fiber->strand;
    if (strand->has_record || UNLIKELY(strand->has_failures) ||
        UNLIKELY(LOAD_RELAXED(&strand->has_locals)) ||
        UNLIKELY(LOAD_RELAXED(&fiber->scope.has_kept)) || LOAD(&fiber->scope.holder))
        return false;
    const struct ending ending = {.result = result,
                                  .cancelled = ms__scope_cancelled(&fiber->scope)};
    if (UNLIKELY(is_news(fiber, &ending))) return false;
    struct worker *worker = ms__worker_of(fiber);
    fiber->scope.linked = UNLINKED;
    COUNT(&worker->counters.finished, 1);
    worker->credits++;
    STORE_RELAXED(&fiber->id, 0);
    return true;
}

/* NULL leaves the choice to `home`. */
static ALWAYS_INLINE struct job *job_after(const struct fiber *fiber, struct worker *worker) {
    /* A fair turn makes calls, and the stack of a task that has waited may be cold. A dump gives a
     * task an age too, and must not change a seeded run. */
    if (ms__is_fair_turn(worker) && worker->fair_turn_mask && LOAD_RELAXED(&fiber->has_age))
        return NULL;
    struct job *job = ms__own_job(worker);
    if (!job) {
        /* The last count of an owner wakes its joiner, which is then the best job there is. */
        worker->about_to_pick = true;
        ms__account_for(worker, NULL);
        if (!worker->about_to_pick) job = (struct job *)ms__pop_child(worker, NULL);
        worker->about_to_pick = false;
    }
    return job;
}

/* These return once the fiber has its next task. The pointer means nothing; see call_and_end(). */
static ALWAYS_INLINE void *leave_for(struct fiber *fiber, struct worker *worker,
                                     struct arrival next) {
    if (next.result == MS_CANCELLED) ms__prefetch_followers(next.fiber);
    return ms__context_switch_last(&fiber->context, ms__hand_over(worker, next.fiber), next.result);
}

/* `job` is the one that the worker has taken, or NULL if it has yet to look. */
static ALWAYS_INLINE void *find_next_task(struct fiber *fiber, struct job *job) {
    struct worker *worker = ms__worker_of(fiber);
    if (!job) job = job_after(fiber, worker);
    if (job && job->role && ms__stack_class_of(worker, (struct task *)job) == fiber->stack_class) {
        COUNT(&worker->ticks, 1);
        ms__account_for(worker, job->role->owner);
        fiber->task = (struct task *)job;
        return NULL;
    }
    const struct arrival next = ms__arrival_for(worker, job);
    ms__fiber_give(worker, fiber);
    return leave_for(fiber, worker, next);
}

static NOINLINE void *go_on(struct fiber *fiber, struct job *job) {
    return find_next_task(fiber, job);
}

static NOINLINE void *end_in_full(struct fiber *fiber, int result) {
    ms__scope_close_kept(&fiber->scope);
    end_task(fiber, (struct ending){.how = RETURNED, .result = result});
    return find_next_task(fiber, NULL);
}

/* Apart from the loop, so that any frame takes the place of the task's, which are in the cache. */
static NOINLINE void *end_returned_task(struct fiber *fiber, int result) {
    if (!end_quietly(fiber, result)) return end_in_full(fiber, result);
    struct worker *worker = ms__worker_of(fiber);
    struct job *job = ms__nearest_job(worker);
    if (UNLIKELY(!job) || !ms__arrives_plainly(worker, job) ||
        UNLIKELY(!ms__may_keep_fiber(worker, fiber)))
        return go_on(fiber, job);
    ms__keep_fiber(worker, fiber);
    return leave_for(fiber, worker, ms__plain_arrival(worker, job));
}

static void *end_call(void *fiber) {
    return end_returned_task(fiber, MS_OK);
}

/* A function that has waited returns where the processor predicts: to the place of the last call,
 * which was the end of another task. So one instruction calls both the function and the end. */
static ALWAYS_INLINE void call_and_end(struct fiber *fiber) {
    static const volatile ms_task_fn end = end_call; /* or the compiler makes two calls of it */
    const struct call_task *call = (struct call_task *)fiber->task;
    ms_task_fn function = call->function;
    void *arg = call->arg;
    ms__shed_record(fiber);
    for (bool is_over = ms__scope_cancelled(&fiber->scope);; is_over = true) {
        if (is_over) {
            function = end;
            arg = fiber;
        }
        function(arg);
        if (function == end_call) return;
    }
}

static NOINLINE void note_where_frames_end(struct fiber *fiber) {
    const void *const *frame = __builtin_frame_address(0);
    fiber->strand.frames_end = (uint8_t)((uintptr_t)(frame + 2) / CACHE_LINE);
}

static NOINLINE _Noreturn void run_tasks(struct fiber *fiber) {
    _Alignas(FRAMES_ALIGNMENT) volatile char aligner = 0;
    (void)aligner;
    note_where_frames_end(fiber);
    for (;;) {
        const struct role *role = begin_task(fiber);
        if (role->run) {
            end_returned_task(fiber, role->run(fiber->task, fiber));
        } else {
            call_and_end(fiber);
        }
    }
}

static NOINLINE void end_unwound_task(struct fiber *fiber, struct landing *landing) {
    ms__scope_close_kept(&fiber->scope);
    end_task(fiber, ms__landing_collect(landing));
    go_on(fiber, NULL);
}

void ms__fiber_main(void *arg) {
    struct fiber *fiber = arg;
    ms__context_arrive(&fiber->context);
    /* One landing serves every task that the fiber will run. */
    struct landing landing = {0};
    fiber->strand.landing = &landing;
    OWN_LINE struct annex annex = {0};
    fiber->strand.annex = &annex;
    if (sigsetjmp(landing.jump, 0)) end_unwound_task(fiber, &landing);
    run_tasks(fiber);
}
