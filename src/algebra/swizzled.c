/* Swizzles in a right operand, and inverting through swizzles, which undo themselves. */
#include "algebra/offsets.h"

#include <stdlib.h>

static int source_of(lnt_swizzle swizzle) { return lnt_swizzle_target(swizzle) + swizzle.shift; }

static uint64_t field_at(int bit, int bits) { return ((UINT64_C(1) << bits) - 1) << bit; }

lnt_status lnt_swizzle_composition(lnt_swizzle *out, lnt_swizzle a, lnt_swizzle b, lnt_error *err) {
  if (a.bits == 0 || b.bits == 0 || lnt_swizzle_equal(a, b)) {
    *out = a.bits == 0 ? b : b.bits == 0 ? a : (lnt_swizzle){0};
    return LNT_OK;
  }
  /* The XORs add up if neither swizzle changes a bit that the other reads. */
  const uint64_t first = field_at(a.base, a.bits), second = field_at(b.base, b.bits);
  const int bits = __builtin_popcountll(first ^ second);
  const int base = bits == 0 ? 0 : __builtin_ctzll(first ^ second);
  if (a.shift != b.shift || (first ^ second) != field_at(base, bits) ||
      ((first | second) << abs(a.shift) & (first | second)) != 0)
    return LNT_FAIL(err, LNT_EDIVIDE,
                    "Sw<%d,%d,%d> and Sw<%d,%d,%d> do not make one swizzle; compose the second "
                    "with a layout first",
                    a.bits, a.base, a.shift, b.bits, b.base, b.shift);
  return lnt_swizzle_make(out, bits, base, a.shift, err);
}

/* The bit at which one mode of `split` lies in its offsets, as a field that the other modes neither
 * reach nor carry into; or -1. */
static int field_of(const lnt_layout *split, lnt_part mode, int bits) {
  const int64_t stride = split->stride[mode.first];
  if (lnt_part_is_tuple(mode) || !lnt_int_is_power_of_two(stride))
    return -1;
  const lnt_wide below_end = ((lnt_wide)stride << bits) - 1;
  lnt_wide reach = 0;
  for (int leaf = 0; leaf < split->leaves && reach < stride; leaf++)
    if (leaf != mode.first)
      reach += (split->extent[leaf] - 1) * (split->stride[leaf] & below_end);
  return reach < stride ? __builtin_ctzll((uint64_t)stride) : -1;
}

/* Finds the swizzle with moved(a(i)) == a(swizzle(i)). There is one if a sends each of the two
 * fields of an index to a field of the offset. */
static bool pass_through(lnt_swizzle *moved, const lnt_layout *a, lnt_swizzle swizzle) {
  const int bits = swizzle.bits, distance = abs(swizzle.shift);
  const int64_t period = INT64_C(1) << (swizzle.base + distance + bits);
  const int64_t extents[] = {INT64_C(1) << swizzle.base, INT64_C(1) << bits,
                             INT64_C(1) << (distance - bits), INT64_C(1) << bits,
                             lnt_int_ceil_div(lnt_layout_size(a), period)};
  lnt_tuple digits;
  lnt_layout split;
  if (lnt_layout_size(a) == 0 || lnt_tuple_flat(&digits, 5, extents, NULL) != LNT_OK ||
      lnt_with_shape(&split, a, &digits, NULL) != LNT_OK)
    return false;
  lnt_modes modes;
  lnt_part_modes(&modes, lnt_layout_whole(&split));
  const int lower = field_of(&split, modes.at[1], bits),
            upper = field_of(&split, modes.at[3], bits);
  return lower >= 0 && upper >= 0 &&
         lnt_swizzle_make(moved, bits, lnt_int_min(lower, upper),
                          swizzle.shift < 0 ? lower - upper : upper - lower, NULL) == LNT_OK;
}

static lnt_status compose_with_swizzle(lnt_composed *out, const lnt_composed *a,
                                       lnt_swizzle swizzle, lnt_error *err) {
  LNT_TRY(lnt_swizzle_make(&swizzle, swizzle.bits, swizzle.base, swizzle.shift, err));
  lnt_composed draft;
  lnt_swizzle moved;
  lnt_composed_from_layout(&draft, &a->inner);
  if (swizzle.bits > 0 && a->inner.axes == 0 && pass_through(&moved, &a->inner, swizzle)) {
    LNT_TRY(lnt_composed_swizzled(&draft, moved, 0, &draft, err));
    return lnt_composed_stack(out, a, &draft, err);
  }
  if (swizzle.bits == 0 || lnt_layout_size(&a->inner) <= INT64_C(1) << source_of(swizzle)) {
    lnt_composed_copy(out, a);
    return LNT_OK;
  }
  lnt_tuple shape;
  lnt_layout_shape(&shape, &a->inner);
  LNT_TRY(lnt_index_layout(&draft.inner, &shape, err));
  LNT_TRY(lnt_composed_swizzled(&draft, swizzle, 0, &draft, err));
  return lnt_composed_make(out, a, 0, &draft, err);
}

