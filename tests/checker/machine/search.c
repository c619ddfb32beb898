#include "tests/checker/machine/search.h"

struct point path[MOST_POINTS];
moment path_length;

static struct bounds bounds;
static unsigned preemptions_left, picks_left;
static moment replayed; /* the points up to here are those of the run before */

static void rewind_to(moment last) {
    replayed = last;
    path_length = 0;
    preemptions_left = bounds.preemptions;
    picks_left = bounds.free_picks;
}

void search_begin(struct bounds chosen) {
    bounds = chosen;
    rewind_to(0);
}

bool search_extend(unsigned thread, enum step_kind kind, const void *code) {
    if (path_length + 1 == MOST_POINTS) convict(LIVELOCK, "no end after %d steps", MOST_POINTS);
    struct point *point = &path[++path_length];
    if (path_length > replayed) {
        *point = (struct point){
            .code = code, .thread = thread, .kind = kind, .next = thread, .usual = thread};
        return true;
    }
    if (point->thread != thread || point->code != code) {
        convict(UNCHECKABLE, "step %u differs when it is replayed", path_length);
    }
    return false;
}

void search_charge(void) {
    const struct point *point = &path[path_length];
    if (point->next == point->usual) return;
    if (point->kind == BLOCKS && picks_left && (point->runnable >> point->next & 1)) {
        picks_left--;
    } else {
        preemptions_left--;
    }
}

bool search_may_preempt(void) {
    return preemptions_left;
}

bool search_may_pick(void) {
    return preemptions_left || picks_left;
}

static bool is_worth_trying(const struct point *point, unsigned hidden) {
    if (bounds.unreduced) return true;
    const bool matters = point->contested || point->kind >= CALLS_KERNEL;
    if (hidden == 0) return matters;
    /* A store that no load has overtaken might as well not have happened yet. A step that drains
     * the buffer is the last chance to hide one. */
    return hidden > point->overtaken && path[point->buffered[hidden - 1]].observed &&
           (matters || point->kind >= UPDATES);
}

static bool try_another(struct point *point) {
    const unsigned others = (point->runnable | point->sleeping) & ~(1U << point->usual);
    while (others && point->tried < (point->buffered_count + 1) * MOST_THREADS) {
        point->hidden = point->tried / MOST_THREADS;
        point->next = point->tried++ % MOST_THREADS;
        if ((others >> point->next & 1) && is_worth_trying(point, point->hidden)) return true;
    }
    return false;
}

bool search_advance(void) {
    for (moment last = path_length; last > 0; last--) {
        if (!try_another(&path[last])) continue;
        rewind_to(last);
        return true;
    }
    return false;
}
