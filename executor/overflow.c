#include "executor/overflow.h"

#include "executor/diagnostics.h"
#include "executor/worker.h"
#include "lib/escape.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static _Thread_local stack_t previous_signal_stack;

static void describe_overflow(const struct fiber *fiber) {
    /* snprintf allocates nothing and takes no lock for these conversions. */
    char name[129];
    ms__escape(name, sizeof name, fiber->name ? fiber->name : "", ESCAPE_QUOTED);
    char text[256];
    (void)snprintf(text, sizeof text,
                   "stack overflow in task %ju \"%s\": its stack is %zu KiB (%zu bytes)",
                   (uintmax_t)fiber->id, name,
                   fiber->runtime->stack_classes[fiber->stack_class].stacks.size >> 10,
                   fiber->runtime->stack_classes[fiber->stack_class].stacks.size);
    char line[sizeof text * ESCAPE_GROWTH + 16];
    const size_t length = ms__make_line(line, text);
    line[length] = '\n';
    const ssize_t written = write(STDERR_FILENO, line, length + 1);
    (void)written;
}

static void on_segv(int number, siginfo_t *information, void *context) {
    (void)context;
    struct strand *strand = ms__running;
    if (strand && information->si_code > 0) {
        const struct fiber *fiber = ms__fiber_of(strand);
        const uintptr_t depth =
            (uintptr_t)fiber->stack.bottom - 1 - (uintptr_t)information->si_addr;
        if (depth < STACK_GUARD_SIZE) describe_overflow(fiber);
    }
    /* The action is the default again. A fault repeats on return, with its registers for the core
     * file; a signal that was sent does not. */
    (void)signal(number, SIG_DFL);
    if (information->si_code <= 0) (void)raise(number);
}

void ms__overflow_watch(void) {
    struct sigaction action;
    if (sigaction(SIGSEGV, NULL, &action) != 0 || action.sa_handler != SIG_DFL) return;
    action = (struct sigaction){.sa_sigaction = on_segv, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGSEGV, &action, NULL);
}

bool ms__overflow_prepare(struct worker *worker) {
    if (!worker->signal_stack) worker->signal_stack = malloc(SIGNAL_STACK_SIZE);
    return worker->signal_stack;
}

void ms__overflow_enter_thread(struct worker *worker) {
    const stack_t stack = {.ss_sp = worker->signal_stack, .ss_size = SIGNAL_STACK_SIZE};
    sigaltstack(&stack, &previous_signal_stack);
}

/* AddressSanitizer unmaps whichever signal stack it finds when a thread ends. */
void ms__overflow_leave_thread(void) {
    sigaltstack(&previous_signal_stack, NULL);
}
