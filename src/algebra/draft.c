#include "algebra/draft.h"

bool lnt_draft_continues(const lnt_layout *draft, int first, int64_t stride, lnt_basis basis) {
  const int last = draft->leaves - 1;
  return last >= first && last < LNT_MAX_LEAVES && draft->basis[last] == basis &&
         (lnt_wide)draft->extent[last] * draft->stride[last] == stride;
}

void lnt_draft_merge(lnt_layout *draft, int first, int64_t extent, int64_t stride,
                     lnt_basis basis) {
  int64_t joined;
  if (extent == 1)
    return;
  if (lnt_draft_continues(draft, first, stride, basis) &&
      !__builtin_mul_overflow(draft->extent[draft->leaves - 1], extent, &joined))
    draft->extent[draft->leaves - 1] = joined;
  else
    lnt_draft_push(draft, extent, stride, basis);
}

static void copy_parentheses(lnt_nesting *to, int leaves, lnt_part from, int leaf) {
  if (leaves <= LNT_MAX_LEAVES) {
    to->opens[leaves - 1] = (uint8_t)lnt_part_opens(from, leaf);
    to->closes[leaves - 1] = (uint8_t)lnt_part_closes(from, leaf);
  }
}

void lnt_draft_add_part(lnt_layout *draft, const lnt_layout *layout, lnt_part part) {
  for (int leaf = part.first; leaf < part.end; leaf++) {
    lnt_draft_push(draft, layout->extent[leaf], layout->stride[leaf], layout->basis[leaf]);
    copy_parentheses(&draft->nesting, draft->leaves, part, leaf);
  }
  lnt_draft_share_axes(draft, layout);
}

void lnt_draft_add(lnt_layout *draft, const lnt_layout *layout) {
  lnt_draft_add_part(draft, layout, lnt_layout_whole(layout));
}

void lnt_draft_add_modes(lnt_layout *draft, const lnt_layout *layout) {
  lnt_draft_add_part(draft, layout, lnt_part_inside(lnt_layout_whole(layout)));
}

static lnt_status check_axes(const lnt_layout *draft, lnt_error *err) {
  if (draft->axes > LNT_MAX_AXES)
    return LNT_FAIL(err, LNT_ELIMIT, "the layout's values pass the limit of %d axes", LNT_MAX_AXES);
  for (int leaf = 0; leaf < draft->leaves; leaf++) {
    if (draft->basis[leaf] == 0 && draft->stride[leaf] != 0)
      return LNT_FAIL(err, LNT_EINVALID, "%s mixes integer strides with basis strides",
                      lnt_layout_brief(draft).text);
    if (draft->basis[leaf] != 0 && lnt_layout_find_axis(draft, draft->basis[leaf]) < 0)
      return LNT_FAIL(
          err, LNT_EINVALID, "mode %d of %s adds an integer to an entry that is a tuple",
          lnt_part_mode_of(lnt_layout_whole(draft), leaf), lnt_layout_brief(draft).text);
  }
  return LNT_OK;
}

lnt_status lnt_draft_finish(lnt_layout *out, const lnt_layout *draft, lnt_error *err) {
  LNT_TRY(lnt_nesting_check(&draft->nesting, draft->leaves, "layout", err));
  int64_t size = 1;
  lnt_wide lowest = 0, highest = 0;
  for (int leaf = 0; leaf < draft->leaves; leaf++) {
    const int64_t extent = lnt_int_max(draft->extent[leaf], 1), stride = draft->stride[leaf];
    if (draft->extent[leaf] < 0)
      return LNT_FAIL(err, LNT_EINVALID, "mode %d of %s has the negative extent %" PRId64,
                      lnt_part_mode_of(lnt_layout_whole(draft), leaf), lnt_layout_brief(draft).text,
                      draft->extent[leaf]);
    if (__builtin_mul_overflow(size, extent, &size))
      return LNT_FAIL(err, LNT_EOVERFLOW, "the size of %s overflows 64 bits",
                      lnt_layout_brief(draft).text);
    *(stride < 0 ? &lowest : &highest) += (lnt_wide)(extent - 1) * stride;
    if (!lnt_int_fits(stride) || !lnt_int_fits(lowest) || !lnt_int_fits(highest))
      return LNT_FAIL(err, LNT_EOVERFLOW, "an offset of %s overflows 64 bits",
                      lnt_layout_brief(draft).text);
  }
  if (draft->axes > 0)
    LNT_TRY(check_axes(draft, err));
  if (out != draft)
    lnt_layout_copy(out, draft);
  return LNT_OK;
}

