/* How many CPUs this process may keep busy. */
#ifndef MS_LIB_CPUS_H
#define MS_LIB_CPUS_H

/* The smaller of the calling thread's affinity mask and the cgroup quota; at least 1. */
unsigned ms__usable_cpus(void);

/* The tightest CPU quota, rounded up, of a process's cgroup and its ancestors, version 1 or 2,
 * given the paths of its `cgroup` and `mountinfo` files. UINT_MAX if there is none. */
unsigned ms__cgroup_cpus(const char *cgroup_file, const char *mountinfo_file);

#endif
