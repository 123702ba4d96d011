#include "runtime/plan/program_plan.h"

#include "ir/evaluate.h"
#include "runtime/device/interrupt.h"
#include "runtime/plan/step.h"

#include <stdio.h>

typedef struct program_action {
  lnt_action base;
  lnt_ir_program program;
  lnt_program_sizes sizes;
  lnt_patches patches;
} program_action;

typedef struct running {
  const lnt_plan *plan;
  const lnt_invocation *call;
} running;

/* A tensor shares no element with one that is written, unless the two are the very same view. */
static lnt_ir_span find_span(void *context, int param) {
  const running *self = context;
  const lnt_owned_slot *slots = self->plan->slots;
  void *const *arguments = self->call->arguments;
  const lnt_span span = lnt_slot_span(&slots[param], self->call->extents);
  bool may_change = false;
  for (int i = 0; i < self->plan->slot_count; i++)
    may_change |= slots[i].declared.kind == LNT_SLOT_WRITE && arguments[i] == arguments[param];
  return (lnt_ir_span){span.begin, span.end, may_change};
}

static void print(const char *text, size_t length) {
  (void)fwrite(text, 1, length, stdout);
  (void)fflush(stdout);
}

static lnt_status run(const lnt_action *action, const lnt_invocation *call, lnt_error *err) {
  const program_action *own = (const program_action *)action;
  lnt_program_sizes sizes = own->sizes;
  lnt_patches_apply(&sizes, &own->patches, call->extents);
  running self = {action->plan, call};
  const lnt_ir_launch launch = {sizes.values, call->arguments, action->plan->slot_count,
                                &self,        find_span,       lnt_interrupted,
                                print};
  return lnt_ir_evaluate(&own->program, &launch, err);
}

lnt_status lnt_plan_program(lnt_plan **out, lnt_device *device, const lnt_signature *signature,
                            const lnt_ir_program *program, lnt_arena *arena,
                            const lnt_program_sizes *sizes, const lnt_patches *patches,
                            lnt_error *err) {
  if (device->info.kind != LNT_DEVICE_CPU)
    return LNT_FAIL(err, LNT_EMISMATCH, "a program is evaluated only on the CPU device");
  LNT_TRY(lnt_plan_create(out, device, signature, err));
  lnt_arena_take(&(*out)->arena, arena);
  program_action *own = lnt_arena_copy(&(*out)->arena, NULL, sizeof *own, err);
  if (!own)
    return LNT_ENOMEM;
  *own = (program_action){.base.run = run, .program = *program, .sizes = *sizes};
  LNT_TRY(lnt_patches_copy(&own->patches, &(*out)->arena, patches, err));
  return lnt_plan_finish_with(*out, &own->base, err);
}
