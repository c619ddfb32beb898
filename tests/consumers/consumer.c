/* A user's program. It prints the version once tasks, a timer and a channel have done their work.
 */
#include <mstasks.h>
#include <stdio.h>

enum { TASKS = 100 };

static int send_one(void *channel) {
    const int one = 1;
    const int code = ms_sleep(ms_millis(1));
    return code == MS_OK ? ms_channel_send(channel, &one, MS_FOREVER) : code;
}

static int count_tasks(ms_group *group, void *channel) {
    int code = MS_OK;
    for (int i = 0; i < TASKS && code == MS_OK; i++) code = ms_group_try(group, send_one, channel);
    for (int count = 0, item = 0; count < TASKS && code == MS_OK; count += item) {
        code = ms_channel_recv(channel, &item, MS_FOREVER);
    }
    return code;
}

int main(void) {
    ms_channel *channel = NULL;
    int code = ms_channel_create(sizeof(int), 0, &channel);
    MS_SCOPED(channel);
    if (code == MS_OK) code = ms_with_group(ms_seconds(60), count_tasks, channel);
    puts(code == MS_OK ? MS_VERSION : ms_strerror(code));
    return code != MS_OK;
}
