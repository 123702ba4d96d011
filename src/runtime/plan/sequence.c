/* Plans made of plans. A called plan's own launch checks never run, because its steps are copied
 * into the sequence. So this file proves, once, that the sequence's checks imply them. */
#include "algebra/error.h"
#include "runtime/plan/step.h"

#include <inttypes.h>

typedef struct builder {
  lnt_plan *plan;
  lnt_owned_slot *scratch;
  int scratch_count;
  size_t scratch_origin[LNT_MAX_SLOTS]; /* Where offset 0 of each lies in the workspace. */
  size_t scratch_bytes;                 /* The called plans' workspaces all start here. */
} builder;

/* What one slot of a called plan is given. */
typedef struct target {
  lnt_owned_slot *outer; /* NULL for a constant, or for nothing. */
  const lnt_scalar *constant;
  lnt_supply source;
} target;

/* *out = start + bytes, rounded up to the workspace's alignment. */
static lnt_status advance(size_t *out, size_t start, uint64_t bytes, lnt_error *err) {
  const uint64_t most = INT64_MAX - LNT_WORKSPACE_ALIGN;
  if (start > most || bytes > most - start)
    return LNT_FAIL(err, LNT_EOVERFLOW, "the workspace's size overflows 64 bits");
  *out = (start + bytes + LNT_WORKSPACE_ALIGN - 1) / LNT_WORKSPACE_ALIGN * LNT_WORKSPACE_ALIGN;
  return LNT_OK;
}

static lnt_status place_scratch(builder *b, const lnt_slot *scratch, int count, lnt_error *err) {
  if (count > LNT_MAX_SLOTS)
    return LNT_FAIL(err, LNT_ELIMIT, "a plan has at most %d scratch tensors", LNT_MAX_SLOTS);
  lnt_slot tensors[LNT_MAX_SLOTS];
  for (int i = 0; i < count; i++) {
    const lnt_slot *slot = &scratch[i];
    if (!slot->layout || slot->optional || slot->same_as)
      return LNT_FAIL(err, LNT_EINVALID,
                      "scratch tensor %s must have a layout, and neither optional nor same_as",
                      slot->name);
    if (lnt_slots_find(b->plan->slots, b->plan->slot_count, slot->name) >= 0)
      return LNT_FAIL(err, LNT_EINVALID, "%s names both a slot and a scratch tensor", slot->name);
    tensors[i] = *slot;
    tensors[i].kind = LNT_SLOT_WRITE;
  }
  LNT_TRY(lnt_slots_create(&b->scratch, tensors, count, err));
  b->scratch_count = count;

  for (int i = 0; i < count; i++) {
    lnt_owned_slot *slot = &b->scratch[i];
    slot->declared.align = LNT_WORKSPACE_ALIGN;
    const uint64_t below = slot->begin < 0 ? -(uint64_t)slot->begin : 0;
    LNT_TRY(advance(&b->scratch_origin[i], b->scratch_bytes, below, err));
    LNT_TRY(advance(&b->scratch_bytes, b->scratch_origin[i], slot->end > 0 ? slot->end : 0, err));
  }
  b->plan->workspace_bytes = b->scratch_bytes;
  return LNT_OK;
}

static target find_target(const builder *b, const char *name) {
  int i = lnt_slots_find(b->plan->slots, b->plan->slot_count, name);
  if (i >= 0)
    return (target){&b->plan->slots[i], NULL, {.kind = LNT_FROM_SLOT, .place = (size_t)i}};
  i = lnt_slots_find(b->scratch, b->scratch_count, name);
  if (i >= 0)
    return (target){&b->scratch[i],
                    NULL,
                    {.kind = LNT_FROM_WORKSPACE,
                     .place = b->scratch_origin[i],
                     .begin = b->scratch[i].begin,
                     .end = b->scratch[i].end}};
  return (target){.source.kind = LNT_FROM_NOWHERE};
}

static lnt_status resolve(target *targets, const builder *b, const lnt_call *call, lnt_error *err) {
  const lnt_plan *inner = call->plan;
  for (int i = 0; i < inner->slot_count; i++)
    targets[i] = find_target(b, inner->slots[i].name);

  for (int n = 0; n < call->binding_count; n++) {
    const lnt_binding *binding = &call->bindings[n];
    const int i = lnt_slots_find(inner->slots, inner->slot_count, binding->inner);
    if (i < 0)
      return LNT_FAIL(err, LNT_EINVALID, "the plan has no slot %s", binding->inner);
    targets[i] =
        binding->outer ? find_target(b, binding->outer) : (target){.constant = binding->constant};
    if (binding->outer && !targets[i].outer)
      return LNT_FAIL(err, LNT_EINVALID, "%s is given %s, which is neither a slot nor scratch",
                      binding->inner, binding->outer);
  }
  return LNT_OK;
}

