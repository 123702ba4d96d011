/* Making and measuring layouts and tilers. */
#include "algebra/internal.h"

#include <stdlib.h>

lnt_tuple *lnt_tuple_new(void) {
  lnt_tuple *tuple = calloc(1, sizeof *tuple);
  if (tuple)
    lnt_tuple_push(tuple, 1, false);
  return tuple;
}

lnt_layout *lnt_layout_new(void) {
  lnt_layout *layout = calloc(1, sizeof *layout);
  if (layout)
    lnt_draft_pack(layout, 0);
  return layout;
}

lnt_tiler *lnt_tiler_new(void) {
  lnt_tiler *tiler = calloc(1, sizeof *tiler);
  if (tiler)
    lnt_tiler_push(tiler, LNT_ENTRY_INTEGER, 1);
  return tiler;
}

lnt_composed *lnt_composed_new(void) {
  lnt_composed *composed = calloc(1, sizeof *composed);
  if (composed)
    lnt_draft_pack(&composed->inner, 0);
  return composed;
}

void lnt_tuple_free(lnt_tuple *tuple) { free(tuple); }
void lnt_layout_free(lnt_layout *layout) { free(layout); }
void lnt_tiler_free(lnt_tiler *tiler) { free(tiler); }
void lnt_composed_free(lnt_composed *composed) { free(composed); }

void lnt_layout_copy(lnt_layout *out, const lnt_layout *layout) {
  out->leaves = layout->leaves;
  out->axes = layout->axes;
  for (int axis = 0; axis < layout->axes; axis++)
    out->axis[axis] = layout->axis[axis];
  for (int leaf = 0; leaf < layout->leaves; leaf++) {
    out->nesting.opens[leaf] = layout->nesting.opens[leaf];
    out->nesting.closes[leaf] = layout->nesting.closes[leaf];
    out->basis[leaf] = layout->basis[leaf];
    out->extent[leaf] = layout->extent[leaf];
    out->stride[leaf] = layout->stride[leaf];
  }
}

lnt_status lnt_layout_make(lnt_layout *out, const lnt_tuple *shape, const lnt_tuple *stride,
                           lnt_error *err) {
  lnt_tuple compact;
  if (stride) {
    LNT_TRY(lnt_shape_check(shape, err));
  } else {
    LNT_TRY(lnt_compact_col_major(&compact, shape, 1, err));
    stride = &compact;
  }
  if (!lnt_congruent(shape, stride))
    return LNT_FAIL(err, LNT_EMISMATCH,
                    "the shape %s and the stride %s are not congruent: they must nest alike",
                    lnt_tuple_brief(shape).text, lnt_tuple_brief(stride).text);
  lnt_layout draft;
  draft.leaves = 0;
  for (int leaf = 0; leaf < shape->leaves; leaf++) {
    if (stride->is_free[leaf])
      return LNT_FAIL(err, LNT_EINVALID, "the stride %s holds a `_`", lnt_tuple_brief(stride).text);
    lnt_draft_push(&draft, shape->value[leaf], stride->value[leaf], 0);
  }
  draft.nesting = shape->nesting;
  return lnt_draft_finish(out, &draft, err);
}

lnt_status lnt_layout_flat(lnt_layout *out, int count, const int64_t *extents,
                           const int64_t *strides, lnt_error *err) {
  if (count < 0)
    return LNT_FAIL(err, LNT_EINVALID, "a layout cannot have %d modes", count);
  lnt_layout draft;
  draft.leaves = 0;
  for (int i = 0; i < count && i <= LNT_MAX_LEAVES; i++)
    lnt_draft_push(&draft, extents[i], strides[i], 0);
  if (count == 0)
    lnt_draft_pack(&draft, 0);
  else
    lnt_draft_wrap(&draft, 0);
  return lnt_draft_finish(out, &draft, err);
}

lnt_status lnt_layout_concat(lnt_layout *out, const lnt_layout *const *modes, int count,
                             lnt_error *err) {
  if (count < 1)
    return lnt_layout_flat(out, count, NULL, NULL, err);
  lnt_layout draft;
  draft.leaves = 0;
  for (int i = 0; i < count; i++)
    lnt_draft_add(&draft, modes[i]);
  lnt_draft_wrap(&draft, 0);
  return lnt_draft_finish(out, &draft, err);
}

