/* Counts handovers: writes to a cache line that another thread wrote last. Each costs the writer a
 * cache miss, and the handovers of one line cannot overlap, so they bound the speed of all cores.
 */
#ifndef BENCHMARKS_SHARING_LINES_H
#define BENCHMARKS_SHARING_LINES_H

#include <stdint.h>

struct handovers {
    uint64_t writes, on_all_lines, on_hottest_line;
    int threads;      /* that took over the hottest line */
    const void *code; /* that last did so */
};

/* Once in a process. */
void start_counting(void);
struct handovers stop_counting(void);

#endif
