/* Questions about the set of a layout's offsets: its range, repeats in it, and overlap. */
#include "algebra/internal.h"
#include "algebra/sum.h"

/* The most offsets that are listed on the stack when stages defeat reasoning about modes. */
enum { LIST_LIMIT = 4096 };

static int64_t offset_at(const lnt_composed *composed, int64_t index) {
  return lnt_composed_outer(composed, lnt_layout_at(&composed->inner, index));
}

static void sift_down(int64_t *heap, int64_t count, int64_t parent) {
  for (int64_t child; (child = 2 * parent + 1) < count; parent = child) {
    child += child + 1 < count && heap[child + 1] > heap[child];
    if (heap[parent] >= heap[child])
      return;
    const int64_t larger = heap[child];
    heap[child] = heap[parent];
    heap[parent] = larger;
  }
}

/* A heapsort, because qsort may allocate. */
static void list_sorted(int64_t *offsets, int64_t count, const lnt_composed *composed) {
  for (int64_t i = 0; i < count; i++)
    offsets[i] = offset_at(composed, i);
  for (int64_t i = count / 2 - 1; i >= 0; i--)
    sift_down(offsets, count, i);
  while (--count > 0) {
    const int64_t largest = offsets[0];
    offsets[0] = offsets[count];
    offsets[count] = largest;
    sift_down(offsets, count, 0);
  }
}

