/* A copy of a runtime's tree of owners and tasks, which a dump arranges and prints at leisure. */
#ifndef MS_EXECUTOR_INSPECT_SNAPSHOT_H
#define MS_EXECUTOR_INSPECT_SNAPSHOT_H

#include "executor/runtime.h"
#include "lib/backtrace.h"

/* An owner, or a task that has begun. */
struct node {
    enum __attribute__((packed)) { NODE_OWNER, NODE_PARKED, NODE_READY, NODE_RUNNING } state;
    enum awaited_kind awaited_kind;
    bool cancelled;
    bool is_fork; /* the stolen half of a fork, which has its forker's id */
    unsigned worker;
    ms_id id;
    ms_id parent_id;   /* 0 if it has none, or only its address is known */
    uintptr_t address; /* of the owner that it is, or belongs to */
    char *name;        /* or NULL */
    const char *what;  /* an owner's kind, or the call that a task is parked in */
    uint64_t awaited;
    union {
        ms_id holder;        /* of the mutex that it awaits, or 0 */
        uint64_t unfinished; /* of an owner's operations, if it counts them */
    };
    int64_t time_left; /* or NO_DEADLINE */
    int64_t age;
    struct backtrace *backtrace; /* or NULL */

    /* See fold.c. */
    struct node *parent, *first_child, *next_sibling;
    uint64_t shape;
    size_t unshaped_children;
    size_t copies; /* how many siblings it stands for */
};

struct snapshot {
    struct node *nodes;
    size_t count, capacity;
    bool is_partial; /* memory ran out */
    struct backtraces backtraces;
};

void ms__snapshot_take(struct snapshot *snapshot, ms_runtime *runtime);
void ms__snapshot_free(struct snapshot *snapshot);

/* Links the nodes under `root`, which is zeroed, leaving one of each set of identical siblings.
 * False if memory has run out. */
bool ms__snapshot_fold(struct snapshot *snapshot, struct node *root);

#endif
