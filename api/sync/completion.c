#include "api/sync/station.h"

#include <mstasks/completion.h>
#include <stdlib.h>

struct ms_completion {
    struct station station;
    bool is_complete;
    void *value;
};

int ms_completion_create(ms_completion **completion) {
    if (!completion) return -EINVAL;
    *completion = ms__station_create(sizeof **completion);
    return *completion ? MS_OK : -ENOMEM;
}

static void deliver(void **place, void *value) {
    if (place) *place = value;
}

bool ms_completion_complete(ms_completion *completion, void *value) {
    if (!completion) return false;
    struct ticket *served = NULL;
    ms__lock(&completion->station.lock);
    const bool first = !completion->is_complete;
    if (first) completion->value = value;
    completion->is_complete = true;
    while (ms__line_pass_on(&completion->station.lines[TAKERS], 1, &served, MS_OK))
        deliver(served->item, value);
    ms__station_leave(&completion->station, ms__current(), served);
    return first;
}

static int try_await(struct station *station, void *item, struct ticket **served) {
    (void)served;
    const ms_completion *completion = (ms_completion *)station;
    if (!completion->is_complete) return NOT_READY;
    deliver(item, completion->value);
    return MS_OK;
}

static bool is_complete(const struct station *station, const struct strand *strand) {
    (void)strand;
    return ((const ms_completion *)station)->is_complete;
}

const struct action ms__awaiting = {TAKERS, try_await, is_complete};

NOINLINE int ms_completion_await(ms_completion *completion, ms_duration timeout, void **value) {
    if (!completion) return -EINVAL;
    return ms__station_perform(&completion->station, &ms__awaiting, value, timeout, __func__);
}

void ms_completion_destroy(ms_completion *completion) {
    if (completion && ms__station_check_deserted(&completion->station, __func__)) free(completion);
}
