/* What an effect is made of.
 *
 * Only one part of an effect is ever in progress, so an effect is a flat list of steps and an
 * operation is a position in it. An outcome flows from each step to the next. A program is always
 * entered with plain success, and its jumps are relative, so programs compose by concatenation:
 *
 *     then, let, recover     effect CALL
 *     sequence               first GUARD second
 *     continues_on           effect SAVE schedule RESTORE
 *     repeat                 HOP CHECK effect REPEAT */
#ifndef MS_API_EFFECT_PROGRAM_H
#define MS_API_EFFECT_PROGRAM_H

#include <errno.h>
#include <mstasks/effect.h>

enum opcode {
    STEP_END,          /* returns to the program that entered this one, or calls the receiver */
    STEP_JUST,         /* gives the result `operand` and `value` */
    STEP_CALL,         /* calls `callback` with `operand` copied bytes, or with a pointer */
    STEP_SOURCE,       /* starts a `kind`, whose state begins with `operand` copied bytes */
    STEP_BORROW,       /* enters `program` */
    STEP_GUARD,        /* jumps by `operand` unless the outcome is success */
    STEP_CHECK,        /* stops if a stop has been requested, and then acts as a GUARD */
    STEP_HOP,          /* goes through the trampoline: `operand` levels and `stack_bytes` */
    STEP_REPEAT,       /* after a success, jumps back by `operand` to the CHECK */
    STEP_REPEAT_UNTIL, /* the same, unless the value is true */
    STEP_SAVE,         /* puts the outcome aside; without the memory, jumps by `operand` */
    STEP_RESTORE,      /* takes it back, unless the outcome since is not success */
};

/* A CALL's operand where it has no copied bytes. */
enum { ARG_IS_POINTER = 0, ARG_IS_OPERATIONS = -1 };

/* A step is cut short after the last field that it uses. */
struct __attribute__((may_alias)) step {
    uint8_t opcode;
    uint8_t words;
    uint8_t takes, gives; /* of a CALL */
    int32_t operand;
    union {
        ms_value value;
        ms_private_callback callback;
        const ms_effect_kind *kind;
        const struct ms_private_program *program;
        size_t stack_bytes;
    };
    void *bytes[]; /* copied ones, or a CALL's pointer */
};

enum { SHORT_STEP = 1, LONG_STEP = 2 }; /* in words: up to `operand`, and up to `bytes` */
enum { WORD_SIZE = sizeof(uint64_t), MOST_STEP_BYTES = MS_PRIVATE_PROGRAM_WORDS * WORD_SIZE };

struct outcome {
    int result;
    ms_value value;
};

static inline const struct step *ms__step_at(const void *step, int words) {
    return (const struct step *)((const uint64_t *)step + words);
}

static inline const struct step *ms__step_after(const struct step *step) {
    return ms__step_at(step, step->words);
}

/* MS_OK if it can run. A sound program has its END at least, so a zeroed effect is refused. */
static inline int ms__program_error(const struct ms_private_program *program) {
    if (program && program->error) return program->error;
    return program && program->length ? MS_OK : -EINVAL;
}

#endif
