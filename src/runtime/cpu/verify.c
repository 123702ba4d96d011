#include "runtime/cpu/verify.h"

#include "algebra/error.h"
#include "lunatile/random.h"
#include "problem/scalar.h"
#include "problem/types.h"
#include "runtime/cpu/offsets.h"
#include "runtime/interrupt.h"

#include <stdlib.h>

/* Samples are drawn as small grids, so that each row that is gathered serves several of them. */
enum { SAMPLE_SIDE = 4 };

typedef enum row_state { ROW_UNSEEN, ROW_FINITE, ROW_NOT_FINITE } row_state;

typedef struct checker {
  const lnt_contraction_data *data;
  lnt_verdict verdict;
  double product_error; /* How far, relatively, narrow arithmetic may move each product. */
  double floor;         /* Below this magnitude, an input's rounding error no longer shrinks. */
  const char *stopped;  /* Why, once the thread is interrupted. */
  long double error_squares, expected_squares; /* The square of a double may not fit one. */
  unsigned char *row_states[2];                /* Of a's and b's rows, in every batch. */
} checker;

static lnt_scalar load_output(const checker *check, int64_t offset) {
  const lnt_type type = check->data->grouped->types[LNT_OPERAND_OUT];
  const char *out = check->data->tensors[LNT_OPERAND_OUT];
  return lnt_scalar_load(type, out + offset * lnt_type_bytes(type));
}

static lnt_scalar rounded(lnt_type type, lnt_scalar value) {
  lnt_element_bits element;
  lnt_scalar_store(type, &element, value);
  return lnt_scalar_load(type, &element);
}

static double rounded_part(lnt_type type, double value) {
  return rounded(type, (lnt_scalar){.real = value}).real;
}

static double modulus(lnt_scalar x) {
  return x.imaginary == 0 ? fabs(x.real) : hypot(x.real, x.imaginary);
}
static bool is_finite(lnt_scalar x) { return isfinite(x.real) && isfinite(x.imaginary); }

static bool is_fp8(lnt_type type) { return type == LNT_E4M3 || type == LNT_E5M2; }

/* Tensor cores truncate to tf32. For 8-bit floats they keep about 13 bits while they sum up to 128
 * products, and only then add in f32. */
static void allow_narrow_arithmetic(checker *check, lnt_compute compute) {
  static const struct {
    int digits;
    double error, floor;
  } formats[] = {[LNT_COMPUTE_EXACT] = {64, 0, 0},
                 [LNT_COMPUTE_TF32] = {11, 0x1p-10, 0x1p-126},
                 [LNT_COMPUTE_BF16] = {8, 0x1p-8, 0x1p-126},
                 [LNT_COMPUTE_F16] = {11, 0x1p-11, 0x1p-14}};
  const lnt_grouped *grouped = check->data->grouped;
  for (int role = LNT_OPERAND_A; role <= LNT_OPERAND_B; role++) {
    const lnt_type_traits *input = lnt_traits(grouped->types[role]);
    if (input->digits > formats[compute].digits ||
        input->smallest < formats[compute].floor * formats[compute].error) {
      check->product_error += (1 + check->product_error) * formats[compute].error;
      check->floor = formats[compute].floor;
    }
  }
  if (is_fp8(grouped->types[LNT_OPERAND_A]) && is_fp8(grouped->types[LNT_OPERAND_B]))
    check->product_error += (double)(4 + (grouped->k < 128 ? grouped->k : 128)) * 0x1p-14;
}

/* How far from the exact result one made in the scalar type may land. The term in K is there
 * because tensor cores truncate, so their errors add up where rounding errors would mostly cancel.
 * No activation has a slope above 1.13. */
