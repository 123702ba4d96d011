/* Tensor maps, derived from a tensor's layout and the layout of one box in shared memory. */
#ifndef LUNATILE_TMA_H
#define LUNATILE_TMA_H

#include "algebra.h"

/* The hardware's limit. */
enum { LNT_TMA_MAX_RANK = 5 };

/* All of a tiled tensor map but its address. Dimensions are listed innermost first. */
typedef struct lnt_tma {
  int rank;
  uint64_t extent[LNT_TMA_MAX_RANK];
  uint64_t stride_bytes[LNT_TMA_MAX_RANK]; /* Dimension 0 is contiguous. */
  uint32_t box[LNT_TMA_MAX_RANK];
  int element_bytes;
  int swizzle_bytes;          /* 0, 32, 64 or 128. */
  int mode[LNT_TMA_MAX_RANK]; /* The tensor's mode that each dimension walks. */
} lnt_tma;

/* Describes the copy between `tensor` and `box` in which box(c) holds tensor(origin + c). Modes
 * of the tensor past the box's rank have a box extent of 1. Fails with LNT_EINVALID, saying why,
 * if TMA cannot make that copy. With `store`, also refuses a tensor whose rows do not end on 16
 * bytes, because the hardware would write past them. */
LNT_API lnt_status lnt_tma_describe(lnt_tma *out, const lnt_composed *tensor,
                                    const lnt_composed *box, int element_bytes, bool store,
                                    lnt_error *err);

#endif
