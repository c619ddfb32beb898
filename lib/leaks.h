/* LeakSanitizer looks for pointers in a mapping only when told. A host may use it though this
 * library was built without it, so the references are weak. */
#ifndef MS_LIB_LEAKS_H
#define MS_LIB_LEAKS_H

#include <stddef.h>

#pragma GCC visibility push(default)
__attribute__((weak)) void __lsan_register_root_region(const void *start, size_t size);
__attribute__((weak)) void __lsan_unregister_root_region(const void *start, size_t size);
#pragma GCC visibility pop

static inline void ms__leaks_scan(const void *start, size_t size) {
    if (__lsan_register_root_region) __lsan_register_root_region(start, size);
}

static inline void ms__leaks_stop_scanning(const void *start, size_t size) {
    if (__lsan_unregister_root_region) __lsan_unregister_root_region(start, size);
}

#endif
