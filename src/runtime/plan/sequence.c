/* Plans made of plans: sequences and choices. */
#include "runtime/plan/link.h"
#include "support/integer.h"
#include "support/placement.h"
#include "support/text.h"

typedef struct builder {
  lnt_link link;     /* Of the call at hand. */
  int given_extents; /* How many of the plan's extents are those of its slots. */
  lnt_owned_slot *scratch;
  int scratch_count;
  lnt_tenant *tenants; /* The scratch tensors, and then each call's own workspace. */
} builder;

static uint64_t aligned(uint64_t bytes) {
  return (bytes + LNT_WORKSPACE_ALIGN - 1) / LNT_WORKSPACE_ALIGN * LNT_WORKSPACE_ALIGN;
}

/* The bytes of a scratch tensor's block that lie before its offset 0. */
static uint64_t bytes_below(const lnt_owned_slot *slot) {
  return aligned(slot->span.begin < 0 ? -(uint64_t)slot->span.begin : 0);
}

static lnt_status own_scratch(builder *b, const lnt_signature *scratch, lnt_error *err) {
  lnt_plan *plan = b->link.outer;
  for (int i = 0; i < scratch->count; i++) {
    const lnt_slot *slot = &scratch->slots[i];
    if (!slot->layout || slot->optional || slot->same_as)
      return LNT_FAIL(err, LNT_EINVALID,
                      "scratch tensor %s must have a layout, and neither optional nor same_as",
                      slot->name);
    if (scratch->patches[i].count > 0)
      return LNT_FAIL(err, LNT_EINVALID, "scratch tensor %s must have a fixed layout", slot->name);
    if (lnt_slots_find(plan->slots, plan->slot_count, slot->name) >= 0)
      return LNT_FAIL(err, LNT_EINVALID, "%s names both a slot and a scratch tensor", slot->name);
    LNT_TRY(lnt_check_writable(slot->layout, slot->name, err));
  }
  LNT_TRY(lnt_slots_create(&b->scratch, &plan->temporary, scratch, err));
  b->scratch_count = scratch->count;
  for (int i = 0; i < scratch->count; i++) {
    b->scratch[i].declared.kind = LNT_SLOT_WRITE;
    b->scratch[i].declared.align = LNT_WORKSPACE_ALIGN;
  }
  return LNT_OK;
}

/* Gives slot i of the call the slot or scratch tensor of that name, or nothing. */
static void aim(builder *b, int i, const char *name) {
  lnt_link *link = &b->link;
  const int slot = name ? lnt_slots_find(link->outer->slots, link->outer->slot_count, name) : -1;
  const int scratch = name && b->scratch ? lnt_slots_find(b->scratch, b->scratch_count, name) : -1;
  link->targets[i] = (lnt_target){0};
  link->sources[i] = (lnt_supply){.kind = LNT_FROM_NOWHERE};
  if (slot >= 0) {
    link->targets[i].outer = &link->outer->slots[slot];
    link->sources[i] = (lnt_supply){LNT_FROM_SLOT, .place = slot};
  } else if (scratch >= 0) {
    lnt_owned_slot *tensor = link->targets[i].outer = &b->scratch[scratch];
    link->sources[i] =
        (lnt_supply){LNT_FROM_WORKSPACE, .place = b->tenants[scratch].offset + bytes_below(tensor),
                     .span = tensor->span};
  }
}

