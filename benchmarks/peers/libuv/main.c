/* libuv as a peer. README.md defines the workloads.
 * Timers and sockets use one loop per thread; submit and wake use the thread pool. */
#include "../common/bench.h"
#include <arpa/inet.h>
#include <stdatomic.h>
#include <unistd.h>
#include <uv.h>

static int64_t *slots, start;
static atomic_long total;

static void *array(long count, size_t size) {
    void *p = malloc(count * size + 1);
    check(p != NULL);
    return p;
}

struct shard {
    uv_thread_t thread;
    long index;
    void (*body)(uv_loop_t *, long);
};

static void shard_main(void *arg) {
    struct shard *s = arg;
    uv_loop_t loop;
    check(uv_loop_init(&loop) == 0);
    s->body(&loop, s->index);
    uv_loop_close(&loop);
}

static void on_every_loop(void (*body)(uv_loop_t *, long)) {
    struct shard *shards = array(THREADS, sizeof *shards);
    for (long t = 0; t < THREADS; t++) {
        shards[t] = (struct shard){.index = t, .body = body};
        check(uv_thread_create(&shards[t].thread, shard_main, &shards[t]) == 0);
    }
    for (long t = 0; t < THREADS; t++) uv_thread_join(&shards[t].thread);
    free(shards);
}

/* ---- thread pool ---- */

static uv_work_t *works;

static void store_work(uv_work_t *w) {
    slots[w - works] = w - works + 1;
}
static void stamp_work(uv_work_t *w) {
    slots[w - works] = now() - (intptr_t)w->data;
}
static void no_work(uv_work_t *w) {
    (void)w;
}

