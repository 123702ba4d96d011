/* The inside of a plan, shared by its constructors and the launch. */
#ifndef LNT_RUNTIME_STEP_H
#define LNT_RUNTIME_STEP_H

#include "runtime/device.h"
#include "runtime/slot.h"

/* One kernel launch or host call, shared by every plan that includes it. It heads a larger struct
 * of its own kind. The arguments of `run` are those of lnt_host_function. */
typedef struct lnt_action lnt_action;
struct lnt_action {
  lnt_object object;
  int argument_count;
  lnt_status (*run)(const lnt_action *action, lnt_stream *stream, void *const *arguments,
                    lnt_error *err);
};

/* Where one argument of a step comes from. */
typedef struct lnt_supply {
  enum { LNT_FROM_NOWHERE, LNT_FROM_SLOT, LNT_FROM_WORKSPACE, LNT_FROM_CONSTANT } kind;
  size_t place; /* The slot's index, or the offset in bytes into the workspace. */
  lnt_element constant;
} lnt_supply;

typedef struct lnt_step {
  lnt_action *action;
  lnt_supply *sources; /* One for each of the action's arguments. */
} lnt_step;

struct lnt_plan {
  lnt_object object;
  lnt_device *device;
  size_t workspace_bytes;
  int slot_count, step_count;
  lnt_owned_slot *slots;
  lnt_step *steps;
};

/* A plan of no steps, which its constructor may change until it hands it out. */
lnt_status lnt_plan_create(lnt_plan **out, lnt_device *device, const lnt_slot *slots, int count,
                           lnt_error *err);

/* Appends a step, retaining the action. Without sources, argument i is slot i. */
lnt_status lnt_plan_append(lnt_plan *plan, lnt_action *action, const lnt_supply *sources,
                           lnt_error *err);

#endif
