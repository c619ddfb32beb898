#include "executor/failure.h"

#include "executor/locals.h"
#include "executor/unwind.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

const char *ms_strerror(int code) {
    switch (code) {
    case MS_OK: return "success";
    case MS_CLOSED: return "scheduler: closed";
    case MS_FULL: return "scheduler: capacity exhausted";
    case MS_INVALID_INPUT: return "scheduler: invalid input";
    case MS_TIMEOUT: return "task execution: operation timed out";
    case MS_CANCELLED: return "task execution: operation cancelled";
    case MS_CRASHED: return "task execution: operation crashed";
    case MS_END_OF_STREAM: return "end of stream";
    case MS_WRITE_ZERO: return "write of zero bytes";
    case MS_DEADLOCK: return "task execution: deadlock";
    case MS_TIME_LIMIT: return "task execution: virtual time limit reached";
    default: {
        const char *text = code < 0 && code > MS_CLOSED ? strerrordesc_np(-code) : NULL;
        return text ? text : "unknown error";
    }
    }
}

char *ms__format(const char *format, va_list arguments) {
    char *text;
    return format && vasprintf(&text, format, arguments) >= 0 ? text : NULL;
}

/* Field by field and in place: a copy of the whole would wait for the fields' stores. */
static void fill(struct failure *failure, ms_status status, int cause, char *text) {
    failure->view.status = status;
    failure->view.operation = 0;
    failure->view.cause = cause;
    failure->view.message = text ? text : ms_strerror(cause);
    failure->view.detail = NULL;
    failure->text = text;
    failure->release = NULL;
}

struct failure ms__failure_make(ms_status status, int cause, char *text) {
    struct failure failure;
    fill(&failure, status, cause, text);
    return failure;
}

static bool has_pending(struct strand *strand, int code, uint32_t count_before) {
    return strand->fail_count != count_before &&
           ms__failures_of(strand)->pending.view.cause == code;
}

struct failure ms__failure_of_error(struct strand *strand, int code, uint32_t count_before) {
    if (!has_pending(strand, code, count_before))
        return ms__failure_make(MS_STATUS_FAILED, code, NULL);
    const struct failure failure = ms__failures_of(strand)->pending;
    ms__failures_of(strand)->pending = (struct failure){0};
    if (ms__failures_of(strand)->last.view.detail == failure.view.detail)
        ms__failures_of(strand)->last.view.detail = NULL;
    return failure;
}

struct failure ms__failure_of_call(struct strand *strand, const struct ending *ending,
                                   uint32_t count_before) {
    return ending->how == FAULTED || ending->how == NO_STACK
               ? ms__failure_make(MS_STATUS_CRASHED, ending->result, ending->fault)
               : ms__failure_of_error(strand, ending->result, count_before);
}

struct failure ms__failure_of_ending(struct strand *strand, ms_id id, struct ending *ending) {
    struct failure failure = ms__failure_of_call(strand, ending, 0);
    ending->fault = NULL;
    failure.view.operation = id;
    return failure;
}

struct failure ms__failure_copy(const ms_failure *view) {
    const bool fixed = view->message == ms_strerror(view->cause);
    struct failure copy =
        ms__failure_make(view->status, view->cause, fixed ? NULL : strdup(view->message));
    copy.view.operation = view->operation;
    copy.view.detail = view->detail;
    return copy;
}

void ms__failure_clear(struct failure *failure, struct owner *owner) {
    const struct failure old = *failure;
    *failure = (struct failure){0};
    free(old.text);
    if (!old.release) return;
    struct failure *last = &ms__failures_of(ms__current())->last;
    if (!last->release && last->view.detail == old.view.detail) last->view.detail = NULL;
    ms__guard(owner, "releasing a failure's detail", old.release, old.view.detail);
}

void ms__forget_failures(struct strand *strand, struct owner *owner) {
    while (strand->has_failures) {
        strand->has_failures = false;
        strand->fail_count = 0;
        ms__failure_clear(&ms__failures_of(strand)->pending, owner);
        ms__failure_clear(&ms__failures_of(strand)->last, owner);
    }
}

static void note_failures(struct strand *strand) {
    if (!strand->has_failures && !strand->is_fiber) ms__strand_clear_at_exit(strand);
    strand->has_failures = true;
}

struct failure *ms__pending_failure(struct strand *strand, int code) {
    while (ms__failures_of(strand)->pending.view.status &&
           ms__failures_of(strand)->pending.view.cause != code) {
        ms__failure_clear(&ms__failures_of(strand)->pending, NULL);
    }
    if (!ms__failures_of(strand)->pending.view.status)
        ms__failures_of(strand)->pending = ms__failure_make(MS_STATUS_FAILED, code, NULL);
    note_failures(strand);
    strand->fail_count++;
    return &ms__failures_of(strand)->pending;
}

void ms__set_last_failure(struct strand *strand, struct failure *failure) {
    while (ms__failures_of(strand)->last.view.status)
        ms__failure_clear(&ms__failures_of(strand)->last, NULL);
    if (!failure) return;
    note_failures(strand);
    ms__failures_of(strand)->last = *failure;
    *failure = (struct failure){0};
}

int ms__note_result(int result) {
    const bool cancelled = result == MS_CANCELLED || result == MS_TIMEOUT;
    struct strand *strand = ms__current();
    return ms__note_ending(strand, &(struct ending){.result = result}, cancelled,
                           strand->fail_count);
}

int ms__note_ending(struct strand *strand, const struct ending *ending, bool cancelled,
                    uint32_t count_before) {
    const int result = ending->result;
    ms__set_last_failure(strand, NULL);
    if (result == MS_OK) return result;
    note_failures(strand);
    struct failures *failures = ms__failures_of(strand);
    if (ending->how == FAULTED) {
        fill(&failures->last, MS_STATUS_CRASHED, result, ending->fault);
    } else if (!cancelled && has_pending(strand, result, count_before)) {
        failures->last = ms__failure_copy(&failures->pending.view);
    } else {
        fill(&failures->last, cancelled ? MS_STATUS_CANCELLED : MS_STATUS_FAILED, result, NULL);
    }
    return result;
}
