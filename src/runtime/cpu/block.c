#include "runtime/cpu/block.h"

#include "problem/scalar.h"
#include "runtime/cpu/offsets.h"

/* Part of one operand, widened, and indexed [k][row]. */
typedef union panel {
  struct {
    double real[LNT_BLOCK][LNT_BLOCK], imaginary[LNT_BLOCK][LNT_BLOCK];
  };
  int64_t integer[LNT_BLOCK][LNT_BLOCK];
} panel;

void lnt_select_run(lnt_selection *out, int64_t first, int64_t end) {
  out->count = end - first < LNT_BLOCK ? (int)(end - first) : LNT_BLOCK;
  for (int i = 0; i < out->count; i++)
    out->at[i] = first + i;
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

static void load_panel(panel *out, const lnt_contraction_data *data, int operand,
                       const lnt_selection *rows, const lnt_selection *depth, int64_t batch) {
  const lnt_type type = data->grouped->types[operand];
  const lnt_kind kind = lnt_type_kind(data->grouped->scalar_type);
  const char *tensor = data->tensors[operand];
  const int bytes = lnt_type_bytes(type);
  lnt_block_offsets offsets;
  locate(offsets, &data->grouped->layouts[operand], 1, depth, rows, batch);

  for (int k = 0; k < depth->count; k++) {
    if (kind != LNT_KIND_INTEGER)
      lnt_gather_real(out->real[k], type, tensor, offsets[k], rows->count);
    for (int i = 0; kind == LNT_KIND_COMPLEX && i < rows->count; i++)
      out->imaginary[k][i] = lnt_load_imaginary(type, tensor + offsets[k][i] * bytes);
    for (int i = 0; kind == LNT_KIND_INTEGER && i < rows->count; i++)
      out->integer[k][i] = lnt_load_integer(type, tensor + offsets[k][i] * bytes);
  }
}

/* Each of these adds a(k, i) * b(k, j) to the sums at [i][j], for all j below `columns`. */

static void add_real(lnt_block_sums *restrict sums, const panel *a, const panel *b, int k, int i,
                     int columns, bool with_magnitude) {
  for (int j = 0; j < columns; j++)
    sums->real[i][j] += a->real[k][i] * b->real[k][j];
  for (int j = 0; with_magnitude && j < columns; j++)
    sums->magnitude[i][j] += fabs(a->real[k][i] * b->real[k][j]);
}

static void add_complex(lnt_block_sums *restrict sums, const panel *a, const panel *b, int k, int i,
                        int columns) {
  const double x = a->real[k][i], y = a->imaginary[k][i];
  for (int j = 0; j < columns; j++) {
    const double u = b->real[k][j], v = b->imaginary[k][j];
    sums->real[i][j] += x * u - y * v;
    sums->imaginary[i][j] += x * v + y * u;
    sums->magnitude[i][j] += (fabs(x) + fabs(y)) * (fabs(u) + fabs(v));
  }
}

static void add_integer(lnt_block_sums *restrict sums, const panel *a, const panel *b, int k, int i,
                        int columns) {
  for (int j = 0; j < columns; j++)
    lnt_exact_add(&sums->exact[i][j], a->integer[k][i], b->integer[k][j]);
}

void lnt_block_sum(lnt_block_sums *out, const lnt_contraction_data *data, const lnt_block *block,
                   bool with_magnitude) {
  const lnt_kind kind = lnt_type_kind(data->grouped->scalar_type);
  const int rows = block->rows.count, columns = block->columns.count;
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++)
      if (kind == LNT_KIND_INTEGER)
        out->exact[i][j] = (lnt_exact_sum){0};
      else
        out->real[i][j] = out->imaginary[i][j] = out->magnitude[i][j] = 0;

  lnt_selection depth;
  for (int64_t first = 0; first < data->grouped->k; first += depth.count) {
    panel a, b;
    lnt_select_run(&depth, first, data->grouped->k);
    load_panel(&a, data, LNT_OPERAND_A, &block->rows, &depth, block->batch);
    load_panel(&b, data, LNT_OPERAND_B, &block->columns, &depth, block->batch);
    for (int k = 0; k < depth.count; k++)
      for (int i = 0; i < rows; i++)
        if (kind == LNT_KIND_FLOAT)
          add_real(out, &a, &b, k, i, columns, with_magnitude);
        else if (kind == LNT_KIND_COMPLEX)
          add_complex(out, &a, &b, k, i, columns);
        else
          add_integer(out, &a, &b, k, i, columns);
  }
}

lnt_scalar lnt_block_addend(const lnt_contraction_data *data, int64_t offset) {
  if (data->beta.real == 0 && data->beta.imaginary == 0)
    return lnt_integer_scalar(0);
  const lnt_type type = data->grouped->types[LNT_OPERAND_C];
  const char *c = data->tensors[LNT_OPERAND_C];
  return lnt_scalar_load(type, c + offset * lnt_type_bytes(type));
}

lnt_scalar lnt_block_result(const lnt_contraction_data *data, const lnt_block_sums *sums, int row,
                            int column, lnt_scalar addend) {
  const lnt_scalar alpha = data->alpha, beta = data->beta;
  const lnt_kind kind = lnt_type_kind(data->grouped->scalar_type);
  if (kind == LNT_KIND_INTEGER)
    return lnt_integer_scalar(
        lnt_exact_finish(sums->exact[row][column], alpha.integer, beta.integer, addend.integer));
  const double x = sums->real[row][column], y = sums->imaginary[row][column];
  if (kind == LNT_KIND_FLOAT)
    return (lnt_scalar){.real = alpha.real * x + beta.real * addend.real};
  return (lnt_scalar){.real = (alpha.real * x - alpha.imaginary * y) +
                              (beta.real * addend.real - beta.imaginary * addend.imaginary),
                      .imaginary = (alpha.real * y + alpha.imaginary * x) +
                                   (beta.real * addend.imaginary + beta.imaginary * addend.real)};
}

void lnt_block_cover(const lnt_grouped *grouped, bool (*visit)(void *context, const lnt_block *),
                     void *context) {
  if (grouped->m == 0 || grouped->n == 0)
    return;
  lnt_block block;
  for (block.batch = 0; block.batch < grouped->batch; block.batch++)
    for (int64_t m = 0; m < grouped->m; m += block.rows.count) {
      lnt_select_run(&block.rows, m, grouped->m);
      for (int64_t n = 0; n < grouped->n; n += block.columns.count) {
        lnt_select_run(&block.columns, n, grouped->n);
        if (!visit(context, &block))
          return;
      }
    }
}
