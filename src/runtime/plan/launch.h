/* Launching and binding with the arguments listed by slot, so that any may be left out. */
#ifndef LNT_RUNTIME_LAUNCH_H
#define LNT_RUNTIME_LAUNCH_H

#include "lunatile/plan.h"

/* What one slot is given; NULL for nothing. */
typedef union lnt_given {
  const lnt_tensor *tensor;
  const lnt_scalar *scalar;
} lnt_given;

/* A launch of a plan with no more slots than this allocates nothing. */
enum { LNT_FEW_SLOTS = 64 };

/* Does what lnt_plan_launch does. `extents` is NULL unless they are stated. */
lnt_status lnt_plan_run(const lnt_plan *plan, lnt_stream *stream, const lnt_given *given,
                        void *workspace, size_t workspace_bytes, const int64_t *extents,
                        lnt_error *err);

/* Does what lnt_plan_bind does. */
lnt_status lnt_plan_bind_given(lnt_plan **out, const lnt_plan *plan, const lnt_given *given,
                               lnt_error *err);

#endif
