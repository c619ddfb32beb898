#include "api/runtime.h"
#include "executor/diagnostics.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <mstasks/explore.h>
#include <stdlib.h>

#define SEED_VARIABLE "MSTASKS_SEED"

/* False if the variable is set to anything but a seed. */
static bool apply_replay(uint64_t *first, uint64_t *count) {
    const char *text = secure_getenv(SEED_VARIABLE);
    if (!text || !*text) return true;
    char *end;
    errno = 0;
    *first = strtoumax(text, &end, 10);
    *count = 1;
    if (isdigit((unsigned char)*text) && !*end && !errno && *first) return true;
    ms__diagnose(NULL, SEED_VARIABLE " is \"%s\", which is not a positive number", text);
    return false;
}

static int try_seed(const struct runtime_settings *settings, ms_operation_fn scenario, void *arg,
                    uint64_t *failed_seed) {
    ms_runtime *runtime;
    const int error = ms__runtime_start(settings, &runtime);
    if (error) return ms__note_result(error);
    const int result = ms_run(runtime, scenario, arg);
    if (result != MS_OK) {
        *failed_seed = settings->seed;
        ms__diagnose(runtime, "seed %ju fails: %s; replay it with " SEED_VARIABLE "=%ju",
                     (uintmax_t)settings->seed, ms_last_failure()->message,
                     (uintmax_t)settings->seed);
    }
    ms_runtime_destroy(runtime);
    return result;
}

int ms_explore(const ms_runtime_options *options, uint64_t seeds, ms_operation_fn scenario,
               void *arg, uint64_t *failed_seed) {
    uint64_t unwanted;
    if (!failed_seed) failed_seed = &unwanted;
    *failed_seed = 0;
    ms_runtime_options chosen = MS_RUNTIME_OPTIONS_INIT;
    if (options && options->struct_size != sizeof chosen) return ms__note_result(-EINVAL);
    if (options) chosen = *options;
    chosen.clock = MS_CLOCK_VIRTUAL;
    if (!chosen.seed) chosen.seed = 1;
    struct runtime_settings settings;
    if (!scenario || seeds == 0 || !apply_replay(&chosen.seed, &seeds) ||
        seeds - 1 > UINT64_MAX - chosen.seed || ms__runtime_settings(&chosen, &settings) != MS_OK) {
        return ms__note_result(-EINVAL);
    }
    settings.self_contained = true;
    int result = MS_OK;
    for (; seeds > 0 && result == MS_OK; seeds--, settings.seed++) {
        result = try_seed(&settings, scenario, arg, failed_seed);
    }
    return result;
}
