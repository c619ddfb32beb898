#include "tests/model/run.h"

#include "tests/support/fixtures.h"

#include <sys/param.h>

int missing_reports;

/* What one START, AFTER or EVERY has led to, its restarts included. */
struct job {
    struct ledger *ledger;
    struct step *step;
    ms_id latest;
    unsigned accepted;
    unsigned runs, dones, releases; /* atomic */
};

struct notice {
    ms_id id;
    ms_status status;
};

struct notices {
    unsigned count; /* atomic */
    struct notice all[MOST_CHILDREN];
};

struct ledger {
    struct step *step;
    ms_scheduler *scheduler;
    struct job jobs[MOST_CHILDREN];
    struct notices issued, done, reported;
    unsigned running, errors; /* atomic */
    bool is_reporting;        /* atomic */
};

static void add_notice(struct notices *notices, ms_id id, ms_status status) {
    const unsigned index = FETCH_ADD(&notices->count, 1);
    REQUIRE(index < MOST_CHILDREN);
    notices->all[index] = (struct notice){id, status};
}

static void stop_running(struct ledger *ledger) {
    FETCH_SUB(&ledger->running, 1);
}

/* It returns MS_CANCELLED only when cancelled, so any other error is owed a report. */
static int operate(void *arg) {
    struct job *job = arg;
    increment(&job->runs);
    CHECK_EQ(LOAD(&job->releases), 0);
    CHECK(FETCH_ADD(&job->ledger->running, 1) < job->ledger->step->limit);
    MS_DEFER(stop_running, job->ledger);
    int result = run_step(job->step->children[0]);
    if (result == MS_CANCELLED && !ms_is_cancelled()) result = -ECANCELED;
    if (result != MS_OK && result != MS_CANCELLED) increment(&job->ledger->errors);
    return result;
}

static void on_done(ms_id id, ms_status status, void *arg) {
    struct job *job = arg;
    CHECK_EQ(LOAD(&job->releases), 0);
    increment(&job->dones);
    add_notice(&job->ledger->done, id, status);
    observe(job->step, WAS_DONE, status);
}

static void release(void *job) {
    increment(&((struct job *)job)->releases);
}

static void report(const ms_failure *failure, void *arg) {
    struct ledger *ledger = arg;
    CHECK(!EXCHANGE(&ledger->is_reporting, true));
    ms_yield_now();
    CHECK(LOAD(&ledger->step->is_open));
    add_notice(&ledger->reported, failure->operation, MS_STATUS_UNKNOWN);
    observe(ledger->step, WAS_REPORTED, failure->cause);
    STORE(&ledger->is_reporting, false);
}

static int submit(struct job *job, ms_id *id) {
    ms_scheduler *scheduler = job->ledger->scheduler;
    const struct step *step = job->step;
    const ms_duration length = duration_of(step, step->length);
    if (step->variant == WITH_CALLBACKS) {
        ms_start_options options = MS_START_OPTIONS_INIT;
        *(step->kind == EVERY ? &options.interval : &options.delay) = length;
        options.on_done = on_done;
        options.release = release;
        return ms_scheduler_submit(scheduler, &options, operate, job, id);
    }
    if (step->variant == ANONYMOUS) id = NULL;
    if (step->kind == START) return ms_scheduler_start(scheduler, operate, job, id);
    if (step->kind == AFTER) return ms_scheduler_after(scheduler, length, operate, job, id);
    return ms_scheduler_every(scheduler, length, operate, job, id);
}

static int admit(struct job *job, bool restarts) {
    ms_id id = 0;
    const int result = restarts ? ms_scheduler_restart(job->ledger->scheduler, job->latest, &id)
                                : submit(job, &id);
    if (result != MS_OK) return result;
    job->accepted++;
    job->latest = id;
    if (id) add_notice(&job->ledger->issued, id, MS_STATUS_UNKNOWN);
    return MS_OK;
}

static int obey(struct ledger *ledger, unsigned index) {
    struct step *command = ledger->step->children[index];
    struct job *target = &ledger->jobs[command->target];
    switch (command->kind) {
    case RESTART: return admit(target, true);
    case CANCEL: ms_scheduler_cancel(ledger->scheduler, target->latest); return MS_OK;
    case CANCEL_ALL: ms_scheduler_cancel_all(ledger->scheduler); return MS_OK;
    case STATUS:
        /* A cancel ends several at one instant, so which of them are remembered is unknown. */
        return ms_is_cancelled() ? MS_OK
                                 : (int)ms_scheduler_status(ledger->scheduler, target->latest);
    default:
        ledger->jobs[index] = (struct job){.ledger = ledger, .step = command};
        return admit(&ledger->jobs[index], false);
    }
}

/* No id is there twice, and the scheduler agrees with each status that it still knows. Returns how
 * many those are. */
static size_t audit_notices(const struct ledger *ledger, const struct notices *notices) {
    size_t known = 0;
    for (unsigned i = 0; i < notices->count; i++) {
        const struct notice *notice = &notices->all[i];
        for (unsigned j = 0; j < i; j++) CHECK(notices->all[j].id != notice->id);
        const ms_status status = ms_scheduler_status(ledger->scheduler, notice->id);
        CHECK(status != MS_STATUS_RUNNING);
        if (status && notice->status) CHECK_EQ(status, notice->status);
        known += status != MS_STATUS_UNKNOWN;
    }
    return known;
}

static void audit(const struct ledger *ledger, ms_scheduler_counts counts) {
    unsigned accepted = 0;
    for (const struct job *job = ledger->jobs; job < ledger->jobs + MOST_CHILDREN; job++) {
        if (!job->step) continue;
        accepted += job->accepted;
        if (job->step->kind != EVERY) CHECK_LE(job->runs, job->accepted);
        if (job->step->variant != WITH_CALLBACKS) continue;
        CHECK_EQ(job->dones, job->accepted);
        CHECK_EQ(job->releases, job->accepted > 0);
    }
    CHECK_EQ(counts.running + ledger->running, 0);
    CHECK_EQ(counts.succeeded + counts.failed + counts.cancelled + counts.crashed, accepted);
    CHECK_EQ(audit_notices(ledger, &ledger->issued),
             MIN(ledger->issued.count, ledger->step->history));
    audit_notices(ledger, &ledger->done);
    audit_notices(ledger, &ledger->reported);
    const int missing = (int)(ledger->errors + counts.crashed - ledger->reported.count);
    CHECK(missing == 0 || (missing > 0 && ledger->step->limit != MS_UNBOUNDED));
    FETCH_ADD(&missing_reports, missing);
}

int run_scheduler(struct step *step) {
    struct ledger ledger = {.step = step};
    ms_scheduler_options options = MS_SCHEDULER_OPTIONS_INIT;
    options.limit = step->limit;
    options.history_limit = step->history;
    options.drain = duration_of(step, step->length);
    options.reporter = report;
    options.reporter_arg = &ledger;
    REQUIRE_OK(ms_scheduler_open(NULL, &options, &ledger.scheduler));
    MS_SCOPED(ledger.scheduler);
    for (unsigned i = 0; i < step->child_count; i++) {
        pause_for(step, step->children[i]->before);
        observe(step->children[i], ANSWERED, obey(&ledger, i));
    }
    pause_for(step, step->before);
    const int result = ms_scheduler_close(ledger.scheduler);
    STORE(&step->is_open, false);
    const ms_scheduler_counts counts = ms_scheduler_count(ledger.scheduler);
    observe(step, COUNTED, pack_counts(counts));
    audit(&ledger, counts);
    return result;
}
