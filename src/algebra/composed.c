/* Swizzles, and compositions that are left unevaluated. */
#include "algebra/internal.h"

#include <string.h>

lnt_status lnt_swizzle_make(lnt_swizzle *out, int64_t bits, int64_t base, int64_t shift,
                            lnt_error *err) {
  const lnt_wide distance = shift < 0 ? -(lnt_wide)shift : shift;
  const char *fault = bits < 0 || base < 0          ? "its bits and base must not be negative"
                      : distance < bits             ? "its fields overlap: it needs |shift| >= bits"
                      : distance + bits + base > 62 ? "its fields pass the limit of 62 bits"
                                                    : NULL;
  if (fault)
    return LNT_FAIL(err, LNT_EINVALID, "Sw<%" PRId64 ",%" PRId64 ",%" PRId64 "> is no swizzle: %s",
                    bits, base, shift, fault);
  *out = (lnt_swizzle){(int)bits, (int)base, (int)shift};
  return LNT_OK;
}

int64_t lnt_swizzle_apply(lnt_swizzle swizzle, int64_t offset) {
  const int target = lnt_swizzle_target(swizzle);
  const uint64_t field =
      (uint64_t)offset >> (target + swizzle.shift) & ((UINT64_C(1) << swizzle.bits) - 1);
  return offset ^ (int64_t)(field << target);
}

void lnt_composed_from_layout(lnt_composed *out, const lnt_layout *layout) {
  lnt_layout_copy(&out->inner, layout);
  out->stages = 0;
}

static void copy_stage(lnt_stage *out, const lnt_stage *stage) {
  out->offset = stage->offset;
  out->is_swizzle = stage->is_swizzle;
  if (stage->is_swizzle)
    out->swizzle = stage->swizzle;
  else
    lnt_layout_copy(&out->layout, &stage->layout);
}

void lnt_composed_copy(lnt_composed *out, const lnt_composed *composed) {
  lnt_layout_copy(&out->inner, &composed->inner);
  out->stages = composed->stages;
  for (int i = 0; i < composed->stages; i++)
    copy_stage(&out->stage[i], &composed->stage[i]);
  for (int axis = 0; composed->stages > 0 && axis < composed->inner.axes; axis++)
    out->origin[axis] = composed->origin[axis];
}

const lnt_layout *lnt_composed_inner(const lnt_composed *composed) { return &composed->inner; }

bool lnt_composed_equal(const lnt_composed *a, const lnt_composed *b) {
  if (a->stages != b->stages || !lnt_layout_equal(&a->inner, &b->inner))
    return false;
  if (lnt_composed_has_origin(a) || lnt_composed_has_origin(b))
    return lnt_layout_same_axes(&a->inner, &b->inner) &&
           memcmp(a->origin, b->origin, (size_t)a->inner.axes * sizeof *a->origin) == 0;
  for (int i = 0; i < a->stages; i++) {
    const lnt_stage *s = &a->stage[i], *t = &b->stage[i];
    if (s->offset != t->offset || s->is_swizzle != t->is_swizzle)
      return false;
    if (s->is_swizzle ? !lnt_swizzle_equal(s->swizzle, t->swizzle)
                      : !lnt_layout_equal(&s->layout, &t->layout))
      return false;
  }
  return true;
}

/* Widens the bounds to hold sign * layout(i) for all i in first..last, which are not negative.
 * Below the highest digit in which the two ends differ, any digit may occur. */
static void widen_to_indices(const lnt_layout *layout, int64_t first, int64_t last, int sign,
                             lnt_wide *lowest, lnt_wide *highest) {
  lnt_wide low = 0, high = 0;
  for (int leaf = 0; leaf < layout->leaves; leaf++) {
    int64_t least = first, most = last;
    if (leaf < layout->leaves - 1) {
      const int64_t extent = layout->extent[leaf];
      const bool wraps = first / extent != last / extent;
      least = wraps ? 0 : first % extent;
      most = wraps ? extent - 1 : last % extent;
      first /= extent;
      last /= extent;
    }
    const int64_t stride = sign * layout->stride[leaf];
    low += (lnt_wide)(stride < 0 ? most : least) * stride;
    high += (lnt_wide)(stride < 0 ? least : most) * stride;
  }
  *lowest = low < *lowest ? low : *lowest;
  *highest = high > *highest ? high : *highest;
}

/* False if the swizzle's source field is 0 throughout first..last. */
static bool may_move(lnt_swizzle swizzle, int64_t first, int64_t last) {
  const int source = lnt_swizzle_target(swizzle) + swizzle.shift;
  return swizzle.bits > 0 && (((uint64_t)first ^ (uint64_t)last) >> source != 0 ||
                              lnt_swizzle_apply(swizzle, first) != first);
}

