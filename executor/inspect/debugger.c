/* What tools/debugger/mstasks.py needs to find the tasks in a library that has no debugging
 * information: the list of runtimes, and where their fields are. */
#include "executor/owner.h"

#define FIELD(type, member)                                                                        \
    { #type "." #member, offsetof(struct type, member), sizeof((struct type *)0)->member }

__attribute__((used)) const struct {
    char name[48];
    uint64_t offset, size;
} ms__debugger_fields[] = {
    FIELD(ms_runtime, inspection.next_runtime),
    FIELD(ms_runtime, fibers.lh_first),
    FIELD(fiber, all.le_next),
    FIELD(fiber, id),
    FIELD(fiber, name),
    FIELD(fiber, owner),
    FIELD(fiber, context.stack_pointer),
    FIELD(fiber, stack.bottom),
    FIELD(fiber, stack_class),
    FIELD(fiber, strand.wait),
    FIELD(fiber, strand.where),
    FIELD(fiber, strand.lane),
    FIELD(worker, lane.index),
    FIELD(worker, vitals.thread_id),
    FIELD(owner, id),
    FIELD(owner, name),
    FIELD(owner, kind),
    FIELD(owner_kind, name),
    {"", 0, 0},
};
_Static_assert(offsetof(struct worker, lane) == 0,
               "the script takes a fiber's lane for its worker");

__attribute__((used)) ms_runtime *ms__debugger_runtimes;
static struct lock lock; /* guards that list */

/* The child of a fork has none of the parent's threads. */
static void forget_runtimes(void) {
    lock = (struct lock){0};
    ms__debugger_runtimes = NULL;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_runtimes);
}

void ms__debugger_add(ms_runtime *runtime) {
    ms__lock(&lock);
    runtime->inspection.next_runtime = ms__debugger_runtimes;
    ms__debugger_runtimes = runtime;
    ms__unlock(&lock);
}

void ms__debugger_remove(ms_runtime *runtime) {
    ms__lock(&lock);
    ms_runtime **link = &ms__debugger_runtimes;
    while (*link && *link != runtime) link = &(*link)->inspection.next_runtime;
    if (*link) *link = runtime->inspection.next_runtime;
    ms__unlock(&lock);
}
