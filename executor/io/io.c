#include "executor/io/io.h"

#include "executor/io/reactor.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { FAILURES = EPOLLERR | EPOLLHUP, ODD_INPUT = FAILURES | EPOLLRDHUP | EPOLLPRI };
enum { MOST_LOYALTY = 8 }; /* a move costs about as much as that many waits from afar */

int ms__io_attempt_by_kind(const struct io_kind *kind, struct endpoint *endpoint, void *buffer,
                           size_t size) {
    return kind->attempt(&(struct io){.endpoint = endpoint, .buffer = buffer, .size = size});
}

static bool is_far_busier(const struct event_set *set, const struct event_set *other) {
    enum { FEW_EVENTS = 8 };
    return LOAD_RELAXED(&set->load) > 2 * LOAD_RELAXED(&other->load) + FEW_EVENTS * LOAD_SCALE;
}

/* A descriptor moves to its waiter's set once enough more waits have come from other sets than from
 * its own. A new one moves at once, since the task that connects it often hands it to another, and
 * so does one whose set is far busier than the waiter's. */
static void follow(struct endpoint *endpoint, unsigned set) {
    if (endpoint->set == set) {
        if (endpoint->loyalty < MOST_LOYALTY) endpoint->loyalty++;
    } else if (endpoint->loyalty && !is_far_busier(&endpoint->reactor->sets[endpoint->set],
                                                   &endpoint->reactor->sets[set])) {
        endpoint->loyalty--;
    } else {
        endpoint->loyalty = MOST_LOYALTY;
        ms__reactor_move(endpoint, set);
    }
}

/* An endpoint follows its users to their runtime. Two runtimes that wait on it at once share the
 * first one's reactor, unless the second has to see the wait to tell it from a deadlock. */
static int attach(const struct io *io, ms_runtime *runtime, struct io_list *woken) {
    struct endpoint *endpoint = io->endpoint;
    if (!runtime) return endpoint->reactor ? MS_OK : IO_NEEDS_RUNTIME;
    if (endpoint->reactor) {
        if (endpoint->reactor->runtime == runtime) {
            follow(endpoint, ms__set_of(endpoint->reactor, ms__current()->lane));
            return MS_OK;
        }
        if (!LIST_EMPTY(&endpoint->waiters) && !runtime->timers.clock.is_virtual) {
            return io->homebound ? -EBUSY : MS_OK;
        }
        ms__endpoint_detach(endpoint, woken);
    }
    return ms__reactor_add(runtime, endpoint);
}

/* As LIST_INSERT_HEAD and LIST_REMOVE, but a poll may read the head without the lock. */
static void list(struct io *io) {
    struct io **head = &LIST_FIRST(&io->endpoint->waiters);
    io->peers.le_next = *head;
    io->peers.le_prev = head;
    if (*head) (*head)->peers.le_prev = &io->peers.le_next;
    STORE_RELAXED(head, io);
    io->enlisted = true;
}

static void delist(struct io *io) {
    struct io *next = io->peers.le_next;
    if (next) next->peers.le_prev = io->peers.le_prev;
    STORE_RELAXED(io->peers.le_prev, next);
    io->enlisted = false;
}

static inline int list_unless_ready(struct io *io) {
    if (UNLIKELY(io->seen != ms__io_edges(io))) return -EAGAIN;
    list(io);
    return IO_PENDING;
}

/* Unlocks the endpoint. */
static NOINLINE int attach_and_list(struct io *io, ms_runtime *runtime) {
    struct endpoint *endpoint = io->endpoint;
    struct io_list woken = LIST_HEAD_INITIALIZER(woken);
    int result = ms__endpoint_is_closed(endpoint) ? -EBADF : attach(io, runtime, &woken);
    if (result == MS_OK) result = list_unless_ready(io);
    ms__unlock(&endpoint->lock);
    ms__io_complete_all(&woken, -EAGAIN);
    return result;
}

