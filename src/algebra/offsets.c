/* Questions about the set of a layout's offsets: its range, and repeats in it. */
#include "algebra/offsets.h"

#include "algebra/sum.h"

/* Shell's sort, because qsort may allocate. */
void lnt_composed_list_sorted(int64_t *offsets, int64_t count, const lnt_composed *composed) {
  for (int64_t i = 0; i < count; i++)
    offsets[i] = lnt_composed_at(composed, i);
  for (int64_t gap = 1093; gap > 0; gap /= 3)
    for (int64_t i = gap; i < count; i++) {
      const int64_t offset = offsets[i];
      int64_t place = i;
      for (; place >= gap && offsets[place - gap] > offset; place -= gap)
        offsets[place] = offsets[place - gap];
      offsets[place] = offset;
    }
}

void lnt_composed_evaluate_stages(lnt_composed *out, const lnt_composed *composed) {
  lnt_composed_copy(out, composed);
  while (out->stages > 0 && out->stage[0].offset == 0) {
    const lnt_stage *stage = &out->stage[0];
    lnt_layout draft;
    draft.leaves = 0;
    if (stage->is_swizzle
            ? stage->swizzle.bits != 0
            : lnt_draft_composition(&draft, &stage->layout, &out->inner, NULL) != LNT_OK ||
                  lnt_draft_finish(&out->inner, &draft, NULL) != LNT_OK)
      return;
    out->stages--;
    for (int i = 0; i < out->stages; i++)
      out->stage[i] = out->stage[i + 1];
  }
}

bool lnt_stage_enclose(lnt_layout *box, lnt_wide *base, const lnt_composed *composed, int stage) {
  lnt_layout radix;
  lnt_layout_radix(&radix, &composed->stage[stage].layout);
  const lnt_bounds inputs = lnt_composed_bounds(composed, stage);
  int64_t first = inputs.lowest + composed->stage[stage].offset;
  int64_t last = inputs.highest + composed->stage[stage].offset;
  if (first < 0 || last == INT64_MAX)
    return false;
  box->leaves = 0;
  int64_t weight = 1;
  int leaf = 0;
  for (; leaf < radix.leaves - 1 && first / radix.extent[leaf] != last / radix.extent[leaf];
       leaf++) {
    lnt_draft_push(box, radix.extent[leaf], radix.stride[leaf], 0);
    first /= radix.extent[leaf];
    last /= radix.extent[leaf];
    weight *= radix.extent[leaf];
  }
  lnt_draft_push(box, last - first + 1, radix.stride[leaf], 0);
  lnt_draft_pack(box, 0);
  *base = lnt_part_at(&radix, lnt_layout_whole(&radix), first * weight);
  return lnt_draft_finish(box, box, NULL) == LNT_OK;
}

/* Moves a bound inwards until it is an offset, for stages that are all swizzles: they undo
 * themselves, so each candidate is one question about the inner layout. */
static bool tighten(int64_t *bound, int direction, const lnt_composed *composed) {
  lnt_sum inner;
  lnt_sum_start(&inner, 0);
  lnt_sum_add_layout(&inner, &composed->inner, 1);
  for (int budget = LNT_SEARCH_BUDGET; budget > 0; budget--, *bound += direction) {
    lnt_wide source = *bound;
    for (int i = composed->stages - 1; i >= 0 && lnt_int_fits(source); i--)
      source = (lnt_wide)lnt_swizzle_apply(composed->stage[i].swizzle, (int64_t)source) -
               composed->stage[i].offset;
    const lnt_answer found = lnt_int_fits(source) ? lnt_sum_holds(&inner, source, &budget) : LNT_NO;
    if (found != LNT_NO)
      return found == LNT_YES;
  }
  return false;
}

/* Returns whether both bounds are offsets. Those of an empty layout are 0 and -1. */
static bool find_range(lnt_bounds *out, const lnt_composed *original) {
  const bool is_empty = lnt_layout_size(&original->inner) == 0;
  if (is_empty || original->stages == 0) {
    *out = is_empty ? (lnt_bounds){0, -1} : lnt_layout_bounds(&original->inner);
    return true;
  }
  lnt_composed composed;
  lnt_composed_evaluate_stages(&composed, original);
  *out = lnt_composed_bounds(&composed, composed.stages);
  if (composed.stages == 0)
    return true;
  bool all_swizzles = true;
  for (int i = 0; i < composed.stages; i++)
    all_swizzles &= composed.stage[i].is_swizzle;
  if (all_swizzles) {
    const bool found_lowest = tighten(&out->lowest, 1, &composed);
    if (tighten(&out->highest, -1, &composed) && found_lowest)
      return true;
  }

  /* The first and last indices of a large layout often reach the bounds, which proves them. */
  lnt_filter_zeros(&composed.inner, &composed.inner);
  const int64_t size = lnt_layout_size(&composed.inner);
  int64_t low = INT64_MAX, high = INT64_MIN;
  for (int64_t i = 0; i < size; i++) {
    if (i == LNT_ENUMERATION_BUDGET)
      return false;
    const int64_t offset = lnt_composed_at(&composed, i % 2 == 0 ? i / 2 : size - 1 - i / 2);
    low = lnt_int_min(low, offset);
    high = lnt_int_max(high, offset);
    if (low == out->lowest && high == out->highest)
      break;
  }
  *out = (lnt_bounds){low, high};
  return true;
}

