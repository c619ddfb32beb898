/* What a scheduler remembers of finished operations. */
#include "api/scheduler/scheduler.h"

#include <stdlib.h>
#include <sys/param.h>

_Static_assert(sizeof(struct recipe) <= SMALL_RECORD_SIZE, "a recipe is a small record");

/* Returns its extras. */
static struct extras *drop_recipe(struct lane *lane, struct id_entry *entry) {
    struct recipe *recipe = ms__slot_of(entry);
    if (!recipe) return NULL;
    struct extras *extras = recipe->extras;
    ms__pool_give(&lane->small, recipe);
    ms__ids_vacate(entry);
    return extras;
}

/* Without the memory, the history stays shorter than its limit. */
static void grow(struct history *history) {
    const size_t capacity = MIN(history->limit, MAX(16, 2 * history->capacity));
    ms_id *ring = reallocarray(history->ring, capacity, sizeof *ring);
    if (!ring) return;
    const size_t added = capacity - history->capacity;
    if (history->first) {
        ms_id *oldest = ring + history->first;
        memmove(oldest + added, oldest, (history->capacity - history->first) * sizeof *ring);
        history->first += added;
    }
    history->ring = ring;
    history->capacity = capacity;
}

/* Returns the id that has to leave for this one, or 0. */
static ms_id append(struct history *history, ms_id id) {
    if (history->length == history->capacity && history->length < history->limit) grow(history);
    if (history->capacity == 0) return id;
    ms_id *next = &history->ring[(history->first + history->length) % history->capacity];
    const ms_id evicted = history->length == history->capacity ? *next : 0;
    *next = id;
    if (evicted) {
        history->first = (history->first + 1) % history->capacity;
    } else {
        history->length++;
    }
    return evicted;
}

struct extras *ms__history_add(ms_scheduler *scheduler, struct lane *lane,
                               const struct id_entry *entry) {
    if (!ms__history_evicts(&scheduler->history)) return NULL;
    const ms_id id = append(&scheduler->history, ms__id_of(entry));
    if (!id) return NULL;
    struct id_entry evicted = ms__ids_find(entry->shard, id);
    if (!evicted.block) __builtin_unreachable(); /* the history holds only known ids */
    struct extras *extras = drop_recipe(lane, &evicted);
    ms__ids_forget(&evicted);
    return extras;
}

struct closing {
    struct lane *lane;
    bool has_extras;            /* if not, the recipes need not be read */
    struct recipe *with_extras; /* a list through their `plan.arg` */
};

static void take_recipe(const struct id_entry *entry, void *arg) {
    struct closing *closing = arg;
    struct recipe *recipe = ms__slot_of(entry);
    if (closing->has_extras && recipe->extras) {
        recipe->plan.arg = closing->with_extras;
        closing->with_extras = recipe;
    } else {
        ms__pool_give(&closing->lane->small, recipe);
    }
}

void ms__history_close(ms_scheduler *scheduler) {
    struct strand *strand = ms__current();
    struct closing closing = {ms__lane_enter(strand, scheduler->owner.runtime),
                              LOAD(&scheduler->has_extras), NULL};
    ms__ids_vacate_all(&scheduler->table, take_recipe, &closing);
    ms__lane_leave(strand, closing.lane);
    for (struct recipe *recipe = closing.with_extras, *next; recipe; recipe = next) {
        next = recipe->plan.arg;
        ms__extras_drop(recipe->extras, &scheduler->owner);
        struct lane *lane = ms__lane_enter(strand, scheduler->owner.runtime);
        ms__pool_give(&lane->small, recipe);
        ms__lane_leave(strand, lane);
    }
}
