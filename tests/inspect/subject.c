/* A program for other programs to look into. usage: subject SCENE */
#include <mstasks.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MUST(call) ((call) == MS_OK ? (void)0 : abort())
#define NOINLINE __attribute__((noinline))

enum { RING_EVENTS = 50 };

static const char odd_name[] = "say \"hi\"\\\n\t\xff\xc3\xa9";
static ms_channel *channel;
static bool is_spinning;

static ms_runtime *make_runtime(void) {
    ms_runtime_options options = MS_RUNTIME_OPTIONS_INIT;
    options.workers = 2;
    options.spare_workers = MS_NO_SPARE_WORKERS;
    ms_runtime *runtime;
    MUST(ms_runtime_create(&options, &runtime));
    return runtime;
}

static ms_scheduler *open_scheduler(ms_runtime *runtime, const char *name) {
    ms_scheduler_options options = MS_SCHEDULER_OPTIONS_INIT;
    options.name = name;
    options.drain = MS_FOREVER;
    ms_scheduler *scheduler;
    MUST(ms_scheduler_open(runtime, &options, &scheduler));
    return scheduler;
}

static void start(ms_scheduler *scheduler, const char *name, ms_operation_fn operation) {
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.name = name;
    MUST(ms_scheduler_submit(scheduler, &options, operation, NULL, NULL));
}

static void await_receiver(ms_runtime *runtime) {
    for (char text[8192] = ""; !strstr(text, "parked in ms_channel_recv"); usleep(100)) {
        FILE *stream = fmemopen(text, sizeof text - 1, "w");
        ms_runtime_dump(runtime, stream);
        fclose(stream);
    }
}

static NOINLINE int receive_one(void) {
    volatile bool keeps_its_frame = true;
    int item;
    const int result = ms_channel_recv(channel, &item, MS_FOREVER);
    return keeps_its_frame ? result : MS_OK;
}

static int receive(void *unused) {
    (void)unused;
    MUST(receive_one());
    return MS_OK;
}

static int send_one(void *unused) {
    (void)unused;
    return ms_channel_send(channel, &(int){0}, MS_FOREVER);
}

static int nap(void *unused) {
    (void)unused;
    return ms_sleep(ms_millis(1));
}

static int receive_often(void *unused) {
    (void)unused;
    for (int i = 0; i < 2 * RING_EVENTS; i++) MUST(receive_one());
    return MS_OK;
}

static int receive_and_keep_the_worker(void *unused) {
    (void)unused;
    MUST(receive_one());
    __atomic_store_n(&is_spinning, true, __ATOMIC_SEQ_CST);
    while (__atomic_load_n(&is_spinning, __ATOMIC_SEQ_CST)) usleep(100);
    return MS_OK;
}

static int spin(void *unused) {
    (void)unused;
    for (;;) __atomic_store_n(&is_spinning, true, __ATOMIC_SEQ_CST);
    return MS_OK;
}

static void show_metrics(ms_runtime *runtime) {
    ms_scheduler *odd = open_scheduler(runtime, odd_name);
    open_scheduler(runtime, NULL);
    open_scheduler(runtime, NULL);
    start(odd, NULL, nap);
    MUST(ms_scheduler_close(odd));
    if (ms_scheduler_start(odd, nap, NULL, NULL) != MS_CLOSED) abort();
    MUST(ms_runtime_write_metrics(runtime, stdout));
}

/* A task, a plain thread and a timer each wake one task. */
static void wake_three_ways(ms_runtime *runtime) {
    ms_scheduler *scheduler = open_scheduler(runtime, "chores");
    start(scheduler, odd_name, receive);
    await_receiver(runtime);
    start(scheduler, "sender", send_one);
    while (ms_scheduler_count(scheduler).running) usleep(100);
    start(scheduler, "guest of a thread", receive);
    await_receiver(runtime);
    MUST(send_one(NULL));
    start(scheduler, NULL, nap);
    ms_scheduler_destroy(scheduler);
}

static void show_trace(ms_runtime *runtime) {
    MUST(ms_runtime_trace_start(runtime, 0));
    wake_three_ways(runtime);
    MUST(ms_runtime_trace_stop(runtime, stdout));
}

/* One worker's ring keeps a run whose wake this thread's ring then loses. */
static void show_wrapped_trace(ms_runtime *runtime) {
    char name[200] = "";
    while (strlen(name) < 150) memcpy(name + strlen(name), "\xe2\x82\xac", 4);
    ms_scheduler *scheduler = open_scheduler(runtime, NULL);
    start(scheduler, "woken long ago", receive_and_keep_the_worker);
    await_receiver(runtime);
    MUST(ms_runtime_trace_start(runtime, RING_EVENTS));
    MUST(send_one(NULL));
    while (!__atomic_load_n(&is_spinning, __ATOMIC_SEQ_CST)) usleep(100);
    start(scheduler, name, receive_often);
    for (int i = 0; i < 2 * RING_EVENTS; i++) {
        await_receiver(runtime);
        MUST(send_one(NULL));
    }
    while (ms_scheduler_count(scheduler).running > 1) usleep(100);
    __atomic_store_n(&is_spinning, false, __ATOMIC_SEQ_CST);
    ms_scheduler_destroy(scheduler);
    MUST(ms_runtime_trace_stop(runtime, stdout));
}

static void use_the_default_runtime_too(ms_runtime *runtime) {
    wake_three_ways(runtime);
    MUST(ms_run(NULL, nap, NULL));
}

static void get_stuck(ms_runtime *runtime) {
    ms_scheduler *scheduler = open_scheduler(runtime, "chores");
    start(scheduler, odd_name, receive);
    start(scheduler, "spinner", spin);
    while (!__atomic_load_n(&is_spinning, __ATOMIC_SEQ_CST)) usleep(100);
    await_receiver(runtime);
    abort();
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*play)(ms_runtime *runtime);
    } scenes[] = {{"metrics", show_metrics},
                  {"trace", show_trace},
                  {"wrapped", show_wrapped_trace},
                  {"two_runtimes", use_the_default_runtime_too},
                  {"stuck", get_stuck}};
    for (size_t i = 0; argc == 2 && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) != 0) continue;
        ms_runtime *runtime = make_runtime();
        MUST(ms_channel_create(sizeof(int), 0, &channel));
        scenes[i].play(runtime);
        ms_runtime_destroy(runtime);
        ms_channel_destroy(channel);
        return EXIT_SUCCESS;
    }
    return EXIT_FAILURE;
}
