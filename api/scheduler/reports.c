#include "api/scheduler/reports.h"

#include "executor/diagnostics.h"
#include "executor/unwind.h"

#include <stdlib.h>

void ms__reports_log(struct reports *reports, struct failure *failure) {
    const ms_failure *view = &failure->view;
    ms__diagnose(reports->role.owner->runtime, "operation %ju %s%s: %s", (uintmax_t)view->operation,
                 view->status == MS_STATUS_CRASHED ? "crashed" : "failed",
                 reports->reporter ? ", and its report could not be queued" : "", view->message);
    ms__failure_clear(failure, reports->role.owner);
}

/* Frees the first report, and returns the next. */
static struct report *drop_first(struct reports *reports) {
    ms__lock(&reports->lock);
    struct report *first = STAILQ_FIRST(&reports->queue);
    STAILQ_REMOVE_HEAD(&reports->queue, later);
    STORE_RELAXED(&reports->length, reports->length - 1);
    struct report *next = STAILQ_FIRST(&reports->queue);
    ms__unlock(&reports->lock);
    free(first);
    return next;
}

/* Only the delivering task changes the head of a queue that is not empty. */
static void call_reporter(void *arg) {
    const struct reports *reports = arg;
    reports->reporter(&STAILQ_FIRST(&reports->queue)->failure.view, reports->arg);
}

static int deliver(struct task *task, struct fiber *fiber) {
    (void)fiber;
    struct reports *reports = CONTAINER(task, struct reports, task);
    for (struct report *report = STAILQ_FIRST(&reports->queue); report;
         report = drop_first(reports)) {
        ms__guard(reports->role.owner, "reporting a failure", call_reporter, reports);
        ms__failure_clear(&report->failure, reports->role.owner);
    }
    return MS_OK;
}

/* Unlocks. */
static void deliver_any(struct reports *reports, struct lane *lane) {
    const bool any = reports->delivering = reports->length > 0;
    ms__unlock(&reports->lock);
    if (!any) return;
    ms__count_hold(&reports->role.owner->count);
    ms__submit(lane, &reports->task.job);
}

static void finish(struct task *task, struct strand *strand, struct ending *ending) {
    struct reports *reports = CONTAINER(task, struct reports, task);
    if (ending->how == NO_STACK) {
        ms__reports_log(reports, &STAILQ_FIRST(&reports->queue)->failure);
        drop_first(reports);
    }
    ms__lock(&reports->lock);
    deliver_any(reports, strand->lane);
}

void ms__reports_init(struct reports *reports, struct owner *owner) {
    reports->role = (struct role){owner, deliver, finish, NULL};
    reports->task.job.role = &reports->role;
    STAILQ_INIT(&reports->queue);
}

bool ms__reports_add(struct reports *reports, struct lane *lane, struct report *report) {
    ms__lock(&reports->lock);
    const bool fits = reports->length <= reports->limit;
    if (fits) {
        STAILQ_INSERT_TAIL(&reports->queue, report, later);
        COUNT(&reports->length, 1);
    }
    if (reports->delivering) {
        ms__unlock(&reports->lock);
    } else {
        if (!reports->task.id) reports->task.id = ms__lane_take_id(lane);
        deliver_any(reports, lane);
    }
    return fits;
}
