/* What lets <mstasks/effect.h> check types. Programs never name any of it.
 *
 * Each combinator is a family of inline functions, one for each type of callback or effect that it
 * takes. C++ overloads them; C picks one with _Generic. A callback's type alone picks, and the
 * prototype then checks the effect, so that a nested effect is expanded only once. */
#ifndef MS_EFFECT_PRIVATE_H
#define MS_EFFECT_PRIVATE_H

#include <mstasks/effect_types.h>

/* What a callback takes or gives. */
enum ms_private_type {
    MS_PRIVATE_NOTHING,
    MS_PRIVATE_BOOL,
    MS_PRIVATE_VALUE,
    MS_PRIVATE_RESULT,
    MS_PRIVATE_EFFECT,
    MS_PRIVATE_BOOL_EFFECT,
    MS_PRIVATE_VALUE_EFFECT,
};

/* A callback's argument: `pointer`, a copy of the `size` bytes there, or the operation's. */
struct ms_private_argument {
    const void *pointer;
    size_t size;
};
#define MS_PRIVATE_FROM_OPERATION SIZE_MAX

typedef void (*ms_private_callback)(void);

MS_BEGIN_DECLS

ms_effect ms_private_ms_repeat(ms_effect effect);
ms_effect ms_private_ms_repeat_until(ms_bool_effect effect);
void ms_private_add_call(struct ms_private_program *target, ms_private_callback callback,
                         enum ms_private_type takes, enum ms_private_type gives,
                         struct ms_private_argument argument);
void ms_private_add_sequel(struct ms_private_program *target,
                           const struct ms_private_program *sequel);
void ms_private_add_detour(struct ms_private_program *target,
                           const struct ms_private_program *detour);
void ms_private_make_borrowed(struct ms_private_program *target,
                              const struct ms_private_program *borrowed);
int ms_private_effect_start(ms_operation *operation, size_t size,
                            const struct ms_private_program *program, const ms_receiver *receiver);
MS_MUST_USE int ms_private_sync_wait(struct ms_private_program program,
                                     const ms_environment *environment, ms_value *value);

MS_END_DECLS

/* clang-format off */
#define MS_PRIVATE_TAKES_NOTHING (void *)
#define MS_PRIVATE_TAKES_BOOL (void *, bool)
#define MS_PRIVATE_TAKES_VALUE (void *, ms_value)
#define MS_PRIVATE_TAKES_RESULT (void *, int)

/* each(family, the effect's type, what the callback takes,
 *      the new effect's type, what the callback gives, and that as a C type) */
#define MS_PRIVATE_THENS(each, family, from, takes)                                                \
    each(family, from, takes, ms_effect, NOTHING, void)                                            \
    each(family, from, takes, ms_effect, RESULT, int)                                              \
    each(family, from, takes, ms_bool_effect, BOOL, bool)                                          \
    each(family, from, takes, ms_value_effect, VALUE, ms_value)
#define MS_PRIVATE_LETS(each, family, from, takes)                                                 \
    each(family, from, takes, ms_effect, EFFECT, ms_effect)                                        \
    each(family, from, takes, ms_bool_effect, BOOL_EFFECT, ms_bool_effect)                         \
    each(family, from, takes, ms_value_effect, VALUE_EFFECT, ms_value_effect)
#define MS_PRIVATE_AFTER_ANY(table, each, family)                                                  \
    table(each, family, ms_effect, NOTHING)                                                        \
    table(each, family, ms_bool_effect, BOOL)                                                      \
    table(each, family, ms_value_effect, VALUE)

#define MS_PRIVATE_EACH_ms_then(each) MS_PRIVATE_AFTER_ANY(MS_PRIVATE_THENS, each, ms_private_ms_then)
#define MS_PRIVATE_EACH_ms_let(each) MS_PRIVATE_AFTER_ANY(MS_PRIVATE_LETS, each, ms_private_ms_let)
#define MS_PRIVATE_EACH_ms_recover(each)                                                           \
    each(ms_private_ms_recover, ms_effect, RESULT, ms_effect, NOTHING, void)                       \
    each(ms_private_ms_recover, ms_effect, RESULT, ms_effect, RESULT, int)                         \
    each(ms_private_ms_recover, ms_effect, RESULT, ms_effect, EFFECT, ms_effect)                   \
    each(ms_private_ms_recover, ms_bool_effect, RESULT, ms_bool_effect, BOOL, bool)                \
    each(ms_private_ms_recover, ms_bool_effect, RESULT, ms_bool_effect, BOOL_EFFECT, ms_bool_effect) \
    each(ms_private_ms_recover, ms_value_effect, RESULT, ms_value_effect, VALUE, ms_value)         \
    each(ms_private_ms_recover, ms_value_effect, RESULT, ms_value_effect, VALUE_EFFECT, ms_value_effect)

#define MS_PRIVATE_WRONG_CALLBACK(name) #name ": the callback has the wrong type"
#define MS_PRIVATE_WRONG_EFFECT(name, type) #name ": the effect must be an " #type

#ifdef __cplusplus
#define MS_PRIVATE_NAME(family, suffix) family
#define MS_PRIVATE_FOR(family, effect) family
#define MS_PRIVATE_ARGUMENT(arg) ms_private_argument_of(arg)
#define MS_PRIVATE_FOR_CALLBACK(name, callback) ms_private_##name
#define MS_PRIVATE_LOOP(name, type, effect) ms_private_##name(effect)
#define MS_PRIVATE_REFUSE_THE_REST(name, message)                                                  \
    template <typename Effect> static inline auto ms_private_##name(Effect effect, ...) {          \
        static_assert(sizeof(Effect) == 0, message);                                               \
        return effect;                                                                             \
    }
