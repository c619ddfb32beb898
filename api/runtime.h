/* Which runtime a call means. */
#ifndef MS_API_RUNTIME_H
#define MS_API_RUNTIME_H

#include "executor/runtime.h"

#include <mstasks/runtime.h>

/* Checks `options`, which may be NULL, and fills in the defaults. Returns MS_OK or -EINVAL. */
int ms__runtime_settings(const ms_runtime_options *options, struct runtime_settings *settings);

/* NULL if it has not started. */
ms_runtime *ms__started_default_runtime(void);

/* Turns NULL into the calling task's runtime, or else the default one, which may fail to start. */
static inline int ms__runtime_resolve(ms_runtime **runtime) {
    if (!*runtime) *runtime = ms__runtime_of(ms__current());
    return *runtime ? MS_OK : ms_runtime_default(runtime);
}

#endif
