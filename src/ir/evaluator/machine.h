/* The state of an evaluation, and what runs each kind of instruction. */
#ifndef LNT_IR_EVALUATOR_MACHINE_H
#define LNT_IR_EVALUATOR_MACHINE_H

#include "ir/evaluate.h"
#include "problem/packing.h"
#include "support/integer.h"

enum { LNT_IR_RUN = 1024 }; /* The most elements that are worked on at once. */

typedef struct lnt_ir_machine {
  const lnt_ir_program *program;
  const lnt_ir_launch *launch;
  lnt_error *err;
  int64_t block[LNT_IR_MAX_RANK];
  lnt_ir_span *spans;
  char **places; /* Where each tile is now: at its own place, or in memory that it borrows. */
  char *tiles, *scratch;
  int64_t *vectors; /* Each of LNT_IR_RUN values: two for each depth of an index, and four more. */
  int64_t work;     /* Elements since it last asked whether to stop. */
  const lnt_ir_node *failed_check;

  /* The elements of a run for which an index had no value. That matters only where bounds hold. */
  bool has_strays;
  unsigned char strays[LNT_IR_RUN];
  unsigned char mask[LNT_IR_RUN];
  _Alignas(64) char repeated[LNT_IR_MAX_ARITY][LNT_IR_RUN * LNT_MAX_TYPE_BYTES]; /* Scalars. */
} lnt_ir_machine;

static inline char *lnt_ir_tile(const lnt_ir_machine *m, const lnt_ir_node *node) {
  return m->places[node->number];
}

static inline bool lnt_ir_is_all_true(const lnt_ir_machine *m, const lnt_ir_node *value) {
  return !memchr(lnt_ir_tile(m, value), 0, (size_t)value->size);
}

/* Lets a value be elements that are already in memory, if those last for the whole launch. */
static inline bool lnt_ir_borrow(lnt_ir_machine *m, const lnt_ir_node *value, char *elements) {
  const bool lasts = (uintptr_t)elements - (uintptr_t)m->tiles >= m->program->tile_bytes;
  if (lasts)
    m->places[value->number] = elements;
  return lasts;
}

/* An array or a tile, which has the offsets from `begin` up to `end`. */
typedef struct lnt_ir_memory {
  char *base;
  int bits;
  lnt_wide begin, end;
} lnt_ir_memory;

/* What a view, a load or a store reaches. */
static inline lnt_ir_memory lnt_ir_memory_of(const lnt_ir_machine *m, const lnt_ir_node *node) {
  const int bits = lnt_type_bits(node->type);
  if (node->is_packed)
    return (lnt_ir_memory){lnt_ir_tile(m, node->array), bits, 0,
                           lnt_offset_of(bits, lnt_ir_tile_bytes(node->array))};
  if (node->array)
    return (lnt_ir_memory){lnt_ir_tile(m, node->array), 8 * node->bytes, 0, node->array->size};
  const lnt_ir_span *span = &m->spans[node->param];
  return (lnt_ir_memory){m->launch->arguments[node->param], bits,
                         -lnt_offset_of(bits, -span->begin), lnt_offset_of(bits, span->end)};
}

/* Counts work, and now and then fails with LNT_EINTERRUPTED. */
static inline lnt_status lnt_ir_spend(lnt_ir_machine *m, int64_t elements) {
  if ((m->work += elements + 64) < 1 << 18)
    return LNT_OK;
  m->work = 0;
  const char *reason = m->launch->stop();
  return reason ? LNT_FAIL(m->err, LNT_EINTERRUPTED, "%s: the result is incomplete", reason)
                : LNT_OK;
}

/* Goes to the next coordinates in row-major order. Gives false after the last. */
static inline bool lnt_ir_advance(int64_t *at, const int64_t *shape, int rank) {
  for (int mode = rank - 1; mode >= 0; at[mode--] = 0)
    if (++at[mode] < shape[mode])
      return true;
  return false;
}

/* ---- indices.c ---- */

/* `count` elements of a tile, from the coordinates `at` along `mode`. The first is the tile's
 * element `first`, and they are `stride` apart. */
typedef struct lnt_ir_run {
  int mode, count;
  int64_t first, stride;
  int64_t at[LNT_IR_MAX_RANK];
} lnt_ir_run;

/* These give runs that cover a tile once, and then one of no elements. */
void lnt_ir_first_run(lnt_ir_run *run, const lnt_ir_node *node);
void lnt_ir_next_run(lnt_ir_run *run, const lnt_ir_node *node);

/* An index along a run: each[i], or if that is NULL, first + step * i. */
typedef struct lnt_ir_series {
  int64_t first, step;
  int64_t *each;
} lnt_ir_series;

/* Whatever a program holds, this wraps rather than overflows. */
static inline int64_t lnt_ir_series_at(lnt_ir_series x, int i) {
  return x.each ? x.each[i] : (int64_t)((uint64_t)x.first + (uint64_t)x.step * (uint64_t)i);
}

/* It lasts until the next call, and adds to the machine's strays. */
lnt_ir_series lnt_ir_series_of(lnt_ir_machine *m, const lnt_ir_index *index, const lnt_ir_run *run);

/* ---- move.c ---- */

/* Copies elements of that width, which are so many elements apart on each side. */
void lnt_ir_move(void *to, int64_t to_step, const void *from, int64_t from_step, int64_t count,
                 int bytes);

/* One mode of a copy: its size, and its step on each side. */
typedef struct lnt_ir_way {
  int64_t count, to, from;
} lnt_ir_way;

/* The same along several modes, in any order, so no two elements may have one destination. The
 * list is changed. */
void lnt_ir_move_box(char *to, const char *from, lnt_ir_way *ways, int rank, int bytes);

/* ---- box.c ---- */

/* Runs an index, a holds, a view, a load or a store all at once, if its bounds cut a box out of the
 * tile and its offsets step evenly within their array. Otherwise it gives false. */
bool lnt_ir_run_box(lnt_ir_machine *m, const lnt_ir_node *node);

/* Where a store would put its whole tile, if that is in one piece and in order. Else NULL. */
char *lnt_ir_destination(lnt_ir_machine *m, const lnt_ir_node *store);

/* ---- access.c ---- */

/* Runs an index, a holds, a view, a load or a store. */
lnt_status lnt_ir_run_access(lnt_ir_machine *m, const lnt_ir_node *node);

lnt_status lnt_ir_loop_count(int64_t *out, lnt_ir_machine *m, const lnt_ir_node *loop);

/* ---- convert.c ---- */

/* As lnt_scalar_store does, except that equal types keep every bit. */
void lnt_ir_convert(void *restrict out, lnt_type to, const void *in, lnt_type from, int64_t count);

/* ---- arithmetic.c, product.c and print.c ---- */

/* Whether a map may write its result there, though its operands may lie there too. */
bool lnt_ir_map_fits(const lnt_ir_machine *m, const lnt_ir_node *node, const char *place);

lnt_status lnt_ir_run_map(lnt_ir_machine *m, const lnt_ir_node *node);
lnt_status lnt_ir_run_reduce(lnt_ir_machine *m, const lnt_ir_node *node);
lnt_status lnt_ir_run_scan(lnt_ir_machine *m, const lnt_ir_node *node);
lnt_status lnt_ir_run_product(lnt_ir_machine *m, const lnt_ir_node *node);
lnt_status lnt_ir_run_print(lnt_ir_machine *m, const lnt_ir_node *node);

#endif
