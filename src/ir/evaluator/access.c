/* The instructions that have indices, a run at a time. No offset is used before it is checked. */
#include "ir/evaluator/machine.h"

#include "support/vectors.h"

/* The elements of a run from `begin` up to `end`, less those that a mask leaves out. */
typedef struct selection {
  int begin, end;
  unsigned char *mask;
} selection;

static bool is_selected(const selection *s, int i) { return !s->mask || s->mask[i]; }

static unsigned char *mask_of(lnt_ir_machine *m, selection *s) {
  if (!s->mask)
    s->mask = memset(m->mask, 1, (size_t)s->end);
  return s->mask;
}

/* A bound that steps evenly cuts one end off. */
LNT_WIDE_VECTORS static void keep_where_holds(lnt_ir_machine *m, selection *s,
                                              lnt_ir_series bound) {
  if (bound.each) {
    unsigned char *mask = mask_of(m, s);
    for (int i = s->begin, end = s->end; i < end; i++)
      mask[i] &= bound.each[i] >= 0;
    return;
  }
  const bool first_holds = lnt_ir_series_at(bound, s->begin) >= 0;
  if (!first_holds && lnt_ir_series_at(bound, s->end - 1) < 0)
    s->end = s->begin;
  while (s->begin < s->end && lnt_ir_series_at(bound, s->begin) < 0)
    s->begin++;
  while (s->begin < s->end && lnt_ir_series_at(bound, s->end - 1) < 0)
    s->end--;
}

/* Where an operand's elements for a run are. A scalar stands for all. */
typedef struct strip {
  char *first;
  int64_t step;
} strip;

static strip strip_of(const lnt_ir_machine *m, const lnt_ir_node *value, const lnt_ir_run *run) {
  const int64_t moves = value->rank > 0;
  return (strip){lnt_ir_tile(m, value) + moves * run->first * value->bytes, moves * run->stride};
}

static selection select_in(lnt_ir_machine *m, const lnt_ir_node *node, const lnt_ir_run *run) {
  selection s = {.end = run->count};
  m->has_strays = false;
  for (int i = 0; i < node->bound_count && s.begin < s.end; i++)
    keep_where_holds(m, &s, lnt_ir_series_of(m, &node->bounds[i], run));
  if (node->opcode == LNT_IR_STORE && node->operand_count == 2) {
    const strip wanted = strip_of(m, node->operands[1], run);
    unsigned char *mask = mask_of(m, &s);
    for (int i = s.begin; i < s.end; i++)
      mask[i] &= (unsigned char)wanted.first[i * wanted.step];
  }
  if (s.mask && !memchr(s.mask + s.begin, 0, (size_t)(s.end - s.begin)))
    s.mask = NULL;
  return s;
}

static lnt_status check_strays(const lnt_ir_machine *m, const lnt_ir_node *node,
                               const selection *s) {
  for (int i = s->begin; m->has_strays && i < s->end; i++)
    if (m->strays[i] && is_selected(s, i))
      return LNT_FAIL(m->err, LNT_EFAULT,
                      "%s:%d: an index reads outside a tile, or has a divisor below 1", node->file,
                      node->line);
  return LNT_OK;
}

typedef lnt_ir_memory memory;

static lnt_status check_offset(const lnt_ir_machine *m, const lnt_ir_node *node,
                               const memory *array, lnt_wide offset) {
  if (offset >= array->begin && offset < array->end)
    return LNT_OK;
  return LNT_FAIL(m->err, LNT_EFAULT, "%s:%d: a %s reaches offset %" PRId64 ", outside its %s",
                  node->file, node->line, lnt_ir_opcode_names[node->opcode], (int64_t)offset,
                  node->opcode == LNT_IR_VIEW ? "tile" : "array");
}

