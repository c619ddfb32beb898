/* What one thread needs to hand work to a runtime without meeting other threads: a queue that it
 * alone pushes to, a timer inbox, and caches of records and ids.
 *
 * Each worker has a lane, and one goes with the timers' lock. Any other thread leases a guest lane
 * for the length of one call. If all are in use it adds one, so no thread ever waits for another.
 */
#ifndef MS_EXECUTOR_LANE_H
#define MS_EXECUTOR_LANE_H

#include "executor/strand.h"
#include "lib/bias.h"
#include "lib/fifo.h"
#include "timers/timers.h"

typedef struct ms_runtime ms_runtime;

/* Timers and other records of this size share a pool. */
enum { SMALL_RECORD_SIZE = 32 };
/* Ids are taken from the process's counter in aligned blocks of this many. */
enum { ID_BLOCK_SIZE = 256 };

enum { LANE_FREE, LANE_LEASED, LANE_TRIMMING };

struct lane {
    ms_runtime *runtime;
    struct worker *worker; /* that it is part of, or NULL */
    struct lane *next;     /* atomic; in the runtime's list of those that are no worker's */
    unsigned index;        /* workers first */

    /* The rest is the holder's, but for the consumers' ends of `ready` and `inbox`. */
    OWN_LINE uint32_t lease; /* atomic; a worker lets go of its lane while it sleeps */
    struct lock track_lock;  /* guards `track`; see inspect/trace.c */
    struct track *track;
    uint64_t wakes, mailed; /* atomic; how many fibers it has resumed, and sent to mailboxes */
    unsigned submits;       /* ever, if it has no worker */
    bool in_bulk;           /* see ms__bulk_begin() */
    ms_id next_id;
    uint64_t random;
    struct pool_cache tasks, small;
    struct timer_inbox inbox;
    OWN_LINE struct bias bias; /* of `ready`; only a worker's goes private, so only it is visited */
    struct fifo ready;
};

void ms__lane_init(struct lane *lane, ms_runtime *runtime, unsigned index);

/* Adds a free guest lane, or returns NULL if memory has run out. */
struct lane *ms__lane_add_guest(ms_runtime *runtime);

/* False if another thread has the lane. It waits only for the trimmer. */
bool ms__lane_try_lease(struct lane *lane);

struct lane *ms__lane_lease_guest(struct strand *strand, ms_runtime *runtime);

/* A lane of `runtime` for the caller, which must not wait until it has left it. */
static inline struct lane *ms__lane_enter(struct strand *strand, ms_runtime *runtime) {
    struct lane *lane = strand->lane;
    return lane && lane->runtime == runtime ? lane : ms__lane_lease_guest(strand, runtime);
}

static inline void ms__lane_leave(const struct strand *strand, struct lane *lane) {
    if (lane != strand->lane) STORE(&lane->lease, LANE_FREE);
}

/* For a lane that has no worker, after every so many submits. */
enum { SUBMIT_STRETCH = 64 };
void ms__begin_stretch(struct lane *lane);

/* The first id of a block that nobody else has. */
ms_id ms__take_id_block(void);

static inline ms_id ms__lane_take_id(struct lane *lane) {
    if (UNLIKELY(lane->next_id % ID_BLOCK_SIZE == 0)) lane->next_id = ms__take_id_block();
    return lane->next_id++;
}

#endif