static double tolerance_of(const checker *check, const lnt_block_sums *sums, int i, int j,
                           const lnt_terms *terms, lnt_scalar result) {
  const lnt_grouped *grouped = check->data->grouped;
  const lnt_type_traits *scalar = lnt_traits(grouped->scalar_type);
  const double epsilon = lnt_power_of_two(1 - scalar->digits), k = (double)grouped->k;
  const lnt_scalar sum = {.real = sums->real[i][j], .imaginary = sums->imaginary[i][j]};
  const double of_sum = (epsilon * (4 + sqrt(k)) + check->product_error) * sums->magnitude[i][j] +
                        epsilon * k / 8 * modulus(sum) + k * scalar->smallest;
  const double added = modulus(check->data->beta) * modulus(terms->addend) + modulus(terms->bias);
  const double linear = of_sum * modulus(terms->factor) + 2 * epsilon * added + scalar->smallest;
  return grouped->activation == LNT_ACTIVATION_NONE ? linear
         : isfinite(result.real)                    ? 1.13 * linear + 4 * epsilon * modulus(result)
                                                    : 0;
}

static bool has_stopped(checker *check) {
  if (!check->stopped)
    check->stopped = lnt_take_interruption();
  return check->stopped || lnt_block_should_stop();
}

static double rounding_tolerance(lnt_type type, double value) {
  const lnt_type_traits *traits = lnt_traits(type);
  return traits->kind == LNT_KIND_INTEGER ? 0 : fabs(value) * lnt_power_of_two(-traits->digits);
}

static bool part_agrees(lnt_type type, double got, double expected, double tolerance) {
  if (!isfinite(expected)) {
    const double stored = rounded_part(type, expected);
    return isnan(stored) ? isnan(got) : got == stored;
  }
  /* Rounding is monotonic, so the second test is right for overflow, subnormals and integers. */
  return fabs(got - expected) <= tolerance + rounding_tolerance(type, expected) ||
         (got >= rounded_part(type, expected - tolerance) &&
          got <= rounded_part(type, expected + tolerance));
}

/* Compares a real or an imaginary part, and adds it to the norms. */
static bool check_part(checker *check, double got, double expected, double tolerance) {
  const lnt_type type = check->data->grouped->types[LNT_OPERAND_OUT];
  const bool agrees = part_agrees(type, got, expected, tolerance);
  if (!(expected >= lnt_traits(type)->least && expected <= lnt_traits(type)->most))
    expected = rounded_part(type, expected);
  if (isfinite(got) && isfinite(expected)) {
    const long double difference = (long double)got - expected;
    check->error_squares += difference * difference;
    check->expected_squares += (long double)expected * expected;
  } else if (!agrees) {
    check->error_squares = INFINITY;
  }
  return agrees;
}

static bool check_integer(checker *check, int64_t got, int64_t expected) {
  const long double difference = (long double)got - expected;
  check->error_squares += difference * difference;
  check->expected_squares += (long double)expected * expected;
  return got == expected;
}

static bool check_block(void *context, const lnt_block *block) {
  checker *check = context;
  const lnt_contraction_data *data = check->data;
  const lnt_type type = data->grouped->types[LNT_OPERAND_OUT];
  lnt_block_sums sums;
  lnt_block_places places;
  if (has_stopped(check) || !lnt_block_sum(&sums, data, block, check->floor))
    return false;
  lnt_block_place(&places, data->grouped, block);

  for (int i = 0; i < block->rows.count; i++)
    for (int j = 0; j < block->columns.count; j++) {
      const lnt_scalar got = load_output(check, places.of[LNT_OPERAND_OUT][i][j]);
      const lnt_terms terms = lnt_block_terms(data, &places, i, j);
      const lnt_scalar result = lnt_block_result(data, &sums, i, j, &terms);
      lnt_scalar expected = lnt_activate(data->grouped->activation, result);
      double tolerance = 0;
      bool agrees;
      if (expected.is_integer) {
        expected = rounded(type, expected);
        agrees = check_integer(check, got.integer, expected.integer);
      } else {
        tolerance = tolerance_of(check, &sums, i, j, &terms, result);
        agrees = check_part(check, got.real, expected.real, tolerance);
        if (lnt_type_kind(type) == LNT_KIND_COMPLEX)
          agrees &= check_part(check, got.imaginary, expected.imaginary, tolerance);
      }

      lnt_verdict *verdict = &check->verdict;
      verdict->checked++;
      if (agrees || verdict->wrong++ > 0)
        continue;
      verdict->m = block->rows.at[i];
      verdict->n = block->columns.at[j];
      verdict->batch = block->batch;
      verdict->got = got;
      verdict->expected = expected;
      verdict->tolerance = tolerance + rounding_tolerance(type, modulus(expected));
    }
  return true;
}

