#include "runtime/cpu/checker.h"

#include "problem/scalar.h"
#include "problem/types.h"
#include "runtime/device/interrupt.h"

/* Once this many elements are wrong, the rest get no second look. */
enum { MOST_WRONG_REPLAYS = 4 };

/* One element of out, beside what it should be. */
typedef struct element {
  const lnt_result *right;
  lnt_scalar got, expected;
  lnt_sum_sizes sizes;
} element;

/* How far an element may be off if its sum is by that much. The rounding of what follows the sum
 * counts `times` over. */
static double spread(const lnt_checker *check, const element *one, double sum_error, double times) {
  const lnt_contraction_data *data = check->data;
  const lnt_result *right = one->right;
  if (data->epilogue->step_count > 0)
    return lnt_line_spread(right->line, right->place, data->grouped->scalar_type, sum_error, times);
  const double slope = lnt_scalar_modulus(data->alpha);
  const double added = lnt_scalar_modulus(data->beta) *
                       lnt_scalar_modulus(right->line->inputs[LNT_INPUT_ADDEND][right->place]);
  return slope * sum_error +
         times * (2 * check->arithmetic.epsilon * (slope * one->sizes.sum + added) +
                  check->arithmetic.smallest);
}

static lnt_scalar rounded(lnt_type type, lnt_scalar value) {
  lnt_element_bits bits;
  lnt_scalar_store(type, &bits, value);
  return lnt_scalar_load(type, &bits);
}

static double rounded_part(lnt_type type, double value) {
  return rounded(type, (lnt_scalar){.real = value}).real;
}

/* Half the gap between the type's values, near this one. */
static double rounding_error(const lnt_type_traits *type, double value) {
  return type->kind == LNT_KIND_INTEGER
             ? 0.5
             : lnt_larger(lnt_binade(value) * lnt_power_of_two(-type->digits), type->smallest / 2);
}

/* How far `expected` is from the values that round to `got`; infinite if no error explains it. */
static double miss_of(lnt_type type, double got, double expected) {
  const lnt_type_traits *traits = lnt_traits(type);
  if (!(expected < traits->most && expected > traits->least && isfinite(got))) {
    const double stored = rounded_part(type, expected);
    if (got == stored || (isnan(got) && isnan(stored)))
      return 0;
    if (isinf(got) && got == rounded_part(type, copysign(2 * traits->most, got)))
      got = copysign(traits->most, got); /* The type overflows rather than saturates. */
    if (!isfinite(got) || !isfinite(expected))
      return INFINITY;
  }
  const double beside = fabs(expected) < fabs(got) ? got * (1 - 0x1p-53) : got;
  return lnt_larger(0, fabs(got - expected) - rounding_error(traits, beside));
}

static void add_to_norms(lnt_checker *check, long double got, long double expected) {
  check->error_squares += (got - expected) * (got - expected);
  check->expected_squares += expected * expected;
}

/* Adds a real or an imaginary part to the norms, and returns its miss. */
static double measure_part(lnt_checker *check, double got, double expected) {
  const lnt_type type = check->data->grouped->types[LNT_OPERAND_OUT];
  const double miss = miss_of(type, got, expected);
  if (!(expected >= lnt_traits(type)->least && expected <= lnt_traits(type)->most))
    expected = rounded_part(type, expected);
  if (isfinite(got) && isfinite(expected))
    add_to_norms(check, got, expected);
  check->parts++;
  return miss;
}

static void condemn(lnt_checker *check, const element *wrong, double tolerance) {
  if (check->verdict.wrong++ > 0)
    return;
  check->verdict.first_wrong = *wrong->right;
  check->verdict.first_wrong.value = wrong->expected;
  check->verdict.got = wrong->got;
  check->verdict.tolerance = tolerance;
}

static void judge_integer(lnt_checker *check, element *one) {
  one->expected = rounded(check->data->grouped->types[LNT_OPERAND_OUT], one->expected);
  add_to_norms(check, one->got.integer, one->expected.integer);
  if (one->got.integer != one->expected.integer) {
    check->verdict.peak_share = INFINITY;
    condemn(check, one, 0);
  }
}

/* What an element's miss is measured by. */
typedef struct allowance {
  double usual, peak;
} allowance;

/* An epilogue may jump between the two, so the peak too says what is usual. */
static allowance allow(const lnt_checker *check, const element *one, double drift, double likely) {
  const double peak = spread(check, one, drift + LNT_PEAK_RATIO * likely, LNT_PEAK_RATIO);
  return (allowance){lnt_larger(spread(check, one, drift + likely, 1), peak / LNT_PEAK_RATIO),
                     peak};
}

/* An element is presumed to drift as much as any that was replayed, by two measures of size, since
 * one alone would pass the drift of a sum of one sign on to sums that cancel, or the reverse. It is
 * replayed itself only if it would otherwise be wrong, or be much the worst so far, so that few
 * are. */
