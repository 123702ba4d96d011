/* Contractions from lists of indices and strides, with mirrored indices and zero padding. */
#include "problem/contraction.h"
#include "support/error.h"
#include "support/integer.h"

#include <stdio.h>

static const char LETTERS[] = "ijklmnopqrstuvwxyzabcdefghIJKLMNOPQRSTUVWXYZABCDEFGH";

enum { MOST_INDICES = sizeof LETTERS - 1, MOST_TRIALS = 1 << 22 };

/* Where an operand has an index, or -1. */
static int mode_of(const lnt_strided_operand *operand, int index) {
  for (int mode = 0; mode < operand->rank; mode++)
    if (operand->indices[mode] == index)
      return mode;
  return -1;
}

static lnt_status check_pads(const lnt_strided_operand *operand, const char *name, lnt_error *err) {
  if (operand->pad_count < 0 || operand->pad_count > LNT_MAX_PADS)
    return LNT_FAIL(err, LNT_ELIMIT, "%s has %d pads: the limit is %d", name, operand->pad_count,
                    LNT_MAX_PADS);
  uint64_t used = 0;
  for (int i = 0; i < 2 * operand->pad_count; i++) {
    const int index = i % 2 ? operand->pads[i / 2].summation : operand->pads[i / 2].anchor;
    if (mode_of(operand, index) < 0 || used >> index & 1)
      return LNT_FAIL(err, LNT_EINVALID, "a pad of %s uses index %d, which %s", name, index,
                      mode_of(operand, index) < 0 ? "it lacks" : "is padded already");
    used |= UINT64_C(1) << index;
  }
  for (int mode = 0; operand->pad_count > 0 && mode < operand->rank; mode++)
    if (operand->strides[mode] < 0)
      return LNT_FAIL(err, LNT_EINVALID, "%s is padded, so its strides must not be negative", name);
  return LNT_OK;
}

static lnt_status check_indices(const lnt_strided_operand operands[4], int role, int index_count,
                                lnt_error *err) {
  const lnt_strided_operand *operand = &operands[role];
  const char *name = lnt_operand_names[role];
  if (operand->rank < 0 || operand->rank > index_count)
    return LNT_FAIL(err, LNT_EINVALID, "%s has rank %d, but there are %d indices", name,
                    operand->rank, index_count);
  for (int mode = 0; mode < operand->rank; mode++) {
    const int index = operand->indices[mode];
    if (index < 0 || index >= index_count || mode_of(operand, index) != mode)
      return LNT_FAIL(err, LNT_EINVALID, "%s has index %d, which is repeated or not below %d", name,
                      index, index_count);
    if (role == LNT_OPERAND_OUT && mode_of(&operands[0], index) < 0 &&
        mode_of(&operands[1], index) < 0)
      return LNT_FAIL(err, LNT_EINVALID, "output index %d appears in no operand", index);
    if (role == LNT_OPERAND_C && (operand->rank != operands[LNT_OPERAND_OUT].rank ||
                                  mode_of(&operands[LNT_OPERAND_OUT], index) != mode))
      return LNT_FAIL(err, LNT_EINVALID, "c must have the indices of out");
  }
  if (role >= LNT_OPERAND_OUT && (operand->mirrored || operand->conjugate || operand->pad_count))
    return LNT_FAIL(err, LNT_EINVALID, "%s cannot be mirrored, conjugated or padded", name);
  return check_pads(operand, name, err);
}

/* ---- Padding ---- */

typedef struct axis {
  int64_t extent, stride;
} axis;

static axis axis_of(const lnt_strided_operand *operand, const int64_t *extents, int index) {
  return (axis){extents[index], operand->strides[mode_of(operand, index)]};
}

static __int128 edge_of(const lnt_strided_operand *operand, const int64_t *extents,
                        const lnt_zero_pad *pad) {
  const axis anchor = axis_of(operand, extents, pad->anchor);
  const axis summation = axis_of(operand, extents, pad->summation);
  return (__int128)anchor.extent * anchor.stride +
         (__int128)(summation.extent - 1) * summation.stride - pad->end;
}

