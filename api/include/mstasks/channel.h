/** @file
 * Channels: queues of fixed-size items between any tasks and threads, of any runtime.
 *
 * Items arrive in the order sent, and callers that wait are served in the order they came. A zero
 * timeout is a try, which works while cancelled. With any other, a cancelled caller gets
 * MS_CANCELLED at once. A call that fails has neither delivered nor taken an item. */
#ifndef MS_CHANNEL_H
#define MS_CHANNEL_H

#include <mstasks/time.h>

/** A channel, from ms_channel_create(). */
typedef struct ms_channel ms_channel;

/** The largest item, in bytes. */
#define MS_MAX_ITEM_SIZE (1 << 24)

MS_BEGIN_DECLS

/** Creates a channel that holds up to `capacity` items. With 0, a send waits for its receiver. The
 * buffer grows with use, so a huge capacity, even MS_UNBOUNDED, costs nothing by itself.
 * @return MS_OK, -ENOMEM, or -EINVAL for an item size of 0 or above MS_MAX_ITEM_SIZE. */
MS_MUST_USE int ms_channel_create(size_t item_size, size_t capacity, ms_channel **channel);

/** Has ms_channel_destroy() call `release` with the address of each item that is left, oldest
 * first. It runs shielded and may wait; a fault in it goes to the diagnostics. */
void ms_channel_set_release(ms_channel *channel, ms_action_fn release);

/** Copies an item in, waiting for room or for a receiver.
 * @return MS_OK, -EPIPE once closed, -ETIMEDOUT, MS_CANCELLED, -EINVAL or -ENOMEM. */
MS_MUST_USE int ms_channel_send(ms_channel *channel, const void *item, ms_duration timeout);

/** Copies the oldest item out, waiting for one.
 * @return MS_OK, MS_END_OF_STREAM once closed and empty, -ETIMEDOUT, MS_CANCELLED, -EINVAL or
 * -ENOMEM. */
MS_MUST_USE int ms_channel_recv(ms_channel *channel, void *item, ms_duration timeout);

/** Fails every send, waiting ones included. Items already sent can still be received. Closing again
 * does nothing. */
void ms_channel_close(ms_channel *channel);

/** Gives a descriptor that is readable while the channel has an item to receive or is closed, for
 * epoll, poll or libuv to watch. When it is, receive with a zero timeout until that fails. The
 * channel owns it: never read, write or close it, and stop watching it before the destroy.
 * @return MS_OK, -EINVAL, or the error of eventfd(2). */
MS_MUST_USE int ms_channel_fd(ms_channel *channel, int *fd);

/** Frees the channel; NULL is ignored. A caller whose last send or receive has returned need not
 * wait for the call that served it to return. If another still waits on the channel, it faults. */
void ms_channel_destroy(ms_channel *channel);

MS_END_DECLS
#endif
