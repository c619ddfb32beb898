/* Semaphores. waiting_test.c has what they share with the other waits. */
#include "tests/support/caller.h"
#include "tests/support/harness.h"

TEST(bad_arguments_are_refused) {
    CHECK_EQ(ms_semaphore_create(1, NULL), -EINVAL);
    CHECK_EQ(ms_semaphore_acquire(NULL, MS_FOREVER), -EINVAL);
    CHECK_EQ(ms_semaphore_release(NULL), -EINVAL);
    ms_semaphore_destroy(NULL);
}

TEST(the_count_does_not_wrap) {
    ms_semaphore *semaphore;
    REQUIRE_OK(ms_semaphore_create(SIZE_MAX, &semaphore));
    MS_SCOPED(semaphore);
    CHECK_EQ(ms_semaphore_release(semaphore), -EOVERFLOW);
    CHECK_OK(ms_semaphore_acquire(semaphore, ms_nanos(0)));
    CHECK_OK(ms_semaphore_release(semaphore));
}

static int acquire(void *semaphore) {
    return ms_semaphore_acquire(semaphore, MS_FOREVER);
}

RUNTIME_TEST(it_admits_as_many_as_it_has_permits_and_nobody_overtakes) {
    ms_semaphore *semaphore;
    REQUIRE_OK(ms_semaphore_create(3, &semaphore));
    MS_SCOPED(semaphore);
    for (int i = 0; i < 3; i++) CHECK_OK(acquire(semaphore));
    struct caller caller;
    {
        MS_DEFER(ms_semaphore_release, semaphore);
        caller_start(&caller, 0, acquire, semaphore);
        CHECK(caller_waits(&caller));
    }
    CHECK_EQ(ms_semaphore_acquire(semaphore, ms_nanos(0)), -ETIMEDOUT);
    CHECK_OK(caller_join(&caller));
}
