/* Evaluating and slicing at a coordinate. */
#include "algebra/internal.h"

int64_t lnt_layout_at(const lnt_layout *layout, int64_t index) {
  const int last = layout->leaves - 1;
  int64_t offset = 0;
  for (int leaf = 0; leaf < last; leaf++) {
    offset += index % layout->extent[leaf] * layout->stride[leaf];
    index /= layout->extent[leaf];
  }
  return offset + index * layout->stride[last];
}

/* C's division rounds towards zero, which gives A(-i) == -A(i). */
lnt_wide lnt_part_at(const lnt_layout *layout, lnt_part part, int64_t index) {
  int64_t offset = 0;
  for (int leaf = part.first; leaf < part.end - 1 && index != 0; leaf++) {
    offset += index % layout->extent[leaf] * layout->stride[leaf];
    index /= layout->extent[leaf];
  }
  return offset + (lnt_wide)index * layout->stride[part.end - 1];
}

/* Whether an index can be written in the mixed radix of the part's extents. */
static bool has_digits(const int64_t *extents, lnt_part part, int64_t index) {
  for (int leaf = part.first; leaf < part.end - 1; leaf++)
    if (extents[leaf] == 0)
      return index == 0;
  return true;
}

lnt_status lnt_layout_face(lnt_modes *faced, const lnt_layout *layout, const lnt_tuple *coordinate,
                           lnt_error *err) {
  const lnt_part guide = lnt_tuple_whole(coordinate), whole = lnt_layout_whole(layout);
  if (lnt_part_face(faced, guide, whole))
    return LNT_OK;
  if (!lnt_part_is_tuple(whole))
    return LNT_FAIL(err, LNT_EMISMATCH, "the coordinate %s is a tuple, but %s takes one integer",
                    lnt_tuple_brief(coordinate).text, lnt_layout_brief(layout).text);
  if (lnt_part_rank(guide) != lnt_part_rank(whole))
    return LNT_FAIL(err, LNT_EMISMATCH, "the coordinate %s has %d entries, but %s has rank %d",
                    lnt_tuple_brief(coordinate).text, lnt_part_rank(guide),
                    lnt_layout_brief(layout).text, lnt_part_rank(whole));
  return LNT_FAIL(err, LNT_EMISMATCH, "the coordinate %s does not nest like %s in mode %d",
                  lnt_tuple_brief(coordinate).text, lnt_layout_brief(layout).text,
                  lnt_part_mode_of(guide, faced->count));
}

lnt_status lnt_slice_offset(int64_t *out, const lnt_tuple *coordinate, const lnt_layout *layout,
                            lnt_error *err) {
  LNT_TRY(lnt_layout_need_offsets(layout, err));
  lnt_modes faced;
  LNT_TRY(lnt_layout_face(&faced, layout, coordinate, err));
  lnt_wide offset = 0;
  bool overflows = false;
  for (int entry = 0; entry < coordinate->leaves; entry++) {
    const int64_t index = coordinate->value[entry];
    if (!has_digits(layout->extent, faced.at[entry], index))
      return LNT_FAIL(err, LNT_EBOUNDS, "the coordinate %s indexes an empty mode of %s",
                      lnt_tuple_brief(coordinate).text, lnt_layout_brief(layout).text);
    overflows |=
        __builtin_add_overflow(offset, lnt_part_at(layout, faced.at[entry], index), &offset);
  }
  if (overflows || !lnt_int_fits(offset))
    return LNT_FAIL(err, LNT_EOVERFLOW, "the offset of %s in %s overflows 64 bits",
                    lnt_tuple_brief(coordinate).text, lnt_layout_brief(layout).text);
  *out = (int64_t)offset;
  return LNT_OK;
}

lnt_status lnt_coordinate_check(const lnt_tuple *coordinate, lnt_error *err) {
  for (int entry = 0; entry < coordinate->leaves; entry++)
    if (coordinate->is_free[entry])
      return LNT_FAIL(err, LNT_EINVALID, "the coordinate %s holds a `_`, which only a slice takes",
                      lnt_tuple_brief(coordinate).text);
  return LNT_OK;
}

lnt_status lnt_layout_eval(int64_t *out, const lnt_layout *layout, const lnt_tuple *coordinate,
                           lnt_error *err) {
  LNT_TRY(lnt_coordinate_check(coordinate, err));
  return lnt_slice_offset(out, coordinate, layout, err);
}

lnt_status lnt_layout_origin(lnt_tuple *out, const lnt_layout *layout, const lnt_tuple *coordinate,
                             lnt_error *err) {
  const int axes = lnt_layout_axes(layout);
  int64_t values[LNT_MAX_AXES];
  if (axes == 0) {
    LNT_TRY(lnt_slice_offset(values, coordinate, layout, err));
    lnt_tuple_integer(out, values[0]);
    return LNT_OK;
  }
  lnt_modes faced;
  LNT_TRY(lnt_layout_face(&faced, layout, coordinate, err));
  for (int axis = 0; axis < axes; axis++) {
    lnt_layout along;
    LNT_TRY(lnt_layout_axis(&along, layout, axis, err));
    LNT_TRY(lnt_slice_offset(&values[axis], coordinate, &along, err));
  }
  lnt_layout_coordinate(out, layout, values);
  return LNT_OK;
}

