/* Records that MS_DEFER and ms_parallel_invoke keep in the caller's stack frame. Their layout is
 * part of the binary interface, but programs never name them. */
#ifndef MS_FRAMES_H
#define MS_FRAMES_H

#include <mstasks/types.h>

struct ms_private_cleanup {
    struct ms_private_cleanup *outer;
    ms_action_fn action;
    void *arg;
    struct ms_private_fork *fork; /* newer forks are settled before the action runs */
};

struct ms_private_fork {
    struct ms_private_fork *outer;
    ms_action_fn action;
    void *arg;
    void *offer; /* set once the fork is public */
};

/* A task's unjoined forks. */
struct ms_private_forks {
    struct ms_private_fork *top;
    bool are_private; /* so a fork or a join needs no call */
};

MS_BEGIN_DECLS

void ms_private_cleanup_push(struct ms_private_cleanup *cleanup, ms_action_fn action, void *arg);
void ms_private_cleanup_pop(struct ms_private_cleanup *cleanup);

/* The calling task's forks, or NULL on a plain thread. */
struct ms_private_forks *ms_private_current_forks(void);
/* Does the rest of ms_parallel_invoke() for the fork that has just been pushed. */
void ms_private_fork_in_full(ms_action_fn first, void *first_arg);
/* Joins the fork that has just been popped. True if nobody took it, so the caller must run it. */
bool ms_private_fork_join(void);

MS_END_DECLS

/* Calls the first half of the newest fork, pops it, and calls the second unless it was taken. */
static inline __attribute__((always_inline)) void
ms_private_fork_run(struct ms_private_forks *forks, const struct ms_private_fork *frame,
                    ms_action_fn first, void *first_arg, ms_action_fn second, void *second_arg) {
    first(first_arg);
    __atomic_store_n(&forks->top, frame->outer, __ATOMIC_RELEASE);
    __atomic_signal_fence(__ATOMIC_SEQ_CST); /* a thief's membarrier makes this a full fence */
    if (__builtin_expect(__atomic_load_n(&forks->are_private, __ATOMIC_ACQUIRE), 1) ||
        ms_private_fork_join()) {
        second(second_arg);
    }
}

#endif
