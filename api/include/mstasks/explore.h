/** @file
 * Finding ordering bugs: one scenario under many seeds, each of which replays exactly. */
#ifndef MS_EXPLORE_H
#define MS_EXPLORE_H

#include <mstasks/failure.h>
#include <mstasks/runtime.h>

/** Faults unless `condition` holds. Use it in tasks, where a test framework's own checks, which
 * jump to another stack, are not safe. */
#define MS_EXPECT(condition)                                                                       \
    ((condition) ? (void)0 : ms_fault("%s:%d: expected %s", __FILE__, __LINE__, #condition))

MS_BEGIN_DECLS

/** Runs `scenario` with ms_run() on a fresh virtual-clock runtime for each of `seeds` seeds, and
 * stops at the first that fails. It names that seed in the diagnostics and stores it in
 * `failed_seed`, unless that is NULL; 0 means none. If the environment has `MSTASKS_SEED=N`, only
 * that seed runs.
 *
 * `options` may be NULL. Its `seed` is the first to try, 1 by default, and its `clock` is ignored.
 * The scenario must set up its own state, and must not rely on threads outside its runtime.
 * @return MS_OK, the failing run's result, which ms_last_failure() explains, or an error of
 * ms_runtime_create(). */
MS_MUST_USE int ms_explore(const ms_runtime_options *options, uint64_t seeds,
                           ms_operation_fn scenario, void *arg, uint64_t *failed_seed);

MS_END_DECLS
#endif
