#include "tests/checker/machine/threads.h"

#include "tests/checker/machine/atomics.h"
#include "tests/checker/machine/heap.h"
#include "tests/checker/machine/races.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

/* The library's own switch, from the adapted copy. */
void *ms__context_frame(void *top, void (*entry)(void *), void *arg);
int ms__context_swap(void **save, void *restore, int result);

enum {
    STACK_SIZE = 128 << 10,
    /* A thread that polls without backing off gives way after this many steps. */
    QUANTUM = 500,
    WATCHED_READS = 4,
    POLL_NS = 100000, /* passes for a thread that spins on the clock */
    MOST_SETUP_STEPS = 1000000,
};

#define START_OF_TIME INT64_C(1000000000)
/* Later deadlines never pass, so that no distant timeout hides a lost wake-up. */
#define HORIZON (START_OF_TIME + INT64_C(10000000000))

struct thread {
    enum { READY, ASLEEP, SPINNING, SETTLING, ENDED } state;
    void *stack_pointer;
    void *(*body)(void *);
    void *arg;
    const void *channel;
    int64_t deadline;
    unsigned last_turn, idle_calls, read_count;
    struct read {
        const void *address;
        unsigned size;
        uint64_t value;
    } reads[WATCHED_READS];
};

unsigned running;
bool exploring;
int64_t model_now;

static struct thread threads[MOST_THREADS];
static unsigned thread_count, turns, steps_this_turn, setup_steps;
static void *home; /* the real stack, where buffered stores can be hidden without harm */
static unsigned next_thread, stores_to_hide;
enum { NOBODY = MOST_THREADS };

static bool has_stale_read(const struct thread *thread) {
    for (unsigned i = 0; i < MIN(thread->read_count, WATCHED_READS); i++) {
        const struct read *read = &thread->reads[i];
        if (peek(read->address, read->size) != read->value) return true;
    }
    return false;
}

static bool can_run(const struct thread *thread) {
    return thread->state == READY || (thread->state == ASLEEP && thread->deadline <= model_now) ||
           (thread->state == SPINNING && has_stale_read(thread));
}

static bool can_time_out(const struct thread *thread) {
    return (thread->state == ASLEEP || thread->state == SPINNING) && thread->deadline < HORIZON;
}

/* Of the threads that can run, the one that has waited longest. Failing that, the one with the
 * first deadline; failing that, one that spins in vain or waits for the others to block. */
static unsigned usual_pick(void) {
    unsigned best = NOBODY;
    int64_t best_rank = NEVER;
    for (unsigned i = 0; i < thread_count; i++) {
        const struct thread *thread = &threads[i];
        const int64_t rank = can_run(thread)             ? thread->last_turn
                             : can_time_out(thread)      ? thread->deadline
                             : thread->state == SPINNING ? HORIZON + thread->last_turn
                             : thread->state == SETTLING ? START_OF_TIME
                                                         : NEVER;
        if (rank >= best_rank) continue;
        best = i;
        best_rank = rank;
    }
    return best;
}

static void list_alternatives(struct point *point) {
    const bool may_preempt = search_may_preempt();
    if (!may_preempt && !(point->kind == BLOCKS && search_may_pick())) return;
    for (unsigned i = 0; i < thread_count; i++) {
        if (can_run(&threads[i])) {
            point->runnable |= 1U << i;
        } else if (may_preempt && can_time_out(&threads[i])) {
            point->sleeping |= 1U << i;
        }
    }
    if (point->kind != BLOCKS) list_buffered_stores(point);
}

static void switch_to(unsigned thread, unsigned hidden) {
    const int saved_errno = errno;
    next_thread = thread;
    stores_to_hide = hidden;
    ms__context_swap(&threads[running].stack_pointer, home, 0);
    errno = saved_errno;
}

static void give_way(const void *code) {
    unsigned next = usual_pick();
    if (exploring && next != NOBODY) {
        if (search_extend(running, BLOCKS, code)) {
            path[path_length].next = path[path_length].usual = next;
            list_alternatives(&path[path_length]);
        }
        search_charge();
        next = path[path_length].next;
    }
    switch_to(next, 0);
}

