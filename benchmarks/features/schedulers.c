/* The Scheduler, on the system clock and the virtual one. */
#include "benchmarks/features/feature.h"

#include <stdlib.h>
#include <sys/param.h>

/* The settings. */
enum { LIMITED = 1, FORGETFUL = 2, REPORTS = 4, NO_DRAIN = 8 };

enum { LIMIT = 1024, RUNS_OF_EACH = 10 };

static void count_report(const ms_failure *failure, void *arg) {
    struct round *round = arg;
    round->guarded += failure->cause == -EIO || failure->cause == MS_CRASHED;
}

static void open_scheduler(struct round *round) {
    ms_scheduler_options options = MS_SCHEDULER_OPTIONS_INIT;
    if (!(round->setting & NO_DRAIN)) options.drain = MS_FOREVER;
    if (round->setting & LIMITED) options.limit = LIMIT;
    if (round->setting & FORGETFUL) options.history_limit = LIMIT;
    if (round->setting & REPORTS) options.reporter = count_report;
    options.reporter_arg = round;
    round->guarded = 0;
    require(ms_scheduler_open(round->runtime, &options, &round->scheduler));
}

static void close_scheduler(struct round *round) {
    ms_scheduler_destroy(round->scheduler);
    check(round->guarded == (round->setting & REPORTS ? round->n : 0));
}

static void start_each(struct round *round, int64_t begin, int64_t end, ms_operation_fn operation,
                       ms_id *id) {
    for (int64_t i = begin; i < end; i++) {
        require(ms_scheduler_start(round->scheduler, operation, &round->tallies[i], id));
    }
}

static void start_without_ids(struct round *round, int64_t begin, int64_t end) {
    start_each(round, begin, end, add_to_tally, NULL);
}

static void start_with_ids(struct round *round, int64_t begin, int64_t end) {
    ms_id id;
    start_each(round, begin, end, add_to_tally, &id);
}

static void submit_patiently(struct round *round, int64_t begin, int64_t end) {
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.admission_wait = MS_FOREVER;
    ms_id id;
    for (int64_t i = begin; i < end; i++) {
        require(ms_scheduler_submit(round->scheduler, &options, add_to_tally, &round->tallies[i],
                                    round->setting & FORGETFUL ? &id : NULL));
    }
}

static int fail(void *tally) {
    add_to_tally(tally);
    return -EIO;
}

static void start_failures(struct round *round, int64_t begin, int64_t end) {
    start_each(round, begin, end, fail, NULL);
}

static int fault(void *tally) {
    add_to_tally(tally);
    ms_fault("out of order");
}

static void start_faults(struct round *round, int64_t begin, int64_t end) {
    start_each(round, begin, end, fault, NULL);
}

/* A repeating operation, whose runs are the items from `next` to `end`. */
struct series {
    struct round *round;
    int64_t next, end;
    ms_id id;
};

static void open_series(struct round *round) {
    open_scheduler(round);
    expect_items(round);
    round->items = allocate(round->n / RUNS_OF_EACH + 1, sizeof(struct series));
}

static int run_series(void *arg) {
    struct series *series = arg;
    if (series->next + 1 == series->end) ms_scheduler_cancel(series->round->scheduler, series->id);
    finish_item(series->round, series->next++);
    return MS_OK;
}

static void start_series(struct round *round, int64_t begin, int64_t end) {
    for (int64_t first = roundup(begin, RUNS_OF_EACH); first < end; first += RUNS_OF_EACH) {
        struct series *series = (struct series *)round->items + first / RUNS_OF_EACH;
        *series = (struct series){round, first, MIN(first + RUNS_OF_EACH, round->n), 0};
        require(
            ms_scheduler_every(round->scheduler, ms_micros(100), run_series, series, &series->id));
    }
}

static void close_series(struct round *round) {
    await_items(round);
    close_scheduler(round);
    free(round->items);
}

static int do_nothing(void *arg) {
    (void)arg;
    return MS_OK;
}

/* As a debounce does. */
static void restart_one_timer(struct round *round, int64_t begin, int64_t end) {
    ms_id id, fresh;
    require(ms_scheduler_after(round->scheduler, ms_hours(1), do_nothing, NULL, &id));
    for (int64_t i = begin; i < end; i++, id = fresh) {
        require(ms_scheduler_restart(round->scheduler, id, &fresh));
        round->tallies[i] += fresh != id;
    }
    check(ms_scheduler_status(round->scheduler, id) == MS_STATUS_RUNNING);
}

static void fill_history(struct round *round) {
    open_scheduler(round);
    ms_id *ids = round->items = allocate(round->n, sizeof *ids);
    for (int64_t i = 0; i < round->n; i++) {
        require(ms_scheduler_start(round->scheduler, do_nothing, NULL, &ids[i]));
        const int64_t other = (int64_t)(scramble(i) % (uint64_t)(i + 1));
        const ms_id moved = ids[other];
        ids[other] = ids[i];
        ids[i] = moved;
    }
    require(ms_scheduler_close(round->scheduler));
}

static void read_statuses(struct round *round, int64_t begin, int64_t end) {
    const ms_id *ids = round->items;
    for (int64_t i = begin; i < end; i++) {
        round->tallies[i] += ms_scheduler_status(round->scheduler, ids[i]) == MS_STATUS_SUCCEEDED;
    }
}

static void free_history(struct round *round) {
    close_scheduler(round);
    free(round->items);
}

static void arm_over_an_hour(struct round *round, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++) {
        const ms_duration delay = ms_nanos((int64_t)(scramble(i) % (3600 * SECOND)));
        require(
            ms_scheduler_after(round->scheduler, delay, add_to_tally, &round->tallies[i], NULL));
    }
}

#define IN_SCHEDULER(driver) .open = open_scheduler, .drive = (driver), .close = close_scheduler

const struct feature scheduler_features[] = {
    {"start", "an operation", IN_SCHEDULER(start_without_ids)},
    {"start_ids", "an operation with an id", IN_SCHEDULER(start_with_ids)},
    {"limit", "an operation, 1024 at once", IN_SCHEDULER(submit_patiently), .setting = LIMITED},
    {"history", "an operation; 1024 keep a status", IN_SCHEDULER(start_with_ids),
     .setting = FORGETFUL},
    {"limit_history", "an operation under both limits", IN_SCHEDULER(submit_patiently),
     .setting = LIMITED | FORGETFUL},
    {"reporter", "an error and its report", IN_SCHEDULER(start_failures), .setting = REPORTS},
    {"faults", "a fault and its report", IN_SCHEDULER(start_faults), .setting = REPORTS},
    {"every", "a run; each operation has ten", open_series, start_series, close_series,
     .waits = true},
    {"restart", "a restart of a delayed operation", IN_SCHEDULER(restart_one_timer),
     .setting = NO_DRAIN},
    {"status", "a look-up, in random order", .drive = read_statuses, .prepare = fill_history,
     .dispose = free_history},
    {"virtual_timer", "a timer on the virtual clock", IN_SCHEDULER(arm_over_an_hour),
     .virtual_clock = true},
    {0},
};
