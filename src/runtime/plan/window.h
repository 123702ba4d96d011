/* The CPU's counterpart of kernels/window_copy.cu. */
#ifndef LNT_RUNTIME_WINDOW_H
#define LNT_RUNTIME_WINDOW_H

#include "algebra/layout.h"
#include "runtime/plan/plan.h"

/* An elastic plan over the slots src and out, of one type: out(c) = src(c) where src has that
 * coordinate, and zero elsewhere. The layouts must have as many leaves as each other. */
lnt_status lnt_plan_window(lnt_plan **out, lnt_device *device, const lnt_slot slots[2],
                           const lnt_layout *source, const lnt_layout *target, lnt_error *err);

#endif
