/* Builds effects. The first error stays with a program and with all that is built from it. */
#include "api/effect/program.h"

#include <string.h>
#include <sys/param.h>

typedef struct ms_private_program program;

static void refuse(program *target, int error) {
    if (!target->error) target->error = error;
}

/* Inserts before the END, which is a zero word. */
static void append(program *target, const void *bytes, size_t size) {
    refuse(target, ms__program_error(target));
    if (size > (MS_PRIVATE_PROGRAM_WORDS - target->length) * WORD_SIZE) refuse(target, -E2BIG);
    if (target->error || size == 0) return;
    memcpy(&target->words[target->length - 1], bytes, size);
    target->length += (uint32_t)howmany(size, WORD_SIZE);
    target->words[target->length - 1] = STEP_END;
}

static void append_step(program *target, enum opcode opcode, int words, struct step *step) {
    step->opcode = (uint8_t)opcode;
    step->words = (uint8_t)words;
    append(target, step, (size_t)words * WORD_SIZE);
}

static void append_step_with(program *target, enum opcode opcode, struct step *step,
                             const void *bytes, size_t size) {
    step->opcode = (uint8_t)opcode;
    step->words = (uint8_t)(LONG_STEP + howmany(size, WORD_SIZE));
    append(target, step, sizeof *step);
    append(target, bytes, size);
}

/* Its words, without the END. */
static int span_of(const program *source) {
    return (int)source->length - 1;
}

static void append_program(program *target, const program *source) {
    refuse(target, ms__program_error(source));
    if (!target->error) append(target, source->words, (size_t)span_of(source) * WORD_SIZE);
}

static void append_jump(program *target, enum opcode opcode, int distance) {
    append_step(target, opcode, SHORT_STEP, &(struct step){.operand = distance});
}

static program empty(void) {
    return (program){.length = 1};
}

static program just(int result, ms_value value) {
    program made = empty();
    append_step(&made, STEP_JUST, LONG_STEP, &(struct step){.operand = result, .value = value});
    return made;
}

ms_effect ms_just(void) {
    return (ms_effect){empty()};
}

ms_bool_effect ms_just_bool(bool flag) {
    return (ms_bool_effect){just(MS_OK, ms_integer(flag))};
}

ms_value_effect ms_just_value(ms_value value) {
    return (ms_value_effect){just(MS_OK, value)};
}

ms_effect ms_just_result(int result) {
    return (ms_effect){just(result, MS_NO_VALUE)};
}

static program source(const ms_effect_kind *kind, const void *initial, size_t size) {
    program made = empty();
    if (!kind || !kind->start || size > kind->state_size || (size && !initial))
        made.error = -EINVAL;
    append_step_with(&made, STEP_SOURCE, &(struct step){.operand = (int32_t)size, .kind = kind},
                     initial, size);
    return made;
}

ms_effect ms_effect_of(const ms_effect_kind *kind, const void *initial, size_t size) {
    return (ms_effect){source(kind, initial, size)};
}

ms_bool_effect ms_bool_effect_of(const ms_effect_kind *kind, const void *initial, size_t size) {
    return (ms_bool_effect){source(kind, initial, size)};
}

ms_value_effect ms_value_effect_of(const ms_effect_kind *kind, const void *initial, size_t size) {
    return (ms_value_effect){source(kind, initial, size)};
}

/* A hop, and a check that skips the next `span` words if the operation has stopped. */
static program hop(ms_trampoline limits, int span) {
    program made = empty();
    if (limits.max_depth == 0 || limits.max_stack_bytes == 0) made.error = -EINVAL;
    append_step(&made, STEP_HOP, LONG_STEP,
                &(struct step){.operand = (int32_t)MIN(limits.max_depth, INT32_MAX),
                               .stack_bytes = limits.max_stack_bytes});
    append_jump(&made, STEP_CHECK, SHORT_STEP + span);
    return made;
}

ms_effect ms_schedule_trampoline(ms_trampoline limits) {
    return (ms_effect){hop(limits, 0)};
}

static ms_effect loop(const program *body, enum opcode opcode) {
    ms_effect made = {hop((ms_trampoline)MS_TRAMPOLINE_INIT, span_of(body) + SHORT_STEP)};
    append_program(&made.private_program, body);
    append_jump(&made.private_program, opcode, -(SHORT_STEP + span_of(body)));
    return made;
}

ms_effect ms_private_ms_repeat(ms_effect effect) {
    return loop(&effect.private_program, STEP_REPEAT);
}

ms_effect ms_private_ms_repeat_until(ms_bool_effect effect) {
    return loop(&effect.private_program, STEP_REPEAT_UNTIL);
}

void ms_private_add_call(program *target, ms_private_callback callback, enum ms_private_type takes,
                         enum ms_private_type gives, struct ms_private_argument argument) {
    if (!callback) refuse(target, -EINVAL);
    struct step step = {.takes = (uint8_t)takes, .gives = (uint8_t)gives, .callback = callback};
    if (argument.size == MS_PRIVATE_FROM_OPERATION) {
        step.operand = ARG_IS_OPERATIONS;
        append_step(target, STEP_CALL, LONG_STEP, &step);
    } else if (argument.size == 0) {
        step.operand = ARG_IS_POINTER;
        append_step_with(target, STEP_CALL, &step, &argument.pointer, sizeof argument.pointer);
    } else {
        step.operand = (int32_t)argument.size;
        append_step_with(target, STEP_CALL, &step, argument.pointer, argument.size);
    }
}

void ms_private_add_sequel(program *target, const program *sequel) {
    append_jump(target, STEP_GUARD, SHORT_STEP + span_of(sequel));
    append_program(target, sequel);
}

void ms_private_add_detour(program *target, const program *detour) {
    append_jump(target, STEP_SAVE, SHORT_STEP + span_of(detour) + SHORT_STEP);
    append_program(target, detour);
    append_jump(target, STEP_RESTORE, 0);
}

void ms_private_make_borrowed(program *target, const program *borrowed) {
    *target = empty();
    refuse(target, ms__program_error(borrowed));
    append_step(target, STEP_BORROW, LONG_STEP, &(struct step){.program = borrowed});
}
