/* Asks three replicas at once and takes the first answer. Leaving the group cancels the other two
 * and waits for them, so no task outlives the request. */
#include <mstasks.h>
#include <stdio.h>

struct replica {
    const char *name;
    ms_duration latency;
};

static struct replica replicas[] = {
    {"stuck", MS_HOURS_INIT(1)},
    {"near", MS_MILLIS_INIT(20)},
    {"far", MS_MINUTES_INIT(1)},
};

static void *ask(void *arg) {
    struct replica *replica = arg;
    printf("%-5s is asked\n", replica->name);
    const int code = ms_sleep(replica->latency); /* parks the task, not the thread */
    printf("%-5s %s\n", replica->name, code == MS_OK ? "answers" : "is cancelled");
    return replica;
}

static int first_answer(void **answer) {
    ms_group *group;
    int code = ms_group_open(NULL, ms_seconds(30), &group);
    if (code != MS_OK) return code;
    MS_SCOPED(group); /* cancels and joins on every way out */

    ms_task *task;
    for (size_t i = 0; i < sizeof replicas / sizeof *replicas; i++) {
        code = ms_group_start(group, ask, &replicas[i], &task);
        if (code != MS_OK) return code;
    }
    code = ms_group_next(group, &task);
    return code == MS_OK ? ms_task_join(task, answer) : code;
}

int main(void) {
    const ms_mark start = ms_clock_mark();
    void *answer = NULL;
    const int code = first_answer(&answer);
    if (code != MS_OK) {
        fprintf(stderr, "%s\n", ms_strerror(code));
        return 1;
    }
    const struct replica *winner = answer;
    printf("%s won, and all tasks had ended after %.1f ms\n", winner->name,
           (double)ms_clock_elapsed_since(start).ns / 1e6);
    return winner == &replicas[1] ? 0 : 1;
}
