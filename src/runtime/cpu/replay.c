/* A second look at one sum. Its rounding errors may agree rather than cancel: if terms repeat, if
 * they have one sign and are truncated, or if large partial sums cancel. Only the terms can tell.
 */
#include "runtime/cpu/tolerance.h"

/* Threads may take every 1st, 4th, ... 1024th term, and so turn a period into a bias. */
enum { LANE_COUNTS = 6, MOST_LANES = 1 << 2 * (LANE_COUNTS - 1) };

/* Biases are weighed in segments of this many values of k, so that opposite ones do not cancel. */
enum { SEGMENT = 128 * LNT_BLOCK };

typedef double rounding(double);

/* The errors of one way of adding. */
typedef struct tally {
  double segment, segment_squares; /* Of the segment in hand. */
  double total, squares;
  double biases; /* What the segments' sums have beyond chance. */
} tally;

/* An accumulator in tensor cores. */
typedef struct truncator {
  double partial;
  double inward; /* What truncating the partial sums themselves takes away. */
  tally errors;
} truncator;

typedef struct replay {
  const lnt_arithmetic *arithmetic;
  double input_error;
  double lanes[2 * MOST_LANES]; /* The partial sums of n lanes start at index n. */
  tally of_lanes[LANE_COUNTS];
  truncator wide, narrow; /* As for any type, and for 8-bit floats. */
} replay;

/* It is never so small that a share of it underflows. */
static double binade(double x) { return lnt_larger(lnt_binade(x), 0x1p-900); }

static double error_on_grid(double x, double grid, rounding *to_integer) {
  return to_integer(x / grid) * grid - x;
}

static void count(tally *errors, double error) {
  errors->segment += error;
  errors->segment_squares += error * error;
}

static void end_segment(tally *errors) {
  errors->biases += lnt_larger(0, fabs(errors->segment) - 3 * sqrt(errors->segment_squares));
  errors->total += errors->segment;
  errors->squares += errors->segment_squares;
  errors->segment = errors->segment_squares = 0;
}

static double bound_of(const tally *errors) {
  return lnt_larger(fabs(errors->total), errors->biases) + 3 * sqrt(errors->squares);
}

/* Each addition rounds its term to the spacing of the partial sum. `first` counts earlier terms. */
static void add_in_lanes(replay *state, const double *terms, int size, int64_t first, int64_t run) {
  for (int way = 0; way < LANE_COUNTS; way++) {
    const int64_t lanes = 1 << 2 * way;
    double *partials = state->lanes + lanes;
    if (first / lanes % run == 0 && first % lanes == 0)
      memset(partials, 0, (size_t)lanes * sizeof *partials);
    for (int i = 0; i < size; i++) {
      double *partial = &partials[(first + i) & (lanes - 1)];
      *partial += terms[i];
      count(&state->of_lanes[way],
            error_on_grid(terms[i], binade(*partial) * state->arithmetic->epsilon, rint));
    }
  }
}

/* Tensor cores line up a group of terms with the largest of them and the partial sum, and drop the
 * bits that stick out. They then truncate the new partial sum, after every `group` terms. */
static void add_truncated(truncator *sum, const double *terms, int size, bool restarts,
                          double epsilon, int group) {
  if (restarts)
    sum->partial = 0;
  double largest = fabs(sum->partial);
  for (int i = 0; i < size; i++) {
    sum->partial += terms[i];
    largest = lnt_larger(largest, lnt_larger(fabs(terms[i]), fabs(sum->partial)));
  }
  const double grid = binade(largest) * epsilon;
  bool is_exact = true;
  for (int i = 0; i < size; i++) {
    const double error = error_on_grid(terms[i], grid, trunc);
    count(&sum->errors, error);
    is_exact &= error == 0;
  }
  if (!is_exact)
    sum->inward += copysign(grid / 2, sum->partial) * size / group;
}

static void add_terms(replay *state, const double *terms, int size, int64_t first, int per_k) {
  const lnt_arithmetic *arithmetic = state->arithmetic;
  const int64_t run = arithmetic->run * per_k;
  add_in_lanes(state, terms, size, first, run);
  if (arithmetic->truncated_terms)
    add_truncated(&state->wide, terms, size, first % run == 0, arithmetic->epsilon,
                  arithmetic->truncated_terms);
  if (arithmetic->is_fp8)
    add_truncated(&state->narrow, terms, size, first % LNT_FP8_RUN == 0, LNT_FP8_EPSILON, 16);
}

