/** @file
 * Cleanups that run at the end of the enclosing block, however it is left, unwinding included.
 *
 * They run last in, first out, once each, shielded from cancellation, and may wait. A fault in one
 * does not skip the rest. Each acts on the value that its argument had when the macro was reached.
 */
#ifndef MS_DEFER_H
#define MS_DEFER_H

#include <mstasks/channel.h>
#include <mstasks/completion.h>
#include <mstasks/frames.h>
#include <mstasks/group.h>
#include <mstasks/scheduler.h>
#include <mstasks/semaphore.h>
#include <mstasks/socket.h>

/** Calls `action(arg)`. `action` is any function of one pointer, such as `free` or `fclose`. */
#define MS_DEFER(action, arg)                                                                      \
    MS_PRIVATE_DEFER(__COUNTER__, action, arg);                                                    \
    (void)sizeof(__typeof__((action)(arg)) *)

/** Closes a descriptor, unless it is negative. */
#define MS_DEFER_CLOSE(fd) MS_PRIVATE_DEFER(__COUNTER__, ms_private_close, (intptr_t)(fd))

/** Destroys a runtime, scheduler, group, channel, completion, semaphore or socket. */
#define MS_SCOPED(handle) MS_PRIVATE_DEFER(__COUNTER__, MS_PRIVATE_DESTRUCTOR(handle), handle)

#define MS_PRIVATE_DEFER(counter, action, arg) MS_PRIVATE_DEFER_AS(counter, action, arg)
#define MS_PRIVATE_DEFER_AS(counter, action, arg)                                                  \
    struct ms_private_cleanup ms_private_cleanup_##counter                                         \
        __attribute__((cleanup(ms_private_cleanup_pop)));                                          \
    ms_private_cleanup_push(&ms_private_cleanup_##counter, (ms_action_fn)(void (*)(void))(action), \
                            (void *)(arg)) /* NOLINT(performance-no-int-to-ptr) */

#define MS_PRIVATE_HANDLES(each)                                                                   \
    each(ms_runtime) each(ms_scheduler) each(ms_group) each(ms_channel) each(ms_completion)        \
        each(ms_semaphore) each(ms_socket)

#ifdef __cplusplus
#define MS_PRIVATE_OVERLOAD(type)                                                                  \
    static inline auto ms_private_destructor(struct type *) {                                      \
        return &type##_destroy;                                                                    \
    }
MS_PRIVATE_HANDLES(MS_PRIVATE_OVERLOAD)
#define MS_PRIVATE_DESTRUCTOR(handle) ms_private_destructor((__typeof__(handle))nullptr)
#else
#define MS_PRIVATE_ASSOCIATION(type) , struct type * : type##_destroy
#define MS_PRIVATE_DESTRUCTOR(handle) _Generic((handle)MS_PRIVATE_HANDLES(MS_PRIVATE_ASSOCIATION))
#endif

MS_BEGIN_DECLS

void ms_private_close(void *fd);

MS_END_DECLS
#endif
