/* Lines for the host to log. */
#ifndef MS_EXECUTOR_DIAGNOSTICS_H
#define MS_EXECUTOR_DIAGNOSTICS_H

#include "executor/runtime.h"

#include <stdio.h>

/* Writes one line to the runtime's diagnostics, or to standard error if `runtime` is NULL. */
MS_PRINTF(2, 3) void ms__diagnose(ms_runtime *runtime, const char *format, ...);

/* Writes "mstasks: " and `text`, escaped as ESCAPE_LINE says, and returns the length. `line`
 * has room for four times the text and 16 bytes. It is safe in a signal handler. */
size_t ms__make_line(char *line, const char *text);

/* Writes one line to `stream`, or if that is NULL as ms__diagnose() does. A NULL text says that
 * memory has run out. */
void ms__write_line(ms_runtime *runtime, FILE *stream, const char *text);

/* MS_OK, or -EIO if any write to `stream` has failed. */
int ms__flush(FILE *stream);

#endif
