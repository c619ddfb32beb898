#include "tests/model/run.h"

#include "tests/support/fixtures.h"

struct shared {
    ms_channel *channels[2];
    ms_semaphore *semaphore;
    ms_completion *completion;
    ms_mutex mutex;
    bool is_locked;             /* under `mutex` */
    int permits;                /* atomic; released less acquired */
    int in_transit[MOST_STEPS]; /* atomic; for each item, sends less receives */
};

struct actor {
    struct shared *shared;
    const struct step *step;
    bool has_mutex;
};

/* These give the value for the trace. */
static int after_send(struct shared *shared, int result, int item) {
    if (result == MS_OK) FETCH_ADD(&shared->in_transit[item], 1);
    return result;
}

static int after_receive(struct shared *shared, int result, const int *item) {
    if (result != MS_OK) return result;
    FETCH_SUB(&shared->in_transit[*item], 1);
    return *item;
}

static int receive_item(struct shared *shared, unsigned channel, ms_duration timeout) {
    int item = 0;
    return after_receive(shared, ms_channel_recv(shared->channels[channel], &item, timeout), &item);
}

/* Where the order is to be fixed, it first tries the cases one by one. */
static int select_one(struct shared *shared, const struct step *move, ms_duration timeout) {
    enum { CASES = 3 };
    int item = 0;
    ms_case cases[CASES] = {[2] = ms_case_await(shared->completion, NULL)};
    cases[move->target] = ms_case_recv(shared->channels[move->target], &item);
    cases[!move->target] = ms_case_send(shared->channels[!move->target], &move->index);
    size_t chosen = CASES;
    int result = -ETIMEDOUT;
    for (size_t i = 0; move->program->trace && i < CASES && result == -ETIMEDOUT; i++) {
        result = ms_select(&cases[i], 1, ms_nanos(0), &chosen);
        chosen = i;
    }
    if (result == -ETIMEDOUT) result = ms_select(cases, CASES, timeout, &chosen);
    if (chosen == move->target) return after_receive(shared, result, &item);
    if (chosen == !move->target) return after_send(shared, result, move->index);
    return result == MS_OK ? COMPLETED : result;
}

static int acquire(struct shared *shared, ms_duration timeout) {
    const int result = ms_semaphore_acquire(shared->semaphore, timeout);
    if (result == MS_OK) CHECK_GE(FETCH_SUB(&shared->permits, 1), 1);
    return result;
}

static int lock(struct actor *actor, ms_duration timeout) {
    const int result = ms_mutex_lock(&actor->shared->mutex, timeout);
    if (result != MS_OK) return result;
    CHECK(!actor->shared->is_locked);
    actor->has_mutex = actor->shared->is_locked = true;
    return MS_OK;
}

static int unlock(struct actor *actor) {
    if (!actor->has_mutex) return MS_OK;
    actor->has_mutex = actor->shared->is_locked = false;
    return ms_mutex_unlock(&actor->shared->mutex);
}

static int make_move(struct actor *actor, const struct step *move) {
    struct shared *shared = actor->shared;
    ms_channel *channel = shared->channels[move->target];
    const ms_duration timeout = duration_of(move, move->length);
    switch (move->kind) {
    case SEND:
        return after_send(shared, ms_channel_send(channel, &move->index, timeout), move->index);
    case RECEIVE: return receive_item(shared, move->target, timeout);
    case SELECT: return select_one(shared, move, timeout);
    case CLOSE: ms_channel_close(channel); return MS_OK;
    case ACQUIRE: return acquire(shared, timeout);
    case RELEASE: FETCH_ADD(&shared->permits, 1); return ms_semaphore_release(shared->semaphore);
    case LOCK: return lock(actor, timeout);
    case UNLOCK: return unlock(actor);
    case COMPLETE: ms_completion_complete(shared->completion, NULL); return MS_OK;
    default: {
        const int result = ms_completion_await(shared->completion, timeout, NULL);
        return result == MS_OK ? COMPLETED : result;
    }
    }
}

static int play(void *arg) {
    struct actor *actor = arg;
    for (unsigned i = 0; i < actor->step->child_count; i++) {
        const struct step *move = actor->step->children[i];
        pause_for(move, move->before);
        observe(move, ANSWERED, make_move(actor, move));
    }
    return MS_OK;
}

static int start_actors(ms_group *group, void *actors) {
    for (struct actor *actor = actors; actor->step; actor++) {
        CHECK_OK(ms_group_try(group, play, actor));
    }
    return MS_OK;
}

/* No item, permit or lock was lost or made up, whatever timed out or was cancelled. */
static void audit(struct shared *shared) {
    for (unsigned channel = 0; channel < 2; channel++) {
        while (receive_item(shared, channel, ms_nanos(0)) >= 0) continue;
    }
    for (size_t item = 0; item < MOST_STEPS; item++) CHECK_EQ(shared->in_transit[item], 0);
    while (acquire(shared, ms_nanos(0)) == MS_OK) continue;
    CHECK_EQ(shared->permits, 0);
    CHECK_OK(ms_mutex_lock(&shared->mutex, ms_nanos(0)));
}

int run_party(struct step *step) {
    struct shared shared = {.permits = (int)step->limit};
    REQUIRE_OK(ms_channel_create(sizeof(int), 0, &shared.channels[0]));
    MS_SCOPED(shared.channels[0]);
    REQUIRE_OK(ms_channel_create(sizeof(int), step->limit, &shared.channels[1]));
    MS_SCOPED(shared.channels[1]);
    REQUIRE_OK(ms_semaphore_create(step->limit, &shared.semaphore));
    MS_SCOPED(shared.semaphore);
    REQUIRE_OK(ms_completion_create(&shared.completion));
    MS_SCOPED(shared.completion);
    struct actor actors[MOST_CHILDREN] = {0};
    for (unsigned i = 0; i < step->child_count; i++) {
        actors[i] = (struct actor){&shared, step->children[i], false};
    }
    const int result = ms_with_group(MS_FOREVER, start_actors, actors);
    audit(&shared);
    return result;
}
