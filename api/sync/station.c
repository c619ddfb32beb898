#include "api/sync/station.h"

#include "executor/unwind.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

void *ms__station_create(size_t size) {
    /* The padding keeps it off the lines of the next one, and is faster than aligned_alloc(). */
    struct station *station = malloc(size + CACHE_LINE - alignof(max_align_t));
    if (!station) return NULL;
    /* gcc would turn memset into calloc, which has no cache for each thread. */
    explicit_bzero(station, size);
    TAILQ_INIT(&station->lines[TAKERS]);
    TAILQ_INIT(&station->lines[GIVERS]);
    return station;
}

bool ms__station_check_deserted(struct station *station, const char *where) {
    ms__lock(&station->lock);
    const bool deserted =
        TAILQ_EMPTY(&station->lines[TAKERS]) && TAILQ_EMPTY(&station->lines[GIVERS]);
    ms__unlock(&station->lock);
    if (!deserted) ms__misuse(NULL, where, "a task or thread still waits on it");
    return deserted;
}

void ms__station_withdraw(struct station *station, struct line *line, struct ticket *ticket) {
    ms__lock(&station->lock);
    ms__line_leave(line, ticket);
    ms__station_unlock(station);
}

int ms__station_give_up(struct strand *strand, int result) {
    if (!strand->ticket.served) {
        struct station *station = (void *)strand->awaited; /* NOLINT(performance-no-int-to-ptr) */
        ms__station_withdraw(station, strand->line, &strand->ticket);
    }
    return result;
}
