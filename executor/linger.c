#include "executor/linger.h"

#include "timers/clock.h"

#include <sched.h>
#include <sys/param.h>

enum {
    OFFER_NS = 60000,
    SHORT_NS = 150000,
    SAVING_NS = 40000,
    LONGEST_LOSS_NS = 4000000,
    MOST_SAVINGS_NS = 8 * LONGEST_LOSS_NS,
    FORGIVEN_NS = 1000, /* of a debt, at each wait */
};

/* Atomic: how many threads linger on the calling thread's CPU, or one that shares its counter. */
static unsigned *lingerers_here(void) {
    static struct {
        OWN_LINE unsigned count;
    } cpus[64];
    return &cpus[(unsigned)sched_getcpu() % (sizeof cpus / sizeof *cpus)].count;
}

void ms__make_way(void) {
    if (LOAD_RELAXED(lingerers_here())) sched_yield();
}

void ms__linger(struct lingering *lingering, bool (*is_over)(const void *arg), const void *arg,
                int64_t began, int64_t deadline) {
    int64_t now = began;
    unsigned *lingerers = lingerers_here();
    FETCH_ADD(lingerers, 1);
    while (!is_over(arg) && now < MIN(deadline, began + OFFER_NS)) {
        sched_yield();
        now = ms__system_time(CLOCK_MONOTONIC);
    }
    FETCH_SUB(lingerers, 1);
    const int64_t gain = now - began < SHORT_NS ? SAVING_NS : -MIN(now - began, LONGEST_LOSS_NS);
    lingering->savings = (int32_t)MIN(lingering->savings + gain, MOST_SAVINGS_NS);
}

void ms__note_wait(struct lingering *lingering, int64_t began) {
    if (lingering->savings < 0) lingering->savings += FORGIVEN_NS;
    lingering->waits_are_short = ms__system_time(CLOCK_MONOTONIC) - began < SHORT_NS;
}