static double narrowed(const lnt_arithmetic *arithmetic, int role, double x, rounding *to_integer) {
  const double grid = lnt_larger(binade(x), arithmetic->floor) * arithmetic->input_epsilon[role];
  return to_integer && grid > 0 ? x + error_on_grid(x, grid, to_integer) : x;
}

/* Which sum is replayed. Terms are scaled by `unit`, so that their squares are in range. */
typedef struct variant {
  bool is_imaginary;
  rounding *of_inputs;
  double unit;
} variant;

static double term_of(replay *state, variant how, double x, double y) {
  const double term = narrowed(state->arithmetic, LNT_OPERAND_A, x, how.of_inputs) *
                      narrowed(state->arithmetic, LNT_OPERAND_B, y, how.of_inputs) * how.unit;
  state->input_error += term - x * y * how.unit;
  return term;
}

static bool replay_variant(double *drift, const lnt_contraction_data *data, const lnt_block *one,
                           const lnt_arithmetic *arithmetic, variant how) {
  const bool is_complex = lnt_type_kind(data->grouped->scalar_type) == LNT_KIND_COMPLEX;
  const int per_k = is_complex ? 2 : 1;
  replay state = {.arithmetic = arithmetic};
  for (int64_t first = 0; first < arithmetic->k; first += LNT_BLOCK) {
    if (lnt_block_should_stop())
      return false;
    lnt_panel a, b;
    const int depth = lnt_block_load(&a, data, LNT_OPERAND_A, &one->rows, first, one->batch);
    lnt_block_load(&b, data, LNT_OPERAND_B, &one->columns, first, one->batch);
    double terms[2 * LNT_BLOCK];
    int size = 0;
    for (int k = 0; k < depth; k++) {
      terms[size++] =
          term_of(&state, how, a.real[k][0], how.is_imaginary ? b.imaginary[k][0] : b.real[k][0]);
      if (is_complex)
        terms[size++] = term_of(&state, how, a.imaginary[k][0],
                                how.is_imaginary ? b.real[k][0] : -b.imaginary[k][0]);
    }
    add_terms(&state, terms, size, first * per_k, per_k);
    if ((first + depth) % SEGMENT == 0 || first + depth == arithmetic->k) {
      for (int way = 0; way < LANE_COUNTS; way++)
        end_segment(&state.of_lanes[way]);
      end_segment(&state.wide.errors);
      end_segment(&state.narrow.errors);
    }
  }

  /* The replayed truncation is coarser than any hardware's, so it needs no margin. The rest gets
   * one for the orders, shares and roundings that were not tried. */
  double of_adding = bound_of(&state.wide.errors) + fabs(state.wide.inward);
  for (int way = 0; way < LANE_COUNTS; way++)
    of_adding = lnt_larger(of_adding, 2 * bound_of(&state.of_lanes[way]));
  const double of_fp8 = 1.5 * bound_of(&state.narrow.errors) + fabs(state.narrow.inward);
  *drift = lnt_larger(*drift, (2 * fabs(state.input_error) + of_adding + of_fp8) / how.unit);
  return true;
}

bool lnt_replay_drift(double *drift, const lnt_contraction_data *data, const lnt_block *one,
                      const lnt_arithmetic *arithmetic, double magnitude) {
  static rounding *const of_inputs[] = {NULL, rint, round, trunc};
  const int parts = lnt_type_kind(data->grouped->scalar_type) == LNT_KIND_COMPLEX ? 2 : 1;
  const int roundings = arithmetic->product_error == 0 ? 1 : arithmetic->is_tf32 ? 4 : 3;
  *drift = 0;
  for (int i = 0; i < parts * roundings; i++) {
    const variant how = {i % parts == 1, of_inputs[i / parts], 1 / binade(magnitude)};
    if (!replay_variant(drift, data, one, arithmetic, how))
      return false;
  }
  return true;
}
