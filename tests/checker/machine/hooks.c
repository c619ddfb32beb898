/* What -fsanitize=thread makes the compiler call. The sanitizer's own runtime is not linked. */
#include "tests/checker/machine/atomics.h"
#include "tests/checker/machine/races.h"
#include "tests/checker/machine/threads.h"

#include <string.h>

#define ACCESS(name, size, flags)                                                                  \
    void __tsan_##name##size(const void *address) {                                                \
        check_access(address, size, flags, CALLER);                                                \
    }

#define ACCESSES(size)                                                                             \
    ACCESS(read, size, READ)                                                                       \
    ACCESS(write, size, WRITE)                                                                     \
    ACCESS(unaligned_read, size, READ)                                                             \
    ACCESS(unaligned_write, size, WRITE)

ACCESSES(1)
ACCESSES(2)
ACCESSES(4)
ACCESSES(8)
ACCESSES(16)

#define UPDATE(bits, name, update)                                                                 \
    uint##bits##_t __tsan_atomic##bits##_##name(void *address, uint##bits##_t value, int order) {  \
        return atomic_update(address, sizeof value, update, value, order, CALLER);                 \
    }

#define ATOMICS(bits)                                                                              \
    uint##bits##_t __tsan_atomic##bits##_load(const void *address, int order) {                    \
        return atomic_read(address, sizeof(uint##bits##_t), order, CALLER);                        \
    }                                                                                              \
    void __tsan_atomic##bits##_store(void *address, uint##bits##_t value, int order) {             \
        atomic_write(address, sizeof value, value, order, CALLER);                                 \
    }                                                                                              \
    uint##bits##_t __tsan_atomic##bits##_compare_exchange_val(                                     \
        void *address, uint##bits##_t expected, uint##bits##_t value, int order, int failure) {    \
        return atomic_swap_if(address, sizeof value, expected, value, order, failure, CALLER);     \
    }                                                                                              \
    int __tsan_atomic##bits##_compare_exchange_strong(                                             \
        void *address, uint##bits##_t *expected, uint##bits##_t value, int order, int failure) {   \
        const uint##bits##_t found =                                                               \
            atomic_swap_if(address, sizeof value, *expected, value, order, failure, CALLER);       \
        if (found == *expected) return true;                                                       \
        *expected = found;                                                                         \
        return false;                                                                              \
    }                                                                                              \
    UPDATE(bits, exchange, REPLACE)                                                                \
    UPDATE(bits, fetch_add, ADD)                                                                   \
    UPDATE(bits, fetch_sub, SUBTRACT)                                                              \
    UPDATE(bits, fetch_and, AND)                                                                   \
    UPDATE(bits, fetch_or, OR)

ATOMICS(8)
ATOMICS(16)
ATOMICS(32)
ATOMICS(64)

void __tsan_read_range(const void *address, size_t size) {
    check_access(address, size, READ, CALLER);
}

void __tsan_write_range(const void *address, size_t size) {
    check_access(address, size, WRITE, CALLER);
}

void *__tsan_memset(void *address, int byte, size_t size) {
    check_access(address, size, WRITE, CALLER);
    return memset(address, byte, size);
}

void *__tsan_memmove(void *to, const void *from, size_t size) {
    check_access(from, size, READ, CALLER);
    check_access(to, size, WRITE, CALLER);
    return memmove(to, from, size);
}

__attribute__((alias("__tsan_memmove"))) void *__tsan_memcpy(void *to, const void *from,
                                                             size_t size);

/* A fiber's accesses count as those of the thread that runs it, and calls are not traced. */
#define IGNORED(name)                                                                              \
    intptr_t __tsan_##name(void) {                                                                 \
        return 0;                                                                                  \
    }

IGNORED(init)
IGNORED(func_entry)
IGNORED(func_exit)
IGNORED(atomic_signal_fence)
IGNORED(create_fiber)
IGNORED(destroy_fiber)
IGNORED(get_current_fiber)
IGNORED(switch_to_fiber)
