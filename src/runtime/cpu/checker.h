/* Checking a contraction's output against the reference arithmetic. verify.c and scan.c choose the
 * blocks, and checker.c judges them: each element, and all of them together. */
#ifndef LNT_RUNTIME_CPU_CHECKER_H
#define LNT_RUNTIME_CPU_CHECKER_H

#include "runtime/cpu/block.h"
#include "runtime/cpu/tolerance.h"

typedef struct lnt_verdict {
  int64_t checked, wrong; /* Comparisons; one element may be drawn more than once. */
  double error;           /* Relative, in the L2 norm over the comparisons. */

  /* The shares of their bounds that the worst element and the whole use. Over 1 is wrong. */
  double peak_share, whole_share;

  /* The first wrong element, if there is one. */
  lnt_result first_wrong;
  lnt_scalar got;
  double tolerance;
} lnt_verdict;

typedef struct lnt_verify_options {
  int64_t samples, seed; /* An output with no more elements than `samples` is checked whole. */
  bool edges;
  bool tiles; /* Whether to look for a wrong tile between the samples. */
  lnt_compute compute;
} lnt_verify_options;

/* All tensors are in host memory. Fails only with LNT_ENOMEM or LNT_EINTERRUPTED: a wrong output
 * is a verdict. */
lnt_status lnt_verify(lnt_verdict *out, const lnt_contraction_data *data,
                      const lnt_verify_options *options, lnt_error *err);

/* Start one with its data and arithmetic, and zeros. */
typedef struct lnt_checker {
  const lnt_contraction_data *data;
  lnt_arithmetic arithmetic;
  lnt_verdict verdict;
  const char *stopped;                         /* Why, once the thread is interrupted. */
  long double error_squares, expected_squares; /* The square of a double may not fit one. */
  double ratio_squares, parts; /* Of real and imaginary parts' misses, over their likely ones. */
  double replayed_ratio;       /* The largest such ratio that a replay has left. */
  double drift_by_magnitude, drift_by_size; /* The most that a replay has found, relatively. */
} lnt_checker;

/* Takes a lnt_checker, so that it can visit blocks. Returns false if the thread is interrupted. */
bool lnt_check_block(void *checker, const lnt_block *block);

lnt_verdict lnt_checker_verdict(const lnt_checker *check);

/* Checks the infinities and NaNs that no infinite or NaN input explains, up to the first that is
 * wrong. With `tiles`, it also checks the block that looks most as if one value had filled it,
 * and the one with the largest value. */
lnt_status lnt_scan_output(lnt_checker *check, bool tiles, lnt_error *err);

#endif
