/* Explores a scenario in a child process, and says what came of it. */
#ifndef MS_TESTS_CHECKER_MACHINE_REPORT_H
#define MS_TESTS_CHECKER_MACHINE_REPORT_H

#include "tests/checker/machine/search.h"

enum { NO_BUG = -1 };

struct trial {
    void (*body)(void);
    struct bounds bounds;
    int bug;
    bool prints_schedule; /* that fails */
};

struct finding {
    enum verdict verdict;
    unsigned preemptions;
    uint64_t schedules;
    uint64_t outcomes; /* a bit for each */
    char text[256];
};

struct finding explore(const struct trial *trial);

const char *name_of(enum verdict verdict);

/* Names the code that the coming convict() is about. Either may be NULL. */
void blame(const void *first, const void *second);

#endif
