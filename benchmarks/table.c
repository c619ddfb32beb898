/* Every workload at a modest size, as a table for people. */
#include "benchmarks/bench.h"
#include "benchmarks/measure.h"

#include <inttypes.h>
#include <stdlib.h>

struct row {
    const struct workload *workload;
    struct figures figures;
    bool succeeded;
};

static void measure_row(void *arg) {
    struct row *row = arg;
    row->figures = run_workload(row->workload, row->workload->modest_n, 0);
}

static void print_figures(const struct workload *workload, struct figures figures) {
    switch (workload->kind) {
    case THROUGHPUT:
        printf("%10.1f %10.1f  %s\n", 1e3 / figures.value, figures.value, workload->unit);
        break;
    case LATENCY:
        printf("%10.0f %10.0f %6.0f %6.0f %7.0f\n", figures.p50, figures.p90, figures.value,
               figures.p999, figures.cpu_ms);
        break;
    case MEMORY: printf("%10.0f %10.0f\n", figures.value, figures.page_tables); break;
    }
}

static void print_section(const struct row *rows, enum kind kind, const char *title,
                          const char *columns) {
    printf("\n%-40s %8s %s\n", title, "n", columns);
    for (const struct workload *each = workloads; each->name; each++, rows++) {
        if (each->kind != kind) continue;
        printf("  %-12s %-25s %8" PRId64 " ", each->name, each->summary, each->modest_n);
        if (rows->succeeded) {
            print_figures(each, rows->figures);
        } else {
            printf("%10s\n", "FAILED");
        }
    }
}

int print_table(void) {
    size_t count = 0;
    while (workloads[count].name) count++;
    struct row *rows = allocate((int64_t)count, sizeof *rows);

    int status = EXIT_SUCCESS;
    for (size_t i = 0; i < count; i++) {
        fprintf(stderr, "[%2zu/%zu] %s\n", i + 1, count, workloads[i].name);
        rows[i].workload = &workloads[i];
        rows[i].succeeded = in_child(measure_row, &rows[i], sizeof *rows);
        if (!rows[i].succeeded) status = EXIT_WRONG_RESULT;
    }

    printf("\nmstasks on %u workers\n", ms_runtime_workers(NULL));
    print_section(rows, THROUGHPUT, "Throughput", " million/s       each");
    print_section(rows, LATENCY, "Latency in microseconds",
                  "       p50        p90    p99  p99.9  CPU ms");
    print_section(rows, MEMORY, "Bytes for each task", "  resident page table");
    free(rows);
    return status;
}
