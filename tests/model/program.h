/* A random program: a tree of steps, each of which uses one part of the public interface.
 *
 * Every step has a pause before and after it that no cancel shortens. All lengths are drawn from a
 * huge range, so two things happen at one instant only if one causes the other. What a program does
 * on the virtual clock therefore does not depend on the order of ready tasks. */
#ifndef MS_TESTS_MODEL_PROGRAM_H
#define MS_TESTS_MODEL_PROGRAM_H

#include "tests/support/harness.h"

/* The scale of a program's lengths of time, in virtual nanoseconds. */
#define TIME_UNIT (INT64_C(1) << 42)
#define NEVER INT64_MAX

enum { MOST_STEPS = 256, MOST_CHILDREN = 10 };

/* clang-format off */
#define STEP_KINDS(each)                                                                           \
    /* Without children. */                                                                        \
    each(SLEEP) each(TIMER_EFFECT) each(YIELD) each(CHECK_CANCELLED) each(RETURN_ERROR)            \
    each(FAULT) each(BLOCKING) each(REDUCE) each(SET_LOCAL)                                        \
    /* With any steps as children. A CLEANUP's first child is the cleanup of its second. */        \
    each(SEQUENCE) each(TIMEOUT) each(SHIELD) each(PINNED) each(CLEANUP) each(RUN) each(FORK)      \
    /* With children of the kinds below. */                                                        \
    each(GROUP) each(SCHEDULER) each(PARTY)                                                        \
    /* A group's members. Each has its work as a child. BODY is that of ms_with_group(). */        \
    each(TRY) each(SPAWN) each(SPAWN_WITH_HANDLE) each(BODY)                                       \
    /* A scheduler's commands. The first three have their work as a child. */                      \
    each(START) each(AFTER) each(EVERY) each(CANCEL) each(RESTART) each(STATUS) each(CANCEL_ALL)   \
    /* A party is tasks that share two channels, a semaphore, a mutex and a completion. */         \
    each(ACTOR)                                                                                    \
    /* An actor's moves. */                                                                        \
    each(SEND) each(RECEIVE) each(SELECT) each(ACQUIRE) each(LOCK) each(AWAIT)                     \
    each(CLOSE) each(RELEASE) each(UNLOCK) each(COMPLETE)
/* clang-format on */

#define AS_ENUMERATOR(name) name,
enum kind { STEP_KINDS(AS_ENUMERATOR) STEP_KIND_COUNT };

/* The variants of BLOCKING, SEQUENCE, GROUP, and of START, AFTER and EVERY. */
enum { SUCCEEDS, FAILS, FAULTS };
enum { STOPS_AT_AN_ERROR, GOES_ON };
enum { JOINED, TAKEN_IN_TURN, CANCELLED, CLOSED, SCOPED };
enum { WITH_CALLBACKS, WITH_ID, ANONYMOUS };

struct step {
    enum kind kind;
    unsigned variant;
    int index;
    int64_t before, after; /* the pauses */
    int64_t length;        /* of its sleep, timeout, delay or drain */
    size_t limit;          /* of a group or a scheduler; a party's channel capacity and permits */
    size_t history;
    unsigned target; /* the command that this one is about, or a move's channel */
    unsigned child_count;
    struct step *children[MOST_CHILDREN];

    /* The rest is for run.h. A step may run many times, but never twice at once. */
    struct program *program;
    struct step *host; /* the step that must outlast it */
    bool is_running;   /* atomic */
    bool is_open;      /* atomic; whether the steps that it hosts may run */
};

struct program {
    unsigned step_count;
    struct step steps[MOST_STEPS]; /* the first is the root */
    struct trace *trace;           /* NULL on the system clock */
    unsigned entries, exits;       /* atomic; of steps */
    unsigned lent, returned;       /* atomic; details and task-local values */
};

/* The caller frees it. */
struct program *generate_program(uint64_t seed);
void print_program(const struct program *program);

/* What a step that fails returns. */
static inline int error_of(const struct step *step) {
    return -10000 - step->index;
}

#endif
