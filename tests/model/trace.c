#include "tests/model/trace.h"

#include <stdlib.h>

void record(struct trace *trace, int64_t time, const struct step *step, enum happening happening,
            int64_t value) {
    const size_t index = FETCH_ADD(&trace->count, 1);
    REQUIRE(index < MOST_EVENTS);
    trace->events[index] = (struct event){time, step->index, happening, value};
}

static int compare_events(const void *left, const void *right) {
    const struct event *a = left;
    const struct event *b = right;
    const int64_t order = a->time != b->time             ? a->time - b->time
                          : a->step != b->step           ? a->step - b->step
                          : a->happening != b->happening ? a->happening - b->happening
                                                         : a->value - b->value;
    return (order > 0) - (order < 0);
}

static void print_event(const char *source, const struct trace *trace, size_t index) {
    static const char *const names[] = {"began",    "returned",     "was unwound", "answered",
                                        "was done", "was reported", "counted"};
    if (index >= trace->count) return;
    const struct event *event = &trace->events[index];
    (void)fprintf(stderr, "%s: at %jd, step %jd %s: %jd\n", source, (intmax_t)event->time,
                  (intmax_t)event->step, names[event->happening], (intmax_t)event->value);
}

bool check_same_events(struct trace *actual, struct trace *expected) {
    enum { CONTEXT = 12 };
    qsort(actual->events, actual->count, sizeof(struct event), compare_events);
    qsort(expected->events, expected->count, sizeof(struct event), compare_events);
    size_t same = 0;
    while (same < actual->count && same < expected->count &&
           compare_events(&actual->events[same], &expected->events[same]) == 0) {
        same++;
    }
    if (same == actual->count && same == expected->count) return true;
    FAIL("the library and the model differ after %zu events", same);
    for (size_t i = same > CONTEXT ? same - CONTEXT : 0; i < same; i++) {
        print_event("both   ", actual, i);
    }
    print_event("library", actual, same);
    print_event("model  ", expected, same);
    return false;
}
