/* Inverses, and the indices at which two layouts count up together. */
#include "algebra/internal.h"

/* A coalesced layout, with its leaves' order by |stride| and their weights. */
typedef struct sorted_layout {
  lnt_layout flat;
  int order[LNT_MAX_LEAVES];
  int64_t weight[LNT_MAX_LEAVES];
} sorted_layout;

static lnt_status sort_layout(sorted_layout *out, const lnt_layout *layout, lnt_error *err) {
  LNT_TRY(lnt_layout_need_offsets(layout, err));
  LNT_TRY(lnt_layout_coalesce(&out->flat, layout, err));
  lnt_layout_sort(out->order, &out->flat);
  lnt_part_weights(out->weight, lnt_layout_whole(&out->flat), out->flat.extent);
  return LNT_OK;
}

lnt_status lnt_right_inverse(lnt_layout *out, const lnt_layout *layout, lnt_error *err) {
  sorted_layout a;
  LNT_TRY(sort_layout(&a, layout, err));
  if (a.flat.extent[0] == 0)
    return lnt_draft_finish(out, &a.flat, err);
  lnt_layout draft;
  draft.leaves = 0;
  int64_t next = 1;
  for (int place = 0; place < a.flat.leaves; place++) {
    const int leaf = a.order[place];
    if (a.flat.stride[leaf] == next) {
      lnt_draft_merge(&draft, 0, a.flat.extent[leaf], a.weight[leaf], 0);
      next *= a.flat.extent[leaf];
    }
  }
  lnt_draft_pack(&draft, 0);
  return lnt_draft_finish(out, &draft, err);
}

static lnt_status enumerate_left_inverse(const lnt_layout *inverse, const lnt_layout *a,
                                         lnt_error *err) {
  lnt_layout distinct;
  lnt_filter_zeros(&distinct, a);
  const int64_t size = lnt_layout_size(a), count = lnt_layout_size(&distinct);
  for (int64_t i = 0; i < count; i++) {
    if (i == LNT_ENUMERATION_BUDGET)
      return LNT_FAIL(err, LNT_ELIMIT, "undecided within the enumeration limit of %d offsets",
                      LNT_ENUMERATION_BUDGET);
    const int64_t offset = lnt_layout_at(&distinct, i);
    const lnt_wide index = lnt_part_at(inverse, lnt_layout_whole(inverse), offset);
    if (index < 0 || index >= size || lnt_layout_at(a, (int64_t)index) != offset)
      return LNT_FAIL(err, LNT_EDIVIDE,
                      "its leaves overlap or differ in sign, so the candidate %s does not find the "
                      "offset %" PRId64,
                      lnt_layout_brief(inverse).text, offset);
  }
  return LNT_OK;
}

/* Each leaf's digit is read off an offset between its own stride and the next larger one. That is
 * exact if the strides share a sign and no leaf reaches the next stride. */
static lnt_status left_inverse(lnt_layout *out, const lnt_layout *layout, lnt_error *err) {
  sorted_layout a;
  LNT_TRY(sort_layout(&a, layout, err));
  const int largest = a.order[a.flat.leaves - 1];
  lnt_layout draft;
  draft.leaves = 0;
  bool is_exact = true;
  int64_t stride = 1, extent = 1, weight = 0;
  for (int place = 0; place < a.flat.leaves; place++) {
    const int leaf = a.order[place];
    const int64_t next = lnt_int_abs(a.flat.stride[leaf]);
    if (next == 0)
      continue;
    if (next % stride != 0)
      return LNT_FAIL(err, LNT_EDIVIDE,
                      "the stride %" PRId64 " does not divide the next larger one, %" PRId64,
                      stride, next);
    is_exact &=
        next / stride >= extent && (a.flat.stride[leaf] < 0) == (a.flat.stride[largest] < 0);
    lnt_draft_merge(&draft, 0, next / stride, weight, 0);
    stride = next;
    extent = a.flat.extent[leaf];
    weight = a.flat.stride[leaf] < 0 ? -a.weight[leaf] : a.weight[leaf];
  }
  lnt_draft_merge(&draft, 0, a.flat.extent[largest], weight, 0);
  lnt_draft_pack(&draft, 0);
  LNT_TRY(lnt_draft_finish(&draft, &draft, err));
  if (!is_exact)
    LNT_TRY(enumerate_left_inverse(&draft, &a.flat, err));
  lnt_layout_copy(out, &draft);
  return LNT_OK;
}

lnt_status lnt_left_inverse(lnt_layout *out, const lnt_layout *layout, lnt_error *err) {
  return LNT_IN(left_inverse(out, layout, err), err, "left_inverse(%s)",
                lnt_layout_brief(layout).text);
}

/* How many multiples of `step`, up to `most` and counting 0, fit in the room that each digit of
 * the layout has left. Takes that room. */
static int64_t take_room(int64_t *room, const lnt_layout *flat, int64_t step, int64_t most) {
  int64_t digits[LNT_MAX_LEAVES];
  for (int leaf = 0; leaf < flat->leaves; leaf++) {
    digits[leaf] = leaf == flat->leaves - 1 ? step : step % flat->extent[leaf];
    step /= flat->extent[leaf];
    if (digits[leaf] != 0)
      most = lnt_int_min(most, room[leaf] / digits[leaf] + 1);
  }
  for (int leaf = 0; leaf < flat->leaves; leaf++)
    room[leaf] -= (most - 1) * digits[leaf];
  return most;
}

/* Follows b's right inverse for as long as a counts up along it without a carry. */
lnt_status lnt_max_common_layout(lnt_layout *out, const lnt_layout *a, const lnt_layout *b,
                                 lnt_error *err) {
  lnt_layout flat, inverse, draft;
  LNT_TRY(lnt_layout_need_offsets(a, err));
  LNT_TRY(lnt_layout_coalesce(&flat, a, err));
  LNT_TRY(lnt_right_inverse(&inverse, b, err));
  if (flat.extent[0] == 0 || inverse.extent[0] == 0)
    return lnt_draft_finish(out, flat.extent[0] == 0 ? &flat : &inverse, err);
  int64_t room[LNT_MAX_LEAVES], common = 1;
  for (int leaf = 0; leaf < flat.leaves; leaf++)
    room[leaf] = flat.extent[leaf] - 1;
  draft.leaves = 0;
  for (int leaf = 0; leaf < inverse.leaves; leaf++) {
    const int64_t step = inverse.stride[leaf];
    if (lnt_part_at(&flat, lnt_layout_whole(&flat), step) != common)
      break;
    const int64_t count = take_room(room, &flat, step, inverse.extent[leaf]);
    lnt_draft_merge(&draft, 0, count, step, 0);
    common *= count;
    if (count < inverse.extent[leaf])
      break;
  }
  lnt_draft_pack(&draft, 0);
  return lnt_draft_finish(out, &draft, err);
}

lnt_status lnt_max_common_vector(int64_t *out, const lnt_layout *a, const lnt_layout *b,
                                 lnt_error *err) {
  lnt_layout common;
  LNT_TRY(lnt_max_common_layout(&common, a, b, err));
  *out = lnt_layout_size(&common);
  return LNT_OK;
}