/* Whether attach() would do nothing. A close that has begun has still to take the waiters. */
static inline bool is_at_home(const struct endpoint *endpoint, const ms_runtime *runtime) {
    const struct reactor *reactor = endpoint->reactor;
    return LIKELY(reactor) && LIKELY(reactor->runtime == runtime) &&
           LIKELY(endpoint->loyalty == MOST_LOYALTY) &&
           LIKELY(endpoint->set == ms__set_of(reactor, ms__current_on_entry()->lane));
}

NOINLINE int ms__io_enlist(struct io *io, ms_runtime *runtime) {
    struct endpoint *endpoint = io->endpoint;
    ms__lock(&endpoint->lock);
    if (UNLIKELY(!is_at_home(endpoint, runtime))) return attach_and_list(io, runtime);
    const int result = list_unless_ready(io);
    ms__unlock(&endpoint->lock);
    return result;
}

bool ms__io_withdraw(struct io *io) {
    ms__lock(&io->endpoint->lock);
    const bool enlisted = io->enlisted;
    if (enlisted) delist(io);
    ms__unlock(&io->endpoint->lock);
    return enlisted;
}

/* Both lists grow at the head, so the longest waiter comes out first. */
static void take_waiters(struct endpoint *endpoint, uint32_t events, struct io_list *woken) {
    for (struct io *io = LIST_FIRST(&endpoint->waiters), *next; io; io = next) {
        next = LIST_NEXT(io, peers);
        if (!(events & (io->kind->events | FAILURES))) continue;
        delist(io);
        LIST_INSERT_HEAD(woken, io, peers);
    }
}

void ms__endpoint_note(struct endpoint *endpoint, uint32_t events, struct io_list *woken) {
    if (UNLIKELY(events & ODD_INPUT)) {
        STORE(&endpoint->reads_stop_short, true);
        events |= EPOLLIN;
    }
    if (events & EPOLLIN) STORE(&endpoint->input_edges, endpoint->input_edges + 1);
    STORE(&endpoint->edges, endpoint->edges + 1);
    take_waiters(endpoint, events, woken);
}

/* What happens while no reactor watches is not lost: registering reports the present state. */
void ms__endpoint_detach(struct endpoint *endpoint, struct io_list *woken) {
    if (endpoint->reactor) ms__reactor_remove(endpoint);
    take_waiters(endpoint, FAILURES, woken);
}

void ms__io_complete_all(struct io_list *list, int result) {
    for (struct io *io = LIST_FIRST(list), *next; io; io = next) {
        next = LIST_NEXT(io, peers);
        io->complete(io, result);
    }
}

void ms__endpoint_rouse(struct endpoint *endpoint) {
    struct io_list woken = LIST_HEAD_INITIALIZER(woken);
    ms__lock(&endpoint->lock);
    ms__endpoint_note(endpoint, EPOLLIN | EPOLLOUT, &woken);
    ms__unlock(&endpoint->lock);
    ms__io_complete_all(&woken, -EAGAIN);
}

static struct io_list detach(struct endpoint *endpoint) {
    struct io_list woken = LIST_HEAD_INITIALIZER(woken);
    ms__lock(&endpoint->lock);
    ms__endpoint_detach(endpoint, &woken);
    ms__unlock(&endpoint->lock);
    return woken;
}

void ms__endpoint_abandon(struct endpoint *endpoint) {
    detach(endpoint);
}

void ms__endpoint_close(struct endpoint *endpoint) {
    if (FETCH_OR(&endpoint->pins, ENDPOINT_CLOSED) & ENDPOINT_CLOSED) return;
    struct io_list woken = detach(endpoint);
    for (unsigned round = 0; LOAD(&endpoint->pins) != ENDPOINT_CLOSED;) ms__back_off(&round);
    close(endpoint->fd);
    ms__io_complete_all(&woken, -EBADF);
}
