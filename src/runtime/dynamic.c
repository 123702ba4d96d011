#include "runtime/dynamic.h"

#include "algebra/error.h"
#include "runtime/elastic.h"
#include "runtime/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One leaf of a slot's layout. If its extent varies, it is a whole mode. */
typedef struct leaf_rule {
  lnt_term extent, stride;
  int mode;
} leaf_rule;

typedef struct owned_piece {
  int64_t high[LNT_MAX_EXTENTS];
  lnt_plan *plan, *bare;
} owned_piece;

struct lnt_dynamic {
  int count, piece_count;
  lnt_extent extents[LNT_MAX_EXTENTS];
  char names[LNT_MAX_EXTENTS][LNT_MAX_SLOT_NAME + 1];
  struct {
    int slot, mode; /* Where a launch reads the extent. The slot is -1 if it cannot vary. */
  } sources[LNT_MAX_EXTENTS];
  leaf_rule *rules[LNT_MAX_SLOTS]; /* NULL for a slot that does not vary. */
  owned_piece pieces[];            /* None if the plan's own steps run. */
};

int lnt_plan_extent_count(const lnt_plan *plan) { return plan->dynamic ? plan->dynamic->count : 0; }

const lnt_extent *lnt_plan_extent(const lnt_plan *plan, int index) {
  return index >= 0 && index < lnt_plan_extent_count(plan) ? &plan->dynamic->extents[index] : NULL;
}

/* ---- Launching ---- */

/* -1 if the layout has no such mode. */
static int64_t mode_size(const lnt_layout *layout, int mode) {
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
  *out = mode_size(&tensor->layout.inner, dynamic->sources[index].mode);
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
                       const leaf_rule *rules) {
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
  const leaf_rule *rules = plan->dynamic->rules[slot];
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
  const owned_piece *piece = dynamic->pieces;
  while (!bounds_hold(piece->high, extents, dynamic->count))
    piece++;
  for (int i = 0; piece->bare && i < plan->slot_count; i++)
    if (plan->slots[i].declared.optional && given[i].tensor)
      return piece->plan;
  return piece->bare ? piece->bare : piece->plan;
}

/* ---- Making ---- */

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
  lnt_dynamic *dynamic = calloc(1, sizeof *dynamic + (size_t)pieces * sizeof(owned_piece));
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

static bool fit_leaf(leaf_rule *out, const lnt_layout *const *layouts, int leaf,
                     const lnt_sampling *sampling) {
  int64_t extents[LNT_MAX_SAMPLES], strides[LNT_MAX_SAMPLES];
  for (int s = 0; s <= sampling->count; s++) {
    extents[s] = layouts[s]->extent[leaf];
    strides[s] = layouts[s]->stride[leaf];
  }
  out->mode = lnt_part_mode_of(lnt_nesting_whole(&layouts[0]->nesting, layouts[0]->leaves), leaf);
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

  leaf_rule *rules = dynamic->rules[index] = calloc((size_t)layouts[0]->leaves, sizeof *rules);
  if (!rules)
    return out_of_memory(err);
  for (int leaf = 0; fits && leaf < layouts[0]->leaves; leaf++) {
    fits = fit_leaf(&rules[leaf], layouts, leaf, sampling);
    for (int i = 0; fits && i < dynamic->count && !slot->declared.optional; i++)
      if (dynamic->sources[i].slot < 0 && is_extent(&rules[leaf].extent, i) &&
          mode_size(layouts[0], rules[leaf].mode) == sampling->extent[i]) {
        dynamic->sources[i].slot = index;
        dynamic->sources[i].mode = rules[leaf].mode;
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
    const size_t bytes = (size_t)plan->slots[i].layout->inner.leaves * sizeof(leaf_rule);
    dynamic->rules[i] = malloc(bytes);
    if (!dynamic->rules[i])
      return out_of_memory(err);
    memcpy(dynamic->rules[i], last->rules[i], bytes);
  }

  for (const lnt_piece *piece = pieces; piece < pieces + count; piece++) {
    LNT_TRY(take_on(plan, piece->plan, false, err));
    if (piece->bare)
      LNT_TRY(take_on(plan, piece->bare, true, err));
    owned_piece *own = &dynamic->pieces[dynamic->piece_count++];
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
