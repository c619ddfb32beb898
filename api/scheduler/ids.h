/* A scheduler's ids: a state byte for each, and a slot for each that is running or can restart.
 *
 * Ids come in blocks, so a thread that starts operations in a row stays in one block. Blocks are
 * hashed into shards, and a shard's lock guards its blocks.
 *
 * Timers end in any order, and each line that an end touches is a cache miss. So an id's slot and
 * state share one word, its cell, and the block counts only whole lines of cells. Once all its ids
 * are vacated it shrinks to a byte for each, and once all are forgotten it is freed. */
#ifndef MS_API_SCHEDULER_IDS_H
#define MS_API_SCHEDULER_IDS_H

#include "executor/lane.h"

struct id_block {
    struct id_block *next; /* in its bucket */
    ms_id first;
    uint16_t unvacated;            /* lines of cells; ids that are not yet issued keep theirs */
    uint16_t unforgotten;          /* these two once that is 0; until then the cells lie here */
    uint8_t states[ID_BLOCK_SIZE]; /* 0 for an id that is not known */
};

struct id_shard {
    OWN_LINE struct lock lock;
    uint32_t block_count, bucket_mask;
    struct id_block **buckets;
    struct id_block *only_bucket; /* until there are more */
};

enum { ID_SHARDS = 16 };

struct id_table {
    unsigned shard_mask;
    struct id_shard shards[ID_SHARDS];
};

/* Where a few threads draw their ids. All zeros is ready. */
struct id_source {
    struct lock lock;
    ms_id next;
    struct id_block *block;
};

/* One id, while its shard is locked. */
struct id_entry {
    struct id_shard *shard;
    struct id_block *block; /* NULL if the id is not known */
    unsigned index;
    bool has_cell;
};

/* A cell is its slot shifted by this, and its state. Records are mapped below 2^56. */
enum { CELL_SHIFT = 8 };
enum { CELLS_PER_LINE = 8 };

static inline uintptr_t *ms__cells_of(const struct id_block *block) {
    return (uintptr_t *)(block->states + -(uintptr_t)block->states % CACHE_LINE);
}

static inline uintptr_t *ms__cell_of(const struct id_entry *entry) {
    return &ms__cells_of(entry->block)[entry->index];
}

static inline uint8_t ms__id_state(const struct id_entry *entry) {
    return entry->has_cell ? (uint8_t)*ms__cell_of(entry) : entry->block->states[entry->index];
}

static inline void ms__set_id_state(const struct id_entry *entry, unsigned state) {
    if (LIKELY(entry->has_cell)) {
        *ms__cell_of(entry) = *ms__cell_of(entry) >> CELL_SHIFT << CELL_SHIFT | state;
    } else {
        entry->block->states[entry->index] = (uint8_t)state;
    }
}

static inline void ms__change_id_state(const struct id_entry *entry, unsigned set,
                                       unsigned cleared) {
    ms__set_id_state(entry, (ms__id_state(entry) | set) & ~cleared);
}

/* NULL once it has been vacated. */
static inline void *ms__slot_of(const struct id_entry *entry) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return entry->has_cell ? (void *)(*ms__cell_of(entry) >> CELL_SHIFT) : NULL;
}

/* It has not been vacated. */
static inline void ms__set_slot(const struct id_entry *entry, void *value) {
    *ms__cell_of(entry) = (uintptr_t)value << CELL_SHIFT | (uint8_t)*ms__cell_of(entry);
}

/* `table` is zeroed. With `one_lock`, any locked entry guards them all. */
void ms__ids_init(struct id_table *table, bool one_lock);
void ms__ids_destroy(struct id_table *table);

static inline uint64_t ms__id_hash(ms_id id) {
    return id / ID_BLOCK_SIZE * UINT64_C(0x9E3779B97F4A7C15);
}

static inline struct id_block **ms__bucket_for(const struct id_shard *shard, ms_id id) {
    return &shard->buckets[ms__id_hash(id) >> 28 & shard->bucket_mask];
}

