/* The command for echo_effects.c. Try it with `nc 127.0.0.1 PORT`. */
#include "api/examples/servers/echo_effects.h"
#include "api/examples/servers/program.h"

static long once;

static int serve(void *listener) {
    return until_signal(serve_echo, &(struct echo_settings){listener, once, ms_seconds(5)});
}

int main(int argc, char **argv) {
    const struct flag flags[] = {{"--once", &once, 0, 1, "serve one client, then exit"}, {0}};
    return run_server(argc, argv, flags, serve);
}
