/* How a worker moves from job to job.
 *
 * A fiber whose task has finished calls the next task at once, with no switch. A fiber that parks
 * or yields switches straight to the next one. Only when its queues are empty does a worker go back
 * to `home`, its thread's own stack, to search and sleep.
 *
 * A fiber cannot be handed on while its context is unsaved, so it leaves itself in `departed`, and
 * whichever context arrives finishes the departure. Only a yield queues itself before that, marked
 * `unsaved`, so that its pop of the next job is the fence for the push. A thief that finds the mark
 * queues it again. */
#include "executor/worker.h"

#include "executor/fork.h"
#include "executor/inspect/trace.h"
#include "executor/locals.h"
#include "executor/overflow.h"
#include "executor/owner.h"
#include "executor/steal.h"
#include "executor/unwind.h"
#include "executor/wait.h"
#include "lib/thread.h"

#include <errno.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

void ms__worker_init(struct worker *worker, ms_runtime *runtime, unsigned index) {
    memset(worker, 0, sizeof *worker);
    runtime->workers_initialised++;
    ms__lane_init(&worker->lane, runtime, index);
    worker->lane.worker = worker;
    worker->victim = index;
    worker->ticks = 1;
    worker->fair_turn_mask = runtime->settings.seed ? 0 : FAIR_TURN - 1;
    ms__deque_init(&worker->children);
    ms__backlog_init(&worker->mailbox);
    ms__pool_cache_init(&worker->fiber_records, &runtime->fiber_pool);
}

static void send_home(struct lane *lane, struct fiber *fiber) {
    struct worker *home = fiber->pinned_to;
    struct link *link = &fiber->job.link;
    COUNT(&lane->mailed, 1);
    ms__backlog_push(&home->mailbox, &link, 1);
    ms__wake_worker(home);
}

static inline void note_wake(struct lane *lane, struct fiber *fiber) {
    COUNT(&lane->wakes, 1);
    if (ms__is_tracing(fiber->runtime)) ms__trace_wake(lane, fiber);
}

void ms__resume(struct fiber *fiber) {
    struct strand *waker = ms__current();
    struct lane *lane = ms__lane_enter(waker, fiber->runtime);
    struct worker *worker = lane->worker;
    note_wake(lane, fiber);
    if (UNLIKELY(fiber->pinned_to) && fiber->pinned_to != worker) {
        send_home(lane, fiber);
    } else if (worker && worker->resumes_in_bulk) {
        ms__fifo_push(&lane->ready, &fiber->job.link);
    } else if (!fiber->strand.resume_first) {
        ms__submit(lane, &fiber->job);
    } else if (worker && worker->about_to_pick) {
        struct link *link = &fiber->job.link;
        worker->about_to_pick = false;
        ms__deque_push(&worker->children, &link, 1);
    } else {
        ms__submit_child(lane, &fiber->job);
    }
    ms__lane_leave(waker, lane);
}

static void finish_departure(struct worker *worker) {
    struct fiber *fiber = worker->departed;
    if (!fiber) return;
    worker->departed = NULL;
    if (worker->departure == QUEUED) {
        STORE(&fiber->unsaved, false);
    } else if (worker->departure == FINISHED) {
        ms__fiber_give(worker, fiber);
    } else if (worker->departure == YIELDING || !ms__wait_mark_parked(&fiber->strand)) {
        if (worker->departure == PARKING) note_wake(&worker->lane, fiber);
        ms__submit(&worker->lane, &fiber->job);
    }
}

/* Hands back the credits of the last task's owner, unless the next one shares it. */
static inline void account_for(struct worker *worker, struct owner *owner) {
    if (LIKELY(worker->credit_owner == owner)) return;
    struct owner *previous = worker->credit_owner;
    const uint64_t credits = worker->credits;
    worker->credit_owner = owner;
    worker->credits = 0;
    if (credits) ms__owner_retire(previous, &worker->lane, credits);
}

static inline void tick(struct worker *worker) {
    STORE_RELAXED(&worker->ticks, worker->ticks + 1);
}

static inline unsigned stack_class_of(const struct worker *worker, const struct task *task) {
    return task->traits ? task->traits->stack_class : worker->lane.runtime->default_stack_class;
}

/* The fiber that will run `job` here, or NULL if there is none. */
static ALWAYS_INLINE struct fiber *fiber_for(struct worker *worker, struct job *job) {
    tick(worker);
    if (!job->role) {
        struct fiber *fiber = CONTAINER(job, struct fiber, job);
        if (UNLIKELY(fiber->pinned_to) && fiber->pinned_to != worker) {
            send_home(&worker->lane, fiber);
            return NULL;
        }
        if (UNLIKELY(LOAD(&fiber->unsaved)) || UNLIKELY(LOAD(&fiber->frozen))) {
            ms__submit(&worker->lane, job);
            return NULL;
        }
        account_for(worker, fiber->owner);
        if (ms__is_tracing(fiber->runtime)) ms__trace_run(&worker->lane, fiber);
        return fiber;
    }
    struct task *task = CONTAINER(job, struct task, job);
    account_for(worker, job->role->owner);
    struct fiber *fiber = ms__fiber_take(worker, stack_class_of(worker, task));
    if (LIKELY(fiber)) {
        fiber->task = task;
    } else {
        worker->held_over = job;
    }
    return fiber;
}

