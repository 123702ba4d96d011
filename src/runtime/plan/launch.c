/* Checking a launch's arguments against a plan's slots, and running its steps. Success is the hot
 * path: it formats no text, copies no layout, and touches only as much stack as the plan needs. */
#include "lunatile/random.h"
#include "runtime/memory/tensor.h"
#include "runtime/plan/step.h"
#include "support/extensible.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static lnt_status check_device(const lnt_plan *plan, const lnt_device *device, const char *what,
                               lnt_error *err) {
  if (lnt_device_same(device, plan->device))
    return LNT_OK;
  const lnt_device_label given = lnt_device_label_of(device);
  const lnt_device_label wanted = lnt_device_label_of(plan->device);
  return LNT_FAIL(err, LNT_EMISMATCH, "%s is on device %s, but the plan is for %s%s", what,
                  given.text, strcmp(given.text, wanted.text) == 0 ? "another opening of " : "",
                  wanted.text);
}

/* ---- Extents ---- */

static lnt_status read_extent(int64_t *out, const lnt_frame *frame, const lnt_listed_extent *extent,
                              lnt_error *err) {
  *out = extent->declared.high;
  if (extent->slot < 0 && extent->declared.low < extent->declared.high)
    return LNT_FAIL(err, LNT_EINVALID,
                    "no required tensor has a mode of extent %s, so the launch must state the "
                    "extents",
                    extent->declared.name);
  if (extent->slot < 0)
    return LNT_OK;
  const lnt_tensor *tensor = frame->given[extent->slot].tensor;
  const lnt_owned_slot *slot = &frame->plan->slots[extent->slot];
  if (!tensor)
    return LNT_FAIL(err, LNT_EINVALID, "tensor %s is missing", slot->name);

  const lnt_layout *layout = &tensor->layout.inner;
  lnt_layout mode;
  if (lnt_layout_rank(layout) == layout->leaves && extent->mode < layout->leaves)
    *out = layout->extent[extent->mode];
  else if (lnt_layout_mode(&mode, layout, extent->mode, NULL) == LNT_OK)
    *out = lnt_layout_size(&mode);
  else
    return LNT_FAIL(err, LNT_EMISMATCH, "%s has layout %s, but the plan is for one of rank %d",
                    slot->name, lnt_composed_brief(&tensor->layout).text,
                    lnt_layout_rank(&slot->layout->inner));
  return LNT_OK;
}

static lnt_status choose_extents(lnt_frame *frame, const int64_t *stated, lnt_error *err) {
  const lnt_plan *plan = frame->plan;
  for (int i = 0; i < plan->extents.count; i++) {
    const lnt_listed_extent *extent = &plan->listed[i];
    const lnt_range *range = &plan->extents.ranges[extent->index];
    int64_t *value = &frame->extents[extent->index];
    if (stated)
      *value = stated[i];
    else
      LNT_TRY(read_extent(value, frame, extent, err));
    if (!lnt_range_holds(range, *value))
      return LNT_FAIL(err, LNT_EBOUNDS, "%s is %" PRId64 ", outside the plan's range of %s",
                      extent->declared.name, *value, lnt_range_brief(range).text);
    frame->digest = lnt_random_bits(frame->digest + frame->stated, *value);
  }
  return LNT_OK;
}

typedef struct extents_text {
  char text[LNT_MAX_EXTENTS * (LNT_MAX_NAME + 32)];
} extents_text;

/* " with m = 5, n = 2", or nothing. */
static extents_text describe_extents(const lnt_frame *frame) {
  extents_text out = {""};
  for (int i = 0, length = 0; i < frame->plan->extents.count; i++) {
    const lnt_listed_extent *extent = &frame->plan->listed[i];
    length += snprintf(out.text + length, sizeof out.text - length, "%s %s = %" PRId64,
                       i > 0 ? "," : " with", extent->declared.name, frame->extents[extent->index]);
  }
  return out;
}

/* ---- Tensors ---- */

/* Whether the layout indexes as `wanted` does, once the leaves that vary are cut to its lengths. */
static bool leads_with(const lnt_composed *layout, const lnt_composed *wanted,
                       const lnt_owned_slot *slot) {
  if (layout->inner.leaves != wanted->inner.leaves)
    return false;
  lnt_composed part;
  lnt_composed_copy(&part, layout);
  for (int leaf = 0; leaf < part.inner.leaves; leaf++)
    if (part.inner.extent[leaf] > wanted->inner.extent[leaf] && lnt_slot_leaf_patch(slot, leaf))
      part.inner.extent[leaf] = wanted->inner.extent[leaf];
  return lnt_same_indexing(&part, wanted);
}

