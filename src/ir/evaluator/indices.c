/* Indices along a run of a tile. Most step evenly along it, and then cost the same however long it
 * is. The rest are worked out for each element. */
#include "ir/evaluator/machine.h"

#include "problem/scalar.h"
#include "support/vectors.h"

enum { LONG_ENOUGH = 16 }; /* For a run along a later mode to beat a longer one with a stride. */

static void measure_run(lnt_ir_run *run, const lnt_ir_node *node) {
  run->count = (int)lnt_int_min(node->shape[run->mode] - run->at[run->mode], LNT_IR_RUN);
  run->first = 0;
  for (int mode = 0; mode < node->rank; mode++)
    run->first = run->first * node->shape[mode] + run->at[mode];
}

void lnt_ir_first_run(lnt_ir_run *run, const lnt_ir_node *node) {
  run->mode = node->rank - 1;
  run->count = node->size > 0;
  run->first = 0;
  run->stride = 1;
  for (int64_t mode = run->mode, stride = 1; mode >= 0; stride *= node->shape[mode--]) {
    run->at[mode] = 0;
    if (node->shape[run->mode] < lnt_int_min(node->shape[mode], LONG_ENOUGH))
      run->mode = (int)mode, run->stride = stride;
  }
  if (node->rank > 0 && node->size > 0)
    measure_run(run, node);
}

void lnt_ir_next_run(lnt_ir_run *run, const lnt_ir_node *node) {
  for (int mode = node->rank - 1; mode >= 0; run->at[mode--] = 0)
    if ((run->at[mode] += mode == run->mode ? LNT_IR_RUN : 1) < node->shape[mode]) {
      measure_run(run, node);
      return;
    }
  run->count = 0;
}

typedef lnt_ir_series series;

static int64_t times(int64_t a, int64_t b) { return (int64_t)((uint64_t)a * (uint64_t)b); }
static int64_t plus(int64_t a, int64_t b) { return (int64_t)((uint64_t)a + (uint64_t)b); }

/* For b > 0. */
static int64_t floor_div(int64_t a, int64_t b) {
  return lnt_int_is_power_of_two(b) ? a >> __builtin_ctzll((uint64_t)b) : a / b - (a % b < 0);
}

static bool is_fixed(series x) { return !x.each && x.step == 0; }

static int64_t stray(lnt_ir_machine *m, int i) {
  if (!m->has_strays)
    memset(m->strays, 0, sizeof m->strays);
  m->has_strays = true;
  m->strays[i] = 1;
  return 0;
}

static int64_t combine(lnt_ir_machine *m, lnt_ir_atom atom, int64_t a, int64_t b, int i) {
  switch (atom) {
  case LNT_IR_TIMES:
    return times(a, b);
  case LNT_IR_OVER:
    return b > 0 ? floor_div(a, b) : stray(m, i);
  case LNT_IR_MODULO:
    return b > 0 ? plus(a, times(floor_div(a, b), -b)) : stray(m, i);
  case LNT_IR_MIN:
    return lnt_int_min(a, b);
  case LNT_IR_MAX:
    return lnt_int_max(a, b);
  default:
    return a ^ b;
  }
}

static bool divide_evenly(series *out, lnt_ir_atom atom, series x, int64_t by, int last) {
  const int64_t first = floor_div(x.first, by), step = floor_div(x.step, by);
  const bool is_exact = times(step, by) == x.step;
  if (!is_exact && floor_div(lnt_ir_series_at(x, last), by) != first)
    return false;
  if (atom == LNT_IR_OVER)
    *out = (series){first, is_exact ? step : 0, NULL};
  else
    *out = (series){plus(x.first, times(first, -by)), is_exact ? 0 : x.step, NULL};
  return true;
}

/* Of two that step evenly. Gives whether the result is known to. */
static bool combine_evenly(series *out, lnt_ir_atom atom, series x, series y, int last) {
  switch (atom) {
  case LNT_IR_TIMES:
    *out = (series){times(x.first, y.first), plus(times(x.step, y.first), times(y.step, x.first)),
                    NULL};
    return x.step == 0 || y.step == 0;
  case LNT_IR_OVER:
  case LNT_IR_MODULO:
    return y.step == 0 && y.first > 0 && divide_evenly(out, atom, x, y.first, last);
  case LNT_IR_MIN:
  case LNT_IR_MAX:
    *out = (x.first < y.first) == (atom == LNT_IR_MIN) ? x : y;
    return (x.first < y.first) == (lnt_ir_series_at(x, last) < lnt_ir_series_at(y, last));
  default:
    *out = (series){x.first ^ y.first, 0, NULL};
    return x.step == 0 && y.step == 0;
  }
}

