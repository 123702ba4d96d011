/* The complement: where to place copies of a layout so that they fill a target. */
#include "algebra/internal.h"

static lnt_status fail_interleaved(const lnt_layout *filtered, int leaf, int64_t span,
                                   lnt_error *err) {
  const bool overlaps = lnt_layout_injective(filtered) == LNT_NO;
  return LNT_FAIL(err, overlaps ? LNT_EOVERLAP : LNT_EDIVIDE,
                  "%s %s: its leaf %" PRId64 ":%" PRId64 " steps by less than the %" PRId64
                  " that the leaves of smaller stride span",
                  lnt_layout_brief(filtered).text,
                  overlaps ? "maps two indices to one offset" : "has leaves that interleave",
                  filtered->extent[leaf], filtered->stride[leaf], span);
}

/* Negative strides shift the offsets but do not change their pattern, so only |stride| counts
 * until the copies have to reach the target. */
lnt_status lnt_complement_to(lnt_layout *out, int64_t *gap, const lnt_layout *layout,
                             const int64_t *extents, int count, lnt_error *err) {
  LNT_TRY(lnt_layout_need_offsets(layout, err));
  int64_t target = 1;
  for (int i = 0; i < count; i++)
    target *= extents[i];
  lnt_layout filtered, draft;
  LNT_TRY(lnt_filter(&filtered, layout, NULL, err));
  if (filtered.extent[0] == 0 && target > 0)
    return LNT_FAIL(err, LNT_EINVALID, "no copies of the empty layout %s reach %" PRId64,
                    lnt_layout_brief(layout).text, target);

  int order[LNT_MAX_LEAVES];
  int64_t first_hole = INT64_MAX;
  lnt_layout_sort(order, &filtered);
  draft.leaves = 0;
  int64_t span = 1;   /* Of the leaves so far and their copies; INT64_MAX if it is any more. */
  int64_t placed = 1; /* How many offsets those have. */
  int64_t below = 0;  /* How far below 0 they start. */
  bool span_overflows = false;
  lnt_wide reached = lnt_layout_bounds(&filtered).highest;
  for (int place = 0; place < filtered.leaves && filtered.extent[0] > 1; place++) {
    const int leaf = order[place];
    const int64_t extent = filtered.extent[leaf], stride = lnt_int_abs(filtered.stride[leaf]);
    if (stride < span || span_overflows)
      return fail_interleaved(&filtered, leaf, span, err);
    const int64_t copies = stride / span;
    if (copies * span != stride && first_hole == INT64_MAX)
      first_hole = copies * span - below;
    lnt_draft_merge(&draft, 0, copies, span, 0);
    reached += (lnt_wide)(copies - 1) * span;
    below += filtered.stride[leaf] < 0 ? (extent - 1) * stride : 0;
    if (__builtin_mul_overflow(placed, copies, &placed) ||
        __builtin_mul_overflow(placed, extent, &placed))
      placed = INT64_MAX;
    span_overflows = __builtin_mul_overflow(extent, stride, &span);
    if (span_overflows)
      span = INT64_MAX;
  }

  /* CuTe's count can fall short of the target's last offset, or of its number of elements. */
  int64_t repeats = lnt_ceil_div_size(extents, count, span);
  if (reached < target - 1)
    repeats = lnt_int_max(repeats, lnt_int_ceil_div((int64_t)(target - 1 - reached), span) + 1);
  if (target > 0 && (lnt_wide)repeats * placed < target) {
    const int64_t size = lnt_layout_size(&filtered);
    repeats = lnt_int_max(repeats, lnt_int_ceil_div(target / size, lnt_int_max(placed / size, 1)));
  }
  if (repeats > 1 && span_overflows)
    return LNT_FAIL(err, LNT_EOVERFLOW, "an offset of the complement overflows 64 bits");
  lnt_draft_merge(&draft, 0, target == 0 ? 0 : repeats, span, 0);
  lnt_draft_pack(&draft, 0);
  if (gap)
    *gap = first_hole;
  return lnt_draft_finish(out, &draft, err);
}

lnt_status lnt_complement(lnt_layout *out, const lnt_layout *layout, const lnt_tuple *target,
                          lnt_error *err) {
  lnt_tuple cosize;
  if (!target) {
    lnt_tuple_integer(&cosize, 0);
    LNT_TRY(lnt_layout_cosize(&cosize.value[0], layout, err));
    target = &cosize;
  }
  LNT_TRY(lnt_shape_check(target, err));
  return LNT_IN(lnt_complement_to(out, NULL, layout, target->value, target->leaves, err), err,
                "complement(%s, %s)", lnt_layout_brief(layout).text, lnt_tuple_brief(target).text);
}
