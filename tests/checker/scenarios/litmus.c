/* The checker itself: small programs whose behaviours are known. */
#include "lib/futex.h"
#include "lib/lock.h"
#include "tests/checker/scenarios/stage.h"

#include <linux/membarrier.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static uint32_t x, y;
static unsigned seen_x, seen_y;

static void run_both(void *(*first)(void *), void *(*second)(void *), void *arg) {
    const pthread_t threads[] = {spawn(first, arg), spawn(second, arg)};
    join(threads[0]);
    join(threads[1]);
}

static void observe_both(void *(*first)(void *), void *(*second)(void *), int arg) {
    begin_exploring();
    run_both(first, second, &arg);
    note_outcome(2 * seen_x + seen_y);
}

enum { UNFENCED, FENCED, MEMBARRIER };

static void *store_x_load_y(void *how) {
    STORE(&x, 1);
    if (*(int *)how == FENCED) ms__fence();
    seen_y = LOAD(&y);
    return NULL;
}

static void *store_y_load_x(void *how) {
    STORE(&y, 1);
    if (*(int *)how == FENCED) ms__fence();
    if (*(int *)how == MEMBARRIER) syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
    seen_x = LOAD(&x);
    return NULL;
}

#define THOROUGHLY .preemptions = 3, .free_picks = ANY_NUMBER

SCENARIO(litmus_loads_overtake_stores, THOROUGHLY, .outcomes = 4) {
    observe_both(store_x_load_y, store_y_load_x, UNFENCED);
}

SCENARIO(litmus_fences_stop_the_overtaking, THOROUGHLY, .outcomes = 3) {
    observe_both(store_x_load_y, store_y_load_x, FENCED);
}

SCENARIO(litmus_membarrier_fences_both_sides, THOROUGHLY, .outcomes = 3) {
    observe_both(store_x_load_y, store_y_load_x, MEMBARRIER);
}

static void *store_x_then_y(void *unused) {
    STORE(&x, 1);
    STORE(&y, 1);
    (void)LOAD(&x);
    return unused;
}

static void *load_y_then_x(void *unused) {
    seen_y = LOAD(&y);
    seen_x = LOAD(&x);
    return unused;
}

SCENARIO(litmus_stores_land_in_order, THOROUGHLY, .outcomes = 3) {
    observe_both(store_x_then_y, load_y_then_x, 0);
}

static void *append_thrice(void *bit) {
    uint32_t own = 0;
    for (int i = 0; i < 3; i++) {
        FETCH_ADD(&own, 1);
        const unsigned position = FETCH_ADD(&x, 1);
        if (bit) seen_x |= 1U << position;
    }
    return NULL;
}

static void interleave_appends(void) {
    begin_exploring();
    const pthread_t other = spawn(append_thrice, NULL);
    const pthread_t marking = spawn(append_thrice, &x);
    join(other);
    join(marking);
    note_outcome(seen_x);
}

/* Of the 20 orders of AAABBB, 2 have two runs of a letter, 4 have three and 8 have four. */
SCENARIO(litmus_the_bound_is_exact, .preemptions = 2, .free_picks = ANY_NUMBER, .outcomes = 14,
         .never_deeper = true) {
    interleave_appends();
}

SCENARIO(litmus_four_preemptions_give_every_order, .preemptions = 4, .free_picks = ANY_NUMBER,
         .outcomes = 20) {
    interleave_appends();
}

static void *publish_relaxed(void *unused) {
    seen_x = 1;
    STORE_RELAXED(&x, 1);
    return unused;
}

static void *consume(void *unused) {
    if (LOAD(&x)) seen_y = seen_x;
    return unused;
}

SCENARIO(litmus_a_missing_release_is_a_race, THOROUGHLY, .expected = DATA_RACE) {
    begin_exploring();
    run_both(publish_relaxed, consume, NULL);
}

static void *sleep_without_looking_again(void *unused) {
    if (!LOAD(&x)) ms__futex_wait(&y, 0, NO_DEADLINE);
    return unused;
}

static void *set_and_wake(void *unused) {
    STORE(&x, 1);
    ms__futex_wake(&y);
    return unused;
}

SCENARIO(litmus_a_lost_wake_is_a_deadlock, THOROUGHLY, .expected = DEADLOCK) {
    begin_exploring();
    run_both(sleep_without_looking_again, set_and_wake, NULL);
}

static struct lock locks[2];

static void *lock_in_turn(void *unused) {
    const unsigned first = FETCH_ADD(&x, 1);
    ms__lock(&locks[first]);
    ms__lock_pass(&locks[1 - first]);
    ms__unlock(&locks[first]);
    return unused;
}

SCENARIO(litmus_endless_spinning_is_a_livelock, THOROUGHLY, .expected = LIVELOCK) {
    begin_exploring();
    run_both(lock_in_turn, lock_in_turn, NULL);
}

static void *free_when_told(void *block) {
    await_flag(&x);
    free(block);
    return NULL;
}

static void *tell_and_use(void *block) {
    raise_flag(&x);
    await_flag(&y);
    STORE((uint32_t *)block, 1);
    return NULL;
}

SCENARIO(litmus_a_stale_pointer_is_a_use_after_free, THOROUGHLY, .expected = USE_AFTER_FREE) {
    void *block = malloc(sizeof(uint32_t));
    begin_exploring();
    const pthread_t user = spawn(tell_and_use, block);
    free_when_told(block);
    raise_flag(&y);
    join(user);
}
