/** @file
 * Waiting for signals. The library installs no handler for them: the program blocks a signal in all
 * its threads, and the signal stays pending until a wait takes it. */
#ifndef MS_SIGNALS_H
#define MS_SIGNALS_H

#include <mstasks/time.h>
#include <signal.h>

MS_BEGIN_DECLS

/** Blocks signals in the calling thread and those it starts later, so call it at the top of main().
 * The library's own threads block them anyway. A child process inherits the mask.
 * @return MS_OK, or -EINVAL for a signal that cannot be blocked. */
MS_MUST_USE int ms_signal_block(const int *signals, size_t count);

/** Waits until one of `signals` is sent to the process, and stores which unless `received` is NULL.
 * Each signal goes to one waiter. A zero timeout is a try, which works while cancelled.
 * @return MS_OK, -ETIMEDOUT, MS_CANCELLED, an error of signalfd(2), or -EINVAL if the calling
 * thread does not block them all. A worker always does, so a task cannot tell that the program's
 * other threads do not. */
MS_MUST_USE int ms_signal_wait(const int *signals, size_t count, ms_duration timeout,
                               int *received);

MS_END_DECLS
#endif
