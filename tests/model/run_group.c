#include "tests/model/run.h"

#include "tests/support/fixtures.h"

struct member {
    struct roster *roster;
    struct step *step;
    ms_task *handle;
    bool is_accepted;
    ms_status status;
    unsigned runs, returns, dones, releases, values; /* atomic; `values` are joined or released */
};

struct roster {
    struct step *step;
    struct member members[MOST_CHILDREN];
    unsigned running; /* atomic */
};

static void stop_running(struct roster *roster) {
    FETCH_SUB(&roster->running, 1);
}

static int work(void *arg) {
    struct member *member = arg;
    struct roster *roster = member->roster;
    increment(&member->runs);
    CHECK(FETCH_ADD(&roster->running, 1) < roster->step->limit);
    MS_DEFER(stop_running, roster);
    const int result = run_step(member->step->children[0]);
    increment(&member->returns);
    return result;
}

static void *work_for_value(void *member) {
    work(member);
    return member;
}

static void on_done(ms_id id, ms_status status, void *arg) {
    (void)id;
    struct member *member = arg;
    member->status = status;
    increment(&member->dones);
    if (LOAD(&member->runs)) observe(member->step, WAS_DONE, status);
}

static void release(void *arg) {
    struct member *member = arg;
    CHECK_EQ(LOAD(&member->dones), 1);
    increment(&member->releases);
}

static void release_value(void *member) {
    increment(&((struct member *)member)->values);
}

static int start(ms_group *group, struct member *member) {
    if (member->step->kind == TRY) return ms_group_try(group, work, member);
    if (member->step->kind == SPAWN) return ms_group_start(group, work_for_value, member, NULL);
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.name = "member";
    options.admission_wait = MS_FOREVER;
    options.on_done = on_done;
    options.release = release;
    options.release_result = release_value;
    return ms_group_submit(group, &options, work_for_value, member, &member->handle);
}

static int start_all(ms_group *group, void *arg) {
    struct roster *roster = arg;
    CHECK_OK(ms_group_set_limit(group, roster->step->limit));
    for (unsigned i = 0; i < roster->step->child_count; i++) {
        struct member *member = &roster->members[i];
        *member = (struct member){.roster = roster, .step = roster->step->children[i]};
        pause_for(member->step, member->step->before);
        if (member->step->kind == BODY) return run_step(member->step->children[0]);
        const int result = start(group, member);
        member->is_accepted = result == MS_OK;
        if (result != MS_OK) CHECK(CHECK_EQ(result, MS_CANCELLED) && ms_is_cancelled());
    }
    return MS_OK;
}

static void take_in_turn(ms_group *group, const struct roster *roster) {
    unsigned left = 0;
    for (unsigned i = 0; i < MOST_CHILDREN; i++) left += roster->members[i].handle != NULL;
    int result;
    for (ms_task *task; (result = ms_group_next(group, &task)) == MS_OK;) left--;
    CHECK(result == MS_END_OF_STREAM ? left == 0 : result == MS_CANCELLED && ms_is_cancelled());
}

static void join_handles(struct roster *roster, int answer) {
    for (struct member *member = roster->members; member->step; member++) {
        if (!member->handle) continue;
        void *value = NULL;
        const bool has_completed = member->status == MS_STATUS_SUCCEEDED;
        CHECK(has_completed || answer != MS_OK);
        CHECK_EQ(ms_task_join(member->handle, &value), has_completed ? MS_OK : answer);
        if (!value) continue;
        release_value(value);
        observe(member->step, ANSWERED, MS_OK);
    }
}

static void audit(struct roster *roster) {
    STORE(&roster->step->is_open, false);
    CHECK_EQ(roster->running, 0);
    for (const struct member *member = roster->members; member->step; member++) {
        CHECK_LE(member->runs, member->is_accepted);
        if (member->step->kind != SPAWN_WITH_HANDLE) continue;
        CHECK_EQ(member->dones, member->is_accepted);
        CHECK_EQ(member->releases, member->is_accepted);
        CHECK_EQ(member->values, member->returns);
        if (member->status == MS_STATUS_SUCCEEDED) CHECK(member->returns);
        if (member->status == MS_STATUS_CRASHED) CHECK(member->runs && !member->returns);
    }
}

int run_group(struct step *step) {
    struct roster roster = {.step = step};
    MS_DEFER(audit, &roster);
    const ms_duration timeout = duration_of(step, step->length);
    if (step->variant == SCOPED) return ms_with_group(timeout, start_all, &roster);
    ms_group *group = NULL;
    REQUIRE_OK(ms_group_open(NULL, timeout, &group));
    MS_SCOPED(group);
    start_all(group, &roster);
    if (step->variant == CANCELLED || step->variant == CLOSED) pause_for(step, step->before);
    /* In a scope of its own, since a close looks through a shield to see if it is cancelled. */
    if (step->variant == CLOSED) return ms_with_timeout(MS_FOREVER, close_group, group);
    if (step->variant == CANCELLED) ms_group_cancel(group);
    if (step->variant == TAKEN_IN_TURN) take_in_turn(group, &roster);
    const int answer = ms_group_join(group);
    STORE(&step->is_open, false);
    join_handles(&roster, answer);
    for (const struct member *member = roster.members; answer == MS_OK && member->step; member++) {
        CHECK_EQ(member->returns, 1);
    }
    return answer;
}