static allowance allow_for_drift(lnt_checker *check, const element *one, double miss) {
  const double magnitude = one->sizes.magnitude, size = one->sizes.sum + one->sizes.norm;
  const double likely = lnt_likely_error(&check->arithmetic, one->sizes);
  double drift = fmin(check->drift_by_magnitude * magnitude, check->drift_by_size * size);
  allowance allowed = allow(check, one, drift, likely);
  const bool is_suspect =
      miss > allowed.peak || miss > lnt_larger(0.5, check->replayed_ratio) * allowed.usual;
  if (!is_suspect || check->verdict.wrong >= MOST_WRONG_REPLAYS || magnitude == 0)
    return allowed;
  const lnt_block block = {{1, {one->right->m}}, {1, {one->right->n}}, one->right->batch};
  lnt_replay_drift(&drift, check->data, &block, &check->arithmetic, magnitude);
  check->drift_by_magnitude = lnt_larger(check->drift_by_magnitude, drift / magnitude);
  check->drift_by_size = lnt_larger(check->drift_by_size, drift / size);
  allowed = allow(check, one, drift, likely);
  const double ratio = miss / allowed.usual;
  if (miss <= allowed.peak)
    check->replayed_ratio =
        lnt_larger(check->replayed_ratio, ratio > 1 ? 1.25 * ratio : fmin(1.25 * ratio, 1));
  return allowed;
}

static void judge_float(lnt_checker *check, const element *one) {
  const lnt_type type = check->data->grouped->types[LNT_OPERAND_OUT];
  const double real = measure_part(check, one->got.real, one->expected.real);
  const double imaginary = lnt_type_kind(type) == LNT_KIND_COMPLEX
                               ? measure_part(check, one->got.imaginary, one->expected.imaginary)
                               : 0;
  const double miss = lnt_larger(real, imaginary);
  if (miss == 0)
    return;
  const bool has_epilogue = check->data->epilogue->step_count > 0;
  double tolerance = spread(check, one, lnt_worst_error(&check->arithmetic, one->sizes), 1);
  if (miss <= tolerance && (tolerance < INFINITY || has_epilogue)) {
    const allowance allowed = allow_for_drift(check, one, miss);
    const double usual = allowed.usual;
    tolerance = fmin(tolerance, allowed.peak);
    if (tolerance == INFINITY) /* As beside a pole, any value may be right. */
      return;
    if (miss < INFINITY && usual > 0)
      check->ratio_squares +=
          real / usual * (real / usual) + imaginary / usual * (imaginary / usual);
  }
  const double share = miss < INFINITY && tolerance > 0 ? miss / tolerance : INFINITY;
  check->verdict.peak_share = lnt_larger(check->verdict.peak_share, share);
  if (share <= 1)
    return;
  if (miss == INFINITY || isinf(lnt_scalar_modulus(one->got)))
    check->error_squares = INFINITY;
  condemn(check, one,
          tolerance + rounding_error(lnt_traits(type), lnt_scalar_modulus(one->expected)));
}

/* Where the sum of squares leaves a double's range, the magnitude bounds the norm. */
static lnt_sum_sizes sizes_of(const lnt_result *one) {
  const bool is_in_range = one->squares > 0x1p-900 && one->squares < INFINITY;
  return (lnt_sum_sizes){lnt_scalar_modulus(one->sum),
                         is_in_range ? sqrt(one->squares) : one->magnitude, one->magnitude};
}

/* Whether a result is an integer that every right kernel has. */
static bool is_exact(const lnt_checker *check, const element *one) {
  return one->expected.is_integer &&
         (check->data->epilogue->step_count == 0 ||
          spread(check, one, lnt_worst_error(&check->arithmetic, one->sizes), 1) == 0);
}

static void judge(void *checker, const lnt_result *right) {
  lnt_checker *check = checker;
  element one = {.right = right,
                 .got = lnt_block_element(check->data, LNT_OPERAND_OUT, right->offset),
                 .expected = right->value};
  check->verdict.checked++;
  if (check->data->grouped->scalar_type != LNT_I64)
    one.sizes = sizes_of(right);
  if (is_exact(check, &one))
    judge_integer(check, &one);
  else
    judge_float(check, &one);
}

bool lnt_check_block(void *checker, const lnt_block *block) {
  lnt_checker *check = checker;
  if (!check->stopped)
    check->stopped = lnt_take_interruption();
  return !check->stopped && !lnt_block_should_stop() &&
         lnt_block_compute(check->data, block, check->arithmetic.floor, judge, check);
}

/* The bound on the whole leaves room for one element at its own bound. */
lnt_verdict lnt_checker_verdict(const lnt_checker *check) {
  lnt_verdict verdict = check->verdict;
  verdict.whole_share =
      sqrt(check->ratio_squares / (check->parts + LNT_PEAK_RATIO * LNT_PEAK_RATIO));
  if (check->error_squares > 0)
    verdict.error = check->expected_squares > 0
                        ? (double)sqrtl(check->error_squares / check->expected_squares)
                        : INFINITY;
  return verdict;
}
