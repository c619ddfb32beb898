/* Seeded orders: what they may do, what they find, and that they replay. */
#include "tests/support/virtual.h"

#include <stdlib.h>
#include <string.h>

enum { SEEDS = 200, REPLAYS = 100 };

/* Two or three tasks over one shared state, and what must hold once they are joined. */
struct bug {
    ms_operation_fn tasks[3];
    int expected;
};

static struct {
    int value;
    ms_mutex first, second;
    ms_channel *channel;
} shared;

static int start_tasks(ms_group *group, void *arg) {
    const struct bug *bug = arg;
    for (size_t i = 0; i < COUNT_OF(bug->tasks) && bug->tasks[i]; i++) {
        REQUIRE_OK(ms_group_try(group, bug->tasks[i], (void *)i));
    }
    return MS_OK;
}

static int run_bug(void *arg) {
    shared = (__typeof__(shared)){0};
    REQUIRE_OK(ms_channel_create(sizeof(int), 4, &shared.channel));
    MS_SCOPED(shared.channel);
    const int result = ms_with_group(MS_FOREVER, start_tasks, arg);
    MS_EXPECT(result != MS_OK || shared.value == ((struct bug *)arg)->expected);
    return result;
}

static int explore(uint64_t first, uint64_t seeds, ms_operation_fn scenario, void *arg,
                   uint64_t *seed) {
    const ms_runtime_options options = virtual_options(0, first);
    reset_logs();
    return ms_explore(&options, seeds, scenario, arg, seed);
}

/* The bug hides under some seeds, shows under one, and then shows in the same way each time. */
static void check_found_and_replayed(struct bug bug, int symptom) {
    uint64_t seed;
    REQUIRE(explore(1, SEEDS, run_bug, &bug, &seed) == symptom);
    CHECK_EQ(diagnostics_with("replay it with MSTASKS_SEED="), 1);
    CHECK_EQ(explore(seed, 1, run_bug, &bug, NULL), symptom);
    char *first_events = strdup(events());
    MS_DEFER(free, first_events);
    for (int i = 0; i < REPLAYS; i++) {
        CHECK_EQ(explore(seed, 1, run_bug, &bug, NULL), symptom);
        CHECK_TEXT(events(), first_events);
    }
    for (seed = 1; seed <= SEEDS && explore(seed, 1, run_bug, &bug, NULL) != MS_OK;) seed++;
    CHECK_LE(seed, SEEDS);
    reset_logs();
}

static int step(void *task, int64_t seconds) {
    log_event("%d", (int)(intptr_t)task);
    return ms_sleep(ms_seconds(seconds));
}

/* Each takes a second between its read and its write, and the second begins as the first ends. */
static int add_one(void *task) {
    if (task) CHECK_OK(step(task, 1));
    const int read = shared.value;
    const int result = step(task, 1);
    shared.value = read + 1;
    return result;
}

TEST(exploration_finds_a_lost_update) {
    check_found_and_replayed((struct bug){{add_one, add_one}, 2}, MS_CRASHED);
}

static int initialise(void *task) {
    log_event("%p", task);
    shared.value = 1;
    return MS_OK;
}

static int use(void *task) {
    log_event("%p", task);
    return shared.value ? MS_OK : ms_fail(-ENODATA, "used before it was initialised");
}

TEST(exploration_finds_a_use_before_initialisation) {
    check_found_and_replayed((struct bug){{use, initialise}, 1}, -ENODATA);
}

static int lock_in_own_order(void *task) {
    if (task) CHECK_OK(step(task, 1));
    MS_SCOPED_LOCK(outer, task ? &shared.second : &shared.first, MS_FOREVER);
    if (!task) CHECK_OK(step(task, 1));
    MS_SCOPED_LOCK(inner, task ? &shared.first : &shared.second, MS_FOREVER);
    return outer ? outer : inner;
}

TEST(exploration_finds_a_lock_order_inversion) {
    check_found_and_replayed((struct bug){{lock_in_own_order, lock_in_own_order}, 0}, MS_DEADLOCK);
}

static int send_and_close_if_last(void *task) {
    CHECK_OK(step(task, 1));
    const int result = ms_channel_send(shared.channel, &shared.value, MS_FOREVER);
    if ((intptr_t)task == 2) ms_channel_close(shared.channel);
    return result;
}

