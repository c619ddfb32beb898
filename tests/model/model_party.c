/* Everything that a party shares is a queue here. A semaphore is a queue of permits, a mutex has
 * one permit, and a completion is an empty queue that is completed by closing it. */
#include "tests/model/model.h"

#include <string.h>

enum { PERMITS = 2, MUTEX, COMPLETION, QUEUES }; /* after the two channels */
enum { NOT_READY = COMPLETED + 1 };

struct queue {
    int items[MOST_STEPS];
    size_t length, capacity;
    bool is_closed;
};

struct actor {
    struct step *const *move; /* NULL once it has made its last */
    struct step *const *last;
    int64_t wakes_at;
    int64_t waits_since; /* NEVER while it pauses */
    bool has_mutex;
};

struct party {
    struct trace *trace;
    int64_t now, cancel;
    struct queue queues[QUEUES];
    struct actor actors[MOST_CHILDREN];
};

static bool gives_to(const struct step *move, unsigned queue) {
    return (move->kind == SEND && queue == move->target) ||
           (move->kind == SELECT && queue == !move->target);
}

static bool takes_from(const struct step *move, unsigned queue) {
    switch (move->kind) {
    case RECEIVE: return queue == move->target;
    case SELECT: return queue == move->target || queue == COMPLETION;
    case ACQUIRE: return queue == PERMITS;
    case LOCK: return queue == MUTEX;
    case AWAIT: return queue == COMPLETION;
    default: return false;
    }
}

static struct actor *longest_waiter(struct party *party, unsigned queue,
                                    bool (*wants)(const struct step *, unsigned)) {
    struct actor *longest = NULL;
    for (struct actor *actor = party->actors; actor->last; actor++) {
        if (actor->waits_since == NEVER || !wants(*actor->move, queue)) continue;
        if (!longest || actor->waits_since < longest->waits_since) longest = actor;
    }
    return longest;
}

static void answer(struct party *party, struct actor *actor, int value) {
    record(party->trace, party->now, *actor->move, ANSWERED, value);
    if ((*actor->move)->kind == LOCK && value == MS_OK) actor->has_mutex = true;
    actor->move = actor->move == actor->last ? NULL : actor->move + 1;
    actor->wakes_at = actor->move ? party->now + (*actor->move)->before : NEVER;
    actor->waits_since = NEVER;
}

static int give(struct party *party, unsigned index, int item) {
    struct queue *queue = &party->queues[index];
    struct actor *taker = longest_waiter(party, index, takes_from);
    if (queue->is_closed) return -EPIPE;
    if (taker) {
        answer(party, taker, item);
    } else if (queue->length < queue->capacity) {
        queue->items[queue->length++] = item;
    } else {
        return NOT_READY;
    }
    return MS_OK;
}

static int end_of(unsigned queue) {
    return queue == COMPLETION ? COMPLETED : MS_END_OF_STREAM;
}

static int take(struct party *party, unsigned index) {
    struct queue *queue = &party->queues[index];
    struct actor *giver = longest_waiter(party, index, gives_to);
    if (giver) {
        queue->items[queue->length++] = (*giver->move)->index;
        answer(party, giver, MS_OK);
    }
    if (queue->length == 0) return queue->is_closed ? end_of(index) : NOT_READY;
    const int item = queue->items[0];
    memmove(queue->items, queue->items + 1, --queue->length * sizeof item);
    return item;
}

static int close_queue(struct party *party, unsigned queue) {
    party->queues[queue].is_closed = true;
    for (struct actor *actor; (actor = longest_waiter(party, queue, takes_from));) {
        answer(party, actor, end_of(queue));
    }
    for (struct actor *actor; (actor = longest_waiter(party, queue, gives_to));) {
        answer(party, actor, -EPIPE);
    }
    return MS_OK;
}

static int attempt(struct party *party, struct actor *actor) {
    const struct step *move = *actor->move;
    if (move->kind == CLOSE) return close_queue(party, move->target);
    if (move->kind == COMPLETE) return close_queue(party, COMPLETION);
    if (move->kind == RELEASE) return give(party, PERMITS, MS_OK);
    if (move->kind == UNLOCK) {
        if (!actor->has_mutex) return MS_OK;
        actor->has_mutex = false;
        return give(party, MUTEX, MS_OK);
    }
    /* A select tries each of its cases first, in the order of the queues. */
    const bool is_refused = party->cancel <= party->now && move->length;
    int value = is_refused && move->kind != SELECT ? MS_CANCELLED : NOT_READY;
    for (unsigned queue = 0; queue < QUEUES && value == NOT_READY; queue++) {
        if (gives_to(move, queue)) value = give(party, queue, move->index);
        if (takes_from(move, queue)) value = take(party, queue);
    }
    if (value != NOT_READY) return value;
    return is_refused ? MS_CANCELLED : move->length ? NOT_READY : -ETIMEDOUT;
}

static void wake(struct party *party, struct actor *actor) {
    party->now = actor->wakes_at;
    const int ending = party->cancel <= party->now ? MS_CANCELLED : -ETIMEDOUT;
    const int value = actor->waits_since == NEVER ? attempt(party, actor) : ending;
    if (value == NOT_READY) {
        actor->waits_since = party->now;
        actor->wakes_at = MIN(party->now + (*actor->move)->length, party->cancel);
    } else {
        answer(party, actor, value);
    }
}

struct outcome predict_party(struct trace *trace, const struct step *step, int64_t now,
                             int64_t cancel) {
    if (cancel <= now) return returns(now, MS_CANCELLED);
    struct party party = {trace, now, cancel,
                          .queues = {{.capacity = 0},
                                     {.capacity = step->limit},
                                     [PERMITS] = {.length = step->limit, .capacity = MOST_STEPS},
                                     [MUTEX] = {.length = 1, .capacity = 1}}};
    for (unsigned i = 0; i < step->child_count; i++) {
        const struct step *actor = step->children[i];
        party.actors[i] = (struct actor){actor->children, actor->children + actor->child_count - 1,
                                         now + actor->children[0]->before, NEVER, false};
    }
    for (;;) {
        struct actor *next = party.actors;
        for (struct actor *actor = party.actors; actor->last; actor++) {
            if (actor->wakes_at < next->wakes_at) next = actor;
        }
        if (!next->move) return returns(party.now, cancel <= party.now ? MS_CANCELLED : MS_OK);
        wake(&party, next);
    }
}
