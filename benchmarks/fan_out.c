/* An application: requests that each call several back ends under one timeout.
 *
 * The load is open: a request is due at a fixed time, however late the others are, and its latency
 * counts from then. peers/go/fan_out.go is the twin. */
#include "benchmarks/measure.h"

enum { BACK_ENDS = 8, HANGS_ONE_IN = 200 };
enum { SPACING_NS = 100000, LEAST_SERVICE_NS = 200000, TIMEOUT_NS = 10000000 };

struct call {
    int64_t index;
    uint64_t answer;
};

static int64_t origin;

static int64_t due(int64_t request) {
    return origin + request * SPACING_NS + (int64_t)(scramble(request) % SPACING_NS);
}

static bool hangs(int64_t call) {
    return call % (HANGS_ONE_IN * BACK_ENDS) == 0;
}

static int call_back_end(void *arg) {
    struct call *call = arg;
    const uint64_t answer = scramble(call->index);
    const int64_t service = LEAST_SERVICE_NS + (int64_t)(answer % MILLISECOND);
    const int code = ms_sleep(hangs(call->index) ? ms_hours(1) : ms_nanos(service));
    if (code == MS_OK) call->answer = answer;
    return code;
}

static int call_all(ms_group *group, void *arg) {
    struct call *calls = arg;
    int code = MS_OK;
    for (int i = 0; i < BACK_ENDS && code == MS_OK; i++) {
        code = ms_group_try(group, call_back_end, &calls[i]);
    }
    return code;
}

static int serve(void *arg) {
    const int64_t request = (intptr_t)arg;
    struct call calls[BACK_ENDS];
    for (int i = 0; i < BACK_ENDS; i++) calls[i] = (struct call){request * BACK_ENDS + i, 0};
    const int code = ms_with_group(ms_nanos(TIMEOUT_NS), call_all, calls);
    slots[request] = now() - due(request);
    if (code == MS_TIMEOUT) {
        check(slots[request] >= TIMEOUT_NS);
        return MS_OK;
    }
    for (int i = 0; i < BACK_ENDS; i++) check(calls[i].answer == scramble(calls[i].index));
    return code;
}

static int offer_load(ms_group *group, void *n) {
    origin = now() + 100 * MILLISECOND;
    for (intptr_t request = 0; request < (intptr_t)n; request++) {
        const int64_t left = due(request) - now();
        if (left > 0) require(ms_sleep(ms_nanos(left)));
        require(ms_group_try(group, serve, (void *)request));
    }
    return MS_OK;
}

static int64_t serve_all(ms_runtime *runtime, int64_t n) {
    (void)runtime;
    const int64_t before = cpu_time();
    require(ms_with_group(MS_FOREVER, offer_load, (void *)n));
    return cpu_time() - before;
}

struct figures run_fan_out(ms_runtime *runtime, int64_t n) {
    create_slots(n);
    return latency_of_slots(n, in_task(serve_all, runtime, n));
}
