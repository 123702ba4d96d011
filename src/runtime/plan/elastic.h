/* Steps whose tensor maps and run-time layouts follow the extents of each launch. */
#ifndef LNT_RUNTIME_ELASTIC_H
#define LNT_RUNTIME_ELASTIC_H

#include "runtime/kernel/function.h"
#include "runtime/plan/term.h"

enum { LNT_MAX_ELASTIC_WORDS = 1024 };

/* The action that does what the samples do, at any extents up to the first's. That is the first
 * itself if nothing varies, and otherwise one with a further argument: the array of extents.
 * `shrinks` says whether the step is given a tensor whose layout varies.
 *
 * Fails with LNT_EMISMATCH, saying why, unless the samples differ only as elastic actions may. */
lnt_status lnt_elastic_fit(lnt_action **out, const lnt_action *const *samples,
                           const lnt_sampling *sampling, bool shrinks, lnt_error *err);

/* The parameters of an elastic kernel at some extents. Those that vary point into this struct, and
 * a tensor map among them is described but not yet encoded. */
typedef struct lnt_elastic_parameters {
  const lnt_kernel_action *kernel;
  lnt_parameter list[LNT_MAX_KERNEL_ARGUMENTS];
  lnt_tma maps[LNT_MAX_TENSOR_MAPS];
  int64_t words[LNT_MAX_ELASTIC_WORDS];
} lnt_elastic_parameters;

void lnt_elastic_derive(lnt_elastic_parameters *out, const lnt_action *action,
                        const int64_t *extents);

#endif