/* Under the source's lock. False if memory has run out. */
bool ms__ids_add_block(struct id_table *table, struct id_source *source);

static inline struct id_shard *ms__lock_shard_for(struct id_table *table, ms_id id) {
    struct id_shard *shard = &table->shards[ms__id_hash(id) >> 60 & table->shard_mask];
    ms__lock(&shard->lock);
    return shard;
}

/* Locks an id whose block the caller knows, as it has not been vacated. */
static inline struct id_entry ms__ids_lock_in(struct id_table *table, struct id_block *block,
                                              ms_id id) {
    return (struct id_entry){ms__lock_shard_for(table, id), block, id % ID_BLOCK_SIZE, true};
}

/* Issues an id and locks it. False, with nothing locked, if memory has run out. */
static inline bool ms__ids_issue(struct id_table *table, struct id_source *source,
                                 struct id_entry *entry) {
    ms__lock(&source->lock);
    const bool has_id = LIKELY(source->next % ID_BLOCK_SIZE) || ms__ids_add_block(table, source);
    struct id_block *block = source->block;
    const ms_id id = source->next;
    source->next += has_id;
    ms__unlock(&source->lock);
    if (has_id) *entry = ms__ids_lock_in(table, block, id);
    return has_id;
}

/* As ms__ids_lock(), for a caller that holds the lock. */
static inline struct id_entry ms__ids_find(struct id_shard *shard, ms_id id) {
    const unsigned index = id % ID_BLOCK_SIZE;
    struct id_block *block = *ms__bucket_for(shard, id);
    while (block && block->first != id - index) block = block->next;
    const struct id_entry entry = {shard, block, index, block && block->unvacated};
    return block && ms__id_state(&entry) ? entry : (struct id_entry){.shard = shard};
}

static inline struct id_entry ms__ids_lock(struct id_table *table, ms_id id) {
    return ms__ids_find(ms__lock_shard_for(table, id), id);
}

/* After the last id of a line is vacated. Returns where the block is now. */
struct id_block *ms__ids_vacate_line(struct id_shard *shard, struct id_block *block);

/* Each id is vacated once, which may move its block, and after that may be forgotten once. */
static inline void ms__ids_vacate(struct id_entry *entry) {
    ms__set_slot(entry, NULL);
    const uintptr_t *line =
        ms__cells_of(entry->block) + entry->index / CELLS_PER_LINE * CELLS_PER_LINE;
    uintptr_t any = 0;
#pragma GCC unroll 8
    for (unsigned i = 0; i < CELLS_PER_LINE; i++) any |= line[i];
    if (any >> CELL_SHIFT) return;
    entry->block = ms__ids_vacate_line(entry->shard, entry->block);
    entry->has_cell = entry->block->unvacated;
}

/* After an id of a block that has shrunk is forgotten. */
void ms__ids_let_go(struct id_shard *shard, struct id_block *block);

static inline void ms__ids_forget(const struct id_entry *entry) {
    ms__set_id_state(entry, 0);
    if (!entry->has_cell) ms__ids_let_go(entry->shard, entry->block);
}

/* Calls `visit`, under the lock, for each id whose slot is in use. It may vacate and forget any. */
void ms__ids_visit(struct id_table *table, void (*visit)(const struct id_entry *entry, void *arg),
                   void *arg);

/* The same once no id will be issued, and then it vacates them all. */
void ms__ids_vacate_all(struct id_table *table,
                        void (*visit)(const struct id_entry *entry, void *arg), void *arg);

static inline void ms__ids_unlock(const struct id_entry *entry) {
    ms__unlock(&entry->shard->lock);
}

static inline ms_id ms__id_of(const struct id_entry *entry) {
    return entry->block->first + entry->index;
}

/* Loads what the end of an id that has not been vacated will touch, without its lock. */
static inline void ms__ids_warm(const struct id_block *block, ms_id id) {
    ms__touch(&ms__cells_of(block)[id % ID_BLOCK_SIZE]);
    PREFETCH(&block->unvacated);
}

#endif
