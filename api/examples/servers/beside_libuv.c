/* A libuv program that hands CPU work to mstasks. Finished jobs come back through a channel, whose
 * descriptor the loop watches, so the loop's thread never waits for one and owns all the totals. */
#include <mstasks.h>
#include <uv.h>

enum { JOBS = 20, NUMBERS_PER_JOB = 50000, PRIMES_BELOW_A_MILLION = 78498 };

struct job {
    unsigned first;
    unsigned primes;
    ms_status status;
    ms_channel *finished;
};

struct program {
    uv_poll_t watcher;
    ms_channel *finished;
    unsigned unfinished, failures, primes;
};

static bool is_prime(unsigned number) {
    for (unsigned divisor = 2; divisor * divisor <= number; divisor++) {
        if (number % divisor == 0) return false;
    }
    return number > 1;
}

/* These two run on workers, and so must not call libuv. */
static int count_primes(void *arg) {
    struct job *job = arg;
    for (unsigned i = 0; i < NUMBERS_PER_JOB; i++) job->primes += is_prime(job->first + i);
    return MS_OK;
}

/* It is called however the job ends, so the loop hears of faults and cancels too. */
static void hand_back(ms_id id, ms_status status, void *arg) {
    (void)id;
    struct job *job = arg;
    job->status = status;
    while (ms_channel_send(job->finished, &job, MS_FOREVER) == -ENOMEM) ms_yield_now();
}

static void on_finished(uv_poll_t *watcher, int status, int events) {
    (void)events;
    struct program *program = watcher->data;
    struct job *job;
    while (ms_channel_recv(program->finished, &job, ms_nanos(0)) == MS_OK) {
        printf("%u primes from %u\n", job->primes, job->first);
        program->primes += job->primes;
        program->failures += job->status != MS_STATUS_SUCCEEDED;
        program->unfinished--;
    }
    if (status < 0 || program->unfinished == 0) uv_close((uv_handle_t *)watcher, NULL);
}

/* Submitting never waits, so any callback of the loop may do it. */
static void submit(struct program *program, ms_scheduler *scheduler, struct job *job) {
    ms_start_options options = MS_START_OPTIONS_INIT;
    options.on_done = hand_back;
    if (ms_scheduler_submit(scheduler, &options, count_primes, job, NULL) == MS_OK) {
        program->unfinished++;
    } else {
        program->failures++;
    }
}

static bool run_loop(struct program *program) {
    uv_loop_t loop;
    int fd;
    if (ms_channel_fd(program->finished, &fd) != MS_OK || uv_loop_init(&loop)) return false;
    MS_DEFER(uv_loop_close, &loop);
    if (uv_poll_init(&loop, &program->watcher, fd)) return false;
    program->watcher.data = program;
    if (program->unfinished == 0 || uv_poll_start(&program->watcher, UV_READABLE, on_finished)) {
        uv_close((uv_handle_t *)&program->watcher, NULL);
    }
    uv_run(&loop, UV_RUN_DEFAULT);
    return program->unfinished == 0 && program->failures == 0;
}

int main(void) {
    struct program program = {0};
    struct job jobs[JOBS];
    if (ms_channel_create(sizeof(struct job *), MS_UNBOUNDED, &program.finished) != MS_OK) return 1;
    MS_SCOPED(program.finished);
    ms_scheduler_options options = MS_SCHEDULER_OPTIONS_INIT;
    options.history_limit = 0; /* a long-lived program that never asks for a status */
    ms_scheduler *scheduler;
    if (ms_scheduler_open(NULL, &options, &scheduler) != MS_OK) return 1;
    MS_SCOPED(scheduler); /* joins the jobs before the channel goes */

    for (unsigned i = 0; i < JOBS; i++) {
        jobs[i] = (struct job){.first = i * NUMBERS_PER_JOB, .finished = program.finished};
        submit(&program, scheduler, &jobs[i]);
    }
    if (!run_loop(&program)) return 1;
    printf("%u primes in all\n", program.primes);
    return program.primes == PRIMES_BELOW_A_MILLION ? 0 : 1;
}
