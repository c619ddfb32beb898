/* Records that MS_DEFER and ms_parallel_invoke keep in the caller's stack frame. Their layout is
 * part of the binary interface, but programs never name them. */
#ifndef MS_FRAMES_H
#define MS_FRAMES_H

#include <mstasks/types.h>

struct ms_private_cleanup {
    struct ms_private_cleanup *outer;
    ms_action_fn action;
    void *arg;
    unsigned fork_depth; /* forks deeper than this are settled before the action runs */
};

struct ms_private_fork {
    struct ms_private_fork *outer;
    ms_action_fn action;
    void *arg;
    void *offer; /* set once the fork is public */
};

/* A task's unjoined forks. Those at a depth below `floor` are public. */
struct ms_private_forks {
    struct ms_private_fork *top;
    unsigned depth;
    unsigned floor;
};

MS_BEGIN_DECLS

void ms_private_cleanup_push(struct ms_private_cleanup *cleanup, ms_action_fn action, void *arg);
void ms_private_cleanup_pop(struct ms_private_cleanup *cleanup);

/* The calling task's forks, or NULL on a plain thread. */
struct ms_private_forks *ms_private_current_forks(void);
/* Offers the newest fork to other workers. */
void ms_private_fork_publish(void);
/* Joins a public fork. True if nobody took it, so that the caller must run it. */
bool ms_private_fork_join(struct ms_private_fork *fork);

MS_END_DECLS
#endif
