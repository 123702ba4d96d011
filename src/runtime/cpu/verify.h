/* Checking a contraction's output against the reference arithmetic. */
#ifndef LNT_RUNTIME_CPU_VERIFY_H
#define LNT_RUNTIME_CPU_VERIFY_H

#include "runtime/cpu/block.h"

/* The narrower type to which a kernel was allowed to round its inputs. */
typedef enum lnt_compute {
  LNT_COMPUTE_EXACT,
  LNT_COMPUTE_TF32,
  LNT_COMPUTE_BF16,
  LNT_COMPUTE_F16
} lnt_compute;

typedef struct lnt_verify_options {
  int64_t samples, seed; /* An output with no more elements than `samples` is checked whole. */
  bool edges;
  lnt_compute compute;
} lnt_verify_options;

typedef struct lnt_verdict {
  int64_t checked, wrong; /* Comparisons; one element may be drawn more than once. */
  double error;           /* Relative, in the L2 norm over the comparisons. */

  /* The first wrong element, if there is one. */
  int64_t m, n, batch;
  lnt_scalar got, expected;
  double tolerance;
} lnt_verdict;

/* All tensors are in host memory. Fails only with LNT_ENOMEM or LNT_EINTERRUPTED: a wrong output
 * is a verdict. */
lnt_status lnt_verify(lnt_verdict *out, const lnt_contraction_data *data,
                      const lnt_verify_options *options, lnt_error *err);

#endif
