#include "executor/count.h"

#include "executor/owner.h"

#define BIAS (UINT64_C(1) << 62)

void ms__count_init(struct count *count, struct count_stripe *stripes, unsigned stripe_count) {
    *count = (struct count){
        .word = stripes ? BIAS : 0, .stripes = stripes, .stripe_mask = stripe_count - 1};
    TAILQ_INIT(&count->joiners);
}

static void subtract(struct count *count, uint64_t amount) {
    for (uint64_t word = LOAD(&count->word);
         word - amount >= COUNT_ONE || !(word & COUNT_AWAITED);) {
        if (CAS(&count->word, &word, word - amount)) return;
    }
    ms__lock(&count->lock);
    FETCH_SUB(&count->word, amount);
    ms__line_wake(&count->joiners, WHOLE_LINE, &count->lock);
}

void ms__count_retire(struct count *count, unsigned stripe, uint64_t tasks) {
    const uint64_t amount = tasks * COUNT_ONE;
    if (!count->stripes ||
        (FETCH_SUB(&count->stripes[stripe & count->stripe_mask].word, amount) & STRIPE_FROZEN)) {
        subtract(count, amount);
    }
}

bool ms__count_is_idle(const struct count *count) {
    uint64_t word = LOAD(&count->word);
    if (count->stripes && !(word & COUNT_SEALED)) {
        word -= BIAS;
        for (unsigned i = 0; i <= count->stripe_mask; i++) word += LOAD(&count->stripes[i].word);
    }
    return word < COUNT_ONE;
}

bool ms__count_seal(struct count *count) {
    if (FETCH_OR(&count->word, COUNT_SEALED) & COUNT_SEALED) return false;
    if (!count->stripes) return true;
    uint64_t sum = 0;
    for (unsigned i = 0; i <= count->stripe_mask; i++) {
        sum += EXCHANGE(&count->stripes[i].word, STRIPE_FROZEN);
    }
    subtract(count, BIAS - sum);
    return true;
}

int ms__count_await(struct count *count, bool seal, unsigned flags, int64_t deadline,
                    const char *where) {
    int result = MS_OK;
    while (result == MS_OK) {
        for (uint64_t word = LOAD(&count->word); word < COUNT_ONE;) {
            if (!seal || (word & COUNT_SEALED) || CAS(&count->word, &word, word | COUNT_SEALED)) {
                return MS_OK;
            }
        }
        ms__lock(&count->lock);
        if (FETCH_OR(&count->word, COUNT_AWAITED) >= COUNT_ONE) {
            result = ms__owner_wait(CONTAINER(count, struct owner, count), &count->joiners,
                                    &count->lock, flags | WAIT_JOIN, deadline, where);
        }
        ms__unlock(&count->lock);
    }
    return result;
}
