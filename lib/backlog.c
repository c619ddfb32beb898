#include "lib/backlog.h"

unsigned ms__backlog_take(struct backlog *backlog, struct link **links, unsigned most) {
    if (ms__backlog_is_empty(backlog)) return 0;
    ms__lock(&backlog->taking);
    unsigned count = 0;
    struct link *oldest = LOAD(&backlog->head.next);
    while (oldest && count < most) {
        struct link *next = LOAD(&oldest->next);
        if (!next) {
            /* Once the tail is back at the head, only a producer may write the head. */
            STORE_RELAXED(&backlog->head.next, NULL);
            struct link *expected = oldest;
            if (!CAS(&backlog->tail, &expected, &backlog->head)) break;
        }
        PREFETCH(ms__ahead_in_list(oldest, next));
        if (backlog->look_ahead) backlog->look_ahead(oldest);
        links[count++] = oldest;
        oldest = next;
    }
    if (oldest) STORE_RELAXED(&backlog->head.next, oldest);
    COUNT(&backlog->taken, count);
    ms__unlock(&backlog->taking);
    return count;
}
