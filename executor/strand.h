/* A flow of control that can wait: a fiber or a plain thread. */
#ifndef MS_EXECUTOR_STRAND_H
#define MS_EXECUTOR_STRAND_H

#include "executor/failure.h"

#include <mstasks/frames.h>

/* What a strand waits for, as dumps show it. */
enum __attribute__((packed)) awaited_kind {
    AWAITS_UNKNOWN,
    AWAITS_OWNER, /* by its id */
    AWAITS_TASK,  /* likewise */
    AWAITS_DESCRIPTOR,
    AWAITS_OBJECT, /* by its address */
    AWAITS_MUTEX,  /* by its address, where the id of its holder is, or 0 */
};

struct failures {
    struct failure pending; /* from ms_fail() */
    struct failure last;    /* for ms_last_failure() */
};

/* Only the strand itself touches a field, unless its comment says otherwise. */
struct strand {
    /* A wake, and the end of a task, touch only what comes before `cleanups`. */
    uint32_t wait;   /* atomic; see wait.h */
    int wait_result; /* written by the wait's winner */
    /* Of the thread that it runs on now, if that is a runtime's; set atomically by whoever resumes
     * it. */
    struct lane *lane;
    struct scope *scope; /* the innermost; NULL on a plain thread outside any */
    bool is_fiber;
    bool has_failures; /* `pending` or `last` may hold something */
    bool resume_first; /* for the wait's winner: see WAIT_JOIN */
    /* These three are set before a wait and cleared by it, to tell virtual clocks and dumps what
     * will end it. */
    enum awaited_kind awaited_kind;
    bool awaits_nobody;
    struct ms_runtime *awaited_runtime;
    struct ms_private_forks forks; /* see fork.c */
    struct local *locals;          /* atomic; its borrowers add to it too */

    struct ms_private_cleanup *cleanups;
    struct landing *landing;       /* where a fault ends up; NULL on a plain thread outside any */
    const char *where;             /* atomic; the call that it waits in, for dumps */
    uint64_t awaited;              /* of `awaited_kind` */
    struct trampoline *trampoline; /* the innermost run of an effect, or NULL */
    struct strand *lender;         /* whose task-local data it uses instead, or NULL */

    struct lane *guest_lane; /* the one that it leased last, in the runtime with this serial */
    uint64_t guest_serial;
    uint64_t random;      /* on a plain thread */
    bool waits_are_short; /* on a plain thread */
    uint32_t fail_count;
    struct failures *failures; /* a fiber's, on its stack; else NULL */
};

struct thread_strand {
    struct strand strand;
    struct failures failures;
};

static inline struct failures *ms__failures_of(struct strand *strand) {
    return strand->is_fiber ? strand->failures : &((struct thread_strand *)strand)->failures;
}

/* The calling strand. A fiber changes threads when it waits, so this is the only reader of the
 * thread-local pointer, and the result stays right for as long as the caller runs. */
struct strand *ms__current(void);

/* Where the calling thread keeps its current fiber's strand; NULL there means its own. */
struct strand **ms__current_slot(void);

/* `&errno`, for code that uses it on both sides of a wait. */
int *ms__errno(void);

#endif
