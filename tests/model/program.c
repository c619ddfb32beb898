#include "tests/model/program.h"

#include <stdlib.h>

/* Beyond these, only what the open steps still need is added. */
enum { ENOUGH_STEPS = 60, DEEPEST = 5 };

struct generator {
    struct program *program;
    uint64_t random;
};

static unsigned below(struct generator *generator, unsigned bound) {
    return (unsigned)(next_random(&generator->random) % bound);
}

#define ONE_OF(generator, type, ...)                                                               \
    ((type[]){__VA_ARGS__})[below(generator, COUNT_OF(((type[]){__VA_ARGS__})))]

static int64_t up_to(struct generator *generator, int64_t most) {
    return 1 + (int64_t)(next_random(&generator->random) % (uint64_t)most);
}

static struct step *add(struct generator *generator, struct step *parent, enum kind kind) {
    struct program *program = generator->program;
    REQUIRE(program->step_count < MOST_STEPS);
    struct step *step = &program->steps[program->step_count];
    *step = (struct step){.kind = kind, .index = (int)program->step_count++, .program = program};
    step->before = up_to(generator, TIME_UNIT / 32);
    step->after = up_to(generator, TIME_UNIT / 32);
    step->length = up_to(generator, TIME_UNIT);
    if (parent) {
        step->host = parent->kind > PARTY ? parent->host : parent;
        parent->children[parent->child_count++] = step;
    }
    return step;
}

static void add_work(struct generator *generator, struct step *parent, unsigned depth);

static void fill_group(struct generator *generator, struct step *group, unsigned depth) {
    group->variant = ONE_OF(generator, unsigned, JOINED, TAKEN_IN_TURN, CANCELLED, CLOSED, SCOPED);
    group->limit = ONE_OF(generator, size_t, 1, 2, MS_UNBOUNDED, MS_UNBOUNDED);
    group->length = ONE_OF(generator, int64_t, 2 * group->length, group->length, NEVER, NEVER);
    for (unsigned left = below(generator, 5); left; left--) {
        const enum kind kind = ONE_OF(generator, enum kind, TRY, TRY, SPAWN, SPAWN_WITH_HANDLE);
        add_work(generator, add(generator, group, kind), depth);
    }
    if (group->variant == SCOPED) add_work(generator, add(generator, group, BODY), depth);
}

static void add_operation(struct generator *generator, struct step *scheduler, unsigned depth) {
    struct step *command =
        add(generator, scheduler, ONE_OF(generator, enum kind, START, AFTER, EVERY));
    const bool may_be_anonymous = scheduler->history == MS_UNBOUNDED;
    command->variant = below(generator, may_be_anonymous ? ANONYMOUS + 1 : ANONYMOUS);
    command->length = command->kind == START ? 0 : TIME_UNIT / 8 + command->length / 2;
    add_work(generator, command, depth);
}

static void add_command(struct generator *generator, struct step *scheduler) {
    /* Which of several that end at one instant leaves a short history first is not specified. */
    const bool evicts = scheduler->history != 0 && scheduler->history != MS_UNBOUNDED;
    unsigned target = below(generator, scheduler->child_count);
    while (scheduler->children[target]->kind > EVERY) target--;
    struct step *command = add(generator, scheduler,
                               ONE_OF(generator, enum kind, CANCEL, RESTART, RESTART, STATUS,
                                      STATUS, evicts ? STATUS : CANCEL_ALL));
    command->target = target;
    command->before = command->length / 2 + 1;
}

static void fill_scheduler(struct generator *generator, struct step *scheduler, unsigned depth) {
    scheduler->limit = ONE_OF(generator, size_t, 1, 2, MS_UNBOUNDED, MS_UNBOUNDED);
    scheduler->history = ONE_OF(generator, size_t, 0, 1, 2, MS_UNBOUNDED, MS_UNBOUNDED);
    if (below(generator, 2)) scheduler->length = 0;
    add_operation(generator, scheduler, depth);
    for (unsigned left = below(generator, MOST_CHILDREN); left; left--) {
        if (below(generator, 5) < 2) {
            add_operation(generator, scheduler, depth);
        } else {
            add_command(generator, scheduler);
        }
    }
}

static void fill_party(struct generator *generator, struct step *party) {
    party->limit = below(generator, 3);
    const bool is_about_locks = below(generator, 3) == 0;
    for (unsigned actors = 2 + below(generator, 3); actors; actors--) {
        struct step *actor = add(generator, party, ACTOR);
        for (unsigned moves = 1 + below(generator, 5); moves; moves--) {
            const enum kind kind =
                is_about_locks
                    ? ONE_OF(generator, enum kind, LOCK, LOCK, UNLOCK, ACQUIRE, ACQUIRE, RELEASE)
                    : ONE_OF(generator, enum kind, SEND, SEND, SEND, RECEIVE, RECEIVE, RECEIVE,
                             SELECT, SELECT, SELECT, AWAIT, COMPLETE, CLOSE);
            struct step *move = add(generator, actor, kind);
            move->target = below(generator, 2);
            move->length = below(generator, 5) ? move->length / 4 + 1 : 0;
        }
        add(generator, actor, UNLOCK);
    }
}

static void fill(struct generator *generator, struct step *step, unsigned depth) {
    unsigned children = 0;
    switch (step->kind) {
    case GROUP: fill_group(generator, step, depth); break;
    case SCHEDULER: fill_scheduler(generator, step, depth); break;
    case PARTY: fill_party(generator, step); break;
    case BLOCKING: step->variant = below(generator, FAULTS + 1); break;
    case SEQUENCE:
        step->variant = below(generator, GOES_ON + 1);
        children = 2 + below(generator, 3);
        break;
    case CLEANUP:
    case FORK: children = 2; break;
    default: children = step->kind > SEQUENCE;
    }
    while (children--) add_work(generator, step, depth);
}

static void add_work(struct generator *generator, struct step *parent, unsigned depth) {
    const bool is_leaf =
        generator->program->step_count >= ENOUGH_STEPS || below(generator, DEEPEST + 1) < depth;
    const enum kind kind = is_leaf ? ONE_OF(generator, enum kind, SLEEP, SLEEP, SLEEP, SLEEP,
                                            TIMER_EFFECT, YIELD, CHECK_CANCELLED, CHECK_CANCELLED,
                                            RETURN_ERROR, FAULT, BLOCKING, REDUCE, SET_LOCAL)
                                   : ONE_OF(generator, enum kind, SEQUENCE, SEQUENCE, SEQUENCE,
                                            TIMEOUT, TIMEOUT, SHIELD, PINNED, CLEANUP, RUN, FORK,
                                            GROUP, GROUP, GROUP, SCHEDULER, SCHEDULER, PARTY);
    fill(generator, add(generator, parent, kind), depth + 1);
}

struct program *generate_program(uint64_t seed) {
    struct generator generator = {calloc(1, sizeof *generator.program), seed};
    REQUIRE(generator.program != NULL);
    add_work(&generator, add(&generator, NULL, RUN), 0);
    return generator.program;
}

#define AS_TEXT(name) #name,

static void print_step(const struct step *step, int depth) {
    static const char *const names[] = {STEP_KINDS(AS_TEXT)};
    (void)fprintf(stderr, "%3d %*s%s variant %u, length %jd, limit %zd, history %zd, target %u\n",
                  step->index, 2 * depth, "", names[step->kind], step->variant,
                  (intmax_t)step->length, step->limit, step->history, step->target);
    for (unsigned i = 0; i < step->child_count; i++) print_step(step->children[i], depth + 1);
}

void print_program(const struct program *program) {
    print_step(program->steps, 0);
}