lnt_status lnt_compose_with_swizzle(lnt_composed *out, const lnt_composed *a, lnt_swizzle swizzle,
                                    lnt_error *err) {
  return LNT_IN(compose_with_swizzle(out, a, swizzle, err), err, "composition(%s, Sw<%d,%d,%d>)",
                lnt_composed_brief(a).text, swizzle.bits, swizzle.base, swizzle.shift);
}

/* From (place, index in the block) to an offset, for whole periods of the swizzle. */
static lnt_status number_places(lnt_layout *out, const lnt_layout *block, int64_t highest,
                                lnt_swizzle swizzle, lnt_error *err) {
  const int64_t last =
      highest | (int64_t)field_at(0, swizzle.base + abs(swizzle.shift) + swizzle.bits);
  lnt_tiler places;
  LNT_TRY(lnt_layout_leaf(out, last + (last < INT64_MAX), 1, err));
  lnt_tiler_from_layout(&places, out);
  LNT_TRY(lnt_logical_product(out, block, &places, err));
  return lnt_select_modes(out, out, (const int[]){1, 0}, 2, err);
}

lnt_status lnt_swizzle_copies(lnt_composed *out, const lnt_composed *block,
                              const lnt_composed *copies, lnt_error *err) {
  const lnt_bounds bounds = lnt_layout_bounds(&copies->inner);
  const lnt_stage *stage = &copies->stage[0];
  if (copies->stages > 1 || !stage->is_swizzle || stage->offset != 0 || bounds.lowest < 0 ||
      copies->inner.axes > 0)
    return LNT_FAIL(err, LNT_EINVALID,
                    "%s must be one swizzle, with no offset, over a layout with no negative stride",
                    lnt_composed_brief(copies).text);
  lnt_layout places;
  lnt_swizzle moved = stage->swizzle;
  if (moved.bits > 0 &&
      (number_places(&places, &block->inner, bounds.highest, stage->swizzle, NULL) != LNT_OK ||
       !pass_through(&moved, &places, stage->swizzle)))
    return LNT_FAIL(err, LNT_EDIVIDE,
                    "no swizzle arranges copies of %s as %s does: their offsets do not keep its "
                    "fields of bits whole",
                    lnt_layout_brief(&block->inner).text, lnt_composed_brief(copies).text);
  lnt_composed draft;
  lnt_composed_from_layout(&draft, &block->inner);
  LNT_TRY(lnt_composed_swizzled(&draft, moved, 0, &draft, err));
  return lnt_composed_stack(out, block, &draft, err);
}

/* The same function with only swizzles for stages. */
static lnt_status keep_swizzles(lnt_composed *out, const lnt_composed *layout, lnt_error *err) {
  LNT_TRY(lnt_layout_need_offsets(&layout->inner, err));
  lnt_composed_evaluate_stages(out, layout);
  for (int i = 0; i < out->stages; i++) {
    if (!out->stage[i].is_swizzle)
      return LNT_FAIL(err, LNT_EINVALID, "an outer layout cannot be undone, only a swizzle");
    if (out->stage[i].offset == INT64_MIN)
      return LNT_FAIL(err, LNT_EOVERFLOW, "an offset overflows 64 bits");
  }
  return LNT_OK;
}

/* out(i) == last(x) for each i < size, where the swizzles of `layout` send x to i. If those values
 * of x are all indices of `last`, say so, and one swizzle may then pass to its left, as in CuTe. */
static lnt_status undo_swizzles(lnt_composed *out, const lnt_layout *last,
                                const lnt_composed *layout, int64_t size, bool stays_inside,
                                lnt_error *err) {
  lnt_composed outer, draft;
  lnt_composed_from_layout(&outer, last);
  if (stays_inside && layout->stages == 1 && layout->stage[0].offset == 0 &&
      size == lnt_layout_size(last))
    return compose_with_swizzle(out, &outer, layout->stage[0].swizzle, err);
  draft.stages = 0;
  LNT_TRY(lnt_layout_leaf(&draft.inner, size, 1, err));
  int64_t offset = 0;
  for (int i = layout->stages - 1; i >= 0; i--) {
    LNT_TRY(lnt_composed_swizzled(&draft, layout->stage[i].swizzle, offset, &draft, err));
    offset = -layout->stage[i].offset;
  }
  return lnt_composed_make(out, &outer, offset, &draft, err);
}

/* Whether undoing the swizzles is sure to send all of first..last into 0..count-1. For one value
 * the answer is exact. */
static bool comes_from(const lnt_composed *layout, int64_t first, int64_t last, int64_t count) {
  for (int i = layout->stages - 1; i >= 0; i--) {
    const lnt_swizzle swizzle = layout->stage[i].swizzle;
    if ((first < 0) != (last < 0))
      return false;
    int64_t varying =
        first == last ? 0 : INT64_MAX >> (__builtin_clzll((uint64_t)(first ^ last)) - 1);
    varying |= lnt_swizzle_apply(swizzle, varying);
    const int64_t fixed = lnt_swizzle_apply(swizzle, first) & ~varying;
    if (__builtin_sub_overflow(fixed, layout->stage[i].offset, &first) ||
        __builtin_sub_overflow(fixed | varying, layout->stage[i].offset, &last))
      return false;
  }
  return first >= 0 && last < count;
}

