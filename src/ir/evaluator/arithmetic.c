/* Maps, reductions and scans, all by the loops of the table of operations. */
#include "ir/evaluator/machine.h"

#include <string.h>

enum { SHORT_ROW = 48 };

bool lnt_ir_map_fits(const lnt_ir_machine *m, const lnt_ir_node *node, const char *place) {
  const uintptr_t begin = (uintptr_t)place, end = begin + lnt_ir_tile_bytes(node);
  bool fits = true;
  for (int i = 0; i < node->operand_count; i++) {
    const lnt_ir_node *operand = node->operands[i];
    const uintptr_t first = (uintptr_t)lnt_ir_tile(m, operand),
                    last = first + lnt_ir_tile_bytes(operand);
    fits &= last <= begin || end <= first ||
            (first == begin && last == end && node->operation->rule != LNT_IR_STATED);
  }
  return fits;
}

/* A `where` that keeps all of an operand, as one that masks an overhang mostly does. */
static bool passes_through(lnt_ir_machine *m, const lnt_ir_node *node) {
  return node->operation->rule == LNT_IR_CHOICE && node->operands[1]->size == node->size &&
         lnt_ir_is_all_true(m, node->operands[0]) &&
         lnt_ir_borrow(m, node, lnt_ir_tile(m, node->operands[1]));
}

lnt_status lnt_ir_run_map(lnt_ir_machine *m, const lnt_ir_node *node) {
  if (passes_through(m, node))
    return lnt_ir_spend(m, node->size);
  const lnt_ir_operation *op = node->operation;
  const lnt_type computed = node->operands[op->arity - 1]->type;
  const void *in[LNT_IR_MAX_ARITY];
  int64_t steps[LNT_IR_MAX_ARITY];
  for (int i = 0; i < op->arity; i++) {
    const lnt_ir_node *operand = node->operands[i];
    const int bytes = operand->bytes;
    const bool repeats = operand->size < node->size;
    if (repeats)
      lnt_ir_move(m->repeated[i], 1, lnt_ir_tile(m, operand), 0,
                  lnt_int_min(node->size, LNT_IR_RUN), bytes);
    in[i] = repeats ? m->repeated[i] : lnt_ir_tile(m, operand);
    steps[i] = repeats ? 0 : bytes;
  }

  const int64_t bytes = node->bytes;
  for (int64_t first = 0; first < node->size; first += LNT_IR_RUN) {
    const int64_t count = lnt_int_min(node->size - first, LNT_IR_RUN);
    const void *at[LNT_IR_MAX_ARITY] = {0};
    for (int i = 0; i < LNT_IR_MAX_ARITY; i++)
      at[i] = i < op->arity ? (const char *)in[i] + first * steps[i] : at[0];
    char *out = lnt_ir_tile(m, node) + first * bytes;
    if (op->rule == LNT_IR_STATED)
      lnt_ir_convert(out, op == &lnt_ir_bitcast_operation ? computed : node->type, at[0], computed,
                     count);
    else
      op->forms[computed].loop(out, at, count);
    LNT_TRY(lnt_ir_spend(m, count));
  }
  return LNT_OK;
}

static int64_t size_after(const lnt_ir_node *node, int mode) {
  int64_t size = 1;
  while (++mode < node->rank)
    size *= node->shape[mode];
  return size;
}

/* Combines rows of `width` elements into one, and returns where that is. It folds them in half
 * until then, so that a sum's error grows only with the logarithm. `room` holds twice the rows. */
static const char *fold(const lnt_ir_node *node, const char *rows, int64_t count, int64_t width,
                        char *room) {
  const int64_t row_bytes = width * node->bytes;
  char *const halves[] = {room, room + count * row_bytes};
  for (int turn = 0; count > 1; count -= count / 2, turn ^= 1) {
    const int64_t half_bytes = count / 2 * row_bytes;
    node->operation->forms[node->type].loop(
        halves[turn], (const void *[]){rows, rows + half_bytes, rows}, count / 2 * width);
    if (count % 2 == 1)
      memcpy(halves[turn] + half_bytes, rows + 2 * half_bytes, (size_t)row_bytes);
    rows = halves[turn];
  }
  return rows;
}

