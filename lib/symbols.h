/* Names for addresses in this process's code, static functions included. */
#ifndef MS_LIB_SYMBOLS_H
#define MS_LIB_SYMBOLS_H

#include "lib/base.h"

struct symbol {
    uintptr_t address;
    /* "function (module+0xoffset)", or without the function if the module is stripped. The offset
     * is the one that addr2line takes. NULL if no module has the address, or memory has run out. */
    char *text;
};

/* Gives each symbol its text, for the caller to free. It sorts `symbols`, and reads each module's
 * file once. */
void ms__symbols_name(struct symbol **symbols, size_t count);

#endif