lnt_status lnt_composed_range(const lnt_composed *composed, int64_t *lowest, int64_t *highest,
                              lnt_error *err) {
  LNT_TRY(lnt_layout_need_offsets(&composed->inner, err));
  lnt_bounds bounds;
  (void)find_range(&bounds, composed);
  *lowest = bounds.lowest;
  *highest = bounds.highest;
  return LNT_OK;
}

lnt_status lnt_composed_cosize(int64_t *out, const lnt_composed *composed, lnt_error *err) {
  LNT_TRY(lnt_layout_need_offsets(&composed->inner, err));
  lnt_bounds bounds;
  if (!find_range(&bounds, composed))
    return LNT_FAIL(err, LNT_ELIMIT,
                    "the cosize of %s is undecided within the enumeration limit of %d offsets; its "
                    "range gives safe bounds",
                    lnt_composed_brief(composed).text, LNT_ENUMERATION_BUDGET);
  if (!lnt_int_fits((lnt_wide)bounds.highest - bounds.lowest + 1))
    return LNT_FAIL(err, LNT_EOVERFLOW, "the cosize of %s overflows 64 bits",
                    lnt_composed_brief(composed).text);
  *out = bounds.highest - bounds.lowest + 1;
  return LNT_OK;
}

/* Two indices share an offset if their digits' differences, times the strides, add up to 0. Take
 * the largest stride whose digit differs: the smaller ones on its axis must cancel it. */
static lnt_answer injective_along(const lnt_layout *layout, const int *order, lnt_basis basis) {
  lnt_answer injective = LNT_YES;
  int budget = LNT_SEARCH_BUDGET;
  lnt_wide reach = 0;
  for (int place = 0; place < layout->leaves; place++) {
    const int leaf = order[place];
    const int64_t last = layout->extent[leaf] - 1, stride = lnt_int_abs(layout->stride[leaf]);
    if (last == 0 || layout->basis[leaf] != basis)
      continue;
    if (stride <= reach) {
      lnt_sum differences;
      lnt_sum_start(&differences, 0);
      lnt_sum_add(&differences, stride, 1, last);
      for (const int *smaller = order; smaller < order + place; smaller++)
        if (layout->basis[*smaller] == basis)
          lnt_sum_add(&differences, layout->stride[*smaller], 1 - layout->extent[*smaller],
                      layout->extent[*smaller] - 1);
      const lnt_answer cancels = lnt_sum_holds(&differences, 0, &budget);
      if (cancels == LNT_YES)
        return LNT_NO;
      if (cancels == LNT_UNKNOWN)
        injective = LNT_UNKNOWN;
    }
    reach += (lnt_wide)last * stride;
  }
  return injective;
}

lnt_answer lnt_layout_injective(const lnt_layout *layout) {
  if (lnt_layout_size(layout) == 0)
    return LNT_YES;
  int order[LNT_MAX_LEAVES];
  lnt_layout_sort(order, layout);
  lnt_answer injective = LNT_YES;
  for (int axis = -1; axis < layout->axes && injective != LNT_NO; axis++) {
    const lnt_answer along = injective_along(layout, order, axis < 0 ? 0 : layout->axis[axis]);
    injective = along == LNT_YES ? injective : along;
  }
  return injective;
}

/* Whether every stage is known to keep apart the offsets that reach it. A swizzle always does. */
static bool stages_are_injective(const lnt_composed *composed) {
  for (int i = 0; i < composed->stages; i++) {
    lnt_layout box;
    lnt_wide base;
    if (!composed->stage[i].is_swizzle &&
        !(lnt_stage_enclose(&box, &base, composed, i) && lnt_layout_injective(&box) == LNT_YES))
      return false;
  }
  return true;
}

lnt_answer lnt_composed_injective(const lnt_composed *composed) {
  const int64_t size = lnt_layout_size(&composed->inner);
  const lnt_answer inner = lnt_layout_injective(&composed->inner);
  if (size == 0 || inner == LNT_NO || composed->inner.axes > 0 ||
      (inner == LNT_YES && stages_are_injective(composed)))
    return inner;
  lnt_composed evaluated;
  lnt_composed_evaluate_stages(&evaluated, composed);
  if (evaluated.stages < composed->stages)
    return lnt_composed_injective(&evaluated);

  int64_t offsets[LNT_LIST_LIMIT];
  const int64_t count = lnt_int_min(size, LNT_LIST_LIMIT);
  lnt_composed_list_sorted(offsets, count, composed);
  for (int64_t i = 1; i < count; i++)
    if (offsets[i] == offsets[i - 1])
      return LNT_NO;
  return count == size ? LNT_YES : LNT_UNKNOWN;
}

lnt_answer lnt_composed_contiguous(const lnt_composed *composed) {
  const int64_t size = lnt_layout_size(&composed->inner);
  if (lnt_layout_axes(&composed->inner) > 0)
    return LNT_NO;
  lnt_bounds bounds;
  const bool is_exact = find_range(&bounds, composed);
  if (bounds.lowest == 0 && bounds.highest == size - 1)
    return lnt_composed_injective(composed);
  return is_exact || bounds.lowest > 0 || bounds.highest < size - 1 ? LNT_NO : LNT_UNKNOWN;
}
