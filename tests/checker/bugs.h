/* The entries of bugs.toml. adapt.py writes the table. */
#ifndef MS_TESTS_CHECKER_BUGS_H
#define MS_TESTS_CHECKER_BUGS_H

struct bug {
    const char *name; /* NULL ends the table */
    const char *scenario;
    const char *mismatch; /* why it could not be planted, or "" */
};

extern const struct bug bugs[];

/* The sizes and other adaptations that no longer fit the source, or "". */
extern const char stale_adaptations[];

#endif
