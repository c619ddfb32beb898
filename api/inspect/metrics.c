/* The statistics in Prometheus's text format. */
#include "api/inspect/stats.h"
#include "api/runtime.h"
#include "api/scheduler/scheduler.h"
#include "executor/diagnostics.h"
#include "lib/escape.h"

#include <errno.h>
#include <inttypes.h>
#include <mstasks/inspect.h>
#include <stdlib.h>

/* One series. If it has a `help`, it begins a family, which those without one go on with. */
struct series {
    const char *name, *label;
    size_t offset; /* of a uint64_t */
    const char *help;
};

#define STAT(field) offsetof(ms_runtime_stats, field)
static const struct series runtime_series[] = {
    {"tasks", "state=\"running\"", STAT(tasks_running), "Tasks by state."},
    {"tasks", "state=\"ready\"", STAT(tasks_ready), NULL},
    {"tasks", "state=\"parked\"", STAT(tasks_parked), NULL},
    {"tasks_injected", NULL, STAT(tasks_injected), "Ready tasks that no worker has taken yet."},
    {"tasks_begun_total", NULL, STAT(tasks_begun), "Tasks that have begun."},
    {"tasks_finished_total", NULL, STAT(tasks_finished), "Tasks that have finished."},
    {"parks_total", NULL, STAT(parks), "Times that a task left its worker to wait."},
    {"wakes_total", NULL, STAT(wakes), "Times that a parked task became ready."},
    {"steals_total", NULL, STAT(steals), "Tasks that one worker took from another."},
    {"worker_sleeps_total", NULL, STAT(sleeps), "Times that a worker went to sleep."},
    {"stacks", "state=\"in_use\"", STAT(stacks_in_use), "Task stacks by state."},
    {"stacks", "state=\"idle\"", STAT(stacks_idle), NULL},
    {"blocking_calls_queued", NULL, STAT(blocking_queued), "Blocking calls that have no thread."},
    {0},
};

struct scheduler_row {
    struct scheduler_row *next;
    ms_id id;
    ms_scheduler_counts counts;
    uint64_t admitted;
    char name[];
};

#define ROW(field) offsetof(struct scheduler_row, field)
static const struct series scheduler_series[] = {
    {"scheduler_admissions_total", NULL, ROW(admitted), "Operations accepted."},
    {"scheduler_rejections_total", NULL, ROW(counts.rejected), "Operations refused."},
    {"scheduler_running", NULL, ROW(counts.running), "Operations accepted and not finished."},
    {"scheduler_finished_total", "status=\"succeeded\"", ROW(counts.succeeded),
     "Finished operations by status."},
    {"scheduler_finished_total", "status=\"failed\"", ROW(counts.failed), NULL},
    {"scheduler_finished_total", "status=\"cancelled\"", ROW(counts.cancelled), NULL},
    {"scheduler_finished_total", "status=\"crashed\"", ROW(counts.crashed), NULL},
    {"scheduler_queued_reports", NULL, ROW(counts.queued_reports), "Reports not yet delivered."},
    {0},
};

#define PUT(...) ((void)fprintf(stream, __VA_ARGS__))

static void put_family(FILE *stream, const char *name, const char *type, const char *help) {
    PUT("# HELP mstasks_%s %s\n# TYPE mstasks_%s %s\n", name, help, name, type);
}

static void put_family_of(FILE *stream, const struct series *series) {
    const char *type = strstr(series->name, "_total") ? "counter" : "gauge";
    if (series->help) put_family(stream, series->name, type, series->help);
}

static uint64_t value_of(const struct series *series, const void *figures) {
    return *(const uint64_t *)((const char *)figures + series->offset);
}

/* With a point whatever the locale. */
static void put_seconds(FILE *stream, int64_t time, const char *ending) {
    PUT("%" PRId64 ".%09" PRId64 "%s", time / 1000000000, time % 1000000000, ending);
}

static void put_runtime(FILE *stream, const ms_runtime_stats *stats) {
    put_family(stream, "threads", "gauge", "Threads that run tasks and blocking calls.");
    PUT("mstasks_threads{kind=\"worker\"} %u\n", stats->workers);
    PUT("mstasks_threads{kind=\"spare\"} %u\n", stats->spare_workers);
    PUT("mstasks_threads{kind=\"blocking\"} %u\n", stats->blocking_threads);
    for (const struct series *series = runtime_series; series->name; series++) {
        put_family_of(stream, series);
        PUT("mstasks_%s", series->name);
        if (series->label) PUT("{%s}", series->label);
        PUT(" %" PRIu64 "\n", value_of(series, stats));
    }
}

