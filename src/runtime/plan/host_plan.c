/* The plan of one call on the CPU. */
#include "runtime/device/interrupt.h"
#include "runtime/plan/step.h"

#include <stdlib.h>
#include <string.h>

/* A contraction's state is too large for a small thread's stack. So one that varies has a spare
 * copy to patch, and a launch allocates another only while a second thread is using that. */
typedef struct host_action {
  lnt_action base;
  lnt_host_function *body;
  lnt_patches patches;
  size_t state_bytes;
  void *state, *spare;
  atomic_bool spare_is_taken;
} host_action;

static lnt_status run(const lnt_action *action, const lnt_invocation *call, lnt_error *err) {
  host_action *host = (host_action *)action;
  void *state = host->spare ? host->spare : host->state, *own = NULL;
  if (host->spare && atomic_exchange(&host->spare_is_taken, true)) {
    LNT_TRY(lnt_check_allocated(own = malloc(host->state_bytes), "a launch", err));
    state = memcpy(own, host->state, host->state_bytes);
  }
  lnt_patches_apply(state, &host->patches, call->extents);
  (void)lnt_take_interruption();
  host->body(state, call->arguments);
  if (state == host->spare)
    host->spare_is_taken = false;
  free(own);
  const char *reason = lnt_take_interruption();
  return reason ? LNT_FAIL(err, LNT_EINTERRUPTED, "%s: the result is incomplete", reason) : LNT_OK;
}

lnt_status lnt_plan_host(lnt_plan **out, lnt_device *device, const lnt_signature *signature,
                         lnt_host_function *body, const void *state, size_t state_bytes,
                         const lnt_patches *patches, lnt_error *err) {
  if (device->info.kind != LNT_DEVICE_CPU)
    return LNT_FAIL(err, LNT_EMISMATCH, "a host step runs only on the CPU device");
  LNT_TRY(lnt_plan_create(out, device, signature, err));
  lnt_arena *arena = &(*out)->arena;
  const host_action fields = {.base.run = run, .body = body, .state_bytes = state_bytes};
  host_action *host = lnt_arena_copy(arena, &fields, sizeof fields, err);
  if (!host || !(host->state = lnt_arena_copy(arena, state, state_bytes, err)) ||
      (patches->count > 0 && !(host->spare = lnt_arena_copy(arena, state, state_bytes, err))))
    return LNT_ENOMEM;
  LNT_TRY(lnt_patches_copy(&host->patches, arena, patches, err));
  return lnt_plan_finish_with(*out, &host->base, err);
}
