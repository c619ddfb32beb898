/* Turning the kernel's events into completed operations. */
#include "executor/io/batch.h"
#include "executor/io/slots.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

enum {
    /* Enough to spread the cost of the system calls, and few enough to leave other workers some. */
    MOST_EVENTS = 64,
    BUSY_POLL_NS = 500000,
    BLIND_NAP_NS = 1000000,
};

/* Under a set's `telling`. An endpoint's holder that waits for that lock has left the slot, so this
 * begins again rather than wait for one. Telling an endpoint twice does no harm. */
static inline void tell_endpoints(struct slot *slot, uint32_t events, struct io_list *woken) {
    unsigned round = 0;
    for (struct endpoint *endpoint = LOAD(&slot->first); endpoint;) {
        if (LIKELY(ms__try_lock(&endpoint->lock))) {
            ms__endpoint_note(endpoint, events, woken);
            ms__unlock(&endpoint->lock);
            endpoint = LOAD(&endpoint->next_sharer);
        } else {
            ms__back_off(&round);
            endpoint = LOAD(&slot->first);
        }
    }
}

/* Under a set's `telling`. Waiters are on many stacks, whose misses overlap here. */
static void prefetch_waiter(const struct slot *slot) {
    const struct endpoint *endpoint = LOAD(&slot->first);
    if (endpoint) PREFETCH(LOAD_RELAXED(&LIST_FIRST(&endpoint->waiters)));
}

static bool poll_set(struct reactor *reactor, struct worker *worker, unsigned set) {
    struct epoll_event events[MOST_EVENTS];
    struct io_list woken = LIST_HEAD_INITIALIZER(woken);
    STORE_RELAXED(&reactor->sets[set].polled_at, ms__system_time(CLOCK_MONOTONIC));
    const int reported = epoll_wait(reactor->epolls[set], events, MOST_EVENTS, 0);
    const unsigned count = (unsigned)MAX(reported, 0);
    const unsigned load = LOAD_RELAXED(&reactor->sets[set].load);
    STORE_RELAXED(&reactor->sets[set].load, load - load / LOAD_SCALE + count);
    if (count == 0) return false;
    ms__lock(&reactor->sets[set].telling);
    struct slot *slots[MOST_EVENTS];
    for (unsigned i = 0; i < count; i++) {
        slots[i] = ms__slot_of(reactor, events[i].data.fd);
        prefetch_waiter(slots[i]);
    }
    /* From the last, so that the list starts with the oldest. */
    for (unsigned i = count; i-- > 0;) {
        tell_endpoints(slots[i], events[i].events, &woken);
    }
    ms__unlock(&reactor->sets[set].telling);
    if (reactor->batches) {
        ms__batch_receive(reactor->batches, worker, &woken);
    } else if (!LIST_EMPTY(&woken)) {
        ms__bulk_begin(&worker->lane);
        ms__io_complete_all(&woken, -EAGAIN);
        ms__bulk_end(&worker->lane);
    }
    return true;
}

bool ms__reactor_poll(struct reactor *reactor, struct worker *worker, enum sets which) {
    const unsigned own = ms__set_of(reactor, &worker->lane);
    if (which == OWN_SET) return poll_set(reactor, worker, own);
    for (unsigned i = 1; i < reactor->set_count; i++) {
        if (poll_set(reactor, worker, (own + i) % reactor->set_count)) return true;
    }
    return false;
}

void ms__reactor_rouse(ms_runtime *runtime) {
    struct reactor *reactor = LOAD(&runtime->reactor);
    struct io_list woken = LIST_HEAD_INITIALIZER(woken);
    for (unsigned table = 0; reactor && table < SLOT_TABLES; table++) {
        struct slot *slots = LOAD(&reactor->tables[table]);
        for (size_t i = 0; slots && i < ms__table_size(table); i++) {
            ms__lock(&reactor->sets[0].telling);
            tell_endpoints(&slots[i], EPOLLIN | EPOLLOUT, &woken);
            ms__unlock(&reactor->sets[0].telling);
        }
    }
    ms__io_complete_all(&woken, -EAGAIN);
}

/* Under the virtual clock, real time must not decide the order of tasks. */
void ms__reactor_poll_if_due(struct reactor *reactor, struct worker *worker) {
    if (LOAD_RELAXED(&reactor->watcher)) return;
    const int64_t now = ms__system_time(CLOCK_MONOTONIC);
    if (reactor->batches) ms__batch_send_if_due(reactor->batches, worker, now);
    const unsigned own = ms__set_of(reactor, &worker->lane);
    for (unsigned set = 0; set < reactor->set_count; set++) {
        const int64_t left_for = now - LOAD_RELAXED(&reactor->sets[set].polled_at);
        if (reactor->runtime->timers.clock.is_virtual ||
            left_for >= (set == own ? BUSY_POLL_NS : 2 * BUSY_POLL_NS)) {
            poll_set(reactor, worker, set);
        }
    }
}

/* ppoll() leaves the events to whoever is free first, and takes its timeout in nanoseconds. */
bool ms__reactor_sleep(struct reactor *reactor, int64_t deadline, bool ignores_events) {
    struct pollfd watched[1 + MOST_SETS] = {{.fd = reactor->doorbell, .events = POLLIN}};
    const unsigned sets = ignores_events ? 0 : reactor->set_count;
    for (unsigned set = 0; set < sets; set++) {
        watched[1 + set] = (struct pollfd){.fd = reactor->epolls[set], .events = POLLIN};
    }
    const int64_t left = deadline - ms__system_time(CLOCK_MONOTONIC);
    if (left <= 0) return false;
    const struct timespec timeout = {left / 1000000000, left % 1000000000};
    const int ready = ppoll(watched, 1 + sets, deadline == NO_DEADLINE ? NULL : &timeout, NULL);
    if (ready < 0 && errno != EINTR) {
        /* It refuses more descriptors than RLIMIT_NOFILE allows. epoll_wait() does not. */
        nanosleep(&(struct timespec){.tv_nsec = MIN(left, BLIND_NAP_NS)}, NULL);
        return false;
    }
    if (watched[0].revents) eventfd_read(reactor->doorbell, &(eventfd_t){0});
    return ready <= (watched[0].revents != 0);
}

void ms__reactor_ring(struct reactor *reactor) {
    eventfd_write(reactor->doorbell, 1);
}
