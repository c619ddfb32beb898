/* Mixed load for a given time, and then a burst. tools/soak runs this with these variables:
 * MSTASKS_SOAK_MILLISECONDS, MSTASKS_SOAK_SEED, and MSTASKS_SOAK_PRESSURE, the number of threads
 * that only use CPU time. The load stops for a moment for each sample. */
#include "executor/overflow.h"
#include "tests/model/trial.h"
#include "tests/soak/traffic.h"
#include "tests/support/fixtures.h"
#include "tests/support/process.h"

#include <malloc.h>
#include <mstasks/signals.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    FEWEST_SAMPLES = 9,
    LONGEST_PERIOD_MS = 10000,
    SITES = 3,
    /* With the default runtime, which the plain thread's client starts. */
    RUNTIMES = SITES + 1,
    /* For caches of stacks and records, which fill and empty. */
    RESIDENT_SLACK = 12 << 20,
    HEAP_SLACK = 512 << 10,
    BURST = 1000000,
    /* One in so many of the burst's tasks parks, which fits the mappings of any kernel. */
    PARKING_SHARE = 50,
};

struct soak {
    struct site sites[SITES];
    uint64_t random;
    uint64_t traffic_random;
    uint64_t trials;
    bool is_loaded; /* atomic */
};

struct sample {
    int64_t resident, heap;
    size_t threads, descriptors;
};

static struct sample measure(void) {
    malloc_trim(0);
    const struct mallinfo2 heap = mallinfo2();
    /* A spare worker may start at any time, and their number is checked apart. */
    const size_t signal_stacks = threads_named("ms-worker") * SIGNAL_STACK_SIZE;
    return (struct sample){resident_bytes(), (int64_t)(heap.uordblks + heap.hblkhd - signal_stacks),
                           threads_named("ms-"), open_descriptors()};
}

static struct sample report(const char *when) {
    const struct sample sample = measure();
    printf("%12s: %7jd KiB resident, %6jd KiB of heap, %2zu threads, %2zu descriptors\n", when,
           (intmax_t)sample.resident >> 10, (intmax_t)sample.heap >> 10, sample.threads,
           sample.descriptors);
    (void)fflush(stdout);
    return sample;
}

static void *make_traffic(void *arg) {
    struct soak *soak = arg;
    do {
        for (size_t i = 0; i < SITES; i++) {
            visit_site(&soak->sites[i], next_random(&soak->traffic_random));
        }
    } while (LOAD(&soak->is_loaded));
    return NULL;
}

static void ignore(int number) {
    (void)number;
}

/* SIGUSR1 interrupts the plain threads' waits, and the sites take SIGUSR2. */
static void *send_signals(void *soak) {
    do {
        CHECK(kill(getpid(), SIGUSR1) == 0 && kill(getpid(), SIGUSR2) == 0);
        usleep(300);
    } while (LOAD(&((struct soak *)soak)->is_loaded));
    return NULL;
}

static void *use_cpu(void *soak) {
    while (LOAD(&((struct soak *)soak)->is_loaded)) continue;
    return NULL;
}

static bool run_trials(struct soak *soak, ms_duration period) {
    const ms_mark start = ms_clock_mark();
    do {
        allow_seconds(60);
        const uint64_t seed = next_random(&soak->random) | 1ULL << 63;
        ms_runtime *runtime = soak->sites[soak->trials++ % SITES].runtime;
        if (!try_on_threads(runtime, seed) || !try_against_model(seed)) return false;
    } while (ms_clock_elapsed_since(start).ns < period.ns);
    return true;
}

static bool apply_load(struct soak *soak, ms_duration period) {
    const size_t count = 2 + setting("MSTASKS_SOAK_PRESSURE", 0);
    pthread_t threads[count];
    STORE(&soak->is_loaded, true);
    for (size_t i = 0; i < count; i++) {
        threads[i] = start_thread(i == 0 ? make_traffic : i == 1 ? send_signals : use_cpu, soak);
    }
    const bool passed = run_trials(soak, period);
    STORE(&soak->is_loaded, false);
    for (size_t i = 0; i < count; i++) join_thread(threads[i]);
    for (size_t i = 0; i < SITES; i++) await_quiet(&soak->sites[i]);
    return passed;
}

/* Spare workers, the blocking pool and each worker's ring begin on demand, up to fixed numbers. */
static bool check_handles(struct sample now, struct sample idle, size_t blocking_threads) {
    const size_t spares = RUNTIMES * SPARE_WORKERS;
    return CHECK_LE(now.threads, idle.threads + spares + blocking_threads) &&
           CHECK_LE(now.descriptors, idle.descriptors + idle.threads + spares);
}

