#include "tests/faults/inject.h"

#include "tests/support/process.h"

enum { MOST_ERRORS = 256, MOST_ALLOCATIONS = 8192 };

struct refusals refusals;

/* All atomic. */
static enum resource failing = RESOURCES;
static int countdown;
static bool lasts;
static const char *first_failure;
static bool errors[MOST_ERRORS];
static int64_t mapped, threads;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
/* Under the mutex. They are inverted, so that a leak checker does not take them for references. */
static uintptr_t allocations[MOST_ALLOCATIONS];
static int64_t allocation_count;

void begin_injection(struct plan plan) {
    for (size_t i = 0; i < MOST_ERRORS; i++) STORE(&errors[i], false);
    STORE(&first_failure, NULL);
    STORE(&countdown, (int)plan.first);
    STORE(&lasts, plan.lasts);
    STORE(&failing, plan.resource);
}

void end_injection(void) {
    STORE(&failing, RESOURCES);
}

const char *failed_call(void) {
    return LOAD(&first_failure);
}

bool was_injected(int error) {
    return error > 0 && error < MOST_ERRORS && LOAD(&errors[error]);
}

bool is_injecting(enum resource resource) {
    return LOAD(&failing) == resource;
}

bool must_fail(enum resource resource, const char *call, int error) {
    if (!is_injecting(resource)) return false;
    const int left = FETCH_SUB(&countdown, 1) - 1;
    if (left > 0 || (left < 0 && !LOAD(&lasts))) return false;
    CAS(&first_failure, &(const char *){NULL}, call);
    STORE(&errors[error], true);
    errno = error;
    return true;
}

void *note_allocation(void *memory) {
    if (!memory) return NULL;
    pthread_mutex_lock(&mutex);
    REQUIRE(allocation_count < MOST_ALLOCATIONS);
    allocations[allocation_count++] = ~(uintptr_t)memory;
    pthread_mutex_unlock(&mutex);
    return memory;
}

void note_free(void *memory) {
    if (!memory) return;
    pthread_mutex_lock(&mutex);
    int64_t index = allocation_count - 1;
    while (index >= 0 && allocations[index] != ~(uintptr_t)memory) index--;
    if (index >= 0) allocations[index] = allocations[--allocation_count];
    pthread_mutex_unlock(&mutex);
}

void note_mapping(int64_t bytes) {
    FETCH_ADD(&mapped, bytes);
}

void note_threads(int count) {
    FETCH_ADD(&threads, count);
}

struct holdings holdings(void) {
    struct holdings now = {0, LOAD(&mapped), LOAD(&threads), (int64_t)open_descriptors()};
    pthread_mutex_lock(&mutex);
    now.allocations = allocation_count;
    pthread_mutex_unlock(&mutex);
    return now;
}

void check_no_leak(struct holdings before) {
    const struct holdings after = holdings();
    CHECK_EQ(after.allocations, before.allocations);
    CHECK_EQ(after.mapped_bytes, before.mapped_bytes);
    CHECK_EQ(after.threads, before.threads);
    CHECK_EQ(after.descriptors, before.descriptors);
}