/* These leave a result that does not step evenly in the first vector of `room`. */
static series sum_of(lnt_ir_machine *m, const lnt_ir_index *index, const lnt_ir_run *run,
                     int64_t *room);

/* These two are the loops of a gather. */

LNT_WIDE_VECTORS static void add_scaled(int64_t *restrict sums, bool starts, const int64_t *x,
                                        int64_t scale, int count) {
  for (int i = 0; i < count; i++)
    sums[i] = plus(starts ? 0 : sums[i], times(x[i], scale));
}

LNT_WIDE_VECTORS static void add_evenly(int64_t *sums, series x, int count) {
  for (int64_t i = 0, value = x.first; i < count; i++, value = plus(value, x.step))
    sums[i] = plus(sums[i], value);
}

static series elements_of(lnt_ir_machine *m, const lnt_ir_term *term, const lnt_ir_run *run,
                          int64_t *room) {
  const series at = sum_of(m, &term->operands[0], run, room);
  const lnt_ir_node *value = term->value;
  const char *tile = lnt_ir_tile(m, value);
  const int bytes = value->bytes;
  if (is_fixed(at) && at.first >= 0 && at.first < value->size)
    return (series){.first = lnt_load_integer(value->type, tile + at.first * bytes)};
  if (!at.each && at.step == 1 && at.first >= 0 && at.first <= value->size - run->count &&
      (value->type == LNT_I32 || value->type == LNT_I64)) {
    lnt_ir_convert(room, LNT_I64, tile + at.first * bytes, value->type, run->count);
    return (series){.each = room};
  }
  for (int i = 0; i < run->count; i++) {
    const int64_t place = lnt_ir_series_at(at, i);
    room[i] = place >= 0 && place < value->size
                  ? lnt_load_integer(value->type, tile + place * bytes)
                  : stray(m, i);
  }
  return (series){.each = room};
}

__attribute__((nonnull)) static series atom_of(lnt_ir_machine *m, const lnt_ir_term *term,
                                               const lnt_ir_run *run, int64_t *room) {
  switch (term->atom) {
  case LNT_IR_COORDINATE:
    return (series){run->at[term->which], term->which == run->mode, NULL};
  case LNT_IR_BLOCK:
    return (series){.first = m->block[term->which]};
  case LNT_IR_SIZE:
    return (series){.first = m->launch->sizes[term->which]};
  case LNT_IR_ELEMENT:
    return elements_of(m, term, run, room);
  default:
    break;
  }
  const series x = sum_of(m, &term->operands[0], run, room);
  const series y = sum_of(m, &term->operands[1], run, room + LNT_IR_RUN);
  series even;
  if (!x.each && !y.each && combine_evenly(&even, term->atom, x, y, run->count - 1))
    return even;
  for (int i = 0; i < run->count; i++)
    room[i] = combine(m, term->atom, lnt_ir_series_at(x, i), lnt_ir_series_at(y, i), i);
  return (series){.each = room};
}

static series sum_of(lnt_ir_machine *m, const lnt_ir_index *index, const lnt_ir_run *run,
                     int64_t *room) {
  series even = {.first = index->constant};
  bool is_even = true;
  for (const lnt_ir_term *term = index->terms; term; term = term->next) {
    const series x = atom_of(m, term, run, room + LNT_IR_RUN);
    if (x.each) {
      add_scaled(room, is_even, x.each, term->scale, run->count);
      is_even = false;
    } else {
      even.first = plus(even.first, times(x.first, term->scale));
      even.step = plus(even.step, times(x.step, term->scale));
    }
  }
  if (is_even)
    return even;
  if (even.first != 0 || even.step != 0)
    add_evenly(room, even, run->count);
  return (series){.each = room};
}

series lnt_ir_series_of(lnt_ir_machine *m, const lnt_ir_index *index, const lnt_ir_run *run) {
  return sum_of(m, index, run, m->vectors);
}
