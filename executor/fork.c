/* A fiber's unjoined forks are a list through its stack frames. The oldest few are public: each has
 * an offer, an ordinary job that any worker may take. The rest are private, and cost no fence, no
 * atomic instruction and no record.
 *
 * The fiber changes `top` and `depth` and then reads `floor`; if its fork is below that, it comes
 * here. Everything here holds the `fork_lock` of the fiber's worker, whose `forker` names the
 * fiber.
 *
 * A worker that would otherwise sleep raids: it raises `floor` to the top and calls membarrier,
 * which supplies the fence that the fiber left out. From then on the fiber's next fork or join
 * stops at the lock, so the list holds still while the thief makes all of it public. The thief
 * leaves `floor` just above the list, so that the next fork is public too and wakes it. A fiber
 * that lowers `floor` checks for sleepers afterwards, and a sleeper reads `floor` after announcing
 * itself, so no fork stays hidden while a worker sleeps. Where membarrier is refused, every fork is
 * public. */
#include "executor/fork.h"

#include "executor/locals.h"
#include "executor/unwind.h"
#include "executor/wait.h"
#include "executor/worker.h"

#include <limits.h>
#include <sys/param.h>

/* Enough that a short loop is shared without a raid, which takes over ten microseconds. */
enum { PUBLIC_DEPTH = 3 };

/* Whoever ends an offer's last state frees it: the taker of a WITHDRAWN one, else the forker. */
struct offer {
    struct task task;
    union {
        struct {
            struct ms_private_fork *frame;
            struct scope *scope;
        } given;
        struct {
            char *fault;
            int how; /* as in struct ending; NO_STACK leaves the fork to the forker */
        } outcome;
    };
    struct strand *forker;
    enum { OFFERED, WITHDRAWN, TAKEN, AWAITED, DONE } state; /* atomic */
};
_Static_assert(sizeof(struct offer) <= TASK_RECORD_SIZE, "an offer is a task record");

unsigned ms__fork_floor(const ms_runtime *runtime) {
    return runtime->can_fence_others ? PUBLIC_DEPTH : UINT_MAX;
}

static bool change_state(struct offer *offer, unsigned from, unsigned to) {
    __typeof__(offer->state) expected = from;
    return CAS(&offer->state, &expected, to);
}

static int run_offer(struct task *task, struct fiber *fiber) {
    struct offer *offer = (struct offer *)task;
    if (!change_state(offer, OFFERED, TAKEN)) return MS_OK;
    ms__scope_adopt(&fiber->scope, offer->given.scope);
    ms__locals_borrow(&fiber->strand, offer->forker);
    offer->given.frame->action(offer->given.frame->arg);
    return MS_OK;
}

static void finish_offer(struct task *task, struct strand *strand, struct ending *ending) {
    struct offer *offer = (struct offer *)task;
    if (ending->how == NO_STACK) change_state(offer, OFFERED, TAKEN);
    if (LOAD(&offer->state) == WITHDRAWN) {
        ms__pool_give(&strand->lane->tasks, offer);
        return;
    }
    if (strand->has_failures) ms__forget_failures(strand, NULL);
    strand->lender = NULL;
    struct strand *forker = offer->forker;
    offer->outcome.fault = ending->fault;
    offer->outcome.how = (int)ending->how;
    if (EXCHANGE(&offer->state, DONE) == AWAITED) ms__wake(forker, MS_OK);
}

static const struct role offer_role = {.run = run_offer, .finish = finish_offer};

/* Offers the fiber's private forks on `worker`'s deque, oldest first. One that gets no record is
 * left to the forker. */
static bool publish(struct fiber *fiber, struct worker *worker) {
    struct ms_private_fork *top = LOAD(&fiber->strand.forks.top);
    /* A raided fiber may have just popped its newest public fork, and be waiting for the lock. */
    if (fiber->newest_public_fork && top == fiber->newest_public_fork->outer) return false;
    struct link *oldest = NULL;
    for (struct ms_private_fork *frame = top; frame != fiber->newest_public_fork;
         frame = frame->outer) {
        fiber->public_forks++;
        struct offer *offer = frame->offer = ms__pool_take(&worker->lane.tasks);
        if (!offer) continue;
        const struct job job = {{oldest}, &offer_role};
        struct traits *traits = &fiber->runtime->stack_classes[fiber->stack_class].traits;
        *offer = (struct offer){.task = {job, traits, LOAD_RELAXED(&fiber->id)},
                                .given = {frame, fiber->strand.scope},
                                .forker = &fiber->strand};
        oldest = &offer->task.job.link;
    }
    fiber->newest_public_fork = top;
    const bool any = oldest;
    for (struct link *next; oldest; oldest = next) {
        next = oldest->next;
        ms__push_child(worker, oldest);
    }
    return any;
}

static void set_floor(struct fiber *fiber, unsigned floor) {
    STORE(&fiber->strand.forks.floor, MAX(floor, fiber->runtime->fork_floor));
}

