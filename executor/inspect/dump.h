/* The tree of owners and tasks, as text. */
#ifndef MS_EXECUTOR_INSPECT_DUMP_H
#define MS_EXECUTOR_INSPECT_DUMP_H

#include "executor/runtime.h"

#include <stdio.h>

/* Writes `owner` and all below it, or if that is NULL everything, to `stream` or if that is NULL to
 * the diagnostics. It holds no lock while it writes. */
void ms__dump(ms_runtime *runtime, const struct owner *owner, FILE *stream);

#endif