TEST(exploration_finds_a_close_before_the_last_send) {
    const ms_operation_fn send = send_and_close_if_last;
    check_found_and_replayed((struct bug){{send, send, send}, 0}, -EPIPE);
}

static int reply_at_the_deadline(void *task) {
    CHECK_OK(step(task, 4));
    CHECK_OK(step(task, 1));
    return ms_channel_send(shared.channel, &(int){1}, MS_FOREVER);
}

static int poll_at_the_deadline(void *task) {
    CHECK_OK(step(task, 5));
    return ms_channel_recv(shared.channel, &shared.value, ms_nanos(0));
}

TEST(exploration_finds_a_reply_that_ties_with_its_timeout) {
    check_found_and_replayed((struct bug){{reply_at_the_deadline, poll_at_the_deadline}, 1},
                             -ETIMEDOUT);
}

static int log_number(void *task) {
    log_event("%d", (int)(intptr_t)task);
    return MS_OK;
}

TEST(seeds_reach_every_order_of_three_ready_tasks) {
    struct bug three = {{log_number, log_number, log_number}, 0};
    bool seen[3][3] = {{false}};
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        CHECK_OK(explore(seed, 1, run_bug, &three, NULL));
        seen[events()[0] - '0'][events()[2] - '0'] = true;
    }
    for (int i = 0; i < 9; i++) CHECK_EQ(seen[i / 3][i % 3], i / 3 != i % 3);
}

enum { YIELDERS = 300, ROUNDS = 5 };
static int turns[YIELDERS];

static int take_turns(void *arg) {
    for (int round = 1; round <= ROUNDS; round++) {
        turns[(intptr_t)arg] = round;
        ms_yield_now();
        for (int other = 0; other < YIELDERS; other++) MS_EXPECT(turns[other] >= round);
    }
    return MS_OK;
}

static int start_yielders(ms_group *group, void *arg) {
    (void)arg;
    memset(turns, 0, sizeof turns);
    for (intptr_t i = 0; i < YIELDERS; i++) REQUIRE_OK(ms_group_try(group, take_turns, (void *)i));
    return MS_OK;
}

static int run_yielders(void *arg) {
    return ms_with_group(MS_FOREVER, start_yielders, arg);
}

TEST(a_seeded_yield_still_lets_every_ready_task_run_first) {
    uint64_t seed = 1;
    CHECK_OK(explore(1, scaled(20), run_yielders, NULL, &seed));
    CHECK_EQ(seed, 0);
}

static int fail_and_count(void *runs) {
    return ms_fail(-EIO, "run %d", ++*(int *)runs);
}

/* NOLINTBEGIN(concurrency-mt-unsafe): no other thread exists between explorations */
static void replay_from_the_environment(void) {
    int runs = 0;
    uint64_t seed;
    setenv("MSTASKS_SEED", "12345", 1);
    CHECK_EQ(ms_explore(NULL, SEEDS, fail_and_count, &runs, &seed), -EIO);
    CHECK_EQ(seed, 12345);
    CHECK_FAILURE(ms_last_failure(), -EIO, "run 1");
    static const char *const bad[] = {"0", "-1", "12x", "99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        setenv("MSTASKS_SEED", bad[i], 1);
        CHECK_EQ(ms_explore(NULL, SEEDS, fail_and_count, &runs, &seed), -EINVAL);
    }
    CHECK_EQ(runs, 1);
}
/* NOLINTEND(concurrency-mt-unsafe) */

TEST(the_environment_picks_one_seed) {
    const struct child child = pass_in_child(replay_from_the_environment);
    CHECK_CONTAINS(child.output, "seed 12345 fails: run 1");
    CHECK_CONTAINS(child.output, "\"12x\", which is not a positive number");
}

TEST(bad_explorations_run_nothing) {
    int runs = 0;
    CHECK_EQ(ms_explore(NULL, 0, fail_and_count, &runs, NULL), -EINVAL);
    CHECK_EQ(ms_explore(NULL, 1, NULL, NULL, NULL), -EINVAL);
    CHECK_EQ(ms_explore(&(ms_runtime_options){0}, 1, fail_and_count, &runs, NULL), -EINVAL);
    CHECK_EQ(explore(UINT64_MAX, 2, fail_and_count, &runs, NULL), -EINVAL);
    CHECK_EQ(runs, 0);
}
