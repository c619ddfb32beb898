#include "tests/support/process.h"

#include "tests/support/check.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct text {
    char bytes[4096];
};

/* Empty if the file has gone with its thread. */
static struct text read_text(const char *path) {
    struct text text = {""};
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return text;
    if (read(descriptor, text.bytes, sizeof text.bytes - 1) < 0) text.bytes[0] = '\0';
    close(descriptor);
    return text;
}

static int64_t number_after(const struct text *text, const char *label) {
    const char *place = strstr(text->bytes, label);
    REQUIRE(place != NULL);
    return strtoll(place + strlen(label), NULL, 10);
}

int64_t resident_bytes(void) {
    /* The counters in `status` lag by some pages for each CPU. */
    const struct text text = read_text("/proc/self/smaps_rollup");
    return number_after(&text, "\nAnonymous:") * 1024;
}

int64_t mapped_bytes(void) {
    const struct text text = read_text("/proc/self/status");
    return number_after(&text, "\nVmSize:") * 1024;
}

static glob_t list(const char *pattern) {
    glob_t paths;
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): that is about expanding a tilde */
    REQUIRE(glob(pattern, GLOB_NOSORT, NULL, &paths) == 0);
    return paths;
}

size_t open_descriptors(void) {
    glob_t paths = list("/proc/self/fd/*");
    const size_t count = paths.gl_pathc;
    globfree(&paths);
    return count;
}

struct threads {
    size_t count;
    uint64_t switches;
};

/* pthread_join() returns while the thread is still listed, but after the kernel has flagged it. */
static bool is_exiting(const char *status_path) {
    enum { PF_EXITING = 4, FIELDS_BEFORE_FLAGS = 7 };
    char path[64];
    (void)snprintf(path, sizeof path, "%.*sstat", (int)(strlen(status_path) - strlen("status")),
                   status_path);
    const struct text text = read_text(path);
    const char *field = strrchr(text.bytes, ')');
    for (int i = 0; field && i < FIELDS_BEFORE_FLAGS; i++) field = strchr(field + 1, ' ');
    return !field || (strtoul(field, NULL, 10) & PF_EXITING);
}

static struct threads survey_threads(const char *prefix) {
    struct threads threads = {0};
    glob_t paths = list("/proc/self/task/*/status");
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        const struct text text = read_text(paths.gl_pathv[i]);
        const char *name = strchr(text.bytes, '\t');
        if (!name || strncmp(name + 1, prefix, strlen(prefix)) != 0) continue;
        if (*prefix && is_exiting(paths.gl_pathv[i])) continue;
        threads.count++;
        threads.switches += (uint64_t)(number_after(&text, "\nvoluntary_ctxt_switches:") +
                                       number_after(&text, "\nnonvoluntary_ctxt_switches:"));
    }
    globfree(&paths);
    return threads;
}

size_t threads_named(const char *prefix) {
    return survey_threads(prefix).count;
}

uint64_t library_context_switches(void) {
    return survey_threads("ms-").switches;
}
