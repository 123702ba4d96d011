/* Making plans. Each constructor copies all that it is given, and leaves one reference in *out. */
#ifndef LNT_RUNTIME_PLAN_H
#define LNT_RUNTIME_PLAN_H

#include "lunatile/plan.h"

enum { LNT_MAX_SLOTS = 64, LNT_MAX_SLOT_NAME = 63, LNT_MAX_STEPS = 4096 };

/* The body of a host step. arguments[i] is the address of offset 0 of tensor slot i (NULL if it is
 * optional and absent), or of scalar slot i's bytes. It may run on several threads at once.
 * If lnt_interrupted gives it a reason, it returns early and the launch fails. */
typedef void lnt_host_function(const void *state, void *const *arguments);

/* A plan of one step that calls `run` on the CPU device, with a copy of the state. */
lnt_status lnt_plan_host(lnt_plan **out, lnt_device *device, const lnt_slot *slots, int count,
                         lnt_host_function *run, const void *state, size_t state_bytes,
                         lnt_error *err);

/* Says what one slot of a called plan is given: a slot or scratch tensor of the sequence, a
 * constant, or with neither, nothing. */
typedef struct lnt_binding {
  const char *inner, *outer;
  const lnt_scalar *constant;
} lnt_binding;

/* A slot that no binding mentions is given the sequence's of the same name, if there is one. */
typedef struct lnt_call {
  const lnt_plan *plan;
  const lnt_binding *bindings;
  int binding_count;
} lnt_call;

/* A plan that runs the calls in order, with the scratch tensors laid out in its workspace. A called
 * plan may view an outer tensor through any layout within the same range of offsets.
 *
 * The sequence enforces what the called plans would: it drops a `same_as` that one of them does not
 * allow, and takes over their `needs`. */
lnt_status lnt_plan_sequence(lnt_plan **out, lnt_device *device, const lnt_slot *slots, int count,
                             const lnt_slot *scratch, int scratch_count, const lnt_call *calls,
                             int call_count, lnt_error *err);

#endif
