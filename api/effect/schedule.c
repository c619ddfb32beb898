/* ms_schedule() and ms_timer(): sources that complete in a task of the runtime's host. */
#include "api/effect/host.h"
#include "api/effect/memory.h"
#include "api/effect/stop.h"
#include "executor/timer.h"

/* What a description holds. The state overwrites it. */
struct request {
    ms_runtime *runtime;
    int64_t delay;
};

struct scheduled {
    struct task task;
    ms_operation *operation;
};

struct timed {
    struct sleeper sleeper;
    stop_node on_stop;
    ms_operation *operation;
};

_Static_assert(sizeof(struct timed) <= MS_OPERATION_ROOM, "a sleeper allocates nothing");

void ms__finish_scheduled(struct task *task, struct strand *strand, struct ending *ending) {
    (void)strand;
    ms_operation *operation = CONTAINER(task, struct scheduled, task)->operation;
    const bool stopped = ms__must_stop(operation, task->job.role->owner);
    ms_complete(operation, stopped ? MS_CANCELLED : ending->result, MS_NO_VALUE);
}

static struct ward *ward_of(const struct timed *timed) {
    return CONTAINER(timed->sleeper.task.job.role, struct ward, role);
}

/* Taking the ward's lock also waits for whoever submitted the task to be done with the state. */
void ms__finish_timed(struct task *task, struct strand *strand, struct ending *ending) {
    struct timed *timed = CONTAINER(task, struct timed, sleeper.task);
    ms_operation *operation = timed->operation;
    ms__lock(&ward_of(timed)->lock);
    ms__sleeper_leave(&timed->sleeper);
    struct timer *fired = timed->sleeper.timer;
    ms__unlock(&ward_of(timed)->lock);
    if (fired) ms__timer_drop(strand->lane, fired);
    ms__stop_unlisten(ms_operation_environment(operation)->stop, &timed->on_stop);
    const bool stopped = !fired || ms__must_stop(operation, task->job.role->owner);
    ms_complete(operation, stopped ? MS_CANCELLED : ending->result, MS_NO_VALUE);
}

/* Hands the operation to the host, or returns why not. */
typedef int (*launch_fn)(struct host *host, struct lane *lane, ms_operation *operation,
                         int64_t delay);

static void start(ms_operation *operation, const struct request *request, launch_fn launch) {
    struct host *host = NULL;
    int error = ms__host_find(request->runtime, &host);
    if (!error) {
        struct strand *strand = ms__current();
        struct lane *lane = ms__lane_enter(strand, host->owner.runtime);
        error = launch(host, lane, operation, request->delay);
        ms__lane_leave(strand, lane);
    }
    if (error) ms_complete(operation, error, MS_NO_VALUE);
}

static struct task make_task(const struct role *role, struct lane *lane) {
    return (struct task){.job.role = role, .id = ms__lane_take_id(lane)};
}

static int launch_scheduled(struct host *host, struct lane *lane, ms_operation *operation,
                            int64_t delay) {
    (void)delay;
    if (!ms__owner_admit(&host->owner, lane)) return MS_CANCELLED;
    struct scheduled *scheduled = ms__state_of(operation);
    *scheduled = (struct scheduled){make_task(&host->scheduled, lane), operation};
    ms__submit(lane, &scheduled->task.job);
    return MS_OK;
}

static void interrupt(void *node) {
    struct timed *timed = CONTAINER(node, struct timed, on_stop);
    struct ward *ward = ward_of(timed);
    struct strand *strand = ms__current();
    struct lane *lane = ms__lane_enter(strand, ward->role.owner->runtime);
    ms__lock(&ward->lock);
    ms__sleeper_interrupt(&timed->sleeper, lane);
    ms__unlock(&ward->lock);
    ms__lane_leave(strand, lane);
}

/* A stop that comes before the sleeper is in its ward finds nothing to do, and is seen here. */
static int launch_timed(struct host *host, struct lane *lane, ms_operation *operation,
                        int64_t delay) {
    static const stop_listener listener = {interrupt};
    struct timer *timer = ms__timer_take(&lane->small);
    if (!timer) return -ENOMEM;
    if (!ms__owner_admit(&host->owner, lane)) {
        ms__timer_drop(lane, timer);
        return MS_CANCELLED;
    }
    struct ward *ward = &host->wards[lane->index % HOST_STRIPES];
    struct timed *timed = ms__state_of(operation);
    struct sleeper *sleeper = &timed->sleeper;
    *sleeper = (struct sleeper){.task = make_task(&ward->role, lane)};
    timed->operation = operation;
    ms__stop_listen(ms_operation_environment(operation)->stop, &timed->on_stop, &listener);
    ms__lock(&ward->lock);
    if (ms__must_stop(operation, ward->role.owner)) {
        ms__timer_drop(lane, timer);
        ms__submit(lane, &sleeper->task.job);
    } else {
        sleeper->timer = timer;
        LIST_INSERT_HEAD(&ward->sleepers, sleeper, peers);
        ms__arm_after(lane, timer, delay, TIMER_SUBMITS_JOB, &sleeper->task.job);
    }
    ms__unlock(&ward->lock);
    return MS_OK;
}

static void start_scheduled(ms_operation *operation, void *state) {
    const struct request request = *(struct request *)state;
    start(operation, &request, launch_scheduled);
}

static void start_timed(ms_operation *operation, void *state) {
    const struct request request = *(struct request *)state;
    start(operation, &request, launch_timed);
}

ms_effect ms_schedule(ms_runtime *runtime) {
    static const ms_effect_kind kind = MS_EFFECT_KIND_INIT(struct scheduled, start_scheduled, NULL);
    return ms_effect_of(&kind, &(struct request){runtime, 0}, offsetof(struct request, delay));
}

ms_effect ms_timer(ms_runtime *runtime, ms_duration delay) {
    static const ms_effect_kind kind = MS_EFFECT_KIND_INIT(struct timed, start_timed, NULL);
    if (delay.ns <= 0) return ms_schedule(runtime);
    return ms_effect_of(&kind, &(struct request){runtime, delay.ns}, sizeof(struct request));
}
