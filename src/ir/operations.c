/* The table of operations, in the notation of forms.h. What the CUDA text calls is in
 * kernels/lunatile/values.cuh. */
#include "ir/forms.h"

#include "problem/narrow.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "lunatile/activations.h"
#include "lunatile/formulas.h"
#include "lunatile/random.h"

#define SIGNED(x) ((T)-1 < 1 ? (int64_t)(x) : 1)
#define IS_NEGATIVE(x) (SIGNED(x) < 0)
#define QUOTIENT(a, b)                                                                             \
  ((b) == 0 || SIGNED(b) == -1 ? (U)(a) * (U)(b)                                                   \
                               : (U)((a) / (b)) - ((a) % (b) != 0 && IS_NEGATIVE((a) ^ (b))))
#define LARGER(a, b) ((a) < (b) ? (b) : (a))
#define SMALLER(a, b) ((b) < (a) ? (b) : (a))

/* Applies a function of formulas.h. */
#define PAIR(z) lnt_pair_of((z).real, (z).imaginary)
#define IN_F64(call)                                                                               \
  __extension__({                                                                                  \
    const lnt_pair pair = call;                                                                    \
    (T){pair.real, pair.imaginary};                                                                \
  })

/* A NaN wins, and -0 is below +0: the two picks differ only for such zeros, or for a NaN. */
#define DEFINE_MAXIMUM(name, Real, Bits)                                                           \
  LNT_INLINED Real name(Real a, Real b) {                                                          \
    union {                                                                                        \
      Real real;                                                                                   \
      Bits bits;                                                                                   \
    } one = {a > b ? a : b}, other = {b > a ? b : a};                                              \
    one.bits &= other.bits;                                                                        \
    return isunordered(a, b) ? a + b : one.real;                                                   \
  }
DEFINE_MAXIMUM(maximum_f32, float, uint32_t)
DEFINE_MAXIMUM(maximum_f64, double, uint64_t)
#define MAXIMUM(a, b) _Generic((T)0, float : maximum_f32, double : maximum_f64)(a, b)
#define MINIMUM(a, b) (-MAXIMUM(-(a), -(b)))

/* A series, which vectorises. As on a GPU, a result that would be subnormal is 0. */
LNT_INLINED float exp2_f32(float x) {
  const float bounded = x < -126 ? -126 : x > 128 ? 128 : x;
  const float shifted = bounded + 0x1.8p23f; /* Its low bits are the nearest integer. */
  const float rest = (bounded - (shifted - 0x1.8p23f)) * (float)M_LN2;
  float sum = 0;
#pragma GCC unroll 7
  for (int k = 7; k > 0; k--)
    sum = (sum + 1) * (rest * (1.0f / (float)k));
  const float near_one = 1 + sum;
  uint32_t bits, exponent;
  memcpy(&bits, &near_one, sizeof bits);
  memcpy(&exponent, &shifted, sizeof exponent);
  bits += exponent << 23;
  float power;
  memcpy(&power, &bits, sizeof power);
  return x < -126 ? 0 : x != x ? x : power;
}

LNT_INLINED float exp_f32(float x) { return exp2_f32(x * (float)M_LOG2E); }

LNT_INLINED float sigmoid_f32(float x) {
  const float share = 1 / (1 + exp_f32(-x));
  return share < FLT_MIN ? 0 : share;
}

/* The next two are series too. They work in f64, and so nearly always round as if they were exact.
 */
LNT_INLINED double log2_of_f32(float x) {
  const uint64_t bits = lnt_double_bits(x);
  const int64_t exponent = (int64_t)(bits - lnt_double_bits(M_SQRT1_2)) >> 52;
  const double near_one = lnt_double_from_bits(bits - ((uint64_t)exponent << 52));
  const double ratio = (near_one - 1) / (near_one + 1);
  double sum = 0; /* Of atanh(ratio) / ratio. */
#pragma GCC unroll 6
  for (int k = 11; k > 0; k -= 2)
    sum = sum * (ratio * ratio) + 1.0 / k;
  const double result = (int32_t)exponent + ratio * sum * (2 * M_LOG2E);
  return x == 0 ? -INFINITY : x < 0 ? NAN : x < INFINITY ? result : x;
}

