/* The command line, the choice of sizes, and the table or JSON. */
#include "benchmarks/features/feature.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#ifdef SHARED_LIBRARY
#define LIBRARY "shared"
#else
#define LIBRARY "static"
#endif

#define MOST_BYTES (4.0 * 1024 * 1024 * 1024)

/* Below FEWEST_FOR_BYTES items, the runtime's own memory hides theirs. */
enum { MOST_SIZES = 8, FIRST_TRIAL = 10000, FEWEST_FOR_BYTES = 100000 };

static const struct feature *const topics[] = {group_features, scheduler_features, sync_features,
                                               loop_features, NULL};
static const char *const caller_names[CALLERS] = {"task", "threads"};

static struct {
    const char *caller;
    int64_t sizes[MOST_SIZES], size_count, workers, least_ms, most_ms;
    bool json;
} options = {.sizes = {10, 10000, 10000000}, .least_ms = 100, .most_ms = 3000};

static int usage(int status) {
    FILE *stream = status ? stderr : stdout;
    fputs(
        "usage: features [OPTION]... [FEATURE]...\n"
        "  --caller task|threads  from a task, or from 4 plain threads; default: both\n"
        "  --size N               items in a round; repeatable; default: 10 10000 10000000\n"
        "  --workers N            default: one for each CPU\n"
        "  --least-ms N           repeat rounds for this long; default: 100\n"
        "  --most-ms N            shrink a round that would take longer, or 4 GiB; default: 3000\n"
        "  --json                 a line of JSON for each measurement\n"
        "features, and what one item is:\n",
        stream);
    for (const struct feature *const *topic = topics; *topic; topic++) {
        for (const struct feature *each = *topic; each->name; each++) {
            fprintf(stream, "  %-14s %s\n", each->name, each->item);
        }
    }
    return status;
}

/* The largest of 1, 2 and 5 times a power of ten that is at most `most`. */
static int64_t round_down(double most) {
    int64_t power = 1;
    while ((double)power * 10 <= most) power *= 10;
    return power * (most >= 5 * (double)power ? 5 : most >= 2 * (double)power ? 2 : 1);
}

/* Shrinks a cell to what fits, going by single rounds that grow tenfold. False if one failed. */
static bool fit(struct cell *cell) {
    for (int64_t n = FIRST_TRIAL; n < cell->n; n *= 10) {
        struct cell trial = *cell;
        trial.n = n;
        trial.least_ns = 0;
        const int64_t start = now();
        if (!in_child(measure_cell, &trial, sizeof trial)) return false;
        const double in_time = (double)n * (double)options.most_ms * 1e6 / (double)(now() - start);
        const double most = MIN(in_time, MOST_BYTES / MAX(trial.bytes, 1));
        if (most < (double)MIN(10 * n, cell->n)) cell->n = MAX(round_down(most), FIRST_TRIAL);
    }
    return true;
}

static double cost_of(const struct cell *cell) {
    return cell->feature->waits ? cell->cpu_ns : cell->wall_ns;
}

static void print_json(const struct cell *cell, int64_t size) {
    printf("{\"feature\":\"%s\",\"item\":\"%s\",\"library\":\"" LIBRARY "\",\"caller\":\"%s\","
           "\"workers\":%u,\"size\":%" PRId64 ",\"n\":%" PRId64 ",\"rounds\":%" PRId64 ","
           "\"value\":%.2f,\"unit\":\"%s\",\"wall_ns\":%.2f,\"cpu_ns\":%.2f",
           cell->feature->name, cell->feature->item, caller_names[cell->caller], cell->workers,
           size, cell->n, cell->rounds, cost_of(cell), cell->feature->waits ? "cpu ns" : "ns",
           cell->wall_ns, cell->cpu_ns);
    if (cell->n >= FEWEST_FOR_BYTES) printf(",\"bytes\":%.1f", MAX(cell->bytes, 0));
    puts("}");
}

static void print_cost(const struct cell *cell, int64_t size) {
    char note[32] = "";
    if (cell->n < size) {
        const bool millions = cell->n >= 1000000;
        snprintf(note, sizeof note, "@%" PRId64 "%c", cell->n / (millions ? 1000000 : 1000),
                 millions ? 'M' : 'k');
    }
    printf(" %9.1f %-5s", cost_of(cell), note);
}

