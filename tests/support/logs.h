/* The running test's events and captured diagnostics. Any thread may write and read them. */
#ifndef MS_TESTS_LOGS_H
#define MS_TESTS_LOGS_H

#include <mstasks/types.h>

MS_PRINTF(1, 2) void log_event(const char *format, ...);
/* log_event() as an action, for MS_DEFER. */
void log_text(void *text);
/* The events so far, with spaces between them. Valid until the next call. */
const char *events(void);
bool has_event(const char *part);

/* The `diagnostics` option of test runtimes. A line that no diagnostics_with() matches fails the
 * test. */
void capture_diagnostic(const char *line, void *arg);
/* How many lines contain `part`. */
size_t diagnostics_with(const char *part);

bool has_unread_diagnostics(void);
void print_diagnostics(void);
void reset_logs(void);

#endif