/* Turns bounds on a stage's inputs into bounds on its outputs, unless those overflow. */
static bool pass_bounds(const lnt_stage *stage, lnt_bounds *bounds) {
  lnt_wide low = (lnt_wide)bounds->lowest + stage->offset;
  lnt_wide high = (lnt_wide)bounds->highest + stage->offset;
  if (lnt_int_fits(low) && lnt_int_fits(high)) {
    const int64_t first = (int64_t)low, last = (int64_t)high;
    if (!stage->is_swizzle) {
      low = INT64_MAX;
      high = -INT64_MAX;
      if (last >= 0)
        widen_to_indices(&stage->layout, lnt_int_max(first, 0), last, 1, &low, &high);
      if (first < 0)
        widen_to_indices(&stage->layout, lnt_int_max(-last, 1), -first, -1, &low, &high);
    } else if (may_move(stage->swizzle, first, last)) {
      /* A swizzle keeps every offset inside its aligned block. */
      const int64_t block = INT64_C(1)
                            << (lnt_swizzle_target(stage->swizzle) + stage->swizzle.bits);
      low = first & -block;
      high = last | (block - 1);
    }
  }
  if (!lnt_int_fits(low) || !lnt_int_fits(high))
    return false;
  *bounds = (lnt_bounds){(int64_t)low, (int64_t)high};
  return true;
}

lnt_bounds lnt_composed_bounds(const lnt_composed *composed, int stages) {
  lnt_bounds bounds = lnt_layout_bounds(&composed->inner);
  for (int i = 0; i < stages; i++)
    (void)pass_bounds(&composed->stage[i], &bounds); /* It passed when the value was made. */
  return bounds;
}

/* With index 0 among the inputs, every digit's range holds 0, so the bounds on the whole sum also
 * bound each partial sum. */
bool lnt_stage_stays_within(const lnt_composed *composed, int stage, int64_t limit) {
  const int64_t offset = composed->stage[stage].offset;
  lnt_bounds bounds = lnt_composed_bounds(composed, stage);
  if (offset < -limit || offset > limit || (lnt_wide)bounds.lowest + offset < -limit ||
      (lnt_wide)bounds.highest + offset > limit)
    return false;
  bounds = (lnt_bounds){lnt_int_min(bounds.lowest, -offset), lnt_int_max(bounds.highest, -offset)};
  return pass_bounds(&composed->stage[stage], &bounds) && bounds.lowest >= -limit &&
         bounds.highest <= limit;
}

static bool is_defined_everywhere(const lnt_layout *layout) {
  for (int leaf = 0; leaf < layout->leaves - 1; leaf++)
    if (layout->extent[leaf] == 0)
      return false;
  return true;
}

static lnt_status check_stages(const lnt_composed *draft, lnt_error *err) {
  for (int i = 0; i < draft->stages; i++) {
    const lnt_stage *stage = &draft->stage[i];
    if (!stage->is_swizzle)
      LNT_TRY(lnt_layout_need_offsets(&stage->layout, err));
    if (lnt_layout_size(&draft->inner) == 0)
      continue;
    if (!stage->is_swizzle && !is_defined_everywhere(&stage->layout))
      return LNT_FAIL(err, LNT_EBOUNDS, "an outer layout is empty");
    if (!lnt_stage_stays_within(draft, i, INT64_MAX))
      return LNT_FAIL(err, LNT_EOVERFLOW, "an offset overflows 64 bits");
  }
  return LNT_OK;
}

lnt_status lnt_composed_finish(lnt_composed *out, const lnt_composed *draft, lnt_error *err) {
  LNT_TRY_IN(check_stages(draft, err), err, "%s", lnt_composed_brief(draft).text);
  bool is_moved = !lnt_composed_has_origin(draft);
  for (int axis = 0; draft->stages > 0 && axis < draft->inner.axes; axis++) {
    lnt_composed along;
    LNT_TRY(lnt_composed_axis(&along, draft, axis, err));
    is_moved |= draft->origin[axis] != 0;
  }
  lnt_composed_copy(out, draft);
  if (!is_moved)
    out->stages = 0;
  return LNT_OK;
}

static lnt_status start(lnt_composed *draft, const lnt_composed *inner, int added, lnt_error *err) {
  if (inner->stages + added > LNT_MAX_STAGES)
    return LNT_FAIL(err, LNT_ELIMIT, "composing over %s passes the limit of %d outer stages",
                    lnt_composed_brief(inner).text, LNT_MAX_STAGES);
  LNT_TRY(lnt_layout_need_offsets(&inner->inner, err));
  lnt_composed_copy(draft, inner);
  return LNT_OK;
}

lnt_status lnt_composed_stack(lnt_composed *out, const lnt_composed *outer,
                              const lnt_composed *inner, lnt_error *err) {
  lnt_composed draft;
  LNT_TRY(start(&draft, inner, outer->stages, err));
  for (int i = 0; i < outer->stages; i++)
    copy_stage(&draft.stage[draft.stages++], &outer->stage[i]);
  return lnt_composed_finish(out, &draft, err);
}

