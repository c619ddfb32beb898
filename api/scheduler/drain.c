/* ms_scheduler_until_drain(): a call whose timeout is the beginning of the drain.
 *
 * Each such call is listed in the stripe of the lane where it began. It reads whether the scheduler
 * is closed under that stripe's lock, and whoever closes it then visits every stripe, so one of the
 * two sees the other. A stripe's lock comes after its scheduler's scope and before the calls'. */
#include "api/scheduler/scheduler.h"
#include "api/task.h"

#include <mstasks/defer.h>

struct drain_call {
    struct call call;
    LIST_ENTRY(drain_call) peers;
    ms_scheduler *scheduler;
    struct scheduler_stripe *stripe;
    ms_operation_fn operation;
    void *arg;
};

static void expire(struct drain_call *drain_call) {
    STORE(&drain_call->call.timeout.expired, true);
    ms__scope_cancel(&drain_call->call.scope);
}

void ms__drain_calls_end(ms_scheduler *scheduler) {
    for (unsigned i = 0; i <= scheduler->owner.count.stripe_mask; i++) {
        struct scheduler_stripe *stripe = &scheduler->stripes[i];
        struct drain_call *drain_call;
        ms__lock(&stripe->lock);
        LIST_FOREACH(drain_call, &stripe->drain_calls, peers) expire(drain_call);
        ms__unlock(&stripe->lock);
    }
}

static void delist(struct drain_call *drain_call) {
    ms__lock(&drain_call->stripe->lock);
    LIST_REMOVE(drain_call, peers);
    ms__unlock(&drain_call->stripe->lock);
}

/* It leaves the list before the scope, or a late cancel would end a wait outside the scope. */
static int run_listed(void *arg) {
    struct drain_call *drain_call = arg;
    struct scheduler_stripe *stripe = drain_call->stripe;
    ms__lock(&stripe->lock);
    const bool closed = ms__scheduler_is_closed(drain_call->scheduler);
    if (!closed) LIST_INSERT_HEAD(&stripe->drain_calls, drain_call, peers);
    ms__unlock(&stripe->lock);
    if (closed) {
        expire(drain_call);
        return MS_CANCELLED;
    }
    MS_DEFER(delist, drain_call);
    return drain_call->operation(drain_call->arg);
}

int ms_scheduler_until_drain(ms_scheduler *scheduler, ms_operation_fn operation, void *arg) {
    if (!scheduler || !operation) return ms__note_result(MS_INVALID_INPUT);
    struct strand *strand = ms__current();
    struct drain_call drain_call;
    drain_call.scheduler = scheduler;
    drain_call.stripe = strand->lane ? ms__stripe_of(scheduler, strand->lane) : scheduler->stripes;
    drain_call.operation = operation;
    drain_call.arg = arg;
    ms__call_enter(&drain_call.call, strand, SCOPE_CALL, NULL);
    return ms__run_call(&drain_call.call, run_listed, &drain_call, MS_CLOSED);
}
