/* The state that one runtime's threads share. */
#ifndef MS_EXECUTOR_RUNTIME_H
#define MS_EXECUTOR_RUNTIME_H

#include "executor/blocking.h"
#include "executor/fiber.h"
#include "executor/inspect/inspect.h"
#include "executor/spares.h"
#include "executor/sweep.h"
#include "executor/trim.h"
#include "executor/virtual.h"

enum { MOST_WORKERS = 1024, REGISTRY_STRIPES = 16 };
/* The owners that have a name are kept apart, so that metrics need not pass the others. */
enum { NAMED_REGISTRY = REGISTRY_STRIPES, REGISTRIES };

struct runtime_settings {
    unsigned workers, spare_workers, blocking_threads;
    struct clock clock;
    int64_t time_limit;  /* of a virtual clock; 0: see virtual.c */
    bool self_contained; /* no thread outside the runtime will wake its tasks */
    bool io_uring;       /* is wanted */
    size_t stack_size;
    int64_t close_warning;
    int64_t watchdog; /* or 0 */
    uint64_t seed;
    void (*diagnostics)(const char *line, void *arg); /* or NULL */
    void *diagnostics_arg;
};

/* Some of the owners that have not been destroyed. */
struct registry {
    OWN_LINE struct lock lock;
    LIST_HEAD(, owner) owners;
    struct owner *cursor; /* the next one that a dump will read, or NULL */
};

struct ms_runtime {
    /* Fixed while it runs. */
    struct worker *workers;
    unsigned worker_count;
    unsigned worker_threads; /* atomic; with the spares that have started */
    unsigned default_stack_class;
    bool can_fence_others;   /* see lib/bias.h */
    uint32_t tracing;        /* atomic; see inspect/trace.c */
    uint64_t serial;         /* tells it from an earlier runtime at the same address */
    struct reactor *reactor; /* atomic; set once, by the first use of a descriptor */
    struct runtime_settings settings;
    struct host *effects; /* atomic; owns the pending effects, and is made on first use */
    struct lock effects_lock;

    /* All atomic; see idle.c. */
    OWN_LINE unsigned searching;
    unsigned sleeping;
    unsigned nudgers, vain_nudges;
    uint32_t napping; /* a futex */
    bool stopping;
    bool has_injected; /* there may be work in no worker's queue; see ms__gather_for_yield() */
    uint64_t sleepers[(MOST_WORKERS + MOST_SPARES) / 64];

    OWN_LINE unsigned lane_count; /* atomic */
    struct lock fibers_lock;
    LIST_HEAD(, fiber) fibers;
    size_t fiber_count; /* atomic; changed under `fibers_lock` */
    pthread_mutex_t diagnostics_mutex;
    struct stack_class stack_classes[STACK_CLASSES];
    struct registry registries[REGISTRIES];
    struct pool task_pool, small_pool, fiber_pool;
    unsigned workers_initialised;
    struct sweeps sweeps;
    struct trim trim;
    struct spares spares;
    struct blocking_pool blocking;
    struct virtual_time virtual_time;
    struct inspection inspection;
    struct lane timer_lane; /* heads the list of guest lanes */
    struct timers timers;   /* last, as most of its wheel is never touched */
};

/* Returns MS_OK or a negated errno. */
int ms__runtime_start(const struct runtime_settings *settings, ms_runtime **started);

/* Cancels, closes and frees every owner, and then the runtime. The caller is not running on it. */
void ms__runtime_stop(ms_runtime *runtime);

static inline unsigned ms__worker_threads(const ms_runtime *runtime) {
    return LOAD(&runtime->worker_threads);
}

static inline bool ms__has_sweeps(const ms_runtime *runtime) {
    return LOAD(&runtime->sweeps.any);
}

/* The runtime that `strand` runs on, or NULL. */
static inline ms_runtime *ms__runtime_of(const struct strand *strand) {
    return strand->lane ? strand->lane->runtime : NULL;
}

#endif
