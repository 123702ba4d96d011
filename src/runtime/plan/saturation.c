#include "runtime/plan/saturation.h"

#include "algebra/error.h"
#include "runtime/device/stream.h"
#include "runtime/device/wait.h"
#include "runtime/plan/step.h"

#include <stdlib.h>
#include <string.h>

/* The state of a host action that has no body. */
typedef struct guard {
  lnt_action *search;
  int64_t count;
  char message[];
} guard;

static guard *guard_of(const lnt_action *action) {
  return (guard *)((lnt_host_action *)action)->state;
}

static bool has_saturated(const int64_t *values, int64_t count) {
  bool found = false;
  for (int64_t i = 0; i < count; i++)
    found |= values[i] == INT64_MAX || values[i] == INT64_MIN;
  return found;
}

static lnt_status search_on_gpu(bool *found, const lnt_action *search, const lnt_invocation *call,
                                lnt_error *err) {
  lnt_stream *stream = call->stream;
  void *values = call->arguments[0];
  lnt_device *device = stream->device;
  int32_t in_graph = lnt_refuse_capture(device, "wait", NULL) != LNT_OK;
  void *const arguments[] = {values, &in_graph};
  const lnt_supply sources[] = {call->sources[0], {.kind = LNT_FROM_CONSTANT}};
  LNT_TRY(search->run(search, &(lnt_invocation){stream, arguments, sources, call->given}, err));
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
  const guard *self = guard_of(action);
  bool found = false;
  if (self->search)
    LNT_TRY(search_on_gpu(&found, self->search, call, err));
  else
    found = has_saturated(call->arguments[0], self->count);
  return found ? LNT_FAIL(err, LNT_EOVERFLOW, "%s", self->message) : LNT_OK;
}

static void destroy(lnt_object *object) {
  lnt_object_release((lnt_object *)guard_of((lnt_action *)object)->search);
  free(object);
}

static lnt_status append(lnt_plan *plan, const lnt_plan *search, const char *message,
                         lnt_error *err) {
  const lnt_owned_slot *slot = &plan->slots[0];
  if (slot->declared.type != LNT_I64 || slot->begin != 0 || slot->end == 0 ||
      (search ? search->step_count != 1 || search->slot_count != 2
              : plan->device->info.kind != LNT_DEVICE_CPU))
    return LNT_FAIL(err, LNT_EINVALID, "%s cannot be searched for saturated elements", slot->name);
  const size_t message_bytes = strlen(message) + 1;
  lnt_host_action *action = calloc(1, sizeof *action + sizeof(guard) + message_bytes);
  if (!action)
    return LNT_FAIL(err, LNT_ENOMEM, "out of memory for a plan");
  action->base = (lnt_action){.argument_count = 1, .run = run};
  lnt_object_init(&action->base.object, destroy);
  guard *self = guard_of(&action->base);
  self->search = search ? lnt_object_retain(&search->steps[0].action->object) : NULL;
  self->count = slot->end / (int64_t)sizeof(int64_t);
  memcpy(self->message, message, message_bytes);
  plan->waits = true;
  const lnt_status status = lnt_plan_append(plan, &action->base, NULL, err);
  lnt_object_release(&action->base.object);
  return status;
}

lnt_status lnt_plan_refuse_saturated(lnt_plan **out, lnt_device *device, const lnt_slot *slot,
                                     const lnt_plan *search, const char *message, lnt_error *err) {
  lnt_plan *plan;
  LNT_TRY(lnt_plan_create(&plan, device, slot, 1, err));
  const lnt_status status = append(plan, search, message, err);
  if (status == LNT_OK)
    *out = plan;
  else
    lnt_plan_release(plan);
  return status;
}
