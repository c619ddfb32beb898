/* The reactor's life, and the endpoints that it knows. */
#include "executor/io/batch.h"
#include "executor/io/slots.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

static void free_reactor(struct reactor *reactor) {
    ms__batches_destroy(reactor->batches);
    for (unsigned table = 0; table < SLOT_TABLES; table++) free(reactor->tables[table]);
    for (unsigned set = 0; set < reactor->set_count; set++) close(reactor->epolls[set]);
    if (reactor->doorbell >= 0) close(reactor->doorbell);
    free(reactor);
}

static int fill_reactor(struct reactor *reactor, ms_runtime *runtime) {
    *reactor = (struct reactor){.runtime = runtime, .doorbell = -1};
    reactor->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (reactor->doorbell < 0) return -errno;
    /* Under the virtual clock one poll must find all that is ready. */
    const unsigned wanted =
        runtime->timers.clock.is_virtual ? 1 : MIN(runtime->worker_count, MOST_SETS);
    while (reactor->set_count < wanted) {
        const int epoll = epoll_create1(EPOLL_CLOEXEC);
        if (epoll < 0) break;
        reactor->epolls[reactor->set_count++] = epoll;
    }
    if (reactor->set_count == 0) return -errno;
    /* Where descriptors are short, the program has more need of them. */
    while (reactor->set_count < wanted && reactor->set_count > 1) {
        close(reactor->epolls[--reactor->set_count]);
    }
    if (!runtime->settings.io_uring) return MS_OK;
    reactor->batches = ms__batches_create(runtime);
    return reactor->batches ? MS_OK : -ENOMEM;
}

int ms__reactor_open(ms_runtime *runtime) {
    if (LIKELY(LOAD(&runtime->reactor))) return MS_OK;
    struct reactor *reactor = aligned_alloc(CACHE_LINE, sizeof *reactor);
    if (!reactor) return -ENOMEM;
    const int error = fill_reactor(reactor, runtime);
    struct reactor *none = NULL;
    if (error || !CAS(&runtime->reactor, &none, reactor)) {
        free_reactor(reactor);
        return error;
    }
    ms__notify(runtime); /* whoever sleeps now does not watch it */
    return MS_OK;
}

static bool make_table(struct reactor *reactor, unsigned table) {
    if (LOAD(&reactor->tables[table])) return true;
    struct slot *slots = calloc(ms__table_size(table), sizeof *slots);
    if (!slots) return false;
    struct slot *none = NULL;
    if (!CAS(&reactor->tables[table], &none, slots)) free(slots);
    return true;
}

/* Either call has the kernel report what is ready now. */
static int watch(int epoll, int fd) {
    struct epoll_event event = {.events = EPOLLIN | EPOLLOUT | EPOLLPRI | EPOLLRDHUP | EPOLLET,
                                .data.fd = fd};
    const int error = ms__io_result(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
    if (error != -EEXIST) return error;
    return ms__io_result(epoll_ctl(epoll, EPOLL_CTL_MOD, fd, &event));
}

int ms__reactor_add(ms_runtime *runtime, struct endpoint *endpoint) {
    int error = ms__reactor_open(runtime);
    if (error) return error;
    struct reactor *reactor = LOAD(&runtime->reactor);
    if (!make_table(reactor, ms__table_of(endpoint->fd))) return -ENOMEM;
    struct slot *slot = ms__slot_of(reactor, endpoint->fd);
    ms__lock(&slot->lock);
    if (!slot->first) slot->set = ms__set_of(reactor, ms__current()->lane);
    /* Listed first, or a poll could pass over the event that watching brings. */
    STORE_RELAXED(&endpoint->next_sharer, slot->first);
    STORE(&slot->first, endpoint);
    endpoint->reactor = reactor;
    endpoint->set = slot->set % MOST_SETS;
    error = watch(reactor->epolls[slot->set], endpoint->fd);
    ms__unlock(&slot->lock);
    if (error) ms__reactor_remove(endpoint);
    return error;
}

static void unwatch(const struct reactor *reactor, const struct slot *slot, int fd) {
    epoll_ctl(reactor->epolls[slot->set], EPOLL_CTL_DEL, fd, NULL);
}

void ms__reactor_move(struct endpoint *endpoint, unsigned set) {
    struct reactor *reactor = endpoint->reactor;
    struct slot *slot = ms__slot_of(reactor, endpoint->fd);
    ms__lock(&slot->lock);
    if (slot->set != set && watch(reactor->epolls[set], endpoint->fd) == MS_OK) {
        unwatch(reactor, slot, endpoint->fd);
        slot->set = set;
    }
    endpoint->set = slot->set % MOST_SETS;
    ms__unlock(&slot->lock);
}

/* Closing would not do: the registration lasts as long as any duplicate of the descriptor. */
void ms__reactor_remove(struct endpoint *endpoint) {
    struct reactor *reactor = endpoint->reactor;
    struct slot *slot = ms__slot_of(reactor, endpoint->fd);
    endpoint->reactor = NULL;
    ms__lock(&slot->lock);
    FETCH_ADD(&reactor->leavers, 1);
    struct endpoint **link = &slot->first;
    while (*link != endpoint) link = &(*link)->next_sharer;
    STORE(link, endpoint->next_sharer);
    if (!slot->first) unwatch(reactor, slot, endpoint->fd);
    ms__unlock(&slot->lock);
    for (unsigned set = 0; set < reactor->set_count; set++) {
        ms__lock(&reactor->sets[set].telling);
        ms__unlock(&reactor->sets[set].telling);
    }
    FETCH_SUB(&reactor->leavers, 1);
}

static bool any_slot(struct reactor *reactor, bool (*test)(struct slot *slot)) {
    for (unsigned table = 0; table < SLOT_TABLES; table++) {
        struct slot *slots = LOAD(&reactor->tables[table]);
        for (size_t i = 0; slots && i < ms__table_size(table); i++) {
            if (test(&slots[i])) return true;
        }
    }
    return false;
}

/* An endpoint that is locked is in use, which is as good as waited on. */
static bool has_waiter(struct slot *slot) {
    bool found = false;
    ms__lock(&slot->lock);
    for (struct endpoint *endpoint = slot->first; endpoint; endpoint = endpoint->next_sharer) {
        const bool locked = ms__try_lock(&endpoint->lock);
        found |= !locked || !LIST_EMPTY(&endpoint->waiters);
        if (locked) ms__unlock(&endpoint->lock);
    }
    ms__unlock(&slot->lock);
    return found;
}

bool ms__reactor_has_waiters(ms_runtime *runtime) {
    struct reactor *reactor = LOAD(&runtime->reactor);
    return reactor && any_slot(reactor, has_waiter);
}

static bool evict(struct slot *slot) {
    for (unsigned round = 0;; ms__back_off(&round)) {
        ms__lock(&slot->lock);
        struct endpoint *endpoint = slot->first;
        const bool locked = endpoint && ms__try_lock(&endpoint->lock);
        ms__unlock(&slot->lock);
        if (!endpoint) return false;
        if (!locked) continue;
        struct io_list woken = LIST_HEAD_INITIALIZER(woken);
        ms__endpoint_detach(endpoint, &woken);
        ms__unlock(&endpoint->lock);
        ms__io_complete_all(&woken, -EAGAIN);
    }
}

void ms__reactor_close(ms_runtime *runtime) {
    struct reactor *reactor = LOAD(&runtime->reactor);
    if (!reactor) return;
    any_slot(reactor, evict);
    for (unsigned round = 0; LOAD(&reactor->leavers);) ms__back_off(&round);
    STORE(&runtime->reactor, NULL);
    free_reactor(reactor);
}
