#include "runtime/cpu/tolerance.h"

#include "problem/types.h"

/* Longer sums in f32 are added in two levels. Those in f64 are not, nor is the reference. */
enum { LONGEST_F32_RUN = 1 << 16 };

static bool is_fp8(lnt_type type) { return type == LNT_E4M3 || type == LNT_E5M2; }

double lnt_type_epsilon(lnt_type type) { return lnt_power_of_two(1 - lnt_traits(type)->digits); }

lnt_arithmetic lnt_arithmetic_of(const lnt_grouped *grouped, lnt_compute compute) {
  /* Tensor cores truncate to tf32, so its error is a whole epsilon. */
  static const struct {
    double epsilon, error, floor;
  } formats[] = {[LNT_COMPUTE_EXACT] = {0, 0, 0},
                 [LNT_COMPUTE_TF32] = {0x1p-10, 0x1p-10, 0x1p-126},
                 [LNT_COMPUTE_BF16] = {0x1p-7, 0x1p-8, 0x1p-126},
                 [LNT_COMPUTE_F16] = {0x1p-10, 0x1p-11, 0x1p-14}};
  const lnt_type a = grouped->types[LNT_OPERAND_A], b = grouped->types[LNT_OPERAND_B];
  const bool is_single = grouped->scalar_type == LNT_F32 || grouped->scalar_type == LNT_C64;
  lnt_arithmetic arithmetic = {.k = grouped->k,
                               .run = is_single && grouped->k > LONGEST_F32_RUN ? LONGEST_F32_RUN
                                                                                : grouped->k,
                               .epsilon = lnt_type_epsilon(grouped->scalar_type),
                               .smallest = lnt_traits(grouped->scalar_type)->smallest,
                               .is_tf32 = compute == LNT_COMPUTE_TF32,
                               .is_fp8 = is_fp8(a) && is_fp8(b)};
  if (is_single &&
      (compute != LNT_COMPUTE_EXACT || (lnt_type_bits(a) <= 16 && lnt_type_bits(b) <= 16)))
    arithmetic.truncated_terms = arithmetic.is_tf32 ? 4 : 8;
  for (int role = LNT_OPERAND_A; role <= LNT_OPERAND_B; role++) {
    const lnt_type type = grouped->types[role];
    if (lnt_type_epsilon(type) < formats[compute].epsilon ||
        lnt_traits(type)->smallest < formats[compute].floor * formats[compute].error) {
      arithmetic.input_epsilon[role] = formats[compute].epsilon;
      arithmetic.product_error += (1 + arithmetic.product_error) * formats[compute].error;
      arithmetic.floor = formats[compute].floor;
    }
  }
  return arithmetic;
}

/* A run's roundings grow as the root of its length. Truncation pulls every partial sum towards
 * zero, so it grows as the length itself. The magnitude bounds a tree's last additions. */
double lnt_likely_error(const lnt_arithmetic *arithmetic, lnt_sum_sizes sizes) {
  const double run = (double)arithmetic->run, epsilon = arithmetic->epsilon;
  const double of_rounding = epsilon * 0.75 * sqrt(run);
  const double of_truncation =
      arithmetic->truncated_terms ? epsilon * run / (4 * arithmetic->truncated_terms) : 0;
  const double of_narrowing =
      arithmetic->product_error / 2 + (arithmetic->is_fp8 ? 4 * LNT_FP8_EPSILON : 0);
  return (of_rounding + of_truncation + of_narrowing) * sizes.norm + of_rounding * sizes.sum +
         epsilon * sizes.magnitude + (double)arithmetic->k * arithmetic->smallest;
}

double lnt_worst_error(const lnt_arithmetic *arithmetic, lnt_sum_sizes sizes) {
  const double k = (double)arithmetic->k, run = (double)arithmetic->run;
  const double additions = 4 + run + (k > run ? k / run : 0);
  const double of_fp8 =
      arithmetic->is_fp8 ? (4 + (k < LNT_FP8_RUN ? k : LNT_FP8_RUN)) * LNT_FP8_EPSILON : 0;
  return (arithmetic->epsilon * additions + arithmetic->product_error + of_fp8) * sizes.magnitude +
         k * arithmetic->smallest;
}
