/* Whether two layouts, placed in memory, share a byte. */
#include "algebra/offsets.h"
#include "algebra/sum.h"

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
  bool is_exact = true;
  lnt_sum_start(set, 0);
  lnt_sum_add_layout(set, &composed->inner, 1);
  for (int i = 0; i < composed->stages; i++) {
    const lnt_stage *stage = &composed->stage[i];
    set->base += stage->offset;
    if (stage->is_swizzle && has_whole_blocks(set, stage->swizzle))
      continue;
    is_exact = false;
    lnt_layout box;
    lnt_wide base;
    if (stage->is_swizzle) {
      const int64_t field = (INT64_C(1) << stage->swizzle.bits) - 1;
      lnt_sum_add(set, INT64_C(1) << lnt_swizzle_target(stage->swizzle), -field, field);
    } else if (lnt_stage_enclose(&box, &base, composed, i)) {
      lnt_sum_start(set, base);
      lnt_sum_add_layout(set, &box, 1);
    } else {
      const lnt_bounds outputs = lnt_composed_bounds(composed, i + 1);
      lnt_sum_start(set, 0);
      lnt_sum_add(set, 1, outputs.lowest, outputs.highest);
    }
  }
  return is_exact;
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
  lnt_composed_evaluate_stages(&evaluated, t->layout);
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
        --budget < 0 ? LNT_UNKNOWN
                     : lnt_sum_holds(&bytes, address_of(walked, lnt_composed_at(walked->layout, i)),
                                     &budget);
    if (found != LNT_NO)
      return is_exact ? found : LNT_UNKNOWN;
  }
  return LNT_NO;
}

/* Lists the first elements of `listed`, and looks for those of `walked` among them. */
static lnt_answer overlap_by_listing(const tensor *listed, const tensor *walked) {
  int64_t offsets[LNT_LIST_LIMIT];
  const int64_t count = lnt_int_min(listed->size, LNT_LIST_LIMIT);
  const int64_t steps = lnt_int_min(walked->size, LNT_ENUMERATION_BUDGET);
  lnt_composed_list_sorted(offsets, count, listed->layout);
  for (int64_t i = 0; i < steps; i++) {
    const lnt_wide start = address_of(walked, lnt_composed_at(walked->layout, i));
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
  return address_of(a, lnt_composed_bounds(a->layout, a->layout->stages).highest) + a->bytes <=
         address_of(b, lnt_composed_bounds(b->layout, b->layout->stages).lowest);
}

bool lnt_composed_share_swizzles(const lnt_composed *a, const lnt_composed *b) {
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
  if (a_address == b_address && a_element_bytes == b_element_bytes &&
      lnt_composed_share_swizzles(a, b)) {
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
