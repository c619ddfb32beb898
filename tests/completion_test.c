/* Completions. waiting_test.c has what they share with the other waits. */
#include "tests/support/caller.h"
#include "tests/support/harness.h"

static ms_completion *completion;

TEST(bad_arguments_are_refused) {
    CHECK_EQ(ms_completion_create(NULL), -EINVAL);
    CHECK_EQ(ms_completion_await(NULL, MS_FOREVER, NULL), -EINVAL);
    CHECK(!ms_completion_complete(NULL, NULL));
    ms_completion_destroy(NULL);
}

static int await_value(void *place) {
    return ms_completion_await(completion, MS_FOREVER, place);
}

static unsigned winners; /* atomic */
static void *winning_value;

static void *race_to_complete(void *arg) {
    void *own = (void *)pthread_self();
    if (!ms_completion_complete(completion, own)) return arg;
    FETCH_ADD(&winners, 1);
    winning_value = own;
    return arg;
}

RUNTIME_TEST(every_waiter_early_or_late_gets_the_first_value) {
    REQUIRE_OK(ms_completion_create(&completion));
    MS_SCOPED(completion);
    struct caller callers[4];
    void *values[COUNT_OF(callers)], *late = NULL;
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        caller_start(&callers[i], i, await_value, &values[i]);
    winners = 0;
    run_on_threads(4, race_to_complete, NULL);
    CHECK_EQ(winners, 1);
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        CHECK(caller_join(&callers[i]) == MS_OK && values[i] == winning_value);
    }
    CHECK(!ms_completion_complete(completion, NULL));
    CHECK(await_value(&late) == MS_OK && late == winning_value);
}
