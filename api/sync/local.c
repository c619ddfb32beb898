#include "executor/locals.h"
#include "executor/worker.h"

#include <errno.h>
#include <mstasks/defer.h>
#include <mstasks/local.h>

void *ms_local_get(ms_local *key) {
    return ms__local_get(ms__current(), key);
}

int ms_local_set(ms_local *key, void *value) {
    return key ? ms__local_set(ms__current(), key, value, key->release) : -EINVAL;
}

static void unpin(struct fiber *fiber) {
    fiber->is_pinned = false;
}

int ms_pinned(ms_operation_fn operation, void *arg) {
    if (!operation) return -EINVAL;
    struct strand *strand = ms__current();
    if (!strand->is_fiber || ms__fiber_of(strand)->is_pinned) return operation(arg);
    struct fiber *fiber = ms__fiber_of(strand);
    fiber->is_pinned = true;
    MS_DEFER(unpin, fiber);
    return operation(arg);
}
