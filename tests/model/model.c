#include "tests/model/model.h"

static struct outcome unwinds(int64_t now) {
    return (struct outcome){now, MS_CANCELLED, UNWINDS, now};
}

static struct outcome predict_sleep(const struct step *step, int64_t now, int64_t cancel) {
    const int64_t due = now + step->length;
    return cancel < due ? returns(MAX(now, cancel), MS_CANCELLED) : returns(due, MS_OK);
}

static int predict_blocking(const struct step *step, bool is_cancelled) {
    if (is_cancelled) return MS_CANCELLED;
    return step->variant == FAULTS ? MS_CRASHED : step->variant == FAILS ? error_of(step) : MS_OK;
}

static struct outcome predict_sequence(struct trace *trace, const struct step *step, int64_t now,
                                       int64_t cancel) {
    struct outcome last = returns(now, MS_OK);
    for (unsigned i = 0; i < step->child_count && last.how == RETURNS; i++) {
        if (last.result != MS_OK && step->variant == STOPS_AT_AN_ERROR) break;
        last = predict(trace, step->children[i], last.end, cancel);
    }
    return last;
}

static struct outcome predict_timeout(struct trace *trace, const struct step *step, int64_t now,
                                      int64_t cancel) {
    const int64_t due = now + step->length;
    struct outcome inner =
        leave_scope(predict(trace, step->children[0], now, MIN(cancel, due)), cancel);
    if (inner.result == MS_CANCELLED && due <= inner.end && cancel > inner.end) {
        inner.result = MS_TIMEOUT;
    }
    return inner;
}

static struct outcome predict_cleanup(struct trace *trace, const struct step *step, int64_t now,
                                      int64_t cancel) {
    struct outcome body = predict(trace, step->children[1], now, cancel);
    const struct outcome cleanup = predict(trace, step->children[0], body.end, NEVER);
    body.end = cleanup.end;
    return cleanup.how == CRASHES ? cleanup : body;
}

static struct outcome predict_run(struct trace *trace, const struct step *step, int64_t now,
                                  int64_t cancel) {
    if (cancel <= now) return returns(now, MS_CANCELLED);
    const struct outcome task = predict(trace, step->children[0], now, cancel);
    return returns(task.end, task.result);
}

/* The first half pauses at once, so the second always runs beside it. */
static struct outcome predict_fork(struct trace *trace, const struct step *step, int64_t now,
                                   int64_t cancel) {
    struct outcome first = predict(trace, step->children[0], now, cancel);
    const struct outcome second = predict(trace, step->children[1], now, cancel);
    first.end = MAX(first.end, second.end);
    if (second.how == CRASHES) return crashes(first.end);
    if (first.how != RETURNS) return first;
    if (second.how == UNWINDS) return unwinds(first.end);
    return returns(first.end, first.result ? first.result : second.result);
}

static struct outcome predict_action(struct trace *trace, const struct step *step, int64_t now,
                                     int64_t cancel) {
    const bool is_cancelled = cancel <= now;
    switch (step->kind) {
    case SLEEP:
    case TIMER_EFFECT: return predict_sleep(step, now, cancel);
    case CHECK_CANCELLED: return is_cancelled ? unwinds(now) : returns(now, MS_OK);
    case RETURN_ERROR: return returns(now, error_of(step));
    case FAULT: return crashes(now);
    case BLOCKING: return returns(now, predict_blocking(step, is_cancelled));
    case REDUCE: return returns(now, is_cancelled ? MS_CANCELLED : MS_OK);
    case SEQUENCE: return predict_sequence(trace, step, now, cancel);
    case TIMEOUT: return predict_timeout(trace, step, now, cancel);
    case SHIELD: return predict(trace, step->children[0], now, NEVER);
    case PINNED: return predict(trace, step->children[0], now, cancel);
    case CLEANUP: return predict_cleanup(trace, step, now, cancel);
    case RUN: return predict_run(trace, step, now, cancel);
    case FORK: return predict_fork(trace, step, now, cancel);
    case GROUP: return predict_group(trace, step, now, cancel);
    case SCHEDULER: return predict_scheduler(trace, step, now, cancel);
    case PARTY: return predict_party(trace, step, now, cancel);
    default: return returns(now, MS_OK);
    }
}

struct outcome predict(struct trace *trace, const struct step *step, int64_t now, int64_t cancel) {
    record(trace, now, step, BEGAN, 0);
    struct outcome outcome = predict_action(trace, step, now + step->before, cancel);
    if (outcome.how == RETURNS) {
        record(trace, outcome.end, step, RETURNED, outcome.result);
    } else {
        record(trace, outcome.end, step, WAS_UNWOUND, 0);
    }
    outcome.end += step->after;
    return outcome;
}
