/* A stack and its strand. It runs one task at a time, and is kept warm between tasks. */
#ifndef MS_EXECUTOR_FIBER_H
#define MS_EXECUTOR_FIBER_H

#include "executor/lane.h"
#include "executor/scope.h"
#include "lib/context.h"
#include "lib/stacks.h"

/* Stack sizes are powers of two, from 32 KiB to 1 GiB. */
enum { SMALLEST_STACK_SHIFT = 15, STACK_CLASSES = 16 };

/* A task's frames begin with a pair of cache lines, which processors fetch together. */
enum { FRAMES_ALIGNMENT = 2 * CACHE_LINE };

/* Where in a trace a fiber's wake is; see inspect/trace.c. */
struct wake_mark {
    struct track *track;
    uint64_t number;
};

/* It lives in a pool rather than on its stack, so that a waker touches no stack's page.
 *
 * Ending many parked tasks costs what their cold lines do. So a wake touches only the line of
 * `job`, and a sweep, the switch and the task's end only that of `id` besides. */
struct fiber {
    OWN_LINE struct job job;
    struct fiber *ahead; /* atomic; a guess, for prefetching: see scope.c */
    int saved_errno;
    uint8_t stack_class;
    bool is_pinned; /* to the worker that ran it last */
    bool frozen;    /* atomic; it must not run yet: see inspect/snapshot.c */
    bool has_age;   /* atomic; `first_seen` is this task's */
    struct strand strand;

    ms_runtime *runtime;
    const char *name;   /* the task's; changed under scope.lock */
    int64_t first_seen; /* atomic; see ms__note_age() */
    struct wake_mark wake;

    OWN_LINE ms_id id;   /* atomic; the task's, or 0 between tasks */
    struct owner *owner; /* atomic; of the task that it runs, or NULL */
    struct timer *timer; /* of the wait that it is parked in, or NULL */
    struct context context;
    struct scope scope; /* the task's own */
    struct task *task;  /* the one that it runs, or ran last; see ms__shed_record() */

    struct ms_private_fork *newest_public_fork; /* see fork.c */
    struct stack stack;
    LIST_ENTRY(fiber) all; /* under the runtime's `fibers_lock` */
};

_Static_assert(offsetof(struct fiber, strand.scope) <= CACHE_LINE, "a wake touches one line");
_Static_assert(sizeof(struct context) > sizeof(void *) || /* as under a sanitizer */
                   offsetof(struct fiber, scope.siblings.le_prev) <=
                       offsetof(struct fiber, id) + CACHE_LINE,
               "a sweep touches two lines");

/* The fibers of one stack size that no task and no worker has. */
struct stack_class {
    struct lock lock; /* guards the next three */
    struct link *idle;
    size_t idle_count;
    size_t stayed_idle; /* how many of them no task has needed since ms__fibers_age() */
    struct stacks stacks;
    struct traits traits; /* for a task that asks for nothing but this size */
};

static inline struct fiber *ms__fiber_of(struct strand *strand) {
    return CONTAINER(strand, struct fiber, strand);
}

static inline struct fiber *ms__fiber_at(const struct link *link) {
    return CONTAINER(link, struct fiber, job.link);
}

/* Fetches the lines that a sweep touches. `fiber` is only a guess, and may have been freed. */
static ALWAYS_INLINE void ms__fiber_prefetch(const struct fiber *fiber) {
    if (!fiber) return;
    PREFETCH(&fiber->id);
    PREFETCH(&fiber->job);
}

/* Frees the record of the fiber's task, which has an owner and no traits. That is a line less to
 * keep while it waits, and to fetch when it ends. See `note_ending` in owner.h. */
static inline void ms__shed_record(struct fiber *fiber) {
    ms__pool_give(&fiber->strand.lane->tasks, fiber->task);
    fiber->strand.has_record = false;
}

/* The class that holds `size`, which is at most MS_MAX_STACK_SIZE. */
unsigned ms__stack_class_for(size_t size);

void ms__fibers_init(ms_runtime *runtime);

/* NULL if no stack can be had. */
struct fiber *ms__fiber_take(struct worker *worker, unsigned stack_class);
/* As ms__fiber_give(), for one that the worker may not keep as things stand. */
void ms__fiber_give_in_full(struct worker *worker, struct fiber *fiber);

/* Shares all but `keep` of the idle fibers that a worker has to itself. */
void ms__fibers_flush(struct worker *worker, unsigned keep);
/* Ends every task's cancellable wait, shielded or not. False if there was none. */
bool ms__fibers_interrupt(ms_runtime *runtime, int result);
/* Notes which fibers are idle now. True if any could be trimmed later. */
bool ms__fibers_age(ms_runtime *runtime);
/* Destroys some of the fibers that have been idle since then. True if more of them are left. */
bool ms__fibers_trim(ms_runtime *runtime);

#endif