LNT_INLINED float tanh_f32(float x) {
  const double twice = 2 * (fabsf(x) < 10 ? fabsf(x) : 10), shifted = twice * M_LOG2E + 0x1.8p52;
  const double rest = twice - (shifted - 0x1.8p52) * M_LN2;
  double sum = 0;
#pragma GCC unroll 9
  for (int k = 9; k > 0; k--)
    sum = (sum + 1) * (rest * (1.0 / k));
  const double power = lnt_double_from_bits((lnt_double_bits(shifted) + 1023) << 52);
  const double less_one = power * sum + (power - 1); /* exp(twice) - 1 */
  return x != x ? x : copysignf((float)(less_one / (less_one + 2)), x);
}

/* clang-format off */
OPERATION(add, 2, SAME,
  (INTEGERS, "lnt::add($1, $2)", (U)a + (U)b),
  (FLOATS, "$1 + $2", a + b),
  (COMPLEX, "lnt::add($1, $2)", (T){a.real + b.real, a.imaginary + b.imaginary}))
OPERATION(subtract, 2, SAME,
  (INTEGERS, "lnt::subtract($1, $2)", (U)a - (U)b),
  (FLOATS, "$1 - $2", a - b),
  (COMPLEX, "lnt::subtract($1, $2)", (T){a.real - b.real, a.imaginary - b.imaginary}))
OPERATION(multiply, 2, SAME,
  (INTEGERS, "lnt::multiply($1, $2)", (U)a * (U)b),
  (FLOATS, "$1 * $2", a * b),
  (COMPLEX, "lnt::multiply($1, $2)", (T){a.real * b.real - a.imaginary * b.imaginary,
                                         a.real * b.imaginary + a.imaginary * b.real}))
OPERATION(fma, 3, SAME,
  (INTEGERS, "lnt::fma($1, $2, $3)", (U)a * (U)b + (U)c),
  (F32, "fmaf($1, $2, $3)", fmaf(a, b, c)),
  (F64, "fma($1, $2, $3)", fma(a, b, c)))
OPERATION(divide, 2, FLOATING,
  (FLOATS, "$1 / $2", a / b),
  (COMPLEX, "lnt::in_f64<lnt_pair_divide>($1, $2)", IN_F64(lnt_pair_divide(PAIR(a), PAIR(b)))))
OPERATION(floor_divide, 2, SAME,
  (INTEGERS, "lnt::floor_divide($1, $2)", QUOTIENT(a, b)),
  (FLOATS, "$T(lnt_floor_divide($1, $2))", lnt_floor_divide(a, b)))
OPERATION(remainder, 2, SAME,
  (INTEGERS, "lnt::remainder($1, $2)", b == 0 ? 0 : (U)a - QUOTIENT(a, b) * (U)b),
  (FLOATS, "$T(lnt_remainder($1, $2))", lnt_remainder(a, b)))
OPERATION(pow, 2, SAME,
  (INTEGERS, "lnt::pow($1, $2)", lnt_integer_pow(a, b, IS_NEGATIVE(b))),
  (FLOATS, "pow($1, $2)", pow(a, b)),
  (COMPLEX, "lnt::in_f64<lnt_pair_pow>($1, $2)", IN_F64(lnt_pair_pow(PAIR(a), PAIR(b)))))
OPERATION(negative, 1, SAME,
  (INTEGERS, "lnt::negative($1)", -(U)a),
  (FLOATS, "-$1", -a),
  (COMPLEX, "lnt::negative($1)", (T){-a.real, -a.imaginary}))
OPERATION(abs, 1, PART,
  (INTEGERS, "lnt::abs($1)", IS_NEGATIVE(a) ? -(U)a : (U)a),
  (FLOATS, "fabs($1)", fabs(a)),
  (COMPLEX, "lnt::abs($1)", hypot((double)a.real, (double)a.imaginary)))

OPERATION(bit_and, 2, SAME,
  (BOOL, "$1 && $2", a & b), (SHORTS, "$T($1 & $2)", a & b), (WORDS, "$1 & $2", a & b))
OPERATION(bit_or, 2, SAME,
  (BOOL, "$1 || $2", a | b), (SHORTS, "$T($1 | $2)", a | b), (WORDS, "$1 | $2", a | b))
OPERATION(bit_xor, 2, SAME,
  (BOOL, "$1 != $2", a ^ b), (SHORTS, "$T($1 ^ $2)", a ^ b), (WORDS, "$1 ^ $2", a ^ b))
