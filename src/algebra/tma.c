#include "lunatile/tma.h"

#include "algebra/layout.h"
#include "support/error.h"

#include <inttypes.h>

enum {
  CHUNK_BYTES = 16, /* The unit of strides, of box rows and of swizzles. */
  MOST_BOX_EXTENT = 256,
  MOST_WINDOW_STRIDE = 8,
  STRIDE_BITS = 40
};

/* A mode that coalesces to one leaf. */
typedef struct run {
  int64_t extent, stride;
} run;

static lnt_status read_runs(run *runs, const lnt_layout *layout, const char *whose,
                            lnt_error *err) {
  for (int i = 0; i < lnt_layout_rank(layout); i++) {
    lnt_layout mode;
    LNT_TRY(lnt_layout_mode(&mode, layout, i, err));
    LNT_TRY(lnt_layout_coalesce(&mode, &mode, err));
    if (mode.leaves != 1)
      return LNT_FAIL(err, LNT_EINVALID, "mode %d of the %s is not one run: %s", i, whose,
                      lnt_layout_brief(&mode).text);
    if (mode.extent[0] < 1 || mode.extent[0] > INT32_MAX)
      return LNT_FAIL(err, LNT_EINVALID,
                      "mode %d of the %s has extent %" PRId64 ", outside 1 to 2^31 - 1", i, whose,
                      mode.extent[0]);
    runs[i] = (run){mode.extent[0], mode.stride[0]};
  }
  return LNT_OK;
}

/* TMA's swizzles are Sw<1,4,3>, Sw<2,4,3> and Sw<3,4,3> on byte addresses. */
static lnt_status read_swizzle(int *bytes, const lnt_composed *box, int element_bytes,
                               lnt_error *err) {
  *bytes = 0;
  if (box->stages == 0)
    return LNT_OK;
  const lnt_stage *stage = &box->stage[0];
  if (box->stages == 1 && stage->is_swizzle && stage->offset == 0) {
    const lnt_swizzle swizzle = stage->swizzle;
    if (swizzle.bits == 0)
      return LNT_OK;
    if (swizzle.bits <= 3 && swizzle.shift == 3 && swizzle.base <= 4 &&
        element_bytes << swizzle.base == CHUNK_BYTES) {
      *bytes = CHUNK_BYTES << swizzle.bits;
      return LNT_OK;
    }
  }
  return LNT_FAIL(err, LNT_EINVALID, "the box %s has no swizzle that TMA has for %d-byte elements",
                  lnt_composed_brief(box).text, element_bytes);
}

/* TMA writes a box densely, dimension 0 fastest, so the box's strides fix the dimensions' order.
 * Modes that the box does not span come last. */
static lnt_status order_dimensions(lnt_tma *map, const lnt_layout *box, lnt_error *err) {
  run runs[LNT_TMA_MAX_RANK];
  for (int mode = 0; mode < LNT_TMA_MAX_RANK; mode++)
    runs[mode] = (run){1, 0};
  LNT_TRY(read_runs(runs, box, "box", err));

  int placed = 0;
  for (int64_t dense = 1; dense < lnt_layout_size(box);) {
    int mode = 0;
    while (mode < map->rank && (runs[mode].extent == 1 || runs[mode].stride != dense))
      mode++;
    if (mode == map->rank)
      return LNT_FAIL(err, LNT_EINVALID, "the box %s has gaps or repeats, and TMA packs it densely",
                      lnt_layout_brief(box).text);
    if (runs[mode].extent > MOST_BOX_EXTENT)
      return LNT_FAIL(err, LNT_EINVALID,
                      "mode %d of the box has extent %" PRId64 ", and may have at most %d", mode,
                      runs[mode].extent, MOST_BOX_EXTENT);
    map->mode[placed++] = mode;
    dense *= runs[mode].extent;
  }
  for (int mode = 0; mode < map->rank; mode++)
    if (runs[mode].extent == 1)
      map->mode[placed++] = mode;
  for (int i = 0; i < map->rank; i++)
    map->box[i] = (uint32_t)runs[map->mode[i]].extent;

  const int row_bytes = (int)map->box[0] * map->element_bytes;
  if (row_bytes % CHUNK_BYTES != 0)
    return LNT_FAIL(err, LNT_EINVALID, "the box's rows are %d bytes, not a multiple of 16",
                    row_bytes);
  if (map->swizzle_bytes != 0 && row_bytes != map->swizzle_bytes)
    return LNT_FAIL(err, LNT_EINVALID,
                    "the box's rows are %d bytes, but its swizzle is %d bytes wide", row_bytes,
                    map->swizzle_bytes);
  return LNT_OK;
}