/* Out of line, to keep its layouts off the stack of a launch that needs none. */
__attribute__((noinline)) static lnt_status compare_layouts(const lnt_frame *frame,
                                                            const lnt_owned_slot *slot,
                                                            const lnt_composed *layout,
                                                            lnt_error *err) {
  lnt_composed storage;
  const lnt_composed *wanted = lnt_slot_layout(&storage, slot, frame->extents);
  const bool varies = slot->patches.count > 0;
  if (!(varies && frame->stated && leads_with(layout, wanted, slot)) &&
      !lnt_same_indexing(layout, wanted))
    return LNT_FAIL(err, LNT_EMISMATCH, "%s has layout %s, but%s the plan is for %s", slot->name,
                    lnt_composed_brief(layout).text, varies ? describe_extents(frame).text : "",
                    lnt_composed_brief(wanted).text);
  /* A stride that clears the modes below it at the highest extents may not do so at others. */
  return varies && slot->declared.kind == LNT_SLOT_WRITE
             ? lnt_check_writable(wanted, slot->name, err)
             : LNT_OK;
}

/* No layout ever changes, so a tensor that is given to one slot again, at the same extents, is
 * compared once. */
static lnt_status check_layout(const lnt_frame *frame, const lnt_owned_slot *slot,
                               const lnt_tensor *tensor, lnt_error *err) {
  const uint64_t fit = slot->serial + (slot->patches.count > 0 ? frame->digest : 0);
  if (atomic_load_explicit(&tensor->last_fit, memory_order_relaxed) == fit)
    return LNT_OK;
  LNT_TRY(compare_layouts(frame, slot, &tensor->layout, err));
  atomic_store_explicit(&((lnt_tensor *)tensor)->last_fit, fit, memory_order_relaxed);
  return LNT_OK;
}

inline lnt_status lnt_check_tensor(const lnt_frame *frame, const lnt_owned_slot *slot,
                                   const lnt_tensor *tensor, lnt_error *err) {
  const lnt_slot *wanted = &slot->declared;
  if (!tensor)
    return wanted->optional ? LNT_OK
                            : LNT_FAIL(err, LNT_EINVALID, "tensor %s is missing", slot->name);
  LNT_TRY(check_device(frame->plan, tensor->device, slot->name, err));
  if (tensor->type != wanted->type)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s has type %s, but the plan is for %s", slot->name,
                    lnt_type_name(tensor->type), lnt_type_name(wanted->type));

  if (slot->layout)
    LNT_TRY(check_layout(frame, slot, tensor, err));
  if (wanted->kind == LNT_SLOT_WRITE)
    LNT_TRY(lnt_tensor_check_mutable(tensor, slot->name, err));
  if (!slot->layout && wanted->kind == LNT_SLOT_WRITE)
    LNT_TRY(lnt_check_writable(&tensor->layout, slot->name, err));

  if (tensor->align < wanted->align && tensor->begin != tensor->end)
    return LNT_FAIL(err, LNT_EMISMATCH,
                    "%s is aligned to %d bytes, but the plan needs an alignment of %d", slot->name,
                    tensor->align, wanted->align);
  return LNT_OK;
}

static lnt_status check_workspace(const lnt_plan *plan, uintptr_t address, size_t bytes,
                                  lnt_error *err) {
  if (plan->workspace_bytes == 0)
    return LNT_OK;
  if (!address || bytes < plan->workspace_bytes)
    return LNT_FAIL(err, LNT_EMISMATCH, "the workspace has %zu bytes, but the plan needs %zu",
                    address ? bytes : 0, plan->workspace_bytes);
  if (address % LNT_WORKSPACE_ALIGN != 0)
    return LNT_FAIL(err, LNT_EMISMATCH, "the workspace must be aligned to %d bytes",
                    LNT_WORKSPACE_ALIGN);
  return LNT_OK;
}

static lnt_status keep_for_graph(const lnt_plan *plan, lnt_stream *stream, const lnt_given *given,
                                 lnt_error *err) {
  for (int i = 0; i < plan->slot_count; i++)
    if (given[i].tensor)
      LNT_TRY(lnt_stream_keep(stream, &given[i].tensor->buffer->object, err));
  return lnt_stream_keep(stream, &plan->object, err);
}

