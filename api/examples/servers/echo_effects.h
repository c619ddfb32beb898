/* A TCP echo server made of effects: a connection is one small record, and owns no stack. */
#ifndef EXAMPLES_ECHO_EFFECTS_H
#define EXAMPLES_ECHO_EFFECTS_H

#include <mstasks.h>

enum { ECHO_BUFFER_SIZE = 4096 };

struct echo_settings {
    ms_socket *listener;
    bool once;         /* accept one client, and wait for it to leave */
    ms_duration drain; /* how long clients may stay after an accept has failed */
};

/* An operation on a struct echo_settings, one at a time. It closes the listener, and returns once
 * every client has retired. A cancel stops them all. */
int serve_echo(void *arg);

#endif