/* The last coordinate whose offset is at most `most`, which is not negative. */
static int64_t last_within(axis along, __int128 most) {
  return along.stride == 0 || most / along.stride >= along.extent ? along.extent - 1
                                                                  : (int64_t)(most / along.stride);
}

/* How many coordinates of x are worth trying: after y.stride steps, remainders repeat. */
static int64_t trials(axis x, axis y) {
  return x.stride == 0 || y.stride == 0 ? 1 : x.extent < y.stride ? x.extent : y.stride;
}

/* The greatest offset of two axes that is at most `most`; `most` itself if the search is too long.
 */
static __int128 greatest_within(axis x, axis y, __int128 most) {
  if (trials(x, y) > trials(y, x))
    return greatest_within(y, x, most);
  if (most < 0 || trials(x, y) > MOST_TRIALS)
    return most;
  __int128 best = 0;
  for (int64_t i = last_within(x, most), left = trials(x, y); i >= 0 && left > 0; i--, left--) {
    const __int128 offset = (__int128)i * x.stride;
    const __int128 total = offset + (__int128)last_within(y, most - offset) * y.stride;
    best = total > best ? total : best;
  }
  return best;
}

/* Replaces a padded operand's layout by the run of elements that holds all its reads. Pads share
 * no index, so each reaches its greatest position whatever the others do. */
static lnt_status shrink_to_reads(lnt_composed *layout, const lnt_strided_operand *operand,
                                  const int64_t *extents, lnt_error *err) {
  int64_t lowest, highest;
  LNT_TRY(lnt_composed_range(layout, &lowest, &highest, err));
  __int128 count = (__int128)highest + 1;
  bool reads = count > 0;
  for (int i = 0; reads && i < operand->pad_count; i++) {
    const lnt_zero_pad *pad = &operand->pads[i];
    const axis x = axis_of(operand, extents, pad->anchor);
    const axis y = axis_of(operand, extents, pad->summation);
    const __int128 last = greatest_within(x, y, edge_of(operand, extents, pad) - 1);
    reads = last >= 0 && last >= pad->start;
    const int64_t unpadded = (x.extent - 1) * x.stride + (y.extent - 1) * y.stride;
    count += last - pad->start - unpadded;
  }
  if (reads && count > INT64_MAX)
    return LNT_FAIL(err, LNT_EOVERFLOW, "a padded operand's size does not fit 64 bits");
  lnt_tuple shape;
  lnt_tuple_integer(&shape, reads ? (int64_t)count : 0);
  return lnt_layout_make(&layout->inner, &shape, NULL, err);
}

/* ---- The contraction ---- */

static lnt_status layout_of(lnt_composed *out, const lnt_strided_operand *operand,
                            const int64_t *extents, const int64_t *strides, lnt_error *err) {
  int64_t own[MOST_INDICES] = {0};
  for (int mode = 0; mode < operand->rank; mode++)
    own[mode] = extents[operand->indices[mode]];
  out->stages = 0;
  return lnt_layout_flat(&out->inner, operand->rank, own, strides, err);
}

/* The layout by which an operand is walked, and the offset at which the walk starts. Given a pad,
 * it moves only along that pad's two indices. */
static lnt_status walk(lnt_composed *out, __int128 *start, const lnt_strided_operand *operand,
                       const int64_t *extents, const lnt_zero_pad *pad, lnt_error *err) {
  int64_t strides[MOST_INDICES] = {0};
  *start = 0;
  for (int mode = 0; mode < operand->rank; mode++) {
    const int index = operand->indices[mode];
    const bool moves = !pad || index == pad->anchor || index == pad->summation;
    strides[mode] = moves ? operand->strides[mode] : 0;
    if (operand->mirrored >> index & 1 && extents[index] > 0) {
      *start += (__int128)(extents[index] - 1) * strides[mode];
      strides[mode] = -strides[mode];
    }
  }
  return layout_of(out, operand, extents, strides, err);
}