lnt_status lnt_composed_swizzled(lnt_composed *out, lnt_swizzle outer, int64_t offset,
                                 const lnt_composed *inner, lnt_error *err) {
  lnt_composed draft;
  LNT_TRY(start(&draft, inner, 1, err));
  lnt_stage *stage = &draft.stage[draft.stages++];
  stage->offset = offset;
  stage->is_swizzle = true;
  LNT_TRY(lnt_swizzle_make(&stage->swizzle, outer.bits, outer.base, outer.shift, err));
  return lnt_composed_finish(out, &draft, err);
}

lnt_status lnt_composed_make(lnt_composed *out, const lnt_composed *outer, int64_t offset,
                             const lnt_composed *inner, lnt_error *err) {
  lnt_composed draft;
  LNT_TRY(start(&draft, inner, 1 + outer->stages, err));
  lnt_stage *stage = &draft.stage[draft.stages++];
  stage->offset = offset;
  stage->is_swizzle = false;
  lnt_layout_copy(&stage->layout, &outer->inner);
  return lnt_composed_stack(out, outer, &draft, err);
}

lnt_status lnt_composed_with_inner(lnt_composed *out, const lnt_composed *composed,
                                   const lnt_layout *inner, lnt_error *err) {
  if (lnt_composed_has_origin(composed) && !lnt_layout_same_axes(&composed->inner, inner))
    return LNT_FAIL(err, LNT_EMISMATCH, "the values of %s do not nest like the origin of %s",
                    lnt_layout_brief(inner).text, lnt_composed_brief(composed).text);
  if (composed->stages > 0 && !lnt_composed_has_origin(composed))
    LNT_TRY(lnt_layout_need_offsets(inner, err));
  lnt_composed draft;
  lnt_composed_copy(&draft, composed);
  lnt_layout_copy(&draft.inner, inner);
  return lnt_composed_finish(out, &draft, err);
}

int64_t lnt_composed_outer(const lnt_composed *composed, int64_t inner_offset) {
  int64_t offset = inner_offset;
  for (int i = 0; i < composed->stages; i++) {
    const lnt_stage *stage = &composed->stage[i];
    offset = stage->is_swizzle ? lnt_swizzle_apply(stage->swizzle, offset + stage->offset)
                               : lnt_layout_at(&stage->layout, offset + stage->offset);
  }
  return offset;
}

static lnt_status fail_overflow(const lnt_composed *composed, const lnt_tuple *coordinate,
                                lnt_error *err) {
  return LNT_FAIL(err, LNT_EOVERFLOW, "the offset of %s in %s overflows 64 bits",
                  lnt_tuple_brief(coordinate).text, lnt_composed_brief(composed).text);
}

/* The coordinate may lie past the size, where nothing is known to fit, so each stage is checked. */
lnt_status lnt_composed_eval(int64_t *out, const lnt_composed *composed,
                             const lnt_tuple *coordinate, lnt_error *err) {
  int64_t offset;
  LNT_TRY(lnt_layout_eval(&offset, &composed->inner, coordinate, err));
  for (int i = 0; i < composed->stages; i++) {
    const lnt_stage *stage = &composed->stage[i];
    if (__builtin_add_overflow(offset, stage->offset, &offset))
      return fail_overflow(composed, coordinate, err);
    if (stage->is_swizzle) {
      offset = lnt_swizzle_apply(stage->swizzle, offset);
    } else {
      lnt_tuple index;
      lnt_tuple_integer(&index, offset);
      LNT_TRY(lnt_layout_eval(&offset, &stage->layout, &index, err));
    }
  }
  *out = offset;
  return LNT_OK;
}

lnt_status lnt_composed_origin(lnt_tuple *out, const lnt_composed *composed,
                               const lnt_tuple *coordinate, lnt_error *err) {
  lnt_tuple sum;
  LNT_TRY(lnt_layout_origin(&sum, &composed->inner, coordinate, err));
  const int64_t *added = composed->inner.axes > 0 ? composed->origin : &composed->stage[0].offset;
  for (int entry = 0; composed->stages > 0 && entry < sum.leaves; entry++)
    if (__builtin_add_overflow(sum.value[entry], added[entry], &sum.value[entry]))
      return fail_overflow(composed, coordinate, err);
  *out = sum;
  return LNT_OK;
}

lnt_status lnt_composed_slice(lnt_composed *out, lnt_tuple *origin, const lnt_tuple *coordinate,
                              const lnt_composed *composed, lnt_error *err) {
  lnt_composed draft;
  lnt_tuple fixed;
  lnt_composed_copy(&draft, composed);
  LNT_TRY(lnt_composed_origin(&fixed, composed, coordinate, err));
  LNT_TRY(lnt_slice(&draft.inner, coordinate, &composed->inner, err));
  int64_t *kept = draft.inner.axes > 0 ? draft.origin : &draft.stage[0].offset;
  for (int entry = 0; draft.stages > 0 && entry < fixed.leaves; entry++) {
    kept[entry] = fixed.value[entry];
    fixed.value[entry] = 0;
  }
  LNT_TRY(lnt_composed_finish(out, &draft, err));
  *origin = fixed;
  return LNT_OK;
}
