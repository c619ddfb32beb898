#include "executor/blocking.h"

#include "executor/runtime.h"
#include "lib/thread.h"

enum { IDLE_SECONDS = 5 };

void ms__blocking_init(struct blocking_pool *pool) {
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->has_errand, NULL);
    pthread_cond_init(&pool->has_no_thread, NULL);
    STAILQ_INIT(&pool->errands);
}

/* Unlocks the mutex, and sees to it that an idle thread comes for the errands that are left. */
static void leave(struct blocking_pool *pool) {
    const bool calls = pool->errand_count && pool->idle_threads && !pool->is_attended;
    pool->is_attended |= calls;
    pthread_mutex_unlock(&pool->mutex);
    if (calls) pthread_cond_signal(&pool->has_errand);
}

static bool has_errand(const void *pool) {
    return LOAD_RELAXED(&((const struct blocking_pool *)pool)->errand_count);
}

/* Under the mutex. NULL if the thread should end. */
static struct errand *await_errand(struct blocking_pool *pool) {
    const int64_t began = ms__system_time(CLOCK_MONOTONIC);
    const struct timespec deadline = {began / 1000000000 + IDLE_SECONDS, began % 1000000000};
    pool->idle_threads++;
    if (!pool->errand_count && !pool->is_attended && ms__may_linger(&pool->lingering)) {
        pool->is_attended = true;
        struct lingering lingering = pool->lingering;
        pthread_mutex_unlock(&pool->mutex);
        ms__linger(&lingering, has_errand, pool, began, NO_DEADLINE);
        pthread_mutex_lock(&pool->mutex);
        pool->lingering = lingering;
        pool->is_attended = false;
    }
    for (int expired = 0; pool->errand_count == 0 && !pool->stopping && !expired;) {
        expired =
            pthread_cond_clockwait(&pool->has_errand, &pool->mutex, CLOCK_MONOTONIC, &deadline);
        pool->is_attended = false;
    }
    pool->idle_threads--;
    ms__note_wait(&pool->lingering, began);
    struct errand *errand = STAILQ_FIRST(&pool->errands);
    if (errand) {
        STAILQ_REMOVE_HEAD(&pool->errands, later);
        STORE_RELAXED(&pool->errand_count, pool->errand_count - 1);
    }
    return errand;
}

static void *serve(void *arg) {
    struct blocking_pool *pool = arg;
    pthread_mutex_lock(&pool->mutex);
    for (struct errand *errand; (errand = await_errand(pool));) {
        leave(pool);
        errand->run(errand);
        pthread_mutex_lock(&pool->mutex);
    }
    const bool has_predecessor = pool->has_unjoined;
    const pthread_t predecessor = pool->unjoined;
    pool->has_unjoined = true;
    pool->unjoined = pthread_self();
    if (--pool->threads == 0) pthread_cond_signal(&pool->has_no_thread);
    pthread_mutex_unlock(&pool->mutex);
    if (has_predecessor) pthread_join(predecessor, NULL);
    return NULL;
}

int ms__errand_submit(ms_runtime *runtime, struct errand *errand, bool may_queue) {
    struct blocking_pool *pool = &runtime->blocking;
    int error = MS_OK;
    pthread_mutex_lock(&pool->mutex);
    bool has_thread = pool->errand_count < pool->idle_threads;
    if (!has_thread && pool->threads < runtime->settings.blocking_threads) {
        pthread_t thread;
        error = ms__thread_start(&thread, "ms-blocking", serve, pool);
        has_thread = !error;
        pool->threads += has_thread;
    }
    if (!has_thread && !may_queue) {
        error = POOL_IS_BUSY;
    } else if (pool->threads > 0) {
        error = MS_OK;
        STAILQ_INSERT_TAIL(&pool->errands, errand, later);
        STORE_RELAXED(&pool->errand_count, pool->errand_count + 1);
    }
    leave(pool);
    return error;
}

unsigned ms__blocking_threads(struct blocking_pool *pool) {
    pthread_mutex_lock(&pool->mutex);
    const unsigned threads = pool->threads;
    pthread_mutex_unlock(&pool->mutex);
    return threads;
}

void ms__blocking_stop(struct blocking_pool *pool) {
    pthread_mutex_lock(&pool->mutex);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->has_errand);
    while (pool->threads > 0) pthread_cond_wait(&pool->has_no_thread, &pool->mutex);
    pthread_mutex_unlock(&pool->mutex);
    if (pool->has_unjoined) pthread_join(pool->unjoined, NULL);
}

void ms__blocking_destroy(struct blocking_pool *pool) {
    pthread_cond_destroy(&pool->has_errand);
    pthread_cond_destroy(&pool->has_no_thread);
    pthread_mutex_destroy(&pool->mutex);
}