/* Given inner(found(i)) == i, finds out with layout(out(i)) == i. It takes the offsets from 0 up,
 * in aligned blocks, for as long as the swizzles draw them from those that `found` reaches. */
static lnt_status count_through_swizzles(lnt_composed *out, const lnt_layout *found,
                                         const lnt_composed *layout, lnt_error *err) {
  const int64_t count = lnt_layout_size(found);
  int64_t size = 0, block = INT64_C(1) << 62;
  for (int budget = LNT_ENUMERATION_BUDGET; budget > 0 && block > 0 && size < count; budget--) {
    if (block <= count - size && comes_from(layout, size, size + block - 1, count)) {
      size += block;
      block = size & -size;
    } else {
      block /= 2;
    }
  }
  if (size > 0)
    return undo_swizzles(out, found, layout, size, true, err);
  out->stages = 0;
  return lnt_layout_leaf(&out->inner, 0, 0, err);
}

static lnt_status right_inverse(lnt_composed *out, const lnt_composed *layout, lnt_error *err) {
  lnt_composed a;
  lnt_layout inverse;
  LNT_TRY(keep_swizzles(&a, layout, err));
  LNT_TRY(lnt_right_inverse(&inverse, &a.inner, err));
  if (a.stages > 0)
    return count_through_swizzles(out, &inverse, &a, err);
  lnt_composed_from_layout(out, &inverse);
  return LNT_OK;
}

lnt_status lnt_composed_right_inverse(lnt_composed *out, const lnt_composed *layout,
                                      lnt_error *err) {
  return LNT_IN(right_inverse(out, layout, err), err, "right_inverse(%s)",
                lnt_composed_brief(layout).text);
}

lnt_status lnt_composed_left_inverse(lnt_composed *out, const lnt_composed *layout,
                                     lnt_error *err) {
  lnt_composed a;
  lnt_layout inverse;
  LNT_TRY_IN(keep_swizzles(&a, layout, err), err, "left_inverse(%s)",
             lnt_composed_brief(layout).text);
  LNT_TRY(lnt_left_inverse(&inverse, &a.inner, err));
  if (a.stages == 0 || lnt_layout_size(&a.inner) == 0) {
    lnt_composed_from_layout(out, &inverse);
    return LNT_OK;
  }
  int64_t lowest, highest;
  LNT_TRY(lnt_composed_range(&a, &lowest, &highest, err));
  const int64_t size = lnt_int_max(lnt_layout_size(&inverse), highest + (highest < INT64_MAX));
  return LNT_IN(undo_swizzles(out, &inverse, &a, size, lowest >= 0, err), err, "left_inverse(%s)",
                lnt_composed_brief(layout).text);
}

/* Lowers *most to the run of offsets that no swizzle of the layout ever splits. */
static lnt_status limit_to_pieces(int64_t *most, const lnt_composed *layout, lnt_error *err) {
  for (int i = 0; i < layout->stages; i++) {
    if (layout->stage[i].offset != 0)
      return LNT_FAIL(err, LNT_EINVALID,
                      "%s holds an offset, so its values do not count up from 0; widest_vector "
                      "measures such a slice",
                      lnt_composed_brief(layout).text);
    if (layout->stage[i].swizzle.bits > 0)
      *most = lnt_int_min(*most, INT64_C(1) << layout->stage[i].swizzle.base);
  }
  return LNT_OK;
}

static lnt_status max_common_layout(lnt_composed *out, const lnt_composed *first,
                                    const lnt_composed *second, lnt_error *err) {
  lnt_composed a, b, common, indices;
  LNT_TRY(keep_swizzles(&a, first, err));
  LNT_TRY(keep_swizzles(&b, second, err));
  int64_t most = INT64_MAX;
  LNT_TRY(limit_to_pieces(&most, &a, err));
  LNT_TRY(limit_to_pieces(&most, &b, err));
  common.stages = indices.stages = 0;
  LNT_TRY(lnt_max_common_layout(&common.inner, &a.inner, &b.inner, err));
  if (most >= lnt_layout_size(&common.inner)) {
    lnt_composed_copy(out, &common);
    return LNT_OK;
  }
  if (lnt_composed_share_swizzles(&a, &b))
    return count_through_swizzles(out, &common.inner, &a, err);
  LNT_TRY(lnt_layout_leaf(&indices.inner, most, 1, err));
  LNT_TRY(lnt_composed_make(&common, &common, 0, &indices, err));
  lnt_composed_evaluate_stages(out, &common);
  return LNT_OK;
}

lnt_status lnt_composed_max_common_layout(lnt_composed *out, const lnt_composed *a,
                                          const lnt_composed *b, lnt_error *err) {
  return LNT_IN(max_common_layout(out, a, b, err), err, "max_common_layout(%s, %s)",
                lnt_composed_brief(a).text, lnt_composed_brief(b).text);
}
