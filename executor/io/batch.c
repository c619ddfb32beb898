#include "executor/io/batch.h"

#include "executor/io/reactor.h"
#include "executor/io/ring.h"

#include <errno.h>
#include <stdlib.h>

enum {
    /* With fewer, plain system calls cost less than the ring and the extra switches. */
    SMALLEST_BATCH = 4,
    /* Beyond this, the copy dwarfs the system call. */
    LARGEST_SEND = 16 << 10,
    /* Sends that come further apart go out at once: they would wait long to save little. */
    LONGEST_GAP_NS = 20000,
    SENDS_PER_TIMING = 16,
    /* Once sends have stopped coming for this long, they do not wait for the job. */
    LONGEST_LULL_NS = 200000,
};

/* Only its worker touches a field, unless the comment says otherwise. */
struct outbox {
    OWN_LINE struct task task;
    struct io *sends;       /* atomic; newest first */
    bool queued;            /* atomic; whether `task` is */
    unsigned gathered;      /* since `sends` was last empty */
    unsigned untimed_sends; /* since `active_at` */
    int64_t active_at;
    struct ring *ring; /* or NULL */
};

struct batches {
    unsigned count;
    bool refused; /* atomic; by the kernel */
    struct outbox outboxes[];
};

struct batch {
    struct batches *batches;
    struct worker *worker;
    unsigned count;
    struct io *ios[RING_SIZE];
};

static struct outbox *outbox_of(struct batches *batches, const struct worker *worker) {
    return &batches->outboxes[worker->lane.index];
}

static struct batches *batches_of(const struct lane *lane) {
    const struct reactor *reactor = LOAD(&lane->runtime->reactor);
    return reactor ? reactor->batches : NULL;
}

static void mark_time(struct outbox *outbox) {
    outbox->active_at = ms__system_time(CLOCK_MONOTONIC);
    outbox->untimed_sends = 0;
}

bool ms__batches_work(struct batches *batches, struct worker *worker) {
    struct outbox *outbox = outbox_of(batches, worker);
    if (LOAD_RELAXED(&batches->refused)) return false;
    const int error = outbox->ring ? MS_OK : ms__ring_open(&outbox->ring);
    if (error && !ms__lacks_descriptors(error)) STORE_RELAXED(&batches->refused, true);
    return !error;
}

/* Of what the ring does not take, a receive is left to its owner, who is about to be woken for it.
 * A send has waited long enough. */
static void run(struct batch *batch) {
    if (batch->count == 0) return;
    int results[RING_SIZE];
    unsigned taken = 0;
    if (batch->count >= SMALLEST_BATCH && ms__batches_work(batch->batches, batch->worker)) {
        struct outbox *outbox = outbox_of(batch->batches, batch->worker);
        taken = ms__ring_run(outbox->ring, batch->ios, results, batch->count);
        if (taken < batch->count) STORE_RELAXED(&batch->batches->refused, true);
        mark_time(outbox);
    }
    for (unsigned i = taken; i < batch->count; i++) {
        struct io *io = batch->ios[i];
        results[i] = io->kind == IO_SEND ? ms__io_attempt(io) : -EAGAIN;
    }
    /* Apart, so that each atomic step waits for few stores. */
    for (unsigned i = 0; i < batch->count; i++) ms__io_leave(batch->ios[i], results[i]);
    ms__bulk_begin(&batch->worker->lane);
    for (unsigned i = 0; i < batch->count; i++) batch->ios[i]->complete(batch->ios[i], results[i]);
    ms__bulk_end(&batch->worker->lane);
    batch->count = 0;
}

static ALWAYS_INLINE void add(struct batch *batch, struct io *io) {
    if (!ms__io_enter(io)) {
        io->complete(io, -EBADF);
        return;
    }
    batch->ios[batch->count++] = io;
    if (batch->count == RING_SIZE) run(batch);
}

static void begin(struct batch *batch, struct batches *batches, struct worker *worker) {
    batch->batches = batches;
    batch->worker = worker;
    batch->count = 0;
}

void ms__batch_receive(struct batches *batches, struct worker *worker, struct io_list *woken) {
    struct batch batch;
    begin(&batch, batches, worker);
    for (struct io *io = LIST_FIRST(woken), *next; io; io = next) {
        next = LIST_NEXT(io, peers);
        if (io->kind == IO_RECEIVE && io->endpoint->medium != MEDIUM_FILE) {
            add(&batch, io);
        } else {
            io->complete(io, -EAGAIN);
        }
    }
    run(&batch);
}

