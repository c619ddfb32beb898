/** @file
 * The version of these headers. */
#ifndef MS_VERSION_H
#define MS_VERSION_H

#include <mstasks/types.h>

/** The first number of the version. */
#define MS_VERSION_MAJOR 0
/** The second number. While the first is 0, a new one may change the interface. */
#define MS_VERSION_MINOR 1
/** The third number. A new one only mends. */
#define MS_VERSION_PATCH 0

/** The three numbers as a string literal, with dots between them. */
#define MS_VERSION MS_PRIVATE_DOTTED(MS_VERSION_MAJOR, MS_VERSION_MINOR, MS_VERSION_PATCH)

#define MS_PRIVATE_DOTTED(major, minor, patch) MS_PRIVATE_DOTTED_AS(major, minor, patch)
#define MS_PRIVATE_DOTTED_AS(major, minor, patch) #major "." #minor "." #patch

#endif
