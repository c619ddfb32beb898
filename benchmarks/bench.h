/* A workload, and the two ways to run one. To add one, write a function in its topic's file and a
 * row in workloads.c. peers/README.md defines the work. */
#ifndef BENCHMARKS_BENCH_H
#define BENCHMARKS_BENCH_H

#include <mstasks.h>

enum { EXIT_WRONG_RESULT = 1, EXIT_USAGE = 2, EXIT_NO_SUCH_WORKLOAD = 3 };

enum kind { THROUGHPUT, LATENCY, MEMORY };

struct figures {
    double value;                  /* in the workload's unit; lower is better */
    double p50, p90, p999, cpu_ms; /* LATENCY: microseconds, and the process's CPU time */
    double cpu_ns, page_tables;    /* MEMORY: CPU time and bytes for each task */
};

/* Called on a plain thread, once in a process. It exits if its result is wrong. */
typedef struct figures workload_fn(ms_runtime *runtime, int64_t n);

struct workload {
    const char *name;
    workload_fn *run;
    enum kind kind;
    const char *unit;
    int64_t modest_n; /* for the table */
    const char *summary;
};

/* Ends with a row that has no name. */
extern const struct workload workloads[];

workload_fn run_spawn, run_submit, run_yield, run_wake;      /* tasks.c */
workload_fn run_fib, run_skynet;                             /* forks.c */
workload_fn run_timer_churn, run_timer_fire, run_timer_late; /* timers.c */
workload_fn run_sleepers, run_cancel;                        /* sleepers.c */
workload_fn run_pingpong, run_channel;                       /* sync.c */
workload_fn run_echo;                                        /* echo.c */
workload_fn run_mutex, run_mutex_glibc, run_crowd, run_crowd_glibc;
workload_fn run_quicksort, run_fan_out;       /* a file each */
workload_fn run_tree_search, run_tree_groups; /* tree_search.c */

/* Runs a workload on a runtime of its own. 0 workers is the default number. */
struct figures run_workload(const struct workload *workload, int64_t n, unsigned workers);

/* Runs every workload at its modest size and prints the results. Gives the exit status. */
int print_table(void);

#endif