lnt_status lnt_make_ordered_layout(lnt_layout *out, const lnt_tuple *shape, const lnt_tuple *order,
                                   lnt_error *err) {
  lnt_layout draft;
  LNT_TRY(lnt_layout_make(&draft, shape, NULL, err));
  lnt_modes faced;
  bool fits = lnt_part_face(&faced, lnt_tuple_whole(order), lnt_tuple_whole(shape));
  for (int entry = 0; entry < order->leaves; entry++)
    fits &= !order->is_free[entry];
  if (!fits)
    return LNT_FAIL(err, LNT_EMISMATCH,
                    "the order %s must hold one integer for each part of the shape %s",
                    lnt_tuple_brief(order).text, lnt_tuple_brief(shape).text);
  bool placed[LNT_MAX_LEAVES] = {false};
  int64_t weight = 1;
  for (int round = 0; round < order->leaves; round++) {
    int next = 0;
    for (int entry = 1; entry < order->leaves; entry++)
      if (!placed[entry] && (placed[next] || order->value[entry] < order->value[next]))
        next = entry;
    placed[next] = true;
    for (int leaf = faced.at[next].first; leaf < faced.at[next].end; leaf++) {
      draft.stride[leaf] = shape->value[leaf] == 1 ? 0 : weight;
      weight *= lnt_int_max(shape->value[leaf], 1);
    }
  }
  return lnt_draft_finish(out, &draft, err);
}

lnt_status lnt_make_layout_like(lnt_layout *out, const lnt_layout *layout, lnt_error *err) {
  lnt_layout draft;
  lnt_tuple shape, stride;
  LNT_TRY(lnt_layout_stride(&stride, layout, err));
  lnt_filter_zeros(&draft, layout);
  lnt_layout_shape(&shape, &draft);
  LNT_TRY(lnt_make_ordered_layout(&draft, &shape, &stride, err));
  for (int leaf = 0; leaf < draft.leaves; leaf++)
    if (layout->stride[leaf] == 0) {
      draft.extent[leaf] = layout->extent[leaf];
      draft.stride[leaf] = 0;
    }
  return lnt_draft_finish(out, &draft, err);
}

lnt_status lnt_make_identity_layout(lnt_layout *out, const lnt_tuple *shape, lnt_error *err) {
  lnt_layout draft;
  LNT_TRY(lnt_layout_make(&draft, shape, NULL, err));
  lnt_modes modes;
  lnt_part_modes(&modes, lnt_tuple_whole(shape));
  if (modes.count > LNT_MAX_AXES)
    return LNT_FAIL(err, LNT_ELIMIT, "the shape %s passes the limit of %d axes for a coordinate",
                    lnt_tuple_brief(shape).text, LNT_MAX_AXES);
  /* Leaves of extent 1 keep their stride, so that a tile that overhangs them shows it. */
  for (int mode = 0; mode < modes.count; mode++) {
    lnt_part_weights(draft.stride, modes.at[mode], shape->value);
    for (int leaf = modes.at[mode].first; leaf < modes.at[mode].end; leaf++)
      draft.basis[leaf] = lnt_basis_entry(0, mode);
  }
  lnt_draft_imply_axes(&draft);
  return lnt_draft_finish(out, &draft, err);
}

lnt_status lnt_domain_distribute(lnt_layout *out, const lnt_tuple *shape, int64_t count,
                                 lnt_error *err) {
  LNT_TRY(lnt_shape_check(shape, err));
  if (count < 1)
    return LNT_FAIL(err, LNT_EINVALID,
                    "domain_distribute(%s, %" PRId64 "): the count must be positive",
                    lnt_tuple_brief(shape).text, count);
  lnt_layout draft;
  draft.leaves = 0;
  int64_t weight = 1;
  for (int leaf = 0; leaf < shape->leaves; leaf++) {
    const int64_t share = lnt_int_gcd(shape->value[leaf], count);
    lnt_draft_merge(&draft, 0, share, weight, 0);
    count /= share;
    if (__builtin_mul_overflow(weight, lnt_int_max(shape->value[leaf], share), &weight))
      return LNT_FAIL(err, LNT_EOVERFLOW, "domain_distribute: an index into %s overflows 64 bits",
                      lnt_tuple_brief(shape).text);
  }
  lnt_draft_pack(&draft, 0);
  return lnt_draft_finish(out, &draft, err);
}

void lnt_tiler_from_layout(lnt_tiler *out, const lnt_layout *layout) {
  out->entries.leaves = 0;
  lnt_tiler_add_layout(out, layout);
}

