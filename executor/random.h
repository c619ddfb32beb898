/* Choices that need not be secret. Under a seeded virtual clock they replay with the seed. */
#ifndef MS_EXECUTOR_RANDOM_H
#define MS_EXECUTOR_RANDOM_H

#include "executor/lane.h"

/* SplitMix64, scaled to below `bound`. */
static inline uint32_t ms__random_below(struct strand *strand, uint32_t bound) {
    uint64_t *state = strand->lane ? &strand->lane->random : &ms__annex_of(strand)->random;
    uint64_t bits = *state += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return (uint32_t)((bits >> 32) * bound >> 32);
}

#endif
