/* A group's state, for the files of this folder.
 *
 * To stop a group is to cancel its scope. Why it stopped is kept in one slot for each rank. A slot
 * is written once, so a failure that was handed out stays valid. The timeout and a cancel from
 * above write nothing: the first task that they cut short does, so a group whose tasks all
 * completed has succeeded. The first join that finds no task left settles the group, and its answer
 * is then fixed. */
#ifndef MS_API_GROUP_GROUP_H
#define MS_API_GROUP_GROUP_H

#include "api/extras.h"
#include "executor/places.h"
#include "executor/timer.h"

#include <mstasks/group.h>

enum rank { RANK_NONE, RANK_CANCELLED, RANK_FAILED, RANK_CRASHED };

struct ms_group {
    struct role value_role, plain_role, try_role;
    int64_t time_allowed;
    bool needs_timeout_start; /* atomic */
    bool has_limit;           /* atomic */
    bool is_lent;             /* to the body of ms_with_group() */
    bool closing;             /* atomic */
    bool cut_short;           /* atomic: a task was still unfinished when the close began */
    bool fault_observed;      /* atomic */
    bool settled;             /* atomic; set under `lock` */
    enum rank worst;          /* atomic; raised under `lock` */
    struct owner owner;
    /* By rank, less one; under `lock`. They keep that off the line of the count, which every start
     * reads. */
    struct failure failures[RANK_CRASHED];

    struct lock lock;                      /* guards what follows, and the handles */
    size_t handles_taken, handles_settled; /* the first is atomic, and needs no lock */
    TAILQ_HEAD(, ms_task) finished, given; /* before and after ms_group_next() */
    struct line next_waiters;
    struct places places;
    struct timeout timeout;
};

/* Stops the group with `failure`, which it takes. */
void ms__group_record(ms_group *group, struct failure *failure);

/* Why the group's scope has been cancelled, if it has. */
static inline int ms__cause_of_stop(const ms_group *group) {
    const int verdict = LOAD(&group->owner.verdict);
    if (verdict) return verdict;
    return LOAD(&group->timeout.expired) ? MS_TIMEOUT : MS_CANCELLED;
}

static inline enum rank ms__rank_of_stop(int cause) {
    return cause == MS_CANCELLED ? RANK_CANCELLED : RANK_FAILED;
}

static inline bool ms__group_has_noted_stop(const ms_group *group) {
    return LOAD(&group->worst) >= ms__rank_of_stop(ms__cause_of_stop(group));
}

/* Notes that the group's stop has cut some work short. */
void ms__group_note_stop(ms_group *group);

/* Waits until no task is left, whether or not the caller is cancelled, and settles the group. */
void ms__group_settle(ms_group *group, bool seal, const char *where);

/* A settled group's result, which also becomes the caller's last failure. If `hand_over`, that owns
 * the detail from then on. */
int ms__group_answer(ms_group *group, bool hand_over);

/* Starts the clock, unless it has started. */
static inline void ms__group_start_timeout(ms_group *group) {
    if (UNLIKELY(LOAD(&group->needs_timeout_start)) &&
        EXCHANGE(&group->needs_timeout_start, false)) {
        ms__timeout_start(&group->timeout, group->time_allowed);
    }
}

/* child.c */
void ms__group_init_roles(ms_group *group);
void ms__group_note_ending(struct owner *owner, struct fiber *fiber, struct ending ending);

/* handle.c. `handle` is a fresh task record. */
void ms__handle_init(ms_task *handle, ms_group *group, ms_id id, ms_action_fn release_result);
/* False if the handle was released, so that the value is still the caller's. */
bool ms__handle_finish(ms_task *handle, bool completed, void *value);
void ms__handles_free(ms_group *group);
/* Passes a value that nobody will get to `release_result`, unless that is NULL. */
void ms__discard_value(struct owner *owner, ms_action_fn release_result, void *value);

#endif