static void start_pool(void) {
    char size[24];
    snprintf(size, sizeof size, "%ld", THREADS);
    setenv("UV_THREADPOOL_SIZE", size, 1);
    works = array(N, sizeof *works);
    uv_queue_work(uv_default_loop(), works, no_work, NULL);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

static int64_t submit(void) {
    slots = new_samples();
    start = now();
    for (long i = 0; i < N; i++) uv_queue_work(uv_default_loop(), &works[i], store_work, NULL);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    int64_t took = now() - start;
    check_slots(slots);
    free(slots);
    return took;
}

static void wake(void) {
    slots = new_samples();
    nap(100 * MS);
    int64_t used = cpu();
    for (long i = 0; i < N; i++) {
        nap(MS);
        works[i].data = (void *)(intptr_t)now();
        uv_queue_work(uv_default_loop(), &works[i], stamp_work, NULL);
    }
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    report_latency(slots, cpu() - used);
}

/* ---- timers ---- */

static uv_timer_t *timers;

static void never(uv_timer_t *t) {
    check(t == NULL);
}

static void churn_body(uv_loop_t *loop, long t) {
    for (long half = t; half < 2; half += THREADS) {
        long lo = half * N / 2, hi = (half + 1) * N / 2, stopped = 0;
        for (long i = lo; i < hi; i++) {
            uv_timer_init(loop, &timers[i]);
            uv_timer_start(&timers[i], never, churn_ms(i), 0);
        }
        for (long i = lo; i < hi; i++) {
            stopped += uv_is_active((uv_handle_t *)&timers[i]);
            uv_close((uv_handle_t *)&timers[i], NULL);
        }
        uv_run(loop, UV_RUN_DEFAULT);
        total += stopped;
    }
}

static int64_t timer_churn(void) {
    total = 0;
    start = now();
    on_every_loop(churn_body);
    int64_t took = now() - start;
    check(total == N);
    return took;
}

static void on_fire(uv_timer_t *t) {
    slots[t - timers] = t - timers + 1;
    uv_close((uv_handle_t *)t, NULL);
}

static void on_late(uv_timer_t *t) {
    slots[t - timers] = now() - start - late_ns(t - timers);
    uv_close((uv_handle_t *)t, NULL);
}

/* libuv counts whole milliseconds: round up, so that no timer is early. */
static void run_timers(uv_loop_t *loop, long t, int64_t (*delay)(long), uv_timer_cb callback) {
    for (long i = t * N / THREADS; i < (t + 1) * N / THREADS; i++) {
        int64_t wait = (start + delay(i) + MS - 1) / MS - (int64_t)uv_now(loop);
        uv_timer_init(loop, &timers[i]);
        uv_timer_start(&timers[i], callback, wait > 0 ? wait : 0, 0);
    }
    uv_run(loop, UV_RUN_DEFAULT);
}
static void fire_body(uv_loop_t *loop, long t) {
    run_timers(loop, t, fire_ns, on_fire);
}
static void late_body(uv_loop_t *loop, long t) {
    run_timers(loop, t, late_ns, on_late);
}

static int64_t timers_cpu(void (*body)(uv_loop_t *, long)) {
    slots = new_samples();
    int64_t used = cpu();
    start = now();
    timers = array(N, sizeof *timers);
    on_every_loop(body);
    return cpu() - used;
}

/* ---- echo ---- */

enum { CONNECTIONS = 100, MESSAGE = 64 };

static struct end {
    uv_tcp_t tcp;
    int fd;
    long next, last, have, count;
    char buf[2 * MESSAGE]; /* a short read saves libuv a second system call */
} clients[CONNECTIONS], servers[CONNECTIONS];

static void give_buffer(uv_handle_t *h, size_t hint, uv_buf_t *buf) {
    struct end *e = (struct end *)h;
    (void)hint;
    *buf = uv_buf_init(e->buf + e->have, sizeof e->buf - e->have);
}

/* At most one message is in flight, so the socket always has room for it. */
static void put(struct end *e, char *data, int size) {
    uv_buf_t buf = uv_buf_init(data, size);
    check(uv_try_write((uv_stream_t *)e, &buf, 1) == size);
}

static void send_next(struct end *e) {
    char out[MESSAGE];
    if (e->next == e->last) {
        total += e->count;
        uv_close((uv_handle_t *)e, NULL);
        return;
    }
    memset(out, (char)e->next, MESSAGE);
    put(e, out, MESSAGE);
}

static void server_read(uv_stream_t *s, ssize_t got, const uv_buf_t *buf) {
    if (got < 0) uv_close((uv_handle_t *)s, NULL);
    if (got > 0) put((struct end *)s, buf->base, got);
}

static void client_read(uv_stream_t *s, ssize_t got, const uv_buf_t *buf) {
    struct end *e = (struct end *)s;
    char want[MESSAGE];
    (void)buf;
    check(got >= 0);
    if ((e->have += got) < MESSAGE) return;
    memset(want, (char)e->next, MESSAGE);
    check(e->have == MESSAGE && memcmp(want, e->buf, MESSAGE) == 0);
    e->have = 0;
    e->next++;
    e->count++;
    send_next(e);
}

static void adopt(uv_loop_t *loop, struct end *e, uv_read_cb on_read) {
    check(uv_tcp_init(loop, &e->tcp) == 0 && uv_tcp_open(&e->tcp, e->fd) == 0);
    check(uv_tcp_nodelay(&e->tcp, 1) == 0);
    check(uv_read_start((uv_stream_t *)e, give_buffer, on_read) == 0);
}

static void echo_body(uv_loop_t *loop, long t) {
    for (long c = t; c < CONNECTIONS; c += THREADS) {
        adopt(loop, &servers[c], server_read);
        adopt(loop, &clients[c], client_read);
        send_next(&clients[c]);
    }
    uv_run(loop, UV_RUN_DEFAULT);
}

static int64_t echo(void) {
    struct sockaddr_in in = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *address = (struct sockaddr *)&in;
    socklen_t size = sizeof in;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    check(bind(listener, address, size) == 0 && listen(listener, CONNECTIONS) == 0);
    check(getsockname(listener, address, &size) == 0);
    for (long c = 0; c < CONNECTIONS; c++) {
        clients[c] = (struct end){.fd = socket(AF_INET, SOCK_STREAM, 0),
                                  .next = c * N / CONNECTIONS,
                                  .last = (c + 1) * N / CONNECTIONS};
        check(connect(clients[c].fd, address, size) == 0);
        servers[c] = (struct end){.fd = accept(listener, NULL, NULL)};
    }
    close(listener);
    total = 0;
    start = now();
    on_every_loop(echo_body);
    int64_t took = now() - start;
    check(total == N);
    return took;
}

int main(int argc, char **argv) {
    parse("libuv", argc, argv);
    if (is("submit")) {
        start_pool();
        twice(submit, N, "ns/task");
    } else if (is("wake")) {
        start_pool();
        wake();
    } else if (is("timer_churn")) {
        timers = array(N, sizeof *timers);
        twice(timer_churn, N, "ns/timer");
    } else if (is("timer_fire")) {
        int64_t used = timers_cpu(fire_body);
        check_slots(slots);
        report((double)used / N, "cpu ns/timer", "");
    } else if (is("timer_late")) {
        int64_t used = timers_cpu(late_body);
        report_latency(slots, used);
    } else if (is("echo")) {
        twice(echo, N, "ns/round trip");
    } else {
        return 3;
    }
    return 0;
}
