/** @file
 * mstasks: tasks, timers, schedulers and task groups for Linux servers.
 *
 * Every call works from a task and from a plain thread. A start that is refused has run no
 * callback and kept nothing. */
#ifndef MS_MSTASKS_H
#define MS_MSTASKS_H

#include <mstasks/address.h>
#include <mstasks/channel.h>
#include <mstasks/completion.h>
#include <mstasks/defer.h>
#include <mstasks/explore.h>
#include <mstasks/failure.h>
#include <mstasks/group.h>
#include <mstasks/inspect.h>
#include <mstasks/local.h>
#include <mstasks/mutex.h>
#include <mstasks/parallel.h>
#include <mstasks/runtime.h>
#include <mstasks/scheduler.h>
#include <mstasks/select.h>
#include <mstasks/semaphore.h>
#include <mstasks/signals.h>
#include <mstasks/socket.h>
#include <mstasks/start.h>
#include <mstasks/task.h>
#include <mstasks/time.h>
#include <mstasks/types.h>
#include <mstasks/version.h>

#endif
