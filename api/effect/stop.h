/* The check that every round of a loop makes, and registrations for sources that are short of room.
 */
#ifndef MS_API_EFFECT_STOP_H
#define MS_API_EFFECT_STOP_H

#include "executor/scope.h"

#include <mstasks/stop.h>

/* The source of ms_sync_wait() also watches the waiter's scope: the waiter may be running the loop
 * itself, and then it cannot turn its cancellation into a request. */
static inline bool ms__stop_requested(ms_stop_token token) {
    const ms_stop_source *source = token.private_source;
    return source && (LOAD(&source->private_requested) ||
                      (source->private_scope && ms__scope_cancelled(source->private_scope)));
}

typedef struct ms_private_stop_node stop_node;

/* What many nodes have in common. `notify` gets the node. */
typedef struct ms_private_stop_listener {
    ms_action_fn notify;
} stop_listener;

/* As ms_stop_register(), but if a stop has been requested it only returns false. */
bool ms__stop_listen(ms_stop_token token, stop_node *node, const stop_listener *listener);

/* As ms_stop_deregister(), whatever ms__stop_listen() returned. */
void ms__stop_unlisten(ms_stop_token token, stop_node *node);

#endif
