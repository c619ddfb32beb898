#include "executor/shuffle.h"

#include "executor/random.h"

#include <stdlib.h>

struct shuffled {
    struct job *job; /* NULL in a gap */
    bool yielded;
};

static void close_gaps(struct shuffle *shuffle) {
    size_t end = 0;
    for (size_t i = shuffle->first; i < shuffle->end; i++) {
        if (shuffle->entries[i].job) shuffle->entries[end++] = shuffle->entries[i];
    }
    shuffle->first = 0;
    shuffle->end = end;
}

bool ms__shuffle_reserve(struct shuffle *shuffle, size_t more) {
    if (shuffle->end + more <= shuffle->capacity) return true;
    close_gaps(shuffle);
    const size_t capacity = 2 * (shuffle->count + more);
    if (capacity <= shuffle->capacity) return true;
    struct shuffled *entries = reallocarray(shuffle->entries, 2 * capacity, sizeof *entries);
    if (!entries) return false;
    shuffle->entries = entries;
    shuffle->capacity = 2 * capacity;
    return true;
}

void ms__shuffle_add(struct shuffle *shuffle, struct job *job) {
    const bool yielded = job == shuffle->yielder;
    if (yielded) shuffle->yielder = NULL;
    shuffle->entries[shuffle->end++] = (struct shuffled){job, yielded};
    COUNT(&shuffle->count, 1);
}

struct job *ms__shuffle_draw(struct shuffle *shuffle) {
    if (shuffle->count == 0) return NULL;
    if (shuffle->end - shuffle->first > 2 * shuffle->count) close_gaps(shuffle);
    while (!shuffle->entries[shuffle->first].job) shuffle->first++;
    struct shuffled *oldest = &shuffle->entries[shuffle->first];
    struct shuffled *drawn;
    do {
        drawn = oldest + ms__random_below(ms__current(), (uint32_t)(shuffle->end - shuffle->first));
    } while (!drawn->job);
    if (drawn->yielded) drawn = oldest;
    struct job *job = drawn->job;
    drawn->job = NULL;
    STORE_RELAXED(&shuffle->count, shuffle->count - 1);
    return job;
}
