/* Tuples, and arithmetic on shapes. */
#include "algebra/internal.h"

#include <string.h>

void lnt_tuple_integer(lnt_tuple *out, int64_t value) {
  out->leaves = 0;
  lnt_tuple_push(out, value, false);
}

lnt_status lnt_tuple_flat(lnt_tuple *out, int count, const int64_t *values, lnt_error *err) {
  if (count < 1)
    return LNT_FAIL(err, LNT_EINVALID, "a tuple needs at least one entry");
  lnt_tuple draft;
  draft.leaves = 0;
  for (int i = 0; i < count && i <= LNT_MAX_LEAVES; i++)
    lnt_tuple_push(&draft, values[i], false);
  lnt_nesting_wrap(&draft.nesting, 0, draft.leaves);
  return lnt_tuple_finish(out, &draft, err);
}

lnt_status lnt_tuple_concat(lnt_tuple *out, const lnt_tuple *const *modes, int count,
                            lnt_error *err) {
  if (count < 1)
    return LNT_FAIL(err, LNT_EINVALID, "a tuple needs at least one entry");
  lnt_tuple draft;
  draft.leaves = 0;
  for (int i = 0; i < count; i++)
    lnt_tuple_add_part(&draft, modes[i], lnt_tuple_whole(modes[i]));
  lnt_nesting_wrap(&draft.nesting, 0, draft.leaves);
  return lnt_tuple_finish(out, &draft, err);
}

void lnt_tuple_flatten(lnt_tuple *out, const lnt_tuple *tuple) {
  *out = *tuple;
  if (lnt_part_is_tuple(lnt_tuple_whole(out))) {
    memset(&out->nesting, 0, sizeof out->nesting);
    lnt_nesting_wrap(&out->nesting, 0, out->leaves);
  }
}

lnt_status lnt_tuple_unflatten(lnt_tuple *out, const lnt_tuple *flat, const lnt_tuple *profile,
                               lnt_error *err) {
  if (lnt_tuple_depth(flat) > 1 || flat->leaves != profile->leaves)
    return LNT_FAIL(err, LNT_EMISMATCH,
                    "unflatten: %s must be flat, with an entry for each of the %d leaves of %s",
                    lnt_tuple_brief(flat).text, profile->leaves, lnt_tuple_brief(profile).text);
  lnt_tuple nested = *flat;
  nested.nesting = profile->nesting;
  *out = nested;
  return LNT_OK;
}

lnt_status lnt_shape_check(const lnt_tuple *shape, lnt_error *err) {
  int64_t size = 1;
  for (int leaf = 0; leaf < shape->leaves; leaf++) {
    if (shape->is_free[leaf] || shape->value[leaf] < 0)
      return LNT_FAIL(err, LNT_EINVALID, "mode %d of the shape %s has %s",
                      lnt_part_mode_of(lnt_tuple_whole(shape), leaf), lnt_tuple_brief(shape).text,
                      shape->is_free[leaf] ? "a `_` for an extent" : "a negative extent");
    if (__builtin_mul_overflow(size, lnt_int_max(shape->value[leaf], 1), &size))
      return LNT_FAIL(err, LNT_EOVERFLOW, "the size of the shape %s overflows 64 bits",
                      lnt_tuple_brief(shape).text);
  }
  return LNT_OK;
}

lnt_status lnt_tuple_size(int64_t *out, const lnt_tuple *shape, lnt_error *err) {
  LNT_TRY(lnt_shape_check(shape, err));
  *out = lnt_part_size(lnt_tuple_whole(shape), shape->value);
  return LNT_OK;
}

lnt_status lnt_product_each(lnt_tuple *out, const lnt_tuple *shape, lnt_error *err) {
  LNT_TRY(lnt_shape_check(shape, err));
  lnt_modes modes;
  lnt_part_modes(&modes, lnt_tuple_whole(shape));
  int64_t sizes[LNT_MAX_LEAVES];
  for (int mode = 0; mode < modes.count; mode++)
    sizes[mode] = lnt_part_size(modes.at[mode], shape->value);
  return lnt_tuple_flat(out, modes.count, sizes, err);
}

int lnt_tuple_rank(const lnt_tuple *tuple) { return lnt_part_rank(lnt_tuple_whole(tuple)); }
int lnt_tuple_depth(const lnt_tuple *tuple) { return lnt_part_depth(lnt_tuple_whole(tuple)); }

bool lnt_tuple_equal(const lnt_tuple *a, const lnt_tuple *b) {
  if (!lnt_congruent(a, b))
    return false;
  for (int leaf = 0; leaf < a->leaves; leaf++)
    if (a->value[leaf] != b->value[leaf] || a->is_free[leaf] != b->is_free[leaf])
      return false;
  return true;
}

