/* What groups and schedulers have in common: a scope, a count of tasks, and a lifetime.
 *
 * An owner is kept by the scope that opened it, which closes it at its own end, and is registered
 * with its runtime, which frees it at its own end. Either may race with the program's close or
 * destroy, so each holds a reference while it works. */
#ifndef MS_EXECUTOR_OWNER_H
#define MS_EXECUTOR_OWNER_H

#include "executor/count.h"
#include "executor/worker.h"

struct owner_kind {
    const char *name;
    /* Optional. Its scope is being cancelled: the tree's locks are held, so it must not wait. */
    void (*on_cancel)(struct owner *owner);
    /* Begins the close, without waiting. It is called by every closer. */
    void (*stop)(struct owner *owner);
    /* Once, after the last task. True if the close found work unfinished. */
    bool (*conclude)(struct owner *owner);
    /* Optional. True, once, with the text of a fault that nobody has been told of. */
    bool (*take_fault)(struct owner *owner, char **text);
    void (*free)(struct owner *owner);
    /* Optional, for dumps. It must not wait. */
    uint64_t (*count_unfinished)(struct owner *owner);
    /* In place of `finish`, for a task that has shed its record and has then failed or been
     * cancelled. */
    void (*note_ending)(struct owner *owner, struct fiber *fiber, struct ending ending);
};

enum { PREFETCH_DISTANCE = 16 };

struct task_list {
    OWN_LINE struct scope scope;
    /* Atomic, and only for prefetching: the fibers that linked last. */
    unsigned links;
    struct fiber *recent[PREFETCH_DISTANCE];
};

/* An owner's tasks that linked on one worker. Only `parents` is in the tree: see sweep.h. */
struct branch {
    struct task_list parents, leaves;
};

struct owner {
    struct scope scope;
    ms_runtime *runtime;
    const struct owner_kind *kind;
    struct branch *branches; /* atomic; one for each worker, or NULL */
    unsigned links;          /* under scope.lock */
    /* Atomic: `note_ending` would learn nothing from a task that was cut short. It is set under
     * scope.lock, and every cancel clears it, so one must follow each change that it should learn.
     */
    bool has_noted_cancel;
    /* Under the lock of the runtime's sweeps, once its canceller has listed it there. */
    unsigned branches_swept;
    TAILQ_ENTRY(owner) to_sweep;

    ms_id id;
    ms_id opener;     /* the task whose scope keeps it, or 0 */
    const char *name; /* a scheduler's, set before it opens; else NULL */

    unsigned references; /* atomic */
    struct lock keeper_lock;
    enum { OPEN, CONCLUDING, CLOSED } phase; /* atomic; changed under count.lock */
    struct scope *keeper;                    /* under `keeper_lock`; alive while it is set */
    LIST_ENTRY(owner) kept;                  /* under the keeper's lock */
    struct registry *registry;
    LIST_ENTRY(owner) registered; /* under the registry's lock */
    struct owner *next_collected; /* for ms__owners_destroy_all() */
    bool is_root;                 /* no cancellation on its own runtime reaches it */

    int verdict; /* atomic; why a virtual clock gave up on it, or 0 */

    struct count count; /* well away from the scope's line, which every task reads */
};

static inline struct owner *ms__owner_of(struct scope *scope) {
    return CONTAINER(scope, struct owner, scope);
}

/* Once this is true, so is ms__scope_cancelled() for each of its tasks. */
static inline bool ms__owner_cancelled(const struct owner *owner) {
    return LOAD(&owner->scope.cancels) & SCOPE_CANCELLED;
}

/* Opens a zeroed owner whose count is initialised. Unless `detached`, the caller's scope keeps it.
 */
void ms__owner_open(struct owner *owner, ms_runtime *runtime, const struct owner_kind *kind,
                    bool detached);

/* Counts a new task; false if the owner is sealed. */
static ALWAYS_INLINE bool ms__owner_admit(struct owner *owner, struct lane *lane) {
    enum { CREDIT_BATCH = 64 };
    struct worker *worker = lane->worker;
    if (!worker || worker->credit_owner != owner)
        return ms__count_admit(&owner->count, lane->index, 1);
    if (worker->credits == 0) {
        if (!ms__count_admit(&owner->count, lane->index, CREDIT_BATCH)) return false;
        worker->credits = CREDIT_BATCH;
    } else if (ms__count_is_sealed(&owner->count)) {
        return false;
    }
    worker->credits--;
    return true;
}

static inline void ms__owner_retire(struct owner *owner, const struct lane *lane, uint64_t tasks) {
    ms__count_retire(&owner->count, lane->index, tasks);
}

/* ms__line_wait() for something that one of the owner's tasks will do. */
static inline int ms__owner_wait(const struct owner *owner, struct line *line, struct lock *lock,
                                 unsigned flags, int64_t deadline, const char *where) {
    struct strand *strand = ms__current();
    strand->awaited_runtime = owner->runtime;
    if (!strand->awaited_kind) ms__will_await(strand, AWAITS_OWNER, owner->id);
    return ms__line_wait(line, lock, flags, deadline, where);
}

/* MS_OK, unless the caller runs under `owner` and so would wait for itself: see ms__misuse(). */
int ms__owner_check_outside(struct owner *owner, const char *where);

/* Whether `strand` runs under any of `runtime`'s owners, or holds one of its timers. */
bool ms__runs_on(const struct strand *strand, const ms_runtime *runtime);

/* Stops, joins and concludes, or waits for the closer that does. It then raises any untold fault,
 * unless the caller is cancelled. If `destroy`, it frees the owner before that. */
int ms__owner_close(struct owner *owner, bool destroy, const char *where);

void ms__scope_close_all_kept(struct scope *scope);

/* Closes the owners that are still open at the end of `scope`. It may wait and fault. */
static inline void ms__scope_close_kept(struct scope *scope) {
    if (UNLIKELY(LOAD_RELAXED(&scope->has_kept))) ms__scope_close_all_kept(scope);
}

/* Cancels the roots that have work, with `verdict`. False if all of them were cancelled before. */
bool ms__owners_give_up(ms_runtime *runtime, int verdict);

void ms__owners_destroy_all(ms_runtime *runtime);

#endif
