/* The instructions for which PTX states only a bound. Each is computed in doubles, and so well
 * inside it. The common ones have series, which vectorise. */
#include "ptx/arithmetic/lanewise.h"

/* The sum of x^k / k!, less its first term, for |x| < 1/2. */
static inline double exp_less_one(double x) {
  double sum = 0;
#pragma GCC unroll 11
  for (int k = 11; k > 0; k--)
    sum = (sum + 1) * (x * (1.0 / k));
  return sum;
}

/* Beyond 200 either way, every format has overflowed or underflowed. */
static inline double power_of_two(double x) {
  const double bounded = x < -200 ? -200 : x > 200 ? 200 : x;
  const double shifted = bounded + (0x1.8p52 + 1023); /* Its low bits are an exponent's field. */
  const double fraction = bounded - (shifted - (0x1.8p52 + 1023));
  return (1 + exp_less_one(fraction * M_LN2)) *
         lnt_double_from_bits(lnt_double_bits(shifted) << 52);
}

static inline double hyperbolic_tangent(double x) {
  const double twice = 2 * fabs(x);
  const double grown = twice < 0.5 ? exp_less_one(twice) : power_of_two(twice * M_LOG2E) - 1;
  return copysign(grown / (grown + 2), x);
}

static inline double operand(lnt_ptx_element t, bool ftz, uint64_t x) {
  return lnt_ptx_f32(lnt_ptx_flush(t, ftz, x));
}

static inline uint64_t result(lnt_ptx_element t, bool ftz, double value) {
  return lnt_ptx_flush(t, ftz, lnt_ptx_f32_bits((float)value));
}

/* It multiplies by a reciprocal, which is zero if it would be subnormal. */
static inline double quotient(double x, double y) {
  return fabs(y) > 0x1p126 ? x * copysign(0, y) : x / y;
}

#define X operand(t, says.ftz, a)
LNT_PTX_VECTORISED(run_ex2, 1, result(t, says.ftz, power_of_two(X)))
LNT_PTX_LANEWISE(run_lg2, 1, result(t, says.ftz, log2(X)))
LNT_PTX_LANEWISE(run_sin, 1, result(t, says.ftz, sin(operand(t, true, a))))
LNT_PTX_LANEWISE(run_cos, 1, result(t, says.ftz, cos(X)))
LNT_PTX_VECTORISED(run_tanh, 1, result(t, says.ftz, hyperbolic_tangent(X)))
LNT_PTX_VECTORISED(run_rsqrt, 1, result(t, says.ftz, 1 / sqrt(X)))
LNT_PTX_VECTORISED(run_div_approx, 2, result(t, says.ftz, quotient(X, operand(t, says.ftz, b))))

#define HALF lnt_ptx_narrow(t, says.ftz, a)
LNT_PTX_LANEWISE(run_ex2_half, 1, lnt_ptx_nearest(t, says.ftz, power_of_two(HALF)))
LNT_PTX_LANEWISE(run_tanh_half, 1, lnt_ptx_nearest(t, says.ftz, hyperbolic_tangent(HALF)))

/* With ftz, these of f64 read and write only the upper word. */

static inline double upper_operand(lnt_ptx_element t, uint64_t x) {
  return lnt_double_from_bits(lnt_ptx_flush(t, true, x >> 32 << 32));
}

static inline uint64_t upper_result(lnt_ptx_element t, double value) {
  const uint64_t bits = lnt_ptx_flush(t, true, lnt_double_bits(value));
  return (isnan(value) ? t.sign - 1 : bits) >> 32 << 32;
}

LNT_PTX_LANEWISE(run_rcp_upper, 1, upper_result(t, 1 / upper_operand(t, a)))
LNT_PTX_LANEWISE(run_rsqrt_upper, 1, upper_result(t, 1 / sqrt(upper_operand(t, a))))
LNT_PTX_LANEWISE(run_rsqrt_f64, 1, lnt_ptx_f64_result(1 / sqrt(lnt_double_from_bits(a)), a, 0, 0))

const lnt_ptx_row lnt_ptx_approximate_rows[] = {
    {"div approx ftz? f32", "daa", .run = run_div_approx},
    {"rcp approx ftz f64", "da", .run = run_rcp_upper},
    {"rsqrt approx ftz? f32", "da", .run = run_rsqrt},
    {"rsqrt approx f64", "da", .run = run_rsqrt_f64},
    {"rsqrt approx ftz f64", "da", .run = run_rsqrt_upper},
    {"sin approx ftz? f32", "da", .run = run_sin},
    {"cos approx ftz? f32", "da", .run = run_cos},
    {"lg2 approx ftz? f32", "da", .run = run_lg2},
    {"ex2 approx ftz? f32", "da", .run = run_ex2},
    {"ex2 approx f16|f16x2", "da", .run = run_ex2_half},
    {"ex2 approx ftz bf16|bf16x2", "da", .run = run_ex2_half, .since = 90},
    {"tanh approx f32", "da", .run = run_tanh},
    {"tanh approx f16|f16x2", "da", .run = run_tanh_half},
    {"tanh approx bf16|bf16x2", "da", .run = run_tanh_half, .since = 90},
    {0}};
