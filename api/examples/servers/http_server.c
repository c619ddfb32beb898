/* An HTTP/1.1 keep-alive server with one task for each connection.
 *
 *     GET /        a greeting
 *     GET /slow    the same after 50 ms
 *     POST /echo   the request's body
 *     GET /page    asks two back ends at once, which can be more copies of this program
 *
 * A request is accepted with its first byte. SIGTERM closes the listener and the idle connections,
 * and gives accepted requests the length of the drain to finish. */
#include "api/examples/servers/http.h"
#include "api/examples/servers/program.h"

#include <stdatomic.h>

enum { DAY_MS = 24 * 60 * 60 * 1000, IDLE_SECONDS = 60, LINGER_SECONDS = 1 };

static long timeout_ms = 5000, drain_ms = 20000, report_ms = 10000, limit = 4096;
static long users_port, orders_port;

static const struct flag flags[] = {
    {"--timeout", &timeout_ms, 1, DAY_MS, "ms for each of reading, handling and answering"},
    {"--drain", &drain_ms, 0, DAY_MS, "ms for requests to finish after SIGTERM"},
    {"--report", &report_ms, 1, DAY_MS, "ms between reports"},
    {"--limit", &limit, 1, 1000000, "requests handled at once; others get 503"},
    {"--users", &users_port, 1, UINT16_MAX, "the port of one back end on 127.0.0.1"},
    {"--orders", &orders_port, 1, UINT16_MAX, "the port of the other"},
    {0},
};

static ms_scheduler *scheduler;
static ms_semaphore *places;
static atomic_bool draining;
static atomic_long connections, accepted, answered;

/* It lives on its task's stack, where the pages that are never touched cost nothing. */
struct connection {
    struct http_stream stream;
    struct http_message request, response;
};

static int reply(struct http_message *response, enum http_status status, const char *text) {
    response->status = status;
    response->body_size = (size_t)snprintf(response->body, sizeof response->body, "%s\n", text);
    return MS_OK;
}

static int refuse(struct http_message *response, enum http_status status) {
    return reply(response, status, http_status_str(status));
}

struct part {
    long port;
    struct http_message response;
};

static int fetch_part(void *arg) {
    struct part *part = arg;
    const int code = http_get("127.0.0.1", (uint16_t)part->port, "/", &part->response);
    if (code < 0) return code;
    return code == MS_OK && part->response.status == HTTP_STATUS_OK ? MS_OK : -EPROTO;
}

static int fetch_parts(ms_group *group, void *arg) {
    struct part *parts = arg;
    const int code = ms_group_try(group, fetch_part, &parts[0]);
    return code == MS_OK ? ms_group_try(group, fetch_part, &parts[1]) : code;
}

/* One back end's failure cancels the other request, and this request's timeout cancels both. */
static int make_page(struct http_message *page) {
    if (!users_port || !orders_port) return refuse(page, HTTP_STATUS_NOT_FOUND);
    struct part parts[2] = {{.port = users_port}, {.port = orders_port}};
    int code = ms_with_group(MS_FOREVER, fetch_parts, parts);
    if (code != MS_OK && ms_is_cancelled()) return MS_CANCELLED;
    for (int i = 0; i < 2 && code == MS_OK; i++) {
        const struct http_message *part = &parts[i].response;
        if (!http_append(page, part->body, part->body_size)) code = -EMSGSIZE;
    }
    return code == MS_OK ? code : refuse(page, HTTP_STATUS_BAD_GATEWAY);
}

static int route(void *arg) {
    const struct http_message *request = &((struct connection *)arg)->request;
    struct http_message *response = &((struct connection *)arg)->response;
    response->status = HTTP_STATUS_OK;
    response->body_size = 0;
    if (request->method == HTTP_POST && http_path_is(request, "/echo")) {
        return http_append(response, request->body, request->body_size) ? MS_OK : -EMSGSIZE;
    }
    if (request->method != HTTP_GET && request->method != HTTP_HEAD) {
        return refuse(response, HTTP_STATUS_NOT_IMPLEMENTED);
    }
    if (http_path_is(request, "/")) return reply(response, HTTP_STATUS_OK, "hello");
    if (http_path_is(request, "/page")) return make_page(response);
    if (!http_path_is(request, "/slow")) return refuse(response, HTTP_STATUS_NOT_FOUND);
    const int code = ms_sleep(ms_millis(50));
    return code == MS_OK ? reply(response, HTTP_STATUS_OK, "hello") : code;
}

