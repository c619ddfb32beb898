#include "api/extras.h"

#include "executor/unwind.h"

#include <mstasks/runtime.h>
#include <stdlib.h>

bool ms__start_options_in_range(const ms_start_options *options) {
    return options->stack_size <= MS_MAX_STACK_SIZE && options->delay.ns >= 0 &&
           options->interval.ns >= 0 && options->admission_wait.ns >= 0;
}

bool ms__extras_make(const ms_start_options *options, const ms_runtime *runtime, void *arg,
                     struct extras **extras) {
    *extras = NULL;
    if (!options->name && !options->stack_size && !options->pinned && !options->interval.ns &&
        !options->release && !options->release_result && !options->on_done) {
        return true;
    }
    const size_t name_size = options->name ? strlen(options->name) + 1 : 0;
    struct extras *made = malloc(sizeof *made + name_size);
    if (!made) return false;
    *made = (struct extras){.references = 1,
                            .interval = options->interval.ns,
                            .arg = arg,
                            .release = options->release,
                            .release_result = options->release_result,
                            .on_done = options->on_done};
    made->traits.name = options->name ? memcpy(made->name, options->name, name_size) : NULL;
    made->traits.pinned = options->pinned;
    made->traits.stack_class = options->stack_size ? ms__stack_class_for(options->stack_size)
                                                   : runtime->default_stack_class;
    *extras = made;
    return true;
}

struct news {
    const struct extras *extras;
    ms_id id;
    ms_status status;
};

static void call_on_done(void *arg) {
    const struct news *news = arg;
    news->extras->on_done(news->id, news->status, news->extras->arg);
}

void ms__extras_tell_done(const struct extras *extras, struct owner *owner, ms_id id,
                          ms_status status) {
    if (!extras || !extras->on_done) return;
    ms__guard(owner, "calling on_done", call_on_done, &(struct news){extras, id, status});
}

void ms__extras_drop(struct extras *extras, struct owner *owner) {
    if (!extras || FETCH_SUB(&extras->references, 1) > 1) return;
    if (extras->release) ms__guard(owner, "releasing an argument", extras->release, extras->arg);
    free(extras);
}
