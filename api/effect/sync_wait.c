/* ms_sync_wait(): an operation on the waiter's stack, with a stop source that the waiter's
 * cancellation and the caller's token both trigger. */
#include "api/effect/program.h"
#include "executor/line.h"

#include <string.h>

/* The waiter has a stack anyway, and this spares all but huge effects an allocation. */
enum { EXTRA_ROOM = 1024 };

struct awaited {
    ms_stop_source stop;
    struct lock lock; /* guards the next four */
    bool done;
    struct line waiter;
    struct outcome outcome;
    char *fault;
    ms_operation operation;
    char extra_room[EXTRA_ROOM];
};

static void complete(ms_operation *operation, int result, ms_value value) {
    struct awaited *awaited = CONTAINER(operation, struct awaited, operation);
    char *fault = result == MS_CRASHED && value.pointer ? strdup(value.pointer) : NULL;
    ms__lock(&awaited->lock);
    awaited->done = true;
    awaited->outcome = (struct outcome){result, value};
    awaited->fault = fault;
    ms__line_wake(&awaited->waiter, WHOLE_LINE, &awaited->lock);
}

static void request_stop(void *source) {
    ms_stop_request(source);
}

/* Returns the effect's result; if it stopped because this wait was cut short, the reason for that.
 */
static int await(struct awaited *awaited) {
    int cut_short = MS_OK;
    ms__lock(&awaited->lock);
    while (!awaited->done) {
        const int result = ms__line_wait(&awaited->waiter, &awaited->lock,
                                         cut_short ? WAIT_SHIELDED : WAIT_CANCELLABLE, NO_DEADLINE,
                                         "ms_sync_wait");
        if (result == MS_OK) continue;
        cut_short = result;
        ms__unlock(&awaited->lock);
        ms_stop_request(&awaited->stop);
        ms__lock(&awaited->lock);
    }
    ms__unlock(&awaited->lock);
    return cut_short && awaited->outcome.result == MS_CANCELLED ? cut_short
                                                                : awaited->outcome.result;
}

/* The caller may be a callback. What is queued on its trampoline runs only after it has returned,
 * so this effect gets a trampoline of its own. */
static int start_apart(struct strand *strand, struct awaited *awaited,
                       const struct ms_private_program *program, ms_environment environment) {
    environment.stop = ms_stop_token_of(&awaited->stop);
    struct trampoline *outer = strand->trampoline;
    strand->trampoline = NULL;
    const int error =
        ms_private_effect_start(&awaited->operation, sizeof(ms_operation) + EXTRA_ROOM, program,
                                &(ms_receiver){complete, environment});
    strand->trampoline = outer;
    return error;
}

static void note_result(struct strand *strand, int result, char *fault) {
    const ms_status status = result == MS_CRASHED     ? MS_STATUS_CRASHED
                             : result == MS_CANCELLED ? MS_STATUS_CANCELLED
                                                      : MS_STATUS_FAILED;
    struct failure failure = ms__failure_make(status, result, fault);
    ms__set_last_failure(strand, result == MS_OK ? NULL : &failure);
}

int ms_private_sync_wait(struct ms_private_program program, const ms_environment *environment,
                         ms_value *value) {
    struct strand *strand = ms__current();
    const ms_environment given = environment ? *environment : (ms_environment){0};
    struct awaited awaited;
    memset(&awaited, 0, offsetof(struct awaited, operation));
    awaited.stop.private_scope = strand->scope;
    TAILQ_INIT(&awaited.waiter);
    ms_stop_callback forward;
    ms_stop_register(&forward, given.stop, request_stop, &awaited.stop);
    int result = start_apart(strand, &awaited, &program, given);
    if (result == MS_OK) result = await(&awaited);
    ms_stop_deregister(&forward);
    if (result == MS_OK && value) *value = awaited.outcome.value;
    note_result(strand, result, awaited.fault);
    return result;
}
