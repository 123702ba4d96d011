#include "runtime/cpu/block.h"

#include "lunatile/exact_sum.h"
#include "problem/scalar.h"
#include "runtime/cpu/offsets.h"
#include "runtime/device/interrupt.h"

#include <math.h>

/* What an input's element has for an offset if it is padding. */
#define PADDING INT64_MIN

/* Indexed [row][column], as positions in a block's selections. */
typedef union block_sums {
  struct {
    double real[LNT_BLOCK][LNT_BLOCK], imaginary[LNT_BLOCK][LNT_BLOCK];
    double magnitude[LNT_BLOCK][LNT_BLOCK], squares[LNT_BLOCK][LNT_BLOCK];
  };
  lnt_exact_sum exact[LNT_BLOCK][LNT_BLOCK];
} block_sums;

/* Selects a block's worth of the steps, past those that are `done`. */
static void select_steps(lnt_selection *out, lnt_steps steps, int64_t done) {
  out->count = steps.count - done < LNT_BLOCK ? (int)(steps.count - done) : LNT_BLOCK;
  for (int i = 0; i < out->count; i++)
    out->at[i] = steps.first + (done + i) * steps.step;
}

/* out[i][j] is the offset with slow->at[i] in mode `slow_mode`, and fast->at[j] in the other. */
static void locate(lnt_block_offsets out, const lnt_composed *layout, int slow_mode,
                   const lnt_selection *slow, const lnt_selection *fast, int64_t batch) {
  int64_t base, slow_offsets[LNT_BLOCK], fast_offsets[LNT_BLOCK];
  lnt_mode_offsets(&base, layout, 2, &batch, 1);
  lnt_mode_offsets(slow_offsets, layout, slow_mode, slow->at, slow->count);
  lnt_mode_offsets(fast_offsets, layout, 1 - slow_mode, fast->at, fast->count);
  for (int i = 0; i < slow->count; i++) {
    for (int j = 0; j < fast->count; j++)
      out[i][j] = base + slow_offsets[i] + fast_offsets[j];
    lnt_outer_offsets(out[i], layout, fast->count);
  }
}

void lnt_block_locate(lnt_block_offsets out, const lnt_composed *layout, const lnt_block *block) {
  locate(out, layout, 0, &block->rows, &block->columns, block->batch);
}

/* out[k][i] is the offset in a or b of rows->at[i] and depth->at[k], or PADDING. */
static void locate_input(lnt_block_offsets out, const lnt_grouped *grouped, int role,
                         const lnt_selection *rows, const lnt_selection *depth, int64_t batch) {
  locate(out, &grouped->layouts[role], 1, depth, rows, batch);
  for (int p = 0; p < grouped->inputs[role].pad_count; p++) {
    const lnt_padding *pad = &grouped->inputs[role].pads[p];
    lnt_block_offsets position;
    locate(position, &pad->position, 1, depth, rows, batch);
    for (int k = 0; k < depth->count; k++)
      for (int i = 0; i < rows->count; i++)
        if (position[k][i] < pad->low || position[k][i] >= pad->high)
          out[k][i] = PADDING;
  }
}

lnt_scalar lnt_block_element(const lnt_contraction_data *data, int role, int64_t offset) {
  return lnt_scalar_get(data->grouped->types[role], data->tensors[role], offset);
}

int lnt_block_load(lnt_panel *out, const lnt_contraction_data *data, int role,
                   const lnt_selection *rows, int64_t first, int64_t batch) {
  const lnt_grouped *grouped = data->grouped;
  const lnt_input_rules *rules = &grouped->inputs[role];
  const lnt_kind kind = lnt_type_kind(grouped->scalar_type);
  lnt_selection depth;
  select_steps(&depth, (lnt_steps){0, 1, grouped->k}, first);
  lnt_block_offsets offsets;
  locate_input(offsets, grouped, role, rows, &depth, batch);

  const bool is_plain = kind == LNT_KIND_FLOAT && rules->pad_count == 0 && grouped->present[role];
  for (int k = 0; is_plain && k < depth.count; k++)
    lnt_gather_real(out->real[k], grouped->types[role], data->tensors[role], offsets[k],
                    rows->count);
  for (int k = 0; !is_plain && k < depth.count; k++)
    for (int i = 0; i < rows->count; i++) {
      const lnt_scalar value = !grouped->present[role] ? lnt_integer_scalar(1)
                               : offsets[k][i] == PADDING
                                   ? lnt_integer_scalar(0)
                                   : lnt_block_element(data, role, offsets[k][i]);
      if (kind == LNT_KIND_INTEGER) {
        out->integer[k][i] = value.integer;
      } else {
        out->real[k][i] = value.real;
        out->imaginary[k][i] = rules->conjugate ? -value.imaginary : value.imaginary;
      }
    }
  return depth.count;
}

