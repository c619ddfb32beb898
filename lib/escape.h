/* Makes any bytes valid UTF-8 that cannot break out of its place in some output. */
#ifndef MS_LIB_ESCAPE_H
#define MS_LIB_ESCAPE_H

#include <stddef.h>
#include <stdio.h>

enum dialect {
    /* A line of a log. A control character or an invalid byte becomes \n or \xNN. Backslashes stay,
     * so text that is escaped already passes unchanged. */
    ESCAPE_LINE,
    ESCAPE_QUOTED, /* the same between quotes, so quotes and backslashes are escaped too */
    ESCAPE_JSON,   /* inside a string. An invalid byte becomes U+FFFD */
    /* Inside a Prometheus label's value, which has no escape for a control character but the
     * newline. The others become U+FFFD, as an invalid byte does. */
    ESCAPE_LABEL,
};

/* The most bytes that one byte becomes in a line or between quotes. */
enum { ESCAPE_GROWTH = 4 };

/* Writes as many whole characters as fit in `size` bytes, and a terminator, whose address it
 * returns. It is safe in a signal handler. */
char *ms__escape(char *escaped, size_t size, const char *text, enum dialect dialect);

void ms__write_escaped(FILE *stream, const char *text, enum dialect dialect);

/* Copies as many whole characters as fit in `size` bytes, and a terminator. */
void ms__copy_characters(char *copy, size_t size, const char *text);

#endif
