/** @file
 * Stop requests, for work that has no task to cancel. <mstasks/effect.h> includes this. */
#ifndef MS_STOP_H
#define MS_STOP_H

#include <mstasks/types.h>

struct ms_private_stop_node {
    struct ms_private_stop_node *next, **link;
    const struct ms_private_stop_listener *listener;
};

/** The side that asks. Start from MS_STOP_SOURCE_INIT; there is nothing to destroy. It must stay in
 * place while a token of it is in use, and until every ms_stop_request() on it has returned. */
typedef struct {
    uint32_t private_lock;
    bool private_requested;
    struct ms_private_stop_node *private_nodes;
    struct ms_private_stop_request *private_request;
    const void *private_scope;
} ms_stop_source;

/** A source on which no stop has been requested. */
#define MS_STOP_SOURCE_INIT                                                                        \
    { 0, false, NULL, NULL, NULL }

/** The side that listens. Copy it freely. All zeros is a token that never stops. */
typedef struct {
    ms_stop_source *private_source;
} ms_stop_token;

/** One registration. It must stay in place until it is deregistered. */
typedef struct ms_stop_callback {
    struct ms_private_stop_node private_node;
    ms_stop_source *private_source;
    ms_action_fn private_action;
    void *private_arg;
} ms_stop_callback;

/** The token that listens to `source`. */
static inline ms_stop_token ms_stop_token_of(ms_stop_source *source) {
    ms_stop_token token = {source};
    return token;
}

/** Calls `action(arg)` once when a stop is requested: on the requester's thread, or before this
 * returns if one has been. A fault in it goes no further than the diagnostics.
 * @return MS_OK, or -EINVAL if `callback` or `action` is NULL. */
#define ms_stop_register(callback, token, action, arg)                                             \
    ms_private_stop_register(callback, token, MS_PRIVATE_EXACTLY(ms_action_fn, action), arg)

/* C only warns of a function of another type. NULL passes, for the call to judge. */
#ifdef __cplusplus
#define MS_PRIVATE_EXACTLY(type, function) (function)
#else
/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type */
#define MS_PRIVATE_EXACTLY(type, function)                                                         \
    _Generic((function), type: (function), void *: (function))
/* NOLINTEND(bugprone-macro-parentheses) */
#endif

MS_BEGIN_DECLS

/** Requests a stop, which stays requested, and runs the registered callbacks. Any thread.
 * @return True for the first request; false for the others, which do not wait for it, and NULL. */
bool ms_stop_request(ms_stop_source *source);

/** Whether a stop has been requested. */
bool ms_stop_requested(ms_stop_token token);

/** Ends a registration, whether or not it has run; a second call does nothing. If the callback is
 * running elsewhere this waits for it, so its memory is free afterwards. A callback may deregister
 * itself. */
void ms_stop_deregister(ms_stop_callback *callback);

int ms_private_stop_register(ms_stop_callback *callback, ms_stop_token token, ms_action_fn action,
                             void *arg);

MS_END_DECLS
#endif
