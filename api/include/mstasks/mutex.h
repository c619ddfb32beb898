/** @file
 * A mutex that parks the task rather than its thread, and may be held across a wait.
 *
 * It is not recursive, and belongs to no thread: any task or thread may unlock it. A running caller
 * may overtake one that waits, but only a few times, so nobody starves. */
#ifndef MS_MUTEX_H
#define MS_MUTEX_H

#include <mstasks/defer.h>

/** Start from MS_MUTEX_INIT or from zeroed memory, and do not copy or move it once used. It needs
 * no destroying: whoever unlocks it last may free it at once. */
typedef struct {
    uintptr_t private_words[4];
} ms_mutex;

/** An unlocked mutex. */
#define MS_MUTEX_INIT                                                                              \
    {                                                                                              \
        { 0, 0, 0, 0 }                                                                             \
    }

/** Declares `const int code`, the result of ms_mutex_lock(). If that is MS_OK, the mutex is
 * unlocked at the end of the enclosing block, however it is left, unwinding included. */
#define MS_SCOPED_LOCK(code, mutex, timeout)                                                       \
    ms_mutex *const ms_private_mutex_##code = (mutex);                                             \
    const int code = /* NOLINT(bugprone-macro-parentheses): it is declared here */                 \
        ms_mutex_lock(ms_private_mutex_##code, timeout);                                           \
    MS_DEFER(ms_mutex_unlock, (code) == MS_OK ? ms_private_mutex_##code : NULL)

MS_BEGIN_DECLS

/** Waits for the mutex. A zero timeout is a try, which works while cancelled. With any other, a
 * cancelled caller gets MS_CANCELLED at once, even if the mutex is free.
 * @return MS_OK, or without the mutex -ETIMEDOUT, MS_CANCELLED, -EINVAL or -ENOMEM. */
MS_MUST_USE int ms_mutex_lock(ms_mutex *mutex, ms_duration timeout);

/** Unlocks without waiting. If the mutex is not locked, it faults.
 * @return MS_OK, or -EINVAL for NULL. */
int ms_mutex_unlock(ms_mutex *mutex);

MS_END_DECLS
#endif
