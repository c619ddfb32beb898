/* Turns a snapshot's nodes into a tree, and folds it.
 *
 * A node's shape is a hash of what the dump says of it and of all below it, but for ids, times and
 * the objects awaited. Of siblings with one shape, the oldest stands for all. The tree may be
 * deeper than a stack, so nothing here recurses. */
#include "executor/inspect/snapshot.h"

#include <stdlib.h>

#define ORDER(left, right) (((left) > (right)) - ((left) < (right)))

/* Finds a node by its id, or an owner by its address. */
struct key {
    uint64_t value;
    struct node *node;
};

struct index {
    struct key *keys;
    size_t count;
};

static uint64_t key_for_address(uintptr_t address) {
    return address | UINT64_C(1) << 63;
}

static int by_value(const void *left, const void *right) {
    return ORDER(((const struct key *)left)->value, ((const struct key *)right)->value);
}

static void fill_index(struct index *index, const struct snapshot *snapshot) {
    for (struct node *node = snapshot->nodes; node < snapshot->nodes + snapshot->count; node++) {
        if (!node->is_fork) index->keys[index->count++] = (struct key){node->id, node};
        if (node->state == NODE_OWNER)
            index->keys[index->count++] = (struct key){key_for_address(node->address), node};
    }
    qsort(index->keys, index->count, sizeof *index->keys, by_value);
}

static struct node *find(const struct index *index, uint64_t value) {
    const struct key *key =
        bsearch(&(struct key){value, NULL}, index->keys, index->count, sizeof *key, by_value);
    return key ? key->node : NULL;
}

static struct node *parent_of(const struct index *index, const struct node *node) {
    if (node->is_fork) return find(index, node->id);
    if (node->parent_id || node->state == NODE_OWNER) return find(index, node->parent_id);
    return find(index, key_for_address(node->address));
}

static uint64_t mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15U;
    hash = (hash ^ hash >> 32) * 0xbf58476d1ce4e5b9U;
    return (hash ^ hash >> 29) + 1;
}

/* Until then, `shape` is the sum of its children's. */
static void finish_shape(struct node *node) {
    const uint64_t traits[] = {node->state,  node->awaited_kind,    node->cancelled,
                               node->worker, (uintptr_t)node->what, (uintptr_t)node->backtrace,
                               node->holder, node->is_fork};
    for (size_t i = 0; i < sizeof traits / sizeof *traits; i++)
        node->shape = mix(node->shape, traits[i]);
    for (const char *byte = node->name; byte && *byte; byte++)
        node->shape = mix(node->shape, (unsigned char)*byte);
    node->copies = 1;
}

/* A node that something refers to gets a shape of its own. */
static void set_apart(const struct index *index, ms_id id) {
    struct node *node = find(index, id);
    if (node) node->shape = mix(0, id);
}

static void find_shapes(const struct index *index, struct snapshot *snapshot, struct node *root) {
    struct node *const end = snapshot->nodes + snapshot->count;
    for (struct node *node = snapshot->nodes; node < end; node++) {
        struct node *parent = parent_of(index, node);
        node->parent = parent ? parent : root;
        node->parent->unshaped_children++;
        if (node->awaited_kind == AWAITS_MUTEX) set_apart(index, node->holder);
    }
    for (struct node *leaf = snapshot->nodes; leaf < end; leaf++) {
        for (struct node *node = leaf; node != root && !node->copies && !node->unshaped_children;
             node = node->parent) {
            finish_shape(node);
            node->parent->shape += node->shape;
            node->parent->unshaped_children--;
        }
    }
}

static int by_likeness(const void *left, const void *right) {
    const struct node *a = ((const struct key *)left)->node;
    const struct node *b = ((const struct key *)right)->node;
    if (a->parent != b->parent) return ORDER((uintptr_t)a->parent, (uintptr_t)b->parent);
    if (a->shape != b->shape) return ORDER(a->shape, b->shape);
    return a->age != b->age ? ORDER(b->age, a->age) : ORDER(a->id, b->id);
}

/* `keys` has room for every node. */
static void link_survivors(struct key *keys, const struct snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->count; i++)
        keys[i] = (struct key){snapshot->nodes[i].id, &snapshot->nodes[i]};
    qsort(keys, snapshot->count, sizeof *keys, by_likeness);
    size_t count = 0;
    for (size_t i = 0; i < snapshot->count; i++) {
        const struct node *node = keys[i].node;
        struct node *last = count ? keys[count - 1].node : NULL;
        if (last && last->parent == node->parent && last->shape == node->shape) {
            last->copies++;
        } else {
            keys[count++] = keys[i];
        }
    }
    qsort(keys, count, sizeof *keys, by_value);
    while (count--) {
        struct node *node = keys[count].node;
        node->next_sibling = node->parent->first_child;
        node->parent->first_child = node;
    }
}

bool ms__snapshot_fold(struct snapshot *snapshot, struct node *root) {
    struct index index = {calloc(2 * snapshot->count + 1, sizeof *index.keys), 0};
    if (!index.keys) return false;
    fill_index(&index, snapshot);
    find_shapes(&index, snapshot, root);
    link_survivors(index.keys, snapshot);
    free(index.keys);
    return true;
}
