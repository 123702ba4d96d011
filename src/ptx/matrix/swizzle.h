/* Shared memory as TMA and wgmma see it. A swizzle exchanges the 16-byte chunks within each span of
 * 32, 64 or 128 bytes, by the number of the 128-byte line that the address is in. */
#ifndef LNT_PTX_MATRIX_SWIZZLE_H
#define LNT_PTX_MATRIX_SWIZZLE_H

#include "ptx/access.h"

enum { LNT_PTX_CHUNK = 16 };

typedef struct lnt_ptx_swizzle {
  uint32_t span;       /* In bytes: LNT_PTX_CHUNK for no swizzle. */
  uint32_t first_line; /* Where the pattern starts. */
} lnt_ptx_swizzle;

/* The address is the one before swizzling. It and `bytes` are multiples of LNT_PTX_CHUNK. */
void lnt_ptx_move_swizzled(const lnt_ptx_access *access, lnt_ptx_kind kind, lnt_ptx_swizzle swizzle,
                           uint32_t address, void *data, uint32_t bytes);

#endif
