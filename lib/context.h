/* A suspended flow of control, and the switch between two of them. */
#ifndef MS_LIB_CONTEXT_H
#define MS_LIB_CONTEXT_H

#include "lib/base.h"

#ifdef UNDER_ASAN
#include <sanitizer/common_interface_defs.h>
#endif
#ifdef UNDER_TSAN
#include <sanitizer/tsan_interface.h>
#endif

struct context {
    void *stack_pointer;
#ifdef UNDER_ASAN
    void *fake_stack;
    void *bottom;
    size_t size;
#endif
#ifdef UNDER_TSAN
    void *tsan_fiber;
#endif
};

/* In assembly. `frame` writes below `top` what `swap` restores, and returns the stack pointer. */
void *ms__context_frame(void *top, void (*entry)(void *), void *arg);
void ms__context_swap(void **save, void *restore);

/* In assembly. As backtrace(), if it had been called by the context that is suspended at
 * `stack_pointer`. That context's addresses come after `ms__context_unwinding`. */
int ms__context_unwind(void **addresses, int most, void *stack_pointer);
extern const char ms__context_unwinding[] __attribute__((visibility("hidden")));

/* Makes a context that calls `entry`, which calls ms__context_arrive() first and never returns. */
void ms__context_create(struct context *context, void *bottom, size_t size, void (*entry)(void *),
                        void *arg);

/* Forgets a suspended context. Its frames are not unwound. */
void ms__context_destroy(struct context *context);

/* Makes the context of the calling thread's own stack. */
void ms__context_of_thread(struct context *context);

static inline void ms__context_arrive(struct context *context) {
#ifdef UNDER_ASAN
    __sanitizer_finish_switch_fiber(context->fake_stack, NULL, NULL);
#endif
    (void)context;
}

/* Returns when some thread switches back to `from`. */
static inline void ms__context_switch(struct context *from, struct context *to) {
    void *target = to->stack_pointer;
#ifdef UNDER_ASAN
    __sanitizer_start_switch_fiber(&from->fake_stack, to->bottom, to->size);
#endif
#ifdef UNDER_TSAN
    __tsan_switch_to_fiber(to->tsan_fiber, 0);
#endif
    ms__context_swap(&from->stack_pointer, target);
    ms__context_arrive(from);
}

#endif
