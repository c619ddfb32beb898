/* Only a worker is asked for a ring: the kernel interrupts every thread that has touched one when
 * it is closed. */
#include "api/runtime.h"
#include "executor/io/batch.h"
#include "executor/io/reactor.h"

#include <errno.h>
#include <mstasks/task.h>

static int ask_worker(void *backend) {
    struct lane *lane = ms__current()->lane;
    const int error = ms__reactor_open(lane->runtime);
    if (error) return error;
    const bool works = ms__batches_work(LOAD(&lane->runtime->reactor)->batches, lane->worker);
    *(ms_io_backend *)backend = works ? MS_IO_URING : MS_IO_EPOLL;
    return MS_OK;
}

int ms_runtime_io_backend(ms_runtime *runtime, ms_io_backend *backend) {
    const int error = backend ? ms__runtime_resolve(&runtime) : -EINVAL;
    if (error) return error;
    if (runtime->settings.io_uring) return ms_run(runtime, ask_worker, backend);
    *backend = MS_IO_EPOLL;
    return MS_OK;
}
