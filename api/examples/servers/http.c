#include "api/examples/servers/http.h"

#include <string.h>

void http_stream_init(struct http_stream *stream, ms_socket *socket) {
    stream->socket = socket;
    stream->next = stream->end = 0;
}

/* Some clients send an empty line after a body, and it begins no message. */
bool http_has_input(struct http_stream *stream) {
    for (; stream->next < stream->end; stream->next++) {
        if (stream->input[stream->next] != '\r' && stream->input[stream->next] != '\n') return true;
    }
    return false;
}

int http_fill(struct http_stream *stream, ms_duration timeout) {
    if (stream->next < stream->end) return MS_OK;
    stream->next = 0;
    return ms_recv(stream->socket, stream->input, sizeof stream->input, timeout, &stream->end);
}

static bool append(char *buffer, size_t *used, size_t capacity, const char *bytes, size_t size) {
    if (size > capacity - *used) return false;
    memcpy(buffer + *used, bytes, size);
    *used += size;
    return true;
}

bool http_append(struct http_message *message, const char *bytes, size_t size) {
    return append(message->body, &message->body_size, sizeof message->body, bytes, size);
}

static int on_target(http_parser *parser, const char *bytes, size_t size) {
    struct http_message *message = parser->data;
    return !append(message->target, &message->target_size, sizeof message->target, bytes, size);
}

static int on_head(http_parser *parser) {
    struct http_message *message = parser->data;
    message->method = parser->method;
    message->status = parser->status_code;
    /* After an upgrade that is ignored, there is no telling what the client will send. */
    message->keep_alive = http_should_keep_alive(parser) && !parser->upgrade;
    const bool has_length = parser->flags & F_CONTENTLENGTH;
    return has_length && parser->content_length > sizeof message->body ? -1 : 0;
}

static int on_body(http_parser *parser, const char *bytes, size_t size) {
    return !http_append(parser->data, bytes, size);
}

static int on_end(http_parser *parser) {
    http_parser_pause(parser, true); /* or it would run on into a pipelined request */
    return 0;
}

static int verdict(enum http_errno error) {
    switch (error) {
    case HPE_PAUSED: return MS_OK;
    case HPE_CB_url: return HTTP_STATUS_URI_TOO_LONG;
    case HPE_HEADER_OVERFLOW: return HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE;
    case HPE_CB_headers_complete:
    case HPE_CB_body: return HTTP_STATUS_PAYLOAD_TOO_LARGE;
    default: return HTTP_STATUS_BAD_REQUEST;
    }
}

int http_read(struct http_stream *stream, enum http_parser_type type,
              struct http_message *message) {
    static const http_parser_settings callbacks = {.on_url = on_target,
                                                   .on_headers_complete = on_head,
                                                   .on_body = on_body,
                                                   .on_message_complete = on_end};
    http_parser parser = {.data = message};
    http_parser_init(&parser, type);
    message->method = HTTP_GET;
    message->target_size = message->body_size = 0;
    for (;;) {
        const int code = http_fill(stream, MS_FOREVER);
        if (code != MS_OK && code != MS_END_OF_STREAM) return code;
        /* No bytes tell the parser of the end of the stream, which may end a response. */
        stream->next += http_parser_execute(&parser, &callbacks, stream->input + stream->next,
                                            stream->end - stream->next);
        if (HTTP_PARSER_ERRNO(&parser) != HPE_OK) return verdict(HTTP_PARSER_ERRNO(&parser));
        if (code == MS_END_OF_STREAM) return HTTP_STATUS_BAD_REQUEST;
    }
}

bool http_path_is(const struct http_message *request, const char *path) {
    struct http_parser_url url;
    http_parser_url_init(&url);
    if (http_parser_parse_url(request->target, request->target_size, false, &url)) return false;
    const size_t size = url.field_data[UF_PATH].len;
    return size == strlen(path) &&
           memcmp(request->target + url.field_data[UF_PATH].off, path, size) == 0;
}

int http_respond(ms_socket *socket, const struct http_message *response, ms_duration timeout) {
    char head[256];
    const int size = snprintf(head, sizeof head,
                              "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\n"
                              "Content-Length: %zu\r\nConnection: %s\r\n\r\n",
                              (int)response->status, http_status_str(response->status),
                              response->body_size, response->keep_alive ? "keep-alive" : "close");
    const struct iovec parts[] = {{head, (size_t)size},
                                  {(void *)response->body, response->body_size}};
    return ms_send_vector(socket, parts, response->method == HTTP_HEAD ? 1 : 2, timeout, NULL);
}

int http_linger(void *arg) {
    struct http_stream *stream = arg;
    int code = ms_socket_shutdown(stream->socket);
    while (code == MS_OK) {
        stream->next = stream->end;
        code = http_fill(stream, MS_FOREVER);
    }
    return code == MS_END_OF_STREAM ? MS_OK : code;
}

int http_get(const char *host, uint16_t port, const char *path, struct http_message *response) {
    char request[HTTP_MOST_TARGET];
    const int size =
        snprintf(request, sizeof request,
                 "GET %s HTTP/1.1\r\nHost: %s:%d\r\nConnection: close\r\n\r\n", path, host, port);
    if ((size_t)size >= sizeof request) return -ENAMETOOLONG;
    ms_socket *socket;
    int code = ms_tcp_connect(host, port, MS_FOREVER, &socket);
    if (code != MS_OK) return code;
    MS_SCOPED(socket);
    struct http_stream stream;
    http_stream_init(&stream, socket);
    code = ms_send_all(socket, request, (size_t)size, MS_FOREVER, NULL);
    return code == MS_OK ? http_read(&stream, HTTP_RESPONSE, response) : code;
}
