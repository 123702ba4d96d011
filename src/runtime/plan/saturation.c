/* The step that keeps a saturated integer out of later arithmetic. */
#include "runtime/device/stream.h"
#include "runtime/plan/step.h"

typedef struct guard {
  lnt_action base;
  const lnt_action *search;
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
  const int64_t count =
      lnt_slot_span(action->plan->slots, call->extents).end / (int64_t)sizeof count;
  bool found = false;
  if (self->search && count > 0)
    LNT_TRY(search_on_gpu(&found, self, call, err));
  else
    found = has_saturated(call->arguments[0], count);
  return found ? LNT_FAIL(err, LNT_EOVERFLOW, "%s", self->message) : LNT_OK;
}

lnt_status lnt_plan_refuse_saturated(lnt_plan **out, lnt_device *device,
                                     const lnt_signature *signature, const lnt_plan *search,
                                     const char *message, lnt_error *err) {
  LNT_TRY(lnt_plan_create(out, device, signature, err));
  lnt_plan *plan = *out;
  guard *self = lnt_arena_copy(&plan->arena, NULL, sizeof *self + strlen(message) + 1, err);
  if (!self)
    return LNT_ENOMEM;
  self->base.run = run;
  memcpy(self->message, message, strlen(message) + 1);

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
  self->search = search ? search->steps[0].action : NULL;
  plan->tool = search ? lnt_object_retain(&search->object) : NULL;
  plan->waits = true;
  return lnt_plan_finish_with(plan, &self->base, err);
}
