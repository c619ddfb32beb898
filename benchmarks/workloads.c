#include "benchmarks/bench.h"
#include "benchmarks/measure.h"

#include <stdlib.h>
#include <string.h>

/* The sleeping tasks fit under the limit on mappings of kernels before 6.13. */
const struct workload workloads[] = {
    {"spawn", run_spawn, THROUGHPUT, "ns/task", 500000, "start and join children"},
    {"submit", run_submit, THROUGHPUT, "ns/task", 500000, "start from a plain thread"},
    {"fib", run_fib, THROUGHPUT, "ns/spawn", 32, "fork at every call"},
    {"skynet", run_skynet, THROUGHPUT, "ns/task", 1000000, "sum a ten-way tree"},
    {"yield", run_yield, THROUGHPUT, "ns/yield", 10000, "switch among 100 tasks"},
    {"pingpong", run_pingpong, THROUGHPUT, "ns/round trip", 1000000, "two tasks, two channels"},
    {"channel", run_channel, THROUGHPUT, "ns/item", 200000, "8 senders, 8 receivers"},
    {"mutex", run_mutex, THROUGHPUT, "ns/lock", 5000000, "lock and unlock, alone"},
    {"mutex_glibc", run_mutex_glibc, THROUGHPUT, "ns/lock", 5000000, "the same with pthread's"},
    {"crowd", run_crowd, THROUGHPUT, "ns/lock", 500000, "8 tasks, one mutex"},
    {"crowd_glibc", run_crowd_glibc, THROUGHPUT, "ns/lock", 500000, "the same with pthread's"},
    {"echo", run_echo, THROUGHPUT, "ns/round trip", 50000, "100 loopback connections"},
    {"timer_churn", run_timer_churn, THROUGHPUT, "ns/timer", 500000, "arm and cancel timers"},
    {"timer_fire", run_timer_fire, THROUGHPUT, "cpu ns/timer", 500000, "arm and fire timers"},
    {"cancel", run_cancel, THROUGHPUT, "ns/task", 20000, "cancel and join sleepers"},
    {"quicksort", run_quicksort, THROUGHPUT, "ns/key", 1000000, "sort random keys"},
    {"tree_search", run_tree_search, THROUGHPUT, "ns/node", 5000, "count an unbalanced tree"},
    {"tree_groups", run_tree_groups, THROUGHPUT, "ns/node", 5000, "the same, with nested groups"},
    {"timer_late", run_timer_late, LATENCY, "us p99", 10000, "how late a timer runs"},
    {"wake", run_wake, LATENCY, "us p99", 1000, "start on an idle runtime"},
    {"fan_out", run_fan_out, LATENCY, "us p99", 5000, "requests to 8 back ends"},
    {"sleepers", run_sleepers, MEMORY, "bytes/task", 20000, "tasks parked in a sleep"},
    {0},
};

struct figures run_workload(const struct workload *workload, int64_t n, unsigned workers) {
    ms_runtime_options options = MS_RUNTIME_OPTIONS_INIT;
    options.workers = workers;
    const char *backend = getenv("BENCH_IO"); /* NOLINT(concurrency-mt-unsafe): no thread yet */
    if (backend && strcmp(backend, "epoll") == 0) options.io_backend = MS_IO_EPOLL;
    ms_runtime *runtime;
    require(ms_runtime_create(&options, &runtime));
    MS_SCOPED(runtime);
    return workload->run(runtime, n);
}