static void print_heading(void) {
    printf("Nanoseconds for each item, through the " LIBRARY " library. * is CPU time.\n"
           "@2M: measured at that size, since the full one needs over %" PRId64 " ms or 4 GiB.\n"
           "Bytes are the peak for each item, at the last size.\n\n%-15s %-7s",
           options.most_ms, "feature", "caller");
    for (int i = 0; i < options.size_count; i++) printf(" %9" PRId64 "      ", options.sizes[i]);
    puts(" bytes  item");
}

/* False if a measurement failed. */
static bool run_row(const struct feature *feature, enum caller caller) {
    if (!options.json) {
        printf("%-13s %c %-7s", feature->name, feature->waits ? '*' : ' ', caller_names[caller]);
    }
    struct cell cell = {0};
    for (int i = 0; i < options.size_count; i++) {
        cell = (struct cell){feature, caller, options.sizes[i], (unsigned)options.workers,
                             .least_ns = options.least_ms * MILLISECOND};
        if (!fit(&cell) || !in_child(measure_cell, &cell, sizeof cell)) {
            fprintf(options.json ? stderr : stdout, " FAILED: %s, %s, %" PRId64 "\n", feature->name,
                    caller_names[caller], cell.n);
            return false;
        }
        (options.json ? print_json : print_cost)(&cell, options.sizes[i]);
    }
    if (options.json) return true;
    char bytes[32] = "-";
    if (cell.n >= FEWEST_FOR_BYTES) snprintf(bytes, sizeof bytes, "%.0f", MAX(cell.bytes, 0));
    printf(" %5s  %s\n", bytes, caller == FROM_TASK || options.caller ? feature->item : "");
    return true;
}

static bool run_feature(const struct feature *feature) {
    bool succeeded = true;
    for (enum caller caller = 0; caller < CALLERS; caller++) {
        if (options.caller && strcmp(options.caller, caller_names[caller]) != 0) continue;
        if (caller == FROM_THREADS && feature->takes_no_runtime && options.workers) {
            fprintf(stderr, "%s from threads is left out: it uses the default runtime's workers\n",
                    feature->name);
        } else if (!run_row(feature, caller)) {
            succeeded = false;
        }
    }
    return succeeded;
}

static const struct feature *find_feature(const char *name) {
    for (const struct feature *const *topic = topics; *topic; topic++) {
        for (const struct feature *each = *topic; each->name; each++) {
            if (strcmp(each->name, name) == 0) return each;
        }
    }
    return NULL;
}

/* False if it is unknown or its value is bad. */
static bool set_option(int option, const char *value) {
    switch (option) {
    case 'c':
        options.caller = value;
        return !strcmp(value, caller_names[FROM_TASK]) ||
               !strcmp(value, caller_names[FROM_THREADS]);
    case 's':
        return options.size_count < MOST_SIZES &&
               (options.sizes[options.size_count++] = parse_count(value, INT32_MAX));
    case 'w': return (options.workers = parse_count(value, MS_MAX_WORKERS));
    case 'l': return (options.least_ms = parse_count(value, 10000));
    case 'm': return (options.most_ms = parse_count(value, INT32_MAX));
    case 'j': return (options.json = true);
    default: return false;
    }
}

int main(int argc, char **argv) {
    static const struct option known[] = {
        {"caller", required_argument, NULL, 'c'},  {"size", required_argument, NULL, 's'},
        {"workers", required_argument, NULL, 'w'}, {"least-ms", required_argument, NULL, 'l'},
        {"most-ms", required_argument, NULL, 'm'}, {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},          {0},
    };
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): this process starts no thread */
    for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        if (option == 'h') return usage(EXIT_SUCCESS);
        if (!set_option(option, optarg)) return usage(EXIT_USAGE);
    }
    if (!options.size_count) options.size_count = 3;
    char **names = argv + optind;
    for (char **name = names; *name; name++) {
        if (!find_feature(*name)) return usage(EXIT_NO_SUCH_WORKLOAD);
    }

    if (!options.json) print_heading();
    bool succeeded = true;
    for (char **name = names; *name; name++) succeeded &= run_feature(find_feature(*name));
    for (const struct feature *const *topic = topics; *topic && !*names; topic++) {
        for (const struct feature *each = *topic; each->name; each++) {
            succeeded &= run_feature(each);
        }
    }
    return succeeded ? EXIT_SUCCESS : EXIT_WRONG_RESULT;
}
