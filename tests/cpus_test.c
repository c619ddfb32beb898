/* The worker count, from mock cgroup files and the affinity mask. */
#include "lib/cpus.h"
#include "tests/support/harness.h"

#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define VERSION_2_MOUNT "30 23 0:26 / v2 rw,nosuid shared:4 - cgroup2 cgroup2 rw\n"
#define VERSION_1_MOUNTS                                                                           \
    "31 23 0:27 / set rw - cgroup cgroup rw,cpuset\n"                                              \
    "32 23 0:28 / v1 rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n"

static void write_file(const char *path, const char *text) {
    char *folder = strdup(path);
    REQUIRE(folder != NULL);
    for (char *slash = folder; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(folder, S_IRWXU);
    }
    free(folder);
    FILE *file = fopen(path, "we");
    REQUIRE(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

/* `files` alternates paths and contents, up to a NULL. Paths are relative to a fresh folder. */
static unsigned cpus_given(const char *cgroup, const char *mountinfo, const char *const *files) {
    char folder[] = P_tmpdir "/mstasks-cpus-XXXXXX";
    char *before = getcwd(NULL, 0);
    REQUIRE(before && mkdtemp(folder) && chdir(folder) == 0);
    write_file("cgroup", cgroup);
    write_file("mountinfo", mountinfo);
    for (; *files; files += 2) write_file(files[0], files[1]);
    const unsigned cpus = ms__cgroup_cpus("cgroup", "mountinfo");
    REQUIRE(chdir(before) == 0 && nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
    free(before);
    return cpus;
}

#define CPUS(cgroup, mountinfo, ...)                                                               \
    cpus_given(cgroup, mountinfo, (const char *[]){__VA_ARGS__, NULL})

static unsigned cpus_for_limit(const char *limit) {
    return CPUS("0::/a\n", VERSION_2_MOUNT, "v2/a/cpu.max", limit);
}

TEST(a_quota_rounds_up_to_whole_cpus) {
    CHECK_EQ(cpus_for_limit("300000 100000\n"), 3);
    CHECK_EQ(cpus_for_limit("300001 100000\n"), 4);
    CHECK_EQ(cpus_for_limit("1000 100000\n"), 1);
}

TEST(no_quota_or_a_malformed_one_is_no_limit) {
    const char *const limits[] = {
        "max 100000\n", "", "5", "5 0\n", "-1 100\n", "words only\n", "99999999999999999999 1\n"};
    for (size_t i = 0; i < COUNT_OF(limits); i++) CHECK_EQ(cpus_for_limit(limits[i]), UINT_MAX);
}

TEST(the_tightest_quota_of_the_cgroup_and_its_ancestors_counts) {
    CHECK_EQ(CPUS("0::/a/b/c\n", VERSION_2_MOUNT, "v2/a/cpu.max", "200 100", "v2/a/b/cpu.max",
                  "max 100", "v2/a/b/c/cpu.max", "800 100", "v2/other/cpu.max", "100 100"),
             2);
}

TEST(a_container_finds_its_quota_at_the_mount_point) {
    CHECK_EQ(CPUS("0::/\n", VERSION_2_MOUNT, "v2/cpu.max", "500 100"), 5);
    const char *subtree = "30 23 0:26 /pods/one v2 rw - cgroup2 cgroup2 rw\n";
    CHECK_EQ(CPUS("0::/pods/one/app\n", subtree, "v2/app/cpu.max", "300 100"), 3);
    CHECK_EQ(CPUS("0::/pods/one-more\n", subtree, "v2/cpu.max", "300 100"), UINT_MAX);
}

TEST(the_root_of_a_cgroup_namespace_does_not_limit_a_process_outside_it) {
    CHECK_EQ(CPUS("0::/../other\n", VERSION_2_MOUNT, "v2/cpu.max", "100 100"), UINT_MAX);
    CHECK_EQ(CPUS("0::/..\n", VERSION_2_MOUNT, "v2/cpu.max", "100 100"), UINT_MAX);
    CHECK_EQ(CPUS("0::/..inside\n", VERSION_2_MOUNT, "v2/cpu.max", "100 100"), 1);
}

TEST(version_1_reads_the_cpu_controller_and_not_cpuset) {
    CHECK_EQ(CPUS("3:cpuset:/a\n2:cpu,cpuacct:/a\n0::/\n", VERSION_1_MOUNTS VERSION_2_MOUNT,
                  "set/a/cpu.cfs_quota_us", "100", "set/a/cpu.cfs_period_us", "100",
                  "v1/a/cpu.cfs_quota_us", "600\n", "v1/a/cpu.cfs_period_us", "100\n",
                  "v1/cpu.cfs_quota_us", "-1\n", "v1/cpu.cfs_period_us", "100\n"),
             6);
}

TEST(paths_may_have_spaces_and_colons) {
    CHECK_EQ(CPUS("0::/a:b c\n", "30 23 0:26 / my\\040groups rw - cgroup2 none rw\n",
                  "my groups/a:b c/cpu.max", "700 100"),
             7);
}

TEST(missing_or_malformed_tables_are_no_limit) {
    CHECK_EQ(ms__cgroup_cpus("no-such-file", "no-such-file"), UINT_MAX);
    CHECK_EQ(CPUS("\n0\n0:\n", VERSION_2_MOUNT, "v2/cpu.max", "100 100"), UINT_MAX);
    CHECK_EQ(CPUS("0::/\n1:cpu:/\n", "\n - \n1 2 - cgroup2\n1 2 3 / v2 rw - cgroup", "v2/cpu.max",
                  "100 100"),
             UINT_MAX);
}

static unsigned default_workers(void) {
    const ms_runtime_options options = test_options(0);
    start_test_runtime(&options);
    const unsigned workers = ms_runtime_workers(test_runtime);
    stop_test_runtime();
    return workers;
}

TEST(the_worker_count_follows_the_affinity_mask) {
    cpu_set_t allowed;
    cpu_set_t some = {0};
    REQUIRE_OK(sched_getaffinity(0, sizeof allowed, &allowed));
    const unsigned quota = ms__cgroup_cpus("/proc/self/cgroup", "/proc/self/mountinfo");
    for (unsigned cpu = 0, count = 0; cpu < CPU_SETSIZE && count < 4; cpu++) {
        if (!CPU_ISSET(cpu, &allowed)) continue;
        CPU_SET(cpu, &some);
        count++;
        REQUIRE_OK(sched_setaffinity(0, sizeof some, &some));
        CHECK_EQ(default_workers(), MIN(count, quota));
    }
    REQUIRE_OK(sched_setaffinity(0, sizeof allowed, &allowed));
}
