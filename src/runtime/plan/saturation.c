#include "runtime/plan/saturation.h"

#include "runtime/device/backend.h"
#include "runtime/device/stream.h"
#include "runtime/device/wait.h"
#include "runtime/plan/step.h"

#include <stdlib.h>

typedef struct guard {
  lnt_action base;
  lnt_owned_slot *slot;
  lnt_action *search;
  int search_extents[LNT_MAX_EXTENTS]; /* The guard's index of each. */
  char message[];
} guard;

static bool has_saturated(const int64_t *values, int64_t count) {
  bool found = false;
  for (int64_t i = 0; i < count; i++)
    found |= values[i] == INT64_MAX || values[i] == INT64_MIN;
  return found;
}

static lnt_status search_on_gpu(bool *found, const guard *self, const lnt_invocation *call,
                                lnt_error *err) {
  lnt_stream *stream = call->frame->stream;
  void *values = call->arguments[0];
  lnt_device *device = stream->device;
  int32_t in_graph = lnt_refuse_capture(device, "wait", NULL) != LNT_OK;
  void *const arguments[] = {values, &in_graph};
  const lnt_supply sources[] = {call->sources[0], {.kind = LNT_FROM_CONSTANT}};
  lnt_invocation search = {call->frame, arguments, .sources = sources};
  for (int i = 0; i < LNT_MAX_EXTENTS; i++)
    search.extents[i] = call->extents[self->search_extents[i]];
  LNT_TRY(self->search->run(self->search, &search, err));
  if (in_graph)
    return LNT_OK;
  int64_t first = 0;
  LNT_TRY(lnt_wait(device, device->backend->async->query_stream, stream->handle, err));
  LNT_TRY(device->backend->copy(stream, (uintptr_t)&first, (uintptr_t)values, sizeof first,
                                LNT_TO_HOST, err));
  *found = has_saturated(&first, 1);
  return LNT_OK;
}

static lnt_status run(const lnt_action *action, const lnt_invocation *call, lnt_error *err) {
  const guard *self = (const guard *)action;
  const int64_t count = lnt_slot_span(self->slot, call->extents).end / (int64_t)sizeof count;
  bool found = false;
  if (self->search && count > 0)
    LNT_TRY(search_on_gpu(&found, self, call, err));
  else
    found = has_saturated(call->arguments[0], count);
  return found ? LNT_FAIL(err, LNT_EOVERFLOW, "%s", self->message) : LNT_OK;
}

static void destroy(lnt_object *object) {
  guard *self = (guard *)object;
  lnt_object_release((lnt_object *)self->search);
  if (self->slot)
    lnt_slots_destroy(self->slot, 1);
  free(self);
}

static lnt_status append(lnt_plan *plan, guard *self, const lnt_plan *search, lnt_error *err) {
  const lnt_owned_slot *slot = &plan->slots[0];
  bool valid = slot->declared.type == LNT_I64 && slot->span.begin == 0 && slot->span.end > 0 &&
               (search ? search->step_count == 1 && search->slot_count == 2 && !search->may_balk
                       : plan->device->info.kind == LNT_DEVICE_CPU);
  for (int i = 0; valid && search && i < search->extents.count; i++) {
    const lnt_range *range = &search->extents.ranges[i];
    int *index = &self->search_extents[i];
    LNT_TRY(lnt_extents_mention(index, &plan->extents, search->extents.names[i], range, err));
    valid = lnt_range_covers(range, &plan->extents.ranges[*index]);
  }
  if (!valid)
    return LNT_FAIL(err, LNT_EINVALID, "%s cannot be searched for saturated elements", slot->name);
  self->search = search ? lnt_object_retain(&search->steps[0].action->object) : NULL;
  plan->waits = true;
  return lnt_plan_append_action(plan, &self->base, err);
}

lnt_status lnt_plan_refuse_saturated(lnt_plan **out, lnt_device *device,
                                     const lnt_signature *signature, const lnt_plan *search,
                                     const char *message, lnt_error *err) {
  const size_t message_bytes = strlen(message) + 1;
  guard *self = calloc(1, sizeof *self + message_bytes);
  LNT_TRY(lnt_check_allocated(self, "a plan", err));
  lnt_object_init(&self->base.object, destroy);
  self->base.run = run;
  memcpy(self->message, message, message_bytes);

  lnt_plan *plan = NULL;
  lnt_status status = lnt_slots_create(&self->slot, signature, err);
  if (status == LNT_OK)
    status = lnt_plan_create(&plan, device, signature, err);
  if (status == LNT_OK)
    status = append(plan, self, search, err);
  lnt_object_release(&self->base.object);
  return lnt_plan_finish(out, plan, status);
}