moment take_step(enum step_kind kind, const void *address, const void *code) {
    threads[running].idle_calls = 0;
    if (steps_this_turn == QUANTUM) give_way(code);
    if (!exploring) {
        if (++setup_steps == MOST_SETUP_STEPS) convict(LIVELOCK, "the set-up does not end");
        steps_this_turn++;
        return 0;
    }
    for (;;) {
        /* To preempt a thread before its first step is to have picked another. */
        if (search_extend(running, kind, code) && steps_this_turn) {
            list_alternatives(&path[path_length]);
        }
        struct point *point = &path[path_length];
        point->address = address;
        if (point->next == running) break;
        search_charge();
        switch_to(point->next, point->hidden);
    }
    steps_this_turn++;
    advance_clocks(path_length);
    return path_length;
}

/* Time passes as a store would, so that it races with those who read the clock. */
static void pass_time(int64_t until, const void *code) {
    if (until <= model_now) return;
    note_dependence(&model_now, true, take_step(CALLS_KERNEL, &model_now, code));
    model_now = MAX(model_now, until);
}

bool sleep_on(const void *channel, int64_t deadline, const void *code) {
    struct thread *thread = &threads[running];
    thread->state = ASLEEP;
    thread->channel = channel;
    thread->deadline = deadline;
    give_way(code);
    if (!thread->channel) return true;
    pass_time(deadline, code);
    return false;
}

bool wake_one(const void *channel) {
    struct thread *first = NULL;
    for (struct thread *thread = threads; thread < threads + thread_count; thread++) {
        if (thread->state != ASLEEP || thread->channel != channel) continue;
        if (!first || thread->last_turn < first->last_turn) first = thread;
    }
    if (!first) return false;
    first->state = READY;
    first->channel = NULL;
    return true;
}

void note_read(const void *address, unsigned size, uint64_t value) {
    struct thread *thread = &threads[running];
    thread->reads[thread->read_count++ % WATCHED_READS] = (struct read){address, size, value};
}

static bool watches_the_clock(const struct thread *thread) {
    return thread->read_count &&
           thread->reads[(thread->read_count - 1) % WATCHED_READS].address == &model_now;
}

void spin(const void *code) {
    struct thread *thread = &threads[running];
    if (!has_stale_read(thread)) {
        thread->state = SPINNING;
        thread->deadline = watches_the_clock(thread) ? model_now + POLL_NS : NEVER;
        give_way(code);
        if (thread->deadline != NEVER && !has_stale_read(thread)) pass_time(thread->deadline, code);
    }
    thread->read_count = 0;
}

unsigned count_idle_call(void) {
    return threads[running].idle_calls++;
}

static void thread_main(void *arg) {
    struct thread *thread = arg;
    thread->body(thread->arg);
    take_step(CALLS_KERNEL, thread, NULL);
    wake_one(thread);
    thread->state = ENDED;
    give_way(NULL);
}

static unsigned add_thread(void *(*body)(void *), void *arg) {
    if (thread_count == MOST_THREADS) convict(UNCHECKABLE, "too many threads");
    struct thread *thread = &threads[thread_count];
    char *stack = heap_take(STACK_SIZE, 64);
    *thread = (struct thread){.body = body, .arg = arg};
    thread->stack_pointer = ms__context_frame(stack + STACK_SIZE, thread_main, thread);
    return thread_count++;
}

unsigned start_thread(void *(*body)(void *), void *arg, const void *code) {
    take_step(CALLS_KERNEL, NULL, code);
    drain_buffer(running);
    const unsigned thread = add_thread(body, arg);
    inherit_clocks(thread, running);
    return thread;
}

void join_thread(unsigned thread, const void *code) {
    take_step(CALLS_KERNEL, &threads[thread], code);
    drain_buffer(running);
    if (threads[thread].state != ENDED) sleep_on(&threads[thread], NEVER, code);
    inherit_clocks(running, thread);
}

void begin_exploring(void) {
    threads[running].state = SETTLING;
    give_way(CALLER);
    exploring = true;
}

static void *run_body(void *body) {
    ((void (*)(void))body)();
    if (!exploring) convict(UNCHECKABLE, "the scenario never began exploring");
    return NULL;
}

void run_once(void (*body)(void)) {
    thread_count = turns = setup_steps = 0;
    exploring = false;
    model_now = START_OF_TIME;
    heap_reset();
    races_reset();
    atomics_reset();
    for (next_thread = add_thread(run_body, (void *)body); next_thread != NOBODY;) {
        running = next_thread;
        threads[running].state = READY;
        threads[running].last_turn = ++turns;
        steps_this_turn = 0;
        reveal_stores(running);
        ms__context_swap(&home, threads[running].stack_pointer, 0);
        hide_stores(running, stores_to_hide);
    }
    if (threads[0].state != ENDED) convict(DEADLOCK, "every thread is blocked for good");
}
