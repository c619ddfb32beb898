#include "tests/model/model.h"

/* One id. */
struct operation {
    const struct step *command;
    int64_t accepted, cancel;
    int64_t end;
    ms_status status; /* RUNNING until it is known to have ended */
};

struct scheduler {
    struct trace *trace;
    const struct step *step;
    int64_t now, cancel, close;
    unsigned count;
    struct operation operations[MOST_CHILDREN];
    struct operation *latest[MOST_CHILDREN]; /* for each command that has given an id */
};

static ms_status play_runs(const struct scheduler *scheduler, struct operation *operation,
                           int64_t cancel) {
    const struct step *command = operation->command;
    const int64_t last_start = command->kind == EVERY ? MIN(cancel, scheduler->close) : cancel;
    for (operation->end = operation->accepted; operation->end + command->length < last_start;) {
        struct outcome run = predict(scheduler->trace, command->children[0],
                                     operation->end + command->length, cancel);
        operation->end = run.end;
        const bool is_cancelled = cancel <= run.end;
        if (run.result == MS_CANCELLED) run.result = is_cancelled ? MS_OK : -ECANCELED;
        if (run.result != MS_OK) {
            record(scheduler->trace, run.end, scheduler->step, WAS_REPORTED, run.result);
        }
        if (run.how == CRASHES) return MS_STATUS_CRASHED;
        if (is_cancelled) return MS_STATUS_CANCELLED;
        if (run.result != MS_OK) return MS_STATUS_FAILED;
        if (command->kind != EVERY) return MS_STATUS_SUCCEEDED;
    }
    operation->end = MAX(operation->end, last_start);
    return MS_STATUS_CANCELLED;
}

/* Plays an operation as if it were cancelled by `cancel`, and keeps that if it ends by `limit`. */
static void settle(struct scheduler *scheduler, struct operation *operation, int64_t cancel,
                   int64_t limit) {
    if (operation->status != MS_STATUS_RUNNING) return;
    const size_t recorded = scheduler->trace->count;
    const ms_status status = play_runs(scheduler, operation, MIN(operation->cancel, cancel));
    if (operation->end >= limit) {
        scheduler->trace->count = recorded;
        return;
    }
    operation->status = status;
    if (operation->command->variant == WITH_CALLBACKS) {
        record(scheduler->trace, operation->end, operation->command, WAS_DONE, status);
    }
}

static ms_status status_of(const struct scheduler *scheduler, const struct operation *operation) {
    if (!operation) return MS_STATUS_UNKNOWN;
    if (operation->status == MS_STATUS_RUNNING) return MS_STATUS_RUNNING;
    size_t younger = 0;
    for (unsigned i = 0; i < scheduler->count; i++) {
        const struct operation *other = &scheduler->operations[i];
        younger += other->status != MS_STATUS_RUNNING && other->end > operation->end;
    }
    return younger < scheduler->step->history ? operation->status : MS_STATUS_UNKNOWN;
}

static int admit(struct scheduler *scheduler, unsigned index) {
    if (scheduler->cancel <= scheduler->now) return MS_CLOSED;
    size_t running = 0;
    for (unsigned i = 0; i < scheduler->count; i++) {
        running += scheduler->operations[i].status == MS_STATUS_RUNNING;
    }
    if (running >= scheduler->step->limit) return MS_FULL;
    const struct step *command = scheduler->step->children[index];
    struct operation *operation = &scheduler->operations[scheduler->count++];
    *operation =
        (struct operation){command, scheduler->now, scheduler->cancel, .status = MS_STATUS_RUNNING};
    if (command->variant != ANONYMOUS) scheduler->latest[index] = operation;
    return MS_OK;
}

static int restart(struct scheduler *scheduler, unsigned index) {
    struct operation *old = scheduler->latest[index];
    if (scheduler->cancel <= scheduler->now) return MS_CLOSED;
    if (status_of(scheduler, old) == MS_STATUS_UNKNOWN || old->command->kind == START) {
        return MS_INVALID_INPUT;
    }
    settle(scheduler, old, scheduler->now, NEVER);
    scheduler->now = MAX(scheduler->now, old->end);
    return admit(scheduler, index);
}

static void cancel_now(const struct scheduler *scheduler, struct operation *operation) {
    if (operation) operation->cancel = MIN(operation->cancel, scheduler->now);
}

static int obey(struct scheduler *scheduler, unsigned index) {
    const struct step *command = scheduler->step->children[index];
    struct operation *target = scheduler->latest[command->target];
    switch (command->kind) {
    case RESTART: return restart(scheduler, command->target);
    case STATUS:
        return scheduler->cancel <= scheduler->now ? MS_OK : (int)status_of(scheduler, target);
    case CANCEL: cancel_now(scheduler, target); return MS_OK;
    case CANCEL_ALL:
        for (unsigned i = 0; i < scheduler->count; i++) {
            cancel_now(scheduler, &scheduler->operations[i]);
        }
        return MS_OK;
    default: return admit(scheduler, index);
    }
}

struct outcome predict_scheduler(struct trace *trace, const struct step *step, int64_t now,
                                 int64_t cancel) {
    struct scheduler scheduler = {trace, step, now, cancel, .close = NEVER};
    for (unsigned index = 0; index < step->child_count; index++) {
        scheduler.now += step->children[index]->before;
        for (unsigned i = 0; i < scheduler.count; i++) {
            settle(&scheduler, &scheduler.operations[i], scheduler.now, scheduler.now);
        }
        const int answer = obey(&scheduler, index);
        record(trace, scheduler.now, step->children[index], ANSWERED, answer);
    }
    int64_t end = scheduler.close = scheduler.now + step->before;
    uint64_t reached[MS_STATUS_CRASHED + 1] = {0};
    for (unsigned i = 0; i < scheduler.count; i++) {
        struct operation *operation = &scheduler.operations[i];
        settle(&scheduler, operation, scheduler.close + step->length, NEVER);
        end = MAX(end, operation->end);
        reached[operation->status]++;
    }
    const ms_scheduler_counts counts = {.succeeded = reached[MS_STATUS_SUCCEEDED],
                                        .failed = reached[MS_STATUS_FAILED],
                                        .cancelled = reached[MS_STATUS_CANCELLED],
                                        .crashed = reached[MS_STATUS_CRASHED]};
    record(trace, end, step, COUNTED, pack_counts(counts));
    return returns(end, MS_OK);
}