static void put_lateness(FILE *stream, const ms_runtime_stats *stats) {
    put_family(stream, "timer_lateness_seconds", "histogram", "From a deadline to its firing.");
    uint64_t count = 0;
    for (unsigned i = 0; i < LATENESS_BUCKETS; i++) {
        count += stats->timer_lateness[i];
        PUT("mstasks_timer_lateness_seconds_bucket{le=\"");
        i + 1 < LATENESS_BUCKETS ? put_seconds(stream, ms__lateness_bound(i), "") : PUT("+Inf");
        PUT("\"} %" PRIu64 "\n", count);
    }
    PUT("mstasks_timer_lateness_seconds_sum ");
    put_seconds(stream, stats->total_timer_lateness.ns, "\n");
    PUT("mstasks_timer_lateness_seconds_count %" PRIu64 "\n", count);
}

static void put_workers(FILE *stream, ms_runtime *runtime) {
    const unsigned threads = ms__worker_threads(runtime);
    put_family(stream, "worker_queue_depth", "gauge", "Ready tasks that a worker has.");
    for (unsigned i = 0; i < threads; i++) {
        PUT("mstasks_worker_queue_depth{worker=\"%u\"} %" PRIu64 "\n", i,
            ms__queue_depth(&runtime->workers[i]));
    }
    put_family(stream, "worker_busy_seconds_total", "counter", "Time not searching or asleep.");
    for (unsigned i = 0; i < threads; i++) {
        PUT("mstasks_worker_busy_seconds_total{worker=\"%u\"} ", i);
        put_seconds(stream, ms__busy_time(&runtime->workers[i].counters), "\n");
    }
}

static void put_schedulers(FILE *stream, const struct scheduler_row *rows) {
    for (const struct series *series = scheduler_series; rows && series->name; series++) {
        put_family_of(stream, series);
        for (const struct scheduler_row *row = rows; row; row = row->next) {
            PUT("mstasks_%s{scheduler=\"", series->name);
            ms__write_escaped(stream, row->name, ESCAPE_LABEL);
            PUT("\",id=\"%" PRIu64 "\"", row->id);
            if (series->label) PUT(",%s", series->label);
            PUT("} %" PRIu64 "\n", value_of(series, row));
        }
    }
}

/* False if memory has run out. */
static bool add_row(struct scheduler_row **rows, struct owner *owner) {
    const size_t size = strlen(owner->name) + 1;
    struct scheduler_row *row = malloc(sizeof *row + size);
    if (!row) return false;
    const ms_scheduler_counts counts = ms_scheduler_count(CONTAINER(owner, ms_scheduler, owner));
    *row = (struct scheduler_row){*rows, owner->id, counts,
                                  counts.running + counts.succeeded + counts.failed +
                                      counts.cancelled + counts.crashed};
    memcpy(row->name, owner->name, size);
    *rows = row;
    return true;
}

/* Copied first, so that no lock is held while the host's output blocks. */
static bool copy_schedulers(ms_runtime *runtime, struct scheduler_row **rows) {
    struct registry *registry = &runtime->registries[NAMED_REGISTRY];
    bool copied = true;
    struct owner *owner;
    ms__lock(&registry->lock);
    LIST_FOREACH(owner, &registry->owners, registered) copied = copied && add_row(rows, owner);
    ms__unlock(&registry->lock);
    return copied;
}

int ms_runtime_write_metrics(ms_runtime *runtime, FILE *stream) {
    ms_runtime_stats stats = MS_RUNTIME_STATS_INIT;
    struct scheduler_row *rows = NULL;
    int error = stream ? ms__runtime_resolve(&runtime) : -EINVAL;
    if (!error) error = ms_runtime_read_stats(runtime, &stats);
    if (!error && !copy_schedulers(runtime, &rows)) error = -ENOMEM;
    if (!error) {
        put_runtime(stream, &stats);
        put_lateness(stream, &stats);
        put_workers(stream, runtime);
        put_schedulers(stream, rows);
        error = ms__flush(stream);
    }
    for (struct scheduler_row *next; rows; rows = next) {
        next = rows->next;
        free(rows);
    }
    return error;
}
