#include "tests/support/logs.h"

#include "tests/support/check.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EVENTS_SIZE = 8192 };

struct diagnostic {
    struct diagnostic *next;
    bool read;
    char line[];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static char event_text[EVENTS_SIZE];
static struct diagnostic *diagnostics, **diagnostics_end = &diagnostics;

void log_event(const char *format, ...) {
    pthread_mutex_lock(&mutex);
    size_t used = strlen(event_text);
    if (used) event_text[used++] = ' ';
    va_list arguments;
    va_start(arguments, format);
    used += (size_t)vsnprintf(event_text + used, EVENTS_SIZE - used, format, arguments);
    va_end(arguments);
    REQUIRE(used + 1 < EVENTS_SIZE);
    pthread_mutex_unlock(&mutex);
}

void log_text(void *text) {
    log_event("%s", (const char *)text);
}

const char *events(void) {
    static char copy[EVENTS_SIZE];
    pthread_mutex_lock(&mutex);
    memcpy(copy, event_text, EVENTS_SIZE);
    pthread_mutex_unlock(&mutex);
    return copy;
}

bool has_event(const char *part) {
    pthread_mutex_lock(&mutex);
    const bool found = strstr(event_text, part) != NULL;
    pthread_mutex_unlock(&mutex);
    return found;
}

void capture_diagnostic(const char *line, void *arg) {
    (void)arg;
    const size_t size = strlen(line) + 1;
    struct diagnostic *entry = calloc(1, sizeof *entry + size);
    REQUIRE(entry != NULL);
    memcpy(entry->line, line, size);
    pthread_mutex_lock(&mutex);
    *diagnostics_end = entry;
    diagnostics_end = &entry->next;
    pthread_mutex_unlock(&mutex);
}

size_t diagnostics_with(const char *part) {
    size_t count = 0;
    pthread_mutex_lock(&mutex);
    for (struct diagnostic *entry = diagnostics; entry; entry = entry->next) {
        if (!strstr(entry->line, part)) continue;
        entry->read = true;
        count++;
    }
    pthread_mutex_unlock(&mutex);
    return count;
}

bool has_unread_diagnostics(void) {
    bool unread = false;
    pthread_mutex_lock(&mutex);
    for (struct diagnostic *entry = diagnostics; entry; entry = entry->next) unread |= !entry->read;
    pthread_mutex_unlock(&mutex);
    return unread;
}

void print_diagnostics(void) {
    pthread_mutex_lock(&mutex);
    for (struct diagnostic *entry = diagnostics; entry; entry = entry->next) {
        (void)fprintf(stderr, "Diagnostic: %s\n", entry->line);
    }
    pthread_mutex_unlock(&mutex);
}

void reset_logs(void) {
    pthread_mutex_lock(&mutex);
    event_text[0] = '\0';
    for (struct diagnostic *next; diagnostics; diagnostics = next) {
        next = diagnostics->next;
        free(diagnostics);
    }
    diagnostics_end = &diagnostics;
    pthread_mutex_unlock(&mutex);
}
