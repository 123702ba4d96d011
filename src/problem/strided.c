/* Contractions from lists of indices and strides, with mirrored indices and zero padding. */
#include "problem/grouping.h"
#include "support/error.h"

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

/* The strides with which the operand is walked; given a pad, they are 0 but for its two indices.
 * Returns the offset at which the walk starts. */
static __int128 walk(int64_t *strides, const lnt_strided_operand *operand, const int64_t *extents,
                     const lnt_zero_pad *pad) {
  __int128 start = 0;
  for (int mode = 0; mode < operand->rank; mode++) {
    const int index = operand->indices[mode];
    const bool moves = !pad || index == pad->anchor || index == pad->summation;
    strides[mode] = moves ? operand->strides[mode] : 0;
    if (operand->mirrored >> index & 1 && extents[index] > 0) {
      start += (__int128)(extents[index] - 1) * strides[mode];
      strides[mode] = -strides[mode];
    }
  }
  return start;
}

static lnt_status add_pads(lnt_contraction *contraction, int role,
                           const lnt_strided_operand *operand, const int64_t *extents,
                           lnt_error *err) {
  for (int i = 0; i < operand->pad_count; i++) {
    const lnt_zero_pad *pad = &operand->pads[i];
    int64_t strides[MOST_INDICES];
    const __int128 start = walk(strides, operand, extents, pad);
    LNT_TRY(lnt_grouping_pad(contraction, role, strides, pad->start - start,
                             edge_of(operand, extents, pad) - start, err));
  }
  return operand->pad_count > 0
             ? shrink_to_reads(&contraction->layouts[role], operand, extents, err)
             : LNT_OK;
}

/* ---- The contraction ---- */

static lnt_status begin(lnt_contraction *contraction, int index_count, const int64_t *extents,
                        const lnt_strided_operand operands[4], lnt_error *err) {
  if (index_count < 0 || index_count > MOST_INDICES)
    return LNT_FAIL(err, LNT_ELIMIT, "%d indices pass the limit of %d", index_count, MOST_INDICES);
  lnt_composed layouts[4];
  lnt_operand plain[4];
  for (int role = 0; role < 4; role++) {
    const lnt_strided_operand *operand = &operands[role];
    LNT_TRY(check_indices(operands, role, index_count, err));
    int64_t own[MOST_INDICES] = {0};
    for (int mode = 0; mode < operand->rank; mode++)
      own[mode] = extents[operand->indices[mode]];
    layouts[role].stages = 0;
    LNT_TRY(lnt_layout_flat(&layouts[role].inner, operand->rank, own, operand->strides, err));
    plain[role] = (lnt_operand){operand->type, &layouts[role]};
  }
  LNT_TRY(lnt_grouping_begin(
      contraction, (const lnt_operand *[]){&plain[0], &plain[1], &plain[2], &plain[3]}, err));
  for (int role = 0; role <= LNT_OPERAND_OUT; role++)
    for (int mode = 0; mode < operands[role].rank; mode++) {
      const int index = operands[role].indices[mode];
      contraction->letters[role][mode] = LETTERS[index];
      contraction->extents[(unsigned char)LETTERS[index]] = extents[index];
    }
  return LNT_OK;
}

lnt_status lnt_contraction_init_strided(lnt_contraction *contraction, int index_count,
                                        const int64_t *extents,
                                        const lnt_strided_operand operands[4], lnt_error *err) {
  LNT_TRY(begin(contraction, index_count, extents, operands, err));
  lnt_composed views[2];
  for (int role = 0; role < 2; role++) {
    const lnt_strided_operand *operand = &operands[role];
    int64_t strides[MOST_INDICES];
    __int128 start = walk(strides, operand, extents, NULL);
    for (int i = 0; i < operand->pad_count; i++)
      start -= operand->pads[i].start;
    LNT_TRY(lnt_grouping_view(&views[role], contraction, role, strides, err));
    LNT_TRY(lnt_grouping_shift(&views[role], start, err));
    contraction->grouped.inputs[role].conjugate =
        operand->conjugate && lnt_type_kind(operand->type) == LNT_KIND_COMPLEX;
  }
  lnt_grouping_choose(contraction, contraction->layouts);
  LNT_TRY(lnt_grouping_finish(contraction, views, err));
  for (int role = 0; role < 2; role++)
    LNT_TRY(add_pads(contraction, role, &operands[role], extents, err));
  return LNT_OK;
}
