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
    STREAM_GAP_NS = 50000,
};

/* All atomic. */
struct cpu {
    OWN_LINE unsigned lingerers;
    int64_t last_stretch, streams_until;
};

/* The calling thread's, which another CPU may share. */
static struct cpu *this_cpu(void) {
    static struct cpu cpus[64];
    return &cpus[(unsigned)sched_getcpu() % (sizeof cpus / sizeof *cpus)];
}

void ms__note_stretch(void) {
    struct cpu *cpu = this_cpu();
    const int64_t now = ms__system_time(CLOCK_MONOTONIC);
    if (now - LOAD_RELAXED(&cpu->last_stretch) < STREAM_GAP_NS)
        STORE_RELAXED(&cpu->streams_until, now + STREAM_GAP_NS);
    STORE_RELAXED(&cpu->last_stretch, now);
}

void ms__make_way(int64_t now, bool is_needed) {
    const struct cpu *cpu = this_cpu();
    if (LOAD_RELAXED(&cpu->lingerers) || (!is_needed && now < LOAD_RELAXED(&cpu->streams_until)))
        sched_yield();
}

void ms__linger(struct lingering *lingering, bool (*is_over)(const void *arg), const void *arg,
                int64_t began, int64_t deadline) {
    int64_t now = began;
    unsigned *lingerers = &this_cpu()->lingerers;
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
