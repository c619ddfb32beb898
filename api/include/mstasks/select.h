/** @file
 * Waiting for the first of several sends, receives and completions. */
#ifndef MS_SELECT_H
#define MS_SELECT_H

#include <mstasks/channel.h>
#include <mstasks/completion.h>

/** ms_select() allocates nothing for up to this many cases. */
#define MS_SELECT_INLINE_CASES 16

/** What a case does. */
typedef enum {
    MS_CASE_NONE,  /**< From ms_case_none(). */
    MS_CASE_SEND,  /**< From ms_case_send(). */
    MS_CASE_RECV,  /**< From ms_case_recv(). */
    MS_CASE_AWAIT, /**< From ms_case_await(). */
} ms_case_kind;

/** One thing that ms_select() may do. Make it with one of the functions below. */
typedef struct {
    ms_case_kind kind; /**< What it does. */
    void *object;      /**< The channel or the completion. */
    void *item;        /**< What is sent, or where the result goes. */
} ms_case;

/** As ms_channel_send(). */
static inline ms_case ms_case_send(ms_channel *channel, const void *item) {
    const ms_case made = {MS_CASE_SEND, channel, (void *)(uintptr_t)item};
    return made;
}

/** As ms_channel_recv(). */
static inline ms_case ms_case_recv(ms_channel *channel, void *item) {
    const ms_case made = {MS_CASE_RECV, channel, item};
    return made;
}

/** As ms_completion_await(). */
static inline ms_case ms_case_await(ms_completion *completion, void **value) {
    const ms_case made = {MS_CASE_AWAIT, completion, value};
    return made;
}

/** Never ready: it switches a case off and keeps the others' indices. */
static inline ms_case ms_case_none(void) {
    const ms_case made = {MS_CASE_NONE, NULL, NULL};
    return made;
}

MS_BEGIN_DECLS

/** Waits until a case is ready, and performs that one alone. Of several that are ready, each is as
 * likely. A case on a closed channel is ready. A channel may be in several cases, but a select
 * never receives its own send. A zero timeout is a try, which works while cancelled. With any
 * other, a cancelled caller gets MS_CANCELLED at once.
 *
 * `*chosen` becomes the case's index, or `count` if none was chosen.
 * @return That case's result, such as MS_OK, MS_END_OF_STREAM or -EPIPE; with none, -ETIMEDOUT,
 * MS_CANCELLED, -EINVAL or -ENOMEM. */
MS_MUST_USE int ms_select(const ms_case *cases, size_t count, ms_duration timeout, size_t *chosen);

MS_END_DECLS
#endif
