/* Times one feature, from one kind of caller, at one size.
 *
 * Batches of rounds grow until one lasts long enough, and that one counts. The others warm up.
 *
 * Plain threads share each round: the first opens and closes, and all drive a part of the items.
 * In a small round their meeting would cost more than the items, so there each runs its own. */
#include "benchmarks/features/feature.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { SMALLEST_SHARED_ROUND = 1000 };

/* Those who run the same rounds. */
struct team {
    struct round round;
    const struct cell *cell;
    int threads;
    pthread_barrier_t barrier;
};

struct part {
    struct team *team;
    int index, count;
};

static void take_step(step_fn *step, struct team *team) {
    if (step) step(&team->round);
}

static int drive_part(void *arg) {
    const struct part *part = arg;
    struct round *round = &part->team->round;
    const int64_t begin = round->n * part->index / part->count;
    const int64_t end = round->n * (part->index + 1) / part->count;
    part->team->cell->feature->drive(round, begin, end);
    return MS_OK;
}

static void drive_from_tasks(struct team *team, int count) {
    struct part parts[count];
    ms_group *group;
    require(ms_group_open(NULL, MS_FOREVER, &group));
    MS_SCOPED(group);
    for (int i = 0; i < count; i++) {
        parts[i] = (struct part){team, i, count};
        require(ms_group_try(group, drive_part, &parts[i]));
    }
    require(ms_group_join(group));
}

static void meet(struct team *team) {
    if (team->threads > 1) pthread_barrier_wait(&team->barrier);
}

static void *run_rounds(void *arg) {
    struct part *part = arg;
    struct team *team = part->team;
    const struct feature *feature = team->cell->feature;
    const int tasks = team->cell->caller == FROM_TASK ? feature->tasks : 0;
    for (int64_t left = team->cell->rounds; left > 0; left--) {
        if (part->index == 0) take_step(feature->open, team);
        meet(team);
        if (tasks) {
            drive_from_tasks(team, (int)MIN(tasks, team->round.n));
        } else {
            drive_part(part);
        }
        meet(team);
        if (part->index == 0) take_step(feature->close, team);
    }
    return NULL;
}

struct batch {
    struct team teams[PLAIN_THREADS];
    int team_count;
    struct cell *cell;
};

static void run_on_threads(struct batch *batch) {
    pthread_t threads[PLAIN_THREADS];
    struct part parts[PLAIN_THREADS];
    const int each = PLAIN_THREADS / batch->team_count;
    for (int i = 0; i < PLAIN_THREADS; i++) {
        parts[i] = (struct part){&batch->teams[i / each], i % each, each};
        require(-pthread_create(&threads[i], NULL, run_rounds, &parts[i]));
    }
    for (int i = 0; i < PLAIN_THREADS; i++) require(-pthread_join(threads[i], NULL));
}

/* Gives the nanoseconds that the batch took. */
static int64_t time_batch(struct batch *batch) {
    struct cell *cell = batch->cell;
    for (int i = 0; i < batch->team_count; i++) {
        memset(batch->teams[i].round.tallies, 0, (size_t)cell->n * sizeof(int64_t));
    }
    const int64_t start = now(), cpu_before = cpu_time();
    if (cell->caller == FROM_TASK) {
        run_rounds(&(struct part){&batch->teams[0], 0, 1});
    } else {
        run_on_threads(batch);
    }
    const int64_t took = now() - start, cpu = cpu_time() - cpu_before;
    const double items = (double)(batch->team_count * cell->rounds * cell->n);
    cell->wall_ns = (double)took / items;
    cell->cpu_ns = (double)cpu / items;
    for (int i = 0; i < batch->team_count; i++) {
        const int64_t *tallies = batch->teams[i].round.tallies;
        for (int64_t item = 0; item < cell->n; item++) check(tallies[item] == cell->rounds);
    }
    return took;
}

static int time_batches(void *arg) {
    struct batch *batch = arg;
    struct cell *cell = batch->cell;
    const double resident = status_bytes("VmRSS:");
    for (int i = 0; i < batch->team_count; i++) take_step(cell->feature->prepare, &batch->teams[i]);
    cell->rounds = 1;
    int64_t took = time_batch(batch);
    const double grown = status_bytes("VmHWM:") - resident;
    cell->bytes = grown / (double)(batch->team_count * cell->n) - (double)sizeof(int64_t);
    for (; took < cell->least_ns; took = time_batch(batch)) {
        const int64_t enough = cell->rounds * (cell->least_ns * 5 / 4) / took + 1;
        cell->rounds = MIN(enough, 100 * cell->rounds);
    }
    for (int i = 0; i < batch->team_count; i++) take_step(cell->feature->dispose, &batch->teams[i]);
    return MS_OK;
}

static ms_runtime *start_runtime(const struct cell *cell) {
    ms_runtime_options options = MS_RUNTIME_OPTIONS_INIT;
    options.workers = cell->workers;
    if (cell->feature->virtual_clock) {
        options.clock = MS_CLOCK_VIRTUAL;
        options.time_limit = MS_FOREVER;
    }
    ms_runtime *runtime;
    const bool is_default = !cell->workers && !cell->feature->virtual_clock;
    require(is_default ? ms_runtime_default(&runtime) : ms_runtime_create(&options, &runtime));
    return runtime;
}

void measure_cell(void *arg) {
    struct cell *cell = arg;
    ms_runtime *runtime = start_runtime(cell);
    MS_SCOPED(runtime);
    cell->workers = ms_runtime_workers(runtime);
    const int threads = cell->caller == FROM_THREADS ? PLAIN_THREADS : 1;
    struct batch batch = {.team_count = cell->n < SMALLEST_SHARED_ROUND ? threads : 1,
                          .cell = cell};
    for (int i = 0; i < batch.team_count; i++) {
        struct team *team = &batch.teams[i];
        team->round.runtime = runtime;
        team->round.n = cell->n;
        team->round.setting = cell->feature->setting;
        /* The extra cache line keeps the teams apart. */
        team->round.tallies = allocate(cell->n + 8, sizeof(int64_t));
        team->cell = cell;
        team->threads = threads / batch.team_count;
        require(-pthread_barrier_init(&team->barrier, NULL, (unsigned)team->threads));
    }
    require(cell->caller == FROM_TASK ? ms_run(runtime, time_batches, &batch)
                                      : time_batches(&batch));
    for (int i = 0; i < batch.team_count; i++) free(batch.teams[i].round.tallies);
}

void expect_items(struct round *round) {
    round->count = round->n;
    require(ms_completion_create(&round->done));
}

void finish_item(struct round *round, int64_t index) {
    round->tallies[index]++;
    if (--round->count == 0) ms_completion_complete(round->done, NULL);
}

void await_items(struct round *round) {
    require(ms_completion_await(round->done, MS_FOREVER, NULL));
    ms_completion_destroy(round->done);
}