/* Each of these adds a(k, i) * b(k, j) to the sums at [i][j], for all j below `columns`. */

enum { STEPS = 4 };

/* Takes `steps` values of k in one pass over the sums. */
static inline void add_real(block_sums *restrict sums, const lnt_panel *a, const lnt_panel *b,
                            int first, int steps, int i, int columns, double floor) {
  for (int j = 0; j < columns; j++)
    for (int k = first; k < first + steps; k++)
      sums->real[i][j] += a->real[k][i] * b->real[k][j];
  for (int j = 0; floor >= 0 && j < columns; j++)
    for (int k = first; k < first + steps; k++) {
      const double size = (fabs(a->real[k][i]) + floor) * (fabs(b->real[k][j]) + floor);
      sums->magnitude[i][j] += size;
      sums->squares[i][j] += size * size;
    }
}

static void add_complex(block_sums *restrict sums, const lnt_panel *a, const lnt_panel *b, int k,
                        int i, int columns) {
  const double x = a->real[k][i], y = a->imaginary[k][i];
  for (int j = 0; j < columns; j++) {
    const double u = b->real[k][j], v = b->imaginary[k][j];
    sums->real[i][j] += x * u - y * v;
    sums->imaginary[i][j] += x * v + y * u;
    const double size = (fabs(x) + fabs(y)) * (fabs(u) + fabs(v));
    sums->magnitude[i][j] += size;
    sums->squares[i][j] += size * size;
  }
}

static void add_integer(block_sums *restrict sums, const lnt_panel *a, const lnt_panel *b, int k,
                        int i, int columns) {
  for (int j = 0; j < columns; j++)
    lnt_exact_add(&sums->exact[i][j], a->integer[k][i], b->integer[k][j]);
}

bool lnt_block_should_stop(void) {
  static _Thread_local unsigned calls;
  return ++calls % 64 == 0 && lnt_interrupted();
}

static bool sum_block(block_sums *out, const lnt_contraction_data *data, const lnt_block *block,
                      double floor) {
  const lnt_kind kind = lnt_type_kind(data->grouped->scalar_type);
  const int rows = block->rows.count, columns = block->columns.count;
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++)
      if (kind == LNT_KIND_INTEGER)
        out->exact[i][j] = (lnt_exact_sum){0};
      else
        out->real[i][j] = out->imaginary[i][j] = out->magnitude[i][j] = out->squares[i][j] = 0;

  for (int64_t first = 0; first < data->grouped->k; first += LNT_BLOCK) {
    if (first > 0 && lnt_block_should_stop())
      return false;
    lnt_panel a, b;
    const int depth = lnt_block_load(&a, data, LNT_OPERAND_A, &block->rows, first, block->batch);
    lnt_block_load(&b, data, LNT_OPERAND_B, &block->columns, first, block->batch);
    int k = 0;
    for (; kind == LNT_KIND_FLOAT && k + STEPS <= depth; k += STEPS)
      for (int i = 0; i < rows; i++)
        add_real(out, &a, &b, k, STEPS, i, columns, floor);
    for (; k < depth; k++)
      for (int i = 0; i < rows; i++)
        if (kind == LNT_KIND_FLOAT)
          add_real(out, &a, &b, k, 1, i, columns, floor);
        else if (kind == LNT_KIND_COMPLEX)
          add_complex(out, &a, &b, k, i, columns);
        else
          add_integer(out, &a, &b, k, i, columns);
  }
  return true;
}

static lnt_scalar times(lnt_kind kind, lnt_scalar a, lnt_scalar b) {
  if (kind != LNT_KIND_COMPLEX)
    return (lnt_scalar){.real = a.real * b.real};
  return (lnt_scalar){.real = a.real * b.real - a.imaginary * b.imaginary,
                      .imaginary = a.real * b.imaginary + a.imaginary * b.real};
}

/* c is not read if beta is 0. */
static lnt_scalar addend_at(const lnt_contraction_data *data, int64_t offset) {
  if (data->beta.real == 0 && data->beta.imaginary == 0)
    return lnt_integer_scalar(0);
  const lnt_scalar addend = lnt_block_element(data, LNT_OPERAND_C, offset);
  if (addend.is_integer || !data->beta.is_integer)
    return addend;
  int64_t rounded; /* Under an epilogue, c may be like an out of any type. */
  lnt_scalar_store(LNT_I64, &rounded, addend);
  return lnt_integer_scalar(rounded);
}

lnt_scalar lnt_block_addend(const lnt_contraction_data *data, const lnt_block *block) {
  lnt_block_offsets c;
  lnt_block_locate(c, &data->grouped->layouts[LNT_OPERAND_C], block);
  return addend_at(data, c[0][0]);
}

