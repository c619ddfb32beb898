/* ConcurrencyKit. Include it only through this header. */
#ifndef MS_LIB_CK_H
#define MS_LIB_CK_H

#include "lib/atomic.h"

/* Under static analysis ConcurrencyKit would pick builtins that lack operations used below. */
#define CK_USE_CC_BUILTINS 0
#include <ck_pr.h>
#include <string.h>

#ifdef UNDER_TSAN
/* ThreadSanitizer cannot see inline assembly, so the containers get builtins. */
#undef ck_pr_load_uint
#undef ck_pr_load_ptr
#undef ck_pr_store_uint
#define ck_pr_load_uint LOAD
#define ck_pr_load_ptr LOAD
#define ck_pr_store_uint STORE
#define ck_pr_fas_uint EXCHANGE
#define ck_pr_fas_ptr EXCHANGE
#define ck_pr_cas_uint_value(address, expected, value, found)                                      \
    (*(found) = (expected), CAS(address, found, value))
#define ck_pr_cas_ptr_value ck_pr_cas_uint_value
/* ck_ring copies one pointer out of a slot before its CAS says that the slot was not reused. */
#define memcpy(to, from, size)                                                                     \
    ((void)(size), STORE_RELAXED((void **)(to), LOAD_RELAXED((void *const *)(from))))
#endif

#ifndef CK_MD_TSO
/* The containers publish an entry after a fence that orders only stores. A producer's earlier loads
 * from the entry could then see what its consumer writes. */
#define ck_pr_fence_store ck_pr_fence_release
/* ck_ring means this one to order the load of a slot before its CAS. */
#define ck_pr_fence_store_atomic ck_pr_fence_release
#endif

#include <ck_ring.h>
#include <ck_spinlock.h>
#include <ck_stack.h>

#undef memcpy

#endif
