/* The command line, and the line of JSON that `compare` reads. */
#include "benchmarks/measure.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static int usage(int status) {
    fputs("usage: bench                     run every workload and print a table\n"
          "       bench WORKLOAD N THREADS  run one and print a line of JSON\n"
          "workloads:",
          stderr);
    for (const struct workload *each = workloads; each->name; each++) {
        fprintf(stderr, " %s", each->name);
    }
    fputc('\n', stderr);
    return status;
}

static void print_json(const struct workload *workload, int64_t n, unsigned threads,
                       struct figures figures) {
    printf("{\"peer\":\"mstasks\",\"workload\":\"%s\",\"n\":%" PRId64 ",\"threads\":%u,"
           "\"value\":%.2f,\"unit\":\"%s\"",
           workload->name, n, threads, figures.value, workload->unit);
    if (workload->kind == LATENCY) {
        printf(",\"p50\":%.2f,\"p90\":%.2f,\"p999\":%.2f,\"cpu_ms\":%.2f", figures.p50, figures.p90,
               figures.p999, figures.cpu_ms);
    }
    if (workload->kind == MEMORY) {
        printf(",\"cpu_ns\":%.2f,\"page_tables\":%.2f", figures.cpu_ns, figures.page_tables);
    }
    puts("}");
}

int main(int argc, char **argv) {
    if (argc == 1) return print_table();
    if (argc != 4) return usage(EXIT_USAGE);
    const int64_t n = parse_count(argv[2], INT32_MAX);
    const unsigned threads = (unsigned)parse_count(argv[3], MS_MAX_WORKERS);
    if (!n || !threads) return usage(EXIT_USAGE);

    for (const struct workload *each = workloads; each->name; each++) {
        if (strcmp(each->name, argv[1]) != 0) continue;
        print_json(each, n, threads, run_workload(each, n, threads));
        return EXIT_SUCCESS;
    }
    return usage(EXIT_NO_SUCH_WORKLOAD);
}
