/* What bulk copies have in common, with a tensor map or without. Their data moves when they are
 * issued, and the order of accesses says whether anything could have told. */
#ifndef LNT_PTX_MATRIX_BULK_H
#define LNT_PTX_MATRIX_BULK_H

#include "ptx/access.h"

/* One lane's copy to one destination. */
typedef struct lnt_ptx_transfer {
  const lnt_ptx_step *step;
  int lane;
  lnt_ptx_access source, destination;
  uint64_t to; /* The first in, or with multicast its like in another block. */
} lnt_ptx_transfer;

/* Through a tensor map. Each returns the bytes that an mbarrier gets. */
uint32_t lnt_ptx_load_box(const lnt_ptx_transfer *transfer);
uint32_t lnt_ptx_store_box(const lnt_ptx_transfer *transfer);

/* Whether the instruction, if it reduces, has its operation for that type in global memory. */
bool lnt_ptx_can_deliver(const lnt_ptx_instruction *instruction, lnt_ptx_type type);

/* Writes to the destination, or reduces elements of that type into it. */
void lnt_ptx_deliver(const lnt_ptx_transfer *transfer, lnt_ptx_space space, uint64_t address,
                     void *from, size_t bytes, lnt_ptx_type type);

#endif
