/* Name lookup. getaddrinfo() cannot be interrupted, so it runs on the blocking pool and writes only
 * to a record of its own. Whichever of the caller and the pool is second to leave frees that. */
#include "api/net/socket.h"
#include "api/runtime.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>

struct lookup {
    struct errand errand;
    struct lock lock;
    struct strand *caller; /* under `lock`; NULL once either has left */
    int result;
    struct addrinfo *found;
    uint16_t port;
    char host[];
};

static int resolve(const char *host, uint16_t port, int flags, struct addrinfo **found) {
    char service[sizeof "65535"];
    (void)snprintf(service, sizeof service, "%u", port);
    /* Without a type, each address would come once for each. */
    const struct addrinfo hints = {.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    switch (getaddrinfo(host, service, &hints, found)) {
    case 0: return MS_OK;
    case EAI_AGAIN: return -EAGAIN;
    case EAI_MEMORY: return -ENOMEM;
    case EAI_FAIL: return -EIO;
    case EAI_SYSTEM: return errno ? -errno : -EIO;
    default: return -ENXIO;
    }
}

static void free_lookup(struct lookup *lookup) {
    if (lookup->found) freeaddrinfo(lookup->found);
    free(lookup);
}

/* True for the second to leave. The pool wakes the caller as it goes. */
static bool leave(struct lookup *lookup, bool wakes) {
    ms__lock(&lookup->lock);
    struct strand *caller = lookup->caller;
    lookup->caller = NULL;
    if (caller && wakes) ms__wake(caller, MS_OK);
    ms__unlock(&lookup->lock);
    return !caller;
}

static void run_lookup(struct errand *errand) {
    struct lookup *lookup = CONTAINER(errand, struct lookup, errand);
    ms__lock(&lookup->lock);
    const bool is_wanted = lookup->caller;
    ms__unlock(&lookup->lock);
    if (is_wanted) lookup->result = resolve(lookup->host, lookup->port, 0, &lookup->found);
    if (leave(lookup, true)) free_lookup(lookup);
}

static int resolve_on_pool(const char *host, uint16_t port, struct patience *patience,
                           struct addrinfo **found) {
    struct strand *strand = patience->strand;
    ms_runtime *runtime = NULL;
    int error = ms__patience_left(patience).ns ? ms__runtime_resolve(&runtime) : -ETIMEDOUT;
    if (error) return error;
    const size_t size = strlen(host) + 1;
    struct lookup *lookup = malloc(sizeof *lookup + size);
    if (!lookup) return -ENOMEM;
    *lookup = (struct lookup){.errand.run = run_lookup, .caller = strand, .port = port};
    memcpy(lookup->host, host, size);
    ms__virtual_hold(runtime);
    ms__wait_begin(strand, WAIT_CANCELLABLE, patience->where);
    /* If threads of the pool waited for errands that are queued, they could all do so. */
    const bool is_pool_thread = !strand->is_fiber && strand->lender;
    error = ms__errand_submit(runtime, &lookup->errand, !is_pool_thread);
    if (error) {
        lookup->result = error;
        leave(lookup, true);
    }
    const int woken = ms__wait(strand, patience->deadline);
    ms__virtual_release(runtime);
    if (!leave(lookup, false)) return woken;
    error = lookup->result;
    *found = lookup->found;
    free(lookup);
    return error;
}

int ms__lookup(const char *host, uint16_t port, struct patience *patience, ms_address *addresses,
               size_t capacity, size_t *count) {
    if (!*host) return -EINVAL;
    struct addrinfo *found = NULL;
    int error = resolve(host, port, AI_NUMERICHOST, &found);
    if (error == -ENXIO) {
        /* A plain thread that nothing can interrupt needs no other thread. */
        const bool in_place = !patience->strand->scope && patience->timeout.ns == NO_DEADLINE;
        error = in_place ? POOL_IS_BUSY : resolve_on_pool(host, port, patience, &found);
        if (error == POOL_IS_BUSY) error = resolve(host, port, 0, &found);
    }
    if (error) return error;
    *count = 0;
    for (const struct addrinfo *each = found; each && *count < capacity; each = each->ai_next) {
        ms_address *address = &addresses[(*count)++];
        *address = (ms_address){.size = each->ai_addrlen};
        memcpy(&address->storage, each->ai_addr, each->ai_addrlen);
    }
    freeaddrinfo(found);
    return MS_OK;
}

int ms_lookup(const char *host, uint16_t port, ms_duration timeout, ms_address *addresses,
              size_t capacity, size_t *count) {
    if (count) *count = 0;
    if (!host || !addresses || !capacity || !count) return -EINVAL;
    struct patience patience;
    const int error = ms__patience_begin(&patience, timeout, __func__);
    return error ? error : ms__lookup(host, port, &patience, addresses, capacity, count);
}
