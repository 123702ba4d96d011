/* Floating-point arithmetic that is exactly specified. The host's IEEE arithmetic gives every
 * result but a NaN, which is made here as an H100 makes it. */
#include "ptx/arithmetic/lanewise.h"

#include <float.h>

/* f32. */

static inline float flushed(float x) { return fabsf(x) < FLT_MIN ? copysignf(0, x) : x; }

/* A result is flushed if it would be subnormal after rounding to the full precision. Twice the
 * result is rounded so. */
static inline uint32_t flushed_result(float value, float twice) {
  return lnt_ptx_f32_bits(fabsf(twice) < 2 * FLT_MIN ? copysignf(0, value) : value);
}

/* Defines the handlers with and without ftz, from a formula in x, y and z for `scale` times the
 * result. */
#define F32_OPERATION(name, ins, formula)                                                          \
  static inline float name##_scaled(float x, float y, float z, float scale) {                      \
    (void)y, (void)z;                                                                              \
    return formula;                                                                                \
  }                                                                                                \
  static inline uint32_t name##_flushed(float x, float y, float z) {                               \
    x = flushed(x), y = flushed(y), z = flushed(z);                                                \
    return flushed_result(name##_scaled(x, y, z, 1), name##_scaled(x, y, z, 2));                   \
  }                                                                                                \
  LNT_PTX_VECTORISED(name##_f32, ins, lnt_ptx_f32_bits(name##_scaled(F32(a), F32(b), F32(c), 1)))  \
  LNT_PTX_VECTORISED(name##_ftz, ins, name##_flushed(F32(a), F32(b), F32(c)))
#define F32(x) lnt_ptx_f32(x)

F32_OPERATION(add, 2, (x + y) * scale)
F32_OPERATION(sub, 2, (x - y) * scale)
F32_OPERATION(mul, 2, (scale * x) * y)
F32_OPERATION(fma, 3, fmaf((scale * x), y, (scale * z)))
F32_OPERATION(div, 2, (scale * x) / y)
F32_OPERATION(rcp, 1, scale / x)
F32_OPERATION(sqrt, 1, sqrtf(x) * scale)

/* f64. */

#define F64(x) lnt_double_from_bits(x)

LNT_PTX_VECTORISED(add_f64, 2, lnt_ptx_f64_result(F64(a) + F64(b), b, a, 0))
LNT_PTX_VECTORISED(sub_f64, 2, lnt_ptx_f64_result(F64(a) - F64(b), b, a, 0))
LNT_PTX_VECTORISED(mul_f64, 2, lnt_ptx_f64_result(F64(a) * F64(b), b, a, 0))
LNT_PTX_VECTORISED(fma_f64, 3, lnt_ptx_f64_result(fma(F64(a), F64(b), F64(c)), b, c, a))
LNT_PTX_LANEWISE(div_f64, 2, lnt_ptx_f64_result(F64(a) / F64(b), a, b, 0))
LNT_PTX_LANEWISE(rcp_f64, 1, lnt_ptx_f64_result(1 / F64(a), a, 0, 0))
LNT_PTX_LANEWISE(sqrt_f64, 1, lnt_ptx_f64_result(sqrt(F64(a)), a, 0, 0))

/* f16 and bf16, where each operation is an fma. A double holds the product exactly. */

/* An inexact sum is given an odd last bit, so that rounding it again is as good as rounding once.
 */
static inline double sum_to_odd(double x, double y) {
  const double sum = x + y, from_y = sum - x, error = (x - (sum - from_y)) + (y - from_y);
  const uint64_t bits = lnt_double_bits(sum);
  const uint64_t truncated = bits - ((bits ^ lnt_double_bits(error)) >> 63);
  return fabs(error) > 0 ? lnt_double_from_bits(truncated | 1) : sum;
}

#define NARROW(x) lnt_ptx_narrow(t, variant, x)

LNT_PTX_VECTORISED(fma_narrow, 3,
                   lnt_ptx_nearest(t, variant, sum_to_odd(NARROW(a) * NARROW(b), NARROW(c))))

/* Runs a * b + c, where each of b and c is an operand or a constant. */
static void fma_with(const lnt_ptx_step *step, const uint64_t *a, const uint64_t *b,
                     const uint64_t *c, uint64_t constant) {
  lnt_ptx_register constants;
  lnt_ptx_fill(constants, constant);
  lnt_ptx_step fused;
  fused.instruction = step->instruction;
  fused.out[0] = step->out[0];
  fused.in[0] = a;
  fused.in[1] = b ? b : constants;
  fused.in[2] = c ? c : constants;
  fma_narrow(&fused);
}

static void add_narrow(lnt_ptx_step *step) {
  fma_with(step, step->in[1], NULL, step->in[0], lnt_ptx_element_of(step, 0).one);
}

static void sub_narrow(lnt_ptx_step *step) {
  const lnt_ptx_element t = lnt_ptx_element_of(step, 0);
  fma_with(step, step->in[1], NULL, step->in[0], t.sign | t.one);
}

static void mul_narrow(lnt_ptx_step *step) {
  fma_with(step, step->in[0], step->in[1], NULL, lnt_ptx_element_of(step, 0).sign);
}

#define BY_WIDTH(name, narrow)                                                                     \
  bool lnt_ptx_prepare_float_##name(lnt_ptx_statement *statement) {                                \
    const uint64_t bits = lnt_ptx_elements[statement->instruction->type[0]].bits;                  \
    lnt_ptx_handler *single = lnt_ptx_has(statement, "ftz") ? name##_ftz : name##_f32;             \
    return lnt_ptx_choose_elementwise(statement,                                                   \
                                      bits == 64   ? name##_f64                                    \
                                      : bits == 32 ? single                                        \
                                                   : (narrow),                                     \
                                      0);                                                          \
  }

BY_WIDTH(add, add_narrow)
BY_WIDTH(sub, sub_narrow)
BY_WIDTH(mul, mul_narrow)
BY_WIDTH(fma, fma_narrow)
BY_WIDTH(div, NULL)
BY_WIDTH(rcp, NULL)
BY_WIDTH(sqrt, NULL)

/* Signs and extremes, which are the same work on the bits of any format. */

/* What an operand that is a NaN becomes. */
static inline uint64_t passed_nan(lnt_ptx_element t, uint64_t x) {
  const uint64_t kept = -(t.bits / 64);
  return ((x | LNT_PTX_F64_QUIET) & kept) | ((t.sign - 1) & ~kept);
}

static inline uint64_t with_sign(lnt_ptx_element t, uint32_t variant, uint64_t x, uint64_t sign) {
  const uint64_t number = lnt_ptx_magnitude(t, lnt_ptx_flush(t, variant, x)) | (sign & t.sign);
  return lnt_ptx_is_nan(t, x) ? passed_nan(t, x) : number;
}

LNT_PTX_COMMON(float_abs, "", 1, with_sign(t, variant, a, 0))
LNT_PTX_COMMON(float_neg, "", 1, with_sign(t, variant, a, ~a))
LNT_PTX_INSTRUCTION(copysign, "", 2, (a & t.sign) | lnt_ptx_magnitude(t, b))

enum { MAXIMUM = 1, NAN_WINS = 2, XORSIGN = 4 };

/* Here -0 is below +0. */
static inline int64_t total_rank(lnt_ptx_element t, uint64_t x) {
  const int64_t magnitude = (int64_t)lnt_ptx_magnitude(t, x);
  return x & t.sign ? ~magnitude : magnitude;
}

static inline uint64_t mask_if(uint64_t flag) { return -(uint64_t)(flag != 0); }

static inline uint64_t extreme(lnt_ptx_element t, uint32_t variant, uint64_t a, uint64_t b) {
  const uint64_t mode = variant >> LNT_PTX_MODE_SHIFT, xorsign = mask_if(mode & XORSIGN) & t.sign;
  const int64_t reversal = (int64_t)mask_if(mode & MAXIMUM),
                nan_rank = INT64_MAX ^ (int64_t)mask_if(mode & NAN_WINS);
  const uint64_t x = lnt_ptx_flush(t, variant, a) & ~xorsign,
                 y = lnt_ptx_flush(t, variant, b) & ~xorsign;
  const int64_t x_rank = lnt_ptx_is_nan(t, a) ? nan_rank : total_rank(t, x) ^ reversal;
  const int64_t y_rank = lnt_ptx_is_nan(t, b) ? nan_rank : total_rank(t, y) ^ reversal;
  const uint64_t winner = x_rank <= y_rank ? x : y;
  return (x_rank < y_rank ? x_rank : y_rank) == nan_rank ? passed_nan(t, winner)
                                                         : winner | ((a ^ b) & xorsign);
}

LNT_PTX_VECTORISED(extreme_of_two, 2, extreme(t, variant, a, b))
LNT_PTX_LANEWISE(extreme_of_three, 3, extreme(t, variant, extreme(t, variant, a, b), c))

static bool choose_extreme(lnt_ptx_statement *statement, uint32_t mode) {
  const bool of_three = statement->instruction->ins == 3;
  mode |= (lnt_ptx_has(statement, "NaN") ? NAN_WINS : 0) |
          (lnt_ptx_has(statement, "xorsign") ? XORSIGN : 0);
  return (!of_three || statement->capability >= 100) &&
         lnt_ptx_choose_elementwise(statement, of_three ? extreme_of_three : extreme_of_two, mode);
}

bool lnt_ptx_prepare_float_min(lnt_ptx_statement *statement) {
  return choose_extreme(statement, 0);
}
bool lnt_ptx_prepare_float_max(lnt_ptx_statement *statement) {
  return choose_extreme(statement, MAXIMUM);
}
