/* A scheduler's ids: a state byte for each, and a slot for each that is running or can restart.
 *
 * Ids come in blocks, so a thread that starts operations in a row stays in one block, and a
 * finished operation costs a byte. Blocks are hashed into shards, and a shard's lock guards its
 * blocks. A block frees its slots once all are vacated, and itself once all its ids are forgotten.
 */
#ifndef MS_API_SCHEDULER_IDS_H
#define MS_API_SCHEDULER_IDS_H

#include "executor/lane.h"

struct id_block {
    struct id_block *next; /* in its bucket */
    ms_id first;
    uint16_t unvacated, unforgotten; /* both count the ids not yet issued too */
    uint8_t states[ID_BLOCK_SIZE];   /* 0 for an id that is not known */
    void *slots[];                   /* while any id is unvacated */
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
};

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
    return (struct id_entry){ms__lock_shard_for(table, id), block, id % ID_BLOCK_SIZE};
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
    return (struct id_entry){shard, block && block->states[index] ? block : NULL, index};
}

static inline struct id_entry ms__ids_lock(struct id_table *table, ms_id id) {
    return ms__ids_find(ms__lock_shard_for(table, id), id);
}

/* Each id is vacated once, which may move its block, and after that may be forgotten once. */
void ms__ids_vacate(struct id_entry *entry);
void ms__ids_forget(struct id_entry entry);

/* Calls `visit`, under the lock, for each id whose slot is in use. It may vacate and forget any. */
void ms__ids_visit(struct id_table *table, void (*visit)(struct id_entry entry, void *arg),
                   void *arg);

/* Once no id will be issued: gives `take` each block's slots, under the lock, and vacates them. */
void ms__ids_vacate_all(struct id_table *table, void (*take)(void *const *slots, void *arg),
                        void *arg);

static inline void ms__ids_unlock(struct id_entry entry) {
    ms__unlock(&entry.shard->lock);
}

static inline ms_id ms__id_of(struct id_entry entry) {
    return entry.block->first + entry.index;
}

static inline uint8_t *ms__state_of(struct id_entry entry) {
    return &entry.block->states[entry.index];
}

/* NULL once it has been vacated. */
static inline void *ms__slot_of(struct id_entry entry) {
    return entry.block->unvacated ? entry.block->slots[entry.index] : NULL;
}

static inline void ms__set_slot(struct id_entry entry, void *value) {
    entry.block->slots[entry.index] = value;
}

/* Loads the lines of an id that has not been vacated, without its lock. */
static inline void ms__ids_warm(const struct id_block *block, ms_id id) {
    ms__touch(&block->unvacated);
    ms__touch(&block->states[id % ID_BLOCK_SIZE]);
    ms__touch(&block->slots[id % ID_BLOCK_SIZE]);
}

#endif