static void combine_into(const memory *array, int64_t offset, const lnt_ir_node *node,
                         const char *element) {
  const lnt_type wide = lnt_ir_compute_type(node->type);
  _Alignas(8) char old[LNT_MAX_TYPE_BYTES], given[LNT_MAX_TYPE_BYTES], result[LNT_MAX_TYPE_BYTES];
  unsigned char spare;
  lnt_ir_convert(old, wide, lnt_packed_get(&spare, array->bits, array->base, offset), node->type,
                 1);
  lnt_ir_convert(given, wide, element, node->type, 1);
  if (wide == LNT_BOOL)
    old[0] = (char)(old[0] != 0);
  node->operation->forms[wide].loop(result, (const void *[]){old, given, old}, 1);
  lnt_ir_convert(old, node->type, result, wide, 1);
  lnt_packed_set(array->base, array->bits, offset, old);
}

/* Of 4-bit elements. Two that make a whole byte are stored as one. */
static void move_halves(char *array, int64_t offset, int64_t step, strip tile, int count,
                        bool stores) {
  unsigned char spare;
  for (int64_t i = 0; !stores && i < count; i++)
    tile.first[i * tile.step] = *(const char *)lnt_packed_get(&spare, 4, array, offset + i * step);
  for (int64_t i = 0; stores && i < count; i++) {
    const unsigned char *element = (unsigned char *)tile.first + i * tile.step;
    if (step == 1 && (offset + i) % 2 == 0 && i + 1 < count)
      array[(offset + i++) / 2] = (char)((element[0] & 15) | element[tile.step] << 4);
    else
      lnt_packed_set(array, 4, offset + i * step, element);
  }
}

/* What follows a run in memory is most likely the next block's. It arrives while this one works. */
static void prefetch(const char *first, int bytes) {
  for (int i = 0; i < bytes; i += 64)
    __builtin_prefetch(first + i, 0, 2);
}

/* These two move the selected elements between an array and a tile. */

static lnt_status move_evenly(const lnt_ir_machine *m, const lnt_ir_node *node, const memory *array,
                              strip tile, lnt_ir_series offsets, const selection *s) {
  const bool stores = node->opcode == LNT_IR_STORE;
  const int bytes = node->bytes, count = s->end - s->begin;
  const int64_t first = lnt_ir_series_at(offsets, s->begin);
  LNT_TRY(check_offset(m, node, array, first));
  LNT_TRY(check_offset(m, node, array, first + (lnt_wide)offsets.step * (count - 1)));
  tile.first += s->begin * tile.step * bytes;
  if (!node->array && offsets.step == 1 && first + count + count <= array->end)
    prefetch(array->base + lnt_byte_of(array->bits, first + count), count * array->bits / 8);
  if (array->bits < 8)
    move_halves(array->base, first, offsets.step, tile, count, stores);
  else if (stores)
    lnt_ir_move(array->base + first * bytes, offsets.step, tile.first, tile.step, count, bytes);
  else
    lnt_ir_move(tile.first, tile.step, array->base + first * bytes, offsets.step, count, bytes);
  return LNT_OK;
}

LNT_INLINED void pick_of_width(char *to, const char *from, const int64_t *offsets, int count,
                               int64_t bytes) {
  for (int i = 0; i < count; i++)
    memcpy(to + i * bytes, from + offsets[i] * bytes, (size_t)bytes);
}

/* Loads a run of the commonest widths, if all of its offsets are in the array. */
LNT_WIDE_VECTORS static bool pick(char *to, const memory *array, const int64_t *offsets,
                                  int count) {
  int64_t lowest = INT64_MAX, highest = INT64_MIN;
  for (int i = 0; i < count; i++)
    lowest = lnt_int_min(lowest, offsets[i]), highest = lnt_int_max(highest, offsets[i]);
  if (lowest < array->begin || highest >= array->end)
    return false;
  if (array->bits == 16)
    pick_of_width(to, array->base, offsets, count, 2);
  else if (array->bits == 32)
    pick_of_width(to, array->base, offsets, count, 4);
  else if (array->bits == 64)
    pick_of_width(to, array->base, offsets, count, 8);
  else
    return false;
  return true;
}

