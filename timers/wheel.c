#include "timers/wheel.h"

enum { NO_SLOT = WHEEL_LEVELS * WHEEL_SLOTS };

static void make_empty(struct wheel_entry *head) {
    head->next = head->previous = head;
}

static bool is_empty(const struct wheel_entry *head) {
    return head->next == head;
}

void ms__wheel_init(struct wheel *wheel) {
    wheel->cursor = 0;
    make_empty(&wheel->due);
    for (int level = 0; level < WHEEL_LEVELS; level++) wheel->occupied[level] = 0;
}

/* `deadline` is after the cursor. */
static unsigned slot_for(const struct wheel *wheel, int64_t deadline) {
    const unsigned highest_bit =
        63U - (unsigned)__builtin_clzll((uint64_t)(deadline ^ wheel->cursor));
    const unsigned level = highest_bit / WHEEL_DIGIT_BITS;
    return level * WHEEL_SLOTS +
           (unsigned)((uint64_t)deadline >> level * WHEEL_DIGIT_BITS) % WHEEL_SLOTS;
}

static unsigned way_for(unsigned slot, int64_t deadline) {
    if (slot < WHEEL_NARROW_LEVELS * WHEEL_SLOTS) return 0;
    return (unsigned)((uint64_t)deadline * UINT64_C(0x9E3779B97F4A7C15) >> 56) % WHEEL_WAYS;
}

static uint64_t bit_of(unsigned slot) {
    return UINT64_C(1) << slot % WHEEL_SLOTS;
}

static bool is_occupied(const struct wheel *wheel, unsigned slot) {
    return wheel->occupied[slot / WHEEL_SLOTS] & bit_of(slot);
}

static void link_between(struct wheel_entry *previous, struct wheel_entry *next,
                         struct wheel_entry *entry) {
    entry->previous = previous;
    entry->next = next;
    previous->next = next->previous = entry;
}

void ms__wheel_insert(struct wheel *wheel, struct wheel_entry *entry) {
    const int64_t deadline = entry->deadline;
    if (deadline <= wheel->cursor) {
        struct wheel_entry *previous = wheel->due.previous;
        while (previous != &wheel->due && previous->deadline > deadline)
            previous = previous->previous;
        link_between(previous, previous->next, entry);
        return;
    }
    const unsigned index = slot_for(wheel, deadline);
    struct wheel_slot *slot = &wheel->slots[index];
    if (!is_occupied(wheel, index)) {
        wheel->occupied[index / WHEEL_SLOTS] |= bit_of(index);
        slot->earliest = deadline;
        slot->occupied = 0;
    }
    if (deadline < slot->earliest) slot->earliest = deadline;
    const unsigned way = way_for(index, deadline);
    struct wheel_entry *head = &slot->ways[way];
    if (!(slot->occupied & 1U << way)) {
        slot->occupied |= 1U << way;
        make_empty(head);
        head->deadline = index * WHEEL_WAYS + way;
    }
    link_between(head->previous, head, entry);
}

static void vacate(struct wheel *wheel, unsigned slot) {
    wheel->occupied[slot / WHEEL_SLOTS] &= ~bit_of(slot);
}

void ms__wheel_remove(struct wheel *wheel, struct wheel_entry *entry) {
    struct wheel_entry *next = entry->next;
    next->previous = entry->previous;
    entry->previous->next = next;
    if (next == entry->previous && next != &wheel->due) { /* so it is a way's head */
        const unsigned slot = (unsigned)next->deadline / WHEEL_WAYS;
        wheel->slots[slot].occupied &= ~(1U << next->deadline % WHEEL_WAYS);
        if (!wheel->slots[slot].occupied) vacate(wheel, slot);
    }
    entry->previous = NULL;
}

static unsigned first_slot(const struct wheel *wheel) {
    for (unsigned level = 0; level < WHEEL_LEVELS; level++) {
        const uint64_t occupied = wheel->occupied[level];
        if (occupied) return level * WHEEL_SLOTS + (unsigned)__builtin_ctzll(occupied);
    }
    return NO_SLOT;
}

/* False if no slot can have a deadline at or before `limit`. */
static bool open_first_slot(struct wheel *wheel, int64_t limit) {
    const unsigned index = first_slot(wheel);
    if (index == NO_SLOT || wheel->slots[index].earliest > limit) return false;
    struct wheel_slot *slot = &wheel->slots[index];
    wheel->cursor = slot->earliest;
    vacate(wheel, index);
    for (uint32_t left = slot->occupied; left;) {
        /* Apart from the filing, since page walks overlap only in a tight loop. */
        struct wheel_entry *taken[WHEEL_WAYS];
        unsigned count = 0;
        for (uint32_t ways = left; ways; ways &= ways - 1) {
            const unsigned way = (unsigned)__builtin_ctz(ways);
            struct wheel_entry *head = &slot->ways[way];
            taken[count++] = head->next;
            head->next = head->next->next;
            PREFETCH(head->next);
            if (is_empty(head)) left &= ~(1U << way);
        }
        for (unsigned i = 0; i < count; i++) ms__wheel_insert(wheel, taken[i]);
    }
    return true;
}

struct wheel_entry *ms__wheel_peek(struct wheel *wheel, int64_t now) {
    while (is_empty(&wheel->due)) {
        if (!open_first_slot(wheel, now)) return NULL;
    }
    return wheel->due.next->deadline > now ? NULL : wheel->due.next;
}

struct wheel_entry *ms__wheel_pop(struct wheel *wheel, int64_t now) {
    struct wheel_entry *entry = ms__wheel_peek(wheel, now);
    if (entry) ms__wheel_remove(wheel, entry);
    return entry;
}

int64_t ms__wheel_last_by(struct wheel *wheel, int64_t limit) {
    while (open_first_slot(wheel, limit)) continue;
    const struct wheel_entry *last = wheel->due.previous;
    while (last != &wheel->due && last->deadline > limit) last = last->previous;
    return last == &wheel->due ? INT64_MAX : last->deadline;
}

int64_t ms__wheel_next(const struct wheel *wheel) {
    if (!is_empty(&wheel->due)) return wheel->due.next->deadline;
    const unsigned slot = first_slot(wheel);
    return slot == NO_SLOT ? INT64_MAX : wheel->slots[slot].earliest;
}

static bool slot_is_sound(const struct wheel *wheel, unsigned index) {
    const struct wheel_slot *slot = &wheel->slots[index];
    for (unsigned way = 0; way < WHEEL_WAYS; way++) {
        const struct wheel_entry *head = &slot->ways[way];
        if (!(slot->occupied & 1U << way)) continue;
        if (is_empty(head) || head->next->previous != head) return false;
        for (const struct wheel_entry *entry = head->next; entry != head; entry = entry->next) {
            if (entry->next->previous != entry || entry->deadline < slot->earliest ||
                slot_for(wheel, entry->deadline) != index ||
                way_for(index, entry->deadline) != way) {
                return false;
            }
        }
    }
    return slot->earliest > wheel->cursor && slot->occupied;
}

bool ms__wheel_is_sound(const struct wheel *wheel) {
    int64_t earlier = 0;
    for (const struct wheel_entry *entry = wheel->due.next; entry != &wheel->due;
         entry = entry->next) {
        if (entry->deadline < earlier || entry->deadline > wheel->cursor) return false;
        earlier = entry->deadline;
    }
    for (unsigned slot = 0; slot < NO_SLOT; slot++) {
        if (is_occupied(wheel, slot) && !slot_is_sound(wheel, slot)) return false;
    }
    return true;
}