static void select_ends(lnt_selection *out, int64_t extent) {
  *out = (lnt_selection){.count = extent > 1 ? 2 : 1, .at = {0, extent - 1}};
}

/* The first and last rows and columns of one batch. */
static void check_edges(checker *check, int64_t batch) {
  const int64_t m = check->data->grouped->m, n = check->data->grouped->n;
  lnt_block block = {.batch = batch};
  select_ends(&block.rows, m);
  for (int64_t first = 0; first < n && !check->stopped; first += block.columns.count) {
    lnt_select_run(&block.columns, first, n);
    check_block(check, &block);
  }
  select_ends(&block.columns, n);
  for (int64_t first = 1; first < m - 1 && !check->stopped; first += block.rows.count) {
    lnt_select_run(&block.rows, first, m - 1);
    check_block(check, &block);
  }
}

typedef struct draws {
  uint64_t key, count;
} draws;

static int64_t draw_below(draws *from, int64_t end) {
  return (int64_t)(lnt_random_bits(from->key, from->count++) % (uint64_t)end);
}

/* Draws one coordinate from each of up to `most` equal parts of the mode, so none repeats. */
static void select_at_random(lnt_selection *out, draws *from, int64_t extent, int64_t most) {
  most = most < SAMPLE_SIDE ? most : SAMPLE_SIDE;
  out->count = (int)(extent < most ? extent : most);
  const int64_t part = extent / out->count;
  for (int i = 0; i < out->count; i++)
    out->at[i] = i * part + draw_below(from, i + 1 < out->count ? part : extent - i * part);
}

static void check_samples(checker *check, int64_t samples, int64_t seed) {
  const lnt_grouped *grouped = check->data->grouped;
  draws from = {.key = lnt_random_bits((uint64_t)seed, 0)};
  while (samples > 0 && !check->stopped) {
    lnt_block block = {.batch = draw_below(&from, grouped->batch)};
    select_at_random(&block.rows, &from, grouped->m, samples);
    select_at_random(&block.columns, &from, grouped->n, samples / block.rows.count);
    check_block(check, &block);
    samples -= (int64_t)block.rows.count * block.columns.count;
  }
}

static bool run_is_finite(const checker *check, int operand, const lnt_block *run) {
  const lnt_type type = check->data->grouped->types[operand];
  const char *tensor = check->data->tensors[operand];
  lnt_block_offsets at;
  lnt_block_locate_input(at, check->data->grouped, operand, &run->rows, &run->columns, run->batch);
  for (int k = 0; tensor && k < run->columns.count; k++)
    if (at[k][0] != LNT_PADDING &&
        !is_finite(lnt_scalar_load(type, tensor + at[k][0] * lnt_type_bytes(type))))
      return false;
  return true;
}

/* Reads each row of a or b at most once, however many results it spoils. */
static bool row_is_finite(checker *check, int operand, int64_t row, int64_t batch) {
  const lnt_grouped *grouped = check->data->grouped;
  unsigned char *state = &check->row_states[operand][row * grouped->batch + batch];
  if (*state == ROW_UNSEEN) {
    lnt_block part = {.rows = {1, {row}}, .batch = batch};
    *state = ROW_FINITE;
    for (int64_t k = 0; k < grouped->k && *state == ROW_FINITE; k += part.columns.count) {
      lnt_select_run(&part.columns, k, grouped->k);
      if (!run_is_finite(check, operand, &part))
        *state = ROW_NOT_FINITE;
    }
  }
  return *state == ROW_FINITE;
}

