#include "lib/cpus.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MOST_KERNEL_CPUS = 8192 };

static bool lists_cpu(char *comma_separated) {
    for (const char *word; (word = strsep(&comma_separated, ","));) {
        if (strcmp(word, "cpu") == 0) return true;
    }
    return false;
}

/* The number in a file's `field`th word, or 0 where it is missing or a word such as "max". */
static long long read_number(const char *folder, const char *name, int field) {
    char *path;
    if (asprintf(&path, "%s/%s", folder, name) < 0) return 0;
    FILE *file = fopen(path, "re");
    free(path);
    if (!file) return 0;
    char words[2][24] = {"", ""};
    const int count = fscanf(file, "%23s %23s", words[0], words[1]);
    (void)fclose(file);
    return field < count ? strtoll(words[field], NULL, 10) : 0;
}

static unsigned quota_of(const char *folder, bool unified) {
    const long long quota = read_number(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    const long long period =
        read_number(folder, unified ? "cpu.max" : "cpu.cfs_period_us", unified);
    if (quota <= 0 || period <= 0) return UINT_MAX;
    return (unsigned)MIN((quota - 1) / period + 1, UINT_MAX);
}

/* `mount` shows the hierarchy from `root` down. Walks from `group` up to there. */
static unsigned quota_under(const char *mount, const char *root, const char *group, bool unified) {
    const size_t hidden = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(group, root, hidden) != 0 || (group[hidden] && group[hidden] != '/'))
        return UINT_MAX;
    /* A group outside the cgroup namespace is shown as a path that climbs out of it. */
    const char *below = group + hidden;
    if (strncmp(below, "/..", 3) == 0 && (below[3] == '/' || !below[3])) return UINT_MAX;
    char *folder;
    if (asprintf(&folder, "%s%s/", mount, below) < 0) return UINT_MAX;
    unsigned tightest = UINT_MAX;
    for (char *slash; (slash = strrchr(folder + strlen(mount), '/'));) {
        *slash = '\0';
        const unsigned quota = quota_of(folder, unified);
        tightest = MIN(tightest, quota);
    }
    free(folder);
    return tightest;
}

/* The next word of a mountinfo line, with its octal escapes undone in place. */
static char *next_word(char **rest) {
    char *word = strsep(rest, " \n");
    if (!word) return NULL;
    char *to = word;
    for (const char *from = word; *from; to++) {
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 4;
        } else {
            *to = *from++;
        }
    }
    *to = '\0';
    return word;
}

struct search {
    const char *mountinfo_file;
    const char *group;
    bool unified;
};

static unsigned tightest_line(const char *path, unsigned (*quota_for)(char *, struct search),
                              struct search search) {
    FILE *file = fopen(path, "re");
    if (!file) return UINT_MAX;
    unsigned tightest = UINT_MAX;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        const unsigned quota = quota_for(line, search);
        tightest = MIN(tightest, quota);
    }
    free(line);
    (void)fclose(file);
    return tightest;
}

/* "id parent device root mount options [tags] - type source superblock-options" */
static unsigned quota_for_mount(char *line, struct search search) {
    char *rest = strstr(line, " - ");
    if (!rest) return UINT_MAX;
    *rest = '\0';
    rest += strlen(" - ");
    for (int skipped = 0; skipped < 3; skipped++) next_word(&line);
    const char *root = next_word(&line);
    const char *mount = next_word(&line);
    const char *type = next_word(&rest);
    next_word(&rest);
    if (!root || !mount || !type || strcmp(type, search.unified ? "cgroup2" : "cgroup") != 0 ||
        !(search.unified || lists_cpu(next_word(&rest)))) {
        return UINT_MAX;
    }
    return quota_under(mount, root, search.group, search.unified);
}

/* "id:controllers:path", where version 2 lists no controllers. */
static unsigned quota_for_hierarchy(char *line, struct search search) {
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    search.group = strsep(&line, "\n");
    if (!controllers || !search.group) return UINT_MAX;
    search.unified = *controllers == '\0';
    if (!search.unified && !lists_cpu(controllers)) return UINT_MAX;
    return tightest_line(search.mountinfo_file, quota_for_mount, search);
}

unsigned ms__cgroup_cpus(const char *cgroup_file, const char *mountinfo_file) {
    const struct search search = {.mountinfo_file = mountinfo_file};
    return tightest_line(cgroup_file, quota_for_hierarchy, search);
}

unsigned ms__usable_cpus(void) {
    cpu_set_t mask[MOST_KERNEL_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof mask, mask) != 0) return 1;
    const unsigned allowed = (unsigned)CPU_COUNT_S(sizeof mask, mask);
    const unsigned quota = ms__cgroup_cpus("/proc/self/cgroup", "/proc/self/mountinfo");
    return MIN(allowed, quota);
}
