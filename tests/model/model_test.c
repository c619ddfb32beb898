/* Random programs over the public interface. MSTASKS_SEED=N replays one seed, and MSTASKS_SEEDS=N
 * tries that many. */
#include "tests/model/trial.h"

static void try_seeds(bool (*trial)(uint64_t seed), uint64_t first, size_t count) {
    const uint64_t replayed = setting("MSTASKS_SEED", 0);
    if (replayed) first = replayed;
    count = setting("MSTASKS_SEEDS", replayed ? 1 : count);
    printf("%zu seeds from %ju\n", count, (uintmax_t)first);
    for (uint64_t seed = first; seed - first < count && trial(seed); seed++) allow_seconds(60);
}

TEST(programs_on_the_virtual_clock_do_just_what_the_model_predicts) {
    try_seeds(try_against_model, 1, 100 + scaled(1400));
}

static bool try_on_test_runtime(uint64_t seed) {
    return try_on_threads(test_runtime, seed);
}

static void try_on_workers(unsigned workers) {
    const ms_runtime_options options = trial_options(workers);
    start_test_runtime(&options);
    try_seeds(try_on_test_runtime, 1000000 * workers, 30 + scaled(220));
}

TEST(programs_keep_the_invariants_on_one_worker) {
    try_on_workers(1);
}

TEST(programs_keep_the_invariants_on_two_workers) {
    try_on_workers(2);
}

TEST(programs_keep_the_invariants_on_eight_workers) {
    try_on_workers(8);
}
