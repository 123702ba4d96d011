/* Plans that hold some of their arguments, which are then checked once rather than at each launch.
 */
#include "runtime/memory/tensor.h"
#include "runtime/plan/step.h"

#include <stdlib.h>

typedef struct binder {
  const lnt_plan *inner;
  const lnt_given *given;
  lnt_supply *sources; /* For each of the inner plan's slots. */
  lnt_signature rest;
} binder;

static bool is_bound(const binder *b, int i) { return b->given[i].tensor || b->given[i].scalar; }

/* Keeps slot i, without its references to tensors that are bound. */
static void keep_slot(binder *b, int i) {
  const lnt_owned_slot *slot = &b->inner->slots[i];
  const int place = b->rest.count++;
  lnt_slot *kept = &b->rest.slots[place];
  *kept = slot->declared;
  b->rest.patches[place] = slot->patches;
  b->sources[i] = (lnt_supply){LNT_FROM_SLOT, .place = place};
  if (slot->same_as >= 0 && is_bound(b, slot->same_as))
    kept->same_as = NULL;
  if (slot->needs >= 0 && is_bound(b, slot->needs)) {
    kept->default_value = kept->default_with ? kept->default_with : kept->default_value;
    kept->default_with = NULL;
    kept->needs = NULL;
  }
}

static lnt_status bind_tensor(binder *b, int i, lnt_error *err) {
  const lnt_owned_slot *slot = &b->inner->slots[i];
  const lnt_tensor *tensor = b->given[i].tensor;
  if (slot->patches.count > 0)
    return LNT_FAIL(err, LNT_EINVALID,
                    "%s cannot be bound, because its layout depends on a launch's extents",
                    slot->name);
  b->sources[i] = (lnt_supply){LNT_FROM_TENSOR, .tensor = tensor};
  return lnt_check_tensor(&(lnt_frame){.plan = b->inner}, slot, tensor, err);
}

/* A tensor that the value needs, if it is not bound too, becomes required. */
static lnt_status bind_scalar(binder *b, int i, lnt_error *err) {
  const lnt_owned_slot *slot = &b->inner->slots[i];
  if (slot->needs >= 0 && !is_bound(b, slot->needs) && !lnt_scalar_is_zero(b->given[i].scalar))
    b->rest.slots[b->sources[slot->needs].place].optional = false;
  b->sources[i].kind = LNT_FROM_CONSTANT;
  return lnt_slot_encode(&b->sources[i].constant, slot, b->given[i].scalar, true, err);
}

lnt_status lnt_plan_bind_given(lnt_plan **out, const lnt_plan *inner, const lnt_given *given,
                               lnt_error *err) {
  binder b = {inner, given, .rest.extents = inner->extents};
  LNT_TRY(lnt_plan_create(out, inner->device, &b.rest, err));
  lnt_plan *plan = *out;
  const int count = inner->slot_count;
  b.sources = lnt_arena_copy(&plan->temporary, NULL, count * sizeof *b.sources, err);
  b.rest.slots = lnt_arena_copy(&plan->temporary, NULL, count * sizeof *b.rest.slots, err);
  b.rest.patches = lnt_arena_copy(&plan->temporary, NULL, count * sizeof *b.rest.patches, err);
  if (!b.sources || !b.rest.slots || !b.rest.patches)
    return LNT_ENOMEM;
  for (int i = 0; i < count; i++)
    if (!is_bound(&b, i))
      keep_slot(&b, i);
  for (int i = 0; i < count; i++)
    if (is_bound(&b, i))
      LNT_TRY((given[i].tensor ? bind_tensor : bind_scalar)(&b, i, err));
  LNT_TRY(lnt_check_overlap(inner, given, 0, err));

  LNT_TRY(lnt_slots_create(&plan->slots, &plan->arena, &b.rest, err));
  plan->slot_count = b.rest.count;
  plan->workspace_bytes = inner->workspace_bytes;
  for (int i = 0; i < count; i++) {
    const lnt_owned_slot *slot = &inner->slots[i];
    if (given[i].tensor) {
      LNT_TRY(lnt_plan_hold(plan, lnt_use_of(slot, given[i].tensor), err));
    } else if (!given[i].scalar) {
      plan->slots[b.sources[i].place].serial = slot->serial;
      plan->slots[b.sources[i].place].twin = slot->twin;
    }
  }
  lnt_extent_source extents[LNT_MAX_EXTENTS] = {0};
  for (int i = 0; i < inner->extents.count; i++)
    extents[i] = i;
  LNT_TRY(lnt_plan_append_all(plan, inner, b.sources, extents, 0, err));
  return lnt_plan_finish(plan, err);
}

static lnt_status list_argument(lnt_given *given, const lnt_plan *plan,
                                const lnt_argument *argument, lnt_error *err) {
  const char *name = argument->name ? argument->name : "";
  const int i = lnt_slots_find(plan->slots, plan->slot_count, name);
  if (i < 0)
    return LNT_FAIL(err, LNT_EINVALID, "the plan has no slot \"%.80s\"", name);
  const bool is_tensor = lnt_slot_is_tensor(&plan->slots[i]);
  if (is_tensor != (argument->tensor != NULL) || is_tensor == (argument->scalar != NULL))
    return LNT_FAIL(err, LNT_EINVALID, "%s must be given just a %s", name,
                    is_tensor ? "tensor" : "scalar");
  if (given[i].tensor || given[i].scalar)
    return LNT_FAIL(err, LNT_EINVALID, "%s is given twice", name);
  given[i] = (lnt_given){.tensor = argument->tensor, .scalar = argument->scalar};
  return LNT_OK;
}

lnt_status lnt_plan_bind(lnt_plan **out, const lnt_plan *plan, const lnt_argument *arguments,
                         int count, lnt_error *err) {
  if (count < 0 || (count > 0 && !arguments))
    return LNT_FAIL(err, LNT_EINVALID, "a binding counts %d arguments, but lists none", count);
  lnt_given *given = calloc(plan->slot_count + (size_t)1, sizeof *given);
  lnt_status status = lnt_check_allocated(given, "a plan", err);
  for (int i = 0; i < count && status == LNT_OK; i++)
    status = list_argument(given, plan, &arguments[i], err);
  lnt_plan *bound = NULL;
  if (status == LNT_OK)
    status = lnt_plan_bind_given(&bound, plan, given, err);
  if (status == LNT_OK)
    *out = bound;
  else
    lnt_plan_release(bound);
  free(given);
  return status;
}