/* ---- Steps ---- */

static void gather_extents(int64_t *out, const lnt_frame *frame, const lnt_step *step) {
  for (int i = 0; i < step->action->plan->extents.count; i++)
    out[i] = lnt_extent_from(frame->extents, step->extents[i]);
}

static bool is_given(const lnt_frame *frame, const lnt_supply *source) {
  return source->kind == LNT_FROM_SLOT ? frame->given[source->place].tensor != NULL
                                       : source->kind != LNT_FROM_NOWHERE;
}

/* The first step from n on that runs or refuses, or the number of steps. */
static inline int next_step(const lnt_frame *frame, int n) {
  for (; n < frame->plan->step_count; n++) {
    const lnt_step *step = &frame->plan->steps[n];
    if (step->kind == LNT_STEP_RUN || step->kind == LNT_STEP_REFUSE)
      break;
    const bool goes_on =
        step->kind == LNT_STEP_SKIP_OUTSIDE
            ? lnt_range_holds(&step->range, lnt_extent_from(frame->extents, step->extents[0]))
            : step->kind == LNT_STEP_SKIP_WITHOUT && is_given(frame, step->sources);
    n += goes_on ? 0 : step->skipped;
  }
  return n;
}

/* Fills the arguments that a step takes in another type, which then lie in `elements`. */
static lnt_status convert_scalars(void **arguments, lnt_element *elements, const lnt_frame *frame,
                                  const lnt_step *step, lnt_error *err) {
  for (int i = 0; i < step->source_count; i++) {
    const lnt_supply *source = &step->sources[i];
    if (source->kind != LNT_FROM_CONVERTED)
      continue;
    elements[i] = frame->given[source->place].encoded;
    arguments[i] = elements[i].bytes;
    LNT_TRY(lnt_convert_scalar(&elements[i], &source->conversion,
                               frame->plan->slots[source->place].name, err));
  }
  return LNT_OK;
}

/* Runs the call, or with none only checks. Out of line, to keep the elements off other launches'
 * stacks. */
__attribute__((noinline)) static lnt_status with_converted(const lnt_frame *frame,
                                                           const lnt_step *step, void **arguments,
                                                           const lnt_invocation *call,
                                                           lnt_error *err) {
  lnt_element elements[LNT_MAX_ARGUMENTS];
  LNT_TRY(convert_scalars(arguments, elements, frame, step, err));
  return call ? step->action->run(step->action, call, err) : LNT_OK;
}

static lnt_status check_steps(const lnt_frame *frame, lnt_error *err) {
  for (int n = 0; (n = next_step(frame, n)) < frame->plan->step_count; n++) {
    const lnt_step *step = &frame->plan->steps[n];
    if (step->kind == LNT_STEP_REFUSE)
      return LNT_FAIL(err, LNT_EBOUNDS, "none of the plan's choices takes these tensors%s",
                      describe_extents(frame).text);
    void *unused[LNT_MAX_ARGUMENTS];
    if (step->converts)
      LNT_TRY(with_converted(frame, step, unused, NULL, err));
    if (!step->action->check)
      continue;
    int64_t extents[LNT_MAX_EXTENTS];
    gather_extents(extents, frame, step);
    LNT_TRY(step->action->check(step->action, extents, err));
  }
  return LNT_OK;
}

static void *argument_from(const lnt_frame *frame, lnt_supply *source) {
  if (source->kind == LNT_FROM_SLOT) {
    void *argument = frame->given[source->place].argument;
    return argument ? lnt_pointer((uintptr_t)argument + source->shift) : NULL;
  }
  if (source->kind == LNT_FROM_WORKSPACE)
    return lnt_pointer(frame->workspace + source->place + source->shift);
  if (source->kind == LNT_FROM_TENSOR)
    return lnt_pointer(source->tensor->address + source->shift);
  return source->kind == LNT_FROM_CONSTANT ? source->constant.bytes : NULL;
}

static lnt_status run_steps(const lnt_frame *frame, lnt_error *err) {
  for (int n = 0; (n = next_step(frame, n)) < frame->plan->step_count; n++) {
    const lnt_step *step = &frame->plan->steps[n];
    void *arguments[LNT_MAX_ARGUMENTS];
    for (int i = 0; i < step->source_count; i++)
      arguments[i] = argument_from(frame, &step->sources[i]);
    lnt_invocation call = {frame, arguments, .sources = step->sources};
    gather_extents(call.extents, frame, step);
    LNT_TRY(step->converts ? with_converted(frame, step, arguments, &call, err)
                           : step->action->run(step->action, &call, err));
  }
  return LNT_OK;
}

