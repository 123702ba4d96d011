/* A plan's life. */
#include "problem/scalar.h"
#include "runtime/memory/tensor.h"
#include "runtime/plan/step.h"
#include "support/text.h"

#include <stdlib.h>
#include <string.h>

static void destroy_plan(lnt_object *object) {
  lnt_plan *plan = (lnt_plan *)object;
  for (int i = 0; i < plan->step_count; i++)
    if (plan->steps[i].action && plan->steps[i].action->plan != plan)
      lnt_plan_release((lnt_plan *)plan->steps[i].action->plan);
  for (int i = 0; i < plan->held_count; i++)
    lnt_tensor_release((lnt_tensor *)plan->held[i].tensor);
  free(plan->steps);
  free(plan->held);
  lnt_arena_clear(&plan->arena);
  lnt_arena_clear(&plan->temporary);
  lnt_object_release(plan->tool);
  lnt_object_release(plan->messages);
  lnt_device_release(plan->device);
  free(plan);
}

lnt_status lnt_plan_create(lnt_plan **out, lnt_device *device, const lnt_signature *signature,
                           lnt_error *err) {
  lnt_plan *plan = *out = lnt_object_new(sizeof *plan, destroy_plan);
  LNT_TRY(lnt_check_allocated(plan, "a plan", err));
  plan->device = lnt_device_retain(device);
  plan->waits = lnt_device_is_host(device);
  plan->slot_count = signature->count;
  plan->extents = signature->extents;
  return lnt_slots_create(&plan->slots, &plan->arena, signature, err);
}

lnt_status lnt_plan_hold(lnt_plan *plan, lnt_use use, lnt_error *err) {
  lnt_use *held = lnt_list_grow(plan->held, plan->held_count, sizeof *held);
  LNT_TRY(lnt_check_allocated(held, "a plan", err));
  plan->held = held;
  held[plan->held_count++] = use;
  lnt_tensor_retain(use.tensor);
  return LNT_OK;
}

lnt_status lnt_plan_append(lnt_plan *plan, const lnt_step *step, lnt_error *err) {
  if (plan->step_count == LNT_MAX_STEPS)
    return LNT_FAIL(err, LNT_ELIMIT, "a plan has at most %d steps", LNT_MAX_STEPS);
  lnt_step *steps = lnt_list_grow(plan->steps, plan->step_count, sizeof *steps);
  LNT_TRY(lnt_check_allocated(steps, "a plan", err));
  plan->steps = steps;

  lnt_step copy = *step;
  copy.sources =
      lnt_arena_copy(&plan->arena, step->sources, step->source_count * sizeof *copy.sources, err);
  if (!copy.sources)
    return LNT_ENOMEM;
  for (int i = 0; i < step->source_count && !step->sources; i++)
    copy.sources[i] = (lnt_supply){LNT_FROM_SLOT, .place = i};
  if (step->action && step->action->plan != plan)
    lnt_plan_retain(step->action->plan);
  plan->may_balk |= step->kind == LNT_STEP_REFUSE || (step->action && step->action->check);
  plan->steps[plan->step_count++] = copy;
  return LNT_OK;
}

lnt_status lnt_plan_finish_with(lnt_plan *plan, lnt_action *action, lnt_error *err) {
  if (plan->slot_count > LNT_MAX_ARGUMENTS)
    return LNT_FAIL(err, LNT_ELIMIT, "one step has at most %d slots", LNT_MAX_ARGUMENTS);
  action->plan = plan;
  lnt_step step = {LNT_STEP_RUN, .source_count = plan->slot_count, .action = action};
  for (int i = 0; i < plan->extents.count; i++)
    step.extents[i] = i;
  LNT_TRY(lnt_plan_append(plan, &step, err));
  return lnt_plan_finish(plan, err);
}

lnt_status lnt_convert_scalar(lnt_element *element, const lnt_conversion *conversion,
                              const char *what, lnt_error *err) {
  for (int i = 1; i < conversion->count; i++) {
    const lnt_type from = conversion->types[i - 1], to = conversion->types[i];
    if (from != LNT_I64 || to != LNT_U64) /* A script gives a u64 as the i64 of the same bits. */
      LNT_TRY_IN(
          lnt_scalar_store_checked(to, element->bytes, lnt_scalar_load(from, element->bytes), err),
          err, "%s", what);
  }
  return LNT_OK;
}

/* Makes `source`, which takes from the slot `name`, take from what supplies that slot. */
static lnt_status pass_through(lnt_supply *source, const lnt_supply *outer, const char *name,
                               lnt_error *err) {
  const lnt_supply inner = *source;
  *source = *outer;
  source->shift += inner.shift;
  source->is_view |= inner.is_view;
  if (inner.kind != LNT_FROM_CONVERTED)
    return LNT_OK;
  if (outer->kind == LNT_FROM_CONSTANT)
    return lnt_convert_scalar(&source->constant, &inner.conversion, name, err);
  lnt_conversion *all = &source->conversion;
  const size_t before = outer->kind == LNT_FROM_CONVERTED ? all->count - 1 : 0;
  if (before + inner.conversion.count > sizeof all->types)
    return LNT_FAIL(err, LNT_ELIMIT, "%s passes through more than %zu types", name,
                    sizeof all->types);
  memcpy(all->types + before, inner.conversion.types, inner.conversion.count);
  all->count = (uint8_t)(before + inner.conversion.count);
  source->kind = LNT_FROM_CONVERTED;
  return LNT_OK;
}