/* Switches to `next`, or home if that is NULL. */
static inline void switch_to(struct worker *worker, struct context *from, struct fiber *next) {
    if (next) STORE_RELAXED(&next->strand.lane, &worker->lane);
    STORE(&worker->fiber, next);
    *worker->running = next ? &next->strand : NULL;
    ms__context_switch(from, next ? &next->context : &worker->home);
}

/* Leaves `fiber` for `job`, which may be NULL. It returns on whichever worker resumes the fiber. */
static ALWAYS_INLINE void depart(struct fiber *fiber, enum departure departure, struct job *job) {
    struct worker *worker = ms__worker_of(fiber);
    struct fiber *next = job ? fiber_for(worker, job) : NULL;
    worker->departed = fiber;
    worker->departure = departure;
    switch_to(worker, &fiber->context, next);
    finish_departure(ms__worker_of(fiber));
}

/* NULL, and the wait is over, if memory has run out. */
static NOINLINE struct timer *arm_wake(struct strand *strand, int64_t deadline) {
    struct timer *timer = ms__timer_take(&strand->lane->small);
    if (timer) {
        ms__arm(strand->lane, timer, deadline, TIMER_WAKES_STRAND, strand);
    } else {
        ms__wake(strand, -ENOMEM);
    }
    return timer;
}

int ms__park(struct fiber *fiber, int64_t deadline) {
    struct worker *worker = ms__worker_of(fiber);
    const int saved_errno = *worker->errno_address;
    fiber->timer = deadline == NO_DEADLINE ? NULL : arm_wake(&fiber->strand, deadline);
    COUNT(&worker->counters.parks, 1);
    if (!LOAD_RELAXED(&fiber->has_age)) ms__note_age(fiber);
    struct job *job = ms__own_job(worker);
    if (job && worker->fair_turn_mask) {
        ck_pr_fence_atomic_load(); /* it took an atomic step to get the job */
    } else {
        ms__fence();
    }
    ms__wait_notice_cancel(&fiber->strand);
    if (UNLIKELY(fiber->strand.forks.depth)) ms__fork_suspend(fiber);
    depart(fiber, PARKING, job);
    if (fiber->timer) ms__timer_drop(fiber->strand.lane, fiber->timer);
    *ms__worker_of(fiber)->errno_address = saved_errno;
    return ms__wait_end(&fiber->strand);
}

static inline void yield_to_queue(struct worker *worker, struct fiber *fiber) {
    STORE_RELAXED(&fiber->unsaved, true);
    ms__fifo_push(&worker->lane.ready, &fiber->job.link);
    /* If this finds nothing, a thief has seen the push. */
    struct job *job = (struct job *)ms__fifo_pop(&worker->lane.ready);
    ck_pr_fence_atomic_load(); /* the push before the read of the counts; see idle.c */
    ms__notify(fiber->runtime);
    if (job == &fiber->job) {
        STORE_RELAXED(&fiber->unsaved, false);
        COUNT(&worker->counters.lone_yields, 1);
    } else {
        depart(fiber, QUEUED, job);
    }
}

void ms__yield(struct fiber *fiber) {
    struct worker *worker = ms__worker_of(fiber);
    const int saved_errno = *worker->errno_address;
    if (UNLIKELY(fiber->strand.forks.depth)) ms__fork_suspend(fiber);
    const bool gathers = UNLIKELY(ms__must_gather(worker));
    struct job *job = gathers ? ms__gather_for_yield(worker, &fiber->job) : NULL;
    if (job) {
        depart(fiber, YIELDING, job);
    } else if (!gathers || ms__fifo_length(&worker->lane.ready)) {
        yield_to_queue(worker, fiber);
    } else {
        COUNT(&worker->counters.lone_yields, 1);
    }
    *ms__worker_of(fiber)->errno_address = saved_errno;
}

static void set_name(struct fiber *fiber, const char *name) {
    ms__lock(&fiber->scope.lock);
    fiber->name = name;
    ms__unlock(&fiber->scope.lock);
}

static inline int begin_task(struct fiber *fiber) {
    struct task *task = fiber->task;
    const struct role *role = task->job.role;
    STORE_RELAXED(&fiber->owner, role->owner);
    STORE_RELAXED(&fiber->has_age, false);
    STORE(&fiber->id, task->id);
    COUNT(&ms__worker_of(fiber)->counters.begun, 1);
    ms__scope_adopt(&fiber->scope, role->owner ? &role->owner->scope : NULL);
    if (UNLIKELY(task->traits)) {
        if (task->traits->pinned) fiber->pinned_to = ms__worker_of(fiber);
        if (task->traits->name) set_name(fiber, task->traits->name);
    }
    if (ms__is_tracing(fiber->runtime)) ms__trace_run(fiber->strand.lane, fiber);
    return role->run(task, fiber);
}