/* ---- The whole ---- */

lnt_status lnt_plan_run(const lnt_plan *plan, lnt_stream *stream, lnt_given *given, void *workspace,
                        size_t workspace_bytes, const int64_t *stated, lnt_error *err) {
  lnt_frame frame = {plan, stream, given, (uintptr_t)workspace, .stated = stated != NULL};
  LNT_TRY(choose_extents(&frame, stated, err));
  for (int i = 0; i < plan->slot_count; i++) {
    const lnt_owned_slot *slot = &plan->slots[i];
    if (lnt_slot_is_tensor(slot)) {
      LNT_TRY(lnt_check_tensor(&frame, slot, given[i].tensor, err));
      given[i].argument = given[i].tensor ? lnt_pointer(given[i].tensor->address) : NULL;
    } else {
      const bool needed_given = slot->needs >= 0 && given[slot->needs].tensor;
      LNT_TRY(lnt_slot_encode(&given[i].encoded, slot, given[i].scalar, needed_given, err));
      given[i].argument = given[i].encoded.bytes;
    }
  }
  LNT_TRY(check_device(plan, stream->device, "the stream", err));
  LNT_TRY(check_workspace(plan, frame.workspace, workspace_bytes, err));
  LNT_TRY(lnt_check_overlap(plan, given, plan->workspace_bytes > 0 ? frame.workspace : 0, err));
  if (plan->may_balk)
    LNT_TRY(check_steps(&frame, err));

  if (stream->capturing)
    LNT_TRY(keep_for_graph(plan, stream, given, err));
  LNT_WORK_ON(stream, err);
  return run_steps(&frame, err);
}

static lnt_status check_count(const void *list, int count, int most, const char *what,
                              lnt_error *err) {
  if (count < 0 || count > most)
    return LNT_FAIL(err, LNT_EINVALID, "the launch has %d %s, but the plan takes at most %d", count,
                    what, most);
  if (count > 0 && !list)
    return LNT_FAIL(err, LNT_EINVALID, "the launch counts %d %s, but lists none", count, what);
  return LNT_OK;
}

static lnt_status list_and_run(const lnt_plan *plan, const lnt_launch *launch, lnt_given *given,
                               lnt_error *err) {
  int tensors = 0, scalars = 0;
  for (int i = 0; i < plan->slot_count; i++) {
    const bool is_tensor = lnt_slot_is_tensor(&plan->slots[i]);
    const int n = is_tensor ? tensors++ : scalars++;
    given[i].tensor =
        is_tensor && launch->operands && n < launch->operand_count ? launch->operands[n] : NULL;
    given[i].scalar =
        !is_tensor && launch->scalars && n < launch->scalar_count ? &launch->scalars[n] : NULL;
  }
  LNT_TRY(check_count(launch->operands, launch->operand_count, tensors, "operands", err));
  LNT_TRY(check_count(launch->scalars, launch->scalar_count, scalars, "scalars", err));
  const size_t stated = launch->extent_count;
  if (stated > 0 && stated != (size_t)lnt_plan_extent_count(plan))
    return LNT_FAIL(err, LNT_EINVALID, "the launch has %zu extents, but the plan has %d", stated,
                    lnt_plan_extent_count(plan));
  if ((stated > 0) != (launch->extents != NULL))
    return LNT_FAIL(err, LNT_EINVALID,
                    "the launch must set both extents and extent_count, or neither");
  return lnt_plan_run(plan, launch->stream, given, launch->workspace, launch->workspace_bytes,
                      launch->extents, err);
}

lnt_status lnt_plan_launch(const lnt_plan *plan, const lnt_launch *launch, lnt_error *err) {
  LNT_TRY(lnt_check_extensible(launch, sizeof *launch, "the launch", "lnt_launch", err));
  if (!launch->stream)
    return LNT_FAIL(err, LNT_EINVALID, "the launch has no stream");
  lnt_given few[LNT_FEW_SLOTS], *many = NULL;
  if (plan->slot_count > LNT_FEW_SLOTS)
    LNT_TRY(lnt_check_allocated(many = malloc(plan->slot_count * sizeof *many), "a launch", err));
  const lnt_status status = list_and_run(plan, launch, many ? many : few, err);
  free(many);
  return status;
}
