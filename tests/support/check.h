/* Checks that are safe on any thread and in any task, unlike cmocka's, which longjmp. A failed
 * CHECK prints at once, gives false, and fails the test when it ends. A failed REQUIRE aborts. */
#ifndef MS_TESTS_CHECK_H
#define MS_TESTS_CHECK_H

#include <mstasks/types.h>

#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) check_true(condition, __FILE__, __LINE__, #condition)
#define CHECK_EQ(actual, expected) CHECK_ORDER(actual, "==", expected)
#define CHECK_LE(actual, most) CHECK_ORDER(actual, "<=", most)
#define CHECK_GE(actual, least) CHECK_ORDER(actual, ">=", least)
#define CHECK_OK(result) CHECK_EQ(result, MS_OK)
#define CHECK_TEXT(actual, expected) check_text(actual, expected, true, __FILE__, __LINE__)
#define CHECK_CONTAINS(actual, part) check_text(actual, part, false, __FILE__, __LINE__)
/* Checks the cause and message of an ms_failure pointer. */
#define CHECK_FAILURE(failure, cause, message)                                                     \
    check_failure(failure, cause, message, __FILE__, __LINE__)
#define REQUIRE(condition) (CHECK(condition) ? (void)0 : __builtin_abort())
#define REQUIRE_OK(result) (CHECK_OK(result) ? (void)0 : __builtin_abort())

#define CHECK_ORDER(actual, relation, bound)                                                       \
    check_order((intmax_t)(actual), relation, (intmax_t)(bound), __FILE__, __LINE__, #actual)

MS_PRINTF(3, 4) void fail_at(const char *file, int line, const char *format, ...);
bool check_order(intmax_t actual, const char *relation, intmax_t bound, const char *file, int line,
                 const char *source);
bool check_text(const char *actual, const char *expected, bool whole, const char *file, int line);
bool check_failure(const ms_failure *failure, int cause, const char *message, const char *file,
                   int line);

static inline bool check_true(bool holds, const char *file, int line, const char *source) {
    if (!holds) fail_at(file, line, "%s is false", source);
    return holds;
}

/* The number of failed checks since the last call. */
unsigned take_failures(void);

#endif
