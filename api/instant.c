/* RFC 3339. strptime() takes more than that allows, so the shape is checked first. */
#include <ctype.h>
#include <errno.h>
#include <mstasks/time.h>
#include <string.h>
#include <time.h>

/* In `shape`, 0 stands for any digit. */
static bool begins_like(const char *text, const char *shape) {
    for (; *shape; text++, shape++) {
        if (*shape == '0' ? !isdigit((unsigned char)*text) : *text != *shape) return false;
    }
    return true;
}

/* Digits beyond the ninth are dropped. NULL if a point has no digit after it. */
static const char *read_fraction(const char *text, int64_t *nanoseconds) {
    if (*text != '.') return text;
    if (!begins_like(text++, ".0")) return NULL;
    for (int64_t unit = 100000000; isdigit((unsigned char)*text); unit /= 10) {
        *nanoseconds += (*text++ - '0') * unit;
    }
    return text;
}

static bool read_offset(const char *text, int64_t *seconds) {
    if (strcasecmp(text, "Z") == 0) return true;
    struct tm offset = {0};
    if ((*text != '+' && *text != '-') || !begins_like(text + 1, "00:00")) return false;
    const char *end = strptime(text + 1, "%H:%M", &offset);
    *seconds = (*text == '-' ? INT64_C(-60) : 60) * (offset.tm_hour * 60 + offset.tm_min);
    return end == text + strlen("+00:00") && !*end;
}

int ms_instant_parse(const char *text, ms_instant *instant) {
    enum { TIME_AT = sizeof "0000-00-00", REST_AT = sizeof "0000-00-00T00:00:00" - 1 };
    struct tm fields = {0};
    if (!text || !instant || !begins_like(text, "0000-00-00") || !text[TIME_AT - 1] ||
        !strchr("Tt ", text[TIME_AT - 1]) || !begins_like(text + TIME_AT, "00:00:00") ||
        strptime(text, "%Y-%m-%d", &fields) != text + TIME_AT - 1 ||
        strptime(text + TIME_AT, "%H:%M:%S", &fields) != text + REST_AT || fields.tm_sec > 60) {
        return -EINVAL;
    }
    int64_t fraction = 0;
    int64_t offset = 0;
    const char *rest = read_fraction(text + REST_AT, &fraction);
    /* timegm() turns 30 February into a day in March, and would carry a leap second likewise. */
    const int day = fields.tm_mday;
    const int second = fields.tm_sec;
    fields.tm_sec = 0;
    const int64_t minute = timegm(&fields);
    if (!rest || !read_offset(rest, &offset) || fields.tm_mday != day) return -EINVAL;
    int64_t nanoseconds;
    if (__builtin_mul_overflow(minute + second - offset, 1000000000, &nanoseconds) ||
        __builtin_add_overflow(nanoseconds, fraction, &nanoseconds)) {
        return -ERANGE;
    }
    instant->unix_ns = nanoseconds;
    return MS_OK;
}