static lnt_status read_strides(lnt_tma *map, const run *runs, bool store, lnt_error *err) {
  const run inner = runs[map->mode[0]];
  if (inner.extent > 1 && inner.stride != 1)
    return LNT_FAIL(err, LNT_EINVALID,
                    "mode %d has stride %" PRId64 ", but is contiguous in the box", map->mode[0],
                    inner.stride);
  if (store && inner.extent * map->element_bytes % CHUNK_BYTES != 0)
    return LNT_FAIL(err, LNT_EINVALID,
                    "mode %d spans %" PRId64 " bytes, not a multiple of 16, so a store would write "
                    "past each row",
                    map->mode[0], inner.extent * map->element_bytes);
  map->extent[0] = (uint64_t)inner.extent;
  map->stride_bytes[0] = (uint64_t)map->element_bytes;

  for (int i = 1; i < map->rank; i++) {
    const run outer = runs[map->mode[i]];
    int64_t bytes = CHUNK_BYTES; /* Any legal stride serves a mode of extent 1. */
    if (outer.extent > 1 && (__builtin_mul_overflow(outer.stride, map->element_bytes, &bytes) ||
                             bytes >= INT64_C(1) << STRIDE_BITS))
      return LNT_FAIL(err, LNT_EINVALID,
                      "mode %d has stride %" PRId64 ", and strides must be below 2^40 bytes",
                      map->mode[i], outer.stride);
    if (bytes < 0 || bytes % CHUNK_BYTES != 0)
      return LNT_FAIL(err, LNT_EINVALID,
                      "mode %d has a stride of %" PRId64
                      " bytes, not a non-negative multiple of 16",
                      map->mode[i], bytes);
    map->extent[i] = (uint64_t)outer.extent;
    map->stride_bytes[i] = (uint64_t)bytes;
  }
  return LNT_OK;
}

lnt_status lnt_tma_describe(lnt_tma *out, const lnt_composed *tensor, const lnt_composed *box,
                            int element_bytes, bool store, lnt_error *err) {
  lnt_tma map = {.rank = lnt_layout_rank(&tensor->inner), .element_bytes = element_bytes};
  if (element_bytes != 1 && element_bytes != 2 && element_bytes != 4 && element_bytes != 8)
    return LNT_FAIL(err, LNT_EINVALID, "TMA has no %d-byte elements", element_bytes);
  if (lnt_layout_axes(&tensor->inner) > 0 || lnt_layout_axes(&box->inner) > 0)
    return LNT_FAIL(err, LNT_EINVALID, "TMA needs integer strides, not a coordinate layout");
  if (tensor->stages > 0)
    return LNT_FAIL(err, LNT_EINVALID, "the tensor's layout %s is composed, and TMA needs strides",
                    lnt_composed_brief(tensor).text);
  if (map.rank > LNT_TMA_MAX_RANK)
    return LNT_FAIL(err, LNT_EINVALID, "the tensor has %d modes, and TMA takes at most %d",
                    map.rank, LNT_TMA_MAX_RANK);
  if (lnt_layout_rank(&box->inner) > map.rank)
    return LNT_FAIL(err, LNT_EINVALID, "the box has %d modes, and the tensor only %d",
                    lnt_layout_rank(&box->inner), map.rank);

  run runs[LNT_TMA_MAX_RANK] = {{0, 0}};
  LNT_TRY(read_runs(runs, &tensor->inner, "tensor", err));
  LNT_TRY(read_swizzle(&map.swizzle_bytes, box, element_bytes, err));
  LNT_TRY(order_dimensions(&map, &box->inner, err));
  LNT_TRY(read_strides(&map, runs, store, err));
  *out = map;
  return LNT_OK;
}

/* The corners of the region where windows start share 16 bits among the positions. */
static lnt_status check_window(lnt_tma_window window, int mode, int64_t extent, int count,
                               lnt_error *err) {
  const int64_t reach = INT64_C(1) << (16 / count - 1);
  if (window.stride < 1 || window.stride > MOST_WINDOW_STRIDE)
    return LNT_FAIL(err, LNT_EINVALID,
                    "windows step by %" PRId64 " along mode %d, but TMA steps by 1 to %d",
                    window.stride, mode, MOST_WINDOW_STRIDE);
  if (window.padding < 0 || window.padding >= reach || window.span < 1 || window.span > reach)
    return LNT_FAIL(err, LNT_EINVALID,
                    "along mode %d, a window spans %" PRId64 " with padding %" PRId64
                    ", but TMA takes spans of 1 to %" PRId64 " and less padding than that",
                    mode, window.span, window.padding, reach);
  if (window.span > extent + 2 * window.padding)
    return LNT_FAIL(err, LNT_EINVALID, "no window of %" PRId64 " fits along mode %d", window.span,
                    mode);
  return LNT_OK;
}

lnt_status lnt_tma_slide(lnt_tma *map, const lnt_tma_window *windows, int count, lnt_error *err) {
  if (count < 1 || count != map->rank - 2)
    return LNT_FAIL(err, LNT_EINVALID,
                    "the tensor has %d modes, but im2col needs a channel, an image, and a position "
                    "for each of the %d windows",
                    map->rank, count);
  for (int i = 0; i < map->rank; i++)
    if (map->mode[i] != i || (i > 1 && map->box[i] != 1))
      return LNT_FAIL(err, LNT_EINVALID, "an im2col box is (channel, row), channels contiguous");
  for (int i = 0; i < count; i++)
    LNT_TRY(check_window(windows[i], i + 1, (int64_t)map->extent[i + 1], count, err));
  for (int i = 0; i < count; i++)
    map->window[i] = windows[i];
  map->im2col = true;
  return LNT_OK;
}
