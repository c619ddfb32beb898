/* A hierarchical timing wheel. It takes the time as an argument and belongs to one thread.
 *
 * A deadline is a number in base 64. An entry sits on the level of the highest digit in which it
 * differs from the cursor, in the slot of that digit. So the first slot of the lowest occupied
 * level holds the earliest entries. Opening it moves the cursor to the earliest of them and files
 * them all lower down. The lowest level counts nanoseconds, and filing keeps order, so entries
 * leave by exact deadline and then by insertion, with no sorting.
 *
 * A slot is several lists, among which the deadline chooses. Opening it walks them in step, so that
 * their cache misses overlap. The lowest levels are opened soon after filing, and use one list. */
#ifndef MS_TIMERS_WHEEL_H
#define MS_TIMERS_WHEEL_H

#include "lib/base.h"

enum { WHEEL_DIGIT_BITS = 6, WHEEL_SLOTS = 1 << WHEEL_DIGIT_BITS, WHEEL_LEVELS = 11 };
enum { WHEEL_WAYS = 16, WHEEL_NARROW_LEVELS = 3 };

/* A list is a ring through a head of this type. */
struct wheel_entry {
    struct wheel_entry *next;
    struct wheel_entry *previous; /* NULL while it is in no wheel */
    int64_t deadline;             /* not negative */
};

/* Neither a slot nor a way is set up while it is empty. */
struct wheel_slot {
    int64_t earliest;                    /* a lower bound */
    uint32_t occupied;                   /* a bit for each way */
    struct wheel_entry ways[WHEEL_WAYS]; /* a head's `deadline` counts the ways of all slots */
};

struct wheel {
    int64_t cursor;
    struct wheel_entry due; /* deadlines at or before the cursor, in order */
    uint64_t occupied[WHEEL_LEVELS];
    struct wheel_slot slots[WHEEL_LEVELS * WHEEL_SLOTS];
};

void ms__wheel_init(struct wheel *wheel);
void ms__wheel_insert(struct wheel *wheel, struct wheel_entry *entry);
void ms__wheel_remove(struct wheel *wheel, struct wheel_entry *entry);

/* The earliest entry if its deadline is at or before `now`. A pop also removes it. */
struct wheel_entry *ms__wheel_peek(struct wheel *wheel, int64_t now);
struct wheel_entry *ms__wheel_pop(struct wheel *wheel, int64_t now);

/* The latest deadline at or before `limit`, or INT64_MAX if there is none. */
int64_t ms__wheel_last_by(struct wheel *wheel, int64_t limit);

/* No entry is due before this time; INT64_MAX if there is none. Only a removal makes it inexact. */
int64_t ms__wheel_next(const struct wheel *wheel);

/* Checks every invariant, for tests. */
bool ms__wheel_is_sound(const struct wheel *wheel);

#endif
