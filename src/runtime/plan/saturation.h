/* The step that keeps a saturated integer out of later arithmetic. */
#ifndef LNT_RUNTIME_SATURATION_H
#define LNT_RUNTIME_SATURATION_H

#include "runtime/plan/plan.h"

/* A plan whose launch fails with LNT_EOVERFLOW and the message if an element of its one slot, a
 * compact i64 tensor, is at either limit of that type. The tensor may then be changed.
 *
 * On the CPU `search` is NULL. On a GPU it is a plan of kernels/find_saturated.cu, and the launch
 * waits for it. A capture cannot wait, so there the kernel faults instead, when the graph runs. */
lnt_status lnt_plan_refuse_saturated(lnt_plan **out, lnt_device *device,
                                     const lnt_signature *signature, const lnt_plan *search,
                                     const char *message, lnt_error *err);

#endif