/* A place is held only while handling, so a client that is slow to send or to read takes none. */
static int handle(struct connection *connection) {
    struct http_message *response = &connection->response;
    if (ms_semaphore_acquire(places, ms_nanos(0)) != MS_OK) {
        return refuse(response, HTTP_STATUS_SERVICE_UNAVAILABLE);
    }
    MS_DEFER(ms_semaphore_release, places);
    const int code = ms_with_timeout(ms_millis(timeout_ms), route, connection);
    if (code == MS_OK || code == MS_CANCELLED) return code;
    return refuse(response, code == MS_TIMEOUT ? HTTP_STATUS_GATEWAY_TIMEOUT
                                               : HTTP_STATUS_INTERNAL_SERVER_ERROR);
}

static int read_request(void *arg) {
    struct connection *connection = arg;
    return http_read(&connection->stream, HTTP_REQUEST, &connection->request);
}

static int answer_request(struct connection *connection) {
    struct http_message *response = &connection->response;
    int code = ms_with_timeout(ms_millis(timeout_ms), read_request, connection);
    if (code == MS_TIMEOUT) code = HTTP_STATUS_REQUEST_TIMEOUT;
    if (code < 0) return code;
    const bool is_sound = code == MS_OK; /* if not, nobody knows where the next request begins */
    code = is_sound ? handle(connection) : refuse(response, (enum http_status)code);
    if (code != MS_OK) return code;
    response->method = connection->request.method;
    response->keep_alive = is_sound && connection->request.keep_alive && !atomic_load(&draining);
    return http_respond(connection->stream.socket, response, ms_millis(timeout_ms));
}

static int await_input(void *stream) {
    int code = MS_OK;
    while (code == MS_OK && !http_has_input(stream)) code = http_fill(stream, MS_FOREVER);
    return code;
}

static int idle(void *stream) {
    return ms_with_timeout(ms_seconds(IDLE_SECONDS), await_input, stream);
}

/* The drain ends this wait, but a request that has already arrived is still taken. */
static bool await_request(struct http_stream *stream) {
    int code = ms_scheduler_until_drain(scheduler, idle, stream);
    if (code == MS_CLOSED) code = http_fill(stream, ms_nanos(0));
    return code == MS_OK && http_has_input(stream);
}

static void count_out(atomic_long *count) {
    atomic_fetch_sub(count, 1);
}

/* An error would go to the scheduler's reporter, and a client that leaves is not worth a report. */
static int converse(void *socket) {
    atomic_fetch_add(&connections, 1);
    MS_DEFER(count_out, &connections);
    struct connection connection;
    http_stream_init(&connection.stream, socket);
    while (await_request(&connection.stream)) {
        atomic_fetch_add(&accepted, 1);
        if (answer_request(&connection) != MS_OK) break;
        atomic_fetch_add(&answered, 1);
        if (connection.response.keep_alive) continue;
        const int code =
            ms_with_timeout(ms_seconds(LINGER_SECONDS), http_linger, &connection.stream);
        return code == MS_CANCELLED ? code : MS_OK;
    }
    return MS_OK;
}

static int print_counts(void *label) {
    printf("%s: %ld connections, %ld accepted, %ld answered\n", (const char *)label,
           atomic_load(&connections), atomic_load(&accepted), atomic_load(&answered));
    return MS_OK;
}

/* Standard output may be a full pipe, which must not hold a worker. */
static int report(void *label) {
    return ms_blocking(print_counts, label);
}

static int accept_all(void *listener) {
    return accept_into(scheduler, listener, converse);
}

static int serve(void *listener) {
    int code = ms_semaphore_create((size_t)limit, &places);
    if (code != MS_OK) return code;
    MS_SCOPED(places);
    ms_scheduler_options options = MS_SCHEDULER_OPTIONS_INIT;
    options.drain = ms_millis(drain_ms);
    code = ms_scheduler_open(NULL, &options, &scheduler);
    if (code != MS_OK) return code;
    MS_SCOPED(scheduler);

    code = ms_scheduler_every(scheduler, ms_millis(report_ms), report, "serving", NULL);
    if (code == MS_OK) code = until_signal(accept_all, listener);
    atomic_store(&draining, true);
    ms_socket_close(listener);
    ms_scheduler_close(scheduler); /* drains, cancels what is left, and joins */
    print_counts("stopped");
    return code;
}

int main(int argc, char **argv) {
    return run_server(argc, argv, flags, serve);
}
