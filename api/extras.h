/* What start options add to a task. A task that has none pays for none. */
#ifndef MS_API_EXTRAS_H
#define MS_API_EXTRAS_H

#include "executor/owner.h"

#include <mstasks/start.h>

struct extras {
    struct traits traits;
    unsigned references; /* atomic; one for each id that can still run or restart */
    int64_t interval;
    void *arg;
    ms_action_fn release, release_result;
    void (*on_done)(ms_id id, ms_status status, void *arg);
    char name[];
};

static inline struct extras *ms__extras_of(const struct task *task) {
    return (struct extras *)task->traits;
}

/* Whether the options that groups and schedulers share are in range. */
bool ms__start_options_in_range(const ms_start_options *options);

/* Gives NULL if the options need no extras. False if memory has run out. A start that is then
 * refused calls free() on them. */
bool ms__extras_make(const ms_start_options *options, const ms_runtime *runtime, void *arg,
                     struct extras **extras);

/* Both take NULL, and call users' code as a member of `owner`. */
void ms__extras_tell_done(const struct extras *extras, struct owner *owner, ms_id id,
                          ms_status status);
void ms__extras_drop(struct extras *extras, struct owner *owner);

#endif
