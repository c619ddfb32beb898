/* The owner of a runtime's pending effects, through which ms_runtime_destroy() stops and joins
 * them.
 *
 * A pending schedule, timer or transfer is a task of the host that lives in its operation. It holds
 * one count until whatever its completion runs has returned. When the host is cancelled it admits
 * no more, and submits every sleeper and transfer at once.
 *
 * The executor reads a task's record until it calls `finish`, and a completion may free it, so
 * `run` does nothing and `finish` completes. */
#ifndef MS_API_EFFECT_HOST_H
#define MS_API_EFFECT_HOST_H

#include "api/effect/stop.h"
#include "executor/owner.h"

#include <mstasks/effect.h>

enum { HOST_STRIPES = 16 };

/* Whoever takes `timer` away under the ward's lock submits the task; otherwise the timer does. */
struct sleeper {
    struct task task;
    struct timer *timer;
    LIST_ENTRY(sleeper) peers; /* `le_prev` is NULL while it is in no ward */
};

/* Some of the sleepers. Each finds its ward through its role. */
struct ward {
    OWN_LINE struct role role;
    struct lock lock;
    LIST_HEAD(, sleeper) sleepers;
};

struct host {
    struct owner owner;
    struct role scheduled, transferring;
    stop_listener transfer_listener;
    struct ward wards[HOST_STRIPES];
    struct count_stripe stripes[HOST_STRIPES];
};

/* Finds or opens the host of a runtime, which may be NULL. Returns MS_OK or a negated errno. */
int ms__host_find(ms_runtime *runtime, struct host **host);

/* How its tasks end, from schedule.c and sockets.c. */
void ms__finish_scheduled(struct task *task, struct strand *strand, struct ending *ending);
void ms__finish_timed(struct task *task, struct strand *strand, struct ending *ending);
void ms__finish_transfer(struct task *task, struct strand *strand, struct ending *ending);
void ms__interrupt_transfer(void *node);

/* Whether the operation has been asked to stop, or the host that owns it is closing. */
static inline bool ms__must_stop(const ms_operation *operation, const struct owner *host) {
    return ms__stop_requested(ms_operation_environment(operation)->stop) ||
           ms__count_is_sealed(&host->count);
}

/* Whether `strand` runs a completion for a runtime that is being destroyed. */
bool ms__host_is_closing(struct strand *strand);

/* These two are called under the ward's lock, and do nothing for a sleeper that is not in it. */
void ms__sleeper_leave(struct sleeper *sleeper);
void ms__sleeper_interrupt(struct sleeper *sleeper, struct lane *lane);

#endif