/* The callbacks of either kind may leave more of the other. */
static NOINLINE void clear_strand(struct strand *strand, struct owner *owner) {
    while (strand->has_failures || LOAD_RELAXED(&strand->locals)) {
        ms__forget_failures(strand, owner);
        ms__locals_end(strand);
    }
}

static inline void finish_task(struct task *task, struct strand *strand, struct ending *ending) {
    struct owner *owner = task->job.role->owner;
    task->job.role->finish(task, strand, ending);
    if (UNLIKELY(strand->has_failures || LOAD_RELAXED(&strand->locals)))
        clear_strand(strand, owner);
    if (owner) CONTAINER(strand->lane, struct worker, lane)->credits++;
}

static inline void end_task(struct fiber *fiber, struct ending *ending) {
    if (UNLIKELY(LOAD_RELAXED(&fiber->strand.locals))) ms__locals_end(&fiber->strand);
    ending->cancelled = ms__scope_cancelled(&fiber->scope);
    ms__scope_unlink(&fiber->scope);
    if (UNLIKELY(fiber->name)) set_name(fiber, NULL);
    COUNT(&ms__worker_of(fiber)->counters.finished, 1);
    finish_task(fiber->task, &fiber->strand, ending);
    fiber->pinned_to = NULL;
    STORE_RELAXED(&fiber->id, 0);
}

/* Returns once the fiber has its next task. */
static ALWAYS_INLINE void find_next_task(struct fiber *fiber) {
    struct worker *worker = ms__worker_of(fiber);
    struct job *job = ms__own_job(worker);
    if (!job) {
        /* The last count of an owner wakes its joiner, which is then the best job there is. */
        worker->about_to_pick = true;
        account_for(worker, NULL);
        if (!worker->about_to_pick) job = (struct job *)ms__deque_pop(&worker->children, NULL);
        worker->about_to_pick = false;
    }
    if (job && job->role && stack_class_of(worker, (struct task *)job) == fiber->stack_class) {
        tick(worker);
        account_for(worker, job->role->owner);
        fiber->task = (struct task *)job;
    } else {
        depart(fiber, FINISHED, job);
    }
}

static NOINLINE _Noreturn void run_tasks(struct fiber *fiber) {
    for (;;) {
        struct ending ending = {.how = RETURNED, .result = begin_task(fiber)};
        ms__scope_close_kept(&fiber->scope);
        end_task(fiber, &ending);
        find_next_task(fiber);
    }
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
    finish_departure(ms__worker_of(fiber));
    /* One landing serves every task that the fiber will run. */
    struct landing landing = {0};
    fiber->strand.landing = &landing;
    struct failures failures = {0};
    fiber->strand.failures = &failures;
    if (sigsetjmp(landing.jump, 0)) end_unwound_task(fiber, &landing);
    run_tasks(fiber);
}

static void become_busy(struct worker *worker) {
    ms__toggle_busy(&worker->counters);
    if (worker->lane.runtime->settings.watchdog) ms__watchdog_wake(worker->lane.runtime);
}

static struct job *idle_until_job(struct worker *worker) {
    if (ms__is_tracing(worker->lane.runtime)) ms__trace_run(&worker->lane, NULL);
    ms__toggle_busy(&worker->counters);
    struct job *job = ms__await_job(worker);
    if (job) become_busy(worker);
    return job;
}

static void *run_worker(void *arg) {
    struct worker *worker = arg;
    struct strand *strand = ms__current();
    strand->lane = &worker->lane;
    worker->running = ms__current_slot();
    worker->errno_address = &errno;
    STORE(&worker->vitals.thread_id, gettid());
    prctl(PR_SET_TIMERSLACK, 1UL); /* it stands in for the timer thread */
    ms__context_of_thread(&worker->home);
    ms__overflow_enter_thread(worker);
    become_busy(worker);
    for (;;) {
        if (worker->held_over) {
            struct task *task = (struct task *)worker->held_over;
            worker->held_over = NULL;
            finish_task(task, strand, &(struct ending){.how = NO_STACK, .result = -ENOMEM});
        }
        struct job *job = ms__own_job(worker);
        if (!job) {
            account_for(worker, NULL);
            job = idle_until_job(worker);
        }
        if (!job) break;
        struct fiber *fiber = fiber_for(worker, job);
        if (!fiber) continue;
        switch_to(worker, &worker->home, fiber);
        finish_departure(worker);
    }
    ms__overflow_leave_thread();
    return NULL;
}

int ms__worker_start(struct worker *worker) {
    char name[sizeof "ms-worker-4294967295"];
    (void)snprintf(name, sizeof name, "ms-worker-%u", worker->lane.index);
    if (!ms__overflow_prepare(worker)) return -ENOMEM;
    return ms__thread_start(&worker->thread, name, run_worker, worker);
}