/* The same offsets with as few stages as composition can leave. */
static void evaluate_stages(lnt_composed *out, const lnt_composed *composed) {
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

/* The indices first..last of a layout, widened to whole steps of the highest leaf in which they
 * differ: a layout `box` and the offset `base` at which it starts. */
static bool enclose_indices(lnt_layout *box, lnt_wide *base, const lnt_layout *layout,
                            int64_t first, int64_t last) {
  lnt_layout radix;
  lnt_layout_radix(&radix, layout);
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

/* Whether a set is made of whole aligned blocks, which a swizzle maps onto themselves. */
static bool has_whole_blocks(const lnt_sum *set, lnt_swizzle swizzle) {
  const int64_t block = INT64_C(1) << (lnt_swizzle_target(swizzle) + swizzle.bits);
  bool whole = set->terms > 0 && set->base % block == 0 && set->term[0].step == 1 &&
               (set->term[0].most + 1) % block == 0;
  for (int i = 1; whole && i < set->terms; i++)
    whole = set->term[i].step % block == 0;
  return whole || swizzle.bits == 0;
}

/* A set that holds all offsets of a layout that is not empty. Returns whether it holds no others.
 */
static bool enclose(lnt_sum *set, const lnt_composed *composed) {
  int64_t lowest, highest;
  bool is_exact = true;
  lnt_layout_bounds(&composed->inner, &lowest, &highest);
  lnt_sum_start(set, 0);
  lnt_sum_add_layout(set, &composed->inner, 1);
  for (int i = 0; i < composed->stages; i++) {
    const lnt_stage *stage = &composed->stage[i];
    const int64_t first = lowest + stage->offset, last = highest + stage->offset;
    (void)lnt_stage_bounds(stage, &lowest, &highest, NULL); /* It passed when the value was made. */
    set->base += stage->offset;
    if (stage->is_swizzle && has_whole_blocks(set, stage->swizzle))
      continue;
    is_exact = false;
    lnt_layout box;
    lnt_wide base;
    if (stage->is_swizzle) {
      const int64_t field = (INT64_C(1) << stage->swizzle.bits) - 1;
      lnt_sum_add(set, INT64_C(1) << lnt_swizzle_target(stage->swizzle), -field, field);
    } else if (enclose_indices(&box, &base, &stage->layout, first, last)) {
      lnt_sum_start(set, base);
      lnt_sum_add_layout(set, &box, 1);
    } else {
      lnt_sum_start(set, 0);
      lnt_sum_add(set, 1, lowest, highest);
    }
  }
  return is_exact;
}

static void quick_bounds(const lnt_composed *composed, int64_t *lowest, int64_t *highest) {
  lnt_layout_bounds(&composed->inner, lowest, highest);
  for (int i = 0; i < composed->stages; i++)
    (void)lnt_stage_bounds(&composed->stage[i], lowest, highest, NULL);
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

/* Bounds for a layout that is not empty. Returns whether both are offsets. */
static bool find_range(const lnt_composed *original, int64_t *lowest, int64_t *highest) {
  lnt_composed composed;
  evaluate_stages(&composed, original);
  quick_bounds(&composed, lowest, highest);
  if (composed.stages == 0)
    return true;
  bool all_swizzles = true;
  for (int i = 0; i < composed.stages; i++)
    all_swizzles &= composed.stage[i].is_swizzle;
  if (all_swizzles) {
    const bool found_lowest = tighten(lowest, 1, &composed);
    if (tighten(highest, -1, &composed) && found_lowest)
      return true;
  }

  /* The first and last indices of a large layout often reach the bounds, which proves them. */
  lnt_filter_zeros(&composed.inner, &composed.inner);
  const int64_t size = lnt_layout_size(&composed.inner);
  int64_t low = INT64_MAX, high = INT64_MIN;
  for (int64_t i = 0; i < size; i++) {
    if (i == LNT_ENUMERATION_BUDGET)
      return false;
    const int64_t offset = offset_at(&composed, i % 2 == 0 ? i / 2 : size - 1 - i / 2);
    low = lnt_int_min(low, offset);
    high = lnt_int_max(high, offset);
    if (low == *lowest && high == *highest)
      break;
  }
  *lowest = low;
  *highest = high;
  return true;
}

lnt_status lnt_composed_range(const lnt_composed *composed, int64_t *lowest, int64_t *highest,
                              lnt_error *err) {
  LNT_TRY(lnt_layout_need_offsets(&composed->inner, err));
  if (lnt_layout_size(&composed->inner) == 0) {
    *lowest = 0;
    *highest = -1;
  } else {
    (void)find_range(composed, lowest, highest);
  }
  return LNT_OK;
}

lnt_status lnt_composed_cosize(int64_t *out, const lnt_composed *composed, lnt_error *err) {
  if (composed->stages == 0 || lnt_layout_size(&composed->inner) == 0)
    return lnt_layout_cosize(out, &composed->inner, err);
  int64_t lowest, highest;
  if (!find_range(composed, &lowest, &highest))
    return LNT_FAIL(err, LNT_ELIMIT,
                    "the cosize of %s is undecided within the enumeration limit of %d offsets; its "
                    "range gives safe bounds",
                    lnt_composed_brief(composed).text, LNT_ENUMERATION_BUDGET);
  if (!lnt_int_fits((lnt_wide)highest - lowest + 1))
    return LNT_FAIL(err, LNT_EOVERFLOW, "the cosize of %s overflows 64 bits",
                    lnt_composed_brief(composed).text);
  *out = highest - lowest + 1;
  return LNT_OK;
}

/* Two indices share an offset if their digits' differences, times the strides, add up to 0. Take
 * the largest stride whose digit differs: the smaller ones on its axis must cancel it. */
static lnt_answer injective_along(const lnt_layout *layout, const int *order, int basis) {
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
  for (int basis = lnt_layout_axes(layout); basis >= 0 && injective != LNT_NO; basis--) {
    const lnt_answer along = injective_along(layout, order, basis);
    injective = along == LNT_YES ? injective : along;
  }
  return injective;
}

/* Whether every stage is known to keep apart the offsets that reach it. A swizzle always does. */
static bool stages_are_injective(const lnt_composed *composed) {
  int64_t lowest, highest;
  lnt_layout_bounds(&composed->inner, &lowest, &highest);
  for (int i = 0; i < composed->stages; i++) {
    const lnt_stage *stage = &composed->stage[i];
    lnt_layout box;
    lnt_wide base;
    if (!stage->is_swizzle && !(enclose_indices(&box, &base, &stage->layout, lowest + stage->offset,
                                                highest + stage->offset) &&
                                lnt_layout_injective(&box) == LNT_YES))
      return false;
    (void)lnt_stage_bounds(stage, &lowest, &highest, NULL);
  }
  return true;
}

lnt_answer lnt_composed_injective(const lnt_composed *composed) {
  const int64_t size = lnt_layout_size(&composed->inner);
  const lnt_answer inner = lnt_layout_injective(&composed->inner);
  if (size == 0 || inner == LNT_NO || (inner == LNT_YES && stages_are_injective(composed)))
    return inner;
  lnt_composed evaluated;
  evaluate_stages(&evaluated, composed);
  if (evaluated.stages < composed->stages)
    return lnt_composed_injective(&evaluated);

  int64_t offsets[LIST_LIMIT];
  const int64_t count = lnt_int_min(size, LIST_LIMIT);
  list_sorted(offsets, count, composed);
  for (int64_t i = 1; i < count; i++)
    if (offsets[i] == offsets[i - 1])
      return LNT_NO;
  return count == size ? LNT_YES : LNT_UNKNOWN;
}

lnt_answer lnt_composed_contiguous(const lnt_composed *composed) {
  const int64_t size = lnt_layout_size(&composed->inner);
  if (lnt_layout_axes(&composed->inner) > 0)
    return LNT_NO;
  if (size == 0)
    return LNT_YES;
  int64_t lowest, highest;
  const bool is_exact = find_range(composed, &lowest, &highest);
  if (lowest == 0 && highest == size - 1)
    return lnt_composed_injective(composed);
  return is_exact || lowest > 0 || highest < size - 1 ? LNT_NO : LNT_UNKNOWN;
}

typedef struct tensor {
  const lnt_composed *layout;
  int64_t size, address, bytes;
} tensor;

static lnt_wide address_of(const tensor *t, int64_t offset) {
  return t->address + (lnt_wide)offset * t->bytes;
}

/* Adds sign * the address of any byte of the tensor. Returns whether it adds no others. */
static bool add_bytes(lnt_sum *sum, const tensor *t, int sign) {
  lnt_composed evaluated;
  lnt_sum offsets;
  evaluate_stages(&evaluated, t->layout);
  const bool is_exact = enclose(&offsets, &evaluated);
  sum->base += sign * (t->address + offsets.base * t->bytes);
  lnt_sum_add(sum, sign, 0, t->bytes - 1);
  for (int i = 0; i < offsets.terms; i++)
    lnt_sum_add(sum, sign * offsets.term[i].step * t->bytes, 0, offsets.term[i].most);
  return is_exact;
}

/* Looks for each element of `walked` among the bytes that the other tensor may have. */
static lnt_answer overlap_by_walking(const tensor *walked, const tensor *other) {
  lnt_sum bytes;
  lnt_sum_start(&bytes, 0);
  const bool is_exact = add_bytes(&bytes, other, 1);
  lnt_sum_add(&bytes, -1, 0, walked->bytes - 1);
  int budget = LNT_ENUMERATION_BUDGET;
  for (int64_t i = 0; i < walked->size; i++) {
    const lnt_answer found =
        --budget < 0
            ? LNT_UNKNOWN
            : lnt_sum_holds(&bytes, address_of(walked, offset_at(walked->layout, i)), &budget);
    if (found != LNT_NO)
      return is_exact ? found : LNT_UNKNOWN;
  }
  return LNT_NO;
}

/* Lists the first elements of `listed`, and looks for those of `walked` among them. */
static lnt_answer overlap_by_listing(const tensor *listed, const tensor *walked) {
  int64_t offsets[LIST_LIMIT];
  const int64_t count = lnt_int_min(listed->size, LIST_LIMIT);
  const int64_t steps = lnt_int_min(walked->size, LNT_ENUMERATION_BUDGET);
  list_sorted(offsets, count, listed->layout);
  for (int64_t i = 0; i < steps; i++) {
    const lnt_wide start = address_of(walked, offset_at(walked->layout, i));
    int64_t first = 0; /* Becomes the first listed element that ends after `start`. */
    for (int64_t end = count; first < end;) {
      const int64_t middle = (first + end) / 2;
      if (address_of(listed, offsets[middle]) + listed->bytes > start)
        end = middle;
      else
        first = middle + 1;
    }
    if (first < count && address_of(listed, offsets[first]) < start + walked->bytes)
      return LNT_YES;
  }
  return count == listed->size && steps == walked->size ? LNT_NO : LNT_UNKNOWN;
}

static bool ends_before(const tensor *a, const tensor *b) {
  int64_t a_lowest, a_highest, b_lowest, b_highest;
  quick_bounds(a->layout, &a_lowest, &a_highest);
  quick_bounds(b->layout, &b_lowest, &b_highest);
  return address_of(a, a_highest) + a->bytes <= address_of(b, b_lowest);
}

/* Whether both are pieces of one swizzled layout: the same swizzles, but for the first offset. */
static bool share_swizzles(const lnt_composed *a, const lnt_composed *b) {
  bool shared = a->stages > 0 && a->stages == b->stages;
  for (int i = 0; shared && i < a->stages; i++) {
    const lnt_stage *s = &a->stage[i], *t = &b->stage[i];
    shared = s->is_swizzle && t->is_swizzle && lnt_swizzle_equal(s->swizzle, t->swizzle) &&
             (i == 0 || s->offset == t->offset);
  }
  return shared;
}

lnt_answer lnt_overlap(const lnt_composed *a, int64_t a_address, int a_element_bytes,
                       const lnt_composed *b, int64_t b_address, int b_element_bytes) {
  const tensor first = {a, lnt_layout_size(&a->inner), a_address, a_element_bytes};
  const tensor second = {b, lnt_layout_size(&b->inner), b_address, b_element_bytes};
  if (first.size == 0 || second.size == 0 || first.bytes < 1 || second.bytes < 1 ||
      ends_before(&first, &second) || ends_before(&second, &first))
    return LNT_NO;

  lnt_sum differences;
  int budget = LNT_SEARCH_BUDGET;
  if (a_address == b_address && a_element_bytes == b_element_bytes && share_swizzles(a, b)) {
    lnt_sum_start(&differences, (lnt_wide)a->stage[0].offset - b->stage[0].offset);
    lnt_sum_add_layout(&differences, &a->inner, 1);
    lnt_sum_add_layout(&differences, &b->inner, -1);
    return lnt_sum_holds(&differences, 0, &budget);
  }
  lnt_sum_start(&differences, 0);
  bool is_exact = add_bytes(&differences, &first, 1);
  is_exact &= add_bytes(&differences, &second, -1);
  lnt_answer shared = lnt_sum_holds(&differences, 0, &budget);
  if (shared == LNT_NO || (shared == LNT_YES && is_exact))
    return shared;

  const tensor *small = first.size <= second.size ? &first : &second;
  const tensor *large = small == &first ? &second : &first;
  shared = overlap_by_walking(small, large);
  return shared == LNT_UNKNOWN ? overlap_by_listing(small, large) : shared;
}
