/* A plan's life, and the plan of one host call. */
#include "runtime/plan/plan.h"

#include "algebra/error.h"
#include "runtime/device/interrupt.h"
#include "runtime/plan/dynamic.h"
#include "runtime/plan/step.h"

#include <stdlib.h>
#include <string.h>

static void destroy_plan(lnt_object *object) {
  lnt_plan *plan = (lnt_plan *)object;
  for (int i = 0; i < plan->step_count; i++) {
    lnt_object_release(&plan->steps[i].action->object);
    free(plan->steps[i].sources);
  }
  free(plan->steps);
  lnt_dynamic_destroy(plan->dynamic);
  lnt_slots_destroy(plan->slots, plan->slot_count);
  lnt_device_release(plan->device);
  free(plan);
}

lnt_status lnt_plan_create(lnt_plan **out, lnt_device *device, const lnt_slot *slots, int count,
                           lnt_error *err) {
  lnt_owned_slot *owned;
  LNT_TRY(lnt_slots_create(&owned, slots, count, err));
  lnt_plan *plan = calloc(1, sizeof *plan);
  if (!plan) {
    lnt_slots_destroy(owned, count);
    return LNT_FAIL(err, LNT_ENOMEM, "out of memory for a plan");
  }
  lnt_object_init(&plan->object, destroy_plan);
  plan->device = lnt_device_retain(device);
  plan->waits = lnt_device_is_host(device);
  plan->slots = owned;
  plan->slot_count = count;
  *out = plan;
  return LNT_OK;
}

lnt_status lnt_plan_append(lnt_plan *plan, lnt_action *action, const lnt_supply *sources,
                           lnt_error *err) {
  if (plan->step_count == LNT_MAX_STEPS)
    return LNT_FAIL(err, LNT_ELIMIT, "a plan has at most %d steps", LNT_MAX_STEPS);
  lnt_step *steps = realloc(plan->steps, (plan->step_count + (size_t)1) * sizeof *steps);
  if (!steps)
    return LNT_FAIL(err, LNT_ENOMEM, "out of memory for a plan");
  plan->steps = steps;

  lnt_supply *copy = calloc(action->argument_count + (size_t)1, sizeof *copy);
  if (!copy)
    return LNT_FAIL(err, LNT_ENOMEM, "out of memory for a plan");
  for (int i = 0; i < action->argument_count; i++)
    copy[i] = sources ? sources[i] : (lnt_supply){.kind = LNT_FROM_SLOT, .place = (size_t)i};
  steps[plan->step_count++] = (lnt_step){lnt_object_retain(&action->object), copy};
  return LNT_OK;
}

lnt_plan *lnt_plan_retain(const lnt_plan *plan) { return lnt_object_retain(&plan->object); }

void lnt_plan_release(lnt_plan *plan) { lnt_object_release((lnt_object *)plan); }

size_t lnt_plan_workspace_bytes(const lnt_plan *plan) { return plan->workspace_bytes; }

int lnt_plan_slot_count(const lnt_plan *plan) { return plan->slot_count; }

const lnt_slot *lnt_plan_slot(const lnt_plan *plan, int index) {
  return index >= 0 && index < plan->slot_count ? &plan->slots[index].declared : NULL;
}

lnt_device *lnt_plan_device(const lnt_plan *plan) { return plan->device; }

lnt_status lnt_host_call(const lnt_host_action *host, const void *state, void *const *arguments,
                         lnt_error *err) {
  (void)lnt_take_interruption();
  host->body(state, arguments);
  const char *reason = lnt_take_interruption();
  return reason ? LNT_FAIL(err, LNT_EINTERRUPTED, "%s: the result is incomplete", reason) : LNT_OK;
}

static lnt_status run_host(const lnt_action *action, const lnt_invocation *call, lnt_error *err) {
  const lnt_host_action *host = (const lnt_host_action *)action;
  return lnt_host_call(host, host->state, call->arguments, err);
}

static void destroy_host(lnt_object *object) { free(object); }

static lnt_status append_host(lnt_plan *plan, lnt_host_function *run, const void *state,
                              size_t state_bytes, lnt_error *err) {
  lnt_host_action *host = malloc(sizeof *host + state_bytes);
  if (!host)
    return LNT_FAIL(err, LNT_ENOMEM, "out of memory for a plan");
  host->base = (lnt_action){.argument_count = plan->slot_count, .run = run_host};
  lnt_object_init(&host->base.object, destroy_host);
  host->body = run;
  host->elastic = false;
  host->state_bytes = state_bytes;
  if (state_bytes > 0)
    memcpy(host->state, state, state_bytes);
  const lnt_status status = lnt_plan_append(plan, &host->base, NULL, err);
  lnt_object_release(&host->base.object);
  return status;
}

lnt_status lnt_plan_host(lnt_plan **out, lnt_device *device, const lnt_slot *slots, int count,
                         lnt_host_function *run, const void *state, size_t state_bytes,
                         lnt_error *err) {
  if (device->info.kind != LNT_DEVICE_CPU)
    return LNT_FAIL(err, LNT_EMISMATCH, "a host step runs only on the CPU device");
  lnt_plan *plan;
  LNT_TRY(lnt_plan_create(&plan, device, slots, count, err));
  const lnt_status status = append_host(plan, run, state, state_bytes, err);
  if (status == LNT_OK)
    *out = plan;
  else
    lnt_plan_release(plan);
  return status;
}
