#include "executor/warm.h"

#include <sys/param.h>

enum {
    SMALLEST_PAGE = 4096,
    /* These four are lines of stack. */
    FIRST_LINES = 2,
    FEW_LINES = 4,
    MOST_LINES = 24,
    CLEANUP_LINES = 5,
};

static const char *frames_of(const struct fiber *fiber) {
    return LOAD(&fiber->context.stack_pointer);
}

/* How many lines the frames of a parked task take. */
static unsigned depth_of(const struct fiber *fiber, const char *frames) {
    return (uint8_t)(fiber->strand.frames_end - (uintptr_t)frames / CACHE_LINE);
}

/* A loop does no more than this, so that it has the most page walks under way. */
static ALWAYS_INLINE void warm_first_lines(const struct fiber *fiber) {
    const char *frames = frames_of(fiber);
    if (UNLIKELY(!frames)) return;
    ms__touch(frames);
    ms__touch(frames + CACHE_LINE);
}

/* A cancelled task is about to return through all of its frames. If it has more than a few, it is
 * likely to run cleanups and to note a failure as well. */
static void warm_unwinding(const struct fiber *fiber, const char *frames) {
    const struct strand *strand = &fiber->strand;
    const size_t depth = depth_of(fiber, frames);
    for (size_t line = FIRST_LINES; line < MIN(depth, MOST_LINES); line++)
        ms__touch(frames + line * CACHE_LINE);
    if (depth <= FEW_LINES) return;
    for (size_t line = CLEANUP_LINES; line > 0; line--) PREFETCH(frames - line * CACHE_LINE);
    ms__touch(&fiber->scope.lock);
    ms__touch(&strand->cleanups);
    ms__touch(&strand->ticket);
    for (unsigned at = 0; at < sizeof(struct failures); at += CACHE_LINE)
        ms__touch((const char *)&strand->annex->failures + at);
}

/* Loads the other records of a fiber, and room for its next calls. */
static void warm_the_rest(const struct fiber *fiber) {
    const char *frames = frames_of(fiber);
    if (!frames) return;
    /* The page below may be the guard. */
    if ((uintptr_t)frames % SMALLEST_PAGE >= CACHE_LINE) ms__touch(frames - CACHE_LINE);
    if (fiber->timer) ms__touch(fiber->timer);
    /* A task leaves the tree before its `finish`, which may free the record and then wait. */
    if (fiber->strand.has_record && fiber->scope.linked) ms__touch(fiber->task);
    if (fiber->strand.wait_result == MS_CANCELLED) warm_unwinding(fiber, frames);
}

void ms__prefetch_jobs(struct link *const *links, unsigned count) {
    bool any_fiber = false;
    for (unsigned i = 0; i < count; i++) ms__touch(links[i]);
    for (unsigned i = 0; i < count; i++) {
        const struct job *job = (struct job *)links[i];
        if (!job->role) {
            warm_first_lines(ms__fiber_at(links[i]));
            any_fiber = true;
        } else if (job->role->prefetch) {
            job->role->prefetch((const struct task *)job);
        }
    }
    for (unsigned i = 0; any_fiber && i < count; i++) {
        if (!((struct job *)links[i])->role) warm_the_rest(ms__fiber_at(links[i]));
    }
}

void ms__prefetch_swept(struct link *const *links, unsigned count) {
    enum { LEAD = 3 };
    for (size_t i = 0; i < count; i++) warm_first_lines(ms__fiber_at(links[i]));
    for (size_t i = 0; i < count; i++) {
        const struct fiber *fiber = ms__fiber_at(links[i]);
        const char *frames = frames_of(fiber);
        /* A queue's ring has no use for the link. */
        if (LIKELY(i >= LEAD)) links[i - LEAD]->next = (void *)frames;
        /* The end of a task that has shed its record fits in the first lines. */
        if (UNLIKELY(fiber->strand.has_record || depth_of(fiber, frames) > FIRST_LINES))
            warm_the_rest(fiber);
    }
}

void ms__prefetch_next_fibers(const struct link *link) {
    const struct job *job = (const struct job *)link;
    if (job->role) return;
    const struct fiber *ahead = LOAD_RELAXED(&CONTAINER(job, struct fiber, job)->ahead);
    if (ahead) PREFETCH(&ahead->job);
}
