/* Making plans. Each constructor copies all that it is given. It leaves a reference in
 * *out even if it then fails, when the plan is fit only to be released. */
#ifndef LNT_RUNTIME_PLAN_H
#define LNT_RUNTIME_PLAN_H

#include "lunatile/plan.h"
#include "runtime/plan/extents.h"
#include "runtime/plan/patch.h"

enum { LNT_MAX_SLOTS = 4096, LNT_MAX_SCRATCH = 65536, LNT_MAX_STEPS = 262144 };

/* A plan's slots, and the extents of every patch that its constructor is given. */
typedef struct lnt_signature {
  int count;
  lnt_slot *slots;      /* A layout that varies is given at its highest. */
  lnt_patches *patches; /* For each slot, those of its layout. */
  lnt_extents extents;
} lnt_signature;

/* The body of a host step. arguments[i] is the address of offset 0 of tensor slot i (NULL if it is
 * optional and absent), or of scalar slot i's bytes. It may run on several threads at once.
 * If lnt_interrupted gives it a reason, it returns early and the launch fails. */
typedef void lnt_host_function(const void *state, void *const *arguments);

/* A plan of one step that calls `body` on the CPU device, with a patched copy of the state. */
lnt_status lnt_plan_host(lnt_plan **out, lnt_device *device, const lnt_signature *signature,
                         lnt_host_function *body, const void *state, size_t state_bytes,
                         const lnt_patches *patches, lnt_error *err);

/* Says what one slot of a called plan is given: a slot or scratch tensor of the caller, a constant,
 * or with neither, nothing. */
typedef struct lnt_binding {
  const char *inner, *outer;
  const lnt_scalar *constant;

  /* A view sees `outer` as any type, with its offset 0 so many bytes past the tensor's. One of
   * a scalar is its value, which a launch checks and stores as if the inner slot were given it. */
  bool is_view;
  int64_t offset;
} lnt_binding;

/* A slot that no binding mentions is given the caller's of the same name, if there is one. */
typedef struct lnt_call {
  const lnt_plan *plan;
  const lnt_binding *bindings;
  int binding_count;

  /* For each of lnt_plan_extent's: the caller's extent, or with no name a fixed value. With
   * neither, it is the caller's of the same name. */
  struct {
    const char *name;
    int64_t value;
  } extents[LNT_MAX_EXTENTS];
} lnt_call;

/* A sequence: a plan that runs the calls in order. A called plan may view an outer tensor through
 * any layout within the same range of offsets. A scratch tensor lies in the workspace from the
 * first call that is given it to the last.
 *
 * The sequence enforces what the called plans would: it drops a `same_as` that one of them does not
 * allow, and takes over their `needs`. Each call must cover the range that the slots give an
 * extent. Any other extent takes the values that all the calls do.
 *
 * If `scratch` is NULL it is a choice, which runs the first call whose ranges hold and whose
 * required tensors are given. If there is none, its launch fails with LNT_EBOUNDS. */
lnt_status lnt_plan_calls(lnt_plan **out, lnt_device *device, const lnt_signature *signature,
                          const lnt_signature *scratch, const lnt_call *calls, int call_count,
                          lnt_error *err);

/* A plan whose launch fails with LNT_EOVERFLOW and the message if an element of its one slot, a
 * compact i64 tensor, is at either limit of that type. The tensor may then be changed.
 *
 * On the CPU `search` is NULL. On a GPU it is a plan of kernels/find_saturated.cu, and the launch
 * waits for it. A capture cannot wait, so there the kernel faults instead, when the graph runs. */
lnt_status lnt_plan_refuse_saturated(lnt_plan **out, lnt_device *device,
                                     const lnt_signature *signature, const lnt_plan *search,
                                     const char *message, lnt_error *err);

#endif
