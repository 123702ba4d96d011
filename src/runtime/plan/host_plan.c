/* The plan of one call on the CPU. */
#include "runtime/device/interrupt.h"
#include "runtime/plan/step.h"

#include <stdlib.h>
#include <string.h>

typedef struct host_action {
  lnt_action base;
  lnt_host_function *body;
  lnt_patches patches;
  size_t state_bytes;
  max_align_t state[];
} host_action;

static lnt_status run(const lnt_action *action, const lnt_invocation *call, lnt_error *err) {
  const host_action *host = (const host_action *)action;
  void *patched = NULL; /* A contraction's state is too large for a small thread's stack. */
  if (host->patches.count > 0) {
    patched = malloc(host->state_bytes);
    LNT_TRY(lnt_check_allocated(patched, "a launch", err));
    memcpy(patched, host->state, host->state_bytes);
    lnt_patches_apply(patched, &host->patches, call->extents);
  }
  (void)lnt_take_interruption();
  host->body(patched ? patched : host->state, call->arguments);
  free(patched);
  const char *reason = lnt_take_interruption();
  return reason ? LNT_FAIL(err, LNT_EINTERRUPTED, "%s: the result is incomplete", reason) : LNT_OK;
}

static void destroy(lnt_object *object) {
  free(((host_action *)object)->patches.code);
  free(object);
}

lnt_status lnt_plan_host(lnt_plan **out, lnt_device *device, const lnt_signature *signature,
                         lnt_host_function *body, const void *state, size_t state_bytes,
                         const lnt_patches *patches, lnt_error *err) {
  if (device->info.kind != LNT_DEVICE_CPU)
    return LNT_FAIL(err, LNT_EMISMATCH, "a host step runs only on the CPU device");
  host_action *host = malloc(sizeof *host + state_bytes);
  LNT_TRY(lnt_check_allocated(host, "a plan", err));
  *host = (host_action){.base.run = run, .body = body, .state_bytes = state_bytes};
  lnt_object_init(&host->base.object, destroy);
  memcpy(host->state, state, state_bytes);

  lnt_plan *plan = NULL;
  lnt_status status = lnt_patches_append(&host->patches, patches, 0, err);
  if (status == LNT_OK)
    status = lnt_plan_create(&plan, device, signature, err);
  if (status == LNT_OK)
    status = lnt_plan_append_action(plan, &host->base, err);
  lnt_object_release(&host->base.object);
  return lnt_plan_finish(out, plan, status);
}
