/* The extents of one launch of a dynamic plan, the layouts that they imply, and their piece. */
#include "runtime/plan/dynamic.h"

#include "algebra/error.h"
#include "runtime/memory/tensor.h"
#include "runtime/plan/step.h"

#include <inttypes.h>
#include <stdio.h>

int lnt_plan_extent_count(const lnt_plan *plan) { return plan->dynamic ? plan->dynamic->count : 0; }

const lnt_extent *lnt_plan_extent(const lnt_plan *plan, int index) {
  return index >= 0 && index < lnt_plan_extent_count(plan) ? &plan->dynamic->extents[index] : NULL;
}

int64_t lnt_dynamic_mode_size(const lnt_layout *layout, int mode) {
  const int rank = lnt_layout_rank(layout);
  if (mode >= rank)
    return -1;
  if (rank == layout->leaves)
    return layout->extent[mode];
  lnt_layout part;
  return lnt_layout_mode(&part, layout, mode, NULL) == LNT_OK ? lnt_layout_size(&part) : -1;
}

static lnt_status read_extent(int64_t *out, const lnt_plan *plan, const lnt_given *given, int index,
                              lnt_error *err) {
  const lnt_dynamic *dynamic = plan->dynamic;
  const int slot = dynamic->sources[index].slot;
  if (slot < 0) {
    *out = dynamic->extents[index].high;
    return LNT_OK;
  }
  const lnt_tensor *tensor = given[slot].tensor;
  const lnt_owned_slot *wanted = &plan->slots[slot];
  if (!tensor)
    return LNT_FAIL(err, LNT_EINVALID, "tensor %s is missing", wanted->name);
  *out = lnt_dynamic_mode_size(&tensor->layout.inner, dynamic->sources[index].mode);
  if (*out < 0)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s has layout %s, but the plan is for one of rank %d",
                    wanted->name, lnt_composed_brief(&tensor->layout).text,
                    lnt_layout_rank(&wanted->layout->inner));
  return LNT_OK;
}

lnt_status lnt_dynamic_extents(int64_t *out, const lnt_plan *plan, const lnt_given *given,
                               const int64_t *stated, lnt_error *err) {
  for (int i = 0; i < plan->dynamic->count; i++) {
    const lnt_extent *range = &plan->dynamic->extents[i];
    if (stated)
      out[i] = stated[i];
    else
      LNT_TRY(read_extent(&out[i], plan, given, i, err));
    if (out[i] < range->low || out[i] > range->high)
      return LNT_FAIL(err, LNT_EBOUNDS,
                      "%s is %" PRId64 ", outside the plan's range of %" PRId64 " to %" PRId64,
                      range->name, out[i], range->low, range->high);
  }
  return LNT_OK;
}

bool lnt_dynamic_varies(const lnt_dynamic *dynamic, int slot) { return dynamic->rules[slot]; }

static lnt_status refuse_layout(const lnt_plan *plan, int slot, const lnt_composed *layout,
                                const lnt_composed *wanted, const int64_t *extents,
                                lnt_error *err) {
  char values[LNT_MAX_EXTENTS * (LNT_MAX_SLOT_NAME + 32)];
  size_t length = 0;
  for (int i = 0; i < plan->dynamic->count; i++)
    length += (size_t)snprintf(values + length, sizeof values - length, "%s%s = %" PRId64,
                               i > 0 ? ", " : "", plan->dynamic->names[i], extents[i]);
  return LNT_FAIL(err, LNT_EMISMATCH, "%s has layout %s, but with %s the plan is for %s",
                  plan->slots[slot].name, lnt_composed_brief(layout).text, values,
                  lnt_composed_brief(wanted).text);
}

/* Whether the leading part of a flat layout indexes as `wanted` does. */
static bool leads_with(const lnt_composed *layout, const lnt_composed *wanted,
                       const lnt_leaf_rule *rules) {
  lnt_composed part;
  part.stages = 0;
  lnt_layout_copy(&part.inner, &layout->inner);
  if (layout->stages > 0 || layout->inner.leaves != wanted->inner.leaves)
    return false;
  for (int leaf = 0; leaf < part.inner.leaves; leaf++)
    if (lnt_term_varies(&rules[leaf].extent) &&
        part.inner.extent[leaf] > wanted->inner.extent[leaf])
      part.inner.extent[leaf] = wanted->inner.extent[leaf];
  return lnt_same_indexing(&part, wanted);
}

lnt_status lnt_dynamic_check_layout(const lnt_plan *plan, int slot, const lnt_composed *layout,
                                    const int64_t *extents, bool leading, lnt_error *err) {
  const lnt_leaf_rule *rules = plan->dynamic->rules[slot];
  lnt_composed wanted;
  wanted.stages = 0;
  lnt_layout_copy(&wanted.inner, &plan->slots[slot].layout->inner);
  for (int leaf = 0; leaf < wanted.inner.leaves; leaf++) {
    wanted.inner.extent[leaf] = lnt_term_at(&rules[leaf].extent, extents);
    wanted.inner.stride[leaf] = lnt_term_at(&rules[leaf].stride, extents);
  }
  if ((leading && leads_with(layout, &wanted, rules)) || lnt_same_indexing(layout, &wanted))
    return LNT_OK;
  return refuse_layout(plan, slot, layout, &wanted, extents, err);
}

static bool bounds_hold(const int64_t *high, const int64_t *extents, int count) {
  for (int i = 0; i < count; i++)
    if (extents[i] > high[i])
      return false;
  return true;
}

const lnt_plan *lnt_dynamic_choose(const lnt_plan *plan, const lnt_given *given,
                                   const int64_t *extents) {
  const lnt_dynamic *dynamic = plan->dynamic;
  if (dynamic->piece_count == 0)
    return plan;
  const lnt_owned_piece *piece = dynamic->pieces;
  while (!bounds_hold(piece->high, extents, dynamic->count))
    piece++;
  for (int i = 0; piece->bare && i < plan->slot_count; i++)
    if (plan->slots[i].declared.optional && given[i].tensor)
      return piece->plan;
  return piece->bare ? piece->bare : piece->plan;
}
