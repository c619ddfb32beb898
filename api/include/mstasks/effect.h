/** @file
 * Stackless work: describe it as an effect, then run it as an operation that owns no stack.
 * <mstasks.h> does not include this header.
 *
 * An effect completes once, with a value, an error, or stopped (MS_CANCELLED), inline or later on
 * any thread. Building one runs nothing and cannot fail: a bad argument (-EINVAL), or more than
 * about eight parts (-E2BIG; see ms_borrow()), is reported when it is started.
 *
 * Callbacks run shielded, on whichever thread completed the part before them. A fault in one ends
 * its operation, and nothing else, with MS_CRASHED. */
#ifndef MS_EFFECT_H
#define MS_EFFECT_H

#include <mstasks/effect_private.h>
#include <mstasks/runtime.h>

/** @name A callback's `arg`: any pointer, or one of these
 * @{ */
/** The `arg` of the operation's environment, so that many operations can share one effect. */
#define MS_OPERATION_ARG ms_private_bytes(NULL, MS_PRIVATE_FROM_OPERATION)
/** Copies `variable` into the effect. Each call gets a fresh copy of that, until it returns. */
#define MS_BY_VALUE(variable) ms_private_bytes(&(variable), sizeof(variable))
/** @} */

/** Runs an ms_effect again after each success, so it ends only with an error or stopped. It checks
 * the stop token before each round, and never changes threads or yields. */
#define ms_repeat(effect) MS_PRIVATE_LOOP(ms_repeat, ms_effect, effect)

/** As ms_repeat(), for an ms_bool_effect: it succeeds, with nothing, once that gives true. */
#define ms_repeat_until(effect) MS_PRIVATE_LOOP(ms_repeat_until, ms_bool_effect, effect)

/** Calls `callback(arg)`, or `callback(arg, value)` if `effect` gives a bool or an ms_value, when
 * `effect` succeeds. The callback returns void, bool or ms_value, which the new effect gives; or an
 * int, which is MS_OK, an error, or MS_CANCELLED to stop. */
#define ms_then(effect, callback, arg) MS_PRIVATE_CALL(ms_then, effect, callback, arg)

/** As ms_then(), but the callback returns an effect, which runs next and gives the result. */
#define ms_let(effect, callback, arg) MS_PRIVATE_CALL(ms_let, effect, callback, arg)

/** Calls `callback(arg, error)` when `effect` fails; not when it stops or faults. The callback
 * returns what `effect` would have given, or an effect of the same type to run instead. For an
 * ms_effect it may also return an int: MS_OK to recover, or an error to go on failing. */
#define ms_recover(effect, callback, arg) MS_PRIVATE_CALL(ms_recover, effect, callback, arg)

/** Runs `second`, of any type, when the ms_effect `first` succeeds. */
#define ms_sequence(first, second) MS_PRIVATE_FOR(ms_private_sequence, second)(first, second)

/** Runs `effect` where `schedule`, such as ms_schedule() or ms_schedule_trampoline(), completes. */
#define ms_starts_on(schedule, effect) ms_sequence(schedule, effect)

/** Runs `schedule` however `effect` completes, and passes that completion on from there. If
 * `schedule` fails or stops, that is the completion instead. */
#define ms_continues_on(effect, schedule)                                                          \
    MS_PRIVATE_FOR(ms_private_continues_on, effect)(effect, schedule)

/** An effect that counts as one part and runs `*effect`, which must outlive its operations. */
#define ms_borrow(effect) MS_PRIVATE_FOR(ms_private_borrow, *(effect))(effect)

/** Runs an effect of any type and waits for it, from a task or a plain thread. The caller's
 * cancellation is a stop request, as is `environment->stop`; it still waits for the completion.
 * `environment` and `value` may be NULL.
 * @return MS_OK, with `*value` set; the effect's error; MS_CANCELLED if it stopped; MS_CRASHED
 * after a fault; or as ms_effect_start(). ms_last_failure() tells more. */
#define ms_sync_wait(effect, /* environment, value */...)                                          \
    ms_private_sync_wait((effect).private_program, __VA_ARGS__)

/** Starts `*effect`, of any type, in `*operation`. Both must last until the receiver, which is
 * copied, has been called; that may be before this returns.
 * @return MS_OK; or -EINVAL or -E2BIG, and then nothing has been called. */
#define ms_effect_start(operation, effect, /* receiver */...)                                      \
    ms_effect_start_sized(operation, sizeof(ms_operation), effect, __VA_ARGS__)

/** As ms_effect_start(), for an operation at the head of `size` bytes. The rest adds to its room.
 */
#define ms_effect_start_sized(operation, size, effect, /* receiver */...)                          \
    ms_private_effect_start(operation, size,                                                       \
                            MS_PRIVATE_FOR(ms_private_program_of, *(effect))(effect), __VA_ARGS__)

/** The receiver's environment, as it was given. */
static inline const ms_environment *ms_operation_environment(const ms_operation *operation) {
    return &operation->private_receiver.environment;
}

MS_BEGIN_DECLS

/** Succeeds at once. */
ms_effect ms_just(void);
/** Gives `flag` at once. */
ms_bool_effect ms_just_bool(bool flag);
/** Gives `value` at once. */
ms_value_effect ms_just_value(ms_value value);
/** Completes at once with `result`: MS_OK, an error, or MS_CANCELLED to stop. */
ms_effect ms_just_result(int result);

/** Completes on a worker of `runtime`, behind the work that is ready there. It stops instead if a
 * stop has been requested by then, or if the runtime is being destroyed. A NULL runtime is looked
 * up at each start. It can fail with -ENOMEM, or as ms_runtime_default(). */
ms_effect ms_schedule(ms_runtime *runtime);

/** As ms_schedule(), `delay` after each start on the runtime's clock. A stop cuts the wait short.
 */
ms_effect ms_timer(ms_runtime *runtime, ms_duration delay);

/** Completes on the caller's trampoline: inline within the outermost one's limits, else from its
 * queue. It stops instead if a stop has been requested by then. Neither limit may be zero. */
ms_effect ms_schedule_trampoline(ms_trampoline limits);

/** An effect of your own. At each start, its state is a fresh copy of the `size` bytes at `initial`
 * and then zeros. The state is aligned to 16 bytes and stays in place until its cleanup. */
ms_effect ms_effect_of(const ms_effect_kind *kind, const void *initial, size_t size);
/** As ms_effect_of(), for one that completes with a bool: `ms_integer(flag)`. */
ms_bool_effect ms_bool_effect_of(const ms_effect_kind *kind, const void *initial, size_t size);
/** As ms_effect_of(), for one that completes with an ms_value. */
ms_value_effect ms_value_effect_of(const ms_effect_kind *kind, const void *initial, size_t size);

/** Completes an effect of your own, once for each start, from any thread. What follows the effect
 * runs inside this call; or, if this is called inside `start`, when that returns. Touch neither
 * operation nor state afterwards, even from a `start` that is still running; and once `start` has
 * handed the operation to another thread, it must not fault. */
void ms_complete(ms_operation *operation, int result, ms_value value);

MS_END_DECLS
#endif
