/* Three stages joined by bounded channels: one task makes numbers, four square them, and a slow one
 * adds them up. A full channel parks its sender, so the first stage never runs far ahead of the
 * last. An error in any stage, or the timeout, cancels them all. */
#include <inttypes.h>
#include <mstasks.h>
#include <stdatomic.h>
#include <stdio.h>

enum { NUMBERS = 1000, SQUARERS = 4, CAPACITY = 8 };

struct pipeline {
    ms_channel *numbers, *squares;
    _Atomic int64_t made;
    int64_t sum, widest_lead;
};

static int make(void *arg) {
    struct pipeline *pipeline = arg;
    MS_DEFER(ms_channel_close, pipeline->numbers); /* tells the next stage that no more will come */
    for (int64_t number = 1; number <= NUMBERS; number++) {
        const int code = ms_channel_send(pipeline->numbers, &number, MS_FOREVER);
        if (code != MS_OK) return code;
        pipeline->made = number;
    }
    return MS_OK;
}

static int square(void *arg) {
    const struct pipeline *pipeline = arg;
    for (;;) {
        int64_t number;
        int code = ms_channel_recv(pipeline->numbers, &number, MS_FOREVER);
        if (code != MS_OK) return code == MS_END_OF_STREAM ? MS_OK : code;
        number *= number;
        code = ms_channel_send(pipeline->squares, &number, MS_FOREVER);
        if (code != MS_OK) return code;
    }
}

static int start_squarers(ms_group *group, void *pipeline) {
    int code = MS_OK;
    for (int i = 0; i < SQUARERS && code == MS_OK; i++)
        code = ms_group_try(group, square, pipeline);
    return code;
}

/* A channel with several senders is closed by whoever joins them. */
static int square_all(void *arg) {
    struct pipeline *pipeline = arg;
    MS_DEFER(ms_channel_close, pipeline->squares);
    return ms_with_group(MS_FOREVER, start_squarers, pipeline);
}

static int add_up(void *arg) {
    struct pipeline *pipeline = arg;
    for (int64_t added = 1;; added++) {
        int64_t next;
        int code = ms_channel_recv(pipeline->squares, &next, MS_FOREVER);
        if (code != MS_OK) return code == MS_END_OF_STREAM ? MS_OK : code;
        pipeline->sum += next;
        const int64_t lead = pipeline->made - added;
        if (lead > pipeline->widest_lead) pipeline->widest_lead = lead;
        if (added % 100 == 0) code = ms_sleep(ms_millis(1)); /* as if it wrote to a disk */
        if (code != MS_OK) return code;
    }
}

static int start_stages(ms_group *group, void *pipeline) {
    int code = ms_group_try(group, make, pipeline);
    if (code == MS_OK) code = ms_group_try(group, square_all, pipeline);
    return code == MS_OK ? ms_group_try(group, add_up, pipeline) : code;
}

static int run(struct pipeline *pipeline) {
    int code = ms_channel_create(sizeof(int64_t), CAPACITY, &pipeline->numbers);
    if (code != MS_OK) return code;
    MS_SCOPED(pipeline->numbers);
    code = ms_channel_create(sizeof(int64_t), CAPACITY, &pipeline->squares);
    if (code != MS_OK) return code;
    MS_SCOPED(pipeline->squares);
    return ms_with_group(ms_seconds(30), start_stages, pipeline);
}

int main(void) {
    struct pipeline pipeline = {0};
    const int code = run(&pipeline);
    if (code != MS_OK) {
        fprintf(stderr, "%s\n", ms_strerror(code));
        return 1;
    }
    printf("the squares of 1 to %d add up to %" PRId64 "\n", NUMBERS, pipeline.sum);
    printf("the first stage was at most %" PRId64 " items ahead\n", pipeline.widest_lead);
    const bool right = pipeline.sum == NUMBERS * (NUMBERS + 1) * (2 * NUMBERS + 1) / 6;
    return right && pipeline.widest_lead <= 2 * CAPACITY + SQUARERS ? 0 : 1;
}