void lnt_tuple_push(lnt_tuple *draft, int64_t value, bool is_free) {
  const int leaf = draft->leaves;
  if (leaf >= LNT_MAX_LEAVES) {
    draft->leaves = LNT_MAX_LEAVES + 1;
    return;
  }
  draft->leaves++;
  draft->nesting.opens[leaf] = draft->nesting.closes[leaf] = 0;
  draft->value[leaf] = value;
  draft->is_free[leaf] = is_free;
}

void lnt_tuple_add_part(lnt_tuple *draft, const lnt_tuple *tuple, lnt_part part) {
  for (int leaf = part.first; leaf < part.end; leaf++) {
    lnt_tuple_push(draft, tuple->value[leaf], tuple->is_free[leaf]);
    copy_parentheses(&draft->nesting, draft->leaves, part, leaf);
  }
}

lnt_status lnt_tuple_finish(lnt_tuple *out, const lnt_tuple *draft, lnt_error *err) {
  LNT_TRY(lnt_nesting_check(&draft->nesting, draft->leaves, "tuple", err));
  if (out != draft)
    *out = *draft;
  return LNT_OK;
}

static void mark_entry(lnt_tiler *draft, int leaf, int entry, int own_opens) {
  if (leaf < LNT_MAX_LEAVES) {
    draft->entry[leaf] = (uint8_t)entry;
    draft->own_opens[leaf] = (uint8_t)own_opens;
  }
}

void lnt_tiler_push(lnt_tiler *draft, lnt_entry entry, int64_t extent) {
  mark_entry(draft, draft->entries.leaves, entry, 0);
  lnt_draft_push(&draft->entries, extent, 1, 0);
}

void lnt_tiler_add_layout(lnt_tiler *draft, const lnt_layout *layout) {
  for (int leaf = 0; leaf < layout->leaves; leaf++)
    mark_entry(draft, draft->entries.leaves + leaf, LNT_ENTRY_LAYOUT, layout->nesting.opens[leaf]);
  lnt_draft_add(&draft->entries, layout);
}

void lnt_tiler_add_part(lnt_tiler *draft, const lnt_tiler *tiler, lnt_part part) {
  for (int leaf = part.first; leaf < part.end; leaf++)
    mark_entry(draft, draft->entries.leaves + leaf - part.first, tiler->entry[leaf],
               tiler->own_opens[leaf]);
  lnt_draft_add_part(&draft->entries, &tiler->entries, part);
}

void lnt_tiler_entry(lnt_layout *out, const lnt_tiler *tiler, lnt_part entry) {
  out->leaves = 0;
  lnt_draft_add_part(out, &tiler->entries, entry);
  if (out->axes > 0)
    lnt_draft_imply_axes(out);
}

lnt_status lnt_tiler_check(const lnt_tiler *draft, lnt_error *err) {
  const lnt_layout *entries = &draft->entries;
  LNT_TRY(lnt_nesting_check(&entries->nesting, entries->leaves, "tiler", err));
  for (int leaf = 0; leaf < entries->leaves; leaf++)
    if (entries->extent[leaf] < 0)
      return LNT_FAIL(err, LNT_EINVALID, "the tiler %s has the negative extent %" PRId64,
                      lnt_tiler_brief(draft).text, entries->extent[leaf]);
  return LNT_OK;
}