/* Folds rows of `count` elements side by side, which for short ones takes far fewer loops. */
static void fold_short_rows(const lnt_ir_node *node, char *out, const char *in, int64_t rows,
                            int64_t count, char *room) {
  const int64_t bytes = node->bytes;
  lnt_ir_way ways[] = {{rows, 1, count}, {count, rows, 1}};
  lnt_ir_move_box(out, in, ways, 2, node->bytes);
  memcpy(out, fold(node, out, count, rows, room), (size_t)(rows * bytes));
}

lnt_status lnt_ir_run_reduce(lnt_ir_machine *m, const lnt_ir_node *node) {
  const lnt_ir_node *operand = node->operands[0];
  const int64_t bytes = node->bytes;
  const char *partial = lnt_ir_tile(m, operand);
  int64_t size = operand->size;
  if (size == 0) {
    memset(lnt_ir_tile(m, node), 0, lnt_ir_tile_bytes(node));
    return LNT_OK;
  }
  for (int mode = 0; mode < node->rank; mode++) {
    const int64_t count = operand->shape[mode], width = size_after(operand, mode);
    if (count == node->shape[mode])
      continue;
    size /= count;
    if (width == 1 && count <= SHORT_ROW && size > count && partial != m->scratch) {
      fold_short_rows(node, m->scratch, partial, size, count,
                      m->scratch + lnt_ir_tile_bytes(operand));
      partial = m->scratch;
      LNT_TRY(lnt_ir_spend(m, count * size));
      continue;
    }
    for (int64_t first = 0; first < size;
         first += width) { /* It overwrites only what it has read. */
      const char *row = fold(node, partial + first * count * bytes, count, width,
                             m->scratch + lnt_ir_tile_bytes(operand));
      memcpy(m->scratch + first * bytes, row, (size_t)(width * bytes));
      LNT_TRY(lnt_ir_spend(m, count * width));
    }
    partial = m->scratch;
  }
  memcpy(lnt_ir_tile(m, node), partial, lnt_ir_tile_bytes(node));
  return LNT_OK;
}

#define ADD_UP(ctype, wide)                                                                        \
  ctype *sums = out;                                                                               \
  wide sum = sums[0] = *(const ctype *)in;                                                         \
  for (int64_t i = 1; i < count; i++)                                                              \
  sums[i] = (ctype)(sum += ((const ctype *)in)[i])

/* The running sums of neighbours, which the table's loop would take one at a time. Gives false for
 * a type that is left to that. */
static bool add_up(void *out, const void *in, lnt_type type, int64_t count) {
  if (type == LNT_F32) {
    ADD_UP(float, double); /* In f32, the error would grow with the count. */
  } else if (type == LNT_F64) {
    ADD_UP(double, double);
  } else if (type == LNT_I32) {
    ADD_UP(uint32_t, uint32_t);
  } else if (type == LNT_I64 || type == LNT_U64) {
    ADD_UP(uint64_t, uint64_t);
  } else {
    return false;
  }
  return true;
}

lnt_status lnt_ir_run_scan(lnt_ir_machine *m, const lnt_ir_node *node) {
  const int mode = __builtin_ctz(node->modes);
  const int64_t width = size_after(node, mode), row_bytes = width * node->bytes;
  const char *in = lnt_ir_tile(m, node->operands[0]);
  char *out = lnt_ir_tile(m, node);
  const int64_t count = node->shape[mode];
  int64_t left = node->size;
  for (; left > 0 && width == 1 && add_up(out, in, node->type, count); left -= count) {
    in += count * row_bytes, out += count * row_bytes;
    LNT_TRY(lnt_ir_spend(m, count));
  }
  for (int64_t row = 0; left > 0; left -= width) {
    if (row == 0)
      memcpy(out, in, (size_t)row_bytes);
    else
      node->operation->forms[node->type].loop(out, (const void *[]){out - row_bytes, in, in},
                                              width);
    row = row + 1 < count ? row + 1 : 0;
    in += row_bytes, out += row_bytes;
    LNT_TRY(lnt_ir_spend(m, width));
  }
  return LNT_OK;
}