int lnt_tuple_leaves(int64_t *values, int capacity, const lnt_tuple *tuple) {
  for (int leaf = 0; leaf < tuple->leaves && leaf < capacity; leaf++)
    values[leaf] = tuple->value[leaf];
  return tuple->leaves;
}

bool lnt_congruent(const lnt_tuple *a, const lnt_tuple *b) {
  return a->leaves == b->leaves && lnt_nesting_equal(&a->nesting, &b->nesting, a->leaves);
}

bool lnt_weakly_congruent(const lnt_tuple *a, const lnt_tuple *b) {
  lnt_modes faced;
  return lnt_part_face(&faced, lnt_tuple_whole(a), lnt_tuple_whole(b));
}

/* Whether `holds` for each integer of a and the size of the part of b that faces it. */
static lnt_status compare_sizes(bool *out, const lnt_tuple *a, const lnt_tuple *b,
                                bool (*holds)(int64_t, int64_t), lnt_error *err) {
  LNT_TRY(lnt_shape_check(a, err));
  LNT_TRY(lnt_shape_check(b, err));
  lnt_modes faced;
  *out = lnt_part_face(&faced, lnt_tuple_whole(a), lnt_tuple_whole(b));
  for (int leaf = 0; *out && leaf < a->leaves; leaf++)
    *out = holds(a->value[leaf], lnt_part_size(faced.at[leaf], b->value));
  return LNT_OK;
}

static bool equals(int64_t a, int64_t b) { return a == b; }
static bool is_multiple(int64_t a, int64_t b) { return lnt_int_divides(b, a); }

lnt_status lnt_compatible(bool *out, const lnt_tuple *a, const lnt_tuple *b, lnt_error *err) {
  return compare_sizes(out, a, b, equals, err);
}

lnt_status lnt_weakly_compatible(bool *out, const lnt_tuple *a, const lnt_tuple *b,
                                 lnt_error *err) {
  return compare_sizes(out, a, b, lnt_int_divides, err);
}

lnt_status lnt_softly_compatible(bool *out, const lnt_tuple *a, const lnt_tuple *b,
                                 lnt_error *err) {
  return compare_sizes(out, a, b, is_multiple, err);
}

/* Divides one extent, and leaves in *divisor what remains for the extents after it. */
static int64_t divide_extent(int64_t extent, int64_t *divisor) {
  const int64_t quotient = lnt_int_ceil_div(extent, *divisor);
  *divisor = lnt_int_ceil_div(*divisor, lnt_int_max(extent, 1));
  return quotient;
}

int64_t lnt_ceil_div_size(const int64_t *extents, int count, int64_t divisor) {
  int64_t size = 1;
  for (int i = 0; i < count; i++)
    size *= divide_extent(extents[i], &divisor);
  return size;
}

/* Divides a part of `quotient`, in place, by a part of b. */
static lnt_status divide_part(lnt_tuple *quotient, lnt_part part, const lnt_tuple *b, lnt_part by,
                              bool exactly, lnt_error *err) {
  if (lnt_part_is_tuple(part) && lnt_part_is_tuple(by)) {
    lnt_modes parts, divisors;
    lnt_part_modes(&parts, part);
    lnt_part_modes(&divisors, by);
    if (divisors.count > parts.count || (exactly && divisors.count != parts.count))
      return LNT_FAIL(err, LNT_EMISMATCH, "a tuple of %d entries faces a divisor of %d",
                      parts.count, divisors.count);
    for (int mode = 0; mode < divisors.count; mode++)
      LNT_TRY(divide_part(quotient, parts.at[mode], b, divisors.at[mode], exactly, err));
    return LNT_OK;
  }
  int64_t divisor = lnt_part_size(by, b->value);
  if (divisor == 0)
    return LNT_FAIL(err, LNT_EINVALID, "the divisor has size 0");
  for (int leaf = part.first; leaf < part.end; leaf++) {
    const int64_t extent = quotient->value[leaf];
    if (exactly && extent % divisor != 0 && !lnt_int_divides(extent, divisor))
      return LNT_FAIL(err, LNT_EDIVIDE,
                      "in mode %d, neither of %" PRId64 " and %" PRId64 " divides the other",
                      lnt_part_mode_of(lnt_tuple_whole(quotient), leaf), extent, divisor);
    quotient->value[leaf] = divide_extent(extent, &divisor);
  }
  return LNT_OK;
}