/* A leak lifts even the lowest of the last third of the samples above all of the first third. */
static bool stays_flat(struct soak *soak, struct sample idle, int64_t milliseconds) {
    const int64_t count = MAX(FEWEST_SAMPLES, milliseconds / LONGEST_PERIOD_MS);
    const int64_t period = milliseconds / count;
    struct sample early = {0};
    struct sample late = {.resident = INT64_MAX, .heap = INT64_MAX};
    for (int64_t i = 0; i < count; i++) {
        if (!apply_load(soak, ms_millis(period))) return false;
        char when[32];
        (void)snprintf(when, sizeof when, "%.1f s", (double)((i + 1) * period) / 1e3);
        const struct sample now = report(when);
        if (!check_handles(now, idle, SITES * BLOCKING_THREADS)) return false;
        if (i < count / 3) {
            early.resident = MAX(early.resident, now.resident);
            early.heap = MAX(early.heap, now.heap);
        } else if (i >= count - count / 3) {
            late.resident = MIN(late.resident, now.resident);
            late.heap = MIN(late.heap, now.heap);
        }
    }
    return instrumented() || (CHECK_LE(late.resident, early.resident + RESIDENT_SLACK) &&
                              CHECK_LE(late.heap, early.heap + HEAP_SLACK));
}

static int await_completion(void *completion) {
    return ms_completion_await(completion, MS_FOREVER, NULL);
}

/* On one worker, so that all of them are queued before any runs. */
static int start_burst(ms_group *group, void *idle) {
    ms_completion *completion = NULL;
    REQUIRE_OK(ms_completion_create(&completion));
    MS_SCOPED(completion);
    const size_t count = scaled(BURST);
    unsigned runs = 0;
    for (size_t i = 0; i < count; i++) {
        REQUIRE_OK(i % PARKING_SHARE ? ms_group_try(group, count_run, &runs)
                                     : ms_group_try(group, await_completion, completion));
    }
    WAIT_UNTIL(LOAD(&runs) == count - howmany(count, PARKING_SHARE));
    const struct sample peak = report("burst");
    if (!instrumented()) {
        CHECK_GE(peak.resident, ((struct sample *)idle)->resident + 4 * RESIDENT_SLACK);
    }
    ms_completion_complete(completion, NULL);
    return ms_group_join(group);
}

static int burst(void *idle) {
    return ms_with_group(MS_FOREVER, start_burst, idle);
}

static bool memory_is_back(struct sample now, struct sample idle) {
    return instrumented() ||
           (now.resident <= idle.resident + RESIDENT_SLACK && now.heap <= idle.heap + HEAP_SLACK);
}

/* Memory goes back a second or two after its last use, and the blocking pool's threads after five.
 */
static void check_return_to_idle(struct sample idle) {
    allow_seconds(120);
    for (int looks = 0; looks < 600; looks++) {
        if (threads_named("ms-blocking") == 0 && memory_is_back(measure(), idle)) break;
        pass_time(ms_millis(100));
    }
    const struct sample now = report("idle again");
    CHECK(memory_is_back(now, idle));
    CHECK_EQ(threads_named("ms-blocking"), 0);
    check_handles(now, idle, 0);
}

static void open_sites(struct soak *soak) {
    REQUIRE_OK(ms_signal_block(&(int){SIGUSR2}, 1));
    REQUIRE_OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore}, NULL));
    open_site(&soak->sites[0], 1, MS_IO_URING);
    open_site(&soak->sites[1], 2, MS_IO_EPOLL);
    open_site(&soak->sites[2], 8, MS_IO_URING);
    REQUIRE_OK(ms_runtime_io_backend(NULL, &(ms_io_backend){0}));
    make_traffic(soak);
    for (size_t i = 0; i < SITES; i++) await_quiet(&soak->sites[i]);
}

static void close_sites(struct soak *soak) {
    uint64_t round_trips = 0;
    uint64_t signals = 0;
    for (struct site *site = soak->sites; site < soak->sites + SITES; site++) {
        close_site(site);
        CHECK(site->round_trips > 0);
        round_trips += site->round_trips;
        signals += site->signals;
    }
    stop_default_runtime();
    CHECK(signals > 0);
    printf("%ju trials, %ju round trips, %ju signals taken\n", (uintmax_t)soak->trials,
           (uintmax_t)round_trips, (uintmax_t)signals);
}

TEST(resources_stay_flat_under_mixed_load_and_come_back_after_a_burst) {
    struct soak soak = {.random = setting("MSTASKS_SOAK_SEED", 1)};
    printf("The seed is %ju\n", (uintmax_t)soak.random);
    soak.traffic_random = next_random(&soak.random);
    const size_t descriptors = open_descriptors();
    open_sites(&soak);
    struct sample idle = report("idle");
    if (stays_flat(&soak, idle, (int64_t)setting("MSTASKS_SOAK_MILLISECONDS", 900))) {
        allow_seconds(120);
        CHECK_OK(ms_run(soak.sites[0].runtime, burst, &idle));
        check_return_to_idle(idle);
    }
    close_sites(&soak);
    CHECK_EQ(open_descriptors(), descriptors);
    WAIT_UNTIL(threads_named("ms-") == 0);
}