/* Points the link at a call: its plan, its extents and what its slots are given. */
static lnt_status resolve(builder *b, const lnt_call *call, lnt_error *err) {
  lnt_link *link = &b->link;
  const lnt_plan *inner = link->inner = call->plan;
  if (!lnt_device_same(inner->device, link->outer->device))
    return LNT_FAIL(err, LNT_EMISMATCH, "the plan is for another device");
  memset(link->extents, 0, sizeof link->extents);
  for (int n = 0; n < inner->extents.count; n++) {
    const int i = inner->listed[n].index;
    const char *name = call->extents[n].name ? call->extents[n].name : inner->extents.names[i];
    int index = 0;
    if (call->extents[n].value < 1)
      LNT_TRY(
          lnt_extents_mention(&index, &link->outer->extents, name, &inner->extents.ranges[i], err));
    link->extents[i] = call->extents[n].value < 1 ? index : -call->extents[n].value;
  }
  for (int i = 0; i < inner->slot_count; i++)
    aim(b, i, inner->slots[i].name);

  for (int n = 0; n < call->binding_count; n++) {
    const lnt_binding *binding = &call->bindings[n];
    const int i = lnt_slots_find(inner->slots, inner->slot_count, binding->inner);
    if (i < 0)
      return LNT_FAIL(err, LNT_EINVALID, "the plan has no slot %s", binding->inner);
    aim(b, i, binding->outer);
    link->targets[i].constant = binding->constant;
    link->targets[i].is_view = link->sources[i].is_view = binding->is_view;
    link->targets[i].offset = binding->offset;
    link->sources[i].shift = (uintptr_t)binding->offset;
    if (binding->outer && !link->targets[i].outer)
      return LNT_FAIL(err, LNT_EINVALID, "%s is given %s, which is neither a slot nor scratch",
                      binding->inner, binding->outer);
  }
  return LNT_OK;
}

/* Fits the plan's range of an extent to that of the called plan's extent i. */
static lnt_status merge_range(builder *b, int i, lnt_error *err) {
  const lnt_link *link = &b->link;
  const lnt_range *own = &link->inner->extents.ranges[i];
  const lnt_extent_source source = link->extents[i];
  lnt_range fixed = {-source, -source, 1};
  lnt_range *range = source < 0 ? &fixed : &link->outer->extents.ranges[source];
  const bool given = source < b->given_extents;
  if (link->chosen && !given)
    *range = (lnt_range){lnt_int_min(range->low, own->low), lnt_int_max(range->high, own->high),
                         lnt_int_gcd(range->step, own->step)};
  if (link->chosen || (given ? lnt_range_covers(own, range) : lnt_range_narrow(range, own)))
    return LNT_OK;
  return LNT_FAIL(err, LNT_EBOUNDS, "the plan takes %s from %s, but the %s take it from %s",
                  link->inner->extents.names[i], lnt_range_brief(own).text,
                  given ? "slots" : "calls before it", lnt_range_brief(range).text);
}

/* The first pass over call n: notes its ranges, and what lives during it. */
static lnt_status survey(builder *b, const lnt_call *call, int n, lnt_error *err) {
  LNT_TRY(resolve(b, call, err));
  const lnt_link *link = &b->link;
  for (int i = 0; i < link->inner->extents.count; i++)
    LNT_TRY(merge_range(b, i, err));
  b->tenants[b->scratch_count + n] = (lnt_tenant){n, n, .bytes = link->inner->workspace_bytes};
  for (int i = 0; i < link->inner->slot_count; i++) {
    if (link->sources[i].kind != LNT_FROM_WORKSPACE)
      continue;
    const lnt_owned_slot *tensor = link->targets[i].outer;
    lnt_tenant *tenant = &b->tenants[tensor - b->scratch];
    tenant->first = tenant->bytes > 0 ? tenant->first : n;
    tenant->last = n;
    if (__builtin_add_overflow(bytes_below(tensor), aligned(lnt_int_max(tensor->span.end, 0)),
                               &tenant->bytes))
      tenant->bytes = UINT64_MAX; /* Which lnt_place refuses. */
  }
  return LNT_OK;
}

