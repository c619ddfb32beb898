/** @file
 * Durations, points in time, the clock and sleeping. All arithmetic saturates. */
#ifndef MS_TIME_H
#define MS_TIME_H

#include <mstasks/types.h>

/** A length of time. It is a struct so that `ms_sleep(100)` does not compile. */
typedef struct {
    int64_t ns; /**< Nanoseconds. */
} ms_duration;

/** A point on the monotonic clock. */
typedef struct {
    int64_t ns; /**< Nanoseconds. */
} ms_mark;

/** A point on the wall clock. */
typedef struct {
    int64_t unix_ns; /**< Nanoseconds since 1970 began in UTC. */
} ms_instant;

/* clang-format off */
/** @name Initialisers for a static ms_duration
 * @{ */
/** A constant initialiser, for where a function cannot be called. */
#define MS_NANOS_INIT(count) {INT64_C(1) * (count)}
#define MS_MICROS_INIT(count) {INT64_C(1000) * (count)}
#define MS_MILLIS_INIT(count) {INT64_C(1000000) * (count)}
#define MS_SECONDS_INIT(count) {INT64_C(1000000000) * (count)}
#define MS_MINUTES_INIT(count) {INT64_C(60000000000) * (count)}
#define MS_HOURS_INIT(count) {INT64_C(3600000000000) * (count)}
#define MS_FOREVER_INIT {INT64_MAX}
/** @} */
/* clang-format on */

/** No deadline. */
#define MS_FOREVER ms_nanos(INT64_MAX)

/** A duration of `count` nanoseconds. */
static inline ms_duration ms_nanos(int64_t count) {
    ms_duration duration = {count};
    return duration;
}

/** `duration` times `factor`. */
static inline ms_duration ms_duration_mul(ms_duration duration, int64_t factor) {
    int64_t product;
    if (__builtin_mul_overflow(duration.ns, factor, &product)) {
        product = (duration.ns < 0) == (factor < 0) ? INT64_MAX : INT64_MIN;
    }
    return ms_nanos(product);
}

/** `left` plus `right`. */
static inline ms_duration ms_duration_add(ms_duration left, ms_duration right) {
    int64_t sum;
    if (__builtin_add_overflow(left.ns, right.ns, &sum)) sum = right.ns < 0 ? INT64_MIN : INT64_MAX;
    return ms_nanos(sum);
}

/** `left` minus `right`. */
static inline ms_duration ms_duration_sub(ms_duration left, ms_duration right) {
    int64_t rest;
    if (__builtin_sub_overflow(left.ns, right.ns, &rest)) {
        rest = right.ns < 0 ? INT64_MAX : INT64_MIN;
    }
    return ms_nanos(rest);
}

/** -1, 0 or 1 as `left` is shorter than, equal to or longer than `right`. */
static inline int ms_duration_compare(ms_duration left, ms_duration right) {
    return (left.ns > right.ns) - (left.ns < right.ns);
}

/** A duration of `count` microseconds. */
static inline ms_duration ms_micros(int64_t count) {
    return ms_duration_mul(ms_nanos(1000), count);
}

/** A duration of `count` milliseconds. */
static inline ms_duration ms_millis(int64_t count) {
    return ms_duration_mul(ms_micros(1000), count);
}

/** A duration of `count` seconds. */
static inline ms_duration ms_seconds(int64_t count) {
    return ms_duration_mul(ms_millis(1000), count);
}

/** A duration of `count` minutes. */
static inline ms_duration ms_minutes(int64_t count) {
    return ms_duration_mul(ms_seconds(60), count);
}

/** A duration of `count` hours. */
static inline ms_duration ms_hours(int64_t count) {
    return ms_duration_mul(ms_minutes(60), count);
}

/** The mark `duration` after `mark`. */
static inline ms_mark ms_mark_add(ms_mark mark, ms_duration duration) {
    mark.ns = ms_duration_add(ms_nanos(mark.ns), duration).ns;
    return mark;
}

/** The time from `earlier` to `later`. */
static inline ms_duration ms_mark_since(ms_mark later, ms_mark earlier) {
    return ms_duration_sub(ms_nanos(later.ns), ms_nanos(earlier.ns));
}

/** The instant `duration` after `instant`. */
static inline ms_instant ms_instant_add(ms_instant instant, ms_duration duration) {
    instant.unix_ns = ms_duration_add(ms_nanos(instant.unix_ns), duration).ns;
    return instant;
}

/** The time from `earlier` to `later`. */
static inline ms_duration ms_instant_since(ms_instant later, ms_instant earlier) {
    return ms_duration_sub(ms_nanos(later.unix_ns), ms_nanos(earlier.unix_ns));
}

MS_BEGIN_DECLS

/** The wall clock: the runtime's in a task, the system's on a plain thread. */
ms_instant ms_clock_now(void);

/** The monotonic clock: the runtime's in a task, CLOCK_MONOTONIC on a plain thread. */
ms_mark ms_clock_mark(void);

/** The time from `mark` to ms_clock_mark(). */
ms_duration ms_clock_elapsed_since(ms_mark mark);

/** Reads an RFC 3339 time such as `2026-01-01T00:00:00Z` or `2026-01-01T09:30:00.25+09:30`.
 * @return MS_OK, -EINVAL, or -ERANGE if it does not fit an ms_instant, as before 1678 or after
 * 2262. */
MS_MUST_USE int ms_instant_parse(const char *text, ms_instant *instant);

/** Parks the caller for at least `duration`. Zero or less is ms_yield_now().
 * @return MS_OK, MS_CANCELLED or -ENOMEM. */
MS_MUST_USE int ms_sleep(ms_duration duration);

/** As ms_sleep(), until the clock reaches `deadline`. */
MS_MUST_USE int ms_sleep_until(ms_mark deadline);

MS_END_DECLS
#endif
