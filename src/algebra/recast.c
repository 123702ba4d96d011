/* The same memory in wider or narrower elements. */
#include "algebra/internal.h"

static lnt_status check_factor(const lnt_layout *layout, int64_t factor, lnt_error *err) {
  if (factor < 1)
    return LNT_FAIL(err, LNT_EINVALID, "the factor must be positive");
  return lnt_layout_need_offsets(layout, err);
}

static lnt_status upcast(lnt_layout *out, const lnt_layout *layout, int64_t factor,
                         lnt_error *err) {
  LNT_TRY(check_factor(layout, factor, err));
  lnt_layout draft;
  lnt_layout_copy(&draft, layout);
  lnt_wide inside = 0; /* How far into one wide element the small strides reach together. */
  for (int leaf = 0; leaf < draft.leaves; leaf++) {
    const int64_t stride = lnt_int_abs(layout->stride[leaf]);
    const int mode = lnt_part_mode_of(lnt_layout_whole(layout), leaf);
    if (stride % factor == 0) {
      draft.stride[leaf] /= factor;
      continue;
    }
    if (factor % stride != 0)
      return LNT_FAIL(err, LNT_EDIVIDE,
                      "the stride %" PRId64
                      " in mode %d is neither a multiple nor a divisor of the "
                      "factor",
                      layout->stride[leaf], mode);
    const int64_t together = factor / stride;
    inside += (lnt_wide)lnt_int_max(lnt_int_min(layout->extent[leaf], together) - 1, 0) * stride;
    if (inside >= factor)
      return LNT_FAIL(err, LNT_EDIVIDE,
                      "mode %d and the modes before it together carry into the next wide element",
                      mode);
    draft.extent[leaf] = lnt_int_ceil_div(layout->extent[leaf], together);
    draft.stride[leaf] /= stride;
  }
  return lnt_draft_finish(out, &draft, err);
}

/* Exactly one leaf of stride 1 takes the narrow elements: the first that has several, if any. */
static lnt_status downcast(lnt_layout *out, const lnt_layout *layout, int64_t factor,
                           lnt_error *err) {
  LNT_TRY(check_factor(layout, factor, err));
  int unit = -1;
  for (int leaf = 0; leaf < layout->leaves; leaf++)
    if (layout->stride[leaf] == 1 &&
        (unit < 0 || (layout->extent[unit] == 1 && layout->extent[leaf] > 1)))
      unit = leaf;
  if (unit < 0)
    return LNT_FAIL(err, LNT_EDIVIDE, "no leaf has stride 1, so none can take the narrow elements");
  lnt_layout draft;
  lnt_layout_copy(&draft, layout);
  for (int leaf = 0; leaf < draft.leaves; leaf++) {
    int64_t *scaled = leaf == unit ? &draft.extent[leaf] : &draft.stride[leaf];
    if (__builtin_mul_overflow(*scaled, factor, scaled))
      return LNT_FAIL(err, LNT_EOVERFLOW, "mode %d overflows 64 bits",
                      lnt_part_mode_of(lnt_layout_whole(layout), leaf));
  }
  return lnt_draft_finish(out, &draft, err);
}

lnt_status lnt_upcast(lnt_layout *out, const lnt_layout *layout, int64_t factor, lnt_error *err) {
  return LNT_IN(upcast(out, layout, factor, err), err, "upcast(%s, %" PRId64 ")",
                lnt_layout_brief(layout).text, factor);
}

lnt_status lnt_downcast(lnt_layout *out, const lnt_layout *layout, int64_t factor, lnt_error *err) {
  return LNT_IN(downcast(out, layout, factor, err), err, "downcast(%s, %" PRId64 ")",
                lnt_layout_brief(layout).text, factor);
}