static lnt_status move_each(const lnt_ir_machine *m, const lnt_ir_node *node, const memory *array,
                            strip tile, lnt_ir_series offsets, const selection *s) {
  const bool stores = node->opcode == LNT_IR_STORE;
  const int64_t bytes = node->bytes;
  if (!stores && !s->mask && tile.step == 1 &&
      pick(tile.first + s->begin * bytes, array, offsets.each + s->begin, s->end - s->begin))
    return LNT_OK;
  for (int i = s->begin; i < s->end; i++) {
    if (!is_selected(s, i))
      continue;
    const int64_t offset = lnt_ir_series_at(offsets, i);
    LNT_TRY(check_offset(m, node, array, offset));
    char *element = tile.first + i * tile.step * bytes;
    unsigned char spare;
    if (node->operation)
      combine_into(array, offset, node, element);
    else if (stores)
      lnt_packed_set(array->base, array->bits, offset, element);
    else
      lnt_ir_move(element, 0, lnt_packed_get(&spare, array->bits, array->base, offset), 0, 1,
                  node->bytes);
  }
  return LNT_OK;
}

static void write_indices(strip tile, lnt_type type, lnt_ir_series values, int count) {
  for (int i = 0; i < count; i++)
    if (type == LNT_I32)
      ((int32_t *)(void *)tile.first)[i * tile.step] = (int32_t)lnt_ir_series_at(values, i);
    else
      ((int64_t *)(void *)tile.first)[i * tile.step] = lnt_ir_series_at(values, i);
}

static lnt_status run_once(lnt_ir_machine *m, const lnt_ir_node *node, const memory *array,
                           const lnt_ir_run *run) {
  const bool stores = node->opcode == LNT_IR_STORE;
  const strip tile = strip_of(m, stores ? node->operands[0] : node, run);
  const selection s = select_in(m, node, run);
  if (!stores && (s.mask || s.end - s.begin < run->count))
    lnt_ir_move(tile.first, tile.step, node->element, 0, run->count, node->bytes);
  if (s.begin == s.end)
    return LNT_OK;

  const lnt_ir_series index = lnt_ir_series_of(m, &node->index, run);
  LNT_TRY(check_strays(m, node, &s));
  if (node->opcode == LNT_IR_INDEX)
    write_indices(tile, node->type, index, run->count);
  else if (node->opcode == LNT_IR_HOLDS)
    for (int i = s.begin; i < s.end; i++)
      tile.first[i * tile.step] = (char)is_selected(&s, i);
  else if (index.each || s.mask || node->operation)
    return move_each(m, node, array, tile, index, &s);
  else
    return move_evenly(m, node, array, tile, index, &s);
  return LNT_OK;
}

static lnt_status run_all(lnt_ir_machine *m, const lnt_ir_node *node) {
  const bool has_array = node->opcode != LNT_IR_INDEX && node->opcode != LNT_IR_HOLDS;
  const memory array = has_array ? lnt_ir_memory_of(m, node) : (memory){0};
  lnt_ir_run run;
  for (lnt_ir_first_run(&run, node); run.count > 0; lnt_ir_next_run(&run, node)) {
    LNT_TRY(run_once(m, node, &array, &run));
    LNT_TRY(lnt_ir_spend(m, run.count));
  }
  return LNT_OK;
}

lnt_status lnt_ir_run_access(lnt_ir_machine *m, const lnt_ir_node *node) {
  LNT_TRY(lnt_ir_run_box(m, node) ? lnt_ir_spend(m, node->size) : run_all(m, node));
  if (node->opcode == LNT_IR_LOAD && node->type == LNT_BOOL) { /* Memory may hold any byte. */
    char *truths = lnt_ir_tile(m, node);
    for (int64_t i = 0, size = node->size; i < size; i++)
      truths[i] = (char)(truths[i] != 0);
  }
  return LNT_OK;
}

lnt_status lnt_ir_loop_count(int64_t *out, lnt_ir_machine *m, const lnt_ir_node *loop) {
  lnt_ir_run run;
  lnt_ir_first_run(&run, loop);
  const selection s = select_in(m, loop, &run);
  *out = lnt_ir_series_at(lnt_ir_series_of(m, &loop->index, &run), 0);
  return check_strays(m, loop, &s);
}
