/* A trace in Chrome's trace event format, which Perfetto reads. Each wake is a slice of its own,
 * because an arrow has to start in one. */
#include "executor/inspect/trace.h"
#include "lib/escape.h"

#include <inttypes.h>
#include <unistd.h>

struct writer {
    FILE *stream;
    int process;
    int64_t began, ended;
};

#define PUT(writer, ...) ((void)fprintf((writer)->stream, __VA_ARGS__))

static uint64_t oldest_in(const struct track *track) {
    return track->count > track->capacity ? track->count - track->capacity : 0;
}

static const struct event *event_at(const struct track *track, uint64_t number) {
    return &track->events[number % track->capacity];
}

/* In microseconds, with a point whatever the locale. */
static void put_time(const struct writer *writer, const char *key, int64_t time) {
    PUT(writer, ",\"%s\":%" PRId64 ".%03" PRId64, key, time / 1000, time % 1000);
}

/* Leaves the object open. */
static void put_head(const struct writer *writer, const struct track *track, char phase,
                     const char *name, int64_t time) {
    PUT(writer, ",\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%u,\"name\":\"", phase, writer->process,
        track->number);
    ms__write_escaped(writer->stream, name, ESCAPE_JSON);
    PUT(writer, "\"");
    put_time(writer, "ts", time - writer->began);
}

static void put_title(const struct writer *writer, const struct track *track) {
    put_head(writer, track, 'M', "thread_name", writer->began);
    PUT(writer, ",\"args\":{\"name\":\"");
    if (track->kind == TRACK_WORKER) {
        PUT(writer, "worker %u", track->worker);
    } else {
        PUT(writer, "%s", track->kind == TRACK_TIMERS ? "timer thread" : "other threads");
    }
    PUT(writer, "\",\"events_dropped\":%" PRIu64 "}}", oldest_in(track));
}

static void put_slice(const struct writer *writer, const struct track *track,
                      const struct event *event, int64_t end) {
    put_head(writer, track, 'X', *event->name ? event->name : "task", event->time);
    put_time(writer, "dur", end - event->time);
    PUT(writer, ",\"cat\":\"%s\",\"args\":{\"task\":%" PRIu64 "}}",
        event->kind == EVENT_RUN ? "task" : "wake", event->task);
}

static void put_arrow(const struct writer *writer, const struct track *track,
                      const struct event *run, uint64_t id) {
    const struct track *waker = run->wake.track;
    if (!waker || run->wake.number < oldest_in(waker)) return;
    put_head(writer, waker, 's', "wake", event_at(waker, run->wake.number)->time);
    PUT(writer, ",\"cat\":\"wake\",\"id\":%" PRIu64 "}", id);
    put_head(writer, track, 'f', "wake", run->time);
    PUT(writer, ",\"cat\":\"wake\",\"id\":%" PRIu64 ",\"bp\":\"e\"}", id);
}

static int64_t end_of_run(const struct writer *writer, const struct track *track, uint64_t number) {
    while (++number < track->count) {
        if (event_at(track, number)->kind != EVENT_WAKE) return event_at(track, number)->time;
    }
    return writer->ended;
}

static void put_slices(const struct writer *writer, const struct track *track) {
    for (uint64_t number = oldest_in(track); number < track->count; number++) {
        const struct event *event = event_at(track, number);
        if (event->kind == EVENT_RUN)
            put_slice(writer, track, event, end_of_run(writer, track, number));
        if (event->kind == EVENT_WAKE) put_slice(writer, track, event, event->time + 1);
    }
}

void ms__trace_write(FILE *stream, const struct track *tracks, int64_t began, int64_t ended) {
    const struct writer writer = {stream, getpid(), began, ended};
    PUT(&writer,
        "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
        "{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\",\"args\":{\"name\":\"mstasks\"}}",
        writer.process);
    for (const struct track *track = tracks; track; track = track->next) {
        put_title(&writer, track);
        put_slices(&writer, track);
    }
    /* After all slices: a reader binds an arrow's end to the slice that is open when it gets there.
     */
    uint64_t id = 0;
    for (const struct track *track = tracks; track; track = track->next) {
        for (uint64_t number = oldest_in(track); number < track->count; number++)
            put_arrow(&writer, track, event_at(track, number), ++id);
    }
    PUT(&writer, "\n]}\n");
}
