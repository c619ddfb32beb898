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

/* Under the mutex. NULL if the thread should end. */
static struct errand *await_errand(struct blocking_pool *pool) {
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += IDLE_SECONDS;
    pool->idle_threads++;
    for (int expired = 0; pool->errand_count == 0 && !pool->stopping && !expired;) {
        expired =
            pthread_cond_clockwait(&pool->has_errand, &pool->mutex, CLOCK_MONOTONIC, &deadline);
    }
    pool->idle_threads--;
    struct errand *errand = STAILQ_FIRST(&pool->errands);
    if (errand) {
        STAILQ_REMOVE_HEAD(&pool->errands, later);
        pool->errand_count--;
    }
    return errand;
}

static void *serve(void *arg) {
    struct blocking_pool *pool = arg;
    pthread_mutex_lock(&pool->mutex);
    for (struct errand *errand; (errand = await_errand(pool));) {
        pthread_mutex_unlock(&pool->mutex);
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
        pool->errand_count++;
    }
    pthread_mutex_unlock(&pool->mutex);
    if (!error) pthread_cond_signal(&pool->has_errand);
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