OPERATION(bit_not, 1, SAME,
  (BOOL, "!$1", !a), (SHORTS, "$T(~$1)", ~a), (WORDS, "~$1", ~a))
OPERATION(shift_left, 2, SAME,
  (INTEGERS, "lnt::shift_left($1, $2)", (U)b < 8 * sizeof(T) ? (U)a << b : 0))
OPERATION(shift_right, 2, SAME,
  (INTEGERS, "lnt::shift_right($1, $2)", (U)b < 8 * sizeof(T) ? (U)(a >> b) : -(U)IS_NEGATIVE(a)))

OPERATION(exp, 1, FLOATING,
  (F32, "lnt::exp($1)", exp_f32(a)),
  (F64, "exp($1)", exp(a)),
  (COMPLEX, "lnt::in_f64<lnt_pair_exp>($1)", IN_F64(lnt_pair_exp(PAIR(a)))))
OPERATION(exp2, 1, FLOATING, (F32, "lnt::exp2($1)", exp2_f32(a)), (F64, "exp2($1)", exp2(a)))
OPERATION(log, 1, FLOATING,
  (F32, "log($1)", log2_of_f32(a) * M_LN2),
  (F64, "log($1)", log(a)),
  (COMPLEX, "lnt::in_f64<lnt_pair_log>($1)", IN_F64(lnt_pair_log(PAIR(a)))))
OPERATION(log2, 1, FLOATING, (F32, "log2($1)", log2_of_f32(a)), (F64, "log2($1)", log2(a)))
OPERATION(sqrt, 1, FLOATING,
  (FLOATS, "sqrt($1)", sqrt(a)),
  (COMPLEX, "lnt::in_f64<lnt_pair_sqrt>($1)", IN_F64(lnt_pair_sqrt(PAIR(a)))))
OPERATION(rsqrt, 1, FLOATING, (F32, "rsqrtf($1)", 1 / sqrtf(a)), (F64, "rsqrt($1)", 1 / sqrt(a)))
OPERATION(sin, 1, FLOATING,
  (FLOATS, "sin($1)", sin(a)),
  (COMPLEX, "lnt::in_f64<lnt_pair_sin>($1)", IN_F64(lnt_pair_sin(PAIR(a)))))
OPERATION(cos, 1, FLOATING,
  (FLOATS, "cos($1)", cos(a)),
  (COMPLEX, "lnt::in_f64<lnt_pair_cos>($1)", IN_F64(lnt_pair_cos(PAIR(a)))))
OPERATION(tanh, 1, FLOATING,
  (F32, "tanh($1)", tanh_f32(a)),
  (F64, "tanh($1)", tanh(a)),
  (COMPLEX, "lnt::in_f64<lnt_pair_tanh>($1)", IN_F64(lnt_pair_tanh(PAIR(a)))))
OPERATION(erf, 1, FLOATING, (FLOATS, "erf($1)", erf(a)))
OPERATION(sigmoid, 1, FLOATING,
  (F32, "lnt::sigmoid($1)", sigmoid_f32(a)), (F64, "lnt::sigmoid($1)", 1 / (1 + exp(-a))))
OPERATION(gelu, 1, FLOATING,
  (F32, "lnt::gelu($1)", lnt_gelu(a)), (F64, "lnt_gelu($1)", lnt_gelu(a)))
OPERATION(silu, 1, FLOATING,
  (F32, "lnt::silu($1)", a * sigmoid_f32(a)), (F64, "lnt_silu($1)", lnt_silu(a)))

OPERATION(floor, 1, SAME, (INTEGERS, "$1", a), (FLOATS, "floor($1)", floor(a)))
OPERATION(round, 1, SAME,
  (INTEGERS, "$1", a),
  (FLOATS, "rint($1)", rint(a)),
  (COMPLEX, "lnt::round($1)", (T){rint((double)a.real), rint((double)a.imaginary)}))
OPERATION(conj, 1, SAME, (REALS, "$1", a), (COMPLEX, "lnt::conj($1)", (T){a.real, -a.imaginary}))
OPERATION(real, 1, PART, (REALS, "$1", a), (COMPLEX, "$1.real", a.real))
OPERATION(imag, 1, PART, (REALS, "lnt::imag($1)", 0), (COMPLEX, "$1.imaginary", a.imaginary))

