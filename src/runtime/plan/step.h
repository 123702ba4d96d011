/* The inside of a plan, shared by its constructors and the launch. */
#ifndef LNT_RUNTIME_STEP_H
#define LNT_RUNTIME_STEP_H

#include "runtime/device/device.h"
#include "runtime/plan/launch.h"
#include "runtime/plan/slot.h"

/* Where one argument of a step comes from. */
typedef struct lnt_supply {
  enum {
    LNT_FROM_NOWHERE,
    LNT_FROM_SLOT,
    LNT_FROM_WORKSPACE,
    LNT_FROM_CONSTANT,
    LNT_FROM_EXTENTS
  } kind;
  size_t place; /* The slot's index, or the offset in bytes into the workspace. */
  union {
    lnt_element constant;
    struct {
      int64_t begin, end; /* The bytes that a scratch tensor spans, from `place`. */
    };
  };
} lnt_supply;

/* One step of one launch. */
typedef struct lnt_invocation {
  lnt_stream *stream;
  void *const *arguments; /* As those of lnt_host_function. */

  /* What lies behind each argument, and what the launched plan's slots were given. */
  const lnt_supply *sources;
  const lnt_given *given;
} lnt_invocation;

/* One kernel launch or host call, shared by every plan that includes it. It heads a larger struct
 * of its own kind. */
typedef struct lnt_action lnt_action;
struct lnt_action {
  lnt_object object;
  int argument_count;
  lnt_status (*run)(const lnt_action *action, const lnt_invocation *call, lnt_error *err);
};

/* One for each slot, and for an elastic action the extents. */
enum { LNT_MAX_ARGUMENTS = LNT_MAX_SLOTS + 1 };

typedef struct lnt_host_action {
  lnt_action base;
  lnt_host_function *body;
  bool elastic; /* The state is 64-bit words, and the body is right whatever extents they hold. */
  size_t state_bytes;
  max_align_t state[];
} lnt_host_action;

/* Runs the action's body on this state. */
lnt_status lnt_host_call(const lnt_host_action *host, const void *state, void *const *arguments,
                         lnt_error *err);

typedef struct lnt_step {
  lnt_action *action;
  lnt_supply *sources; /* One for each of the action's arguments. */
} lnt_step;

struct lnt_plan {
  lnt_object object;
  lnt_device *device;
  size_t workspace_bytes;
  bool waits; /* A launch may take as long as its work does. */
  int slot_count, step_count;
  lnt_owned_slot *slots;
  lnt_step *steps;
  struct lnt_dynamic *dynamic; /* NULL if the extents are fixed. */
};

/* A plan of no steps, which its constructor may change until it hands it out. */
lnt_status lnt_plan_create(lnt_plan **out, lnt_device *device, const lnt_slot *slots, int count,
                           lnt_error *err);

/* Appends a step, retaining the action. Without sources, argument i is slot i. */
lnt_status lnt_plan_append(lnt_plan *plan, lnt_action *action, const lnt_supply *sources,
                           lnt_error *err);

#endif
