#include "tests/support/check.h"

#include "lib/atomic.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MOST_PRINTED = 20 };

static unsigned failures; /* atomic */

void fail_at(const char *file, int line, const char *format, ...) {
    if (FETCH_ADD(&failures, 1) >= MOST_PRINTED) return;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "%s:%d: %s\n", file, line, text);
}

bool check_order(intmax_t actual, const char *relation, intmax_t bound, const char *file, int line,
                 const char *source) {
    if (actual == bound || relation[0] == (actual < bound ? '<' : '>')) return true;
    fail_at(file, line, "%s is %jd, not %s %jd", source, actual, relation, bound);
    return false;
}

bool check_text(const char *actual, const char *expected, bool whole, const char *file, int line) {
    if (actual && (whole ? strcmp(actual, expected) == 0 : strstr(actual, expected) != NULL)) {
        return true;
    }
    fail_at(file, line, "\"%s\" %s \"%s\"", actual ? actual : "(null)", whole ? "is not" : "lacks",
            expected);
    return false;
}

bool check_failure(const ms_failure *failure, int cause, const char *message, const char *file,
                   int line) {
    return check_true(failure != NULL, file, line, "failure != NULL") &&
           check_order(failure->cause, "==", cause, file, line, "the cause") &&
           check_text(failure->message, message, true, file, line);
}

unsigned take_failures(void) {
    return EXCHANGE(&failures, 0);
}
