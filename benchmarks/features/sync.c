/* Channels, select, the mutex and the semaphore. The far ends of channels are always tasks. */
#include "benchmarks/features/feature.h"

enum { CAPACITY = 256, PERMITS = 2 };

static void start_far_ends(struct round *round, int count, ms_operation_fn operation) {
    require(ms_group_open(round->runtime, MS_FOREVER, &round->group));
    for (int i = 0; i < count; i++) require(ms_group_try(round->group, operation, round));
}

static int receive_all(void *arg) {
    struct round *round = arg;
    int64_t item;
    int code;
    while ((code = ms_channel_recv(round->channels[0], &item, MS_FOREVER)) == MS_OK) {
        round->tallies[item]++;
    }
    return code == MS_END_OF_STREAM ? MS_OK : code;
}

/* The setting is the capacity. */
static void open_channel(struct round *round) {
    require(ms_channel_create(sizeof(int64_t), (size_t)round->setting, &round->channels[0]));
    start_far_ends(round, CROWD, receive_all);
}

static void send_items(struct round *round, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++) {
        require(ms_channel_send(round->channels[0], &i, MS_FOREVER));
    }
}

static void close_channel(struct round *round) {
    ms_channel_close(round->channels[0]);
    join_group(round);
    ms_channel_destroy(round->channels[0]);
}

static int feed_one_case(void *arg) {
    struct round *round = arg;
    const int64_t own = round->count++;
    for (int64_t i = own; i < round->n; i += SELECT_CASES) {
        require(ms_channel_send(round->channels[own], &i, MS_FOREVER));
    }
    return MS_OK;
}

static void open_cases(struct round *round) {
    for (int i = 0; i < SELECT_CASES; i++) {
        require(ms_channel_create(sizeof(int64_t), CAPACITY, &round->channels[i]));
    }
    round->count = 0;
    start_far_ends(round, SELECT_CASES, feed_one_case);
}

static void select_items(struct round *round, int64_t begin, int64_t end) {
    int64_t item = 0;
    ms_case cases[SELECT_CASES];
    for (int i = 0; i < SELECT_CASES; i++) cases[i] = ms_case_recv(round->channels[i], &item);
    for (int64_t i = begin; i < end; i++) {
        size_t chosen;
        require(ms_select(cases, SELECT_CASES, MS_FOREVER, &chosen));
        round->tallies[item] += (size_t)item % SELECT_CASES == chosen;
    }
}

static void close_cases(struct round *round) {
    join_group(round);
    for (int i = 0; i < SELECT_CASES; i++) ms_channel_destroy(round->channels[i]);
}

static void reset_guarded(struct round *round) {
    round->guarded = 0;
}

static void count_under_mutex(struct round *round, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++) {
        require(ms_mutex_lock(&round->mutex, MS_FOREVER));
        round->tallies[round->guarded++]++;
        ms_mutex_unlock(&round->mutex);
    }
}

static void open_semaphore(struct round *round) {
    require(ms_semaphore_create(PERMITS, &round->semaphore));
}

static void count_with_permit(struct round *round, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++) {
        require(ms_semaphore_acquire(round->semaphore, MS_FOREVER));
        round->tallies[i]++;
        require(ms_semaphore_release(round->semaphore));
    }
}

static void close_semaphore(struct round *round) {
    int left = 0;
    while (ms_semaphore_acquire(round->semaphore, ms_nanos(0)) == MS_OK) left++;
    check(left == PERMITS);
    ms_semaphore_destroy(round->semaphore);
}

const struct feature sync_features[] = {
    {"channel", "an item; 8 tasks to 8, room for 256", open_channel, send_items, close_channel,
     .setting = CAPACITY, .tasks = CROWD},
    {"rendezvous", "an item; 8 tasks to 8, no room", open_channel, send_items, close_channel,
     .tasks = CROWD},
    {"select", "an item from one of 4 channels", open_cases, select_items, .close = close_cases},
    {"mutex", "a lock and unlock; 8 tasks", reset_guarded, count_under_mutex, .tasks = CROWD},
    {"semaphore", "one of 2 permits; 8 tasks", open_semaphore, count_with_permit, close_semaphore,
     .tasks = CROWD},
    {0},
};