/* A sum of integers is scaled and added to exactly, and enters the epilogue saturated to 64 bits.
 * `first` is the line's first column in the block. */
static void start_line(lnt_line *line, const lnt_contraction_data *data, const block_sums *sums,
                       int i, int first, const int64_t *c) {
  int64_t biases[LNT_BLOCK] = {0};
  if (data->epilogue->exact_bias >= 0)
    lnt_line_read_integers(biases, line, data->epilogue->exact_bias);
  for (int place = 0, j = first; place < line->count; place++, j++) {
    const lnt_scalar addend = line->inputs[LNT_INPUT_ADDEND][place] = addend_at(data, c[j]);
    line->inputs[LNT_INPUT_SUM][place] =
        data->grouped->scalar_type == LNT_I64
            ? lnt_integer_scalar(lnt_exact_finish(sums->exact[i][j], data->alpha.integer,
                                                  data->beta.integer, addend.integer,
                                                  biases[place]))
            : (lnt_scalar){.real = sums->real[i][j], .imaginary = sums->imaginary[i][j]};
  }
}

static lnt_scalar value_at(const lnt_line *line, const lnt_contraction_data *data, lnt_kind kind,
                           int place) {
  const lnt_scalar sum = line->inputs[LNT_INPUT_SUM][place];
  if (data->epilogue->step_count > 0)
    return lnt_line_value(line, data->epilogue->step_count - 1, place);
  if (kind == LNT_KIND_INTEGER)
    return sum;
  const lnt_scalar x = times(kind, data->alpha, sum),
                   y = times(kind, data->beta, line->inputs[LNT_INPUT_ADDEND][place]);
  return (lnt_scalar){.real = x.real + y.real, .imaginary = x.imaginary + y.imaginary};
}

static void finish_block(const lnt_contraction_data *data, const lnt_block *block,
                         const block_sums *sums, void (*take)(void *context, const lnt_result *),
                         void *context) {
  const lnt_kind kind = lnt_type_kind(data->grouped->scalar_type);
  const int room = lnt_line_room(data->epilogue), columns = block->columns.count;
  lnt_block_offsets out, c;
  lnt_block_locate(out, &data->grouped->layouts[LNT_OPERAND_OUT], block);
  lnt_block_locate(c, &data->grouped->layouts[LNT_OPERAND_C], block);
  lnt_line line;
  line.epilogue = data->epilogue, line.arguments = data->arguments, line.batch = block->batch;
  for (int j = 0; j < columns; j++)
    line.inputs[LNT_INPUT_ALPHA][j] = data->alpha, line.inputs[LNT_INPUT_BETA][j] = data->beta;
  lnt_result one = {.batch = block->batch, .line = &line};
  for (int i = 0; i < block->rows.count; i++)
    for (int j = 0; j < columns;) {
      one.m = line.row = block->rows.at[i];
      line.columns = block->columns.at + j, line.count = columns - j < room ? columns - j : room;
      start_line(&line, data, sums, i, j, c[i]);
      lnt_line_run(&line);
      for (one.place = 0; one.place < line.count; one.place++, j++) {
        one.n = block->columns.at[j];
        one.offset = out[i][j];
        one.value = value_at(&line, data, kind, one.place);
        if (kind != LNT_KIND_INTEGER) {
          one.sum = line.inputs[LNT_INPUT_SUM][one.place];
          one.magnitude = sums->magnitude[i][j], one.squares = sums->squares[i][j];
        }
        take(context, &one);
      }
    }
}

bool lnt_block_compute(const lnt_contraction_data *data, const lnt_block *block, double floor,
                       void (*take)(void *context, const lnt_result *), void *context) {
  block_sums sums;
  if (!sum_block(&sums, data, block, floor))
    return false;
  finish_block(data, block, &sums, take, context);
  return true;
}

bool lnt_block_cover_part(lnt_steps rows, lnt_steps columns, int64_t batch,
                          lnt_block_visitor *visit, void *context) {
  lnt_block block;
  block.batch = batch;
  for (int64_t m = 0; m < rows.count; m += block.rows.count) {
    select_steps(&block.rows, rows, m);
    for (int64_t n = 0; n < columns.count; n += block.columns.count) {
      select_steps(&block.columns, columns, n);
      if (lnt_block_should_stop() || !visit(context, &block))
        return false;
    }
  }
  return true;
}

void lnt_block_cover(const lnt_grouped *grouped, lnt_block_visitor *visit, void *context) {
  const lnt_steps rows = {0, 1, grouped->m}, columns = {0, 1, grouped->n};
  for (int64_t batch = 0; batch < grouped->batch && rows.count > 0 && columns.count > 0; batch++)
    if (!lnt_block_cover_part(rows, columns, batch, visit, context))
      return;
}
