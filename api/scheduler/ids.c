#include "api/scheduler/ids.h"

#include <stdlib.h>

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
    struct id_block *block = calloc(1, sizeof *block + ID_BLOCK_SIZE * sizeof *block->slots);
    if (!block) return false;
    block->first = ms__take_id_block();
    block->unvacated = block->unforgotten = ID_BLOCK_SIZE;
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

/* Returns where the block is now. Shrinking it in place would leave a gap that no new block fits.
 */
static struct id_block *count_vacated(struct id_shard *shard, struct id_block *block) {
    struct id_block *smaller = --block->unvacated ? NULL : malloc(sizeof *smaller);
    if (!smaller) return block;
    *smaller = *block;
    *link_to(shard, block) = smaller;
    free(block);
    return smaller;
}

void ms__ids_vacate(struct id_entry *entry) {
    entry->block->slots[entry->index] = NULL;
    entry->block = count_vacated(entry->shard, entry->block);
}

static void let_go(struct id_shard *shard, struct id_block *block) {
    if (--block->unforgotten) return;
    *link_to(shard, block) = block->next;
    shard->block_count--;
    free(block);
}

void ms__ids_forget(struct id_entry entry) {
    *ms__state_of(entry) = 0;
    let_go(entry.shard, entry.block);
}

struct visit {
    void (*each_id)(struct id_entry entry, void *arg); /* or else */
    void (*each_block)(void *const *slots, void *arg);
    void *arg;
};

/* Returns the next block in the bucket. */
static struct id_block *visit_block(struct id_shard *shard, struct id_block *block,
                                    const struct visit *visit) {
    if (!block->unvacated) return block->next;
    /* So that the visits neither move nor free it. */
    block->unvacated++;
    block->unforgotten++;
    if (visit->each_id) {
        for (unsigned i = 0; i < ID_BLOCK_SIZE; i++) {
            if (block->slots[i]) visit->each_id((struct id_entry){shard, block, i}, visit->arg);
        }
    } else {
        visit->each_block(block->slots, visit->arg);
        block->unvacated = 1;
    }
    block = count_vacated(shard, block);
    struct id_block *next = block->next;
    let_go(shard, block);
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

void ms__ids_visit(struct id_table *table, void (*visit)(struct id_entry entry, void *arg),
                   void *arg) {
    visit_table(table, &(struct visit){.each_id = visit, .arg = arg});
}

void ms__ids_vacate_all(struct id_table *table, void (*take)(void *const *slots, void *arg),
                        void *arg) {
    visit_table(table, &(struct visit){.each_block = take, .arg = arg});
}
