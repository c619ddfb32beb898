#include "api/examples/servers/program.h"

#include <stdlib.h>
#include <string.h>

static const int stop_signals[] = {SIGTERM, SIGINT};
enum { STOP_SIGNALS = sizeof stop_signals / sizeof *stop_signals };

static const char *host = "127.0.0.1";
static long port, wants_epoll;

static const struct flag common_flags[] = {
    {"--port", &port, 0, UINT16_MAX, "where to listen; 0 takes a free port"},
    {"--epoll", &wants_epoll, 0, 1, "never use io_uring"},
    {0},
};

/* What follows `name=` in `word`, or NULL. */
static const char *value_of(const char *word, const char *name) {
    const size_t length = strlen(name);
    return strncmp(word, name, length) == 0 && word[length] == '=' ? word + length + 1 : NULL;
}

static bool set_flag(const struct flag *flags, const char *word) {
    for (const struct flag *flag = flags; flag->name; flag++) {
        const bool is_switch = flag->most == 1 && strcmp(word, flag->name) == 0;
        const char *text = is_switch ? "1" : value_of(word, flag->name);
        if (!text) continue;
        char *end;
        const long value = strtol(text, &end, 10);
        if (end == text || *end || value < flag->least || value > flag->most) return false;
        *flag->value = value;
        return true;
    }
    return false;
}

static void explain(const struct flag *flags) {
    for (const struct flag *flag = flags; flag->name; flag++) {
        fprintf(stderr, "  %-10s %s", flag->name, flag->help);
        if (flag->most > 1) fprintf(stderr, " (=%ld to %ld)", flag->least, flag->most);
        fputc('\n', stderr);
    }
}

static bool read_command_line(int argc, char **argv, const struct flag *flags) {
    for (int i = 1; i < argc; i++) {
        if (value_of(argv[i], "--host")) {
            host = value_of(argv[i], "--host");
        } else if (!set_flag(common_flags, argv[i]) && !set_flag(flags, argv[i])) {
            fprintf(stderr, "%s: bad option %s. The options are:\n", argv[0], argv[i]);
            fprintf(stderr, "  %-10s %s\n", "--host", "where to listen (=127.0.0.1 by default)");
            explain(common_flags);
            explain(flags);
            return false;
        }
    }
    return true;
}

static int listen_and_serve(void *serve) {
    ms_socket *listener;
    int code = ms_tcp_listen(host, (uint16_t)port, &listener);
    if (code != MS_OK) {
        return ms_fail(code, "cannot listen on %s port %ld: %s", host, port, ms_strerror(code));
    }
    MS_SCOPED(listener);
    ms_address address;
    char text[MS_ADDRESS_TEXT_SIZE];
    ms_io_backend backend;
    code = ms_socket_local_address(listener, &address);
    if (code == MS_OK) code = ms_address_format(&address, text, sizeof text);
    if (code == MS_OK) code = ms_runtime_io_backend(NULL, &backend);
    if (code != MS_OK) return code;
    printf("listening on %s with %s\n", text, backend == MS_IO_URING ? "io_uring" : "epoll");
    return (*(ms_operation_fn *)serve)(listener);
}

int run_server(int argc, char **argv, const struct flag *flags, ms_operation_fn serve) {
    if (!read_command_line(argc, argv, flags)) return 2;
    setlinebuf(stdout);
    ms_runtime_options options = MS_RUNTIME_OPTIONS_INIT;
    if (wants_epoll) options.io_backend = MS_IO_EPOLL;
    ms_runtime *runtime = NULL;
    int code = ms_signal_block(stop_signals, STOP_SIGNALS); /* before any thread starts */
    if (code == MS_OK) code = ms_runtime_create(&options, &runtime);
    MS_SCOPED(runtime);
    if (code == MS_OK) code = ms_run(runtime, listen_and_serve, &serve);
    if (code == MS_OK) return 0;
    const ms_failure *failure = ms_last_failure();
    fprintf(stderr, "%s: %s\n", argv[0], failure ? failure->message : ms_strerror(code));
    return 1;
}

static int cancel_at_signal(void *group) {
    int code;
    /* The wait takes a descriptor, and clients may already have the last one. */
    while ((code = ms_signal_wait(stop_signals, STOP_SIGNALS, MS_FOREVER, NULL)) == -EMFILE) {
        if (ms_sleep(ms_millis(10)) != MS_OK) break;
    }
    if (code == MS_OK) ms_group_cancel(group);
    return ms_is_cancelled() ? MS_OK : code;
}

struct work {
    ms_operation_fn operation;
    void *arg;
};

static int race_with_signal(ms_group *group, void *arg) {
    const struct work *work = arg;
    int code = ms_group_try(group, cancel_at_signal, group);
    if (code == MS_OK) code = work->operation(work->arg);
    if (code == MS_OK) ms_group_cancel(group);
    return code;
}

int until_signal(ms_operation_fn operation, void *arg) {
    const int code = ms_with_group(MS_FOREVER, race_with_signal, &(struct work){operation, arg});
    return code == MS_CANCELLED && !ms_is_cancelled() ? MS_OK : code;
}

static void destroy_socket(void *socket) {
    ms_socket_destroy(socket);
}

int accept_into(ms_scheduler *scheduler, ms_socket *listener, ms_operation_fn talk) {
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.release = destroy_socket; /* even if the task faults, or is cancelled before it runs */
    for (;;) {
        ms_socket *socket;
        const int code = ms_accept(listener, MS_FOREVER, &socket);
        if (code != MS_OK) return code;
        if (ms_scheduler_submit(scheduler, &options, talk, socket, NULL) != MS_OK) {
            ms_socket_destroy(socket);
        }
    }
}
