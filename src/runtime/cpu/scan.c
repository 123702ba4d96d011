/* Reading all of an output, for elements that look wrong before any sum is made. */
#include "runtime/cpu/checker.h"

#include "problem/types.h"
#include "runtime/cpu/offsets.h"
#include "support/error.h"

#include <float.h>
#include <stdlib.h>

/* The multiply-adds spent on results that may really overflow. After that, only those that cannot
 * are checked. An element by itself takes as long as this many in a block. */
enum { OVERFLOW_WORK = 1 << 30, LONE_COST = 32 };

typedef struct scanner {
  lnt_checker *check;
  double *norms[2]; /* Of a's and b's rows, in every batch; 0 until read. */
  double overflow_work;
  lnt_block flattest, tallest;
  int most_repeats;
  double highest; /* The finite magnitude that makes that block the tallest. */
} scanner;

static bool is_finite(lnt_scalar x) { return isfinite(x.real) && isfinite(x.imaginary); }

/* At least a row's L2 norm, or NaN if an element is not finite. It reads each row at most once. */
static double row_norm(scanner *scan, int role, const lnt_selection *row, int64_t batch) {
  const lnt_grouped *grouped = scan->check->data->grouped;
  const bool is_complex = lnt_type_kind(grouped->scalar_type) == LNT_KIND_COMPLEX;
  double *norm = &scan->norms[role][row->at[0] * grouped->batch + batch];
  if (grouped->scalar_type == LNT_I64) /* Only an epilogue leads here, and any bound will do. */
    return INFINITY;
  if (*norm != 0)
    return *norm;
  double squares = DBL_MIN * ((double)grouped->k + 1); /* What underflow may hide. */
  for (int64_t first = 0; first < grouped->k && !isnan(squares); first += LNT_BLOCK) {
    lnt_panel part;
    const int depth = lnt_block_load(&part, scan->check->data, role, row, first, batch);
    for (int k = 0; k < depth; k++) {
      const lnt_scalar x = {.real = part.real[k][0],
                            .imaginary = is_complex ? part.imaginary[k][0] : 0};
      squares += is_finite(x) ? x.real * x.real + x.imaginary * x.imaginary : NAN;
    }
  }
  return *norm = sqrt(squares);
}

/* A bound on the modulus of a block of one element, or NaN if anything in it is not finite. An
 * epilogue may make anything of it. */
static double reach_of(scanner *scan, const lnt_block *one) {
  const lnt_contraction_data *data = scan->check->data;
  const lnt_scalar addend = lnt_block_addend(data, one);
  if (!is_finite(data->alpha) || !is_finite(data->beta) || !is_finite(addend))
    return NAN;
  const double reach = lnt_larger(DBL_MIN, lnt_scalar_modulus(data->alpha)) *
                           row_norm(scan, LNT_OPERAND_A, &one->rows, one->batch) *
                           row_norm(scan, LNT_OPERAND_B, &one->columns, one->batch) +
                       lnt_scalar_modulus(data->beta) * lnt_scalar_modulus(addend);
  return data->epilogue->step_count > 0 && !isnan(reach) ? INFINITY : reach;
}

/* Takes an element that is not finite. `is_crowded` says that many in its block are not, so that
 * the block is cheaper checked whole. Returns whether to go on with the block. */
static bool check_suspect(scanner *scan, const lnt_block *block, int i, int j, lnt_scalar got,
                          bool is_crowded) {
  const lnt_grouped *grouped = scan->check->data->grouped;
  const lnt_block one = {{1, {block->rows.at[i]}}, {1, {block->columns.at[j]}}, block->batch};
  const double reach = reach_of(scan, &one);
  if (isnan(reach))
    return true;
  /* A NaN needs an infinity to come from, and only the reference's own overflow makes one. */
  const bool is_nan = isnan(got.real) || isnan(got.imaginary);
  if (reach < (is_nan ? DBL_MAX : lnt_traits(grouped->types[LNT_OPERAND_OUT])->most))
    return lnt_check_block(scan->check, &one) && scan->check->verdict.wrong == 0;
  if (scan->overflow_work > OVERFLOW_WORK)
    return true;
  scan->overflow_work +=
      (double)grouped->k * (is_crowded ? block->rows.count * block->columns.count : LONE_COST);
  return lnt_check_block(scan->check, is_crowded ? block : &one) && !is_crowded;
}

static bool scan_block(void *context, const lnt_block *block) {
  scanner *scan = context;
  const lnt_contraction_data *data = scan->check->data;
  const lnt_type type = data->grouped->types[LNT_OPERAND_OUT];
  const bool is_complex = lnt_type_kind(type) == LNT_KIND_COMPLEX;
  const int rows = block->rows.count, columns = block->columns.count;
  lnt_block_offsets out;
  lnt_block_locate(out, &data->grouped->layouts[LNT_OPERAND_OUT], block);
  int suspects = 0, repeats = 0;
  double highest = 0;
  for (int i = 0; i < rows; i++) {
    double real[LNT_BLOCK];
    lnt_gather_real(real, type, data->tensors[LNT_OPERAND_OUT], out[i], columns);
    for (int j = 0; j < columns; j++) {
      const double magnitude = fabs(real[j]);
      suspects += !(magnitude <= DBL_MAX);
      highest = magnitude > highest && magnitude <= DBL_MAX ? magnitude : highest;
      repeats += j > 0 && real[j] == real[j - 1];
    }
    for (int j = 0; is_complex && j < columns; j++)
      suspects += !isfinite(lnt_block_element(data, LNT_OPERAND_OUT, out[i][j]).imaginary);
  }
  if (repeats > scan->most_repeats) {
    scan->most_repeats = repeats;
    scan->flattest = *block;
  }
  if (highest > scan->highest) {
    scan->highest = highest;
    scan->tallest = *block;
  }

  bool goes_on = suspects > 0;
  for (int i = 0; goes_on && i < rows; i++)
    for (int j = 0; goes_on && j < columns; j++) {
      const lnt_scalar got = lnt_block_element(data, LNT_OPERAND_OUT, out[i][j]);
      goes_on = is_finite(got) ||
                check_suspect(scan, block, i, j, got, suspects * LONE_COST >= rows * columns);
    }
  return scan->check->verdict.wrong == 0 && !scan->check->stopped;
}

lnt_status lnt_scan_output(lnt_checker *check, bool tiles, lnt_error *err) {
  const lnt_grouped *grouped = check->data->grouped;
  if (!tiles && lnt_type_kind(grouped->types[LNT_OPERAND_OUT]) == LNT_KIND_INTEGER)
    return LNT_OK;
  double *norms =
      calloc((size_t)grouped->m + (size_t)grouped->n, (size_t)grouped->batch * sizeof *norms);
  if (!norms)
    return LNT_FAIL(err, LNT_ENOMEM, "out of host memory while scanning the output");
  scanner scan = {.check = check, .norms = {norms, norms + grouped->m * grouped->batch}};
  lnt_block_cover(grouped, scan_block, &scan);
  free(norms);
  if (tiles && scan.most_repeats > 0 && check->verdict.wrong == 0)
    lnt_check_block(check, &scan.flattest);
  if (tiles && scan.highest > 0 && check->verdict.wrong == 0)
    lnt_check_block(check, &scan.tallest);
  return LNT_OK;
}
