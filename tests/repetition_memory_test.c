/* What effects cost in stack and heap. */
#include "tests/support/harness.h"

#include <mstasks/effect.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static size_t allocations; /* atomic */

#if defined(UNDER_ASAN) || defined(UNDER_TSAN)
#include <sanitizer/allocator_interface.h>

static void count_allocation(const volatile void *memory, size_t size) {
    (void)memory, (void)size;
    FETCH_ADD(&allocations, 1);
}

static void ignore_free(const volatile void *memory) {
    (void)memory;
}

__attribute__((constructor)) static void install_hooks(void) {
    __sanitizer_install_malloc_and_free_hooks(count_allocation, ignore_free);
}
#else
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);

void *malloc(size_t size) {
    FETCH_ADD(&allocations, 1);
    return __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size) {
    FETCH_ADD(&allocations, 1);
    return __libc_calloc(nmemb, size);
}
#endif

struct probe {
    size_t rounds_left;
    uintptr_t lowest, highest; /* stack addresses */
};

static bool probe_round(void *arg) {
    struct probe *probe = arg;
    const uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    probe->lowest = MIN(probe->lowest, here);
    probe->highest = MAX(probe->highest, here);
    return --probe->rounds_left == 0;
}

static void check_flat(ms_effect first, size_t rounds) {
    struct probe probe = {rounds, UINTPTR_MAX, 0};
    const size_t before = LOAD(&allocations);
    CHECK_OK(ms_sync_wait(ms_repeat_until(ms_then(first, probe_round, &probe)), NULL, NULL));
    CHECK_EQ(LOAD(&allocations) - before, 0);
    CHECK_EQ(probe.rounds_left, 0);
    CHECK_EQ(probe.highest - probe.lowest, 0);
}

TEST(ten_million_inline_rounds_use_constant_stack_and_allocate_nothing) {
    check_flat(ms_just(), 10000000);
}

static void complete_inline(ms_operation *operation, void *state) {
    CHECK_EQ((uintptr_t)state % 16, 0);
    ms_complete(operation, MS_OK, MS_NO_VALUE);
}

static ms_effect give(void *effect) {
    return *(ms_effect *)effect;
}

TEST(rounds_through_let_and_a_source_use_constant_stack_and_allocate_nothing) {
    static const ms_effect_kind kind = MS_EFFECT_KIND_INIT(char[200], complete_inline, NULL);
    const ms_effect source = ms_sequence(ms_effect_of(&kind, NULL, 0), ms_just());
    check_flat(ms_let(ms_just(), give, &source), scaled(1000000));
}

/* Counts what an operation asks for, and refuses once `allowed` is used up. */
struct ledger {
    size_t allowed, taken, bytes_out;
    int result;
    bool done; /* atomic */
};

static void *lend(void *arg, size_t size) {
    struct ledger *ledger = arg;
    if (ledger->taken == ledger->allowed) return NULL;
    ledger->taken++;
    ledger->bytes_out += size;
    return malloc(size);
}

static void take_back(void *arg, void *memory, size_t size) {
    ((struct ledger *)arg)->bytes_out -= size;
    free(memory);
}

static void close_ledger(ms_operation *operation, int result, ms_value value) {
    (void)value;
    struct ledger *ledger = ms_operation_environment(operation)->arg;
    CHECK_EQ(ledger->bytes_out, 0);
    ledger->result = result;
    STORE(&ledger->done, true);
}

/* Runs a thousand rounds of `body` in an operation with `extra` bytes of room. */
static struct ledger run_with(size_t allowed, size_t extra, ms_effect body) {
    struct probe probe = {.rounds_left = 1000};
    const ms_effect loop = ms_repeat_until(ms_then(body, probe_round, &probe));
    struct ledger ledger = {.allowed = allowed};
    ms_receiver receiver = MS_RECEIVER_INIT(close_ledger, &ledger);
    receiver.environment.allocator = &(ms_allocator){lend, take_back, &ledger};
    const size_t size = sizeof(ms_operation) + extra;
    ms_operation *operation = malloc(size);
    REQUIRE_OK(ms_effect_start_sized(operation, size, &loop, &receiver));
    WAIT_UNTIL(LOAD(&ledger.done));
    free(operation);
    return ledger;
}