static lnt_status keep_parts(lnt_layout *out, const lnt_tuple *coordinate, const lnt_layout *layout,
                             bool keep_free, lnt_error *err) {
  lnt_modes faced;
  LNT_TRY(lnt_layout_face(&faced, layout, coordinate, err));
  lnt_layout draft;
  draft.leaves = 0;
  for (int entry = 0; entry < coordinate->leaves; entry++)
    if (coordinate->is_free[entry] == keep_free)
      lnt_draft_add_part(&draft, layout, faced.at[entry]);
  if (draft.leaves == 0)
    lnt_draft_pack(&draft, 0);
  else if (lnt_part_is_tuple(lnt_tuple_whole(coordinate)))
    lnt_draft_wrap(&draft, 0);
  lnt_draft_share_axes(&draft, layout);
  return lnt_draft_finish(out, &draft, err);
}

lnt_status lnt_slice(lnt_layout *out, const lnt_tuple *coordinate, const lnt_layout *layout,
                     lnt_error *err) {
  return keep_parts(out, coordinate, layout, true, err);
}

lnt_status lnt_dice(lnt_layout *out, const lnt_tuple *coordinate, const lnt_layout *layout,
                    lnt_error *err) {
  return keep_parts(out, coordinate, layout, false, err);
}

lnt_status lnt_index_layout(lnt_layout *out, const lnt_tuple *shape, lnt_error *err) {
  LNT_TRY(lnt_layout_make(out, shape, NULL, err));
  lnt_part_weights(out->stride, lnt_layout_whole(out), out->extent);
  return LNT_OK;
}

lnt_status lnt_crd2idx(int64_t *out, const lnt_tuple *coordinate, const lnt_tuple *shape,
                       const lnt_tuple *stride, lnt_error *err) {
  lnt_layout layout;
  LNT_TRY(stride ? lnt_layout_make(&layout, shape, stride, err)
                 : lnt_index_layout(&layout, shape, err));
  return lnt_layout_eval(out, &layout, coordinate, err);
}

/* Writes the digits of an index into a part's leaves. */
static lnt_status expand_index(lnt_tuple *digits, const lnt_layout *layout, lnt_part part,
                               int64_t index, lnt_error *err) {
  if (!has_digits(layout->extent, part, index))
    return LNT_FAIL(err, LNT_EBOUNDS, "the index %" PRId64 " faces an empty mode", index);
  for (int leaf = part.first; leaf < part.end - 1; leaf++) {
    const int64_t extent = lnt_int_max(layout->extent[leaf], 1);
    digits->value[leaf] = index % extent;
    index /= extent;
  }
  digits->value[part.end - 1] = index;
  return LNT_OK;
}

/* Writes the coordinate with this offset into a part's leaves, largest stride first. */
static lnt_status expand_offset(lnt_tuple *digits, const lnt_layout *layout, lnt_part part,
                                int64_t offset, lnt_error *err) {
  int order[LNT_MAX_LEAVES];
  lnt_layout_sort(order, layout);
  int64_t rest = offset;
  for (int place = layout->leaves - 1; place >= 0; place--) {
    const int leaf = order[place];
    if (leaf < part.first || leaf >= part.end)
      continue;
    const int64_t stride = layout->stride[leaf], last = lnt_int_max(layout->extent[leaf] - 1, 0);
    digits->value[leaf] = stride > 0 && rest > 0 ? lnt_int_min(rest / stride, last) : 0;
    rest -= digits->value[leaf] * stride;
  }
  if (rest != 0 || lnt_part_size(part, layout->extent) == 0)
    return LNT_FAIL(err, LNT_EBOUNDS,
                    "the offset %" PRId64 " is not in %s, or that is no permutation of 0..size-1",
                    offset, lnt_layout_brief(layout).text);
  return LNT_OK;
}

lnt_status lnt_idx2crd(lnt_tuple *out, const lnt_tuple *index, const lnt_tuple *shape,
                       const lnt_tuple *stride, lnt_error *err) {
  lnt_layout layout;
  lnt_modes faced;
  LNT_TRY(lnt_coordinate_check(index, err));
  LNT_TRY(lnt_layout_make(&layout, shape, stride, err));
  LNT_TRY(lnt_layout_face(&faced, &layout, index, err));
  lnt_tuple digits = *shape;
  for (int entry = 0; entry < index->leaves; entry++)
    LNT_TRY_IN((stride ? expand_offset : expand_index)(&digits, &layout, faced.at[entry],
                                                       index->value[entry], err),
               err, "idx2crd(%s, %s)", lnt_tuple_brief(index).text, lnt_tuple_brief(shape).text);
  *out = digits;
  return LNT_OK;
}
