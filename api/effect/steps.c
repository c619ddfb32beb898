/* Calls and jumps, of which inline rounds are made, keep the position and the outcome in registers.
 * Every other step finds them in the operation and the trampoline, and says whether the operation
 * is still this strand's to run. */
#include "api/effect/steps.h"

#include "api/effect/host.h"
#include "api/effect/memory.h"
#include "api/effect/stop.h"

#include <string.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type */
#define INVOKE(type, step, arg, outcome)                                                           \
    ((step)->takes == MS_PRIVATE_NOTHING ? ((type(*)(void *))(step)->callback)(arg)                \
     : (step)->takes == MS_PRIVATE_VALUE                                                           \
         ? ((type(*)(void *, ms_value))(step)->callback)(arg, (outcome).value)                     \
     : (step)->takes == MS_PRIVATE_BOOL                                                            \
         ? ((type(*)(void *, bool))(step)->callback)(arg, (outcome).value.integer != 0)            \
         : ((type(*)(void *, int))(step)->callback)(arg, (outcome).result))
/* NOLINTEND(bugprone-macro-parentheses) */

static inline struct outcome bare(int result) {
    return (struct outcome){.result = result};
}

static inline bool is_called_for(const struct step *step, int result) {
    if (step->takes != MS_PRIVATE_RESULT) return result == MS_OK;
    return result != MS_OK && result != MS_CANCELLED;
}

/* `copy` has room for MOST_STEP_BYTES. */
static inline void *arg_for(const ms_operation *operation, const struct step *step, void *copy) {
    if (LIKELY(step->operand == ARG_IS_POINTER)) return step->bytes[0];
    if (step->operand == ARG_IS_OPERATIONS) return ms_operation_environment(operation)->arg;
    return memcpy(copy, step->bytes, (size_t)step->operand);
}

static inline struct outcome call(const struct step *step, void *arg, struct outcome outcome) {
    if (step->gives == MS_PRIVATE_BOOL) {
        return (struct outcome){MS_OK, ms_integer(INVOKE(bool, step, arg, outcome))};
    }
    if (step->gives == MS_PRIVATE_RESULT) return bare(INVOKE(int, step, arg, outcome));
    if (step->gives == MS_PRIVATE_VALUE) {
        return (struct outcome){MS_OK, INVOKE(ms_value, step, arg, outcome)};
    }
    INVOKE(void, step, arg, outcome);
    return bare(MS_OK);
}

/* Goes on at the start of `program`, and then at the next step. Returns MS_OK or why it cannot. */
static int enter(ms_operation *operation, const struct ms_private_program *program, bool borrowed) {
    const int error = ms__program_error(program);
    if (error) return error;
    ms__frames_leave_finished(operation);
    const void *copy =
        ms__frame_push(operation, program->words, borrowed ? 0 : program->length * WORD_SIZE);
    if (!copy) return -ENOMEM;
    operation->private_next = borrowed ? program->words : copy;
    return MS_OK;
}

static NOINLINE int let(ms_operation *operation, const struct step *step, void *arg,
                        struct outcome outcome) {
    const struct ms_private_program program =
        step->gives == MS_PRIVATE_EFFECT ? INVOKE(ms_effect, step, arg, outcome).private_program
        : step->gives == MS_PRIVATE_BOOL_EFFECT
            ? INVOKE(ms_bool_effect, step, arg, outcome).private_program
            : INVOKE(ms_value_effect, step, arg, outcome).private_program;
    return enter(operation, &program, false);
}

static inline void clean_up_source(ms_operation *operation) {
    const ms_effect_kind *kind = operation->private_kind;
    operation->private_kind = NULL;
    if (kind && kind->cleanup) kind->cleanup(ms__state_of(operation));
}

/* NULL if memory has run out. */
static void *make_state(ms_operation *operation, const struct step *step, void *copy) {
    const size_t size = (size_t)step->operand;
    const size_t state_size = step->kind->state_size;
    /* A step in a frame may be overwritten or moved before it is read. */
    const void *initial = operation->private_used ? memcpy(copy, step->bytes, size) : step->bytes;
    ms__frames_leave_finished(operation);
    if (!ms__memory_reserve(operation, state_size)) return NULL;
    char *state = ms__state_of(operation);
    if (size) memcpy(state, initial, size);
    if (state_size > size) memset(state + size, 0, state_size - size);
    return state;
}

static bool start_source(struct trampoline *trampoline, const struct step *step, void *copy) {
    ms_operation *operation = trampoline->operation;
    const ms_effect_kind *kind = step->kind;
    void *state = make_state(operation, step, copy);
    if (!state) {
        trampoline->outcome = bare(-ENOMEM);
        return true;
    }
    operation->private_kind = kind;
    trampoline->phase = STARTING_SOURCE;
    kind->start(operation, state);
    /* Unless it completed in there, another thread may already have freed the operation. */
    if (trampoline->phase != COMPLETED_INLINE) return false;
    trampoline->phase = RUNNING;
    clean_up_source(operation);
    return true;
}

