#include "executor/warm.h"

#include "executor/fiber.h"

#include <sys/param.h>

enum {
    SMALLEST_PAGE = 4096,
    /* These three are bytes of stack. */
    FEW_FRAMES = 4 * CACHE_LINE,
    MOST_FRAMES = 24 * CACHE_LINE,
    CLEANUP_FRAMES = 5 * CACHE_LINE,
};

/* A cancelled task is about to return through all of its frames. If it has more than a few, it is
 * likely to run cleanups and to note a failure as well. */
static void warm_frames(const struct fiber *fiber) {
    const struct strand *strand = &fiber->strand;
    const char *frames = LOAD(&fiber->context.stack_pointer);
    if (!frames || strand->wait_result != MS_CANCELLED) return;
    const unsigned size = (uint16_t)(strand->frames_end - (uintptr_t)frames);
    if (size <= FEW_FRAMES) return;
    for (unsigned at = 0; at < MIN(size, MOST_FRAMES); at += CACHE_LINE) ms__touch(frames + at);
    for (unsigned at = CLEANUP_FRAMES; at > 0; at -= CACHE_LINE) PREFETCH(frames - at);
    ms__touch(&strand->cleanups);
    ms__touch(&strand->ticket);
    for (unsigned at = 0; at <= sizeof(struct failures); at += CACHE_LINE / 2)
        ms__touch((const char *)&strand->annex->failures + at);
}

/* Loads what a fiber needs to go on and to end: its records, the frames that it returns through,
 * and those that its end will make. */
static ALWAYS_INLINE void warm_fiber(const struct fiber *fiber) {
    const char *frames = LOAD(&fiber->context.stack_pointer);
    if (!frames) return;
    ms__touch(frames);
    ms__touch(frames + CACHE_LINE);
    /* The page below may be the guard. */
    ms__touch((uintptr_t)frames % SMALLEST_PAGE < CACHE_LINE ? frames : frames - CACHE_LINE);
    if (fiber->timer) ms__touch(fiber->timer);
    /* A task leaves the tree before its `finish`, which may free the record and then wait. */
    if (fiber->scope.linked) ms__touch(fiber->task);
}

/* A loop of its own, since a longer one would have fewer page walks under way. */
static void warm_for_unwinding(struct link *const *links, unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        const struct job *job = (struct job *)links[i];
        if (!job->role) warm_frames(CONTAINER(job, struct fiber, job));
    }
}

void ms__prefetch_jobs(struct link *const *links, unsigned count) {
    bool any_fiber = false;
    for (unsigned i = 0; i < count; i++) ms__touch(links[i]);
    for (unsigned i = 0; i < count; i++) {
        const struct job *job = (struct job *)links[i];
        if (!job->role) {
            warm_fiber(CONTAINER(job, struct fiber, job));
            any_fiber = true;
        } else if (job->role->prefetch) {
            job->role->prefetch((const struct task *)job);
        }
    }
    if (any_fiber) warm_for_unwinding(links, count);
}

void ms__prefetch_fibers(struct link *const *links, unsigned count) {
    for (unsigned i = 0; i < count; i++) warm_fiber(CONTAINER(links[i], struct fiber, job.link));
    warm_for_unwinding(links, count);
}

void ms__prefetch_next_fibers(const struct link *link) {
    const struct job *job = (const struct job *)link;
    if (job->role) return;
    const struct fiber *ahead = LOAD_RELAXED(&CONTAINER(job, struct fiber, job)->ahead);
    if (ahead) PREFETCH(&ahead->job);
}
