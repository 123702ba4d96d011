/* Making dynamic plans. dynamic_launch.c has their part in a launch. */
#include "runtime/plan/dynamic.h"

#include "algebra/error.h"
#include "runtime/plan/elastic.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void lnt_dynamic_destroy(lnt_dynamic *dynamic) {
  if (!dynamic)
    return;
  for (int i = 0; i < LNT_MAX_SLOTS; i++)
    free(dynamic->rules[i]);
  for (int i = 0; i < dynamic->piece_count; i++) {
    lnt_plan_release(dynamic->pieces[i].plan);
    lnt_plan_release(dynamic->pieces[i].bare);
  }
  free(dynamic);
}

static lnt_status out_of_memory(lnt_error *err) {
  return LNT_FAIL(err, LNT_ENOMEM, "out of memory for a plan");
}

/* A dynamic plan with the model's slots and workspace, and as yet no rules, steps or pieces. */
static lnt_status create_like(lnt_plan **out, const lnt_plan *model, const lnt_extent *extents,
                              int count, int pieces, lnt_error *err) {
  lnt_slot slots[LNT_MAX_SLOTS];
  for (int i = 0; i < model->slot_count; i++)
    slots[i] = model->slots[i].declared;
  LNT_TRY(lnt_plan_create(out, model->device, slots, model->slot_count, err));
  (*out)->workspace_bytes = model->workspace_bytes;
  lnt_dynamic *dynamic = calloc(1, sizeof *dynamic + (size_t)pieces * sizeof(lnt_owned_piece));
  if (!dynamic)
    return out_of_memory(err);
  (*out)->dynamic = dynamic;
  dynamic->count = count;
  for (int i = 0; i < count; i++) {
    snprintf(dynamic->names[i], sizeof dynamic->names[i], "%s", extents[i].name);
    dynamic->extents[i] = (lnt_extent){dynamic->names[i], extents[i].low, extents[i].high};
    dynamic->sources[i].slot = -1;
  }
  return LNT_OK;
}

static lnt_status finish(lnt_plan **out, lnt_plan *plan, lnt_status status) {
  if (status == LNT_OK)
    *out = plan;
  else
    lnt_plan_release(plan);
  return status;
}

static bool have_same_slots(const lnt_plan *a, const lnt_plan *b) {
  bool same = lnt_device_same(a->device, b->device) && a->slot_count == b->slot_count;
  for (int i = 0; same && i < a->slot_count; i++) {
    const lnt_slot *x = &a->slots[i].declared, *y = &b->slots[i].declared;
    same = strcmp(x->name, y->name) == 0 && x->kind == y->kind && x->type == y->type &&
           x->align == y->align && x->optional == y->optional && !x->layout == !y->layout &&
           a->slots[i].needs == b->slots[i].needs;
  }
  return same;
}

static bool is_extent(const lnt_term *term, int index) {
  for (int i = 0; i < LNT_MAX_EXTENTS; i++)
    if (term->power[i] != (i == index))
      return false;
  return term->coefficient == 1;
}

static bool fit_leaf(lnt_leaf_rule *out, const lnt_layout *const *layouts, int leaf,
                     const lnt_sampling *sampling) {
  int64_t extents[LNT_MAX_SAMPLES], strides[LNT_MAX_SAMPLES];
  for (int s = 0; s <= sampling->count; s++) {
    extents[s] = layouts[s]->extent[leaf];
    strides[s] = layouts[s]->stride[leaf];
  }
  return lnt_term_fit(&out->extent, extents, sampling) &&
         lnt_term_fit(&out->stride, strides, sampling);
}

