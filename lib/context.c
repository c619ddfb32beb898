#include "lib/context.h"

#include <pthread.h>

#ifdef UNDER_ASAN
#include <sanitizer/asan_interface.h>
#endif

void ms__context_create(struct context *context, void *bottom, size_t size, void (*entry)(void *),
                        void *arg) {
    *context =
        (struct context){.stack_pointer = ms__context_frame((char *)bottom + size, entry, arg)};
#ifdef UNDER_ASAN
    context->bottom = bottom;
    context->size = size;
#endif
#ifdef UNDER_TSAN
    context->tsan_fiber = __tsan_create_fiber(0);
#endif
}

__attribute__((no_sanitize_address)) void ms__context_destroy(struct context *context) {
#ifdef UNDER_ASAN
    /* The sanitizer frees a fake stack only on a last switch away from it, so act one out. */
    void *ours = NULL;
    const void *bottom = NULL;
    size_t size = 0;
    __sanitizer_start_switch_fiber(&ours, context->bottom, context->size);
    __sanitizer_finish_switch_fiber(context->fake_stack, &bottom, &size);
    __sanitizer_start_switch_fiber(NULL, bottom, size);
    __sanitizer_finish_switch_fiber(ours, NULL, NULL);
    const char *top = (char *)context->bottom + context->size;
    __asan_unpoison_memory_region(context->stack_pointer,
                                  (size_t)(top - (char *)context->stack_pointer));
#endif
#ifdef UNDER_TSAN
    __tsan_destroy_fiber(context->tsan_fiber);
#endif
    (void)context;
}

void ms__context_of_thread(struct context *context) {
    *context = (struct context){0};
#ifdef UNDER_ASAN
    pthread_attr_t attributes;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &context->bottom, &context->size);
    pthread_attr_destroy(&attributes);
#endif
#ifdef UNDER_TSAN
    context->tsan_fiber = __tsan_get_current_fiber();
#endif
}
