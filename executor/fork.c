/* A fiber's unjoined forks are a list through its stack frames. The oldest is public: it has an
 * offer, an ordinary job that any worker may take. The rest are private until another worker wants
 * them, and all but the oldest of them cost no fence, no atomic instruction and no record.
 *
 * The fiber changes `top` and then reads `are_private`; unless that is set, it comes here. A fork
 * that has come here and stays private sets it, and makes the fiber its worker's `forker`, until
 * both halves are over, or the fiber is asked or leaves its worker or its scope. To the protocol of
 * idle.c a `forker` is like a queued job, so no fork stays hidden while a worker sleeps.
 *
 * A worker that searches asks, by clearing `are_private` under the victim's `fork_lock`. At its
 * next fork or join the fiber then makes all of its forks public. That may be far off, so a worker
 * that would otherwise sleep raids: it asks, keeps the lock, and calls membarrier, which supplies
 * the fence that the fiber left out. From then on the fiber's next fork or join stops at the lock,
 * so the list holds still while the thief makes it public. Where membarrier is refused from the
 * start, every fork is public; where it is refused later, a thief can only ask. */
#include "executor/fork.h"

#include "executor/locals.h"
#include "executor/unwind.h"
#include "executor/wait.h"
#include "executor/worker.h"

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
            enum way_to_end how; /* NO_STACK leaves the fork to the forker */
        } outcome;
    };
    struct strand *forker;
    enum { OFFERED, WITHDRAWN, TAKEN, AWAITED, DONE } state; /* atomic */
};
_Static_assert(sizeof(struct offer) <= TASK_RECORD_SIZE, "an offer is a task record");

static bool change_state(struct offer *offer, unsigned from, unsigned to) {
    __typeof__(offer->state) expected = from;
    return CAS(&offer->state, &expected, to);
}

static int run_offer(struct task *task, struct fiber *fiber) {
    struct offer *offer = (struct offer *)task;
    if (!change_state(offer, OFFERED, TAKEN)) return MS_OK;
    ms__scope_adopt(&fiber->scope, offer->given.scope);
    ms__scope_catch_up(&fiber->scope);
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
    offer->outcome.how = ending->how;
    if (EXCHANGE(&offer->state, DONE) == AWAITED) ms__wake(forker, MS_OK);
}

static const struct role offer_role = {.run = run_offer, .finish = finish_offer};

/* Offers the fiber's private forks on `worker`'s deque, oldest first. One that gets no record is
 * left to the forker. */
