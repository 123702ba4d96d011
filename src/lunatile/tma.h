/* Tensor maps, derived from a tensor's layout and the layout of one box in shared memory. */
#ifndef LUNATILE_TMA_H
#define LUNATILE_TMA_H

#include "algebra.h"

/* The hardware's limit. */
enum { LNT_TMA_MAX_RANK = 5 };

/* How the windows of a convolution slide along one dimension of an image. */
typedef struct lnt_tma_window {
  int64_t padding; /* Zeros before the first pixel, and as many after the last. */
  int64_t span;    /* Pixels from a window's first to its last, inclusive. */
  int64_t stride;  /* Pixels from one window to the next. */
} lnt_tma_window;

/* All of a tensor map but its address. Dimensions are listed innermost first. */
typedef struct lnt_tma {
  int rank;
  uint64_t extent[LNT_TMA_MAX_RANK];
  uint64_t stride_bytes[LNT_TMA_MAX_RANK]; /* Dimension 0 is contiguous. */
  uint32_t box[LNT_TMA_MAX_RANK];
  int element_bytes;
  int swizzle_bytes;          /* 0, 32, 64 or 128. */
  int mode[LNT_TMA_MAX_RANK]; /* The tensor's mode that each dimension walks. */
  bool long_fetch;            /* A miss in L2 fetches 256 bytes rather than 128. */
  bool tf32;                  /* Loads round f32 to tf32, which wgmma would otherwise truncate. */
  bool im2col; /* Set by lnt_tma_slide, with a window for dimensions 1 to rank - 2. */
  lnt_tma_window window[LNT_TMA_MAX_RANK - 2];
} lnt_tma;

/* Describes the copy between `tensor` and `box` in which box(c) holds tensor(origin + c). Modes
 * of the tensor past the box's rank have a box extent of 1. Fails with LNT_EINVALID, saying why,
 * if TMA cannot make that copy. With `store`, also refuses a tensor whose rows do not end on 16
 * bytes, because the hardware would write past them. */
LNT_API lnt_status lnt_tma_describe(lnt_tma *out, const lnt_composed *tensor,
                                    const lnt_composed *box, int element_bytes, bool store,
                                    lnt_error *err);

/* Makes an im2col map of one that describes images as (channel, 1 to 3 positions, image), with a
 * (channel, row) box. A load then names a window's first pixel and an offset within the window, and
 * row i of the box gets the pixel at that offset of the i-th window from there on. There is one
 * window for each position. Fails with LNT_EINVALID, saying why, past the hardware's limits. */
LNT_API lnt_status lnt_tma_slide(lnt_tma *map, const lnt_tma_window *windows, int count,
                                 lnt_error *err);

#endif