lnt_status lnt_tiler_from_shape(lnt_tiler *out, const lnt_tuple *shape, lnt_error *err) {
  lnt_tiler draft;
  draft.entries.leaves = 0;
  for (int leaf = 0; leaf < shape->leaves; leaf++)
    lnt_tiler_push(&draft, shape->is_free[leaf] ? LNT_ENTRY_FREE : LNT_ENTRY_INTEGER,
                   shape->value[leaf]);
  draft.entries.nesting = shape->nesting;
  LNT_TRY(lnt_tiler_check(&draft, err));
  *out = draft;
  return LNT_OK;
}

lnt_status lnt_tiler_concat(lnt_tiler *out, const lnt_tiler *const *entries, int count,
                            lnt_error *err) {
  if (count < 1)
    return LNT_FAIL(err, LNT_EINVALID, "a tiler needs at least one entry");
  lnt_tiler draft;
  draft.entries.leaves = 0;
  for (int i = 0; i < count; i++)
    lnt_tiler_add_part(&draft, entries[i], lnt_layout_whole(&entries[i]->entries));
  lnt_draft_wrap(&draft.entries, 0);
  LNT_TRY(lnt_tiler_check(&draft, err));
  *out = draft;
  return LNT_OK;
}

int64_t lnt_layout_size(const lnt_layout *layout) {
  return lnt_part_size(lnt_layout_whole(layout), layout->extent);
}

int lnt_layout_rank(const lnt_layout *layout) { return lnt_part_rank(lnt_layout_whole(layout)); }
int lnt_layout_depth(const lnt_layout *layout) { return lnt_part_depth(lnt_layout_whole(layout)); }

bool lnt_layout_equal(const lnt_layout *a, const lnt_layout *b) {
  if (a->leaves != b->leaves || !lnt_nesting_equal(&a->nesting, &b->nesting, a->leaves))
    return false;
  for (int leaf = 0; leaf < a->leaves; leaf++)
    if (a->extent[leaf] != b->extent[leaf] || a->stride[leaf] != b->stride[leaf] ||
        a->basis[leaf] != b->basis[leaf])
      return false;
  return true;
}

static void tuple_like(lnt_tuple *out, const lnt_layout *layout, const int64_t *values) {
  out->leaves = 0;
  for (int leaf = 0; leaf < layout->leaves; leaf++)
    lnt_tuple_push(out, values[leaf], false);
  out->nesting = layout->nesting;
}

void lnt_layout_shape(lnt_tuple *out, const lnt_layout *layout) {
  tuple_like(out, layout, layout->extent);
}

lnt_status lnt_layout_stride(lnt_tuple *out, const lnt_layout *layout, lnt_error *err) {
  LNT_TRY(lnt_layout_need_offsets(layout, err));
  tuple_like(out, layout, layout->stride);
  return LNT_OK;
}

lnt_bounds lnt_layout_bounds(const lnt_layout *layout) {
  lnt_bounds bounds = {0, 0};
  for (int leaf = 0; leaf < layout->leaves; leaf++)
    *(layout->stride[leaf] < 0 ? &bounds.lowest : &bounds.highest) +=
        lnt_int_max(layout->extent[leaf] - 1, 0) * layout->stride[leaf];
  return bounds;
}

lnt_status lnt_layout_cosize(int64_t *out, const lnt_layout *layout, lnt_error *err) {
  LNT_TRY(lnt_layout_need_offsets(layout, err));
  const lnt_bounds bounds = lnt_layout_bounds(layout);
  const lnt_wide cosize =
      lnt_layout_size(layout) == 0 ? 0 : (lnt_wide)bounds.highest - bounds.lowest + 1;
  if (!lnt_int_fits(cosize))
    return LNT_FAIL(err, LNT_EOVERFLOW, "the cosize of %s overflows 64 bits",
                    lnt_layout_brief(layout).text);
  *out = (int64_t)cosize;
  return LNT_OK;
}

void lnt_layout_sort(int *order, const lnt_layout *layout) {
  for (int leaf = 0; leaf < layout->leaves; leaf++) {
    const int64_t stride = lnt_int_abs(layout->stride[leaf]);
    int place = leaf;
    for (; place > 0 && lnt_int_abs(layout->stride[order[place - 1]]) > stride; place--)
      order[place] = order[place - 1];
    order[place] = leaf;
  }
}
