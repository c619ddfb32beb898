#include "executor/unwind.h"

#include <mstasks/failure.h>
#include <stdlib.h>

int ms_fail(int code, const char *format, ...) {
    if (code == MS_OK) return code;
    /* First, because the arguments may point into the text that this one replaces. */
    va_list arguments;
    va_start(arguments, format);
    char *text = ms__format(format, arguments);
    va_end(arguments);
    struct failure *pending = ms__pending_failure(ms__current(), code);
    free(pending->text);
    pending->text = text;
    pending->view.message = text ? text : ms_strerror(code);
    return code;
}

int ms_fail_with(int code, void *detail, ms_action_fn release) {
    struct failure replaced = {.view.detail = detail, .release = release};
    if (code != MS_OK) {
        struct failure *pending = ms__pending_failure(ms__current(), code);
        replaced.view.detail = pending->view.detail;
        replaced.release = pending->release;
        pending->view.detail = detail;
        pending->release = release;
    }
    ms__failure_clear(&replaced, NULL);
    return code;
}

const ms_failure *ms_last_failure(void) {
    const ms_failure *last = &ms__failures_of(ms__current())->last.view;
    return last->status ? last : NULL;
}

void ms_fault(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = ms__format(format, arguments);
    va_end(arguments);
    ms__fault(ms__current(), text);
}
