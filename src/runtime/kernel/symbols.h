/* The symbols of a cubin, which is an ELF file, read without the driver. */
#ifndef LNT_RUNTIME_SYMBOLS_H
#define LNT_RUNTIME_SYMBOLS_H

#include "lunatile/status.h"

#include <stddef.h>

/* Fails with LNT_EINVALID unless the bytes are a whole cubin that defines the named function. The
 * driver is not told a cubin's size, so it would read past the end of one that is cut short. */
lnt_status lnt_symbols_require(const void *cubin, size_t size, const char *name, lnt_error *err);

#endif
