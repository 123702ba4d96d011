/* Picking, joining and regrouping modes. None of this changes a leaf. */
#include "algebra/internal.h"

static lnt_status check_mode(const lnt_layout *layout, int mode, int rank, lnt_error *err) {
  if (mode < 0 || mode >= rank)
    return LNT_FAIL(err, LNT_EBOUNDS, "%s has no mode %d: its modes are 0 to %d",
                    lnt_layout_brief(layout).text, mode, rank - 1);
  return LNT_OK;
}

lnt_status lnt_layout_mode(lnt_layout *out, const lnt_layout *layout, int mode, lnt_error *err) {
  lnt_modes modes;
  lnt_part_modes(&modes, lnt_layout_whole(layout));
  LNT_TRY(check_mode(layout, mode, modes.count, err));
  lnt_layout part;
  lnt_layout_part(&part, layout, modes.at[mode]);
  lnt_layout_copy(out, &part);
  return LNT_OK;
}

void lnt_layout_flatten(lnt_layout *out, const lnt_layout *layout) {
  lnt_layout_copy(out, layout);
  if (lnt_part_is_tuple(lnt_layout_whole(out))) {
    for (int leaf = 0; leaf < out->leaves; leaf++)
      out->nesting.opens[leaf] = out->nesting.closes[leaf] = 0;
    lnt_draft_wrap(out, 0);
  }
}

lnt_status lnt_layout_unflatten(lnt_layout *out, const lnt_layout *layout, const lnt_tuple *profile,
                                lnt_error *err) {
  lnt_tuple shape;
  lnt_layout_shape(&shape, layout);
  LNT_TRY(lnt_tuple_unflatten(&shape, &shape, profile, err));
  lnt_layout_copy(out, layout);
  out->nesting = shape.nesting;
  return LNT_OK;
}

bool lnt_leading_dim(lnt_tuple *out, const lnt_layout *layout) {
  int leaf = 0;
  while (leaf < layout->leaves && (layout->stride[leaf] != 1 || layout->extent[leaf] == 1))
    leaf++;
  if (leaf == layout->leaves || layout->axes > 0)
    return false;
  out->leaves = 0;
  lnt_part part = lnt_layout_whole(layout);
  do {
    const int mode = lnt_part_mode_of(part, leaf);
    lnt_modes modes;
    lnt_part_modes(&modes, part);
    lnt_tuple_push(out, mode, false);
    part = modes.at[mode];
  } while (lnt_part_is_tuple(part));
  if (out->leaves > 1)
    lnt_nesting_wrap(&out->nesting, 0, out->leaves);
  return true;
}

lnt_status lnt_append(lnt_layout *out, const lnt_layout *layout, const lnt_layout *mode,
                      lnt_error *err) {
  lnt_layout draft;
  draft.leaves = 0;
  lnt_draft_add_modes(&draft, layout);
  lnt_draft_add(&draft, mode);
  lnt_draft_wrap(&draft, 0);
  return lnt_draft_finish(out, &draft, err);
}

lnt_status lnt_prepend(lnt_layout *out, const lnt_layout *layout, const lnt_layout *mode,
                       lnt_error *err) {
  lnt_layout draft;
  draft.leaves = 0;
  lnt_draft_add(&draft, mode);
  lnt_draft_add_modes(&draft, layout);
  lnt_draft_wrap(&draft, 0);
  return lnt_draft_finish(out, &draft, err);
}

/* The modes begin..end-1 as one tuple: among the other modes if `keeps_rest`, or else alone. */
static lnt_status wrap_range(lnt_layout *out, const lnt_layout *layout, int begin, int end,
                             bool keeps_rest, lnt_error *err) {
  lnt_modes modes;
  lnt_part_modes(&modes, lnt_layout_whole(layout));
  if (begin < 0 || begin >= end || end > modes.count)
    return LNT_FAIL(err, LNT_EBOUNDS,
                    "%s has no modes from %d up to %d: it needs 0 <= begin < end <= %d",
                    lnt_layout_brief(layout).text, begin, end, modes.count);
  lnt_layout draft;
  draft.leaves = 0;
  for (int mode = 0; mode < modes.count; mode++)
    if (keeps_rest || (mode >= begin && mode < end))
      lnt_draft_add_part(&draft, layout, modes.at[mode]);
  if (keeps_rest)
    lnt_nesting_wrap(&draft.nesting, modes.at[begin].first, modes.at[end - 1].end);
  lnt_draft_wrap(&draft, 0);
  return lnt_draft_finish(out, &draft, err);
}

lnt_status lnt_group(lnt_layout *out, const lnt_layout *layout, int begin, int end,
                     lnt_error *err) {
  return wrap_range(out, layout, begin, end, true, err);
}

lnt_status lnt_take(lnt_layout *out, const lnt_layout *layout, int begin, int end, lnt_error *err) {
  return wrap_range(out, layout, begin, end, false, err);
}

lnt_status lnt_select_modes(lnt_layout *out, const lnt_layout *layout, const int *modes, int count,
                            lnt_error *err) {
  if (count < 1)
    return LNT_FAIL(err, LNT_EINVALID, "select_modes(%s) needs at least one mode",
                    lnt_layout_brief(layout).text);
  lnt_modes all;
  lnt_part_modes(&all, lnt_layout_whole(layout));
  lnt_layout draft;
  draft.leaves = 0;
  for (int i = 0; i < count; i++) {
    LNT_TRY(check_mode(layout, modes[i], all.count, err));
    lnt_draft_add_part(&draft, layout, all.at[modes[i]]);
  }
  lnt_draft_wrap(&draft, 0);
  return lnt_draft_finish(out, &draft, err);
}