MS_PRIVATE_REFUSE_THE_REST(ms_then, MS_PRIVATE_WRONG_CALLBACK(ms_then))
MS_PRIVATE_REFUSE_THE_REST(ms_let, MS_PRIVATE_WRONG_CALLBACK(ms_let))
MS_PRIVATE_REFUSE_THE_REST(ms_recover, MS_PRIVATE_WRONG_CALLBACK(ms_recover))
MS_PRIVATE_REFUSE_THE_REST(ms_repeat, MS_PRIVATE_WRONG_EFFECT(ms_repeat, ms_effect))
MS_PRIVATE_REFUSE_THE_REST(ms_repeat_until, MS_PRIVATE_WRONG_EFFECT(ms_repeat_until, ms_bool_effect))
#else
#define MS_PRIVATE_NAME(family, suffix) family##_##suffix
#define MS_PRIVATE_FOR(family, effect)                                                             \
    _Generic((effect), ms_effect: family##_ms_effect, ms_bool_effect: family##_ms_bool_effect,     \
             ms_value_effect: family##_ms_value_effect)
#define MS_PRIVATE_ARGUMENT(arg)                                                                   \
    _Generic((arg), struct ms_private_argument: ms_private_argument_of_itself,                     \
             default: ms_private_argument_of_pointer)(arg)
#define MS_PRIVATE_ACCEPT(family, from, takes, to, gives, type) type (*) MS_PRIVATE_TAKES_##takes: 1,
#define MS_PRIVATE_PICK(family, from, takes, to, gives, type)                                      \
    type (*) MS_PRIVATE_TAKES_##takes: family##_##takes##_##gives,
#define MS_PRIVATE_REQUIRE(condition, message)                                                     \
    (void)sizeof(struct { _Static_assert(condition, message); char unused; })
#define MS_PRIVATE_FOR_CALLBACK(name, callback)                                                    \
    (MS_PRIVATE_REQUIRE(_Generic((callback), MS_PRIVATE_EACH_##name(MS_PRIVATE_ACCEPT) default: 0),\
                        MS_PRIVATE_WRONG_CALLBACK(name)),                                          \
     _Generic((callback), MS_PRIVATE_EACH_##name(MS_PRIVATE_PICK) default: 0))
#define MS_PRIVATE_LOOP(name, type, effect)                                                        \
    (MS_PRIVATE_REQUIRE(__builtin_types_compatible_p(__typeof__(effect), type),                    \
                        MS_PRIVATE_WRONG_EFFECT(name, type)),                                      \
     ms_private_##name(effect))
#endif
/* clang-format on */

#define MS_PRIVATE_CALL(name, effect, callback, arg)                                               \
    MS_PRIVATE_FOR_CALLBACK(name, callback)(effect, callback, MS_PRIVATE_ARGUMENT(arg))

static inline struct ms_private_argument ms_private_bytes(const void *pointer, size_t size) {
    struct ms_private_argument argument = {pointer, size};
    return argument;
}

static inline struct ms_private_argument MS_PRIVATE_NAME(ms_private_argument_of,
                                                         pointer)(const void *pointer) {
    return ms_private_bytes(pointer, 0);
}

static inline struct ms_private_argument
MS_PRIVATE_NAME(ms_private_argument_of, itself)(struct ms_private_argument argument) {
    return argument;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define MS_PRIVATE_DEFINE_CALL(family, from, takes, to, gives, type)                               \
    static inline to MS_PRIVATE_NAME(family, takes##_##gives)(                                     \
        from effect, type(*callback) MS_PRIVATE_TAKES_##takes,                                     \
        struct ms_private_argument argument) {                                                     \
        to result = {effect.private_program};                                                      \
        ms_private_add_call(&result.private_program, (ms_private_callback)callback,                \
                            MS_PRIVATE_##takes, MS_PRIVATE_##gives, argument);                     \
        return result;                                                                             \
    }

#define MS_PRIVATE_DEFINE_FOR(type)                                                                \
    static inline type MS_PRIVATE_NAME(ms_private_sequence, type)(ms_effect first, type second) {  \
        type result = {first.private_program};                                                     \
        ms_private_add_sequel(&result.private_program, &second.private_program);                   \
        return result;                                                                             \
    }                                                                                              \
    static inline type MS_PRIVATE_NAME(ms_private_continues_on, type)(type effect,                 \
                                                                      ms_effect schedule) {        \
        ms_private_add_detour(&effect.private_program, &schedule.private_program);                 \
        return effect;                                                                             \
    }                                                                                              \
    static inline const struct ms_private_program *MS_PRIVATE_NAME(ms_private_program_of,          \
                                                                   type)(const type *effect) {     \
        return effect ? &effect->private_program : NULL;                                           \
    }                                                                                              \
    static inline type MS_PRIVATE_NAME(ms_private_borrow, type)(const type *effect) {              \
        type result;                                                                               \
        ms_private_make_borrowed(&result.private_program,                                          \
                                 MS_PRIVATE_NAME(ms_private_program_of, type)(effect));            \
        return result;                                                                             \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
MS_PRIVATE_EACH_ms_then(MS_PRIVATE_DEFINE_CALL)
MS_PRIVATE_EACH_ms_let(MS_PRIVATE_DEFINE_CALL)
MS_PRIVATE_EACH_ms_recover(MS_PRIVATE_DEFINE_CALL)
MS_PRIVATE_DEFINE_FOR(ms_effect)
MS_PRIVATE_DEFINE_FOR(ms_bool_effect)
MS_PRIVATE_DEFINE_FOR(ms_value_effect)
/* clang-format on */

#endif
