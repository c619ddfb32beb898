/* A select tries its cases in a random order. If none is ready it begins one wait, and lists a
 * ticket for each case; whoever claims that wait performs its case. It holds one lock at a time, so
 * a case may become ready between the try and the listing. It then ends its own wait and starts
 * again. */
#include "api/sync/station.h"
#include "executor/random.h"

#include <mstasks/select.h>
#include <stdlib.h>

static const struct action *const actions[] = {[MS_CASE_SEND] = &ms__sending,
                                               [MS_CASE_RECV] = &ms__receiving,
                                               [MS_CASE_AWAIT] = &ms__awaiting};

struct entry {
    const ms_case *what;
    struct ticket ticket;
};

struct selection {
    struct strand *strand;
    struct entry *entries; /* the cases that are switched on */
    uint32_t count;
    const ms_case *chosen; /* or NULL */
};

static int attempt(const ms_case *what, struct strand *strand) {
    struct station *station = what->object;
    struct ticket *served = NULL;
    ms__lock(&station->lock);
    const int result = actions[what->kind]->attempt(station, what->item, &served);
    ms__station_leave(station, strand, served);
    return result;
}

/* It shuffles as it goes: a mere random start would favour a case that follows idle ones. */
static int attempt_any(struct selection *selection) {
    struct entry *entries = selection->entries;
    for (uint32_t i = 0; i < selection->count; i++) {
        struct entry *drawn =
            &entries[i + ms__random_below(selection->strand, selection->count - i)];
        const ms_case *what = drawn->what;
        drawn->what = entries[i].what;
        entries[i].what = what;
        const int result = attempt(what, selection->strand);
        if (result == NOT_READY) continue;
        selection->chosen = what;
        return result;
    }
    return NOT_READY;
}

/* False if the case looks ready instead. */
static bool enlist(struct entry *entry, struct strand *strand) {
    const struct action *action = actions[entry->what->kind];
    struct station *station = entry->what->object;
    ms__lock(&station->lock);
    const bool waits = !action->looks_ready(station, strand);
    if (waits)
        ms__line_join(&station->lines[action->side], &entry->ticket, strand, entry->what->item);
    ms__station_unlock(station);
    return waits;
}

static int wait_for_any(struct selection *selection, int64_t deadline) {
    struct strand *strand = selection->strand;
    struct entry *entries = selection->entries;
    uint32_t listed = 0;
    ms__wait_begin(strand, WAIT_CANCELLABLE, "ms_select");
    while (listed < selection->count && enlist(&entries[listed], strand)) listed++;
    if (listed < selection->count) ms__wake(strand, NOT_READY);
    const int result = ms__wait(strand, deadline);
    for (struct entry *entry = entries; entry < entries + listed; entry++) {
        const ms_case *what = entry->what;
        if (entry->ticket.served) {
            selection->chosen = what;
        } else {
            struct station *station = what->object;
            ms__station_withdraw(station, &station->lines[actions[what->kind]->side],
                                 &entry->ticket);
        }
    }
    return result;
}

static int choose(struct selection *selection, ms_duration timeout) {
    int result = attempt_any(selection);
    if (result != NOT_READY) return result;
    if (timeout.ns == 0) return -ETIMEDOUT;
    const int64_t deadline = ms__deadline_of(selection->strand, timeout);
    while (result == NOT_READY) {
        result = wait_for_any(selection, deadline);
        if (result == NOT_READY) result = attempt_any(selection);
    }
    return result;
}

static bool is_valid(const ms_case *what) {
    switch (what->kind) {
    case MS_CASE_NONE: return true;
    case MS_CASE_SEND:
    case MS_CASE_RECV: return what->object && what->item;
    case MS_CASE_AWAIT: return what->object;
    default: return false;
    }
}

int ms_select(const ms_case *cases, size_t count, ms_duration timeout, size_t *chosen) {
    if (chosen) *chosen = count;
    if (!cases || !chosen || count == 0 || count > UINT32_MAX) return -EINVAL;
    for (size_t i = 0; i < count; i++) {
        if (!is_valid(&cases[i])) return -EINVAL;
    }
    struct entry few[MS_SELECT_INLINE_CASES];
    struct selection selection = {.strand = ms__current(), .entries = few};
    int result = ms__may_wait(selection.strand, timeout);
    if (result) return result;
    if (count > MS_SELECT_INLINE_CASES) selection.entries = malloc(count * sizeof *few);
    if (!selection.entries) return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        if (cases[i].kind != MS_CASE_NONE) selection.entries[selection.count++].what = &cases[i];
    }
    result = choose(&selection, timeout);
    if (selection.chosen) *chosen = (size_t)(selection.chosen - cases);
    if (selection.entries != few) free(selection.entries);
    return result;
}