static lnt_status check_kind(const lnt_slot *inner, const lnt_slot *outer, lnt_error *err) {
  const bool scalar = inner->kind == LNT_SLOT_SCALAR;
  if (scalar != (outer->kind == LNT_SLOT_SCALAR))
    return LNT_FAIL(err, LNT_EMISMATCH, "%s is a %s, but is given the %s %s", inner->name,
                    scalar ? "scalar" : "tensor", scalar ? "tensor" : "scalar", outer->name);
  if (inner->type != outer->type)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s is %s, but is given %s, which is %s", inner->name,
                    lnt_type_name(inner->type), outer->name, lnt_type_name(outer->type));
  return LNT_OK;
}

static lnt_status check_range(const lnt_owned_slot *inner, const lnt_owned_slot *outer,
                              lnt_error *err) {
  if (!inner->layout || inner->begin == inner->end)
    return LNT_OK;
  if (!outer->layout)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s has a layout, but is given %s, which takes any",
                    inner->name, outer->name);
  if (inner->begin < outer->begin || inner->end > outer->end)
    return LNT_FAIL(err, LNT_EBOUNDS,
                    "%s spans bytes [%" PRId64 ", %" PRId64 "), but is given %s, which spans "
                    "[%" PRId64 ", %" PRId64 ")",
                    inner->name, inner->begin, inner->end, outer->name, outer->begin, outer->end);
  return LNT_OK;
}

static lnt_status check_tensor(const lnt_owned_slot *slot, const target *given, lnt_error *err) {
  const lnt_slot *inner = &slot->declared;
  if (given->constant)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s is a tensor, but is given a number", inner->name);
  if (!given->outer)
    return inner->optional
               ? LNT_OK
               : LNT_FAIL(err, LNT_EMISMATCH, "tensor %s is given nothing", inner->name);

  const lnt_slot *outer = &given->outer->declared;
  LNT_TRY(check_kind(inner, outer, err));
  if (outer->optional && !inner->optional)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s is required, but is given %s, which is optional",
                    inner->name, outer->name);
  if (inner->kind == LNT_SLOT_WRITE && outer->kind != LNT_SLOT_WRITE)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s is written, but is given %s, which is only read",
                    inner->name, outer->name);
  if (inner->align > outer->align)
    return LNT_FAIL(err, LNT_EMISMATCH,
                    "%s must be aligned to %d bytes, but is given %s, which promises %d",
                    inner->name, inner->align, outer->name, outer->align);
  return check_range(slot, given->outer, err);
}

/* `needed` is what the tensor that the scalar needs is given, or NULL if it needs none. */
static lnt_status bind_scalar(const lnt_owned_slot *slot, target *given, const target *needed,
                              lnt_error *err) {
  const lnt_slot *inner = &slot->declared;
  const lnt_owned_slot *tensor = needed ? needed->outer : NULL;
  const bool certain = tensor && !tensor->declared.optional;

  if (!given->outer) {
    if (tensor && !certain && !given->constant && inner->default_with)
      return LNT_FAIL(err, LNT_EMISMATCH,
                      "%s is given nothing, and its default depends on the optional %s",
                      inner->name, tensor->name);
    given->source.kind = LNT_FROM_CONSTANT;
    return lnt_slot_encode(&given->source.constant, slot, given->constant, certain, err);
  }

  lnt_owned_slot *outer = given->outer;
  LNT_TRY(check_kind(inner, &outer->declared, err));
  if (!needed || certain)
    return LNT_OK;
  if (!tensor)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s needs %s, which is given nothing", inner->name,
                    inner->needs);
  if (outer->needs >= 0 && outer->declared.needs != tensor->name)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s would need both %s and %s", outer->name,
                    outer->declared.needs, tensor->name);
  outer->needs = (int)needed->source.place;
  outer->declared.needs = tensor->name;
  return LNT_OK;
}

static void forbid_coinciding(lnt_owned_slot *slot, const lnt_owned_slot *other) {
  if (slot->declared.same_as == other->name) {
    slot->same_as = -1;
    slot->declared.same_as = NULL;
  }
}

