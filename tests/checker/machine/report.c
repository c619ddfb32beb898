#include "tests/checker/machine/report.h"

#include "tests/checker/machine/heap.h"
#include "tests/checker/machine/threads.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_PRINTED = 1500, SIGNAL_STACK_SIZE = 256 << 10, SECONDS_FOR_A_BATCH = 60, BATCH = 1024 };

static const struct trial *current;
static struct finding *finding; /* shared with the parent */
static const void *blamed[2];

extern char __executable_start[]; /* from the linker */

const char *name_of(enum verdict verdict) {
    static const char *const names[] = {"sound",     "wrong result",   "deadlock", "livelock",
                                        "data race", "use after free", "crash",    "uncheckable"};
    return names[verdict];
}

bool is_planted(int bug) {
    return current && bug == current->bug;
}

void note_outcome(unsigned outcome) {
    finding->outcomes |= UINT64_C(1) << outcome;
}

void blame(const void *first, const void *second) {
    blamed[0] = first;
    blamed[1] = second;
}

/* Starts a line that the filter in print_schedule() ends with the source position. */
static void print_code(FILE *out, const void *code) {
    fprintf(out, "%tx\t", code ? (const char *)code - 1 - __executable_start : 0);
}

static void print_point(FILE *out, const struct point *point) {
    static const char *const verbs[] = {"loads", "stores", "updates", "calls", "blocks"};
    print_code(out, point->code);
    fprintf(out, "thread %u ", point->thread);
    if (point->kind == BLOCKS) {
        fprintf(out, "GIVES WAY to thread %u\n", point->next);
    } else if (point->next != point->thread) {
        fprintf(out, "IS PREEMPTED by thread %u, with %u stores buffered\n", point->next,
                point->hidden);
    } else {
        fprintf(out, "%-7s %06x: %jx\n", verbs[point->kind],
                (unsigned)((uintptr_t)point->address % HEAP_SIZE), (uintmax_t)point->value);
    }
}

static void print_schedule(void) {
    char command[128];
    snprintf(command, sizeof command, "python3 tests/checker/symbolize.py /proc/%d/exe", getpid());
    FILE *out = popen(command, "w"); /* NOLINT(cert-env33-c): the command is fixed */
    if (!out) return;
    for (unsigned i = 1; i <= path_length && i <= MOST_PRINTED; i++) print_point(out, &path[i]);
    for (unsigned i = 0; i < 2 && blamed[i]; i++) {
        print_code(out, blamed[i]);
        fprintf(out, "the access\n");
    }
    pclose(out);
}

/* Abandons the run. The parent goes on. */
static void conclude(int signal_number) {
    if (signal_number != SIGUSR1) {
        finding->verdict = signal_number == SIGALRM ? UNCHECKABLE : CRASH;
        snprintf(finding->text, sizeof finding->text, "%s in thread %u",
                 signal_number == SIGALRM ? "no step for a minute" : sigdescr_np(signal_number),
                 running);
    }
    if (current->prints_schedule) print_schedule();
    _exit(0);
}

void convict(enum verdict verdict, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding->text, sizeof finding->text, format, arguments);
    va_end(arguments);
    finding->verdict = verdict;
    raise(SIGUSR1); /* leaves a fiber's small stack, and stops a debugger at the fault */
    abort();
}

static void catch_signals(void) {
    static char stack[SIGNAL_STACK_SIZE];
    static const int numbers[] = {SIGUSR1, SIGALRM, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    const struct sigaction action = {.sa_handler = conclude, .sa_flags = SA_ONSTACK};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        sigaction(numbers[i], &action, NULL);
    }
}

/* The bound rises by steps, so that the first failure is one of the simplest. */
static _Noreturn void run_all(void) {
    catch_signals();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    struct bounds bounds = current->bounds;
    for (unsigned bound = 0; bound <= current->bounds.preemptions; bound++) {
        finding->preemptions = bounds.preemptions = bound;
        finding->schedules = 0;
        search_begin(bounds);
        do {
            if (finding->schedules++ % BATCH == 0) alarm(SECONDS_FOR_A_BATCH);
            run_once(current->body);
        } while (search_advance());
    }
    finding->verdict = SOUND;
    finding->text[0] = '\0';
    _exit(0);
}

struct finding explore(const struct trial *trial) {
    struct finding result = {.verdict = UNCHECKABLE, .text = "its process did not finish"};
    finding = mmap(NULL, sizeof result, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (finding == MAP_FAILED) return result;
    *finding = result;
    fflush(stdout);
    const pid_t child = fork();
    if (child == 0) {
        current = trial;
        run_all();
    }
    if (child > 0) waitpid(child, NULL, 0);
    result = *finding;
    munmap(finding, sizeof result);
    return result;
}
