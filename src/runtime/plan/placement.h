/* Laying out a workspace, so that blocks which never live together share bytes. */
#ifndef LNT_RUNTIME_PLACEMENT_H
#define LNT_RUNTIME_PLACEMENT_H

#include "support/arena.h"

#include <stdint.h>

typedef struct lnt_tenant {
  int first, last; /* The calls during which it lives, from 0. */
  uint64_t bytes;  /* A multiple of LNT_WORKSPACE_ALIGN. One of 0 bytes is left at offset 0. */
  uint64_t offset;
} lnt_tenant;

/* Sets each offset, and gives the size of the whole. That is at least the peak of the bytes that
 * live together, and is just that for a chain, in which each block meets only its neighbours. */
lnt_status lnt_place(size_t *out, lnt_tenant *tenants, int count, int call_count,
                     lnt_arena *temporary, lnt_error *err);

#endif