static void empty(struct outbox *outbox, const struct lane *lane) {
    struct io *oldest = NULL;
    for (struct io *io = EXCHANGE(&outbox->sends, NULL), *next; io; io = next) {
        next = LIST_NEXT(io, peers);
        LIST_NEXT(io, peers) = oldest;
        oldest = io;
    }
    struct batch batch;
    begin(&batch, batches_of(lane), lane->worker);
    for (struct io *next; oldest; oldest = next) {
        next = LIST_NEXT(oldest, peers);
        add(&batch, oldest);
    }
    run(&batch);
}

/* Whether a send may join the outbox, after a look at the clock. */
static NOINLINE bool sends_come_densely(struct outbox *outbox, struct lane *lane) {
    const bool has_begun = LOAD_RELAXED(&outbox->sends);
    if (!has_begun && ms__fifo_length(&lane->ready) < SMALLEST_BATCH) return false;
    if (has_begun && outbox->gathered == RING_SIZE) {
        empty(outbox, lane);
        return true;
    }
    const int64_t allowed = (int64_t)(outbox->untimed_sends + 1) * LONGEST_GAP_NS;
    const int64_t before = outbox->active_at;
    mark_time(outbox);
    if (outbox->active_at - before < allowed) return true;
    if (has_begun) empty(outbox, lane);
    return false;
}

struct outbox *ms__outbox_for(const struct strand *strand, const struct endpoint *endpoint,
                              size_t size) {
    if (!strand->is_fiber) return NULL;
    struct lane *lane = strand->lane;
    struct batches *batches = batches_of(lane);
    if (!batches || LOAD_RELAXED(&batches->refused)) return NULL;
    if (size > LARGEST_SEND || endpoint->medium == MEDIUM_FILE) return NULL;
    struct outbox *outbox = outbox_of(batches, lane->worker);
    if (!LOAD_RELAXED(&outbox->sends) || outbox->gathered == RING_SIZE ||
        outbox->untimed_sends + 1 == SENDS_PER_TIMING) {
        return sends_come_densely(outbox, lane) ? outbox : NULL;
    }
    outbox->untimed_sends++;
    return outbox;
}

/* The job clears `queued` and then takes the sends, so it gets this one or is queued again. */
void ms__batch_send(struct outbox *outbox, struct lane *lane, struct io *io) {
    LIST_NEXT(io, peers) = LOAD_RELAXED(&outbox->sends);
    outbox->gathered = LIST_NEXT(io, peers) ? outbox->gathered + 1 : 1;
    while (!CAS(&outbox->sends, &LIST_NEXT(io, peers), io)) continue;
    if (LOAD(&outbox->queued)) return;
    STORE_RELAXED(&outbox->queued, true);
    ms__submit(lane, &outbox->task.job);
}

void ms__batch_send_if_due(struct batches *batches, struct worker *worker, int64_t now) {
    struct outbox *outbox = outbox_of(batches, worker);
    if (LOAD_RELAXED(&outbox->sends) && now - outbox->active_at > LONGEST_LULL_NS) {
        empty(outbox, &worker->lane);
    }
}

/* The work is in `finish`, which runs even if no stack can be had. */
static void send_all(struct task *task, struct strand *strand, struct ending *ending) {
    (void)ending;
    struct outbox *outbox = CONTAINER(task, struct outbox, task);
    (void)EXCHANGE(&outbox->queued, false);
    empty(outbox, strand->lane);
}

struct batches *ms__batches_create(ms_runtime *runtime) {
    static const struct role role = {.run = ms__run_nothing, .finish = send_all};
    const unsigned count = runtime->worker_count + runtime->settings.spare_workers;
    struct batches *batches =
        aligned_alloc(CACHE_LINE, sizeof *batches + count * sizeof *batches->outboxes);
    if (!batches) return NULL;
    *batches = (struct batches){.count = count};
    for (unsigned i = 0; i < count; i++) {
        batches->outboxes[i] = (struct outbox){.task.job.role = &role};
    }
    return batches;
}

void ms__batches_destroy(struct batches *batches) {
    for (unsigned i = 0; batches && i < batches->count; i++) {
        if (batches->outboxes[i].ring) ms__ring_close(batches->outboxes[i].ring);
    }
    free(batches);
}
