/* Finds a lost update by trying seeds, replays it, and shows that a mutex cures it. */
#include <mstasks.h>

struct account {
    bool uses_lock;
    ms_mutex mutex;
    int balance;
};

/* The bug: another task may write between this read and this write. */
static int add_ten(struct account *account) {
    const int balance = account->balance;
    const int code = ms_sleep(ms_millis(5)); /* a round trip to the database */
    account->balance = balance + 10;
    return code;
}

static int deposit(void *arg) {
    struct account *account = arg;
    if (!account->uses_lock) return add_ten(account);
    MS_SCOPED_LOCK(code, &account->mutex, MS_FOREVER);
    return code == MS_OK ? add_ten(account) : code;
}

/* The second deposit begins just as the first one ends, so most runs get away with it. */
static int deposit_twice(ms_group *group, void *account) {
    int code = ms_group_try(group, deposit, account);
    if (code == MS_OK) code = ms_sleep(ms_millis(5));
    return code == MS_OK ? ms_group_try(group, deposit, account) : code;
}

static int scenario(void *uses_lock) {
    struct account account = {*(bool *)uses_lock, MS_MUTEX_INIT, 0};
    MS_EXPECT(ms_with_group(MS_FOREVER, deposit_twice, &account) == MS_OK);
    MS_EXPECT(account.balance == 20);
    return MS_OK;
}

int main(void) {
    bool uses_lock = false;
    ms_runtime_options replay = MS_RUNTIME_OPTIONS_INIT;
    if (ms_explore(NULL, 200, scenario, &uses_lock, &replay.seed) != MS_CRASHED) return 1;
    if (ms_explore(&replay, 1, scenario, &uses_lock, NULL) != MS_CRASHED) return 1;
    printf("seed %ju loses an update, and loses it again\n", (uintmax_t)replay.seed);

    uses_lock = true;
    if (ms_explore(NULL, 200, scenario, &uses_lock, NULL) != MS_OK) return 1;
    puts("with the mutex, no seed does");
    return 0;
}