static lnt_status fit_slot(lnt_dynamic *dynamic, const lnt_plan *const *samples, int index,
                           const lnt_sampling *sampling, lnt_error *err) {
  const lnt_owned_slot *slot = &samples[0]->slots[index];
  const lnt_layout *layouts[LNT_MAX_SAMPLES];
  bool varies = false, fits = true;
  for (int s = 0; slot->layout && s <= sampling->count; s++) {
    const lnt_composed *own = samples[s]->slots[index].layout;
    varies = varies || !lnt_composed_equal(own, slot->layout);
    fits = fits && own->stages == 0 && own->inner.leaves == slot->layout->inner.leaves;
    layouts[s] = &own->inner;
  }
  if (!varies)
    return LNT_OK;

  lnt_leaf_rule *rules = dynamic->rules[index] = calloc((size_t)layouts[0]->leaves, sizeof *rules);
  if (!rules)
    return out_of_memory(err);
  for (int leaf = 0; fits && leaf < layouts[0]->leaves; leaf++) {
    fits = fit_leaf(&rules[leaf], layouts, leaf, sampling);
    const int mode =
        lnt_part_mode_of(lnt_nesting_whole(&layouts[0]->nesting, layouts[0]->leaves), leaf);
    for (int i = 0; fits && i < dynamic->count && !slot->declared.optional; i++)
      if (dynamic->sources[i].slot < 0 && is_extent(&rules[leaf].extent, i) &&
          lnt_dynamic_mode_size(layouts[0], mode) == sampling->extent[i]) {
        dynamic->sources[i].slot = index;
        dynamic->sources[i].mode = mode;
      }
  }
  return fits ? LNT_OK
              : LNT_FAIL(err, LNT_EMISMATCH, "the layout of %s is no product of the extents",
                         slot->name);
}

static bool have_same_steps(const lnt_plan *a, const lnt_plan *b) {
  bool same = a->step_count == b->step_count;
  for (int n = 0; same && n < a->step_count; n++) {
    const lnt_step *x = &a->steps[n], *y = &b->steps[n];
    same = x->action->argument_count == y->action->argument_count;
    for (int i = 0; same && i < x->action->argument_count; i++)
      same = x->sources[i].kind == y->sources[i].kind &&
             (x->sources[i].kind != LNT_FROM_SLOT || x->sources[i].place == y->sources[i].place);
  }
  return same;
}

/* The step keeps the first sample's constants and places in the workspace. */
static lnt_status fit_step(lnt_plan *plan, const lnt_plan *const *samples, int n,
                           const lnt_sampling *sampling, lnt_error *err) {
  const lnt_step *step = &samples[0]->steps[n];
  const int count = step->action->argument_count;
  lnt_supply sources[LNT_MAX_ARGUMENTS];
  bool shrinks = false;
  for (int i = 0; i < count; i++) {
    sources[i] = step->sources[i];
    shrinks |= sources[i].kind == LNT_FROM_SLOT && plan->dynamic->rules[sources[i].place];
  }
  sources[count] = (lnt_supply){.kind = LNT_FROM_EXTENTS};

  const lnt_action *actions[LNT_MAX_SAMPLES];
  for (int s = 0; s <= sampling->count; s++)
    actions[s] = samples[s]->steps[n].action;
  lnt_action *action;
  LNT_TRY(lnt_elastic_fit(&action, actions, sampling, shrinks, err));
  const lnt_status status = lnt_plan_append(plan, action, sources, err);
  lnt_object_release(&action->object);
  return status;
}

static lnt_status fit_plan(lnt_plan *plan, const lnt_plan *const *samples, lnt_error *err) {
  lnt_dynamic *dynamic = plan->dynamic;
  lnt_sampling sampling = {.count = dynamic->count};
  for (int i = 0; i < dynamic->count; i++)
    sampling.extent[i] = dynamic->extents[i].high;
  for (int s = 0; s <= dynamic->count; s++)
    if (samples[s]->dynamic || !have_same_slots(samples[0], samples[s]) ||
        !have_same_steps(samples[0], samples[s]))
      return LNT_FAIL(err, LNT_EMISMATCH, "it takes other steps for other extents");

  for (int i = 0; i < plan->slot_count; i++)
    LNT_TRY(fit_slot(dynamic, samples, i, &sampling, err));
  for (int i = 0; i < dynamic->count; i++)
    if (dynamic->sources[i].slot < 0 && dynamic->extents[i].low < dynamic->extents[i].high)
      return LNT_FAIL(err, LNT_EINVALID, "no required tensor has a mode of extent %s",
                      dynamic->names[i]);
  for (int n = 0; n < samples[0]->step_count; n++)
    LNT_TRY(fit_step(plan, samples, n, &sampling, err));
  return LNT_OK;
}

