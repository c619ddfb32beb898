/* A flow of control that can wait: a fiber or a plain thread. */
#ifndef MS_EXECUTOR_STRAND_H
#define MS_EXECUTOR_STRAND_H

#include "executor/failure.h"
#include "executor/linger.h"

#include <mstasks/frames.h>
#include <sys/queue.h>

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

/* A place in a line, for as long as a wait lasts; see line.h. */
struct ticket {
    TAILQ_ENTRY(ticket) peers; /* under the line's lock */
    struct strand *strand;
    void *item;  /* what it gives, or where it takes */
    bool listed; /* under the line's lock */
    bool served; /* written by the wait's winner */
};

/* What a strand seldom needs. A fiber keeps it at the base of its stack. */
struct annex {
    struct failures failures;
    struct lane *guest_lane; /* the one that it leased last, in the runtime with this serial */
    uint64_t guest_serial;
    uint64_t random; /* on a plain thread */
};

/* Only the strand itself, or the worker that is about to resume it, touches a field, unless its
 * comment says otherwise. */
struct strand {
    /* A wake, and the end of a task, touch only what comes before `scope`. */
    uint32_t wait;   /* atomic; see wait.h */
    int wait_result; /* written by the wait's winner */
    /* Of the thread that it runs on now, if that is a runtime's; set atomically by whoever resumes
     * it. */
    struct lane *lane;
    bool is_fiber;
    bool has_failures; /* `pending` or `last` may hold something */
    bool has_locals;   /* atomic; likewise `locals` */
    bool resume_first; /* for the wait's winner: see WAIT_JOIN */
    /* These two are set before a wait and cleared by it, to tell virtual clocks and dumps what
     * will end it. The second also makes its deadline a success; see wait.h. */
    enum awaited_kind awaited_kind;
    bool awaits_nobody;
    bool has_record; /* a fiber's task has not shed its own */
    uint8_t
        frames_end; /* the low bits of the number of the line above a task's frames; see warm.c */
    /* May be set before a wait, which clears it. Gets the wait's result if it is not MS_OK, and
     * gives what the wait returns. It may run on another fiber's stack, and must not wait. */
    int (*on_failure)(struct strand *strand, int result);

    struct scope *scope;           /* the innermost; NULL on a plain thread outside any */
    struct ms_private_forks forks; /* see fork.c */
    struct local *locals;          /* atomic; its borrowers add to it too */
    struct ms_private_cleanup *cleanups;
    struct landing *landing; /* where a fault ends up; NULL on a plain thread outside any */
    const char *where;       /* atomic; the call that it waits in, for dumps */
    uint64_t awaited;        /* of `awaited_kind` */
    /* What a wait lists itself with. The call then needs no frame while it is parked, and those who
     * walk the list touch no cold stack. */
    struct ticket ticket;
    struct line *line;
    struct ms_runtime *awaited_runtime; /* of an owner or a task that it awaits */
    struct trampoline *trampoline;      /* the innermost run of an effect, or NULL */
    struct strand *lender;              /* whose task-local data it uses instead, or NULL */

    uint32_t fail_count;
    struct annex *annex; /* a fiber's; else NULL */
};

struct thread_strand {
    struct strand strand;
    struct annex annex;
    struct lingering lingering;
};

static inline struct annex *ms__annex_of(struct strand *strand) {
    return LIKELY(strand->is_fiber) ? strand->annex : &((struct thread_strand *)strand)->annex;
}

static inline struct failures *ms__failures_of(struct strand *strand) {
    return &ms__annex_of(strand)->failures;
}

/* The strand of the calling thread's current fiber, or NULL. */
extern _Thread_local struct strand *volatile ms__running;

/* The calling strand. A fiber changes threads when it waits, and a compiler may keep a thread's
 * address across that, so this is a call. The result stays right for as long as the caller runs. */
struct strand *ms__current(void);

/* The same with no call, for the first step of a NOINLINE function. */
static ALWAYS_INLINE struct strand *ms__current_on_entry(void) {
    struct strand *strand = ms__running;
    return LIKELY(strand) ? strand : ms__current();
}

/* `&errno`, for code that uses it on both sides of a wait. */
int *ms__errno(void);

#endif
