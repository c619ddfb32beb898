/* The serial queue between a scheduler's failures and its reporter.
 *
 * While any report is undelivered, one task delivers them, and holds a count so that a close joins
 * it. The first in the queue is being delivered, and does not count against the limit. */
#ifndef MS_API_SCHEDULER_REPORTS_H
#define MS_API_SCHEDULER_REPORTS_H

#include "executor/owner.h"

struct report {
    STAILQ_ENTRY(report) later;
    struct failure failure;
};

struct reports {
    void (*reporter)(const ms_failure *failure, void *arg); /* or NULL */
    void *arg;
    size_t limit;
    struct role role;
    struct task task;

    struct lock lock; /* guards the rest */
    bool delivering;
    size_t length; /* atomic, for statistics */
    STAILQ_HEAD(, report) queue;
};

/* The caller has filled in the reporter, its argument and the limit; the rest is zero. */
void ms__reports_init(struct reports *reports, struct owner *owner);

/* Takes `report`, unless the queue is full. The caller holds a count of the owner. */
bool ms__reports_add(struct reports *reports, struct lane *lane, struct report *report);

/* Writes a failure that no reporter will get to the diagnostics, and clears it. */
void ms__reports_log(struct reports *reports, struct failure *failure);

#endif
