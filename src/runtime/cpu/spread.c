/* How an error in a sum spreads through an epilogue. Each value has a radius, within which every
 * right kernel's value lies: what its operands' radii can do to it, and its own rounding. */
#include "problem/types.h"
#include "runtime/cpu/epilogue.h"

#include <float.h>
#include <math.h>

/* One step of one result. */
typedef struct ball {
  const lnt_epilogue *epilogue;
  int step, arity;
  lnt_type type;
  lnt_scalar value, operands[LNT_IR_MAX_ARITY];
  double sizes[LNT_IR_MAX_ARITY], radii[LNT_IR_MAX_ARITY];
  bool is_complex[LNT_IR_MAX_ARITY];
} ball;

static double modulus(lnt_scalar x) {
  return x.imaginary == 0 ? fabs(x.real) : hypot(x.real, x.imaginary);
}

static double gap(double x, double y) {
  return x == y || (isnan(x) && isnan(y)) ? 0 : isfinite(x - y) ? fabs(x - y) : INFINITY;
}

static double distance(lnt_scalar x, lnt_scalar y) {
  if (x.is_integer)
    return fabs((double)(lnt_scalar_whole(x) - lnt_scalar_whole(y)));
  return modulus(
      (lnt_scalar){.real = gap(x.real, y.real), .imaginary = gap(x.imaginary, y.imaginary)});
}

/* A double may not hold an integer, so that moves a little further. */
static lnt_scalar moved(lnt_scalar x, double real, double imaginary) {
  if (x.is_integer && fabs(x.real) + fabs(real) > 0x1p53)
    real += copysign(0x1p12, real);
  return (lnt_scalar){.real = x.real + real, .imaginary = x.imaginary + imaginary};
}

/* ---- What the operands' radii can do. Some are not 0, and all are finite. ---- */

/* What is monotonic in each operand, or smooth over so small a box, moves most at a corner. */
static double by_corners(const ball *it) {
  int signs = 0;
  for (int i = 0; i < it->arity; i++)
    signs += it->radii[i] > 0 ? 1 + it->is_complex[i] : 0;
  double most = 0;
  for (int corner = 0; corner < 1 << signs; corner++) {
    lnt_scalar at[LNT_IR_MAX_ARITY] = {0};
    for (int i = 0, rest = corner; i < it->arity; i++) {
      const double radius = it->radii[i], across = it->is_complex[i] ? radius : 0;
      at[i] = radius == 0 ? it->operands[i]
                          : moved(it->operands[i], rest & 1 ? radius : -radius,
                                  rest & 2 ? across : -across);
      rest >>= radius > 0 ? 1 + it->is_complex[i] : 0;
    }
    most = fmax(most, distance(it->value, lnt_epilogue_apply(it->epilogue, it->step, at)));
  }
  return most;
}

static bool reaches_zero(const ball *it, int operand) {
  return it->radii[operand] > 0 && it->sizes[operand] <= it->radii[operand];
}

static bool is_finite_float(const ball *it) {
  return !it->value.is_integer && isfinite(modulus(it->value));
}

static double of_sum(const ball *it) {
  return is_finite_float(it) ? it->radii[0] + it->radii[1] : by_corners(it);
}

/* With the addend of an fma. */
static double of_product(const ball *it) {
  const double *radii = it->radii;
  return is_finite_float(it)
             ? it->sizes[0] * radii[1] + (it->sizes[1] + radii[1]) * radii[0] + radii[2]
             : by_corners(it);
}

static double of_quotient(const ball *it) {
  return reaches_zero(it, 1) ? INFINITY : by_corners(it);
}

static double of_power(const ball *it) {
  return reaches_zero(it, 0) && it->operands[1].real <= it->radii[1] ? INFINITY : by_corners(it);
}

static double of_remainder(const ball *it) {
  const double period = it->sizes[1], size = modulus(it->value);
  const double move = it->radii[0] + it->radii[1] * (it->sizes[0] / period + 2);
  return reaches_zero(it, 1)                ? INFINITY
         : move < fmin(size, period - size) ? move
                                            : period + it->radii[1];
}

/* These turn, but no slope of theirs is above 1.13. */
static double of_gentle(const ball *it) {
  return it->is_complex[0] ? by_corners(it) : 1.13 * it->radii[0];
}

static double of_equality(const ball *it) {
  const lnt_scalar *x = it->operands;
  return distance(x[0], x[1]) <= it->radii[0] + it->radii[1];
}

static double of_bits(const ball *it) { return it->type == LNT_BOOL ? 1 : INFINITY; }

static double of_conversion(const ball *it) {
  return it->type == LNT_BOOL ? reaches_zero(it, 0) : by_corners(it);
}

