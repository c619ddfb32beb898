/* Scenarios that end the process, change it for good or write to standard error. */
#ifndef MS_TESTS_CHILD_H
#define MS_TESTS_CHILD_H

struct child {
    int signal;        /* that ended it, or 0 */
    int exit_code;     /* 1 after a failed check; -1 after a signal */
    char output[4096]; /* the start of its standard error */
};

/* Runs `scenario` in a forked process. If it starts threads, the caller must have none. */
struct child run_in_child(void (*scenario)(void));

/* As run_in_child(), and fails the test unless the child exits with 0. */
struct child pass_in_child(void (*scenario)(void));

#endif
