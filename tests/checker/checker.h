/* What a scenario can ask of the checker. docs/verification.md says what is explored.
 *
 * A scenario is the main thread of a tiny program, which runs once for each schedule. It is
 * compiled like the library, so its own plain variables are checked for races too, and its static
 * ones are reset before each run. */
#ifndef MS_TESTS_CHECKER_CHECKER_H
#define MS_TESTS_CHECKER_CHECKER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum verdict { SOUND, WRONG, DEADLOCK, LIVELOCK, DATA_RACE, USE_AFTER_FREE, CRASH, UNCHECKABLE };

enum { MOST_THREADS = 8, ANY_NUMBER = 255 };

struct scenario {
    const char *name;
    void (*body)(void);
    unsigned preemptions;
    /* When a thread blocks, the one that has waited longest runs. This many other picks are free,
     * and each further one counts as a preemption. */
    unsigned free_picks;
    enum verdict expected;
    /* If not 0: how many different values note_outcome() must get over all schedules. */
    unsigned outcomes;
    bool never_deeper; /* because `outcomes` depends on the bound */
};

#define SCENARIO(title, ...)                                                                       \
    static void title(void);                                                                       \
    __attribute__((constructor)) static void register_##title(void) {                              \
        static const struct scenario scenario = {#title, title, __VA_ARGS__};                      \
        register_scenario(&scenario);                                                              \
    }                                                                                              \
    static void title(void)

void register_scenario(const struct scenario *scenario);

/* Lets the other threads run until all are blocked. Only what follows is explored and checked. */
void begin_exploring(void);

#define EXPECT(condition)                                                                          \
    ((condition) ? (void)0 : convict(WRONG, "%s:%d: %s is false", __FILE__, __LINE__, #condition))

__attribute__((format(printf, 2, 3))) _Noreturn void convict(enum verdict verdict,
                                                             const char *format, ...);

/* `outcome` is below 64. */
void note_outcome(unsigned outcome);

/* The adapted sources ask this wherever a bug of bugs.toml can be switched on. */
bool is_planted(int bug);

#endif