lnt_status lnt_plan_generalize(lnt_plan **out, const lnt_extent *extents, int count,
                               const lnt_plan *const *samples, lnt_error *err) {
  for (int i = 0; i < count; i++)
    if (extents[i].low < 1 || extents[i].low > extents[i].high)
      return LNT_FAIL(err, LNT_EINVALID,
                      "the range of %s must start at 1 or more, and not be empty", extents[i].name);
  lnt_plan *plan = NULL;
  const lnt_status status = create_like(&plan, samples[0], extents, count, 0, err);
  return finish(out, plan, status == LNT_OK ? fit_plan(plan, samples, err) : status);
}

/* Has the whole plan ask of a launch whatever this part does. */
static lnt_status take_on(lnt_plan *plan, const lnt_plan *part, bool bare, lnt_error *err) {
  if (lnt_plan_extent_count(part) != plan->dynamic->count || part->dynamic->piece_count > 0 ||
      !have_same_slots(plan, part))
    return LNT_FAIL(err, LNT_EMISMATCH,
                    "the pieces of a plan must have the same slots and extents");
  if (part->workspace_bytes > plan->workspace_bytes)
    plan->workspace_bytes = part->workspace_bytes;
  for (int i = 0; i < plan->slot_count && !bare; i++)
    if (part->slots[i].same_as != plan->slots[i].same_as) {
      plan->slots[i].same_as = -1;
      plan->slots[i].declared.same_as = NULL;
    }
  return LNT_OK;
}

static lnt_status add_pieces(lnt_plan *plan, const lnt_piece *pieces, int count, lnt_error *err) {
  lnt_dynamic *dynamic = plan->dynamic;
  const lnt_dynamic *last = pieces[count - 1].plan->dynamic;
  memcpy(dynamic->sources, last->sources, sizeof dynamic->sources);
  for (int i = 0; i < plan->slot_count; i++) {
    if (!last->rules[i])
      continue;
    const size_t bytes = (size_t)plan->slots[i].layout->inner.leaves * sizeof(lnt_leaf_rule);
    dynamic->rules[i] = malloc(bytes);
    if (!dynamic->rules[i])
      return out_of_memory(err);
    memcpy(dynamic->rules[i], last->rules[i], bytes);
  }

  for (const lnt_piece *piece = pieces; piece < pieces + count; piece++) {
    LNT_TRY(take_on(plan, piece->plan, false, err));
    if (piece->bare)
      LNT_TRY(take_on(plan, piece->bare, true, err));
    lnt_owned_piece *own = &dynamic->pieces[dynamic->piece_count++];
    own->plan = lnt_plan_retain(piece->plan);
    own->bare = piece->bare ? lnt_plan_retain(piece->bare) : NULL;
    for (int i = 0; i < dynamic->count; i++)
      own->high[i] = piece->plan->dynamic->extents[i].high;
  }
  return LNT_OK;
}

lnt_status lnt_plan_pieces(lnt_plan **out, const lnt_piece *pieces, int count, lnt_error *err) {
  if (count < 1 || !pieces[count - 1].plan->dynamic)
    return LNT_FAIL(err, LNT_EINVALID, "a dynamic plan needs a piece, which is itself dynamic");
  const lnt_plan *last = pieces[count - 1].plan;
  lnt_plan *plan = NULL;
  const lnt_status status =
      create_like(&plan, last, last->dynamic->extents, last->dynamic->count, count, err);
  return finish(out, plan, status == LNT_OK ? add_pieces(plan, pieces, count, err) : status);
}
