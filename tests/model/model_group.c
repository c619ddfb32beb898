#include "tests/model/model.h"

enum rank { NO_FAILURE, CANCEL_RANK, ERROR_RANK, CRASH_RANK };

struct group {
    struct trace *trace;
    const struct step *step;
    int64_t cancel; /* of the scope around it */
    int64_t stop;   /* when it stops, as far as is known */
    int64_t now;    /* of the opener */
    int64_t due;    /* its timeout */
    int64_t ends[MOST_CHILDREN];
    bool completed[MOST_CHILDREN];
    struct outcome body;
    int64_t first_cause; /* of a stop from within */
    struct {
        enum rank rank;
        int64_t time;
        int result;
    } worst;
};

static void note(struct group *group, enum rank rank, int64_t time, int result) {
    group->first_cause = MIN(group->first_cause, time);
    if (rank > group->worst.rank || (rank == group->worst.rank && time < group->worst.time)) {
        group->worst.rank = rank;
        group->worst.time = time;
        group->worst.result = result;
    }
}

/* For work that did not complete. */
static void note_ending(struct group *group, struct outcome work, bool was_stopped) {
    if (group->due <= work.end) note(group, ERROR_RANK, work.end, MS_TIMEOUT);
    if (work.how == CRASHES) {
        note(group, CRASH_RANK, work.end, MS_CRASHED);
    } else if (was_stopped && (work.result == MS_OK || work.result == MS_CANCELLED)) {
        note(group, CANCEL_RANK, work.end, MS_CANCELLED);
    } else {
        note(group, ERROR_RANK, work.end, work.result);
    }
}

static void start_timeout(struct group *group) {
    if (group->due != NEVER || group->step->length == NEVER) return;
    group->due = group->now + group->step->length;
    group->stop = MIN(group->stop, group->due);
}

static void await_place(struct group *group, unsigned started) {
    size_t running = 0;
    int64_t first_end = group->stop;
    for (unsigned i = 0; i < started; i++) {
        if (group->ends[i] <= group->now) continue;
        running++;
        first_end = MIN(first_end, group->ends[i]);
    }
    if (running >= group->step->limit) group->now = MAX(group->now, first_end);
}

static void start_member(struct group *group, unsigned index) {
    const struct step *member = group->step->children[index];
    await_place(group, index);
    start_timeout(group);
    const bool runs = group->now < group->stop;
    struct outcome work = runs ? predict(group->trace, member->children[0], group->now, group->stop)
                               : returns(group->now, MS_CANCELLED);
    if (member->kind != TRY && work.how == RETURNS) work.result = MS_OK;
    const bool was_stopped = !runs || group->stop < work.end;
    group->ends[index] = work.end;
    group->completed[index] = work.result == MS_OK && !was_stopped;
    if (!group->completed[index]) note_ending(group, work, was_stopped);
    if (member->kind == SPAWN_WITH_HANDLE && runs) {
        record(group->trace, work.end, member, WAS_DONE,
               work.how == CRASHES ? MS_STATUS_CRASHED
               : was_stopped       ? MS_STATUS_CANCELLED
                                   : MS_STATUS_SUCCEEDED);
    }
}

static void run_body(struct group *group, const struct step *body) {
    group->body = leave_scope(predict(group->trace, body->children[0], group->now, group->stop),
                              group->cancel);
    group->now = group->body.end;
    if (group->body.result != MS_OK) note_ending(group, group->body, group->stop < group->now);
}

static struct group play(struct group group) {
    const struct step *step = group.step;
    if (step->variant == SCOPED) start_timeout(&group);
    for (unsigned i = 0; i < step->child_count; i++) {
        group.now += step->children[i]->before;
        if (step->children[i]->kind == BODY) {
            run_body(&group, step->children[i]);
        } else {
            start_member(&group, i);
        }
    }
    if (step->variant == CANCELLED || step->variant == CLOSED) {
        group.now += step->before;
        note(&group, CANCEL_RANK, group.now, MS_CANCELLED);
    }
    for (unsigned i = 0; i < step->child_count; i++) group.now = MAX(group.now, group.ends[i]);
    if (group.cancel <= group.now) note(&group, CANCEL_RANK, group.now, MS_CANCELLED);
    return group;
}

struct outcome predict_group(struct trace *trace, const struct step *step, int64_t now,
                             int64_t cancel) {
    struct group group = {trace, step, cancel, cancel, now, .due = NEVER, .first_cause = NEVER};
    const size_t recorded = trace->count;
    group.stop = MIN(cancel, play(group).first_cause);
    trace->count = recorded;
    group = play(group);

    if (group.body.how != RETURNS) {
        group.body.end = group.now;
        return group.body;
    }
    if (step->variant == CLOSED) {
        const bool raises = group.worst.rank == CRASH_RANK && cancel > group.now;
        return raises ? crashes(group.now) : returns(group.now, MS_OK);
    }
    for (unsigned i = 0; i < step->child_count && step->variant != SCOPED; i++) {
        if (step->children[i]->kind == SPAWN_WITH_HANDLE && group.completed[i]) {
            record(trace, group.now, step->children[i], ANSWERED, MS_OK);
        }
    }
    return returns(group.now, group.worst.result);
}