static lnt_status view_of(lnt_composed *out, const lnt_strided_operand *operand,
                          const int64_t *extents, lnt_error *err) {
  __int128 start;
  LNT_TRY(walk(out, &start, operand, extents, NULL, err));
  for (int i = 0; i < operand->pad_count; i++)
    start -= operand->pads[i].start;
  if (!lnt_int_fits(start))
    return LNT_FAIL(err, LNT_EOVERFLOW, "an operand's first offset does not fit 64 bits");
  return start == 0 ? LNT_OK
                    : lnt_composed_swizzled(out, (lnt_swizzle){0}, (int64_t)start, out, err);
}

/* A pad that covers no element is left out. */
static lnt_status add_pad(lnt_contraction *contraction, int role,
                          const lnt_strided_operand *operand, const int64_t *extents,
                          const lnt_zero_pad *pad, lnt_error *err) {
  lnt_composed position;
  __int128 start;
  int64_t lowest, highest;
  LNT_TRY(walk(&position, &start, operand, extents, pad, err));
  LNT_TRY(lnt_composed_range(&position, &lowest, &highest, err));
  const __int128 low = pad->start - start, high = edge_of(operand, extents, pad) - start;
  if (highest < lowest || (lowest >= low && highest < high))
    return LNT_OK;
  if (!lnt_int_fits(low) || !lnt_int_fits(high))
    return LNT_FAIL(err, LNT_EOVERFLOW, "the padding of %s does not fit 64 bits",
                    lnt_operand_names[role]);
  lnt_input_rules *rules = &contraction->grouped.inputs[role];
  lnt_padding *added = &rules->pads[rules->pad_count++];
  added->low = (int64_t)low;
  added->high = (int64_t)(high > low ? high : low);
  return lnt_contraction_regroup(&added->position, contraction, role, &position, err);
}

/* It is the einsum of the operands' views, with their own layouts put back afterwards. */
lnt_status lnt_contraction_init_strided(lnt_contraction *contraction, int index_count,
                                        const int64_t *extents,
                                        const lnt_strided_operand operands[4], lnt_error *err) {
  if (index_count < 0 || index_count > MOST_INDICES)
    return LNT_FAIL(err, LNT_ELIMIT, "%d indices pass the limit of %d", index_count, MOST_INDICES);
  lnt_composed views[4];
  lnt_operand viewed[4];
  lnt_letters letters[4] = {0};
  for (int role = 0; role < 4; role++) {
    const lnt_strided_operand *operand = &operands[role];
    LNT_TRY(check_indices(operands, role, index_count, err));
    LNT_TRY(layout_of(&views[role], operand, extents, operand->strides, err)); /* Checks them. */
    LNT_TRY(view_of(&views[role], operand, extents, err));
    viewed[role] = (lnt_operand){operand->type, &views[role]};
    for (int mode = 0; mode < operand->rank; mode++)
      letters[role][mode] = LETTERS[operand->indices[mode]];
  }
  char text[4 * sizeof(lnt_letters)];
  snprintf(text, sizeof text, "%s,%s->%s", letters[0], letters[1], letters[2]);
  const lnt_operand *const given[] = {&viewed[0], &viewed[1], &viewed[2], &viewed[3]};
  LNT_TRY(lnt_contraction_init(contraction, text, given, NULL, err));

  for (int role = LNT_OPERAND_A; role <= LNT_OPERAND_B; role++) {
    const lnt_strided_operand *operand = &operands[role];
    contraction->grouped.inputs[role].conjugate =
        operand->conjugate && lnt_type_kind(operand->type) == LNT_KIND_COMPLEX;
    LNT_TRY(layout_of(&contraction->layouts[role], operand, extents, operand->strides, err));
    for (int i = 0; i < operand->pad_count; i++)
      LNT_TRY(add_pad(contraction, role, operand, extents, &operand->pads[i], err));
    if (operand->pad_count > 0)
      LNT_TRY(shrink_to_reads(&contraction->layouts[role], operand, extents, err));
  }
  return LNT_OK;
}
