#include "executor/diagnostics.h"

#include "lib/escape.h"

#include <errno.h>
#include <stdlib.h>

size_t ms__make_line(char *line, const char *text) {
    char *start = stpcpy(line, "mstasks: ");
    const char *end = ms__escape(start, strlen(text) * ESCAPE_GROWTH + 1, text, ESCAPE_LINE);
    return (size_t)(end - line);
}

static void deliver(ms_runtime *runtime, FILE *stream, const char *line) {
    if (stream || !runtime || !runtime->settings.diagnostics) {
        /* Without the 8 KiB buffer that fprintf puts on the stack for standard error. */
        stream = stream ? stream : stderr;
        flockfile(stream);
        (void)fputs(line, stream);
        (void)fputc('\n', stream);
        funlockfile(stream);
        return;
    }
    pthread_mutex_lock(&runtime->diagnostics_mutex);
    runtime->settings.diagnostics(line, runtime->settings.diagnostics_arg);
    pthread_mutex_unlock(&runtime->diagnostics_mutex);
}

void ms__write_line(ms_runtime *runtime, FILE *stream, const char *text) {
    char *line = text ? malloc(strlen(text) * ESCAPE_GROWTH + 16) : NULL;
    if (line) ms__make_line(line, text);
    deliver(runtime, stream, line ? line : "mstasks: a diagnostic was lost for lack of memory");
    free(line);
}

void ms__diagnose(ms_runtime *runtime, const char *format, ...) {
    const int saved_errno = errno;
    va_list arguments;
    va_start(arguments, format);
    char *text = ms__format(format, arguments);
    va_end(arguments);
    ms__write_line(runtime, NULL, text);
    free(text);
    errno = saved_errno;
}

int ms__flush(FILE *stream) {
    return fflush(stream) || ferror(stream) ? -EIO : MS_OK;
}
