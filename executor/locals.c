#include "executor/locals.h"

#include "executor/unwind.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

/* Entries are only added until the end, when no borrower is left, so readers need no lock. */
struct local {
    struct local *older;
    const void *key;
    ms_action_fn release;
    void *value; /* atomic */
};

static pthread_key_t thread_exit_key;

void ms__strand_clear(struct strand *strand, struct owner *owner) {
    while (strand->has_failures || LOAD_RELAXED(&strand->has_locals)) {
        ms__forget_failures(strand, owner);
        ms__locals_end(strand);
    }
}

static void clear_thread(void *strand) {
    ms__strand_clear(strand, NULL);
}

__attribute__((constructor)) static void create_thread_exit_key(void) {
    pthread_key_create(&thread_exit_key, clear_thread);
}

void ms__strand_clear_at_exit(struct strand *strand) {
    pthread_setspecific(thread_exit_key, strand);
}

static struct strand *holder_for(struct strand *strand) {
    return strand->lender ? strand->lender : strand;
}

static struct local *find(struct local *local, const void *key) {
    while (local && local->key != key) local = local->older;
    return local;
}

static void release_value(ms_action_fn release, void *value) {
    if (release && value) ms__guard(NULL, "releasing task-local data", release, value);
}

void *ms__local_get(struct strand *strand, const void *key) {
    struct local *local = find(LOAD(&holder_for(strand)->locals), key);
    return local ? LOAD(&local->value) : NULL;
}

/* NULL if memory has run out. */
static struct local *find_or_add(struct strand *holder, const void *key, ms_action_fn release) {
    for (struct local *newest = LOAD(&holder->locals);;) {
        struct local *local = find(newest, key);
        if (local) return local;
        local = malloc(sizeof *local);
        if (!local) return NULL;
        *local = (struct local){.older = newest, .key = key, .release = release};
        STORE_RELAXED(&holder->has_locals, true);
        if (CAS(&holder->locals, &newest, local)) return local;
        free(local);
    }
}

int ms__local_set(struct strand *strand, const void *key, void *value, ms_action_fn release) {
    if (ms__local_get(strand, key) == value) return MS_OK;
    struct local *local = find_or_add(holder_for(strand), key, release);
    if (!local) return -ENOMEM;
    if (!strand->is_fiber) ms__strand_clear_at_exit(strand);
    void *old = EXCHANGE(&local->value, value);
    if (old != value) release_value(release, old);
    return MS_OK;
}

void ms__locals_borrow(struct strand *strand, struct strand *lender) {
    strand->lender = holder_for(lender);
}

void ms__locals_end(struct strand *strand) {
    for (struct local *local; (local = LOAD(&strand->locals));) {
        const struct local copy = *local;
        STORE(&strand->locals, copy.older);
        free(local);
        release_value(copy.release, copy.value);
    }
    STORE_RELAXED(&strand->has_locals, false);
}