/* For two slots of a called plan that are both given tensors, and of which one is written. */
static lnt_status check_aliasing(const lnt_plan *inner, const target *targets, int i, int j,
                                 lnt_error *err) {
  const lnt_owned_slot *x = &inner->slots[i], *y = &inner->slots[j];
  lnt_owned_slot *x_outer = targets[i].outer, *y_outer = targets[j].outer;
  const lnt_composed *x_layout = x->layout ? x->layout : x_outer->layout;
  const lnt_composed *y_layout = y->layout ? y->layout : y_outer->layout;
  const bool known = x_layout && y_layout;

  if (lnt_slots_may_coincide(inner->slots, i, j) &&
      (known ? lnt_same_indexing(x_layout, y_layout) : !x->layout && !y->layout))
    return LNT_OK;
  if (x_outer != y_outer) {
    forbid_coinciding(x_outer, y_outer);
    forbid_coinciding(y_outer, x_outer);
    return LNT_OK;
  }
  const int bytes = lnt_type_bytes(x->declared.type);
  if (known && lnt_overlap(x_layout, 0, bytes, y_layout, 0, bytes) == LNT_NO)
    return LNT_OK;
  return LNT_FAIL(err, LNT_EOVERLAP, "%s and %s are both given %s, and one of them is written",
                  x->name, y->name, x_outer->name);
}

static lnt_status check_call(const lnt_plan *inner, target *targets, lnt_error *err) {
  const lnt_owned_slot *slots = inner->slots;
  for (int i = 0; i < inner->slot_count; i++)
    if (slots[i].declared.kind != LNT_SLOT_SCALAR)
      LNT_TRY(check_tensor(&slots[i], &targets[i], err));

  for (int i = 0; i < inner->slot_count; i++) {
    if (slots[i].declared.kind == LNT_SLOT_SCALAR) {
      const target *needed = slots[i].needs >= 0 ? &targets[slots[i].needs] : NULL;
      LNT_TRY(bind_scalar(&slots[i], &targets[i], needed, err));
    } else if (slots[i].declared.kind == LNT_SLOT_WRITE && targets[i].outer) {
      for (int j = 0; j < inner->slot_count; j++)
        if (j != i && slots[j].declared.kind != LNT_SLOT_SCALAR && targets[j].outer)
          LNT_TRY(check_aliasing(inner, targets, i, j, err));
    }
  }
  return LNT_OK;
}

static lnt_status append_call(builder *b, const lnt_call *call, lnt_error *err) {
  const lnt_plan *inner = call->plan;
  if (!lnt_device_same(inner->device, b->plan->device))
    return LNT_FAIL(err, LNT_EMISMATCH, "the plan is for another device");
  if (inner->dynamic)
    return LNT_FAIL(err, LNT_EINVALID, "a dynamic plan cannot be a step of another plan");
  target targets[LNT_MAX_SLOTS];
  LNT_TRY(resolve(targets, b, call, err));
  LNT_TRY(check_call(inner, targets, err));

  b->plan->waits |= inner->waits;
  size_t workspace_bytes;
  LNT_TRY(advance(&workspace_bytes, b->scratch_bytes, inner->workspace_bytes, err));
  if (workspace_bytes > b->plan->workspace_bytes)
    b->plan->workspace_bytes = workspace_bytes;

  for (int n = 0; n < inner->step_count; n++) {
    const lnt_step *step = &inner->steps[n];
    lnt_supply sources[LNT_MAX_SLOTS];
    for (int i = 0; i < step->action->argument_count; i++) {
      sources[i] = step->sources[i];
      if (sources[i].kind == LNT_FROM_SLOT)
        sources[i] = targets[sources[i].place].source;
      else if (sources[i].kind == LNT_FROM_WORKSPACE)
        sources[i].place += b->scratch_bytes;
    }
    LNT_TRY(lnt_plan_append(b->plan, step->action, sources, err));
  }
  return LNT_OK;
}

lnt_status lnt_plan_sequence(lnt_plan **out, lnt_device *device, const lnt_slot *slots, int count,
                             const lnt_slot *scratch, int scratch_count, const lnt_call *calls,
                             int call_count, lnt_error *err) {
  builder b = {0};
  LNT_TRY(lnt_plan_create(&b.plan, device, slots, count, err));
  lnt_status status = place_scratch(&b, scratch, scratch_count, err);
  for (int n = 0; n < call_count && status == LNT_OK; n++) {
    status = append_call(&b, &calls[n], err);
    if (status != LNT_OK && err)
      lnt_error_set(err, status, "call %d of the sequence: %s", n + 1, err->message);
  }
  lnt_slots_destroy(b.scratch, b.scratch_count);
  if (status == LNT_OK)
    *out = b.plan;
  else
    lnt_plan_release(b.plan);
  return status;
}
