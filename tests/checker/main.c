/* usage: check [--deeper=N] [--schedule] [--unreduced] [PATTERN]
 *
 * Runs each scenario and each planted bug whose name fits the pattern as a cmocka test. --deeper
 * adds to the scenarios' preemption bounds. --schedule also prints the failures that are expected.
 * --unreduced also runs the schedules that only reorder independent steps. */
#include "tests/checker/bugs.h"
#include "tests/checker/machine/report.h"

#include <fnmatch.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { MOST_TESTS = 256 };

static const struct scenario *scenarios[MOST_TESTS];
static size_t scenario_count;
static unsigned deeper;
static bool shows_expected, unreduced;

void register_scenario(const struct scenario *scenario) {
    if (scenario_count == MOST_TESTS) abort();
    scenarios[scenario_count++] = scenario;
}

static struct finding run(const struct scenario *scenario, int bug) {
    const struct bounds bounds = {scenario->preemptions + (scenario->never_deeper ? 0 : deeper),
                                  scenario->free_picks, unreduced};
    const bool should_pass = bug == NO_BUG && scenario->expected == SOUND;
    const struct finding finding =
        explore(&(struct trial){scenario->body, bounds, bug, should_pass || shows_expected});
    printf("%s after %ju schedules with up to %u preemptions%s%s\n", name_of(finding.verdict),
           (uintmax_t)finding.schedules, finding.preemptions, *finding.text ? ": " : "",
           finding.text);
    fflush(stdout);
    return finding;
}

static void check_scenario(void **state) {
    const struct scenario *scenario = *state;
    const struct finding finding = run(scenario, NO_BUG);
    assert_string_equal(name_of(finding.verdict), name_of(scenario->expected));
    assert_int_equal(__builtin_popcountll(finding.outcomes), scenario->outcomes);
}

static void check_bug(void **state) {
    const struct bug *bug = *state;
    if (*bug->mismatch) fail_msg("update tests/checker/bugs.toml: %s", bug->mismatch);
    for (size_t i = 0; i < scenario_count; i++) {
        if (strcmp(scenarios[i]->name, bug->scenario) != 0) continue;
        const struct finding finding = run(scenarios[i], (int)(bug - bugs));
        if (finding.verdict == SOUND || finding.verdict == UNCHECKABLE)
            fail_msg("it is not caught");
        return;
    }
    fail_msg("no scenario is called %s", bug->scenario);
}

static void the_adaptations_fit_the_source(void **state) {
    (void)state;
    if (*stale_adaptations) fail_msg("update tests/checker/adapt.py: %s", stale_adaptations);
}

static unsigned long number_from_bazel(const char *name, unsigned long fallback) {
    const char *text = getenv(name);
    return text ? strtoul(text, NULL, 10) : fallback;
}

static struct CMUnitTest tests[2 * MOST_TESTS];
static size_t test_count;

static void offer(const char *pattern, const char *name, CMUnitTestFunction test,
                  const void *state) {
    static unsigned long matches;
    if (fnmatch(pattern, name, 0) != 0) return;
    const unsigned long shards = number_from_bazel("TEST_TOTAL_SHARDS", 1);
    if (matches++ % shards != number_from_bazel("TEST_SHARD_INDEX", 0)) return;
    if (test_count == sizeof tests / sizeof *tests) abort();
    tests[test_count++] = (struct CMUnitTest){name, test, .initial_state = (void *)state};
}

int main(int count, char **arguments) {
    const char *filter = getenv("TESTBRIDGE_TEST_ONLY");
    const char *pattern = filter ? filter : "*";
    for (int i = 1; i < count; i++) {
        const char *argument = arguments[i];
        if (fnmatch("--deeper=[0-9]", argument, 0) == 0) {
            deeper = (unsigned)(strchr(argument, '=')[1] - '0');
        } else if (strcmp(argument, "--schedule") == 0) {
            shows_expected = true;
        } else if (strcmp(argument, "--unreduced") == 0) {
            unreduced = true;
        } else {
            pattern = argument;
        }
    }
    offer(pattern, "the_adaptations_fit_the_source", the_adaptations_fit_the_source, NULL);
    for (size_t i = 0; i < scenario_count; i++) {
        offer(pattern, scenarios[i]->name, check_scenario, scenarios[i]);
    }
    for (const struct bug *bug = bugs; bug->name; bug++) offer(pattern, bug->name, check_bug, bug);
    if (test_count == 0 && !filter) {
        fprintf(stderr,
                "no test is called %s\nusage: check [--deeper=N] [--schedule] [--unreduced] "
                "[PATTERN]\n",
                pattern);
        return 2;
    }
    return _cmocka_run_group_tests("checker", tests, test_count, NULL, NULL) != 0;
}
