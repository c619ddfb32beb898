#include "executor/inspect/inspect.h"

#include "executor/inspect/trace.h"
#include "executor/worker.h"
#include "lib/escape.h"

int ms__inspection_start(ms_runtime *runtime) {
    ms__request_init(runtime);
    ms__debugger_add(runtime);
    return ms__watchdog_start(runtime);
}

void ms__inspection_stop(ms_runtime *runtime) {
    const struct dump_request *request = &runtime->inspection.request;
    if (request->has_thread) pthread_join(request->thread, NULL);
    ms__watchdog_stop(runtime);
    ms__trace_finish_file(runtime);
    ms__trace_stop(runtime, NULL);
    ms__debugger_remove(runtime);
}

struct sighting ms__sight(struct worker *worker) {
    struct sighting sighting = {0};
    struct fiber *fiber = LOAD(&worker->fiber);
    if (!fiber) return sighting;
    ms__lock(&fiber->scope.lock);
    sighting.id = LOAD_RELAXED(&fiber->id);
    if (fiber->name) ms__copy_characters(sighting.name, sizeof sighting.name, fiber->name);
    ms__unlock(&fiber->scope.lock);
    ms__note_age(fiber);
    return sighting;
}

int64_t ms__age_clock(const ms_runtime *runtime) {
    const struct clock *clock = &runtime->timers.clock;
    return clock->is_virtual ? ms__clock_now(clock) : ms__system_time(CLOCK_MONOTONIC_COARSE);
}

/* Whoever looks may race with the task, or stamp the fiber's next one. Either time is near enough.
 */
void ms__note_age(struct fiber *fiber) {
    if (LOAD(&fiber->has_age)) return;
    STORE_RELAXED(&fiber->first_seen, ms__age_clock(fiber->runtime));
    STORE(&fiber->has_age, true);
}
