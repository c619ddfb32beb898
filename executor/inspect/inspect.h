/* What a runtime keeps for those who look into it. Each part's file has its protocol. */
#ifndef MS_EXECUTOR_INSPECT_INSPECT_H
#define MS_EXECUTOR_INSPECT_INSPECT_H

#include "executor/chore.h"

#include <stdio.h>

struct dump_request {
    struct chore chore;
    bool asked;   /* atomic; and the dump has not begun */
    bool writing; /* atomic */
    bool has_thread;
    pthread_t thread;
};

struct watchdog {
    uint32_t state; /* atomic; the futex */
    struct suspect *suspects;
    bool has_thread;
    pthread_t thread;
};

struct trace {
    struct lock lock; /* held to start and to stop */
    uint32_t serial;  /* of the last one started */
    size_t capacity;
    int64_t began;
    FILE *file; /* atomic; that MSTASKS_TRACE names, until it is written */
};

struct inspection {
    /* Its holder may look at any fiber: none is destroyed meanwhile, since the trimmer only tries
     * it. It also owns the registries' cursors. */
    struct lock looking;
    struct dump_request request;
    struct watchdog watchdog;
    struct trace trace;
    ms_runtime *next_runtime; /* see debugger.c */
};

/* Once the runtime's other threads have started. Returns MS_OK or a negated errno. */
int ms__inspection_start(ms_runtime *runtime);
/* Once they have ended, whether or not the start succeeded. */
void ms__inspection_stop(ms_runtime *runtime);

/* A task that is on a worker. */
struct sighting {
    ms_id id; /* 0 if there is none */
    char name[128];
};

/* Under `looking`. */
struct sighting ms__sight(struct worker *worker);

/* Notes that the fiber's task exists now, unless it has been seen before. That takes a sixth of a
 * short task's time, so it is left to the first park or to whoever first looks. */
void ms__note_age(struct fiber *fiber);

/* The clock of ages. */
int64_t ms__age_clock(const ms_runtime *runtime);

/* request.c */
void ms__request_init(ms_runtime *runtime);
/* Has a dump written to the diagnostics soon. It is safe in a signal handler. */
void ms__request_dump(ms_runtime *runtime);

/* watchdog.c */
int ms__watchdog_start(ms_runtime *runtime);
void ms__watchdog_stop(ms_runtime *runtime);
/* By a worker that has become busy, if there is a watchdog. */
void ms__watchdog_wake(ms_runtime *runtime);

/* debugger.c */
void ms__debugger_add(ms_runtime *runtime);
void ms__debugger_remove(ms_runtime *runtime);

#endif
