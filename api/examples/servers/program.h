/* What the servers in this folder share: a command line, a listener, and stopping on a signal. */
#ifndef EXAMPLES_PROGRAM_H
#define EXAMPLES_PROGRAM_H

#include <mstasks.h>

/* `--name=NUMBER`, or if `most` is 1 just `--name`. `*value` starts as the default. */
struct flag {
    const char *name;
    long *value;
    long least, most;
    const char *help;
};

/* All of main(): reads the command line, listens, prints the address, and runs `serve` as a task
 * with the listener as its argument. `flags` ends with one that has no name. */
int run_server(int argc, char **argv, const struct flag *flags, ms_operation_fn serve);

/* Runs `operation`, and cancels it at SIGTERM or SIGINT, which is a success. */
int until_signal(ms_operation_fn operation, void *arg);

/* Runs `talk` under `scheduler` for each connection, until an error or a cancel. The connection is
 * the argument, and is destroyed afterwards. */
int accept_into(ms_scheduler *scheduler, ms_socket *listener, ms_operation_fn talk);

#endif
