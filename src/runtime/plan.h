/* Making plans. Each constructor copies all that it is given, and leaves one reference in *out. */
#ifndef LNT_RUNTIME_PLAN_H
#define LNT_RUNTIME_PLAN_H

#include "lunatile/plan.h"

enum { LNT_MAX_SLOTS = 64 };

/* The body of a host step. arguments[i] is the address of offset 0 of tensor slot i (NULL if it is
 * optional and absent), or of scalar slot i's bytes. It may run on several threads at once. */
typedef void lnt_host_function(const void *state, void *const *arguments);

/* A plan of one step that calls `run` on the CPU device, with a copy of the state. */
lnt_status lnt_plan_host(lnt_plan **out, lnt_device *device, const lnt_slot *slots, int count,
                         lnt_host_function *run, const void *state, size_t state_bytes,
                         lnt_error *err);

#endif