/* Appends the steps that skip a call of a choice, but for how far they do. */
static lnt_status append_guards(const lnt_link *link, lnt_error *err) {
  lnt_plan *plan = link->outer;
  const lnt_plan *inner = link->inner;
  for (int i = 0; i < inner->extents.count; i++) {
    const lnt_step step = {LNT_STEP_SKIP_OUTSIDE, .extents = {link->extents[i]},
                           .range = inner->extents.ranges[i]};
    if (link->extents[i] < 0 ||
        !lnt_range_covers(&step.range, &plan->extents.ranges[link->extents[i]]))
      LNT_TRY(lnt_plan_append(plan, &step, err));
  }
  for (int i = 0; i < inner->slot_count; i++) {
    const lnt_step step = {LNT_STEP_SKIP_WITHOUT, .source_count = 1, .sources = &link->sources[i]};
    const lnt_owned_slot *outer = link->targets[i].outer;
    if (outer && outer->declared.optional && !inner->slots[i].declared.optional)
      LNT_TRY(lnt_plan_append(plan, &step, err));
  }
  return LNT_OK;
}

/* The second pass over call n. In a choice it ends with a skip that is yet to be given its length.
 */
static lnt_status append_call(builder *b, const lnt_call *call, int n, lnt_error *err) {
  LNT_TRY(resolve(b, call, err));
  lnt_link *link = &b->link;
  lnt_plan *plan = link->outer;
  link->ranges = plan->extents;
  for (int i = 0; i < link->inner->extents.count; i++)
    if (link->extents[i] >= 0 &&
        !lnt_range_narrow(&link->ranges.ranges[link->extents[i]], &link->inner->extents.ranges[i]))
      return LNT_OK; /* A choice that is never taken. */
  LNT_TRY(lnt_link_check(link, err));

  const int first_guard = plan->step_count;
  if (link->chosen)
    LNT_TRY(append_guards(link, err));
  const int first_step = plan->step_count;
  LNT_TRY(lnt_plan_append_all(plan, link->inner, link->sources, link->extents,
                              b->tenants[b->scratch_count + n].offset, err));
  if (link->chosen)
    LNT_TRY(lnt_plan_append(plan, &(lnt_step){LNT_STEP_SKIP, .skipped = -1}, err));
  for (int i = first_guard; i < first_step; i++)
    plan->steps[i].skipped = plan->step_count - i - 1;
  return LNT_OK;
}

lnt_status lnt_plan_calls(lnt_plan **out, lnt_device *device, const lnt_signature *signature,
                          const lnt_signature *scratch, const lnt_call *calls, int call_count,
                          lnt_error *err) {
  LNT_TRY(lnt_plan_create(out, device, signature, err));
  lnt_plan *plan = *out;
  builder b = {{.outer = plan, .chosen = !scratch}, .given_extents = plan->extents.count};
  if (scratch)
    LNT_TRY(own_scratch(&b, scratch, err));
  int64_t widest = 0;
  for (int n = 0; n < call_count; n++)
    widest = lnt_int_max(widest, calls[n].plan->slot_count);
  const int tenant_count = b.scratch_count + call_count;
  lnt_arena *temporary = &plan->temporary;
  b.tenants = lnt_arena_copy(temporary, NULL, tenant_count * sizeof *b.tenants, err);
  b.link.targets = lnt_arena_copy(temporary, NULL, widest * sizeof *b.link.targets, err);
  b.link.sources = lnt_arena_copy(temporary, NULL, widest * sizeof *b.link.sources, err);
  if (!b.tenants || !b.link.targets || !b.link.sources)
    return LNT_ENOMEM;

  const char *noun = scratch ? "sequence" : "choice";
  for (int n = 0; n < call_count; n++)
    LNT_TRY_IN(survey(&b, &calls[n], n, err), err, "call %d of the %s", n + 1, noun);
  LNT_TRY(lnt_place(&plan->workspace_bytes, b.tenants, tenant_count, call_count, temporary, err));
  for (int n = 0; n < call_count; n++)
    LNT_TRY_IN(append_call(&b, &calls[n], n, err), err, "call %d of the %s", n + 1, noun);
  if (b.link.chosen)
    LNT_TRY(lnt_plan_append(plan, &(lnt_step){.kind = LNT_STEP_REFUSE}, err));
  for (int i = 0; i < plan->step_count; i++)
    if (plan->steps[i].skipped < 0)
      plan->steps[i].skipped = plan->step_count - i - 1;
  return lnt_plan_finish(plan, err);
}
