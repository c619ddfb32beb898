/* Stop sources and their callbacks.
 *
 * The source's lock guards its list and its request. The first requester sets the flag, after which
 * nothing joins the list, and takes the callbacks out one at a time to run each without the lock.
 * So whoever deregisters finds a callback listed, running or finished. It waits for one that
 * another strand is running; the requester never touches a callback once it has called it. */
#include "api/effect/stop.h"

#include "executor/line.h"
#include "executor/unwind.h"

#include <errno.h>

struct ms_private_stop_request {
    struct strand *requester;
    const stop_node *running;
    struct line deregistering;
};

_Static_assert(sizeof(struct lock) == sizeof(uint32_t), "the public header has room for the lock");

static struct lock *lock_of(ms_stop_source *source) {
    return (struct lock *)&source->private_lock;
}

static void insert(ms_stop_source *source, stop_node *node) {
    node->next = source->private_nodes;
    node->link = &source->private_nodes;
    if (node->next) node->next->link = &node->next;
    source->private_nodes = node;
}

static void take_out(stop_node *node) {
    if (node->next) node->next->link = node->link;
    *node->link = node->next;
    node->link = NULL;
}

static void call(ms_action_fn action, void *arg) {
    ms__guard(NULL, "running a stop callback", action, arg);
}

static void call_all(ms_stop_source *source) {
    struct ms_private_stop_request request = {.requester = ms__current()};
    TAILQ_INIT(&request.deregistering);
    source->private_request = &request;
    for (stop_node *node; (node = source->private_nodes);) {
        take_out(node);
        request.running = node;
        ms__unlock(lock_of(source));
        call(node->listener->notify, node);
        ms__lock(lock_of(source));
        for (const struct ticket *ticket; (ticket = ms__line_claim(&request.deregistering));)
            ms__wait_resolve(ticket->strand, MS_OK);
    }
    source->private_request = NULL;
}

bool ms_stop_request(ms_stop_source *source) {
    if (!source) return false;
    ms__lock(lock_of(source));
    const bool first = !EXCHANGE(&source->private_requested, true);
    if (first) call_all(source);
    ms__unlock(lock_of(source));
    return first;
}

bool ms_stop_requested(ms_stop_token token) {
    return ms__stop_requested(token);
}

bool ms__stop_listen(ms_stop_token token, stop_node *node, const stop_listener *listener) {
    *node = (stop_node){.listener = listener};
    ms_stop_source *source = token.private_source;
    if (!source) return true;
    ms__lock(lock_of(source));
    const bool requested = ms__stop_requested(token);
    if (!requested) insert(source, node);
    ms__unlock(lock_of(source));
    return !requested;
}

void ms__stop_unlisten(ms_stop_token token, stop_node *node) {
    ms_stop_source *source = token.private_source;
    if (!source) return;
    ms__lock(lock_of(source));
    if (node->link) take_out(node);
    for (struct ms_private_stop_request *request; (request = source->private_request);) {
        if (request->running != node || request->requester == ms__current()) break;
        ms__line_wait(&request->deregistering, lock_of(source), WAIT_SHIELDED, NO_DEADLINE,
                      "ms_stop_deregister");
    }
    ms__unlock(lock_of(source));
}

static void run_callback(void *node) {
    const ms_stop_callback *callback = CONTAINER(node, ms_stop_callback, private_node);
    callback->private_action(callback->private_arg);
}

int ms_private_stop_register(ms_stop_callback *callback, ms_stop_token token, ms_action_fn action,
                             void *arg) {
    static const stop_listener listener = {run_callback};
    if (!callback) return -EINVAL;
    *callback = (ms_stop_callback){.private_action = action, .private_arg = arg};
    if (!action) return -EINVAL;
    callback->private_source = token.private_source;
    if (ms__stop_listen(token, &callback->private_node, &listener)) return MS_OK;
    callback->private_source = NULL;
    call(action, arg);
    return MS_OK;
}

void ms_stop_deregister(ms_stop_callback *callback) {
    ms_stop_source *source = callback ? LOAD(&callback->private_source) : NULL;
    if (!source) return;
    ms__stop_unlisten(ms_stop_token_of(source), &callback->private_node);
    STORE(&callback->private_source, NULL);
}