lnt_status lnt_plan_append_all(lnt_plan *plan, const lnt_plan *inner, const lnt_supply *sources,
                               const lnt_extent_source *extents, size_t workspace, lnt_error *err) {
  plan->waits |= inner->waits;
  for (int i = 0; i < inner->held_count; i++)
    LNT_TRY(lnt_plan_hold(plan, inner->held[i], err));
  for (int n = 0; n < inner->step_count; n++) {
    LNT_TRY(lnt_plan_append(plan, &inner->steps[n], err));
    lnt_step *step = &plan->steps[plan->step_count - 1];
    for (int i = 0; i < LNT_MAX_EXTENTS; i++)
      if (step->extents[i] >= 0)
        step->extents[i] = extents[step->extents[i]];
    step->converts = false;
    for (int i = 0; i < step->source_count; i++) {
      lnt_supply *source = &step->sources[i];
      if (source->kind == LNT_FROM_SLOT || source->kind == LNT_FROM_CONVERTED)
        LNT_TRY(
            pass_through(source, &sources[source->place], inner->slots[source->place].name, err));
      else if (source->kind == LNT_FROM_WORKSPACE)
        source->place += workspace;
      step->converts |= source->kind == LNT_FROM_CONVERTED;
    }
    plan->may_balk |= step->converts;
  }
  return LNT_OK;
}

static void list_extent(lnt_plan *plan, int index) {
  const lnt_extents *extents = &plan->extents;
  const lnt_range *range = &extents->ranges[index];
  int position = 0;
  for (int i = 0; i < extents->count; i++)
    position += strcmp(extents->names[i], extents->names[index]) < 0;
  lnt_listed_extent *listed = &plan->listed[position];
  *listed = (lnt_listed_extent){
      {extents->names[index], range->low, range->high, range->step}, index, .slot = -1};
  for (int i = 0; i < plan->slot_count && listed->slot < 0; i++)
    if (!plan->slots[i].declared.optional &&
        (listed->mode = lnt_slot_mode_of(&plan->slots[i], index)) >= 0)
      listed->slot = i;
}

/* A bound plan that is called many times is held once. Sorting puts its repeats side by side. */
static void index_held(lnt_plan *plan) {
  lnt_use *held = plan->held;
  lnt_uses_index(held, plan->held_count);
  int kept = 0;
  for (int i = 0; i < plan->held_count; i++)
    if (kept == 0 || held[i].serial != held[kept - 1].serial ||
        held[i].tensor != held[kept - 1].tensor)
      held[kept++] = held[i];
    else
      lnt_tensor_release((lnt_tensor *)held[i].tensor);
  lnt_uses_index(held, plan->held_count = kept);
}

bool lnt_plan_has_root(const lnt_plan *plan, const char *path) {
  const size_t length = lnt_root_length(path);
  for (int i = plan->root_count - 1; i >= 0; i--) {
    const char *name = plan->slots[plan->roots[i]].name;
    if (strncmp(name, path, length) == 0 && lnt_root_length(name + length) == 0)
      return true;
  }
  return false;
}

static lnt_status list_roots(lnt_plan *plan, lnt_error *err) {
  bool has_paths = false;
  for (int i = 0; i < plan->slot_count; i++)
    has_paths |= strchr(plan->slots[i].name, '.') != NULL;
  if (!has_paths)
    return LNT_OK;
  if (!(plan->roots = lnt_arena_copy(&plan->arena, NULL, plan->slot_count * sizeof(int), err)))
    return LNT_ENOMEM;
  for (int i = 0; i < plan->slot_count; i++)
    if (!lnt_plan_has_root(plan, plan->slots[i].name))
      plan->roots[plan->root_count++] = i;
  return LNT_OK;
}

lnt_status lnt_plan_finish(lnt_plan *plan, lnt_error *err) {
  LNT_TRY(list_roots(plan, err));
  for (int i = 0; i < plan->extents.count; i++)
    list_extent(plan, i);
  index_held(plan);
  for (int i = 0; i < plan->held_count; i++) {
    lnt_use *use = &plan->held[i];
    if (!(use->name = lnt_arena_copy(&plan->arena, use->name, strlen(use->name) + 1, err)))
      return LNT_ENOMEM;
  }
  lnt_arena_clear(&plan->temporary);
  return LNT_OK;
}

lnt_plan *lnt_plan_retain(const lnt_plan *plan) { return lnt_object_retain(&plan->object); }

void lnt_plan_release(lnt_plan *plan) { lnt_object_release((lnt_object *)plan); }

size_t lnt_plan_workspace_bytes(const lnt_plan *plan) { return plan->workspace_bytes; }

int lnt_plan_slot_count(const lnt_plan *plan) { return plan->slot_count; }

const lnt_slot *lnt_plan_slot(const lnt_plan *plan, int index) {
  return index >= 0 && index < plan->slot_count ? &plan->slots[index].declared : NULL;
}

int lnt_plan_extent_count(const lnt_plan *plan) { return plan->extents.count; }

const lnt_extent *lnt_plan_extent(const lnt_plan *plan, int index) {
  return index >= 0 && index < plan->extents.count ? &plan->listed[index].declared : NULL;
}

lnt_device *lnt_plan_device(const lnt_plan *plan) { return plan->device; }
