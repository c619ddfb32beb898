#include "tests/support/handshake.h"

#include "tests/support/check.h"

#include <mstasks/task.h>
#include <unistd.h>

enum { EAGER_ROUNDS = 64, MOST_THREADS = 16 };

void pause_between_polls(unsigned round, bool yields) {
    if (yields) ms_yield_now();
    if (round >= EAGER_ROUNDS) usleep(20);
}

void gate_pass(struct gate *gate) {
    FETCH_ADD(&gate->arrivals, 1);
    WAIT_UNTIL(LOAD(&gate->open));
}

void gate_await_arrivals(struct gate *gate, unsigned count) {
    WAIT_UNTIL(LOAD(&gate->arrivals) >= count);
}

void gate_open(struct gate *gate) {
    STORE(&gate->open, true);
}

pthread_t start_thread(void *(*function)(void *arg), void *arg) {
    pthread_t thread;
    REQUIRE_OK(pthread_create(&thread, NULL, function, arg));
    return thread;
}

void *join_thread(pthread_t thread) {
    void *result = NULL;
    REQUIRE_OK(pthread_join(thread, &result));
    return result;
}

void run_on_threads(unsigned count, void *(*function)(void *arg), void *arg) {
    pthread_t threads[MOST_THREADS];
    REQUIRE(count <= MOST_THREADS);
    for (unsigned i = 0; i < count; i++) threads[i] = start_thread(function, arg);
    for (unsigned i = 0; i < count; i++) join_thread(threads[i]);
}
