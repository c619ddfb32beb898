/* The tree of schedules, walked depth first. Each run replays a path of points and extends it.
 *
 * A point is one step of one thread, or a switch that came in its place. A preemption before a step
 * is tried only once some run has shown another thread's step racing with it. Without such a race
 * the preemption could as well come one step later, at the same cost, and that is tried anyway. */
#ifndef MS_TESTS_CHECKER_MACHINE_SEARCH_H
#define MS_TESTS_CHECKER_MACHINE_SEARCH_H

#include "tests/checker/checker.h"

enum { MOST_POINTS = 20000, BUFFER_SIZE = 8 };

/* An index into `path`, which so is also a logical time. 0 is none. */
typedef uint16_t moment;

enum step_kind { LOADS, STORES, UPDATES, CALLS_KERNEL, BLOCKS };

struct point {
    const void *code;
    const void *address;
    uint64_t value;
    uint8_t thread, kind;

    uint8_t next;   /* the thread that runs from here */
    uint8_t hidden; /* how many of `thread`'s newest stores stay in its buffer meanwhile */

    uint8_t usual;          /* `next` in the first run through here */
    uint8_t runnable;       /* a bit for each other thread that may be picked, */
    uint8_t sleeping;       /* and for each whose deadline may be made to pass */
    uint8_t tried;          /* how many pairs of `hidden` and `next` have been considered */
    bool contested;         /* a later step of another thread races with this one */
    bool observed;          /* another thread has used the location after this store */
    uint8_t buffered_count; /* the stores that may be hidden, newest first; */
    uint8_t overtaken;      /* a load has followed those from this index on */
    moment buffered[BUFFER_SIZE];
};

extern struct point path[MOST_POINTS];
extern moment path_length;

struct bounds {
    unsigned preemptions, free_picks;
    bool unreduced; /* also tries the preemptions that no race calls for */
};

void search_begin(struct bounds chosen);
/* Readies the next run. False when none is left. */
bool search_advance(void);

/* Adds a point. True if it is new, so that the caller must fill in its alternatives. */
bool search_extend(unsigned thread, enum step_kind kind, const void *code);
/* Charges for the choice at the newest point. */
void search_charge(void);
bool search_may_preempt(void);
bool search_may_pick(void);

#endif