static void check_large_state(ms_operation *operation, void *state) {
    CHECK_TEXT(state, "initial");
    CHECK_EQ(((char *)state)[499], 0);
    memset(state, 1, 500);
    complete_inline(operation, state);
}

static ms_effect large_source(void *arg) {
    static const ms_effect_kind kind = MS_EFFECT_KIND_INIT(char[500], check_large_state, NULL);
    return ms_sequence(ms_effect_of(&kind, arg, sizeof "initial"), ms_just());
}

TEST(an_operation_that_outgrows_its_room_allocates_once_for_all_its_rounds) {
    const size_t before = LOAD(&allocations);
    const struct ledger ledger = run_with(SIZE_MAX, 0, ms_let(ms_just(), large_source, "initial"));
    CHECK_OK(ledger.result);
    CHECK_EQ(ledger.taken, 1);
    CHECK_GE(LOAD(&allocations) - before, 1); /* the counter that the other tests rely on works */
}

TEST(a_sized_operation_has_more_room) {
    CHECK_OK(run_with(0, 1000, ms_let(ms_just(), large_source, "initial")).result);
}

TEST(each_failed_allocation_is_an_error_that_loses_nothing) {
    ms_effect levels[12] = {large_source("initial")};
    for (size_t i = 1; i < COUNT_OF(levels); i++) {
        const ms_effect inner =
            i % 2 ? ms_let(ms_just(), give, &levels[i - 1]) : ms_borrow(&levels[i - 1]);
        levels[i] = ms_continues_on(ms_just(), inner);
    }
    const size_t needed = run_with(SIZE_MAX, 0, levels[11]).taken;
    CHECK_GE(needed, 3);
    for (size_t allowed = 0; allowed <= needed; allowed++) {
        CHECK_EQ(run_with(allowed, 0, levels[11]).result, allowed < needed ? -ENOMEM : MS_OK);
    }
}

TEST_ON(timers_and_schedules_fit_a_plain_operation, ONE_WORKER | FROM_THREAD | NO_SPARES) {
    const ms_effect timer = ms_timer(test_runtime, ms_nanos(1));
    CHECK_OK(run_with(0, 0, ms_let(ms_just(), give, &timer)).result);
    CHECK_OK(run_with(0, 0, ms_continues_on(timer, ms_schedule(test_runtime))).result);
}

static size_t resident_bytes(void) {
    char text[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    REQUIRE(file && fgets(text, sizeof text, file));
    fclose(file);
    return strtoul(strchr(text, ' '), NULL, 10) * (size_t)getpagesize();
}

static void free_sleeper(ms_operation *operation, int result, ms_value value) {
    (void)value;
    CHECK_EQ(result, MS_CANCELLED);
    FETCH_SUB((size_t *)ms_operation_environment(operation)->arg, 1);
    free(operation);
}

TEST_ON(a_sleeper_costs_at_most_256_bytes_in_all, TWO_WORKERS | FROM_THREAD) {
    if (instrumented()) return skip_because("memory use is distorted");
    enum { SLEEPERS = 500000 };
    size_t sleeping = SLEEPERS;
    ms_stop_source stop = MS_STOP_SOURCE_INIT;
    const ms_receiver receiver = {free_sleeper, {&sleeping, ms_stop_token_of(&stop), NULL}};
    const ms_effect loop = ms_repeat(ms_timer(test_runtime, ms_hours(1)));
    const size_t before = resident_bytes();
    for (size_t i = 0; i < SLEEPERS; i++) {
        REQUIRE_OK(ms_effect_start(malloc(sizeof(ms_operation)), &loop, &receiver));
    }
    const size_t each = (resident_bytes() - before) / SLEEPERS;
    printf("a sleeper costs %zu bytes\n", each);
    CHECK_GE(each, sizeof(ms_operation));
    CHECK_LE(each, 256);
    ms_stop_request(&stop);
    WAIT_UNTIL(LOAD(&sleeping) == 0);
}
