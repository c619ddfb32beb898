/* A suspended flow of control, and the switch between two of them. */
#ifndef MS_LIB_CONTEXT_H
#define MS_LIB_CONTEXT_H

#include "lib/atomic.h"

#include <fpu_control.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#ifdef UNDER_ASAN
#include <sanitizer/common_interface_defs.h>
#endif
#ifdef UNDER_TSAN
#include <sanitizer/tsan_interface.h>
#endif

struct context {
    void *stack_pointer; /* atomic; NULL from when it is switched to until it has been saved */
#ifdef UNDER_ASAN
    void *fake_stack;
    void *bottom;
    size_t size;
#endif
#ifdef UNDER_TSAN
    void *tsan_fiber;
    /* It does not see what assembly stores, so the context that arrives stores that again. */
    void *unpublished;
    struct context *left;
#endif
};

/* In assembly. `frame` writes below `top` what `swap` restores, and returns the stack pointer.
 * `swap` stores to `save`, with release, once it has left that stack. The call that `restore` was
 * saved by then returns `result`. */
void *ms__context_frame(void *top, void (*entry)(void *), void *arg);
int ms__context_swap(void **save, void *restore, int result);
void *ms__context_swap_last(void **save, void *restore, int result);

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
#ifdef UNDER_TSAN
    STORE(&context->left->stack_pointer, context->left->unpublished);
#endif
    (void)context;
}

static inline bool ms__context_is_saved(const struct context *context) {
    return LOAD(&context->stack_pointer);
}

/* The arguments of a swap, which must follow at once. */
struct swap {
    void **save, *restore;
};

static ALWAYS_INLINE struct swap ms__context_depart(struct context *from, struct context *to) {
    struct swap swap = {&from->stack_pointer, LOAD_RELAXED(&to->stack_pointer)};
    STORE_RELAXED(&to->stack_pointer, NULL);
#ifdef UNDER_ASAN
    __sanitizer_start_switch_fiber(&from->fake_stack, to->bottom, to->size);
#endif
#ifdef UNDER_TSAN
    swap.save = &from->unpublished;
    to->left = from;
    __tsan_switch_to_fiber(to->tsan_fiber, 0);
#endif
    return swap;
}

/* `to` is saved, and gets `result`. Returns what the thread that switches back to `from` gives. */
static ALWAYS_INLINE int ms__context_switch(struct context *from, struct context *to, int result) {
    const struct swap swap = ms__context_depart(from, to);
    result = ms__context_swap(swap.save, swap.restore, result);
    ms__context_arrive(from);
    return result;
}

/* The same, so typed that a function which returns a pointer can end in it. That means nothing. */
static ALWAYS_INLINE void *ms__context_switch_last(struct context *from, struct context *to,
                                                   int result) {
    const struct swap swap = ms__context_depart(from, to);
    void *nothing = ms__context_swap_last(swap.save, swap.restore, result);
    ms__context_arrive(from);
    return nothing;
}

/* Gives the running context the floating-point modes that a new one has. On x86-64 it is reading
 * them that is slow, and on aarch64 writing. */
static inline void ms__context_reset_modes(void) {
#ifdef __x86_64__
    static const fpu_control_t defaults = _FPU_DEFAULT;
    _mm_setcsr(_MM_MASK_MASK);
#else
    const uint64_t defaults = _FPU_DEFAULT; /* as wide as the register, or clang warns */
    uint64_t modes;
    _FPU_GETCW(modes);
    if (LIKELY(modes == defaults)) return;
#endif
    _FPU_SETCW(defaults);
}

#endif