/* The step after a hop is always a CHECK, which skips what a stopped outcome must not run. */
static bool hop(struct trampoline *trampoline, ms_trampoline limits) {
    if (UNLIKELY(ms__host_is_closing(trampoline->strand))) {
        trampoline->outcome = bare(MS_CANCELLED);
        return true;
    }
    trampoline->outcome = bare(MS_OK);
    return ms__trampoline_hop(trampoline, limits);
}

static void save(struct trampoline *trampoline, const struct step *step) {
    ms_operation *operation = trampoline->operation;
    const bool saved = ms__frame_push(operation, &trampoline->outcome, sizeof(struct outcome));
    if (!saved) operation->private_next = ms__step_at(step, step->operand);
    trampoline->outcome = bare(saved ? MS_OK : -ENOMEM);
}

static void restore(struct trampoline *trampoline) {
    ms__frame_pop(trampoline->operation);
    if (trampoline->outcome.result != MS_OK) return;
    memcpy(&trampoline->outcome, ms__state_of(trampoline->operation), sizeof(struct outcome));
}

static void finish(struct trampoline *trampoline) {
    ms_operation *operation = trampoline->operation;
    ms__memory_release(operation);
    trampoline->operation = NULL;
    operation->private_receiver.complete(operation, trampoline->outcome.result,
                                         trampoline->outcome.value);
}

static NOINLINE bool take_other_step(struct trampoline *trampoline, const struct step *step,
                                     void *copy) {
    ms_operation *operation = trampoline->operation;
    struct outcome *outcome = &trampoline->outcome;
    operation->private_next = ms__step_after(step);
    switch ((enum opcode)step->opcode) {
    case STEP_SOURCE: return start_source(trampoline, step, copy);
    case STEP_HOP:
        return hop(trampoline, (ms_trampoline){(unsigned)step->operand, step->stack_bytes});
    case STEP_REPEAT:
    case STEP_REPEAT_UNTIL:
        operation->private_next = ms__step_at(step, step->operand);
        return hop(trampoline, (ms_trampoline)MS_TRAMPOLINE_INIT);
    case STEP_JUST: *outcome = (struct outcome){step->operand, step->value}; return true;
    case STEP_CALL:
        *outcome = bare(let(operation, step, arg_for(operation, step, copy), *outcome));
        return true;
    case STEP_BORROW: *outcome = bare(enter(operation, step->program, true)); return true;
    case STEP_SAVE: save(trampoline, step); return true;
    case STEP_RESTORE: restore(trampoline); return true;
    default: break;
    }
    if (operation->private_used) {
        operation->private_next = ms__frame_pop(operation);
        return true;
    }
    finish(trampoline);
    return false;
}

static inline bool loop_is_over(const struct step *step, struct outcome outcome) {
    return outcome.result != MS_OK || (step->opcode == STEP_REPEAT_UNTIL && outcome.value.integer);
}

static inline const struct step *guard(const struct step *step, int result) {
    if (LIKELY(result == MS_OK)) return ms__step_at(step, SHORT_STEP);
    return ms__step_at(step, step->operand);
}

static inline const struct step *check(const struct step *step, ms_stop_token stop, int *result) {
    if (UNLIKELY(ms__stop_requested(stop))) *result = MS_CANCELLED;
    return guard(step, *result);
}

/* Runs calls and jumps, and returns the first step that needs more. */
static inline const struct step *take_quick_steps(struct trampoline *trampoline, void *copy) {
    const ms_operation *operation = trampoline->operation;
    const ms_stop_token stop = ms_operation_environment(operation)->stop;
    const struct step *step = operation->private_next;
    struct outcome outcome = trampoline->outcome;
    for (;;) {
        if (step->opcode == STEP_CALL) {
            if (LIKELY(is_called_for(step, outcome.result))) {
                if (step->gives >= MS_PRIVATE_EFFECT) break;
                outcome = call(step, arg_for(operation, step, copy), outcome);
            }
            step = ms__step_after(step);
        } else if (step->opcode == STEP_REPEAT || step->opcode == STEP_REPEAT_UNTIL) {
            if (UNLIKELY(loop_is_over(step, outcome))) {
                outcome = bare(outcome.result);
                step = ms__step_after(step);
                continue;
            }
            if (UNLIKELY(trampoline->rounds_left == 0)) break;
            trampoline->rounds_left--;
            step = check(ms__step_at(step, step->operand), stop, &outcome.result);
        } else if (step->opcode == STEP_CHECK) {
            step = check(step, stop, &outcome.result);
        } else if (step->opcode == STEP_GUARD) {
            step = guard(step, outcome.result);
        } else {
            break;
        }
    }
    trampoline->outcome = outcome;
    return step;
}

void ms__steps_run(struct trampoline *trampoline) {
    _Alignas(max_align_t) char copy[MOST_STEP_BYTES];
    clean_up_source(trampoline->operation);
    while (take_other_step(trampoline, take_quick_steps(trampoline, copy), copy)) continue;
}

void ms__steps_abandon(struct trampoline *trampoline) {
    clean_up_source(trampoline->operation);
    finish(trampoline);
}
