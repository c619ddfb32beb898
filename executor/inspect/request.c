/* A dump that a signal handler asks for. The handler only arms a chore, which takes no lock. The
 * chore starts a thread, since the workers and the blocking pool may be what is stuck. Requests
 * that come before that thread begins share its dump. */
#include "executor/inspect/dump.h"
#include "lib/thread.h"

enum { RETRY_NS = 10000000 };

static void *write_dump(void *arg) {
    ms_runtime *runtime = arg;
    STORE(&runtime->inspection.request.asked, false);
    ms__dump(runtime, NULL, NULL);
    STORE(&runtime->inspection.request.writing, false);
    return NULL;
}

static void ring(struct alarm *alarm) {
    ms_runtime *runtime = CONTAINER(alarm, ms_runtime, inspection.request.chore.alarm);
    struct dump_request *request = &runtime->inspection.request;
    if (!EXCHANGE(&request->writing, true)) {
        if (request->has_thread) pthread_join(request->thread, NULL);
        request->has_thread = !ms__thread_start(&request->thread, "ms-dump", write_dump, runtime);
        if (request->has_thread) return;
        STORE(&request->writing, false);
    }
    ms__chore_arm(&request->chore, runtime, RETRY_NS);
}

void ms__request_init(ms_runtime *runtime) {
    ms__chore_init(&runtime->inspection.request.chore, runtime, ring);
}

void ms__request_dump(ms_runtime *runtime) {
    struct dump_request *request = &runtime->inspection.request;
    if (!EXCHANGE(&request->asked, true)) ms__chore_arm(&request->chore, runtime, 0);
}
