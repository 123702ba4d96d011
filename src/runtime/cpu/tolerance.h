/* How far a right kernel's sum may be from the exact one. Verifying and tuning both judge by it. */
#ifndef LNT_RUNTIME_CPU_TOLERANCE_H
#define LNT_RUNTIME_CPU_TOLERANCE_H

#include "problem/narrow.h"
#include "runtime/cpu/block.h"

/* One element may be this many times as far off as the root mean square of many. */
enum { LNT_PEAK_RATIO = 4 };

/* The narrower type to which a kernel was allowed to round its inputs. */
typedef enum lnt_compute {
  LNT_COMPUTE_EXACT,
  LNT_COMPUTE_TF32,
  LNT_COMPUTE_BF16,
  LNT_COMPUTE_F16
} lnt_compute;

/* Tensor cores keep 13 bits below the point as they sum 8-bit floats, and hand the sum over to f32
 * after this many. */
#define LNT_FP8_EPSILON 0x1p-13
enum { LNT_FP8_RUN = 128 };

/* What a right kernel may do to a contraction. An epsilon is the gap between 1 and the next value.
 */
typedef struct lnt_arithmetic {
  int64_t k, run;           /* At most `run` terms are added to one accumulator. */
  double epsilon, smallest; /* Of the scalar type. */
  double input_epsilon[2];  /* Of the type to which a or b may be rounded, or 0. */
  double floor;             /* Below this magnitude, an input's rounding error no longer shrinks. */
  double product_error;     /* How far, relatively, rounding the inputs may move a product. */
  int truncated_terms;      /* The fewest that tensor cores add before they truncate; 0 without. */
  bool is_tf32;             /* Inputs may be truncated to it, and not only rounded. */
  bool is_fp8;
} lnt_arithmetic;

/* The sizes of one result's products p. */
typedef struct lnt_sum_sizes {
  double sum;       /* |sum(p)| */
  double norm;      /* sqrt(sum(|p|^2)) */
  double magnitude; /* sum(|p|) */
} lnt_sum_sizes;

/* The power of two at or below |x|, or 0 if x is subnormal. */
static inline double lnt_binade(double x) {
  return lnt_double_from_bits(lnt_double_bits(x) & 0x7ffULL << 52);
}

lnt_arithmetic lnt_arithmetic_of(const lnt_grouped *grouped, lnt_compute compute);

double lnt_type_epsilon(lnt_type type);

/* Several times the standard deviation of a sum whose rounding errors have no reason to agree. */
double lnt_likely_error(const lnt_arithmetic *arithmetic, lnt_sum_sizes sizes);

/* What a sum cannot exceed even if all of them agree. */
double lnt_worst_error(const lnt_arithmetic *arithmetic, lnt_sum_sizes sizes);

/* Rounds the terms of a block of one element in each way that a right kernel may, and gives a bound
 * on how far any of those drifts from the exact sum. `magnitude` is that of its terms. Returns
 * false if the thread is interrupted. */
bool lnt_replay_drift(double *drift, const lnt_contraction_data *data, const lnt_block *one,
                      const lnt_arithmetic *arithmetic, double magnitude);

#endif