static lnt_status divide_shape(lnt_tuple *out, const lnt_tuple *a, const lnt_tuple *b, bool exactly,
                               lnt_error *err) {
  int64_t size, divisor;
  LNT_TRY(lnt_tuple_size(&size, a, err));
  LNT_TRY(lnt_tuple_size(&divisor, b, err));
  lnt_tuple quotient = *a;
  const lnt_part whole = lnt_tuple_whole(&quotient);
  LNT_TRY(divide_part(&quotient, whole, b, lnt_tuple_whole(b), exactly, err));
  if ((lnt_wide)lnt_part_size(whole, quotient.value) * divisor < size)
    return LNT_FAIL(err, LNT_EDIVIDE,
                    "dividing extent by extent gives %s, too few to cover %" PRId64
                    " elements; divide the size instead",
                    lnt_tuple_brief(&quotient).text, size);
  *out = quotient;
  return LNT_OK;
}

lnt_status lnt_ceil_div(lnt_tuple *out, const lnt_tuple *a, const lnt_tuple *b, lnt_error *err) {
  return LNT_IN(divide_shape(out, a, b, false, err), err, "ceil_div(%s, %s)",
                lnt_tuple_brief(a).text, lnt_tuple_brief(b).text);
}

lnt_status lnt_shape_div(lnt_tuple *out, const lnt_tuple *a, const lnt_tuple *b, lnt_error *err) {
  return LNT_IN(divide_shape(out, a, b, true, err), err, "shape_div(%s, %s)",
                lnt_tuple_brief(a).text, lnt_tuple_brief(b).text);
}

/* Rounds a part of `rounded` up, in place, to multiples of a part of b. */
static lnt_status round_part(lnt_tuple *rounded, lnt_part part, const lnt_tuple *b, lnt_part by,
                             lnt_error *err) {
  lnt_modes parts, multiples;
  lnt_part_modes(&parts, part);
  lnt_part_modes(&multiples, by);
  if (lnt_part_is_tuple(part) != lnt_part_is_tuple(by) || multiples.count > parts.count)
    return LNT_FAIL(err, LNT_EMISMATCH,
                    "an integer must face an integer, and a tuple one that is no longer");
  if (lnt_part_is_tuple(part)) {
    for (int mode = 0; mode < multiples.count; mode++)
      LNT_TRY(round_part(rounded, parts.at[mode], b, multiples.at[mode], err));
    return LNT_OK;
  }
  int64_t *value = &rounded->value[part.first];
  const int64_t step = b->value[by.first];
  if (rounded->is_free[part.first] || *value < 0 || step < 1)
    return LNT_FAIL(err, LNT_EINVALID,
                    "it rounds integers from 0 up to multiples of positive ones");
  if (__builtin_mul_overflow(lnt_int_ceil_div(*value, step), step, value))
    return LNT_FAIL(err, LNT_EOVERFLOW, "the result overflows 64 bits");
  return LNT_OK;
}

lnt_status lnt_round_up(lnt_tuple *out, const lnt_tuple *a, const lnt_tuple *b, lnt_error *err) {
  lnt_tuple rounded = *a;
  LNT_TRY_IN(round_part(&rounded, lnt_tuple_whole(a), b, lnt_tuple_whole(b), err), err,
             "round_up(%s, %s)", lnt_tuple_brief(a).text, lnt_tuple_brief(b).text);
  *out = rounded;
  return LNT_OK;
}

/* An extent of 0 counts as 1, so that the other modes of an empty shape keep distinct offsets. */
static lnt_status compact(lnt_tuple *out, const lnt_tuple *shape, int64_t step, bool from_left,
                          lnt_error *err) {
  LNT_TRY(lnt_shape_check(shape, err));
  lnt_tuple stride = *shape;
  int64_t weight = 1;
  for (int i = 0; i < shape->leaves; i++) {
    const int leaf = from_left ? i : shape->leaves - 1 - i;
    const lnt_wide value = shape->value[leaf] == 1 ? 0 : (lnt_wide)weight * step;
    if (!lnt_int_fits(value))
      return LNT_FAIL(err, LNT_EOVERFLOW,
                      "a stride of the shape %s in steps of %" PRId64 " overflows 64 bits",
                      lnt_tuple_brief(shape).text, step);
    stride.value[leaf] = (int64_t)value;
    weight *= lnt_int_max(shape->value[leaf], 1);
  }
  *out = stride;
  return LNT_OK;
}

lnt_status lnt_compact_col_major(lnt_tuple *out, const lnt_tuple *shape, int64_t step,
                                 lnt_error *err) {
  return compact(out, shape, step, true, err);
}

lnt_status lnt_compact_row_major(lnt_tuple *out, const lnt_tuple *shape, int64_t step,
                                 lnt_error *err) {
  return compact(out, shape, step, false, err);
}