static bool publish(struct fiber *fiber, struct worker *worker) {
    struct ms_private_fork *top = LOAD(&fiber->strand.forks.top);
    struct link *oldest = NULL;
    for (struct ms_private_fork *frame = top; frame != fiber->newest_public_fork;
         frame = frame->outer) {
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

/* Waits out a raid, after which no other thread touches the list. False if it was not hiding. */
static bool stop_hiding(struct fiber *fiber) {
    struct worker *worker = ms__worker_of(fiber);
    if (!LOAD(&worker->forker)) return false;
    ms__lock(&worker->fork_lock);
    STORE_RELAXED(&worker->forker, NULL);
    STORE_RELAXED(&fiber->strand.forks.are_private, false);
    ms__unlock(&worker->fork_lock);
    return true;
}

static void hide(struct fiber *fiber) {
    STORE_RELAXED(&fiber->strand.forks.are_private, true);
    STORE(&ms__worker_of(fiber)->forker, fiber);
    ms__fence(); /* before the read of the counts; a sleeper does the reverse */
    ms__notify(fiber->runtime);
}

void ms__fork_publish(struct fiber *fiber) {
    stop_hiding(fiber);
    if (publish(fiber, ms__worker_of(fiber))) ms__notify(fiber->runtime);
}

/* For the fork that the fiber has just popped. Returns its offer, if it has one. */
static struct offer *retract(struct fiber *fiber) {
    stop_hiding(fiber);
    const struct ms_private_fork *frame = fiber->newest_public_fork;
    if (frame->outer != fiber->strand.forks.top) {
        ms__fork_publish(fiber);
        return NULL;
    }
    fiber->newest_public_fork = frame->outer;
    return frame->offer;
}

/* Joins the fork that has just been popped. NO_STACK means that nobody ran it. */
static struct ending settle(struct fiber *fiber) {
    struct strand *strand = &fiber->strand;
    struct ending ending = {.how = NO_STACK};
    struct offer *offer = retract(fiber);
    if (!offer) return ending;
    if (!ms__pop_child(ms__worker_of(fiber), &offer->task.job.link)) {
        if (change_state(offer, OFFERED, WITHDRAWN)) return ending;
        ms__wait_begin(strand, WAIT_JOIN, "ms_parallel_invoke");
        if (!change_state(offer, TAKEN, AWAITED)) ms__wake(strand, MS_OK);
        ms__wait(strand, NO_DEADLINE);
        ending = (struct ending){.how = offer->outcome.how, .fault = offer->outcome.fault};
    }
    ms__pool_give(&strand->lane->tasks, offer);
    return ending;
}

bool ms_private_fork_join(void) {
    struct strand *strand = ms__current();
    const struct ending ending = settle(ms__fiber_of(strand));
    if (ending.how == FAULTED) ms__fault(strand, ending.fault);
    if (ending.how == UNWOUND) ms__unwind_if_cancelled(strand);
    return ending.how == NO_STACK;
}

void ms_private_fork_in_full(ms_action_fn first, void *first_arg) {
    struct fiber *fiber = ms__fiber_of(ms__current());
    struct ms_private_fork *frame = fiber->strand.forks.top;
    /* Not the task's own scope: in a callback of its `finish`, that has left the tree for good. */
    ms__scope_link(fiber->strand.scope);
    const bool is_asked = stop_hiding(fiber);
    /* A seed draws from every fork, and replays alike whether or not membarrier is allowed. */
    const bool may_hide = fiber->runtime->can_fence_others && !fiber->runtime->settings.seed;
    if (may_hide && !is_asked && frame->outer && frame->outer == fiber->newest_public_fork) {
        hide(fiber);
    } else {
        ms__fork_publish(fiber);
    }
    ms_private_fork_run(&fiber->strand.forks, frame, first, first_arg, frame->action, frame->arg);
    stop_hiding(fiber);
}

void ms__fork_abandon(struct strand *strand, const struct ms_private_fork *kept) {
    if (strand->is_fiber) stop_hiding(ms__fiber_of(strand));
    while (strand->forks.top != kept) {
        STORE(&strand->forks.top, strand->forks.top->outer);
        const struct ending ending = settle(ms__fiber_of(strand));
        if (ending.how == FAULTED) ms__fault(strand, ending.fault);
    }
}

/* Under the victim's lock. Gives the fiber that it has asked, or NULL. */
static struct fiber *ask(struct worker *victim) {
    struct fiber *fiber = LOAD(&victim->forker);
    if (fiber) STORE_RELAXED(&fiber->strand.forks.are_private, false);
    return fiber;
}

void ms__fork_ask(struct worker *victim) {
    if (!LOAD(&victim->forker) || !ms__try_lock(&victim->fork_lock)) return;
    ask(victim);
    ms__unlock(&victim->fork_lock);
}

/* Under the victim's lock. */
static bool raid(struct worker *thief, struct worker *victim) {
    struct fiber *fiber = ask(victim);
    if (!fiber || !ms__fence_others()) return false;
    const bool any = publish(fiber, thief);
    STORE(&victim->forker, NULL);
    return any;
}

bool ms__any_private_fork(ms_runtime *runtime) {
    for (unsigned i = 0; i < ms__worker_threads(runtime); i++) {
        if (LOAD(&runtime->workers[i].forker)) return true;
    }
    return false;
}

bool ms__fork_raid(struct worker *thief) {
    ms_runtime *runtime = thief->lane.runtime;
    bool any = false;
    for (unsigned i = 0; i < ms__worker_threads(runtime) && !any; i++) {
        struct worker *victim = &runtime->workers[i];
        if (!LOAD(&victim->forker)) continue;
        ms__lock(&victim->fork_lock);
        any = raid(thief, victim);
        ms__unlock(&victim->fork_lock);
    }
    return any;
}
