#include "api/scheduler/ids.h"

#include <stdlib.h>

enum { CELLS_SIZE = ID_BLOCK_SIZE * sizeof(uintptr_t), UNISSUED = 1 << CELL_SHIFT };

void ms__ids_init(struct id_table *table, bool one_lock) {
    table->shard_mask = one_lock ? 0 : ID_SHARDS - 1;
    for (unsigned i = 0; i < ID_SHARDS; i++)
        table->shards[i].buckets = &table->shards[i].only_bucket;
}

/* Empties the shard, and returns its blocks as one list. */
static struct id_block *take_blocks(struct id_shard *shard) {
    struct id_block *list = NULL;
    for (size_t i = 0; i <= shard->bucket_mask; i++) {
        for (struct id_block *block; (block = shard->buckets[i]); list = block) {
            shard->buckets[i] = block->next;
            block->next = list;
        }
    }
    if (shard->bucket_mask) free(shard->buckets);
    return list;
}

void ms__ids_destroy(struct id_table *table) {
    for (unsigned i = 0; i <= table->shard_mask; i++) {
        for (struct id_block *block = take_blocks(&table->shards[i]), *next; block; block = next) {
            next = block->next;
            free(block);
        }
    }
}

static void file_block(struct id_shard *shard, struct id_block *block) {
    struct id_block **bucket = ms__bucket_for(shard, block->first);
    block->next = *bucket;
    *bucket = block;
}

/* Without the memory, the chains only grow longer. */
static void grow(struct id_shard *shard) {
    const uint32_t count = 4 * (shard->bucket_mask + 1);
    struct id_block **buckets = calloc(count, sizeof(struct id_block *));
    if (!buckets) return;
    struct id_block *block = take_blocks(shard);
    shard->buckets = buckets;
    shard->bucket_mask = count - 1;
    for (struct id_block *next; block; block = next) {
        next = block->next;
        file_block(shard, block);
    }
}

bool ms__ids_add_block(struct id_table *table, struct id_source *source) {
    struct id_block *block = malloc(offsetof(struct id_block, states) + CACHE_LINE + CELLS_SIZE);
    if (!block) return false;
    for (unsigned i = 0; i < ID_BLOCK_SIZE; i++) ms__cells_of(block)[i] = UNISSUED;
    block->first = ms__take_id_block();
    block->unvacated = ID_BLOCK_SIZE / CELLS_PER_LINE;
    source->block = block;
    source->next = block->first;
    struct id_shard *shard = ms__lock_shard_for(table, block->first);
    if (shard->block_count++ > shard->bucket_mask + 1) grow(shard);
    file_block(shard, block);
    ms__unlock(&shard->lock);
    return true;
}

static struct id_block **link_to(struct id_shard *shard, const struct id_block *block) {
    struct id_block **link = ms__bucket_for(shard, block->first);
    while (*link != block) link = &(*link)->next;
    return link;
}

/* Shrinking it in place would leave a gap that no new block fits. */
struct id_block *ms__ids_vacate_line(struct id_shard *shard, struct id_block *block) {
    if (--block->unvacated) return block;
    struct id_block shrunk = {.next = block->next, .first = block->first};
    for (unsigned i = 0; i < ID_BLOCK_SIZE; i++) {
        shrunk.states[i] = (uint8_t)ms__cells_of(block)[i];
        if (shrunk.states[i]) shrunk.unforgotten++;
    }
    struct id_block *smaller = malloc(sizeof *smaller);
    if (smaller) {
        *link_to(shard, block) = smaller;
        free(block);
        block = smaller;
    }
    *block = shrunk;
    return block;
}

static void free_if_forgotten(struct id_shard *shard, struct id_block *block) {
    if (block->unvacated || block->unforgotten) return;
    *link_to(shard, block) = block->next;
    shard->block_count--;
    free(block);
}

void ms__ids_let_go(struct id_shard *shard, struct id_block *block) {
    block->unforgotten--;
    free_if_forgotten(shard, block);
}

struct visit {
    void (*each)(const struct id_entry *entry, void *arg);
    void *arg;
    bool vacates;
};

/* Returns the next block in the bucket. */
static struct id_block *visit_block(struct id_shard *shard, struct id_block *block,
                                    const struct visit *visit) {
    if (!block->unvacated) return block->next;
    block->unvacated++; /* so that the visits neither move nor free it */
    for (unsigned i = 0; i < ID_BLOCK_SIZE; i++) {
        const struct id_entry entry = {shard, block, i, true};
        if (*ms__cell_of(&entry) > UNISSUED) visit->each(&entry, visit->arg);
    }
    if (visit->vacates) block->unvacated = 1;
    block = ms__ids_vacate_line(shard, block);
    struct id_block *next = block->next;
    free_if_forgotten(shard, block);
    return next;
}

static void visit_table(struct id_table *table, const struct visit *visit) {
    for (struct id_shard *shard = table->shards; shard <= &table->shards[table->shard_mask];
         shard++) {
        ms__lock(&shard->lock);
        for (size_t bucket = 0; bucket <= shard->bucket_mask; bucket++) {
            struct id_block *block = shard->buckets[bucket];
            while (block) block = visit_block(shard, block, visit);
        }
        ms__unlock(&shard->lock);
    }
}

void ms__ids_visit(struct id_table *table, void (*visit)(const struct id_entry *entry, void *arg),
                   void *arg) {
    visit_table(table, &(struct visit){visit, arg, false});
}

void ms__ids_vacate_all(struct id_table *table,
                        void (*visit)(const struct id_entry *entry, void *arg), void *arg) {
    visit_table(table, &(struct visit){visit, arg, true});
}
