/* Which elements of a large output are checked: its edges, samples and a lattice. */
#include "runtime/cpu/checker.h"

#include "lunatile/random.h"
#include "runtime/device/interrupt.h"
#include "support/error.h"

/* Samples are drawn as small grids, so that each row that is gathered serves several of them. */
enum { SAMPLE_SIDE = 4 };

/* A lattice's step is one less than a power of two, so that it meets every tile of that size, and
 * at every place in it. */
enum { FINEST_STEP = 7, COARSEST_STEP = 127 };

/* In multiply-adds: what any lattice may take, and what gathering one element of an input does. */
enum { LATTICE_WORK = 1 << 26, GATHER_WORK = 8 };

static lnt_steps ends_of(int64_t extent) { return (lnt_steps){0, extent - 1, extent > 1 ? 2 : 1}; }

/* The first and last rows and columns of one batch. */
static void check_edges(lnt_checker *check, int64_t batch) {
  const int64_t m = check->data->grouped->m, n = check->data->grouped->n;
  lnt_block_cover_part(ends_of(m), (lnt_steps){0, 1, n}, batch, lnt_check_block, check);
  lnt_block_cover_part((lnt_steps){1, 1, m - 2}, ends_of(n), batch, lnt_check_block, check);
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

static void check_samples(lnt_checker *check, int64_t samples, draws *from) {
  const lnt_grouped *grouped = check->data->grouped;
  while (samples > 0 && !check->stopped) {
    lnt_block block = {.batch = draw_below(from, grouped->batch)};
    select_at_random(&block.rows, from, grouped->m, samples);
    select_at_random(&block.columns, from, grouped->n, samples / block.rows.count);
    lnt_check_block(check, &block);
    samples -= (int64_t)block.rows.count * block.columns.count;
  }
}

/* The step of the finest lattice that is cheap beside reading the inputs, or 0 if none is. */
static int64_t lattice_step(const lnt_grouped *grouped) {
  const double m = (double)grouped->m, n = (double)grouped->n;
  const double depth = (double)grouped->batch * ((double)grouped->k + LNT_BLOCK);
  for (int64_t step = FINEST_STEP; step <= COARSEST_STEP; step = 2 * step + 1) {
    const double rows = ceil(m / (double)step), columns = ceil(n / (double)step);
    const double gathered = rows * ceil(columns / LNT_BLOCK) + columns * ceil(rows / LNT_BLOCK);
    if ((rows * columns + GATHER_WORK * gathered) * depth <= LATTICE_WORK + 2 * (m + n) * depth)
      return step;
  }
  return 0;
}

/* Coordinates that are `step` apart along a whole mode, from a random start. */
static lnt_steps draw_steps(draws *from, int64_t step, int64_t extent) {
  const int64_t first = draw_below(from, step < extent ? step : extent);
  return (lnt_steps){first, step, (extent - first - 1) / step + 1};
}

/* Checks an element of every patch of `step` by `step`, in every batch. */
static void check_lattice(lnt_checker *check, int64_t step, draws *from) {
  const lnt_grouped *grouped = check->data->grouped;
  for (int64_t batch = 0; batch < grouped->batch; batch++) {
    const lnt_steps rows = draw_steps(from, step, grouped->m);
    if (!lnt_block_cover_part(rows, draw_steps(from, step, grouped->n), batch, lnt_check_block,
                              check))
      return;
  }
}

lnt_status lnt_verify(lnt_verdict *out, const lnt_contraction_data *data,
                      const lnt_verify_options *options, lnt_error *err) {
  const lnt_grouped *grouped = data->grouped;
  lnt_checker check = {.data = data, .arithmetic = lnt_arithmetic_of(grouped, options->compute)};
  lnt_take_interruption(); /* Forgets an earlier one. */
  if (lnt_layout_size(&grouped->layouts[LNT_OPERAND_OUT].inner) <= options->samples) {
    lnt_block_cover(grouped, lnt_check_block, &check);
  } else {
    draws from = {.key = lnt_random_bits((uint64_t)options->seed, 0)};
    const int64_t step = options->tiles ? lattice_step(grouped) : 0;
    if (options->edges)
      check_edges(&check, 0);
    if (options->edges && grouped->batch > 1)
      check_edges(&check, grouped->batch - 1);
    check_samples(&check, options->samples, &from);
    if (step > 0)
      check_lattice(&check, step, &from);
    if (check.verdict.wrong == 0 && !check.stopped)
      LNT_TRY(lnt_scan_output(&check, options->tiles, err));
  }
  const char *stopped = check.stopped ? check.stopped : lnt_take_interruption();
  if (stopped)
    return LNT_FAIL(err, LNT_EINTERRUPTED, "%s", stopped);
  *out = lnt_checker_verdict(&check);
  return LNT_OK;
}
