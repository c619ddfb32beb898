/* Echo servers on loopback, and clients that come, go, time out and are cancelled at random. */
#ifndef MS_TESTS_SOAK_TRAFFIC_H
#define MS_TESTS_SOAK_TRAFFIC_H

#include "tests/support/harness.h"

/* Each site may start this many threads beside its workers and its timer thread. */
enum { SPARE_WORKERS = 2, BLOCKING_THREADS = 4 };

/* A runtime and a server that last for the whole soak. */
struct site {
    ms_runtime *runtime;
    ms_scheduler *scheduler;
    ms_socket *listener;
    ms_address address;
    unsigned signals, round_trips; /* atomic */
};

/* It also takes SIGUSR2, which the caller has blocked. */
void open_site(struct site *site, unsigned workers, ms_io_backend backend);
void close_site(struct site *site);

/* Runs some clients as tasks, and one on the calling thread. */
void visit_site(struct site *site, uint64_t seed);
/* Waits until the server has no connection left. */
void await_quiet(struct site *site);

#endif
