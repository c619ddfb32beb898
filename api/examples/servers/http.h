/* HTTP/1.1 messages over a socket, on libhttp-parser. Headers are used for framing and not kept.
 *
 * Put the calls that take no timeout in a scope that has one, so that it covers a whole message
 * however slowly that comes. */
#ifndef EXAMPLES_HTTP_H
#define EXAMPLES_HTTP_H

#include <http_parser.h>
#include <mstasks.h>

enum { HTTP_MOST_TARGET = 1024, HTTP_MOST_BODY = 16 << 10 };

/* Input beyond the end of one message stays here for the next. */
struct http_stream {
    ms_socket *socket;
    size_t next, end;
    char input[4096];
};

struct http_message {
    enum http_method method; /* of a request, as is `target` */
    enum http_status status; /* of a response */
    bool keep_alive;
    size_t target_size, body_size;
    char target[HTTP_MOST_TARGET];
    char body[HTTP_MOST_BODY];
};

void http_stream_init(struct http_stream *stream, ms_socket *socket);

/* Whether the first byte of another message has been received. */
bool http_has_input(struct http_stream *stream);

/* Receives once, unless input is waiting. */
int http_fill(struct http_stream *stream, ms_duration timeout);

/* Returns MS_OK, an error of ms_recv(), or if the message is malformed or too large the positive
 * status that says so. */
int http_read(struct http_stream *stream, enum http_parser_type type, struct http_message *message);

/* Whether the request's path, without its query, is `path`. */
bool http_path_is(const struct http_message *request, const char *path);

/* Adds to the body. False if it does not fit. */
bool http_append(struct http_message *message, const char *bytes, size_t size);

/* Sends a response, without its body if `method` is HEAD. */
int http_respond(ms_socket *socket, const struct http_message *response, ms_duration timeout);

/* An operation on a stream. It ends the sending half, and discards input until the peer closes.
 * Closing with input unread would reset the connection, which can destroy a response that is on its
 * way. */
int http_linger(void *arg);

/* Gets `path` from a server, on a connection of its own. Returns as http_read(). */
int http_get(const char *host, uint16_t port, const char *path, struct http_message *response);

#endif
