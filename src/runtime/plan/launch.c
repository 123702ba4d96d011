/* Checking a launch's arguments against a plan's slots, and running its steps. Success is the hot
 * path: it formats no text, copies no layout, and touches only as much stack as the plan needs. */
#include "runtime/plan/launch.h"

#include "algebra/error.h"
#include "runtime/device/extensible.h"
#include "runtime/memory/tensor.h"
#include "runtime/plan/dynamic.h"
#include "runtime/plan/step.h"

#include <string.h>

static bool is_tensor(const lnt_owned_slot *slot) { return slot->declared.kind != LNT_SLOT_SCALAR; }

static bool is_empty(const lnt_tensor *tensor) { return tensor->begin == tensor->end; }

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

/* The extents of one launch of a dynamic plan. */
typedef struct chosen_extents {
  int64_t values[LNT_MAX_EXTENTS];
  bool stated;
} chosen_extents;

/* Neither layout ever changes, so a tensor that is given to one slot again is compared once. */
static bool fits_layout(const lnt_tensor *tensor, const lnt_owned_slot *slot) {
  if (atomic_load_explicit(&tensor->fitting_slot, memory_order_relaxed) == slot->serial)
    return true;
  if (!lnt_same_indexing(&tensor->layout, slot->layout))
    return false;
  atomic_store_explicit(&((lnt_tensor *)tensor)->fitting_slot, slot->serial, memory_order_relaxed);
  return true;
}

static lnt_status check_tensor(const lnt_plan *plan, int index, const lnt_tensor *tensor,
                               const chosen_extents *extents, lnt_error *err) {
  const lnt_owned_slot *slot = &plan->slots[index];
  const lnt_slot *wanted = &slot->declared;
  if (!tensor)
    return wanted->optional ? LNT_OK
                            : LNT_FAIL(err, LNT_EINVALID, "tensor %s is missing", slot->name);
  LNT_TRY(check_device(plan, tensor->device, slot->name, err));
  if (tensor->type != wanted->type)
    return LNT_FAIL(err, LNT_EMISMATCH, "%s has type %s, but the plan is for %s", slot->name,
                    lnt_type_name(tensor->type), lnt_type_name(wanted->type));

  if (plan->dynamic && lnt_dynamic_varies(plan->dynamic, index))
    LNT_TRY(lnt_dynamic_check_layout(plan, index, &tensor->layout, extents->values, extents->stated,
                                     err));
  else if (slot->layout && !fits_layout(tensor, slot))
    return LNT_FAIL(err, LNT_EMISMATCH, "%s has layout %s, but the plan is for %s", slot->name,
                    lnt_composed_brief(&tensor->layout).text,
                    lnt_composed_brief(slot->layout).text);
  if (wanted->kind == LNT_SLOT_WRITE)
    LNT_TRY(lnt_tensor_check_mutable(tensor, slot->name, err));
  if (!slot->layout && wanted->kind == LNT_SLOT_WRITE)
    LNT_TRY(lnt_check_writable(&tensor->layout, slot->name, err));

  if (tensor->align < wanted->align && !is_empty(tensor))
    return LNT_FAIL(err, LNT_EMISMATCH,
                    "%s is aligned to %d bytes, but the plan needs an alignment of %d", slot->name,
                    tensor->align, wanted->align);
  return LNT_OK;
}

static bool spans_meet(const lnt_tensor *tensor, uintptr_t begin, uintptr_t end) {
  return tensor->begin < end && begin < tensor->end && !is_empty(tensor) && begin != end;
}

/* For tensor slots i, which is written, and j, whose spans meet. */
static lnt_status check_apart(const lnt_plan *plan, const lnt_given *given, int i, int j,
                              lnt_error *err) {
  const lnt_tensor *written = given[i].tensor, *other = given[j].tensor;
  const bool may_coincide = lnt_slots_may_coincide(plan->slots, i, j);
  if (may_coincide && written->address == other->address && written->type == other->type &&
      lnt_same_indexing(&written->layout, &other->layout))
    return LNT_OK;

  const lnt_answer answer =
      lnt_overlap(&written->layout, (int64_t)written->address, lnt_type_bytes(written->type),
                  &other->layout, (int64_t)other->address, lnt_type_bytes(other->type));
  if (answer == LNT_NO)
    return LNT_OK;
  return LNT_FAIL(err, LNT_EOVERLAP, "%s is written, and %s %s%s", plan->slots[i].name,
                  answer == LNT_YES ? "overlaps" : "cannot be shown not to overlap",
                  plan->slots[j].name, may_coincide ? " without being the very same view" : "");
}

static lnt_status check_overlap(const lnt_plan *plan, const lnt_given *given, lnt_error *err) {
  for (int i = 0; i < plan->slot_count; i++) {
    if (plan->slots[i].declared.kind != LNT_SLOT_WRITE || !given[i].tensor)
      continue;
    for (int j = 0; j < plan->slot_count; j++)
      if (j != i && is_tensor(&plan->slots[j]) && given[j].tensor &&
          spans_meet(given[j].tensor, given[i].tensor->begin, given[i].tensor->end))
        LNT_TRY(check_apart(plan, given, i, j, err));
  }
  return LNT_OK;
}

