/** @file
 * Effects, their values, and the operations that run them. <mstasks/effect.h> includes this. */
#ifndef MS_EFFECT_TYPES_H
#define MS_EFFECT_TYPES_H

#include <mstasks/stop.h>

/** What an effect gives. A bool is `integer`, as 0 or 1. */
typedef union {
    int64_t integer; /**< As ms_integer() sets it. */
    void *pointer;   /**< As ms_pointer() sets it. */
    double real;     /**< A floating-point number. */
} ms_value;

/** The value that holds `integer`. */
static inline ms_value ms_integer(int64_t integer) {
    ms_value value = {integer};
    return value;
}

/** The value that holds `pointer`. */
static inline ms_value ms_pointer(void *pointer) {
    ms_value value = {0};
    value.pointer = pointer;
    return value;
}

/** The value of an effect that gives nothing, or that failed. */
#define MS_NO_VALUE ms_integer(0)

enum { MS_PRIVATE_PROGRAM_WORDS = 31 };

struct ms_private_program {
    int32_t error;
    uint32_t length;
    uint64_t words[MS_PRIVATE_PROGRAM_WORDS];
};

/** Describes work that gives nothing. It is a plain value: copy it, return it, or share it between
 * any number of operations on any threads. There is nothing to destroy. */
typedef struct ms_effect {
    struct ms_private_program private_program;
} ms_effect;

/** As ms_effect, for work that gives a bool. */
typedef struct ms_bool_effect {
    struct ms_private_program private_program;
} ms_bool_effect;

/** As ms_effect, for work that gives an ms_value. */
typedef struct ms_value_effect {
    struct ms_private_program private_program;
} ms_value_effect;

/** Memory for the rare operation that outgrows its room. Both functions are required. */
typedef struct {
    void *(*allocate)(void *arg, size_t size);             /**< Aligned as by malloc(), or NULL. */
    void (*release)(void *arg, void *memory, size_t size); /**< Frees what `allocate` gave. */
    void *arg;                                             /**< For both functions. */
} ms_allocator;

/** What every part of an operation sees. All zeros is the default. */
typedef struct {
    void *arg;                     /**< For callbacks that were given MS_OPERATION_ARG. */
    ms_stop_token stop;            /**< Asks the operation to end early. */
    const ms_allocator *allocator; /**< NULL: malloc() and free(). */
} ms_environment;

typedef struct ms_operation ms_operation;

/** Gets an operation's one completion, and may free or restart the operation. `result` is MS_OK,
 * MS_CANCELLED if it stopped, or an error. After a fault it is MS_CRASHED, and `value.pointer` is
 * the fault's text until this returns. */
typedef void (*ms_completion_fn)(ms_operation *operation, int result, ms_value value);

/** Where an operation ends. Start from MS_RECEIVER_INIT. */
typedef struct {
    ms_completion_fn complete;  /**< Called once, at the end. */
    ms_environment environment; /**< For every part of the operation. */
} ms_receiver;

/** A receiver with this completion and this `environment.arg`. */
#define MS_RECEIVER_INIT(complete, arg)                                                            \
    {                                                                                              \
        MS_PRIVATE_EXACTLY(ms_completion_fn, complete), {                                          \
            (arg), {NULL}, NULL                                                                    \
        }                                                                                          \
    }

/** Begins the work of an effect of your own, which ends with ms_complete(). */
typedef void (*ms_effect_start_fn)(ms_operation *operation, void *state);

/** A kind of effect of your own. Start from MS_EFFECT_KIND_INIT, and keep it static. */
typedef struct {
    size_t state_size;        /**< The bytes of state for each start. */
    ms_effect_start_fn start; /**< Begins the work. */
    /** Optional. Gets the state once for each start: after ms_complete() or a fault in `start`, and
     * before anything that follows the effect. */
    ms_action_fn cleanup;
} ms_effect_kind;

/** The kind whose state is a `state_type`. `cleanup` may be NULL. */
#define MS_EFFECT_KIND_INIT(state_type, start, cleanup)                                            \
    {                                                                                              \
        sizeof(state_type), MS_PRIVATE_EXACTLY(ms_effect_start_fn, start),                         \
            MS_PRIVATE_EXACTLY(ms_action_fn, cleanup)                                              \
    }

/** The bytes that an ms_operation has for the state of the effect that it is waiting for. */
#define MS_OPERATION_ROOM 96

/** One run of an effect. It needs no initialising, and must stay in place until it completes. */
struct ms_operation {
    ms_receiver private_receiver;
    const void *private_next;
    union {
        const ms_effect_kind *private_kind;
        ms_operation *private_queued;
        size_t private_total;
    };
    char *private_memory;
    uint32_t private_used;
    uint32_t private_capacity;
    __attribute__((aligned(16))) char private_room[MS_OPERATION_ROOM];
};

/** How deep work may nest on one stack before it is queued. Start from MS_TRAMPOLINE_INIT. */
typedef struct {
    unsigned max_depth;     /**< The most levels of nesting. */
    size_t max_stack_bytes; /**< The most stack that they may use. */
} ms_trampoline;

/** The default limits, which loops use. */
#define MS_TRAMPOLINE_INIT                                                                         \
    { 16, 4096 }

/** How many rounds that complete inline share one pass through the trampoline. */
#define MS_REPEAT_INLINE_ROUNDS 16

#endif