/* Its operands' radii may be infinite. */
static double of_choice(const ball *it) {
  const int chosen = it->operands[0].integer ? 1 : 2, other = 3 - chosen;
  return it->radii[0] == 0
             ? it->radii[chosen]
             : fmax(it->radii[chosen], distance(it->value, it->operands[other]) + it->radii[other]);
}

/* ---- The rules ---- */

/* Its own rounding is so many epsilons of its result, of its first operand, and of the product of
 * those two. The figures are those of docs/values.md, for two devices. */
typedef struct lnt_spread_rule {
  const char *names; /* Each has a space on both sides. */
  double (*spread)(const ball *);
  double of_result, of_operand, of_both;
} lnt_spread_rule;

static const lnt_spread_rule rules[] = {
    {" add subtract ", of_sum, 1, 0, 0},
    {" multiply fma ", of_product, 1, 0, 0},
    {" divide ", of_quotient, 1, 0, 0},
    {" floor_divide ", of_quotient, 0, 0, 0},
    {" remainder ", of_remainder, 0, 0, 0},
    {" pow ", of_power, 8, 0, 0},
    {" exp exp2 sigmoid ", by_corners, 8, 0, 2.4},
    {" gelu silu ", of_gentle, 0, 4, 0},
    {" sin cos ", of_gentle, 8, 0, 0},
    {" equal not_equal ", of_equality, 0, 0, 0},
    {" bit_and bit_or bit_xor bit_not shift_left shift_right bitcast ", of_bits, 0, 0, 0},
    {" convert ", of_conversion, 0, 0, 0},
    {" where ", of_choice, 0, 0, 0},
    {" negative floor round conj real imag maximum minimum relu clamp ", by_corners, 0, 0, 0},
    {NULL, by_corners, 8, 0, 0},
};

const lnt_spread_rule *lnt_spread_rule_of(const lnt_ir_operation *operation) {
  const size_t length = strlen(operation->name);
  const lnt_spread_rule *rule = rules;
  for (; rule->names; rule++)
    for (const char *at = rule->names; (at = strstr(at + 1, operation->name));)
      if (at[-1] == ' ' && at[length] == ' ')
        return rule;
  return rule;
}

/* The reference may compute in doubles what a kernel does in the scalar type. A result of exp that
 * would be subnormal is 0. */
static double own_error(const ball *it, const lnt_spread_rule *rule, lnt_type scalar_type) {
  const bool is_single = lnt_traits(it->type)->digits <= FLT_MANT_DIG ||
                         lnt_traits(scalar_type)->digits == FLT_MANT_DIG;
  const double size = modulus(it->value), operand = isfinite(it->sizes[0]) ? it->sizes[0] : 0;
  double epsilons = (rule->of_result + rule->of_both * operand) * size + rule->of_operand * operand;
  if (rule->spread == of_product && it->is_complex[0])
    epsilons += it->sizes[0] * it->sizes[1];
  if (rule->spread == of_power && it->is_complex[0] && size > 0)
    epsilons *= 1 + it->sizes[1] * (fabs(log(operand)) + M_PI);
  const double underflow = !is_single ? DBL_TRUE_MIN : rule->of_both > 0 ? FLT_MIN : FLT_TRUE_MIN;
  return epsilons * (is_single ? FLT_EPSILON : DBL_EPSILON) +
         (rule->of_result + rule->of_operand > 0 ? underflow : 0);
}

double lnt_line_spread(const lnt_line *line, int place, lnt_type scalar_type, double sum_error,
                       double times) {
  const lnt_epilogue_step *steps = lnt_epilogue_steps(line->epilogue);
  double radii[LNT_MOST_EPILOGUE_STEPS], radius = 0;
  for (int i = 0; i < line->epilogue->step_count; radii[i++] = radius) {
    const lnt_epilogue_step *step = &steps[i];
    ball it = {line->epilogue, i, .type = step->type, .value = lnt_line_value(line, i, place)};
    if (!step->operation) {
      radius = step->input == LNT_INPUT_SUM && is_finite_float(&it) ? sum_error : 0;
      continue;
    }
    double widest = 0;
    for (; it.arity < step->operation->arity; it.arity++) {
      const int operand = step->operands[it.arity];
      it.operands[it.arity] = lnt_line_value(line, operand, place);
      it.sizes[it.arity] = modulus(it.operands[it.arity]);
      it.is_complex[it.arity] = lnt_type_kind(steps[operand].type) == LNT_KIND_COMPLEX;
      widest = fmax(widest, it.radii[it.arity] = radii[operand]);
    }
    radius = widest == 0 || (widest == INFINITY && step->spread->spread != of_choice)
                 ? widest
                 : step->spread->spread(&it);
    if (is_finite_float(&it))
      radius += times * own_error(&it, step->spread, scalar_type);
  }
  return radius;
}
