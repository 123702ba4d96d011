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

/* f16 and bf16. A double holds a product exactly. */

/* An inexact sum is given an odd last bit, so that rounding it again is as good as rounding once.
 */
static inline double sum_to_odd(double x, double y) {
  const double sum = x + y, from_y = sum - x, error = (x - (sum - from_y)) + (y - from_y);
  const uint64_t bits = lnt_double_bits(sum);
  const uint64_t truncated = bits - ((bits ^ lnt_double_bits(error)) >> 63);
  return fabs(error) > 0 ? lnt_double_from_bits(truncated | 1) : sum;
}

#define NARROW(x) lnt_ptx_narrow(t, says.ftz, x)
#define NEAREST(value) lnt_ptx_nearest(t, says.ftz, value)

LNT_PTX_VECTORISED(add_narrow, 2, NEAREST(sum_to_odd(NARROW(a), NARROW(b))))
LNT_PTX_VECTORISED(sub_narrow, 2, NEAREST(sum_to_odd(NARROW(a), -NARROW(b))))
LNT_PTX_VECTORISED(mul_narrow, 2, NEAREST(NARROW(a) * NARROW(b)))
LNT_PTX_VECTORISED(fma_narrow, 3, NEAREST(sum_to_odd(NARROW(a) * NARROW(b), NARROW(c))))

/* Signs and extremes, which are the same work on the bits of any format. */

/* What an operand that is a NaN becomes. */
static inline uint64_t passed_nan(lnt_ptx_element t, uint64_t x) {
  const uint64_t kept = -(t.bits / 64);
  return ((x | LNT_PTX_F64_QUIET) & kept) | ((t.sign - 1) & ~kept);
}

static inline uint64_t with_sign(lnt_ptx_element t, bool ftz, uint64_t x, uint64_t sign) {
  const uint64_t number = lnt_ptx_magnitude(t, lnt_ptx_flush(t, ftz, x)) | (sign & t.sign);
  return lnt_ptx_is_nan(t, x) ? passed_nan(t, x) : number;
}

LNT_PTX_VECTORISED(run_float_abs, 1, with_sign(t, says.ftz, a, 0))
LNT_PTX_VECTORISED(run_float_neg, 1, with_sign(t, says.ftz, a, ~a))
LNT_PTX_LANEWISE(run_copysign, 2, (a & t.sign) | lnt_ptx_magnitude(t, b))

/* Here -0 is below +0. */
static inline int64_t total_rank(lnt_ptx_element t, uint64_t x) {
  const int64_t magnitude = (int64_t)lnt_ptx_magnitude(t, x);
  return x & t.sign ? ~magnitude : magnitude;
}

static inline uint64_t mask_if(uint64_t flag) { return -(uint64_t)(flag != 0); }

static inline uint64_t extreme(lnt_ptx_element t, const lnt_ptx_modifiers *says, bool is_max,
                               uint64_t a, uint64_t b) {
  const uint64_t xorsign = mask_if(says->xorsign) & t.sign;
  const int64_t reversal = (int64_t)mask_if(is_max),
                nan_rank = INT64_MAX ^ (int64_t)mask_if(says->nan_wins);
  const uint64_t x = lnt_ptx_flush(t, says->ftz, a) & ~xorsign,
                 y = lnt_ptx_flush(t, says->ftz, b) & ~xorsign;
  const int64_t x_rank = lnt_ptx_is_nan(t, a) ? nan_rank : total_rank(t, x) ^ reversal;
  const int64_t y_rank = lnt_ptx_is_nan(t, b) ? nan_rank : total_rank(t, y) ^ reversal;
  const uint64_t winner = x_rank <= y_rank ? x : y;
  return (x_rank < y_rank ? x_rank : y_rank) == nan_rank ? passed_nan(t, winner)
                                                         : winner | ((a ^ b) & xorsign);
}

LNT_PTX_VECTORISED(run_min, 2, extreme(t, &says, false, a, b))
LNT_PTX_VECTORISED(run_max, 2, extreme(t, &says, true, a, b))

static void run_on_three(lnt_ptx_step *step) {
  lnt_ptx_handler *of_two = (lnt_ptx_handler *)step->instruction->detail;
  lnt_ptx_register first;
  lnt_ptx_run_on(step, of_two, first, step->in[0], step->in[1], NULL);
  lnt_ptx_run_on(step, of_two, step->out[0], first, step->in[2], NULL);
}

static bool prepare_extreme(lnt_ptx_instruction *instruction) {
  instruction->detail = (const void *)instruction->run;
  instruction->run = instruction->ins == 3 ? run_on_three : instruction->run;
  return instruction->ins == 2 || instruction->capability >= 100;
}