lnt_status lnt_swizzle_recast(lnt_swizzle *out, lnt_swizzle swizzle, int64_t old_width,
                              int64_t new_width, lnt_error *err) {
  if (!lnt_int_is_power_of_two(old_width) || !lnt_int_is_power_of_two(new_width))
    return LNT_FAIL(err, LNT_EDIVIDE, "a swizzle needs widths that differ by a power of two");
  const int base =
      swizzle.base + __builtin_ctzll((uint64_t)old_width) - __builtin_ctzll((uint64_t)new_width);
  if (base < 0 && swizzle.bits > 0)
    return LNT_FAIL(err, LNT_EDIVIDE, "the swizzle moves pieces smaller than the new element");
  return lnt_swizzle_make(out, swizzle.bits, lnt_int_max(base, 0), swizzle.shift, err);
}

/* Moves a swizzle's fields, and its offset, to elements `narrower` / `wider` as many. */
static lnt_status recast_stage(lnt_composed *out, const lnt_stage *stage, int64_t narrower,
                               int64_t wider, lnt_error *err) {
  if (!stage->is_swizzle)
    return LNT_FAIL(err, LNT_EINVALID, "an outer layout cannot be recast, only a swizzle");
  lnt_swizzle moved;
  LNT_TRY(lnt_swizzle_recast(&moved, stage->swizzle, narrower, wider, err));
  int64_t offset;
  if (__builtin_mul_overflow(stage->offset, narrower, &offset))
    return LNT_FAIL(err, LNT_EOVERFLOW, "the offset overflows 64 bits");
  if (offset % wider != 0)
    return LNT_FAIL(err, LNT_EDIVIDE, "the offset %" PRId64 " lies inside a new element",
                    stage->offset);
  return lnt_composed_swizzled(out, moved, offset / wider, out, err);
}

static lnt_status recast(lnt_composed *out, const lnt_composed *layout, int64_t old_width,
                         int64_t new_width, lnt_error *err) {
  if (old_width < 1 || new_width < 1)
    return LNT_FAIL(err, LNT_EINVALID, "the widths must be positive");
  if (old_width == new_width) {
    lnt_composed_copy(out, layout);
    return LNT_OK;
  }
  const int64_t common = lnt_int_gcd(old_width, new_width);
  const int64_t narrower = old_width / common, wider = new_width / common;
  lnt_composed draft;
  lnt_composed_from_layout(&draft, &layout->inner);
  if (narrower > 1)
    LNT_TRY(downcast(&draft.inner, &draft.inner, narrower, err));
  LNT_TRY(upcast(&draft.inner, &draft.inner, wider, err));
  for (int i = 0; i < layout->stages; i++)
    LNT_TRY(recast_stage(&draft, &layout->stage[i], narrower, wider, err));
  lnt_composed_copy(out, &draft);
  return LNT_OK;
}

lnt_status lnt_recast(lnt_composed *out, const lnt_composed *layout, int64_t old_width,
                      int64_t new_width, lnt_error *err) {
  return LNT_IN(recast(out, layout, old_width, new_width, err), err,
                "recast(%s, %" PRId64 ", %" PRId64 ")", lnt_composed_brief(layout).text, old_width,
                new_width);
}

static lnt_status swizzle_in_bytes(lnt_composed *out, const lnt_composed *layout,
                                   int64_t element_bits, lnt_error *err) {
  lnt_composed draft;
  lnt_composed_copy(&draft, layout);
  while (draft.stages > 0 && draft.stage[draft.stages - 1].is_swizzle)
    draft.stages--;
  for (int i = draft.stages; i < layout->stages; i++) {
    lnt_swizzle moved;
    LNT_TRY(lnt_swizzle_recast(&moved, layout->stage[i].swizzle, 8, element_bits, err));
    LNT_TRY(lnt_composed_swizzled(&draft, moved, layout->stage[i].offset, &draft, err));
  }
  lnt_composed_copy(out, &draft);
  return LNT_OK;
}

lnt_status lnt_swizzle_in_bytes(lnt_composed *out, const lnt_composed *layout, int64_t element_bits,
                                lnt_error *err) {
  return LNT_IN(swizzle_in_bytes(out, layout, element_bits, err), err,
                "swizzle_in_bytes(%s) for elements of %" PRId64 " bits",
                lnt_composed_brief(layout).text, element_bits);
}
