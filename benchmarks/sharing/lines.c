/* The functions that code compiled with -fsanitize=thread calls at each access. They see every
 * store and atomic operation but those inside libc, the kernel and the context switch. */
#include "benchmarks/sharing/lines.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_SIZE = 64, TABLE_BITS = 20, TABLE_SIZE = 1 << TABLE_BITS };

/* A thread is known by its bit. */
static struct line {
    _Atomic uintptr_t number;
    _Atomic uint64_t last_writer, takers, writes, handovers;
    const void *_Atomic code;
} table[TABLE_SIZE];

static _Atomic bool counting;
static _Atomic uint64_t next_thread;
static struct line *_Atomic used[TABLE_SIZE / 2];
static _Atomic size_t used_count;

static struct line *find_line(uintptr_t number) {
    for (size_t i = number * UINT64_C(0x9E3779B97F4A7C15) >> (64 - TABLE_BITS);; i++) {
        struct line *line = &table[i % TABLE_SIZE];
        uintptr_t found = line->number;
        if (!found && atomic_compare_exchange_strong(&line->number, &found, number)) {
            const size_t place = used_count++;
            if (place >= TABLE_SIZE / 2) abort();
            return used[place] = line;
        }
        if (found == number) return line;
    }
}

static void note_write(const volatile void *address, size_t size, const void *code) {
    static _Thread_local uint64_t thread;
    if (!counting || !size) return;
    if (!thread) thread = UINT64_C(1) << next_thread++ % 64;
    const uintptr_t first = (uintptr_t)address, last = first + size - 1;
    for (uintptr_t number = first / LINE_SIZE; number <= last / LINE_SIZE; number++) {
        struct line *line = find_line(number);
        line->writes++;
        const uint64_t before = atomic_exchange(&line->last_writer, thread);
        if (!before || before == thread) continue;
        line->handovers++;
        line->takers |= thread;
        line->code = code;
    }
}

void start_counting(void) {
    counting = true;
}

struct handovers stop_counting(void) {
    counting = false;
    struct handovers total = {0};
    for (size_t i = 0; i < used_count; i++) {
        const struct line *line = used[i];
        if (!line) continue;
        total.writes += line->writes;
        total.on_all_lines += line->handovers;
        if (line->handovers <= total.on_hottest_line) continue;
        total.on_hottest_line = line->handovers;
        total.threads = __builtin_popcountll(line->takers);
        total.code = line->code;
    }
    return total;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type */
#define NOTE(address, size) note_write(address, size, __builtin_return_address(0))
#define IGNORE(name)                                                                               \
    void __tsan_##name(void) {}

#define ACCESSES(prefix, size)                                                                     \
    IGNORE(prefix##read##size)                                                                     \
    void __tsan_##prefix##write##size(void *address) {                                             \
        NOTE(address, size);                                                                       \
    }

/* The orderings, which are the last arguments, are left out: all become the strongest. */
#define UPDATE(bits, type, name, builtin)                                                          \
    type __tsan_atomic##bits##_##name(volatile type *address, type value) {                        \
        NOTE(address, sizeof(type));                                                               \
        return __atomic_##builtin(address, value, __ATOMIC_SEQ_CST);                               \
    }

/* An exchange that fails has taken the line too. */
#define ATOMICS(bits, type)                                                                        \
    UPDATE(bits, type, store, exchange_n)                                                          \
    UPDATE(bits, type, exchange, exchange_n)                                                       \
    UPDATE(bits, type, fetch_add, fetch_add)                                                       \
    UPDATE(bits, type, fetch_sub, fetch_sub)                                                       \
    UPDATE(bits, type, fetch_and, fetch_and)                                                       \
    UPDATE(bits, type, fetch_or, fetch_or)                                                         \
    type __tsan_atomic##bits##_load(const volatile type *address) {                                \
        return __atomic_load_n(address, __ATOMIC_SEQ_CST);                                         \
    }                                                                                              \
    type __tsan_atomic##bits##_compare_exchange_val(volatile type *address, type old,              \
                                                    type value) {                                  \
        NOTE(address, sizeof(type));                                                               \
        return __sync_val_compare_and_swap(address, old, value);                                   \
    }                                                                                              \
    int __tsan_atomic##bits##_compare_exchange_strong(volatile type *address, type *old,           \
                                                      type value) {                                \
        NOTE(address, sizeof(type));                                                               \
        return __atomic_compare_exchange_n(address, old, value, false, __ATOMIC_SEQ_CST,           \
                                           __ATOMIC_SEQ_CST);                                      \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
ACCESSES(, 1) ACCESSES(, 2) ACCESSES(, 4) ACCESSES(, 8) ACCESSES(, 16)
ACCESSES(unaligned_, 2) ACCESSES(unaligned_, 4) ACCESSES(unaligned_, 8) ACCESSES(unaligned_, 16)
ATOMICS(8, uint8_t) ATOMICS(16, uint16_t) ATOMICS(32, uint32_t) ATOMICS(64, uint64_t)
IGNORE(init) IGNORE(func_entry) IGNORE(func_exit) IGNORE(read_range) IGNORE(atomic_signal_fence)
IGNORE(destroy_fiber) IGNORE(switch_to_fiber)
    /* clang-format on */

    void __tsan_write_range(void *address, size_t size) {
    NOTE(address, size);
}

void *__tsan_memset(void *address, int byte, size_t size) {
    NOTE(address, size);
    return memset(address, byte, size);
}

void *__tsan_memmove(void *to, const void *from, size_t size) {
    NOTE(to, size);
    return memmove(to, from, size);
}

void *__tsan_memcpy(void *to, const void *from, size_t size)
    __attribute__((alias("__tsan_memmove")));

void __tsan_atomic_thread_fence(void) {
    atomic_thread_fence(memory_order_seq_cst);
}

void *__tsan_create_fiber(void) {
    return NULL;
}

void *__tsan_get_current_fiber(void) {
    return NULL;
}
