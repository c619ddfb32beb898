#include "lib/bias.h"

#include "lib/lock.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool membarrier(int command) {
    const int saved_errno = errno;
    const bool done = syscall(SYS_membarrier, command, 0, 0) == 0;
    errno = saved_errno;
    return done;
}

bool ms__fence_others_prepare(void) {
    return membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

bool ms__fence_others(void) {
    return membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}

void ms__bias_review(struct bias *bias) {
    uint32_t word = LOAD(&bias->word);
    if (word & BIAS_VISITED) {
        FETCH_AND(&bias->word, ~(uint32_t)(BIAS_VISITED | BIAS_PRIVATE));
    } else if (word == 0) {
        CAS(&bias->word, &word, BIAS_PRIVATE);
    }
}

void ms__bias_give_up(struct bias *bias) {
    if (ms__bias_is_private(bias)) FETCH_AND(&bias->word, ~(uint32_t)BIAS_PRIVATE);
}

/* PRIVATE stays set until the owner is known to be outside, so a second visitor waits too. */
static bool end_privacy(struct bias *bias) {
    if (!ms__fence_others()) {
        FETCH_OR(&bias->word, BIAS_NEVER);
        return false;
    }
    for (unsigned round = 0; LOAD(&bias->inside);) ms__back_off(&round);
    FETCH_AND(&bias->word, ~(uint32_t)BIAS_PRIVATE);
    return true;
}

bool ms__bias_visit(struct bias *bias) {
    uint32_t word = LOAD(&bias->word);
    while (!CAS(&bias->word, &word, (word + BIAS_VISITOR) | BIAS_VISITED)) continue;
    if (!(word & BIAS_PRIVATE) || end_privacy(bias)) return true;
    ms__bias_leave(bias);
    return false;
}
