/* What the compiler offers beyond standard C. */
#ifndef MS_LIB_BASE_H
#define MS_LIB_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CACHE_LINE 64
#define OWN_LINE __attribute__((aligned(CACHE_LINE)))
#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* A helper that does nothing else must be ALWAYS_INLINE, or gcc may drop its calls as idle. */
#define PREFETCH(address) __builtin_prefetch(address, 1)
#define CONTAINER(pointer, type, member)                                                           \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Brings a readable line into the cache, whatever it holds and whoever writes it. Processors drop
 * prefetches that come in a crowd, so this is a load. */
__attribute__((no_sanitize("thread", "address"))) static inline void ms__touch(const void *line) {
    (void)*(const volatile char *)line;
}

/* A guess at where a list will be in a few more steps, for prefetching. Pools hand out records in
 * address order, so most lists have long runs of one stride. */
static inline void *ms__ahead_in_list(const void *node, const void *next) {
    enum { STEPS = 8 };
    const uintptr_t guess = (uintptr_t)next + STEPS * ((uintptr_t)next - (uintptr_t)node);
    return (void *)guess; /* NOLINT(performance-no-int-to-ptr) */
}

#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define UNDER_ASAN 1
#endif
#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#define UNDER_TSAN 1
#endif

#endif
