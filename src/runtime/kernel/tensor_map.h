/* What a tensor map holds beyond its lnt_tma, whether the driver or the emulator encodes it. */
#ifndef LNT_RUNTIME_TENSOR_MAP_H
#define LNT_RUNTIME_TENSOR_MAP_H

#include "lunatile/tma.h"
#include "lunatile/types.h"
#include "ptx/ptx.h"

/* Copies need only the size. The kind of number matters to a store that reduces. */
static inline lnt_ptx_map_kind lnt_tensor_map_kind(const lnt_tma *tma, lnt_type type) {
  if (tma->tf32)
    return LNT_PTX_MAP_TF32;
  if (type == LNT_F64 || type == LNT_F32 || type == LNT_F16)
    return LNT_PTX_MAP_FLOAT;
  if (type == LNT_BF16)
    return LNT_PTX_MAP_BFLOAT;
  return type == LNT_I32 || type == LNT_I64 ? LNT_PTX_MAP_SIGNED : LNT_PTX_MAP_UNSIGNED;
}

/* A window starts between the two corners, which count from the image's first and last pixels. */
static inline void lnt_tensor_map_corners(int32_t *lower, int32_t *upper, const lnt_tma *tma) {
  for (int i = 0; i < tma->rank - 2; i++) {
    lower[i] = (int32_t)-tma->window[i].padding;
    upper[i] = (int32_t)(tma->window[i].padding - (tma->window[i].span - 1));
  }
}

#endif
