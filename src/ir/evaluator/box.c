/* Accesses whose indices are affine in the coordinates, a whole tile at a time. A tile that lies in
 * order in its array is not copied at all. Whatever is in doubt is left to access.c. */
#include "ir/evaluator/machine.h"

#include "support/vectors.h"

/* The part of a tile in which its bounds hold, and the offsets there. */
typedef struct box {
  int rank;
  int64_t begin[LNT_IR_MAX_RANK], count[LNT_IR_MAX_RANK], size;
  int64_t first, step[LNT_IR_MAX_RANK]; /* Of an index, from `begin`. */
  lnt_wide lowest, highest;
} box;

/* Sets the box's index. Gives false if that has no value, or may wrap. */
static bool measure(box *b, lnt_ir_machine *m, const lnt_ir_index *index) {
  lnt_ir_run run;
  run.count = 2;
  memcpy(run.at, b->begin, (size_t)b->rank * sizeof *run.at);
  m->has_strays = false;
  lnt_wide below = 0, above = 0;
  for (run.mode = b->rank - 1; run.mode >= 0; run.mode--) {
    b->step[run.mode] = 0;
    if (b->count[run.mode] == 1 && run.mode < b->rank - 1)
      continue;
    const lnt_ir_series along = lnt_ir_series_of(m, index, &run);
    if (along.each || m->has_strays)
      return false;
    b->first = along.first;
    b->step[run.mode] = b->count[run.mode] > 1 ? along.step : 0;
    *(along.step < 0 ? &below : &above) += (lnt_wide)along.step * (b->count[run.mode] - 1);
  }
  b->lowest = b->first + below;
  b->highest = b->first + above;
  return lnt_int_fits(b->lowest) && lnt_int_fits(b->highest);
}

/* Keeps the part where the box's index is not negative. Gives false if that is no box. */
static bool clip(box *b) {
  if (b->highest < 0)
    b->size = 0;
  if (b->highest < 0 || b->lowest >= 0)
    return true;
  int mode = 0, moving = 0;
  for (int other = 0; other < b->rank; other++)
    if (b->step[other] != 0)
      mode = other, moving++;
  if (moving != 1)
    return false;
  const lnt_wide step = b->step[mode];
  const int64_t kept = (int64_t)(b->highest / (step < 0 ? -step : step)) + 1;
  b->begin[mode] += step < 0 ? 0 : b->count[mode] - kept;
  b->size = b->size / b->count[mode] * kept;
  b->count[mode] = kept;
  return true;
}

static bool find_box(box *b, lnt_ir_machine *m, const lnt_ir_node *node) {
  const bool is_plain_store = !node->operation && node->operand_count == 1;
  if (!node->is_affine || node->rank < 1 || node->size == 0 ||
      (node->opcode == LNT_IR_STORE && !is_plain_store))
    return false;
  b->rank = node->rank;
  b->size = node->size;
  for (int mode = 0; mode < node->rank; mode++)
    b->begin[mode] = 0, b->count[mode] = node->shape[mode];
  for (int i = 0; i < node->bound_count && b->size > 0; i++)
    if (!measure(b, m, &node->bounds[i]) || !clip(b))
      return false;
  return b->size == 0 || measure(b, m, &node->index);
}

/* The box's first element in its array, or NULL if it cannot be moved as a whole. */
static char *find_elements(const box *b, const lnt_ir_machine *m, const lnt_ir_node *node) {
  const lnt_ir_memory array = lnt_ir_memory_of(m, node);
  const bool fits = array.bits >= 8 && b->lowest >= array.begin && b->highest < array.end;
  return fits ? array.base + b->first * node->bytes : NULL;
}

/* Whether the elements can stand for the whole tile. */
static bool is_in_order(const box *b, const lnt_ir_node *node, const char *elements) {
  bool holds = elements && b->size == node->size && ((uintptr_t)elements & (node->bytes - 1)) == 0;
  for (int64_t mode = node->rank - 1, stride = 1; mode >= 0; stride *= node->shape[mode--])
    holds &= node->shape[mode] == 1 || b->step[mode] == stride;
  return holds;
}

