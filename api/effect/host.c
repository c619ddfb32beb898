#include "api/effect/host.h"

#include "api/runtime.h"
#include "executor/io/reactor.h"
#include "executor/timer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void ms__sleeper_leave(struct sleeper *sleeper) {
    if (sleeper->peers.le_prev) LIST_REMOVE(sleeper, peers);
    sleeper->peers.le_prev = NULL;
}

void ms__sleeper_interrupt(struct sleeper *sleeper, struct lane *lane) {
    if (!sleeper->peers.le_prev) return;
    ms__sleeper_leave(sleeper);
    if (!ms__disarm(lane, sleeper->timer)) return;
    sleeper->timer = NULL;
    ms__submit(lane, &sleeper->task.job);
}

/* A sleeper or a transfer reads the seal under a ward's lock, so either it sees the seal or this
 * sees it. */
static void stop(struct owner *owner) {
    struct host *host = CONTAINER(owner, struct host, owner);
    struct strand *strand = ms__current();
    ms__count_seal(&owner->count);
    struct lane *lane = ms__lane_enter(strand, owner->runtime);
    for (struct ward *ward = host->wards; ward < host->wards + HOST_STRIPES; ward++) {
        ms__lock(&ward->lock);
        while (!LIST_EMPTY(&ward->sleepers))
            ms__sleeper_interrupt(LIST_FIRST(&ward->sleepers), lane);
        ms__unlock(&ward->lock);
    }
    ms__lane_leave(strand, lane);
    ms__reactor_rouse(owner->runtime);
}

static bool conclude(struct owner *owner) {
    (void)owner;
    return false;
}

static void free_host(struct owner *owner) {
    STORE(&owner->runtime->effects, NULL);
    free(CONTAINER(owner, struct host, owner));
}

/* It stops at the cancel, as a task that is joined before it may be waiting for a sleeper. */
static const struct owner_kind host_kind = {.name = "set of effects",
                                            .on_cancel = stop,
                                            .stop = stop,
                                            .conclude = conclude,
                                            .free = free_host};

static struct role role_of(struct host *host, __typeof__(ms__finish_timed) *finish) {
    return (struct role){.owner = &host->owner, .run = ms__run_nothing, .finish = finish};
}

static struct host *open_host(ms_runtime *runtime) {
    struct host *host = aligned_alloc(CACHE_LINE, sizeof *host);
    if (!host) return NULL;
    memset(host, 0, sizeof *host);
    host->scheduled = role_of(host, ms__finish_scheduled);
    host->transferring = role_of(host, ms__finish_transfer);
    host->transfer_listener.notify = ms__interrupt_transfer;
    for (unsigned i = 0; i < HOST_STRIPES; i++) {
        host->wards[i].role = role_of(host, ms__finish_timed);
    }
    ms__count_init(&host->owner.count, host->stripes, HOST_STRIPES);
    ms__owner_open(&host->owner, runtime, &host_kind, true);
    STORE(&runtime->effects, host);
    return host;
}

int ms__host_find(ms_runtime *runtime, struct host **host) {
    const int error = ms__runtime_resolve(&runtime);
    if (error) return error;
    *host = LOAD(&runtime->effects);
    if (LIKELY(*host)) return MS_OK;
    ms__lock(&runtime->effects_lock);
    *host = LOAD(&runtime->effects);
    if (!*host) *host = open_host(runtime);
    ms__unlock(&runtime->effects_lock);
    return *host ? MS_OK : -ENOMEM;
}

bool ms__host_is_closing(struct strand *strand) {
    const struct owner *owner =
        strand->is_fiber ? LOAD_RELAXED(&ms__fiber_of(strand)->owner) : NULL;
    return owner && owner->kind == &host_kind && ms__owner_cancelled(owner);
}
