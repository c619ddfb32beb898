#include "executor/lane.h"

#include "executor/runtime.h"
#include "executor/warm.h"

#include <stdlib.h>

static ms_id next_id_block = ID_BLOCK_SIZE; /* atomic */

ms_id ms__take_id_block(void) {
    return FETCH_ADD(&next_id_block, ID_BLOCK_SIZE);
}

void ms__lane_init(struct lane *lane, ms_runtime *runtime, unsigned index) {
    lane->runtime = runtime;
    lane->worker = NULL;
    lane->next = NULL;
    lane->index = index;
    lane->lease = LANE_LEASED;
    lane->bias = ms__bias_make(false);
    lane->track_lock = (struct lock){0};
    lane->track = NULL;
    lane->submits = 0;
    lane->in_bulk = false;
    lane->wakes = lane->mailed = lane->next_id = 0;
    lane->random = runtime->settings.seed + index;
    ms__pool_cache_init(&lane->tasks, &runtime->task_pool);
    ms__pool_cache_init(&lane->small, &runtime->small_pool);
    ms__fifo_init(&lane->ready);
    lane->ready.on_refill = ms__prefetch_jobs;
    lane->ready.overflow.look_ahead = ms__prefetch_next_fibers;
    lane->inbox = (struct timer_inbox){0};
    ms__timers_add_inbox(&runtime->timers, &lane->inbox);
}

struct lane *ms__lane_add_guest(ms_runtime *runtime) {
    struct lane *lane = aligned_alloc(CACHE_LINE, sizeof *lane);
    if (!lane) return NULL;
    ms__lane_init(lane, runtime, FETCH_ADD(&runtime->lane_count, 1));
    lane->lease = LANE_FREE;
    for (struct lane *last = &runtime->timer_lane, *next = NULL; !CAS(&last->next, &next, lane);) {
        last = next;
        next = NULL;
    }
    return lane;
}

bool ms__lane_try_lease(struct lane *lane) {
    for (unsigned round = 0;; ms__back_off(&round)) {
        uint32_t lease = LANE_FREE;
        if (CAS(&lane->lease, &lease, LANE_LEASED)) return true;
        if (lease == LANE_LEASED) return false;
    }
}

struct lane *ms__lane_lease_guest(struct strand *strand, ms_runtime *runtime) {
    struct annex *annex = ms__annex_of(strand);
    if (annex->guest_serial == runtime->serial && ms__lane_try_lease(annex->guest_lane)) {
        return annex->guest_lane;
    }
    for (unsigned round = 0;;) {
        for (struct lane *lane = &runtime->timer_lane; (lane = LOAD(&lane->next));) {
            if (!ms__lane_try_lease(lane)) continue;
            annex->guest_serial = runtime->serial;
            return annex->guest_lane = lane;
        }
        /* A wake cannot fail. The runtime starts with one guest lane, whose holder will leave it.
         */
        if (!ms__lane_add_guest(runtime)) ms__back_off(&round);
    }
}

void ms__begin_stretch(struct lane *lane) {
    ms__fifo_own_next_slots(&lane->ready, SUBMIT_STRETCH);
    ms__note_stretch();
}
