/* Receivers wait only while the buffer is empty, and senders only while it is full. A sender copies
 * straight to the first waiting receiver, and a receiver moves the first waiting sender's item into
 * the slot that it has freed. So a woken caller has nothing left to do, and nobody overtakes it. */
#include "api/sync/ring.h"
#include "api/sync/station.h"
#include "executor/unwind.h"

#include <mstasks/channel.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct ms_channel {
    struct station station;
    struct ring ring;
    size_t capacity;
    bool closed;
    bool fd_is_readable;
    int fd; /* once the station has a `watch` */
    ms_action_fn release;
};

int ms_channel_create(size_t item_size, size_t capacity, ms_channel **channel) {
    if (!channel || item_size == 0 || item_size > MS_MAX_ITEM_SIZE) return -EINVAL;
    *channel = ms__station_create(sizeof **channel);
    if (!*channel) return -ENOMEM;
    (*channel)->ring.item_size = item_size;
    (*channel)->capacity = capacity;
    return MS_OK;
}

void ms_channel_set_release(ms_channel *channel, ms_action_fn release) {
    if (!channel) return;
    ms__lock(&channel->station.lock);
    channel->release = release;
    ms__station_unlock(&channel->station);
}

static inline int try_send(struct station *station, void *item, struct ticket **served) {
    ms_channel *channel = (ms_channel *)station;
    struct ring *ring = &channel->ring;
    if (UNLIKELY(channel->closed)) return -EPIPE;
    const struct ticket *receiver = *served = ms__line_claim(&station->lines[TAKERS]);
    if (receiver) {
        ms__ring_copy(ring, receiver->item, item);
        return MS_OK;
    }
    if (ring->length == channel->capacity) return NOT_READY;
    if (ring->length == ring->slots && !ms__ring_grow(ring, channel->capacity)) return -ENOMEM;
    ms__ring_push(ring, item);
    return MS_OK;
}

static inline int try_receive(struct station *station, void *item, struct ticket **served) {
    ms_channel *channel = (ms_channel *)station;
    struct ring *ring = &channel->ring;
    const struct ticket *sender = *served = ms__line_claim(&station->lines[GIVERS]);
    if (ring->length) {
        ms__ring_copy(ring, item, ms__ring_pop(ring));
        if (sender) ms__ring_push(ring, sender->item);
    } else if (sender) {
        ms__ring_copy(ring, item, sender->item);
    } else {
        return channel->closed ? MS_END_OF_STREAM : NOT_READY;
    }
    return MS_OK;
}

static bool can_send(const struct station *station, const struct strand *strand) {
    const ms_channel *channel = (const ms_channel *)station;
    return channel->closed || channel->ring.length < channel->capacity ||
           ms__line_has_other(&station->lines[TAKERS], strand);
}

static bool can_receive(const struct station *station, const struct strand *strand) {
    const ms_channel *channel = (const ms_channel *)station;
    return channel->closed || channel->ring.length ||
           ms__line_has_other(&station->lines[GIVERS], strand);
}

const struct action ms__sending = {GIVERS, try_send, can_send};
const struct action ms__receiving = {TAKERS, try_receive, can_receive};

NOINLINE __attribute__((flatten)) int ms_channel_send(ms_channel *channel, const void *item,
                                                      ms_duration timeout) {
    if (UNLIKELY(!channel || !item)) return -EINVAL;
    return ms__station_perform(&channel->station, &ms__sending, (void *)item, timeout, __func__);
}

NOINLINE __attribute__((flatten)) int ms_channel_recv(ms_channel *channel, void *item,
                                                      ms_duration timeout) {
    if (UNLIKELY(!channel || !item)) return -EINVAL;
    return ms__station_perform(&channel->station, &ms__receiving, item, timeout, __func__);
}

void ms_channel_close(ms_channel *channel) {
    if (!channel) return;
    struct ticket *receiver = NULL, *sender = NULL;
    ms__lock(&channel->station.lock);
    channel->closed = true;
    ms__station_show(&channel->station); /* before any waiter goes on */
    ms__line_pass_on(&channel->station.lines[TAKERS], WHOLE_LINE, &receiver, MS_END_OF_STREAM);
    ms__line_pass_on(&channel->station.lines[GIVERS], WHOLE_LINE, &sender, -EPIPE);
    ms__station_unlock(&channel->station);
    ms__ticket_resolve(receiver, MS_END_OF_STREAM);
    ms__ticket_resolve(sender, -EPIPE);
}

/* Under the lock, so that the descriptor's changes keep their order and none follows the destroy.
 */
static void update_fd(struct station *station) {
    ms_channel *channel = (ms_channel *)station;
    const bool readable = can_receive(station, NULL);
    if (readable == channel->fd_is_readable) return;
    channel->fd_is_readable = readable;
    eventfd_t count;
    (void)(readable ? eventfd_write(channel->fd, 1) : eventfd_read(channel->fd, &count));
}

int ms_channel_fd(ms_channel *channel, int *fd) {
    if (!channel || !fd) return -EINVAL;
    ms__lock(&channel->station.lock);
    if (!channel->station.watch) channel->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    const int result = channel->fd < 0 ? -errno : MS_OK;
    if (result == MS_OK) {
        channel->station.watch = update_fd;
        *fd = channel->fd;
    }
    ms__station_unlock(&channel->station);
    return result;
}

void ms_channel_destroy(ms_channel *channel) {
    if (!channel || !ms__station_check_deserted(&channel->station, __func__)) return;
    while (channel->release && channel->ring.length) {
        ms__guard(NULL, "releasing a channel's item", channel->release,
                  ms__ring_pop(&channel->ring));
    }
    if (channel->station.watch) close(channel->fd);
    free(channel->ring.bytes);
    free(channel);
}