static lnt_status check_workspace(const lnt_plan *plan, const lnt_given *given, uintptr_t address,
                                  size_t bytes, lnt_error *err) {
  if (plan->workspace_bytes == 0)
    return LNT_OK;
  if (!address || bytes < plan->workspace_bytes)
    return LNT_FAIL(err, LNT_EMISMATCH, "the workspace has %zu bytes, but the plan needs %zu",
                    address ? bytes : 0, plan->workspace_bytes);
  if (address % LNT_WORKSPACE_ALIGN != 0)
    return LNT_FAIL(err, LNT_EMISMATCH, "the workspace must be aligned to %d bytes",
                    LNT_WORKSPACE_ALIGN);
  for (int i = 0; i < plan->slot_count; i++)
    if (is_tensor(&plan->slots[i]) && given[i].tensor &&
        spans_meet(given[i].tensor, address, address + plan->workspace_bytes))
      return LNT_FAIL(err, LNT_EOVERLAP, "the workspace overlaps %s", plan->slots[i].name);
  return LNT_OK;
}

static lnt_status keep_for_graph(const lnt_plan *plan, lnt_stream *stream, const lnt_given *given,
                                 lnt_error *err) {
  for (int i = 0; i < plan->slot_count; i++)
    if (is_tensor(&plan->slots[i]) && given[i].tensor)
      LNT_TRY(lnt_stream_keep(stream, &given[i].tensor->buffer->object, err));
  return lnt_stream_keep(stream, &plan->object, err);
}

static lnt_status run_steps(const lnt_plan *plan, lnt_stream *stream, const lnt_given *given,
                            void *const *by_slot, uintptr_t workspace, int64_t *extents,
                            lnt_error *err) {
  for (int n = 0; n < plan->step_count; n++) {
    const lnt_step *step = &plan->steps[n];
    void *arguments[LNT_MAX_ARGUMENTS];
    for (int i = 0; i < step->action->argument_count; i++) {
      lnt_supply *source = &step->sources[i];
      switch (source->kind) {
      case LNT_FROM_SLOT:
        arguments[i] = by_slot[source->place];
        break;
      case LNT_FROM_WORKSPACE:
        arguments[i] = lnt_pointer(workspace + source->place);
        break;
      case LNT_FROM_CONSTANT:
        arguments[i] = source->constant.bytes;
        break;
      case LNT_FROM_EXTENTS:
        arguments[i] = extents;
        break;
      case LNT_FROM_NOWHERE:
        arguments[i] = NULL;
        break;
      }
    }
    const lnt_invocation call = {stream, arguments, step->sources, given};
    LNT_TRY(step->action->run(step->action, &call, err));
  }
  return LNT_OK;
}

static lnt_status run(const lnt_plan *plan, lnt_stream *stream, const lnt_given *given,
                      void *workspace, size_t workspace_bytes, const int64_t *stated,
                      lnt_error *err) {
  chosen_extents extents = {.stated = stated != NULL};
  if (plan->dynamic)
    LNT_TRY(lnt_dynamic_extents(extents.values, plan, given, stated, err));
  void *by_slot[LNT_MAX_SLOTS];
  lnt_element scalars[LNT_MAX_SLOTS];
  for (int i = 0; i < plan->slot_count; i++) {
    const lnt_owned_slot *slot = &plan->slots[i];
    if (is_tensor(slot)) {
      LNT_TRY(check_tensor(plan, i, given[i].tensor, &extents, err));
      by_slot[i] = given[i].tensor ? lnt_pointer(given[i].tensor->address) : NULL;
    } else {
      const bool needed_given = slot->needs >= 0 && given[slot->needs].tensor;
      LNT_TRY(lnt_slot_encode(&scalars[i], slot, given[i].scalar, needed_given, err));
      by_slot[i] = scalars[i].bytes;
    }
  }
  LNT_TRY(check_device(plan, stream->device, "the stream", err));
  LNT_TRY(check_overlap(plan, given, err));
  LNT_TRY(check_workspace(plan, given, (uintptr_t)workspace, workspace_bytes, err));

  if (stream->capturing)
    LNT_TRY(keep_for_graph(plan, stream, given, err));
  LNT_TRY(lnt_stream_begin_work(stream, err));
  const lnt_plan *piece = plan->dynamic ? lnt_dynamic_choose(plan, given, extents.values) : plan;
  const lnt_status status =
      run_steps(piece, stream, given, by_slot, (uintptr_t)workspace, extents.values, err);
  lnt_stream_end_work(stream);
  return status;
}

lnt_status lnt_plan_run(const lnt_plan *plan, lnt_stream *stream, const lnt_given *given,
                        void *workspace, size_t workspace_bytes, lnt_error *err) {
  return run(plan, stream, given, workspace, workspace_bytes, NULL, err);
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

lnt_status lnt_plan_launch(const lnt_plan *plan, const lnt_launch *launch, lnt_error *err) {
  LNT_TRY(lnt_check_extensible(launch, sizeof *launch, "the launch", "lnt_launch", err));
  if (!launch->stream)
    return LNT_FAIL(err, LNT_EINVALID, "the launch has no stream");

  lnt_given given[LNT_MAX_SLOTS];
  int tensors = 0, scalars = 0;
  for (int i = 0; i < plan->slot_count; i++)
    if (is_tensor(&plan->slots[i])) {
      const bool listed = launch->operands && tensors < launch->operand_count;
      given[i].tensor = listed ? launch->operands[tensors] : NULL;
      tensors++;
    } else {
      const bool listed = launch->scalars && scalars < launch->scalar_count;
      given[i].scalar = listed ? &launch->scalars[scalars] : NULL;
      scalars++;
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
  return run(plan, launch->stream, given, launch->workspace, launch->workspace_bytes,
             launch->extents, err);
}