OPERATION(maximum, 2, SAME,
  (BOOL, "$1 || $2", a | b),
  (INTEGERS, "lnt::maximum($1, $2)", LARGER(a, b)),
  (FLOATS, "lnt::maximum($1, $2)", MAXIMUM(a, b)))
OPERATION(minimum, 2, SAME,
  (BOOL, "$1 && $2", a & b),
  (INTEGERS, "lnt::minimum($1, $2)", SMALLER(a, b)),
  (FLOATS, "lnt::minimum($1, $2)", MINIMUM(a, b)))
OPERATION(relu, 1, SAME,
  (INTEGERS, "lnt::relu($1)", IS_NEGATIVE(a) ? 0 : a), (FLOATS, "lnt::relu($1)", MAXIMUM(a, 0)))
OPERATION(clamp, 3, SAME,
  (INTEGERS, "lnt::clamp($1, $2, $3)", SMALLER(LARGER(a, b), c)),
  (FLOATS, "lnt::clamp($1, $2, $3)", MINIMUM(MAXIMUM(a, b), c)))
OPERATION(where, 3, CHOICE, (ALL, "lnt::where($1, $2, $3)", a ? b : c))

OPERATION(less, 2, TRUTH, (ORDERED, "$1 < $2", a < b))
OPERATION(less_equal, 2, TRUTH, (ORDERED, "$1 <= $2", a <= b))
OPERATION(greater, 2, TRUTH, (ORDERED, "$1 > $2", a > b))
OPERATION(greater_equal, 2, TRUTH, (ORDERED, "$1 >= $2", a >= b))
OPERATION(equal, 2, TRUTH,
  (ORDERED, "$1 == $2", a == b),
  (COMPLEX, "lnt::equal($1, $2)", a.real == b.real && a.imaginary == b.imaginary))
OPERATION(not_equal, 2, TRUTH,
  (ORDERED, "$1 != $2", a != b),
  (COMPLEX, "!lnt::equal($1, $2)", a.real != b.real || a.imaginary != b.imaginary))

/* Of a seed, an index and a part. Only randn uses it. */
OPERATION(normal, 3, DOUBLE,
  (I64, "lnt_random_normal($1, $2, int($3))", lnt_random_normal(a, b, (int)c)))

/* The first means what lnt_scalar_store does, and the second keeps the bytes. */
#define TEXT(type, ctype, wrapping, part, attributes, text) [LNT_##type] = {NULL, text},
const lnt_ir_operation lnt_ir_convert_operation = {
  "convert", 1, LNT_IR_STATED, {ALL(TEXT, "lnt::convert<$T>($1)")}};
const lnt_ir_operation lnt_ir_bitcast_operation = {
  "bitcast", 1, LNT_IR_STATED, {ALL(TEXT, "lnt::bitcast<$T>($1)")}};

const lnt_ir_operation *const lnt_ir_operations[] = {
  &add_operation, &subtract_operation, &multiply_operation, &fma_operation, &divide_operation,
  &floor_divide_operation, &remainder_operation, &pow_operation, &negative_operation,
  &abs_operation, &bit_and_operation, &bit_or_operation, &bit_xor_operation, &bit_not_operation,
  &shift_left_operation, &shift_right_operation, &exp_operation, &exp2_operation, &log_operation,
  &log2_operation, &sqrt_operation, &rsqrt_operation, &sin_operation, &cos_operation,
  &tanh_operation, &erf_operation, &sigmoid_operation, &gelu_operation, &silu_operation,
  &floor_operation, &round_operation, &conj_operation, &real_operation, &imag_operation,
  &maximum_operation, &minimum_operation, &relu_operation, &clamp_operation, &where_operation,
  &less_operation, &less_equal_operation, &greater_operation, &greater_equal_operation,
  &equal_operation, &not_equal_operation, &normal_operation, &lnt_ir_convert_operation,
  &lnt_ir_bitcast_operation, NULL};
/* clang-format on */

const lnt_ir_operation *lnt_ir_operation_named(const char *name) {
  const lnt_ir_operation *const *op = lnt_ir_operations;
  while (*op && strcmp((*op)->name, name) != 0)
    op++;
  return *op;
}
