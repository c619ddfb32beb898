/* A scheduler runs jobs in the background. A job that fails or faults is reported and harms no
 * other, and the close lets accepted jobs finish. */
#include <mstasks.h>
#include <stdio.h>

static int greet(void *name) {
    printf("hello, %s\n", (const char *)name);
    return MS_OK;
}

static int save(void *path) {
    return ms_fail(-ENOSPC, "no room for %s", (const char *)path);
}

static int parse(void *text) {
    ms_fault("cannot parse '%s'", (const char *)text);
}

/* Reports come one at a time, so the count needs no lock. */
static void report(const ms_failure *failure, void *arg) {
    int *reports = arg;
    printf("report %d: %s\n", ++*reports, failure->message);
}

int main(void) {
    int reports = 0;
    ms_scheduler_options options = MS_SCHEDULER_OPTIONS_INIT;
    options.limit = 100;
    options.drain = ms_seconds(30);
    options.reporter = report;
    options.reporter_arg = &reports;

    ms_scheduler *scheduler;
    if (ms_scheduler_open(NULL, &options, &scheduler) != MS_OK) return 1;
    MS_SCOPED(scheduler);

    ms_id reminder;
    int code = ms_scheduler_after(scheduler, ms_hours(1), greet, "next hour", &reminder);
    if (code == MS_OK) code = ms_scheduler_after(scheduler, ms_millis(10), greet, "later", NULL);
    if (code == MS_OK) code = ms_scheduler_start(scheduler, save, "orders.db", NULL);
    if (code == MS_OK) code = ms_scheduler_start(scheduler, parse, "{", NULL);
    if (code != MS_OK) {
        fprintf(stderr, "%s\n", ms_strerror(code));
        return 1;
    }
    ms_scheduler_cancel(scheduler, reminder);
    ms_scheduler_close(scheduler);

    const ms_scheduler_counts counts = ms_scheduler_count(scheduler);
    return counts.succeeded == 1 && counts.cancelled == 1 && reports == 2 ? 0 : 1;
}