/* Whether anything that goes into a block of one element is infinite or NaN. */
static bool may_be_nan(checker *check, const lnt_block *one) {
  const lnt_contraction_data *data = check->data;
  lnt_block_places places;
  lnt_block_place(&places, data->grouped, one);
  const lnt_terms terms = lnt_block_terms(data, &places, 0, 0);
  return !is_finite(terms.factor) || !is_finite(data->beta) || !is_finite(terms.addend) ||
         !is_finite(terms.bias) ||
         !row_is_finite(check, LNT_OPERAND_A, one->rows.at[0], one->batch) ||
         !row_is_finite(check, LNT_OPERAND_B, one->columns.at[0], one->batch);
}

/* Checks each NaN that its inputs do not explain, and stops at the first that is wrong. */
static bool scan_block(void *context, const lnt_block *block) {
  checker *check = context;
  const lnt_type type = check->data->grouped->types[LNT_OPERAND_OUT];
  const bool is_complex = lnt_type_kind(type) == LNT_KIND_COMPLEX;
  lnt_block_offsets out;
  lnt_block_locate(out, &check->data->grouped->layouts[LNT_OPERAND_OUT], block);
  for (int i = 0; i < block->rows.count; i++) {
    double real[LNT_BLOCK];
    lnt_gather_real(real, type, check->data->tensors[LNT_OPERAND_OUT], out[i],
                    block->columns.count);
    for (int j = 0; j < block->columns.count; j++) {
      if (!isnan(real[j]) && !(is_complex && isnan(load_output(check, out[i][j]).imaginary)))
        continue;
      const lnt_block one = {{1, {block->rows.at[i]}}, {1, {block->columns.at[j]}}, block->batch};
      if (!may_be_nan(check, &one))
        check_block(check, &one);
      if (check->verdict.wrong > 0 || check->stopped)
        return false;
    }
  }
  return true;
}

static lnt_status scan_for_nan(checker *check, lnt_error *err) {
  const lnt_grouped *grouped = check->data->grouped;
  unsigned char *states = calloc((size_t)grouped->m + (size_t)grouped->n, (size_t)grouped->batch);
  if (!states)
    return LNT_FAIL(err, LNT_ENOMEM, "out of host memory while scanning for NaN");
  check->row_states[LNT_OPERAND_A] = states;
  check->row_states[LNT_OPERAND_B] = states + grouped->m * grouped->batch;
  lnt_block_cover(grouped, scan_block, check);
  free(states);
  return LNT_OK;
}

lnt_status lnt_verify(lnt_verdict *out, const lnt_contraction_data *data,
                      const lnt_verify_options *options, lnt_error *err) {
  const lnt_grouped *grouped = data->grouped;
  checker check = {.data = data};
  allow_narrow_arithmetic(&check, options->compute);
  lnt_take_interruption(); /* Forgets an earlier one. */
  if (lnt_layout_size(&grouped->layouts[LNT_OPERAND_OUT].inner) <= options->samples) {
    lnt_block_cover(grouped, check_block, &check);
  } else {
    if (options->edges)
      check_edges(&check, 0);
    if (options->edges && grouped->batch > 1)
      check_edges(&check, grouped->batch - 1);
    check_samples(&check, options->samples, options->seed);
    if (check.verdict.wrong == 0 && !check.stopped &&
        lnt_type_kind(grouped->types[LNT_OPERAND_OUT]) != LNT_KIND_INTEGER)
      LNT_TRY(scan_for_nan(&check, err));
  }
  const char *stopped = check.stopped ? check.stopped : lnt_take_interruption();
  if (stopped)
    return LNT_FAIL(err, LNT_EINTERRUPTED, "%s", stopped);
  if (check.error_squares > 0)
    check.verdict.error = check.expected_squares > 0
                              ? (double)sqrtl(check.error_squares / check.expected_squares)
                              : INFINITY;
  *out = check.verdict;
  return LNT_OK;
}