const lnt_ptx_row lnt_ptx_float_rows[] = {
    {"add " ROUND "? ftz? sat? f32", "daa", .run = add_f32, .run_ftz = add_ftz},
    {"add " ROUND "? ftz? f32x2", "daa", .run = add_f32, .run_ftz = add_ftz, .since = 100},
    {"add " ROUND "? f64", "daa", .run = add_f64},
    {"add rn? ftz? sat? f16|f16x2", "daa", .run = add_narrow},
    {"add rn? bf16|bf16x2", "daa", .run = add_narrow, .since = 90},
    {"sub " ROUND "? ftz? sat? f32", "daa", .run = sub_f32, .run_ftz = sub_ftz},
    {"sub " ROUND "? ftz? f32x2", "daa", .run = sub_f32, .run_ftz = sub_ftz, .since = 100},
    {"sub " ROUND "? f64", "daa", .run = sub_f64},
    {"sub rn? ftz? sat? f16|f16x2", "daa", .run = sub_narrow},
    {"sub rn? bf16|bf16x2", "daa", .run = sub_narrow, .since = 90},
    {"mul " ROUND "? ftz? sat? f32", "daa", .run = mul_f32, .run_ftz = mul_ftz},
    {"mul " ROUND "? ftz? f32x2", "daa", .run = mul_f32, .run_ftz = mul_ftz, .since = 100},
    {"mul " ROUND "? f64", "daa", .run = mul_f64},
    {"mul rn? ftz? sat? f16|f16x2", "daa", .run = mul_narrow},
    {"mul rn? bf16|bf16x2", "daa", .run = mul_narrow, .since = 90},
    {"fma " ROUND " ftz? sat? f32", "daaa", .run = fma_f32, .run_ftz = fma_ftz},
    {"fma " ROUND " ftz? f32x2", "daaa", .run = fma_f32, .run_ftz = fma_ftz, .since = 100},
    {"fma " ROUND " f64", "daaa", .run = fma_f64},
    {"fma rn ftz? sat|relu? f16|f16x2", "daaa", .run = fma_narrow},
    {"fma rn relu? bf16|bf16x2", "daaa", .run = fma_narrow},
    {"mad " ROUND " ftz? sat? f32", "daaa", .run = fma_f32, .run_ftz = fma_ftz},
    {"mad " ROUND " f64", "daaa", .run = fma_f64},
    {"div " ROUND "|full ftz? f32", "daa", .run = div_f32, .run_ftz = div_ftz},
    {"div " ROUND " f64", "daa", .run = div_f64},
    {"rcp " ROUND "|approx ftz? f32", "da", .run = rcp_f32, .run_ftz = rcp_ftz},
    {"rcp " ROUND " f64", "da", .run = rcp_f64},
    {"sqrt " ROUND "|approx ftz? f32", "da", .run = sqrt_f32, .run_ftz = sqrt_ftz},
    {"sqrt " ROUND " f64", "da", .run = sqrt_f64},
    {"abs ftz? f16|f16x2|f32", "da", .run = run_float_abs},
    {"abs bf16|bf16x2|f64", "da", .run = run_float_abs},
    {"neg ftz? f16|f16x2|f32", "da", .run = run_float_neg},
    {"neg bf16|bf16x2|f64", "da", .run = run_float_neg},
    {"copysign f32|f64", "daa", .run = run_copysign},
    {"min ftz? NaN? f32", "daa/a", .run = run_min, .prepare = prepare_extreme},
    {"min f64", "daa", .run = run_min},
    {"min ftz? NaN? f16|f16x2", "daa", .run = run_min},
    {"min NaN? bf16|bf16x2", "daa", .run = run_min},
    {"min ftz? NaN? xorsign abs f16|f16x2|f32", "daa", .run = run_min, .since = 86},
    {"min NaN? xorsign abs bf16|bf16x2", "daa", .run = run_min, .since = 86},
    {"max ftz? NaN? f32", "daa/a", .run = run_max, .prepare = prepare_extreme},
    {"max f64", "daa", .run = run_max},
    {"max ftz? NaN? f16|f16x2", "daa", .run = run_max},
    {"max NaN? bf16|bf16x2", "daa", .run = run_max},
    {"max ftz? NaN? xorsign abs f16|f16x2|f32", "daa", .run = run_max, .since = 86},
    {"max NaN? xorsign abs bf16|bf16x2", "daa", .run = run_max, .since = 86},
    {0}};
