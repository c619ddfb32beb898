/* The runtime's `tracing` is the serial number of the trace that is on, or 0. Each lane records
 * into a ring of its own, made at its first event, under a lock that only a start or a stop
 * contends for. A recorder reads `tracing` again under that lock, and a stop clears it before it
 * takes each ring away, so no event comes late.
 *
 * A wake leaves its place in the waker's ring on the fiber, and the fiber's next run copies it. The
 * writer draws an arrow if both events are still there. */
#include "executor/inspect/trace.h"

#include "executor/diagnostics.h"
#include "executor/owner.h"
#include "lib/escape.h"

#include <errno.h>
#include <stdlib.h>

/* The high bits of a wake's number are those of its trace, so a mark from an earlier one shows. */
enum { SERIAL_SHIFT = 44 };

static uint64_t number_in(uint32_t serial, uint64_t count) {
    return (uint64_t)serial << SERIAL_SHIFT | count;
}

static struct track *make_track(const struct lane *lane) {
    const size_t capacity = lane->runtime->inspection.trace.capacity;
    const int saved_errno = errno;
    struct track *track = malloc(sizeof *track + capacity * sizeof *track->events);
    errno = saved_errno;
    if (!track) return NULL;
    *track = (struct track){.kind = TRACK_WORKER, .worker = lane->index, .capacity = capacity};
    if (!lane->worker)
        track->kind = lane == &lane->runtime->timer_lane ? TRACK_TIMERS : TRACK_GUESTS;
    return track;
}

/* Under the lane's lock, while tracing. NULL if memory has run out. */
static struct event *add_event(struct lane *lane, enum event_kind kind, ms_id task,
                               const char *name) {
    if (!lane->track) lane->track = make_track(lane);
    struct track *track = lane->track;
    if (!track) return NULL;
    struct event *event = &track->events[track->count++ % track->capacity];
    event->time = ms__system_time(CLOCK_MONOTONIC);
    event->task = task;
    event->wake = (struct wake_mark){0};
    event->kind = kind;
    ms__copy_characters(event->name, sizeof event->name, name);
    return event;
}

static void add_run(struct lane *lane, struct fiber *fiber, uint32_t serial) {
    const struct wake_mark wake = fiber->wake;
    const char *name = fiber->name ? fiber->name : fiber->owner ? fiber->owner->name : NULL;
    struct event *event = add_event(lane, EVENT_RUN, fiber->id, name ? name : "");
    const uint64_t count = wake.number ^ number_in(serial, 0);
    if (event && count >> SERIAL_SHIFT == 0) event->wake = (struct wake_mark){wake.track, count};
    fiber->wake = (struct wake_mark){0};
}

void ms__trace_run(struct lane *lane, struct fiber *fiber) {
    ms__lock(&lane->track_lock);
    const uint32_t serial = LOAD(&lane->runtime->tracing);
    if (serial && fiber) add_run(lane, fiber, serial);
    if (serial && !fiber) add_event(lane, EVENT_IDLE, 0, "");
    ms__unlock(&lane->track_lock);
}

static const char *cause_of_wake(const struct fiber *fiber) {
    if (fiber->strand.wait_result == ms__result_at_deadline(&fiber->strand)) return "timer";
    if (fiber->strand.wait_result == MS_CANCELLED) return "cancel";
    return fiber->strand.awaited_kind == AWAITS_DESCRIPTOR ? "socket" : "wake";
}

void ms__trace_wake(struct lane *lane, struct fiber *fiber) {
    ms__lock(&lane->track_lock);
    const uint32_t serial = LOAD(&lane->runtime->tracing);
    if (serial && add_event(lane, EVENT_WAKE, fiber->id, cause_of_wake(fiber)))
        fiber->wake = (struct wake_mark){lane->track, number_in(serial, lane->track->count - 1)};
    ms__unlock(&lane->track_lock);
}

/* Begins a worker's track with what it runs now, unless it has begun it itself. */
static bool open_track(struct worker *worker) {
    const struct sighting task = ms__sight(worker);
    struct lane *lane = &worker->lane;
    ms__lock(&lane->track_lock);
    const bool opened =
        lane->track || add_event(lane, task.id ? EVENT_RUN : EVENT_IDLE, task.id, task.name);
    ms__unlock(&lane->track_lock);
    return opened;
}

/* Returns where the list now ends. */
static struct track **take_track(struct lane *lane, struct track **end) {
    ms__lock(&lane->track_lock);
    *end = lane->track;
    lane->track = NULL;
    ms__unlock(&lane->track_lock);
    return *end ? &(*end)->next : end;
}

static struct track *switch_off(ms_runtime *runtime) {
    (void)EXCHANGE(&runtime->tracing, 0);
    struct track *tracks = NULL;
    struct track **end = &tracks;
    for (unsigned i = 0; i < ms__worker_threads(runtime); i++)
        end = take_track(&runtime->workers[i].lane, end);
    for (struct lane *lane = &runtime->timer_lane; lane; lane = LOAD(&lane->next))
        end = take_track(lane, end);
    unsigned number = 0;
    for (struct track *track = tracks; track; track = track->next) track->number = ++number;
    return tracks;
}

static void free_tracks(struct track *track) {
    for (struct track *next; track; track = next) {
        next = track->next;
        free(track);
    }
}

static int switch_on(ms_runtime *runtime, size_t capacity) {
    struct trace *trace = &runtime->inspection.trace;
    trace->capacity = capacity;
    trace->began = ms__system_time(CLOCK_MONOTONIC);
    trace->serial = trace->serial % UINT32_MAX + 1;
    (void)EXCHANGE(&runtime->tracing, trace->serial);
    bool opened = true;
    ms__lock(&runtime->inspection.looking);
    for (unsigned i = 0; opened && i < ms__worker_threads(runtime); i++)
        opened = open_track(&runtime->workers[i]);
    ms__unlock(&runtime->inspection.looking);
    if (!opened) free_tracks(switch_off(runtime));
    return opened ? MS_OK : -ENOMEM;
}

int ms__trace_start(ms_runtime *runtime, size_t capacity) {
    if (capacity > PTRDIFF_MAX / sizeof(struct event)) return -ENOMEM;
    ms__lock(&runtime->inspection.trace.lock);
    const int result = LOAD(&runtime->tracing)
                           ? -EALREADY
                           : switch_on(runtime, capacity ? capacity : TRACE_DEFAULT_EVENTS);
    ms__unlock(&runtime->inspection.trace.lock);
    return result;
}

int ms__trace_stop(ms_runtime *runtime, FILE *stream) {
    struct trace *trace = &runtime->inspection.trace;
    ms__lock(&trace->lock);
    const int64_t began = trace->began;
    struct track *tracks = LOAD(&runtime->tracing) ? switch_off(runtime) : NULL;
    ms__unlock(&trace->lock);
    if (!tracks) return -EINVAL;
    if (stream) ms__trace_write(stream, tracks, began, ms__system_time(CLOCK_MONOTONIC));
    free_tracks(tracks);
    return stream ? ms__flush(stream) : MS_OK;
}