/* Whether each step passes all that the later modes reach, or else all that the earlier ones do. */
static bool is_injective(const box *b) {
  const int rank = b->rank;
  bool holds[] = {true, true};
  for (int side = 0; side < 2; side++)
    for (int64_t i = 0, reach = 0; i < rank; i++) {
      const int64_t mode = side ? i : rank - 1 - i;
      const int64_t step = b->step[mode] < 0 ? -b->step[mode] : b->step[mode];
      holds[side] &= b->count[mode] == 1 || step > reach;
      reach += step * (b->count[mode] - 1);
    }
  return holds[0] || holds[1];
}

/* Copies between the box's elements and its part of a value's tile. A scalar stands for all. */
static void move(const box *b, const lnt_ir_machine *m, const lnt_ir_node *node, char *elements) {
  const bool stores = node->opcode == LNT_IR_STORE;
  const lnt_ir_node *value = stores ? node->operands[0] : node;
  char *tile = lnt_ir_tile(m, value);
  lnt_ir_way ways[LNT_IR_MAX_RANK];
  for (int64_t mode = node->rank - 1, stride = value->rank > 0; mode >= 0;
       stride *= node->shape[mode--]) {
    tile += b->begin[mode] * stride * node->bytes;
    ways[mode] = stores ? (lnt_ir_way){b->count[mode], b->step[mode], stride}
                        : (lnt_ir_way){b->count[mode], stride, b->step[mode]};
  }
  lnt_ir_move_box(stores ? elements : tile, stores ? tile : elements, ways, node->rank,
                  node->bytes);
}

#define COUNT_UP(type)                                                                             \
  for (int64_t i = 0, value = first; i < count; i++, value = (int64_t)((uint64_t)value + step))    \
  ((type *)out)[i] = (type)value

LNT_WIDE_VECTORS static void count_up(void *out, int bytes, int64_t first, int64_t step,
                                      int64_t count) {
  if (bytes == 4)
    COUNT_UP(int32_t);
  else
    COUNT_UP(int64_t);
}

/* Writes the index over the modes from `mode` on, and gives where it ended. */
static char *write_index(char *out, const box *b, const lnt_ir_node *node, int mode,
                         int64_t first) {
  const int64_t count = b->count[mode];
  if (mode == node->rank - 1) {
    count_up(out, node->bytes, first, b->step[mode], count);
    return out + count * node->bytes;
  }
  for (int64_t i = 0; i < count; i++)
    out = write_index(out, b, node, mode + 1, (int64_t)(first + (lnt_wide)i * b->step[mode]));
  return out;
}

static bool borrow(lnt_ir_machine *m, const lnt_ir_node *node, char *elements) {
  if (node->opcode == LNT_IR_VIEW)
    return lnt_ir_borrow(m, node, elements);
  const bool stays = node->array ? node->may_borrow : !m->spans[node->param].may_change;
  if (!stays || node->type == LNT_BOOL) /* A load makes each bool 0 or 1. */
    return false;
  m->places[node->number] = elements;
  return true;
}

bool lnt_ir_run_box(lnt_ir_machine *m, const lnt_ir_node *node) {
  box b;
  if (!find_box(&b, m, node))
    return false;
  if (node->opcode == LNT_IR_INDEX) {
    write_index(lnt_ir_tile(m, node), &b, node, 0, b.first);
    return true;
  }
  const bool stores = node->opcode == LNT_IR_STORE;
  char truth = 1, *elements = &truth;
  if (node->opcode != LNT_IR_HOLDS && b.size > 0) {
    elements = find_elements(&b, m, node);
    if (!elements || (stores && !is_injective(&b)))
      return false;
    if (!stores && is_in_order(&b, node, elements) && borrow(m, node, elements))
      return true;
  }
  if (!stores && b.size < node->size)
    lnt_ir_move(lnt_ir_tile(m, node), 1, node->element, 0, node->size, node->bytes);
  if (b.size > 0)
    move(&b, m, node, elements);
  return true;
}

char *lnt_ir_destination(lnt_ir_machine *m, const lnt_ir_node *store) {
  box b;
  char *elements = find_box(&b, m, store) && b.size > 0 ? find_elements(&b, m, store) : NULL;
  return elements && is_in_order(&b, store, elements) ? elements : NULL;
}