static void publish_own(struct fiber *fiber, bool leaving) {
    struct worker *worker = ms__worker_of(fiber);
    /* Not the task's own scope: in a callback of its `finish`, that has left the tree for good. */
    ms__scope_link(fiber->strand.scope);
    ms__lock(&worker->fork_lock);
    STORE_RELAXED(&worker->forker, leaving ? NULL : fiber);
    const bool any = publish(fiber, worker);
    /* After leaving, its next fork or join must come here, to name it on its new worker. */
    set_floor(fiber, MAX(fiber->strand.forks.floor, fiber->public_forks + leaving));
    ms__unlock(&worker->fork_lock);
    /* Even with nothing new, a sleeper may rely on hearing that the floor has been reached. */
    if (!any) ms__fence();
    if (any || !leaving) ms__notify(fiber->runtime);
}

void ms_private_fork_publish(void) {
    publish_own(ms__fiber_of(ms__current()), false);
}

void ms__fork_suspend(struct fiber *fiber) {
    publish_own(fiber, true);
}

/* Takes a frame that the fiber has just popped off the public list. Returns its offer, if any. */
static struct offer *retract(struct fiber *fiber, const struct ms_private_fork *frame) {
    struct worker *worker = ms__worker_of(fiber);
    const unsigned depth = fiber->strand.forks.depth;
    struct offer *offer = NULL;
    ms__lock(&worker->fork_lock);
    if (frame == fiber->newest_public_fork) {
        offer = frame->offer;
        fiber->newest_public_fork = frame->outer;
        fiber->public_forks--;
    }
    STORE_RELAXED(&worker->forker, depth ? fiber : NULL);
    set_floor(fiber, depth);
    if (depth >= fiber->runtime->fork_floor) {
        ms__fence(); /* the floor before the count; a sleeper does the reverse */
        if (LOAD(&fiber->runtime->sleeping)) set_floor(fiber, depth + 1);
    }
    ms__unlock(&worker->fork_lock);
    return offer;
}

/* Joins a fork that has been popped. NO_STACK means that nobody ran it. */
static struct ending settle(struct fiber *fiber, const struct ms_private_fork *frame) {
    struct strand *strand = &fiber->strand;
    struct ending ending = {.how = NO_STACK};
    struct offer *offer = retract(fiber, frame);
    if (!offer) return ending;
    if (!ms__pop_child(ms__worker_of(fiber), &offer->task.job.link)) {
        if (change_state(offer, OFFERED, WITHDRAWN)) return ending;
        ms__wait_begin(strand, WAIT_JOIN, "ms_parallel_invoke");
        if (!change_state(offer, TAKEN, AWAITED)) ms__wake(strand, MS_OK);
        ms__wait(strand, NO_DEADLINE);
        ending =
            (struct ending){.how = (unsigned)offer->outcome.how, .fault = offer->outcome.fault};
    }
    ms__pool_give(&strand->lane->tasks, offer);
    return ending;
}

bool ms_private_fork_join(struct ms_private_fork *frame) {
    struct strand *strand = ms__current();
    const struct ending ending = settle(ms__fiber_of(strand), frame);
    if (ending.how == FAULTED) ms__fault(strand, ending.fault);
    if (ending.how == UNWOUND) ms__unwind_if_cancelled(strand);
    return ending.how == NO_STACK;
}

void ms__fork_abandon(struct strand *strand, unsigned depth) {
    while (strand->forks.depth > depth) {
        struct ms_private_fork *frame = strand->forks.top;
        STORE(&strand->forks.top, frame->outer);
        STORE(&strand->forks.depth, strand->forks.depth - 1);
        const struct ending ending = settle(ms__fiber_of(strand), frame);
        if (ending.how == FAULTED) ms__fault(strand, ending.fault);
    }
}

/* Under the victim's lock. */
static bool hides_forks(const struct worker *victim) {
    const struct fiber *fiber = victim->forker;
    return fiber && LOAD(&fiber->strand.forks.depth) >= LOAD(&fiber->strand.forks.floor);
}

/* Under the victim's lock. */
static bool raid(struct worker *thief, struct fiber *fiber) {
    const unsigned floor = EXCHANGE(&fiber->strand.forks.floor, UINT_MAX);
    if (!ms__fence_others()) {
        set_floor(fiber, floor);
        return false;
    }
    const bool any = publish(fiber, thief);
    set_floor(fiber, fiber->public_forks + 1);
    return any;
}

/* With a thief, only a victim that yields it some jobs counts. */
static bool find_victim(ms_runtime *runtime, struct worker *thief) {
    bool any = false;
    for (unsigned i = 0; i < ms__worker_threads(runtime) && !any; i++) {
        struct worker *victim = &runtime->workers[i];
        if (!LOAD(&victim->forker)) continue;
        ms__lock(&victim->fork_lock);
        any = hides_forks(victim) && (!thief || raid(thief, victim->forker));
        ms__unlock(&victim->fork_lock);
    }
    return any;
}

bool ms__any_private_fork(ms_runtime *runtime) {
    return find_victim(runtime, NULL);
}

bool ms__fork_raid(struct worker *thief) {
    return find_victim(thief->lane.runtime, thief);
}
