/* The instructions for which PTX states only a bound. Each is computed well inside it, by a series
 * and not by the C library, whose last bits differ from host to host. */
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

static double logarithm(double x) {
  if (!(x > 0 && x < INFINITY))
    return x == 0 ? -INFINITY : x > 0 ? x : NAN;
  int exponent;
  frexp(x * M_SQRT1_2, &exponent);
  const double near_one = ldexp(x, -exponent), ratio = (near_one - 1) / (near_one + 1);
  double sum = 0;
  for (int k = 15; k > 0; k -= 2)
    sum = sum * ratio * ratio + 1.0 / k;
  return exponent + 2 * M_LOG2E * ratio * sum;
}

static double sine(double x) {
  const double half_turns = rint(x * M_1_PI), angle = (x * M_1_PI - half_turns) * M_PI;
  double sum = 1;
  for (int k = 16; k > 0; k -= 2)
    sum = 1 - sum * angle * angle * (1.0 / (k * (k + 1)));
  return x == 0 ? x : half_turns == 2 * rint(half_turns / 2) ? angle * sum : -angle * sum;
}

static inline double operand(lnt_ptx_element t, uint32_t variant, uint64_t x) {
  return lnt_ptx_f32(lnt_ptx_flush(t, variant, x));
}

static inline uint64_t result(lnt_ptx_element t, uint32_t variant, double value) {
  return lnt_ptx_flush(t, variant, lnt_ptx_f32_bits((float)value));
}

/* It multiplies by a reciprocal, which is zero if it would be subnormal. */
static inline double quotient(double x, double y) {
  return fabs(y) > 0x1p126 ? x * copysign(0, y) : x / y;
}

#define X operand(t, variant, a)
LNT_PTX_COMMON(ex2, "", 1, result(t, variant, power_of_two(X)))
LNT_PTX_INSTRUCTION(lg2, "", 1, result(t, variant, logarithm(X)))
LNT_PTX_INSTRUCTION(sin, "", 1, result(t, variant, sine(operand(t, LNT_PTX_FTZ, a))))
LNT_PTX_INSTRUCTION(cos, "", 1, result(t, variant, sine(X + M_PI_2)))
LNT_PTX_COMMON(tanh, "", 1, result(t, variant, hyperbolic_tangent(X)))
LNT_PTX_COMMON(rsqrt, "", 1, result(t, variant, 1 / sqrt(X)))
LNT_PTX_COMMON(div_approx, "", 2, result(t, variant, quotient(X, operand(t, variant, b))))

#define HALF lnt_ptx_narrow(t, variant, a)
LNT_PTX_INSTRUCTION(ex2_half, "", 1, lnt_ptx_nearest(t, variant, power_of_two(HALF)))
LNT_PTX_INSTRUCTION(tanh_half, "", 1, lnt_ptx_nearest(t, variant, hyperbolic_tangent(HALF)))

/* With ftz, these of f64 read and write only the upper word. */

static inline double upper_operand(lnt_ptx_element t, uint64_t x) {
  return lnt_double_from_bits(lnt_ptx_flush(t, LNT_PTX_FTZ, x >> 32 << 32));
}

static inline uint64_t upper_result(lnt_ptx_element t, double value) {
  const uint64_t bits = lnt_ptx_flush(t, LNT_PTX_FTZ, lnt_double_bits(value));
  return (isnan(value) ? t.sign - 1 : bits) >> 32 << 32;
}

LNT_PTX_INSTRUCTION(rcp_upper, "", 1, upper_result(t, 1 / upper_operand(t, a)))
LNT_PTX_INSTRUCTION(rsqrt_upper, "", 1, upper_result(t, 1 / sqrt(upper_operand(t, a))))
LNT_PTX_INSTRUCTION(rsqrt_f64, "", 1,
                    lnt_ptx_f64_result(1 / sqrt(lnt_double_from_bits(a)), a, 0, 0))
